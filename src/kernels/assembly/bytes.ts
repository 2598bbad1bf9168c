// Operations on bytes, a 64-bit word at a time. They may touch up to 16 bytes past the end of a range, which is why
// `Kernels.allocate` leaves spare bytes after each buffer.

/** Copies forwards. The ranges may overlap only if `to` is at least 8 bytes after `from`. */
export function copy(to: usize, from: usize, length: usize): void {
  let offset: usize = 0;
  do {
    store<u64>(to + offset, load<u64>(from + offset));
    store<u64>(to + offset, load<u64>(from + offset, 8), 8);
    offset += 16;
  } while (offset < length);
}

/** How many bytes at `a` and `b` are equal, up to `limit`. */
export function commonPrefixLength(a: usize, b: usize, limit: usize): usize {
  for (let offset: usize = 0; offset < limit; offset += 8) {
    const difference = load<u64>(a + offset) ^ load<u64>(b + offset);
    if (difference !== 0) return min(limit, offset + usize(ctz(difference) >> 3));
  }
  return limit;
}

/** Writes an unsigned LEB128 number, and returns its end. */
export function writeVarint(out: usize, value: u32): usize {
  for (; value >= 0x80; value >>= 7) store<u8>(out++, value | 0x80);
  store<u8>(out, value);
  return out + 1;
}

export function areEqual(a: usize, b: usize, length: usize): bool {
  for (; length > 8; length -= 8, a += 8, b += 8) if (load<u64>(a) !== load<u64>(b)) return false;
  return firstBytes(load<u64>(a) ^ load<u64>(b), length) === 0;
}

/** 2^64 divided by the golden ratio. */
const HASH_MULTIPLIER: u64 = 0x9e3779b97f4a7c15;

/** A multiplicative hash. Callers use its high bits, which are the best mixed. */
export function hash(at: usize, length: usize): u32 {
  let state = u64(length);
  for (; length > 8; length -= 8, at += 8) {
    state = (state ^ load<u64>(at)) * HASH_MULTIPLIER;
    state ^= state >> 29;
  }
  return u32(((state ^ firstBytes(load<u64>(at), length)) * HASH_MULTIPLIER) >> 32);
}

/** Keeps the first 0 to 8 bytes of a word, and clears the others. */
export function firstBytes(word: u64, count: usize): u64 {
  return select(word & ((u64(1) << (8 * u64(count))) - 1), word, count < 8);
}

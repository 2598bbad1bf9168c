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

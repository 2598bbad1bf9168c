// Snappy's raw format: the uncompressed size as a varint, and then elements. An element is either a literal, or a copy
// of earlier output. Its first byte, the tag, has the kind in the low two bits.

import { commonPrefixLength, copy, writeVarint } from './bytes';

const LITERAL: u32 = 0;
/** A copy of 4 to 11 bytes, with an offset of 11 bits. */
const NEAR_COPY: u32 = 1;
/** A copy of 1 to 64 bytes, with an offset of 16 bits. The fourth kind is the same with 32 bits. */
const COPY: u32 = 2;

/** A literal up to this long has its length in the tag. A longer one has it in the next one to four bytes. */
const MAX_SHORT_LITERAL: u32 = 60;
const MIN_MATCH: u32 = 4;
const MAX_COPY: u32 = 64;

/** Each block is compressed by itself, so that an offset fits 16 bits and a reader can cut a long page into pieces. */
const BLOCK_BYTES: usize = 65536;

/** For each hash of four bytes, the offset in the block at which such bytes were last seen. */
const MAX_TABLE_BITS: u32 = 14;
const TABLE = memory.data(2 << MAX_TABLE_BITS);

/** Returns the end of the output. */
export function snappyCompress(start: usize, end: usize, out: usize, outLimit: usize): usize {
  const size = end - start;
  assert(outLimit - out >= 32 + size + size / 6);

  out = writeVarint(out, u32(size));
  for (let block = start; block < end; block += BLOCK_BYTES) {
    out = compressBlock(block, min(end, block + BLOCK_BYTES), out);
  }
  return out;
}

function compressBlock(start: usize, end: usize, out: usize): usize {
  // A small block gets a small table, which is quicker to clear.
  const tableBits = min(MAX_TABLE_BITS, 32 - clz(u32(end - start)));
  memory.fill(TABLE, 0, 2 << tableBits);

  let literalStart = start;
  // The step grows with the distance from the last match, so bytes that do not compress are passed quickly.
  for (let at = start + 1; at + MIN_MATCH <= end; ) {
    const word = load<u32>(at);
    const slot = slotOf(word, tableBits);
    const earlier = start + load<u16>(slot);
    store<u16>(slot, u32(at - start));
    if (load<u32>(earlier) !== word) {
      at += 1 + ((at - literalStart) >> 5);
      continue;
    }

    if (at > literalStart) out = writeLiteral(out, literalStart, u32(at - literalStart));
    const rest = commonPrefixLength(at + MIN_MATCH, earlier + MIN_MATCH, end - at - MIN_MATCH);
    const length = MIN_MATCH + u32(rest);
    out = writeCopies(out, u32(at - earlier), length);
    at += length;
    literalStart = at;
    store<u16>(slotOf(load<u32>(at - 1), tableBits), u32(at - 1 - start));
  }
  return literalStart < end ? writeLiteral(out, literalStart, u32(end - literalStart)) : out;
}

function slotOf(word: u32, tableBits: u32): usize {
  return TABLE + 2 * ((word * 0x9e3779b1) >> (32 - tableBits));
}

function writeLiteral(out: usize, from: usize, length: u32): usize {
  if (length <= MAX_SHORT_LITERAL) {
    store<u8>(out++, LITERAL | ((length - 1) << 2));
  } else {
    const lengthBytes: u32 = length <= 256 ? 1 : 2;
    store<u8>(out++, LITERAL | ((MAX_SHORT_LITERAL - 1 + lengthBytes) << 2));
    store<u16>(out, length - 1);
    out += lengthBytes;
  }
  copy(out, from, length);
  return out + length;
}

function writeCopies(out: usize, offset: u32, length: u32): usize {
  for (; length > MAX_COPY; out += 3) {
    // The last copy is left at least four bytes, which a near copy needs.
    const part = min(MAX_COPY, length - MIN_MATCH);
    store<u32>(out, COPY | ((part - 1) << 2) | (offset << 8));
    length -= part;
  }

  // The processor cannot predict which kind comes next, so the choice is made without a branch.
  const isNear = u32(length < 12) & u32(offset < 2048);
  const nearTag = NEAR_COPY | ((length - MIN_MATCH) << 2) | ((offset >> 8) << 5);
  store<u32>(out, select(nearTag, COPY | ((length - 1) << 2), isNear) | (offset << 8));
  return out + 3 - isNear;
}

/** Returns whether the input is valid, and fills the output exactly. It trusts nothing in the input. */
export function snappyDecompress(start: usize, end: usize, outStart: usize, outEnd: usize): bool {
  let at = afterSize(start, outEnd - outStart);
  let out = outStart;
  if (at === 0) return false;

  while (at < end) {
    const tag = u32(load<u8>(at++));
    const kind = tag & 3;
    const next = load<u32>(at);
    let length = (tag >> 2) + 1;

    if (kind === LITERAL) {
      if (length > MAX_SHORT_LITERAL) {
        const lengthBytes = length - MAX_SHORT_LITERAL;
        length = lowBytes(next, lengthBytes) + 1;
        at += lengthBytes;
        // The largest length that four bytes can state wraps around to 0.
        if (at > end || length === 0) return false;
      }
      if (length > u32(end - at) || length > u32(outEnd - out)) return false;
      copy(out, at, length);
      at += length;
    } else {
      const isNear = kind === NEAR_COPY;
      const offsetBytes: u32 = 1 << (kind - 1);
      const offset = lowBytes(next, offsetBytes) | select<u32>((tag >> 5) << 8, 0, isNear);
      length = select(MIN_MATCH + ((tag >> 2) & 7), length, isNear);
      at += offsetBytes;
      if (offset === 0 || offset > u32(out - outStart) || length > u32(outEnd - out)) return false;
      repeat(out, offset, length);
    }
    out += length;
  }
  return at === end && out === outEnd;
}

/** Returns the end of the varint at `at`, or 0 if that does not state this size. */
function afterSize(at: usize, size: usize): usize {
  let stated: u64 = 0;
  for (let shift: u64 = 0; shift < 35; shift += 7) {
    const byte = u64(load<u8>(at++));
    stated |= (byte & 0x7f) << shift;
    if (byte < 0x80) return stated === u64(size) ? at : 0;
  }
  return 0;
}

function lowBytes(word: u32, count: u32): u32 {
  return word & (u32.MAX_VALUE >> (32 - 8 * count));
}

/** A copy may be longer than its offset, and then repeats the bytes that it has just written. */
function repeat(out: usize, offset: u32, length: u32): void {
  if (offset >= 8) copy(out, out - offset, length);
  else for (let at = out; at < out + length; at++) store<u8>(at, load<u8>(at - offset));
}

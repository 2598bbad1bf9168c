// Reads Parquet's encodings. The input, from `at` to `end`, is a part of a page, and nothing in it is trusted.

import { copy } from './bytes';
import { itemBytes, SLICE_BYTES, setSlice } from './items';

/**
 * Reads PLAIN values as items, and returns where they end, or 0 if the input is too short. Values of width 1 are
 * booleans. Length prefixes are overwritten with zeros, so that one call can then check all the text for UTF-8.
 */
export function readPlain(at: usize, end: usize, items: usize, count: u32, width: u32): usize {
  if (width === 0) return readByteArrays(at, end, items, count);

  const size = width === 1 ? (u64(count) + 7) / 8 : u64(count) * u64(width);
  if (size > u64(end - at)) return 0;
  if (width === 1) unpackBits<u8>(at, 1, items, count);
  else memory.copy(items, at, usize(size));
  return at + usize(size);
}

function readByteArrays(at: usize, end: usize, slices: usize, count: u32): usize {
  for (let index: u32 = 0; index < count; index++) {
    const length = load<u32>(at);
    if (end - at < 4 || length > u32(end - at) - 4) return 0;
    store<u32>(at, 0);
    setSlice(slices + index * SLICE_BYTES, at + 4, length);
    at += 4 + length;
  }
  return at;
}

/** Reads the RLE/bit-packing hybrid for numbers of one bit, into a byte each. Returns how many are 1, or -1. */
export function readFlags(at: usize, end: usize, out: usize, count: u32): i32 {
  if (!readHybrid<u8>(at, end, 1, out, count)) return -1;
  let set = 0;
  for (let index: u32 = 0; index < count; index++) set += i32(load<u8>(out + index));
  return set;
}

/** Reads dictionary indices, by way of the buffer `indices`, and writes the entry for each to `items`. */
export function readIndexed(
  at: usize,
  end: usize,
  items: usize,
  count: u32,
  width: u32,
  entries: usize,
  entryCount: u32,
  indices: usize,
): bool {
  if (at === end) return count === 0;
  const bits = u32(load<u8>(at));
  if (bits > 32 || !readHybrid<u32>(at + 1, end, bits, indices, count)) return false;

  const step = itemBytes(width);
  for (let index: u32 = 0; index < count; index++) {
    const entry = load<u32>(indices + 4 * index);
    if (entry >= entryCount) return false;
    copy(items + index * step, entries + entry * step, step);
  }
  return true;
}

function readHybrid<T>(at: usize, end: usize, bits: u32, out: usize, count: u32): bool {
  while (count > 0) {
    let header: u64 = 0;
    for (let shift: u64 = 0, byte: u64 = 0x80; byte >= 0x80; shift += 7) {
      if (at >= end || shift > 28) return false;
      byte = u64(load<u8>(at++));
      header |= (byte & 0x7f) << shift;
    }

    const isPacked = (header & 1) === 1;
    const length = u32(min(isPacked ? 8 * (header >> 1) : header >> 1, u64(count)));
    // Only the bytes that are needed must be there, since some writers leave out the last group's padding.
    const size = (u64(isPacked ? length : 1) * u64(bits) + 7) / 8;
    if (size > u64(end - at)) return false;

    if (isPacked) {
      unpackBits<T>(at, bits, out, length);
    } else {
      const number = load<u64>(at) & lowBits(8 * u32(size));
      if (number > lowBits(bits)) return false;
      for (let index: u32 = 0; index < length; index++) store<T>(out + index * sizeof<T>(), u32(number));
    }
    at += usize(size);
    out += length * sizeof<T>();
    count -= length;
  }
  return true;
}

function unpackBits<T>(at: usize, bits: u32, out: usize, count: u32): void {
  const mask = lowBits(bits);
  for (let index: u32 = 0, bit: u64 = 0; index < count; index++, bit += u64(bits)) {
    store<T>(out + index * sizeof<T>(), u32((load<u64>(at + usize(bit >> 3)) >> (bit & 7)) & mask));
  }
}

function lowBits(count: u32): u64 {
  return (u64(1) << u64(count)) - 1;
}

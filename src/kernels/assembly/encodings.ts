// Parquet's encodings. Each function writes to `out`, which ends at `limit`, and returns the end of what it wrote.

import { copy, writeVarint } from './bytes';
import { lengthOf, SLICE_BYTES, startOf } from './items';

/** Numbers are bit-packed in groups of this many, and a shorter run is not worth a header. */
const GROUP: u32 = 8;

/** PLAIN. Values of width 1 are booleans. */
export function writePlain(items: usize, count: u32, width: u32, out: usize, limit: usize): usize {
  if (width === 0) return writeByteArrays(items, count, out, limit);
  if (width === 1) return packBits<u8>(items, count, 1, out, limit);

  const end = out + count * width;
  assert(end <= limit);
  memory.copy(out, items, end - out);
  return end;
}

function writeByteArrays(slices: usize, count: u32, out: usize, limit: usize): usize {
  for (let slice = slices; slice < slices + count * SLICE_BYTES; slice += SLICE_BYTES) {
    const length = lengthOf(slice, 0);
    assert(out + 4 + length <= limit);
    store<u32>(out, length);
    copy(out + 4, startOf(slice, 0), length);
    out += 4 + length;
  }
  return out;
}

/** The RLE/bit-packing hybrid, for levels of one byte each. */
export function writeLevels(levels: usize, count: u32, bits: u32, out: usize, limit: usize): usize {
  return writeHybrid<u8>(levels, count, bits, out, limit);
}

/** The same, for dictionary indices of four bytes each. */
export function writeIndices(indices: usize, count: u32, bits: u32, out: usize, limit: usize): usize {
  return writeHybrid<u32>(indices, count, bits, out, limit);
}

function writeHybrid<T>(numbers: usize, count: u32, bits: u32, out: usize, limit: usize): usize {
  assert(bits >= 1 && bits <= 32);
  let unwritten: u32 = 0;
  // Only the last group may be padded, so a run may start only a whole number of groups after `unwritten`.
  for (let index: u32 = 0; index < count; ) {
    const number = numberAt<T>(numbers, index);
    let runEnd = index + 1;
    while (runEnd < count && numberAt<T>(numbers, runEnd) === number) runEnd++;
    if (runEnd - index < GROUP) {
      index += GROUP;
      continue;
    }

    out = writeGroups<T>(numbers + unwritten * sizeof<T>(), index - unwritten, bits, out, limit);
    out = writeVarint(out, 2 * (runEnd - index));
    store<u32>(out, number);
    out += (bits + 7) / 8;
    assert(out <= limit);
    unwritten = runEnd;
    index = runEnd;
  }
  return writeGroups<T>(numbers + unwritten * sizeof<T>(), count - unwritten, bits, out, limit);
}

function numberAt<T>(numbers: usize, index: u32): u32 {
  return u32(load<T>(numbers + index * sizeof<T>()));
}

function writeGroups<T>(numbers: usize, count: u32, bits: u32, out: usize, limit: usize): usize {
  if (count === 0) return out;
  const groups = (count + GROUP - 1) / GROUP;
  return packBits<T>(numbers, count, bits, writeVarint(out, 2 * groups + 1), limit);
}

/** Packs from the lowest bit up, and pads the last group with zeros. */
function packBits<T>(numbers: usize, count: u32, bits: u32, out: usize, limit: usize): usize {
  const end = out + ((count + GROUP - 1) / GROUP) * bits;
  assert(end <= limit);

  let held: u64 = 0;
  let heldBits: u32 = 0;
  for (let index: u32 = 0; index < count; index++) {
    held |= u64(numberAt<T>(numbers, index)) << u64(heldBits);
    heldBits += bits;
    if (heldBits < 32) continue;
    store<u32>(out, u32(held));
    out += 4;
    held >>= 32;
    heldBits -= 32;
  }
  for (; out < end; out += 8, held = 0) store<u64>(out, held);
  return end;
}

// Packed rows, whose form src/formats/parquet/write/packed-rows.ts describes.

import { copy } from './bytes';
import { itemBytes, lengthOf, SLICE_BYTES, setSlice, startOf } from './items';

export const ROW_HEADER: u32 = 4;
export const NULL_TAG: u32 = 0;
const LONG_TAG: u32 = 255;

/** Fills `cursors` with the address of each row's first cell, as a u32. */
export function findRows(start: usize, end: usize, rowCount: u32, cursors: usize): void {
  let at = start;
  for (let row: u32 = 0; row < rowCount; row++) {
    const size = load<u32>(at);
    assert(size >= ROW_HEADER && size <= u32(end - at));
    store<u32>(cursors + 4 * row, u32(at) + ROW_HEADER);
    at += size;
  }
}

/**
 * Takes the next cell of each row, and moves the cursors on. It writes a byte to `definitions` for each row, 0 for a null
 * and 1 for a value, and an item to `items` for each value. Returns the number of items.
 */
export function unpackColumn(
  cursors: usize,
  rowCount: u32,
  rowsEnd: usize,
  width: u32,
  definitions: usize,
  items: usize,
): u32 {
  const step = itemBytes(width);
  let count: u32 = 0;
  for (let row: u32 = 0; row < rowCount; row++) {
    let at = usize(load<u32>(cursors + 4 * row));
    const tag = u32(load<u8>(at++));
    const isPresent = u32(tag !== NULL_TAG);
    let length = tag - isPresent;
    if (tag === LONG_TAG) {
      length = load<u32>(at);
      at += 4;
    }
    assert(at <= rowsEnd && length <= u32(rowsEnd - at));

    // Nulls come at random, so a branch on them would be slow. A null's item is written too, and the next replaces it.
    if (width === 0) setSlice(items + count * step, at, length);
    else copy(items + count * step, at, width);
    count += isPresent;
    store<u8>(definitions + row, isPresent);
    store<u32>(cursors + 4 * row, u32(at) + length);
  }
  return count;
}

/** A column as `unpackColumn` gives it. `item` moves on as its values are used. */
@unmanaged
class Source {
  definitions: usize;
  item: usize;
  width: u32;
}

/**
 * Packs the columns of a table of `Source`. For each row it writes the address of its end to `ends`, and a slice of its
 * cells to `slices`. Returns false if the rows would pass `limit`.
 */
export function packRows(
  sources: usize,
  sourcesEnd: usize,
  rowCount: u32,
  ends: usize,
  slices: usize,
  out: usize,
  limit: usize,
): bool {
  for (let row: u32 = 0; row < rowCount; row++) {
    const start = out;
    out += ROW_HEADER;
    for (let at = sources; at < sourcesEnd; at += offsetof<Source>()) {
      const source = changetype<Source>(at);
      const isPresent = load<u8>(source.definitions + row) !== 0;
      const item = source.item;
      const length = isPresent ? lengthOf(item, source.width) : 0;
      if (out > limit || length > u32(limit - out)) return false;

      if (isPresent) {
        out = writeCell(out, startOf(item, source.width), length);
        source.item = item + itemBytes(source.width);
      } else {
        store<u8>(out++, NULL_TAG);
      }
    }
    if (out > limit) return false;

    store<u32>(start, u32(out - start));
    store<u32>(ends + 4 * row, u32(out));
    setSlice(slices + SLICE_BYTES * row, start + ROW_HEADER, u32(out - start) - ROW_HEADER);
  }
  return true;
}

/** Writes a value with its tag, and returns the end. */
export function writeCell(out: usize, value: usize, length: u32): usize {
  store<u8>(out++, min(length + 1, LONG_TAG));
  if (length + 1 >= LONG_TAG) {
    store<u32>(out, length);
    out += 4;
  }
  copy(out, value, length);
  return out + length;
}

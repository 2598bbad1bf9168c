// Packed rows, whose form src/formats/parquet/write/packed-rows.ts describes.

import { copy } from './bytes';
import { itemBytes, setSlice } from './items';

export const ROW_HEADER: u32 = 4;
export const NULL_TAG: u32 = 0;
export const LONG_TAG: u32 = 255;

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

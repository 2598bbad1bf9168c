import { isUtf8 } from 'node:buffer';
import type { Column } from '../../../batch/column.ts';
import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import type { Cursor } from './cursor.ts';
import { Fault } from './fault.ts';

/** Reads a PLAIN value for each of the column's first `count` rows that is not null. */
export type DecodePlain = (input: Cursor, column: Column, count: number) => void;

/** Sets a row from the bytes of one value. */
export type SetValue = (column: Column, row: number, input: ByteBuffer, start: number, end: number) => void;

/** For the types that are converted one by one. A `width` of 0 means that each value has its length before it. */
export function eachValue(width: number, set: SetValue): DecodePlain {
  return (input, column, count) => {
    for (let row = 0; row < count; row++) {
      if (column.nulls[row] === 0)
        set(column, row, input.buffer, input.take(width || input.int32()), input.at);
    }
  };
}

/** Longs, microseconds and doubles are stored as their slots hold them. */
export function decodeSlots(input: Cursor, { nulls, words }: Column, count: number): void {
  const { view } = input.buffer;
  for (let row = 0; row < count; row++) {
    if (nulls[row] === 1) continue;
    const at = input.take(8);
    words[2 * row] = view.getInt32(at, true);
    words[2 * row + 1] = view.getInt32(at + 4, true);
  }
}

export function decodeInts(input: Cursor, column: Column, count: number): void {
  const isLong = column.layout === 'int64';
  for (let row = 0; row < count; row++) {
    if (column.nulls[row] === 1) continue;
    if (isLong) column.setInteger(row, input.int32());
    else column.numbers[row] = input.int32();
  }
}

/** Strings and binary are not copied: their slots point into the page. */
export function slices(width: number): DecodePlain {
  return (input, column, count) => {
    const { nulls, words } = column;
    column.heap = input.buffer;
    for (let row = 0; row < count; row++) {
      if (nulls[row] === 1) continue;
      words[2 * row] = input.take(width || input.int32());
      words[2 * row + 1] = input.at;
    }
    if (column.type.kind === 'string') checkUtf8(column, count, width === 0);
  };
}

/** A length below 128 is four ASCII bytes, so values with only such lengths between them are checked as one. */
function checkUtf8({ nulls, words, heap }: Column, count: number, hasLengths: boolean): void {
  let start = 0;
  let end = 0;
  for (let row = 0; row < count; row++) {
    if (nulls[row] === 1) continue;
    if (!hasLengths || end === 0 || words[2 * row + 1] - words[2 * row] >= 0x80) {
      checkRun(heap, start, end);
      start = words[2 * row];
    }
    end = words[2 * row + 1];
  }
  checkRun(heap, start, end);
}

function checkRun({ bytes }: ByteBuffer, start: number, end: number): void {
  if (start === end || isUtf8(bytes.subarray(start, end))) return;
  throw new Fault(
    'INVALID_DATA',
    'a string is not valid UTF-8. Write the file again with this column as binary.',
  );
}

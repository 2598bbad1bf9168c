// Values as bytes that sort as the values do, so that rows can be compared without making objects or strings.

import type { ByteBuffer } from '../core/byte-buffer.ts';
import type { Column } from './column.ts';

const MINUS = 0x2d;
const SIGN_BIT = 1 << 31;

/** Appends bytes that sort as the rows do by these columns, in order. A null comes before every value. */
export function appendSortKey(out: ByteBuffer, columns: readonly Column[], row: number): void {
  for (let index = 0; index < columns.length; index++) {
    const column = columns[index];
    out.appendByte(1 - column.nulls[row]);
    if (column.nulls[row] === 1) continue;

    const hasAnyLength = column.slotKind === 'bytes' && column.type.kind !== 'decimal';
    if (hasAnyLength && index < columns.length - 1) appendTerminated(out, column, row);
    else appendOrdered(out, column, row);
  }
}

/** Two zeros end the value, and a zero inside it is followed by 1, so that a prefix sorts before a longer value. */
function appendTerminated(out: ByteBuffer, column: Column, row: number): void {
  for (let at = column.start(row); at < column.end(row); at++) {
    const byte = column.heap.bytes[at];
    out.appendByte(byte);
    if (byte === 0) out.appendByte(1);
  }
  out.appendByte(0);
  out.appendByte(0);
}

/** Appends bytes that are equal for equal values, and that sort as `compareDatums` sorts the values. */
export function appendOrdered(out: ByteBuffer, column: Column, row: number): void {
  if (column.slotKind === 'int64') {
    appendWord(out, column.words[2 * row + 1] ^ SIGN_BIT);
    appendWord(out, column.words[2 * row]);
  } else if (column.slotKind === 'number') {
    appendNumber(out, column.numbers[row]);
  } else if (column.type.kind === 'decimal') {
    appendDecimal(out, column.heap, column.start(row), column.end(row));
  } else {
    out.appendSlice(column.heap, column.start(row), column.end(row));
  }
}

function appendNumber(out: ByteBuffer, value: number): void {
  const start = out.skip(8);
  if (Number.isNaN(value)) {
    out.bytes.fill(0xff, start, out.length);
    return;
  }

  // Adding 0 turns -0 into 0.
  out.view.setFloat64(start, value + 0);
  if (value < 0) invert(out, start);
  else out.bytes[start] ^= 0x80;
}

/** The decimals of a column have one scale and no leading zeros, so of two with one sign the longer is further from 0. */
function appendDecimal(out: ByteBuffer, heap: ByteBuffer, from: number, to: number): void {
  const start = out.length;
  out.appendByte(0x80 + to - from);
  out.appendSlice(heap, from, to);
  if (heap.bytes[from] === MINUS) invert(out, start);
}

function invert({ bytes, length }: ByteBuffer, start: number): void {
  for (let at = start; at < length; at++) bytes[at] ^= 0xff;
}

/** The most significant byte comes first. */
export function appendWord(out: ByteBuffer, word: number): void {
  const at = out.skip(4);
  out.view.setInt32(at, word);
}

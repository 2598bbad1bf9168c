import { isUtf8 } from 'node:buffer';
import type { Column } from '../../../batch/column.ts';
import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import { DAY_MICROS, DAY_MILLIS, END_DAY, FIRST_DAY, formatTimestamp } from '../../../schema/time.ts';
import { JULIAN_DAY_OF_1970 } from '../spec.ts';
import type { Cursor } from './cursor.ts';
import { DecodeError, damaged, unreadableValue } from './errors.ts';

/** Reads a PLAIN value for each of the column's first `count` rows that is not null. */
export type DecodePlain = (input: Cursor, column: Column, count: number) => void;

/** Sets a row from the bytes of one value. */
export type SetValue = (column: Column, row: number, input: ByteBuffer, start: number, end: number) => void;

/** Makes a decoder that converts values one by one. A `width` of 0 means that each has a length prefix. */
export function eachValue(width: number, set: SetValue): DecodePlain {
  return (input, column, count) => {
    for (let row = 0; row < count; row++) {
      if (column.nulls[row] === 0)
        set(column, row, input.buffer, input.take(width || input.int32()), input.at);
    }
  };
}

/** Longs, microseconds and doubles have the same eight bytes in Parquet as in a batch. */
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
  const isLong = column.slotKind === 'int64';
  for (let row = 0; row < count; row++) {
    if (column.nulls[row] === 1) continue;
    if (isLong) column.setInteger(row, input.int32());
    else column.numbers[row] = input.int32();
  }
}

/** Integers of 8 and 16 bits are stored in 32. */
export function smallInts(bits: number): DecodePlain {
  const limit = 2 ** (bits - 1);
  return (input, column, count) => {
    decodeInts(input, column, count);
    for (let row = 0; row < count; row++) {
      if (column.nulls[row] === 1) continue;
      const value = column.slotKind === 'int64' ? column.integer(row) : column.numbers[row];
      if (value < -limit || value >= limit) throw damaged(`an integer has more than ${bits} bits`);
    }
  };
}

export function decodeFloats(input: Cursor, { nulls, numbers }: Column, count: number): void {
  const { view } = input.buffer;
  if (!nulls.includes(1)) {
    for (let row = 0, at = input.take(4 * count); row < count; row++, at += 4)
      numbers[row] = view.getFloat32(at, true);
    return;
  }
  for (let row = 0; row < count; row++) {
    if (nulls[row] === 0) numbers[row] = view.getFloat32(input.take(4), true);
  }
}

/** Strings and binary are not copied: their slots point into the page. */
export function slices(width: number): DecodePlain {
  return (input, column, count) => {
    column.heap = input.buffer;
    findSlices(input, column, count, width);
    if (column.type.kind === 'string') checkUtf8(column, count, width === 0);
  };
}

// This function and the next end with their loops. V8 compiles a long loop during its first call, and code after
// the loop, which has not run by then, can deoptimise on every later call.
function findSlices(input: Cursor, { nulls, words }: Column, count: number, width: number): void {
  for (let row = 0; row < count; row++) {
    if (nulls[row] === 1) continue;
    words[2 * row] = input.take(width || input.int32());
    words[2 * row + 1] = input.at;
  }
}

/** A length prefix below 128 is valid ASCII, so consecutive short values are validated in one call. */
function checkUtf8({ nulls, words, heap }: Column, count: number, hasLengths: boolean): void {
  let start = 0;
  let end = 0;
  for (let row = 0; row < count; row++) {
    if (nulls[row] === 0) {
      if (!hasLengths || end === 0 || words[2 * row + 1] - words[2 * row] >= 0x80) {
        checkRun(heap, start, end);
        start = words[2 * row];
      }
      end = words[2 * row + 1];
    }
    if (row === count - 1) checkRun(heap, start, end);
  }
}

function checkRun({ bytes }: ByteBuffer, start: number, end: number): void {
  if (start === end || isUtf8(bytes.subarray(start, end))) return;
  throw new DecodeError(
    'INVALID_DATA',
    'a string is not valid UTF-8. Write the file again with this column as binary.',
  );
}

const FIRST_MICROS = BigInt(FIRST_DAY) * DAY_MICROS;
const END_MICROS = BigInt(END_DAY) * DAY_MICROS;

/** A timestamp whose high word is nearer to 0 than this is in range, so checking it needs no bigint. */
const SAFE_HIGH_WORD = Number(-FIRST_MICROS >> 32n);

/** DuckDB's and PostgreSQL's `infinity` are such times. */
function outOfRange(): DecodeError {
  return unreadableValue('it holds a time outside the years 0000 to 9999');
}

export const decodeDates: DecodePlain = (input, column, count) => {
  decodeInts(input, column, count);
  const { nulls, numbers } = column;
  for (let row = 0; row < count; row++) {
    if (nulls[row] === 0 && (numbers[row] < FIRST_DAY || numbers[row] >= END_DAY)) throw outOfRange();
  }
};

export const decodeMillis = eachValue(8, (column, row, { view }, at) => {
  setMicros(column, row, view.getBigInt64(at, true) * 1000n);
});

export function nanoseconds(isUtc: boolean): DecodePlain {
  return eachValue(8, (column, row, { view }, at) =>
    setNanos(column, row, 0n, view.getBigInt64(at, true), isUtc),
  );
}

export const decodeMicros: DecodePlain = (input, column, count) => {
  decodeSlots(input, column, count);
  const { nulls, words, longs } = column;
  for (let row = 0; row < count; row++) {
    if (nulls[row] === 0 && Math.abs(words[2 * row + 1]) >= SAFE_HIGH_WORD)
      setMicros(column, row, longs[row]);
  }
};

/** The decoders that keep stored times as they are, and the range outside which they fail. */
export const VALID_TIMES = new Map<DecodePlain, { first: number | bigint; end: number | bigint }>([
  [decodeDates, { first: FIRST_DAY, end: END_DAY }],
  [decodeMicros, { first: FIRST_MICROS, end: END_MICROS }],
]);

/** INT96, Spark's default, holds the nanoseconds within the day and then the Julian day. */
export const decodeInt96 = eachValue(12, (column, row, { view }, at) => {
  const days = BigInt(view.getInt32(at + 8, true) - JULIAN_DAY_OF_1970);
  setNanos(column, row, days * DAY_MICROS, view.getBigInt64(at, true), true);
});

/** Sets the time `nanos` after `baseMicros`. A string column keeps all its digits. */
function setNanos(column: Column, row: number, baseMicros: bigint, nanos: bigint, isUtc: boolean): void {
  let rest = nanos % 1000n;
  if (rest < 0n) rest += 1000n;
  const micros = baseMicros + (nanos - rest) / 1000n;
  setMicros(column, row, micros);

  if (column.type.kind === 'string') {
    column.setText(row, formatNanos(micros, rest, isUtc));
  } else if (rest !== 0n && 'hasNanos' in column.type) {
    throw new DecodeError(
      'INVALID_DATA',
      `${formatNanos(micros, rest, isUtc)} is finer than a microsecond. In schema, declare ` +
        `${column.type.kind} to drop the last three digits, or string to keep them.`,
      'schema',
    );
  }
}

/** ISO text with nine digits of fraction, so that it sorts as the times do. */
function formatNanos(micros: bigint, nanos: bigint, isUtc: boolean): string {
  const text = formatTimestamp(micros).slice(0, -1).padEnd('0000-00-00T00:00:00.000000'.length, '0');
  return `${text}${String(nanos).padStart(3, '0')}${isUtc ? 'Z' : ''}`;
}

function setMicros(column: Column, row: number, micros: bigint): void {
  if (micros < FIRST_MICROS || micros >= END_MICROS) throw outOfRange();
  column.longs[row] = micros;
}

/** A time of day as text, such as `09:30:00.250`, with all the digits of its unit. */
export function timesOfDay(unit: number, width: number): DecodePlain {
  const digits = 3 * unit;
  const perSecond = 10 ** digits;
  return eachValue(width, (column, row, { view }, at) => {
    const ticks = width === 4 ? view.getInt32(at, true) : Number(view.getBigInt64(at, true));
    const seconds = Math.floor(ticks / perSecond);
    if (seconds < 0 || seconds > DAY_MILLIS / 1000) throw damaged('a time of day lies outside the day');

    const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
    const clock = parts.map((part) => String(part).padStart(2, '0')).join(':');
    column.setText(row, `${clock}.${String(ticks % perSecond).padStart(digits, '0')}`);
  });
}

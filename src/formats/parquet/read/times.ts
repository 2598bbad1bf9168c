import type { Column } from '../../../batch/column.ts';
import { DAY_MILLIS } from '../../../schema/time.ts';
import { JULIAN_DAY_OF_1970, TimeUnit } from '../spec.ts';
import { damaged, type Fault, LEAVE_OUT, unsupported } from './fault.ts';
import { type DecodePlain, decodeInts, decodeSlots, eachValue } from './plain.ts';

// Years 0000 to 9999. DuckDB's and PostgreSQL's `infinity` lie outside them.
const FIRST_DAY = -719_528;
const END_DAY = 2_932_897;

const DAY_MICROS = BigInt(DAY_MILLIS) * 1000n;
const FIRST_MICROS = BigInt(FIRST_DAY) * DAY_MICROS;
const END_MICROS = BigInt(END_DAY) * DAY_MICROS;

/** A time whose high word is nearer to 0 than this is in range, which spares making a bigint of it. */
const SAFE_HIGH_WORD = Number(-FIRST_MICROS >> 32n);

function outOfRange(): Fault {
  return unsupported('it holds a time outside the years 0000 to 9999', LEAVE_OUT);
}

export const decodeDates: DecodePlain = (input, column, count) => {
  decodeInts(input, column, count);
  const { nulls, numbers } = column;
  for (let row = 0; row < count; row++) {
    if (nulls[row] === 0 && (numbers[row] < FIRST_DAY || numbers[row] >= END_DAY)) throw outOfRange();
  }
};

export function timestamps(unit: number): DecodePlain {
  if (unit === TimeUnit.MICROS) return decodeMicros;
  return eachValue(8, (column, row, { view }, at) => {
    const ticks = view.getBigInt64(at, true);
    setMicros(column, row, unit === TimeUnit.MILLIS ? ticks * 1000n : microsOfNanos(ticks));
  });
}

const decodeMicros: DecodePlain = (input, column, count) => {
  decodeSlots(input, column, count);
  const { nulls, words, longs } = column;
  for (let row = 0; row < count; row++) {
    if (nulls[row] === 0 && Math.abs(words[2 * row + 1]) >= SAFE_HIGH_WORD)
      setMicros(column, row, longs[row]);
  }
};

/** Spark's default: nanoseconds within the day, then the Julian day. */
export const decodeInt96 = eachValue(12, (column, row, { view }, at) => {
  const days = BigInt(view.getInt32(at + 8, true) - JULIAN_DAY_OF_1970);
  setMicros(column, row, days * DAY_MICROS + microsOfNanos(view.getBigInt64(at, true)));
});

function microsOfNanos(nanos: bigint): bigint {
  if (nanos % 1000n === 0n) return nanos / 1000n;
  throw unsupported('it holds a time finer than a microsecond', `${LEAVE_OUT}, or write it in microseconds`);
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

import type { Column } from '../../schema/column.ts';
import { daysFromCivil } from '../../schema/time.ts';
import { COLON, hasBytesAt, LETTER_T, LETTER_Z, MINUS, POINT, SPACE, ZERO } from './ascii.ts';

// Each function reads the usual spelling of a type straight from bytes, and gives NaN for any other. What
// they take is what `fromText` takes, and is also of that type beyond doubt: `007` is left to the caller.

const TRUE = Buffer.from('true');
const FALSE = Buffer.from('false');
const POWERS_OF_TEN = Float64Array.from({ length: 16 }, (_, power) => Number(`1e${power}`));

/** As many as a double always holds. */
const MAX_DIGITS = 15;
const DATE_LENGTH = 'yyyy-MM-dd'.length;
const SECONDS_END = 'yyyy-MM-ddTHH:mm:ss'.length;

/** Sets a boolean, number, date or timestamp that has its usual spelling, and makes no object on the way. */
export function readCommon(column: Column, row: number, bytes: Buffer, start: number, end: number): boolean {
  switch (column.type.kind) {
    case 'long':
      return setInteger(column, row, readInteger(bytes, start, end));
    case 'double':
      return setNumber(column, row, readDecimal(bytes, start, end));
    case 'timestamp':
      return setInteger(column, row, readTimestamp(bytes, start, end));
    case 'date':
      return setNumber(column, row, readDate(bytes, start, end));
    case 'boolean':
      return setNumber(column, row, readBoolean(bytes, start, end));
    case 'int': {
      const value = readInteger(bytes, start, end);
      return (value | 0) === value && setNumber(column, row, value | 0);
    }
    case 'float':
      return setNumber(column, row, Math.fround(readDecimal(bytes, start, end)));
    default:
      return false;
  }
}

function setNumber(column: Column, row: number, value: number): boolean {
  column.setNumber(row, value);
  return !Number.isNaN(value);
}

function setInteger(column: Column, row: number, value: number): boolean {
  column.setInteger(row, value);
  return !Number.isNaN(value);
}

export function readBoolean(bytes: Buffer, start: number, end: number): number {
  if (end - start === TRUE.length && hasBytesAt(bytes, start, TRUE)) return 1;
  return end - start === FALSE.length && hasBytesAt(bytes, start, FALSE) ? 0 : Number.NaN;
}

function readDigits(bytes: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) {
    const digit = bytes[at] - ZERO;
    if (digit < 0 || digit > 9) return Number.NaN;
    value = value * 10 + digit;
  }
  return value;
}

export function readInteger(bytes: Buffer, start: number, end: number): number {
  const first = bytes[start] === MINUS ? start + 1 : start;
  const count = end - first;
  if (count < 1 || count > MAX_DIGITS || (count > 1 && bytes[first] === ZERO)) return Number.NaN;
  const size = readDigits(bytes, first, end);
  return first === start ? size : -size;
}

/** One division of two exact doubles rounds just as parsing does. */
export function readDecimal(bytes: Buffer, start: number, end: number): number {
  if (end - start > MAX_DIGITS + 1) return Number.NaN;
  let point = start;
  while (point < end && bytes[point] !== POINT) point++;
  const whole = readInteger(bytes, start, point);
  if (point === end) return whole;
  if (point + 1 === end) return Number.NaN;

  const scale = POWERS_OF_TEN[end - point - 1];
  const size = (Math.abs(whole) * scale + readDigits(bytes, point + 1, end)) / scale;
  return bytes[start] === MINUS ? -size : size;
}

/** Two digits, or a number too large for any part of a date. */
function readPair(bytes: Buffer, at: number): number {
  const tens = bytes[at] - ZERO;
  const ones = bytes[at + 1] - ZERO;
  return tens >>> 0 > 9 || ones >>> 0 > 9 ? 10_000 : tens * 10 + ones;
}

export function readDate(bytes: Buffer, start: number, end: number): number {
  if (end - start !== DATE_LENGTH || bytes[start + 4] !== MINUS || bytes[start + 7] !== MINUS)
    return Number.NaN;
  const year = readPair(bytes, start) * 100 + readPair(bytes, start + 2);
  const month = readPair(bytes, start + 5);
  if (year > 9999 || month > 12) return Number.NaN;
  return daysFromCivil(year, month, readPair(bytes, start + 8)) ?? Number.NaN;
}

/** Microseconds, for a time in UTC that is near enough to 1970 for a double to hold them. */
export function readTimestamp(bytes: Buffer, start: number, end: number): number {
  if (end - start < SECONDS_END || bytes[start + 13] !== COLON || bytes[start + 16] !== COLON)
    return Number.NaN;
  if (bytes[start + DATE_LENGTH] !== LETTER_T && bytes[start + DATE_LENGTH] !== SPACE) return Number.NaN;
  const hour = readPair(bytes, start + 11);
  const minute = readPair(bytes, start + 14);
  const second = readPair(bytes, start + 17);
  if (hour > 23 || minute > 59 || second > 59) return Number.NaN;

  const seconds = readDate(bytes, start, start + DATE_LENGTH) * 86_400 + hour * 3600 + minute * 60 + second;
  const fraction = readFraction(bytes, start + SECONDS_END, bytes[end - 1] === LETTER_Z ? end - 1 : end);
  return Math.abs(seconds) < 9e9 ? seconds * 1e6 + fraction : Number.NaN;
}

function readFraction(bytes: Buffer, start: number, end: number): number {
  if (start === end) return 0;
  const count = end - start - 1;
  if (bytes[start] !== POINT || count < 1 || count > 6) return Number.NaN;
  return readDigits(bytes, start + 1, end) * POWERS_OF_TEN[6 - count];
}

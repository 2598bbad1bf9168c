// Reads the usual form of each type. These accept no more than the functions of src/formats/text/read-value.ts, and
// give the same values. For any other text they give `UNUSUAL`, or NaN for a double.

import { byteAt, COLON, LETTER_T, LETTER_Z, MINUS, PLUS, POINT, SPACE, ZERO } from './ascii';
import { firstBytes } from './bytes';

export const UNUSUAL: i64 = i64.MIN_VALUE;

/** The number of decimal digits that a double always holds exactly. */
const MAX_DIGITS: usize = 15;
const POWERS_OF_TEN = memory.data<i64>([
  1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000, 10_000_000_000,
  100_000_000_000, 1_000_000_000_000, 10_000_000_000_000, 100_000_000_000_000,
]);

/** The lengths of `yyyy-MM-dd` and of `yyyy-MM-ddTHH:mm:ss`. */
const DATE_LENGTH: usize = 10;
const SECONDS_END: usize = 19;

/** Further from 1970, JavaScript's fast path does not take a time, since a double cannot hold its microseconds. */
const MAX_SECONDS: i64 = 9_000_000_000;

/** `true` and `false` as little-endian words. */
const TRUE: u64 = 0x65757274;
const FALSE: u64 = 0x65736c6166;
const LOWER_CASE_BITS: u64 = 0x2020202020;

export function readBoolean(start: usize, end: usize, takesAnyCase: bool): i64 {
  const length = end - start;
  if (length - 4 > 1) return UNUSUAL;
  const isTrue = length === 4;
  const word = firstBytes(load<u64>(start) | (takesAnyCase ? LOWER_CASE_BITS : 0), length);
  return word === select(TRUE, FALSE, isTrue) ? i64(isTrue) : UNUSUAL;
}

function powerOfTen(exponent: usize): i64 {
  return load<i64>(POWERS_OF_TEN + 8 * exponent);
}

function isDigit(byte: u32): bool {
  return byte - ZERO <= 9;
}

/** One to fifteen digits. */
function readDigits(start: usize, end: usize): i64 {
  if (end <= start || end - start > MAX_DIGITS) return UNUSUAL;
  let value: i64 = 0;
  for (let at = start; at < end; at++) {
    if (!isDigit(byteAt(at))) return UNUSUAL;
    value = value * 10 + i64(byteAt(at) - ZERO);
  }
  return value;
}

/** `007` may be a code, and is left to JavaScript. */
function readWhole(start: usize, end: usize): i64 {
  return byteAt(start) === ZERO && end - start > 1 ? UNUSUAL : readDigits(start, end);
}

export function readInteger(start: usize, end: usize): i64 {
  const isNegative = byteAt(start) === MINUS;
  const size = readWhole(start + usize(isNegative), end);
  return isNegative && size !== UNUSUAL ? -size : size;
}

/** Reads a number of up to 15 digits. One division of two exact doubles rounds just as parsing does. */
export function readDouble(start: usize, end: usize): f64 {
  if (end - start > MAX_DIGITS + 1) return f64.NaN;
  const isNegative = byteAt(start) === MINUS;
  let point = start;
  while (point < end && byteAt(point) !== POINT) point++;

  const whole = readWhole(start + usize(isNegative), point);
  const fraction = point === end ? 0 : readDigits(point + 1, end);
  if (whole === UNUSUAL || fraction === UNUSUAL) return f64.NaN;

  const scale = point === end ? 1 : powerOfTen(end - point - 1);
  const size = f64(whole * scale + fraction) / f64(scale);
  return isNegative ? -size : size;
}

/** Two digits, or a number too large for any part of a date. */
function readPair(at: usize): u32 {
  const tens = byteAt(at) - ZERO;
  const ones = byteAt(at + 1) - ZERO;
  return select<u32>(tens * 10 + ones, 10_000, max(tens, ones) <= 9);
}

/** Days since 1970. */
export function readDate(start: usize, end: usize): i64 {
  if (end - start !== DATE_LENGTH || byteAt(start + 4) !== MINUS || byteAt(start + 7) !== MINUS)
    return UNUSUAL;
  const year = readPair(start) * 100 + readPair(start + 2);
  const month = readPair(start + 5);
  const day = readPair(start + 8);
  if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1) return UNUSUAL;
  if (day > 28 && day > daysInMonth(year, month)) return UNUSUAL;

  // Count years from March, so that the leap day is the last day of a year.
  const years = year - u32(month <= 2);
  const leapDays = years / 4 - years / 100 + years / 400;
  const dayOfYear = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
  return i64(years * 365 + leapDays + dayOfYear) - 719_468;
}

function daysInMonth(year: u32, month: u32): u32 {
  if (month === 2) return year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 29 : 28;
  return month === 4 || month === 6 || month === 9 || month === 11 ? 30 : 31;
}

/** Microseconds since 1970. A time with no zone is in UTC. */
export function readTimestamp(start: usize, end: usize, mayHaveZone: bool): i64 {
  if (end - start < SECONDS_END || byteAt(start + 13) !== COLON || byteAt(start + 16) !== COLON)
    return UNUSUAL;
  const separator = byteAt(start + DATE_LENGTH);
  if (separator !== LETTER_T && separator !== SPACE) return UNUSUAL;
  const days = readDate(start, start + DATE_LENGTH);
  const hour = readPair(start + 11);
  const minute = readPair(start + 14);
  const second = readPair(start + 17);
  if (days === UNUSUAL || hour > 23 || minute > 59 || second > 59) return UNUSUAL;

  let at = start + SECONDS_END;
  let micros: i64 = 0;
  if (at < end && byteAt(at) === POINT) {
    const first = ++at;
    for (; at < end && isDigit(byteAt(at)); at++) micros = micros * 10 + i64(byteAt(at) - ZERO);
    if (at === first || at - first > 6) return UNUSUAL;
    micros *= powerOfTen(6 - (at - first));
  }

  if (at < end && !mayHaveZone) return UNUSUAL;
  const offset = readOffset(at, end);
  if (offset === UNUSUAL) return UNUSUAL;
  const seconds = days * 86_400 + i64(hour * 3600 + minute * 60 + second) - offset * 60;
  return abs(seconds) < MAX_SECONDS ? seconds * 1_000_000 + micros : UNUSUAL;
}

/** Minutes, from `Z`, `+01`, `+01:00` or nothing. */
function readOffset(start: usize, end: usize): i64 {
  const length = end - start;
  const sign = byteAt(start);
  if (length === 0 || (length === 1 && sign === LETTER_Z)) return 0;

  const hasMinutes = length === 6 && byteAt(start + 3) === COLON;
  if ((sign !== PLUS && sign !== MINUS) || (!hasMinutes && length !== 3)) return UNUSUAL;
  const hours = readPair(start + 1);
  const minutes = hasMinutes ? readPair(start + 4) : 0;
  if (hours > 23 || minutes > 59) return UNUSUAL;
  const size = i64(hours * 60 + minutes);
  return sign === MINUS ? -size : size;
}

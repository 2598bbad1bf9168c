import type { Column } from '../../batch/column.ts';
import type { ByteBuffer } from '../../core/byte-buffer.ts';
import { END_DAY, FIRST_DAY } from '../../schema/time.ts';
import {
  bytesBelow,
  bytesEqual,
  COLON,
  fourOf,
  LETTER_T,
  LETTER_Z,
  MINUS,
  POINT,
  QUOTE,
  SPACE,
  ZERO,
} from './ascii.ts';

const LONGEST = '-9999-12-31T23:59:59.999999Z'.length;
const DAY_MICROS = 86_400_000_000;
const BILLION = 1_000_000_000;
const MILLION = 1_000_000;

/**
 * Appends what `toText` gives for a common boolean, number, date or timestamp, and makes no object on the
 * way. For any other value it writes nothing and returns false.
 */
export function writeCommon(out: ByteBuffer, column: Column, row: number): boolean {
  out.reserve(LONGEST);
  switch (column.type.kind) {
    case 'long':
      return writeInteger(out, column.integer(row));
    case 'double':
      return writeDouble(out, column.numbers[row]);
    case 'timestamp':
      return writeTimestamp(out, column.integer(row));
    case 'timestamp_ntz':
      return writeWallClock(out, column.integer(row));
    case 'date':
      return writeDate(out, column.numbers[row]);
    case 'boolean':
      out.appendText(column.numbers[row] === 1 ? 'true' : 'false');
      return true;
    case 'byte':
    case 'short':
    case 'int':
      return writeInteger(out, column.numbers[row]);
    case 'float':
      return writeFloat(out, column.numbers[row]);
    default:
      return false;
  }
}

/** Exactly `count` digits of a 32-bit number, with zeros in front. */
function writeDigits(out: ByteBuffer, value: number, count: number): void {
  const { bytes, length } = out;
  let rest = value | 0;
  for (let at = length + count - 1; at >= length; at--) {
    const tens = (rest / 10) | 0;
    bytes[at] = ZERO + rest - tens * 10;
    rest = tens;
  }
  out.length = length + count;
}

function writeBelowBillion(out: ByteBuffer, value: number): void {
  let count = 1;
  for (let bound = 10; bound <= value; bound *= 10) count++;
  writeDigits(out, value, count);
}

function writeInteger(out: ByteBuffer, value: number): boolean {
  const size = Math.abs(value);
  if (size > Number.MAX_SAFE_INTEGER) return false;

  if (value < 0) out.bytes[out.length++] = MINUS;
  if (size < BILLION) {
    writeBelowBillion(out, size);
  } else {
    const low = size % BILLION;
    writeBelowBillion(out, (size - low) / BILLION);
    writeDigits(out, low, 9);
  }
  return true;
}

/** No two decimals of up to 15 digits give the same double, so one that gives this one is its shortest text. */
function writeDouble(out: ByteBuffer, value: number): boolean {
  const size = Math.abs(value);
  const millionths = Math.round(size * MILLION);
  if (!(size < BILLION) || millionths / MILLION !== size) return false;

  if (value < 0 || Object.is(value, -0)) out.bytes[out.length++] = MINUS;
  const whole = Math.floor(size);
  writeBelowBillion(out, whole);
  out.bytes[out.length++] = POINT;
  writeDigits(out, millionths - whole * MILLION, 6);

  const { bytes } = out;
  while (bytes[out.length - 1] === ZERO && bytes[out.length - 2] !== POINT) out.length--;
  return true;
}

/** Writes the fewest decimal places that give this float. Nine significant digits always do. */
function writeFloat(out: ByteBuffer, value: number): boolean {
  const size = Math.abs(value);
  if (size === 0) return writeDouble(out, value);
  // Smaller numbers are written with an exponent, and larger ones may have to end in zeros.
  if (!(size >= 1 / MILLION && size < MILLION)) return false;

  for (let places = 1, scale = 10; size * scale < BILLION; places++, scale *= 10) {
    const digits = Math.round(size * scale);
    if (Math.fround(digits / scale) !== size) continue;

    const whole = Math.floor(digits / scale);
    if (value < 0) out.bytes[out.length++] = MINUS;
    writeBelowBillion(out, whole);
    out.bytes[out.length++] = POINT;
    writeDigits(out, digits - whole * scale, places);
    return true;
  }
  return false;
}

/** Howard Hinnant's `civil_from_days`, whose years start in March and repeat in eras of 400. */
function writeDate(out: ByteBuffer, days: number): boolean {
  if (days < FIRST_DAY || days >= END_DAY) return false;

  const shifted = (days + 719_468 + 146_097) | 0;
  const era = (shifted / 146_097) | 0;
  const dayOfEra = shifted - era * 146_097;
  const leapDays = ((dayOfEra / 1460) | 0) - ((dayOfEra / 36_524) | 0) + ((dayOfEra / 146_096) | 0);
  const yearOfEra = ((dayOfEra - leapDays) / 365) | 0;
  const dayOfYear = dayOfEra - (365 * yearOfEra + (yearOfEra >> 2) - ((yearOfEra / 100) | 0));
  const fromMarch = ((5 * dayOfYear + 2) / 153) | 0;
  const month = fromMarch < 10 ? fromMarch + 3 : fromMarch - 9;

  writeDigits(out, (era - 1) * 400 + yearOfEra + (month <= 2 ? 1 : 0), 4);
  writePair(out, MINUS, month);
  writePair(out, MINUS, dayOfYear - (((153 * fromMarch + 2) / 5) | 0) + 1);
  return true;
}

function writeTimestamp(out: ByteBuffer, micros: number): boolean {
  if (!writeWallClock(out, micros)) return false;
  out.bytes[out.length++] = LETTER_Z;
  return true;
}

function writeWallClock(out: ByteBuffer, micros: number): boolean {
  // Past this, the division below could round up to the next day.
  if (Math.abs(micros) > 2 ** 52) return false;

  const days = Math.floor(micros / DAY_MICROS);
  const time = micros - days * DAY_MICROS;
  const seconds = (time / MILLION) | 0;
  const fraction = (time - seconds * MILLION) | 0;

  writeDate(out, days);
  writePair(out, LETTER_T, (seconds / 3600) | 0);
  writePair(out, COLON, ((seconds / 60) | 0) % 60);
  writePair(out, COLON, seconds % 60);
  out.bytes[out.length++] = POINT;
  if (fraction % 1000 === 0) writeDigits(out, fraction / 1000, 3);
  else writeDigits(out, fraction, 6);
  return true;
}

function writePair(out: ByteBuffer, separator: number, value: number): void {
  const { bytes, length } = out;
  const tens = (value / 10) | 0;
  bytes[length] = separator;
  bytes[length + 1] = ZERO + tens;
  bytes[length + 2] = ZERO + value - tens * 10;
  out.length = length + 3;
}

const QUOTES = fourOf(QUOTE);
const SPACES = fourOf(SPACE);

/** Appends text as it is, unless it holds a quote, a control character or the byte `special`. */
export function copyPlain(
  out: ByteBuffer,
  source: ByteBuffer,
  start: number,
  end: number,
  special: number,
): boolean {
  const count = end - start;
  out.reserve(count);
  const shift = out.length - start;

  if (count < 4) {
    for (let at = start; at < end; at++) {
      const byte = source.bytes[at];
      if (byte < SPACE || byte === QUOTE || byte === special) return false;
      out.bytes[at + shift] = byte;
    }
  } else {
    const input = source.view;
    const output = out.view;
    const specials = fourOf(special);
    for (let next = start; next < end; next += 4) {
      // The last word overlaps the one before it.
      const at = Math.min(next, end - 4);
      const word = input.getInt32(at, true);
      if ((bytesBelow(word, SPACES) | bytesEqual(word, QUOTES) | bytesEqual(word, specials)) !== 0)
        return false;
      output.setInt32(at + shift, word, true);
    }
  }
  out.length += count;
  return true;
}

import { MINUS, POINT, ZERO } from '../../formats/text/ascii.ts';
import {
  readBoolean,
  readDate,
  readDouble,
  readInteger,
  readTimestamp,
} from '../../formats/text/read-value.ts';
import { Cell, type Records } from '../../formats/text/records.ts';
import { type DecimalMark, MAX_SCALAR_LENGTH, plainNumber } from '../../formats/text/value-format.ts';
import { digitsOf } from '../../schema/datum.ts';
import { MAX_DECIMAL_PRECISION } from '../../schema/limits.ts';
import { fitInteger, fitsDouble, isNumberWord } from '../../schema/text.ts';
import { parseDate, parseTimestamp } from '../../schema/time.ts';
import type { DecimalType } from '../../schema/types.ts';
import type { DateOrder, ValueFormat } from './local-values.ts';
import { FALSE_WORDS, inferableNumber, isNullWord, isoText, PLAIN, TRUE_WORDS } from './local-values.ts';

/** The types and formats that a value could have, one bit each. A column's candidates are the AND of its values'. */
export const Candidate = {
  Blank: 1 << 0,
  Boolean: 1 << 1,
  Int: 1 << 2,
  Long: 1 << 3,
  Double: 1 << 4,
  Date: 1 << 5,
  Timestamp: 1 << 6,
  Array: 1 << 7,
  Object: 1 << 8,
  /** It is a number with a decimal point, or a date with the day first. */
  PointOrDayFirst: 1 << 9,
  /** It is a number with a decimal comma, or a date with the month first. */
  CommaOrMonthFirst: 1 << 10,
  /** It has the same meaning in every format that it fits. */
  Unambiguous: 1 << 11,
  /** It has no comma, so it is a number as it stands. */
  NoComma: 1 << 12,
  /** It could also be text, as `no`, `Nan` or `(1.2)` could, so such values alone do not give a column a type. */
  Word: 1 << 13,
  /** It is neither an array nor an object. */
  Scalar: 1 << 14,
  /** It is a long if the comma is the decimal mark, as `1.000` is. */
  CommaLong: 1 << 15,
  // The higher bits stand for decimals, one for each of `SCALES`.
} as const;

export const ALL_CANDIDATES = -1;
export const EITHER_FORMAT = Candidate.PointOrDayFirst | Candidate.CommaOrMonthFirst;

const NINE = ZERO + 9;

const TEXT = Candidate.Scalar;
const CERTAIN = Candidate.Scalar | EITHER_FORMAT | Candidate.Unambiguous | Candidate.NoComma;
const WHOLE = CERTAIN | Candidate.Long | Candidate.CommaLong | Candidate.Double;
const FRACTION = (CERTAIN & ~Candidate.CommaOrMonthFirst) | Candidate.Double;
/** A word for null fits any scalar type. A column of only such words is text. */
const NULL_WORD = ALL_CANDIDATES & ~(Candidate.Blank | Candidate.Array | Candidate.Object);

/**
 * The scales of the decimals that are inferred for numbers with more digits than a double keeps, in order of preference.
 * Spark's 18 comes first, since it leaves later jobs room on both sides of the point.
 */
const SCALES = [18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 37, 12, 6, 2];
const FIRST_DECIMAL_BIT = 16;

function withScale(accepts: (scale: number) => boolean): number {
  return SCALES.reduce(
    (bits, scale, index) => (accepts(scale) ? bits | (1 << (FIRST_DECIMAL_BIT + index)) : bits),
    0,
  );
}

export const ANY_DECIMAL = withScale(() => true);

const DIGIT_COUNTS = Array.from({ length: MAX_DECIMAL_PRECISION + 1 }, (_, count) => count);
const BY_WHOLE_DIGITS = DIGIT_COUNTS.map((count) =>
  withScale((scale) => count + scale <= MAX_DECIMAL_PRECISION),
);
const BY_FRACTION_DIGITS = DIGIT_COUNTS.map((count) => withScale((scale) => count <= scale));

/** The decimals that hold a number with so many digits before and after its point. */
function decimalCandidates(whole: number, fraction: number): number {
  return whole + fraction > MAX_DECIMAL_PRECISION ? 0 : BY_WHOLE_DIGITS[whole] & BY_FRACTION_DIGITS[fraction];
}

export function candidateOfDecimal(type: DecimalType): number {
  return withScale((scale) => scale === type.scale);
}

export const INFERRED_DECIMALS = SCALES.map(
  (scale): DecimalType => ({ kind: 'decimal', precision: MAX_DECIMAL_PRECISION, scale }),
);

/** The candidates of a cell that is not nested. */
export function candidatesOfCell(
  { input, cells }: Pick<Records, 'input' | 'cells'>,
  index: number,
  valueFormat: ValueFormat,
): number {
  const { bytes } = input.heap;
  const kind = cells.kinds[index];
  const start = cells.starts[index];
  const end = cells.ends[index];
  const common =
    valueFormat.datePattern || valueFormat.mark === ','
      ? undefined
      : commonCandidates(kind, bytes, start, end);
  if (common !== undefined) return common;
  return end - start > MAX_SCALAR_LENGTH
    ? TEXT
    : candidatesOf(kind, bytes.toString('utf8', start, end), valueFormat);
}

/** A fast path for plain numbers, booleans and ISO times, which makes no string. It gives `undefined` for other cells. */
function commonCandidates(kind: number, bytes: Buffer, start: number, end: number): number | undefined {
  // Among the common forms, only a date has a minus after four characters.
  if (end - start > 4 && bytes[start + 4] === MINUS) return commonTimeCandidates(bytes, start, end);
  if (kind === Cell.String) return undefined;
  if (bytes[start] <= NINE) return commonNumberCandidates(bytes, start, end);
  return Number.isNaN(readBoolean(bytes, start, end)) ? undefined : CERTAIN | Candidate.Boolean;
}

function commonTimeCandidates(bytes: Buffer, start: number, end: number): number | undefined {
  if (!Number.isNaN(readDate(bytes, start, end))) return CERTAIN | Candidate.Date | Candidate.Timestamp;
  return Number.isNaN(readTimestamp(bytes, start, end)) ? undefined : CERTAIN | Candidate.Timestamp;
}

function commonNumberCandidates(bytes: Buffer, start: number, end: number): number | undefined {
  const first = bytes[start] === MINUS ? start + 1 : start;
  let point = first;
  while (point < end && bytes[point] !== POINT) point++;

  if (point === end) {
    const integer = readInteger(bytes, start, end);
    if (Number.isNaN(integer)) return undefined;
    return WHOLE | decimalCandidates(end - first, 0) | ((integer | 0) === integer ? Candidate.Int : 0);
  }

  // Three digits after the point could be a group of thousands.
  const fraction = end - point - 1;
  if (fraction === 3) return undefined;
  // Outside this range, the number may have an exponent.
  const size = Math.abs(readDouble(bytes, start, end));
  const isPlain = size === 0 || (size >= 1e-6 && size < 1e21);
  return isPlain ? FRACTION | decimalCandidates(point - first, fraction) : undefined;
}

export function candidatesOf(kind: number, cell: string, valueFormat: ValueFormat): number {
  if (cell.length > MAX_SCALAR_LENGTH) return TEXT;
  // JSON says what is a number, but has no other way to write a date or NaN.
  if (kind === Cell.String)
    return isNumberWord(cell) ? numberCandidates(cell, PLAIN) : timeCandidates(cell, PLAIN);

  const text = valueFormat.allowsLocalForms ? cell.trim() : cell;
  if (text === '') return ALL_CANDIDATES;
  if (valueFormat.hasNullWords && kind === Cell.Bare && isNullWord(text)) return NULL_WORD;
  if (/^(?:true|false)$/i.test(text)) return CERTAIN | Candidate.Boolean;
  if (valueFormat.allowsLocalForms && TRUE_WORDS.test(text)) return CERTAIN | Candidate.Boolean;
  if (valueFormat.allowsLocalForms && FALSE_WORDS.test(text))
    return CERTAIN | Candidate.Boolean | Candidate.Word;

  const asNumber = numberCandidates(text, valueFormat);
  const mayBeTime = !(asNumber & EITHER_FORMAT) || valueFormat.datePattern !== undefined;
  return mayBeTime ? asNumber | timeCandidates(text, valueFormat) : asNumber;
}

interface Meaning {
  readonly candidates: number;
  readonly value: unknown;
}

/** Joins a text's meaning with a point or the day first, and its meaning with a comma or the month first. */
function combine(first: Meaning | undefined, second: Meaning | undefined): number {
  let candidates = TEXT;
  if (first) candidates |= Candidate.PointOrDayFirst | Candidate.Unambiguous | first.candidates;
  if (second) candidates |= Candidate.CommaOrMonthFirst | Candidate.Unambiguous | second.candidates;
  const disagree = first && second && first.value !== second.value;
  return disagree ? candidates & ~Candidate.Unambiguous : candidates;
}

function timeCandidates(text: string, valueFormat: ValueFormat): number {
  function meaning(order: DateOrder): Meaning | undefined {
    const iso = isoText(text, valueFormat, order);
    const value = parseTimestamp(iso);
    if (value === undefined) return undefined;
    return {
      value,
      candidates: parseDate(iso) === undefined ? Candidate.Timestamp : Candidate.Timestamp | Candidate.Date,
    };
  }
  return combine(meaning('day'), meaning('month'));
}

function numberCandidates(cell: string, { allowsLocalForms, mark }: ValueFormat): number {
  if (isNumberWord(cell)) return CERTAIN | Candidate.Double | Candidate.Word;
  const text = inferableNumber(cell);
  if (text === undefined || (text !== cell && !allowsLocalForms)) return TEXT;

  const candidates = combine(
    mark === ',' ? undefined : numberMeaning(text, '.'),
    mark === ',' || (allowsLocalForms && mark === undefined) ? numberMeaning(text, ',') : undefined,
  );
  if (!allowsLocalForms && mark === undefined && plainNumber(text, '.') !== text) return TEXT;
  return candidates | (text.includes(',') ? 0 : Candidate.NoComma) | (text === cell ? 0 : Candidate.Word);
}

function numberMeaning(text: string, mark: DecimalMark): Meaning | undefined {
  const value = plainNumber(text, mark);
  if (value === undefined) return undefined;

  const digits = digitsOf(value);
  let candidates = digits ? decimalCandidates(digits.whole, digits.fraction) : 0;
  if (fitsDouble(value)) candidates |= Candidate.Double;
  if (/^[+-]?\d+$/.test(value)) {
    if (fitInteger('long', BigInt(value)) === undefined) return undefined;
    candidates |= mark === '.' ? Candidate.Long : Candidate.CommaLong;
    if (fitInteger('int', BigInt(value)) !== undefined) candidates |= Candidate.Int;
  }
  return { candidates, value };
}

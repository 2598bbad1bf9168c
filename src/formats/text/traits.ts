import { fitWhole } from '../../schema/text.ts';
import { parseDate, parseTimestamp } from '../../schema/time.ts';
import { POINT } from './ascii.ts';
import { readBoolean, readDate, readDouble, readInteger, readTimestamp } from './read-value.ts';
import { Cell } from './records.ts';
import type { DateOrder } from './spell-date.ts';
import { type DecimalMark, fitsDouble, isCode, plainNumber, withLeadingMinus } from './spell-number.ts';
import {
  FALSE_WORDS,
  isNullWord,
  isNumberWord,
  isoText,
  MAX_SCALAR_LENGTH,
  PLAIN,
  type Spelling,
  TRUE_WORDS,
} from './spelling.ts';

/** What can be said of a value, one bit each. What can be said of a column is the AND of its values. */
export const Trait = {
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
  FirstWay: 1 << 9,
  /** It is a number with a decimal comma, or a date with the month first. */
  SecondWay: 1 << 10,
  /** It has only one meaning, whichever way is right. */
  Sure: 1 << 11,
  /** It has no comma, so it is a number as it stands. */
  NoComma: 1 << 12,
  /** It may well be a word, as `no`, `Nan` or `(1.2)` may, and so proves nothing alone. */
  Word: 1 << 13,
  /** It is neither an array nor an object. */
  Scalar: 1 << 14,
  /** It is a long if the comma is the decimal mark, as `1.000` is. */
  CommaLong: 1 << 15,
} as const;

export const ALL_TRAITS = -1;
export const BOTH_WAYS = Trait.FirstWay | Trait.SecondWay;

const TEXT = Trait.Scalar;
const CERTAIN = Trait.Scalar | BOTH_WAYS | Trait.Sure | Trait.NoComma;
const WHOLE = CERTAIN | Trait.Long | Trait.CommaLong | Trait.Double;
/** Fits any scalar type, and alone leaves a column text. */
const NULL_WORD = ALL_TRAITS & ~(Trait.Blank | Trait.Array | Trait.Object);

/** The traits of a cell that is not nested. */
export function traitsOfBytes(
  kind: number,
  bytes: Buffer,
  start: number,
  end: number,
  spelling: Spelling,
): number {
  const common =
    spelling.datePattern || spelling.mark === ',' ? undefined : commonTraits(kind, bytes, start, end);
  if (common !== undefined) return common;
  return end - start > MAX_SCALAR_LENGTH
    ? TEXT
    : traitsOf(kind, bytes.toString('utf8', start, end), spelling);
}

function commonTraits(kind: number, bytes: Buffer, start: number, end: number): number | undefined {
  if (!Number.isNaN(readDate(bytes, start, end))) return CERTAIN | Trait.Date | Trait.Timestamp;
  if (!Number.isNaN(readTimestamp(bytes, start, end))) return CERTAIN | Trait.Timestamp;
  if (kind === Cell.String) return undefined;

  const integer = readInteger(bytes, start, end);
  if (!Number.isNaN(integer)) return (integer | 0) === integer ? WHOLE | Trait.Int : WHOLE;
  if (!Number.isNaN(readBoolean(bytes, start, end))) return CERTAIN | Trait.Boolean;

  // Three digits after the point could be a group of thousands.
  const isFraction = bytes[end - 4] !== POINT && !Number.isNaN(readDouble(bytes, start, end));
  return isFraction ? (CERTAIN & ~Trait.SecondWay) | Trait.Double : undefined;
}

export function traitsOf(kind: number, cell: string, spelling: Spelling): number {
  if (cell.length > MAX_SCALAR_LENGTH) return TEXT;
  // JSON says what is a number, but has no other way to write a date or NaN.
  if (kind === Cell.String) return isNumberWord(cell) ? numberTraits(cell, PLAIN) : timeTraits(cell, PLAIN);

  const text = spelling.isLoose ? cell.trim() : cell;
  if (text === '') return ALL_TRAITS;
  if (spelling.hasNullWords && kind === Cell.Bare && isNullWord(text)) return NULL_WORD;
  if (/^(?:true|false)$/i.test(text)) return CERTAIN | Trait.Boolean;
  if (spelling.isLoose && TRUE_WORDS.test(text)) return CERTAIN | Trait.Boolean;
  if (spelling.isLoose && FALSE_WORDS.test(text)) return CERTAIN | Trait.Boolean | Trait.Word;

  const asNumber = numberTraits(text, spelling);
  const mayBeTime = !(asNumber & BOTH_WAYS) || spelling.datePattern !== undefined;
  return mayBeTime ? asNumber | timeTraits(text, spelling) : asNumber;
}

interface Meaning {
  readonly traits: number;
  readonly value: unknown;
}

function combine(first: Meaning | undefined, second: Meaning | undefined): number {
  if (first && second) {
    return TEXT | BOTH_WAYS | first.traits | second.traits | (first.value === second.value ? Trait.Sure : 0);
  }
  if (first) return TEXT | Trait.FirstWay | Trait.Sure | first.traits;
  return second ? TEXT | Trait.SecondWay | Trait.Sure | second.traits : TEXT;
}

function timeTraits(text: string, spelling: Spelling): number {
  function meaning(order: DateOrder): Meaning | undefined {
    const iso = isoText(text, spelling, order);
    const value = parseTimestamp(iso);
    if (value === undefined) return undefined;
    return { value, traits: parseDate(iso) === undefined ? Trait.Timestamp : Trait.Timestamp | Trait.Date };
  }
  return combine(meaning('day'), meaning('month'));
}

function numberTraits(cell: string, { isLoose, mark }: Spelling): number {
  if (isNumberWord(cell)) return CERTAIN | Trait.Double | Trait.Word;
  // With no fraction, `(1)` may be a footnote and `65-` a range.
  const text = isLoose && /[.,]/.test(cell) ? withLeadingMinus(cell) : cell;
  if (isCode(text)) return TEXT;

  const traits = combine(
    mark === ',' ? undefined : numberMeaning(text, '.'),
    mark === ',' || (isLoose && mark === undefined) ? numberMeaning(text, ',') : undefined,
  );
  if (!isLoose && mark === undefined && plainNumber(text, '.') !== text) return TEXT;
  return traits | (text.includes(',') ? 0 : Trait.NoComma) | (text === cell ? 0 : Trait.Word);
}

function numberMeaning(text: string, mark: DecimalMark): Meaning | undefined {
  const value = plainNumber(text, mark);
  if (value === undefined) return undefined;

  let traits = fitsDouble(value) ? Trait.Double : 0;
  if (/^[+-]?\d+$/.test(value)) {
    if (fitWhole('long', BigInt(value)) === undefined) return undefined;
    traits |= mark === '.' ? Trait.Long : Trait.CommaLong;
    if (fitWhole('int', BigInt(value)) !== undefined) traits |= Trait.Int;
  }
  return { traits, value };
}

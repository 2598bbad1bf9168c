import type { Datum } from '../../schema/datum.ts';
import { fromText } from '../../schema/text.ts';
import { DAY_MILLIS, parseTimestamp } from '../../schema/time.ts';
import type { DataType } from '../../schema/types.ts';
import type { CsvOptions } from '../options.ts';
import { type DateOrder, datePattern, isoDate, USUAL_DATES } from './spell-date.ts';
import { moneyOf } from './spell-money.ts';
import { type DecimalMark, plainNumber, withLeadingMinus } from './spell-number.ts';

/** How a file, or one column of it, writes its values. */
export interface Spelling {
  /** People saved the file, so values may be padded or have local forms. Engines write only plain ones. */
  readonly isLoose: boolean;
  /** As given, or as the values show. */
  readonly mark?: DecimalMark;
  readonly order?: DateOrder;
  readonly datePattern?: RegExp;
  /** CSV only. It hints at the mark: semicolons are what spreadsheets use where the comma is taken. */
  readonly delimiter?: string;
  /** Whether an unquoted word such as `NULL` is null among numbers, dates or booleans. */
  readonly hasNullWords?: boolean;
}

export const PLAIN: Spelling = { isLoose: false };

/** Longer than any number, date or boolean. */
export const MAX_SCALAR_LENGTH = 400;

/** Besides English, these are what Excel writes in its commonest languages. */
export const TRUE_WORDS = /^(?:true|yes|wahr|vrai|verdadero|verdadeiro|vero|waar)$/i;
export const FALSE_WORDS = /^(?:false|no|falsch|faux|falso|onwaar)$/i;

const DAY_MICROS = BigInt(DAY_MILLIS) * 1000n;

export function spellingOf(
  { decimalSeparator, dateFormat, delimiter, nullValue }: CsvOptions,
  isLoose: boolean,
): Spelling {
  return {
    isLoose,
    mark: decimalSeparator,
    datePattern: dateFormat === undefined ? undefined : datePattern(dateFormat),
    delimiter,
    hasNullWords: isLoose && nullValue === undefined,
  };
}

/** What databases, R and spreadsheets write where there is no value. */
export function isNullWord(text: string): boolean {
  return text === '\\N' || /^(?:null|n\/?a|#n\/a)$/i.test(text);
}

/** Whether `1.234` may be taken as it stands. */
export function trustsPoint({ isLoose, mark, delimiter }: Spelling): boolean {
  return mark === undefined ? !isLoose || delimiter !== ';' : mark === '.';
}

export function isNumeric({ kind }: DataType): boolean {
  return kind === 'long' || kind === 'double' || kind === 'int' || kind === 'float' || kind === 'decimal';
}

export function isTemporal({ kind }: DataType): boolean {
  return kind === 'date' || kind === 'timestamp';
}

/** Converts a cell. Text that could mean two values does not fit; a blank is null, unless it is a value. */
export function readText(type: DataType, cell: string, spelling: Spelling): Datum | undefined {
  if (type.kind === 'string' || type.kind === 'binary') return fromText(type, cell);
  const text = spelling.isLoose ? cell.trim() : cell;
  if (text === '') return null;

  if (isNumeric(type)) return readNumber(type, text, spelling);
  if (isTemporal(type)) return readTime(type, text, spelling);
  if (type.kind === 'boolean' && spelling.isLoose) return readBoolean(text);
  return fromText(type, text);
}

function readBoolean(text: string): boolean | undefined {
  if (TRUE_WORDS.test(text) || /^(?:t|y|1|on)$/i.test(text)) return true;
  return FALSE_WORDS.test(text) || /^(?:f|n|0|off)$/i.test(text) ? false : undefined;
}

function readNumber(type: DataType, cell: string, spelling: Spelling): Datum | undefined {
  if (isNumberWord(cell) || !(spelling.isLoose || spelling.mark)) return fromText(type, cell);
  if (cell.length > MAX_SCALAR_LENGTH) return undefined;

  const text = withLeadingMinus((spelling.isLoose && moneyOf(cell)?.amount) || cell);
  const plain = plainNumber(text, spelling.mark ?? '.');
  if (plain === undefined) return undefined;
  const isSure =
    spelling.mark !== undefined ||
    (plainNumber(text, ',') ?? plain) === plain ||
    (trustsPoint(spelling) && !text.includes(','));
  return isSure ? fromText(type, plain) : undefined;
}

/** `NaN` and the infinities. */
export function isNumberWord(text: string): boolean {
  return /^(?:nan|[+-]?inf(?:inity)?)$/i.test(text);
}

function readTime(type: DataType, text: string, spelling: Spelling): Datum | undefined {
  const orders: DateOrder[] = spelling.order ? [spelling.order] : ['day', 'month'];
  const [first, second] = orders.map((order) => parseTimestamp(isoText(text, spelling, order)));
  const micros = first ?? second;
  if (micros === undefined || micros !== (second ?? first)) return undefined;

  if (type.kind === 'timestamp') return micros;
  return micros % DAY_MICROS === 0n ? Number(micros / DAY_MICROS) : undefined;
}

/** A date or time in ISO form, if it has another that this spelling allows. Any other text stays as it is. */
export function isoText(text: string, { isLoose, datePattern }: Spelling, order: DateOrder): string {
  if (datePattern) return isoDate(text, [datePattern]) ?? text;
  return isLoose ? (isoDate(text, USUAL_DATES[order]) ?? text) : text;
}

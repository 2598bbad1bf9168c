import type { ScanRequest } from '../../batch/source.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { Cell, suggest } from '../../formats/text/records.ts';
import { ANY_DECIMAL, Candidate, candidatesOf } from '../types/candidates.ts';
import { isNullWord } from '../types/local-values.ts';

export type Fields = readonly string[];

const ANY_FORMAT = { allowsLocalForms: true };
const ANY_VALUE = Candidate.Double | Candidate.Long | ANY_DECIMAL | Candidate.Timestamp | Candidate.Boolean;

/** Names for a file with no header: those of a schema that has as many, or else Spark's `_c0`, `_c1` and so on. */
export function positionalNames(count: number, { types }: ScanRequest): string[] {
  const names = Array.from({ length: count }, (_, index) => `_c${index}`);
  return types?.size === count && !names.some((name) => types.has(name)) ? [...types.keys()] : names;
}

/** Whether a field is a number, date or boolean. */
export function isValue(field: string): boolean {
  const candidates = candidatesOf(Cell.Bare, field, ANY_FORMAT);
  return (candidates & ANY_VALUE) !== 0 && !(candidates & Candidate.Word);
}

function isYear(field: string): boolean {
  return /^\s*(?:19|20)\d\d\s*$/.test(field);
}

/** Whether a field has digits and no letters, as a code, an amount or a time has. */
export function isDigits(field: string): boolean {
  return /\d/.test(field) && !/\p{L}/u.test(field);
}

/** Such as `18-64`, `65+`, `2024-01` and `2023/24`. */
function isRange(field: string): boolean {
  return /^\d+(?:[-–/]\d+|\+)$/.test(field);
}

/** Email addresses, URLs and UUIDs, which are unlikely names for a column. */
const IDENTIFIERS = [/^[^\s@]+@[^\s@]+$/, /^https?:\/\//, /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i];

export function isFilled(field: string | undefined): field is string {
  return field !== undefined && field.trim() !== '' && !isNullWord(field.trim());
}

function filledIn(rows: readonly Fields[], index: number): string[] {
  return rows.map((fields) => fields[index]?.trim()).filter(isFilled);
}

/** Whether a field looks like the data below it, and not like its name. A year may name a column of other values. */
function isLikeData(field: string, below: readonly string[]): boolean {
  if (below.length === 0) return isValue(field) && !isYear(field);
  if (isYear(field)) return below.every(isYear);
  // A boolean such as `Yes` may name a column of counts.
  if (isValue(field)) return /\d/.test(field) || !below.every(isDigits);
  if (isNullWord(field)) return below.every(isValue);
  if (isRange(field)) return below.every(isDigits) && below.some(isRange);
  // Any other text may name a column of values, but for a code such as `00501` above `10001`.
  if (!/^0\d+$/.test(field) && below.every(isValue)) return false;
  if (isDigits(field)) return below.every(isDigits);
  return IDENTIFIERS.some((pattern) => pattern.test(field) && below.every((other) => pattern.test(other)));
}

function firstLikeData(fields: Fields, rest: readonly Fields[]): number {
  // Beside other names, `NA` is North America.
  const hasName = isHeaderOverValues(fields, rest);
  return fields.findIndex(
    (field, index) =>
      !(hasName && isNullWord(field.trim())) && isLikeData(field.trim(), filledIn(rest, index)),
  );
}

/** Whether the fields could be the names of the columns below them. */
export function couldBeNames(fields: Fields, rest: readonly Fields[]): boolean {
  return firstLikeData(fields, rest) < 0;
}

/** Whether some column has a word on top and only values below, which is the sign of a header. */
export function isHeaderOverValues(first: Fields, rest: readonly Fields[]): boolean {
  return first.some((field, index) => {
    const name = field.trim();
    const below = filledIn(rest, index);
    return (
      name !== '' && !isValue(name) && below.length > 0 && below.every(isValue) && !isLikeData(name, below)
    );
  });
}

/** Fails if the first row looks like data, since taking it for the header would lose it. */
export function checkHeader(url: string, [first, ...rest]: readonly Fields[]): void {
  if (first === undefined) return;
  // Names may be numbers, as in `id,1,2`. A word that comes after a number, as in `1,unknown`, may be a stray value.
  const at = firstLikeData(first, rest);
  if (at < 0 || isHeaderOverValues(first.slice(0, at), rest)) return;
  throw new LakesinkError(
    'INVALID_DATA',
    `${url} starts with ${quote(first)}, which looks like a row. Set csv: { header: false } if it is one, ` +
      'header: true if it holds the column names, or skipRows if they come later.',
    { file: url, suggestions: [suggest('header', false), suggest('skipRows')] },
  );
}

interface FirstLine {
  readonly url: string;
  readonly fields: Fields;
  readonly text: string;
}

/** Without the `header` option, checks that several files start with the same column names, or only add some. */
export class FirstLines {
  readonly #writer: 'engine' | 'person';
  #widest: FirstLine | undefined;

  constructor(writer: 'engine' | 'person') {
    this.#writer = writer;
  }

  add(url: string, fields: Fields, delimiter = ','): void {
    const line = { url, fields, text: fields.join(delimiter) };
    const widest = this.#widest ?? line;
    const [narrow, wide] = fields.length > widest.fields.length ? [widest, line] : [line, widest];
    if (line.text !== widest.text && !addsColumns(narrow.fields, wide.fields))
      throw this.#differ(widest, line);
    this.#widest = wide;
  }

  #differ(...lines: FirstLine[]): LakesinkError {
    const starts = lines.map(({ url, text }) => `${url} starts with ${quote(text)}`).join(', but ');
    const isUserFile = this.#writer === 'person';
    const advice = isUserFile
      ? 'Set csv: { header: true } to match their columns by name, or header: false if the files have no header.'
      : 'Set csv: { header: false } if the files have no header, as Spark writes them by default, ' +
        'or header: true to match their columns by name.';
    return new LakesinkError('INVALID_DATA', `${starts}. ${advice}`, {
      file: lines.at(-1)?.url,
      suggestions: [suggest('header', isUserFile)],
    });
  }
}

/**
 * Whether `wide` has every name of `narrow`, and at most as many more. Rows of data would be equally wide, and a
 * renamed column would leave a name out, so neither passes.
 */
function addsColumns(narrow: Fields, wide: Fields): boolean {
  if (wide.length === narrow.length || wide.length > 2 * narrow.length) return false;
  const names = new Set(wide);
  return narrow.every((name) => names.has(name));
}

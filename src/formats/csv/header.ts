import type { ScanRequest } from '../../batch/source.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { Cell } from '../text/records.ts';
import { isNullWord } from '../text/spelling.ts';
import { Trait, traitsOf } from '../text/traits.ts';

type Fields = readonly string[];

const ANY_SPELLING = { isLoose: true };

/** Names blank and repeated columns as Spark does, by their place: `_c2`, and `name0` and `name3`. */
export function columnNames(header: Fields): string[] {
  const counts = new Map<string, number>();
  for (const name of header) counts.set(name.toLowerCase(), (counts.get(name.toLowerCase()) ?? 0) + 1);

  return header.map((name, index) => {
    if (name !== '' && counts.get(name.toLowerCase()) === 1) return name;
    let unique = `${name || '_c'}${index}`;
    while (counts.has(unique.toLowerCase())) unique += '_';
    counts.set(unique.toLowerCase(), 1);
    return unique;
  });
}

/** Names for a file with no header: those of a schema that has as many, or else Spark's `_c0`, `_c1` and so on. */
export function placeNames(count: number, { types }: ScanRequest): string[] {
  const names = Array.from({ length: count }, (_, index) => `_c${index}`);
  return types?.size === count && !names.some((name) => types.has(name)) ? [...types.keys()] : names;
}

/** Whether a field is a number, date or boolean. */
export function isValue(field: string): boolean {
  const traits = traitsOf(Cell.Bare, field, ANY_SPELLING);
  return (
    (traits & (Trait.Double | Trait.Long | Trait.Timestamp | Trait.Boolean)) !== 0 && !(traits & Trait.Word)
  );
}

/** Years often head columns. */
export function couldBeNames(fields: Fields): boolean {
  return fields.every((field) => !isValue(field) || /^\s*(?:19|20)\d\d\s*$/.test(field));
}

/** Whether some column has a word on top and only values below, which is the mark of a header. */
export function headsValues(first: Fields, rest: readonly Fields[]): boolean {
  return first.some((name, index) => {
    const below = rest
      .map((fields) => fields[index]?.trim() ?? '')
      .filter((field) => field !== '' && !isNullWord(field));
    return name.trim() !== '' && !isValue(name) && below.length > 0 && below.every(isValue);
  });
}

/** Refuses to take a row for the header, which would lose it. */
export function checkHeader(url: string, [first, ...rest]: readonly Fields[]): void {
  if (first === undefined || couldBeNames(first) || headsValues(first, rest)) return;
  throw new LakesinkError(
    'INVALID_DATA',
    `${url} starts with ${quote(first)}, which looks like a row. Set csv: { header: false } if it is one, ` +
      'header: true if it holds the column names, or skipRows if they come later.',
  );
}

/** What a file's first line holds. */
export interface Start {
  readonly url: string;
  readonly line: string;
}

export function differentStarts(...files: Start[]): LakesinkError {
  const starts = files.map(({ url, line }) => `${url} starts with ${quote(line)}`).join(', but ');
  return new LakesinkError(
    'INVALID_DATA',
    `${starts}. Set csv: { header: false } if the files have no header, as Spark writes them by default, ` +
      'or header: true to match their columns by name.',
  );
}

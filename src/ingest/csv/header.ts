import type { ScanRequest } from '../../batch/source.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { Cell, suggest } from '../../formats/text/records.ts';
import { Candidate, candidatesOf } from '../types/candidates.ts';
import { isNullWord } from '../types/local-values.ts';

export type Fields = readonly string[];

const ANY_FORMAT = { allowsLocalForms: true };

/** Names for a file with no header: those of a schema that has as many, or else Spark's `_c0`, `_c1` and so on. */
export function positionalNames(count: number, { types }: ScanRequest): string[] {
  const names = Array.from({ length: count }, (_, index) => `_c${index}`);
  return types?.size === count && !names.some((name) => types.has(name)) ? [...types.keys()] : names;
}

/** Whether a field is a number, date or boolean. */
export function isValue(field: string): boolean {
  const candidates = candidatesOf(Cell.Bare, field, ANY_FORMAT);
  return (
    (candidates & (Candidate.Double | Candidate.Long | Candidate.Timestamp | Candidate.Boolean)) !== 0 &&
    !(candidates & Candidate.Word)
  );
}

/** Whether the fields could be column names: none is a number, date or boolean, apart from years. */
export function couldBeNames(fields: Fields): boolean {
  return fields.every((field) => !isValue(field) || /^\s*(?:19|20)\d\d\s*$/.test(field));
}

/** Whether some column has a word on top and only values below, which is the mark of a header. */
export function isHeaderOverValues(first: Fields, rest: readonly Fields[]): boolean {
  return first.some((name, index) => {
    const below = rest
      .map((fields) => fields[index]?.trim() ?? '')
      .filter((field) => field !== '' && !isNullWord(field));
    return name.trim() !== '' && !isValue(name) && below.length > 0 && below.every(isValue);
  });
}

/** Fails if the first row looks like data, since taking it for the header would lose it. */
export function checkHeader(url: string, [first, ...rest]: readonly Fields[]): void {
  if (first === undefined || couldBeNames(first) || isHeaderOverValues(first, rest)) return;
  throw new LakesinkError(
    'INVALID_DATA',
    `${url} starts with ${quote(first)}, which looks like a row. Set csv: { header: false } if it is one, ` +
      'header: true if it holds the column names, or skipRows if they come later.',
    { file: url, suggestions: [suggest('header', false), suggest('skipRows')] },
  );
}

/** What a file's first line holds. */
export interface FirstLine {
  readonly url: string;
  readonly line: string;
}

export function differentFirstLines(...files: FirstLine[]): LakesinkError {
  const starts = files.map(({ url, line }) => `${url} starts with ${quote(line)}`).join(', but ');
  return new LakesinkError(
    'INVALID_DATA',
    `${starts}. Set csv: { header: false } if the files have no header, as Spark writes them by default, ` +
      'or header: true to match their columns by name.',
    { file: files.at(-1)?.url, suggestions: [suggest('header', false)] },
  );
}

import { quote } from '../../core/error.ts';
import type { DataType } from '../../schema/types.ts';
import { isNumeric, isTemporal, MAX_SCALAR_LENGTH, readText, type Spelling } from './spelling.ts';

/** What databases, statistics packages and spreadsheets write where there is no value. */
const NULL_WORD = /^(?:null|none|nil|n\/?a|#n\/a|#nv|\\N|-)$/i;
const DAY_AND_MONTH = /^(\d\d?)([/.-])(\d\d?|[a-z]{3})\2(\d{4}|\d\d)\b/i;

/** The way out for a CSV cell that is not wrong, but written in a way that the file does not explain. */
export function adviceFor(type: DataType, cell: string, spelling: Spelling): string | undefined {
  const text = cell.trim();
  if (spelling.delimiter === undefined || text.length > MAX_SCALAR_LENGTH) return undefined;

  if (readText(type, text, spelling) !== undefined) return undefined;

  if (NULL_WORD.test(text)) return `If it stands for no value, set csv: ${quote({ nullValue: text })}.`;
  if (isNumeric(type)) return numberAdvice(type, text, spelling);
  return isTemporal(type) ? dateAdvice(text, spelling) : undefined;
}

function numberAdvice(type: DataType, text: string, spelling: Spelling): string | undefined {
  if (/\d\s?%$/.test(text)) {
    return '5% could be stored as 5 or as 0.05. Save the column as plain numbers, or keep it as a string.';
  }
  const marks = (['.', ','] as const).filter(
    (mark) => readText(type, text, { ...spelling, mark }) !== undefined,
  );
  if (marks.length === 0) return undefined;

  const other = marks.length > 1 ? " or ','" : '';
  return `Say what stands before a fraction, with csv: { decimalSeparator: '${marks[0]}' }${other}.`;
}

function dateAdvice(text: string, spelling: Spelling): string | undefined {
  const [first, second] = likelyFormats(text);
  if (first === undefined) return undefined;

  const isKnown = spelling.datePattern
    ? spelling.datePattern.test(text)
    : spelling.order && /yyyy$/.test(first);
  if (isKnown) return undefined;
  return `Say how dates are written, as in csv: { dateFormat: '${first}' }${second ? ` or '${second}'` : ''}.`;
}

/** The patterns that a date of this shape could have. */
function likelyFormats(text: string): string[] {
  if (/^\d{8}$/.test(text)) return ['yyyyMMdd'];
  const [, first, mark, second, year] = DAY_AND_MONTH.exec(text) ?? [];
  if (year === undefined) return [];

  const join = (...parts: string[]): string => [...parts, 'y'.repeat(year.length)].join(mark);
  if (second.length === 3) return [join('dd', 'MMM')];
  return [
    ...(Number(second) <= 12 ? [join('dd', 'MM')] : []),
    ...(Number(first) <= 12 && mark !== '.' ? [join('MM', 'dd')] : []),
  ];
}

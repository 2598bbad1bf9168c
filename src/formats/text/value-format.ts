import type { Problem } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import type { Datum } from '../../schema/datum.ts';
import { fromBareText, isStored } from '../../schema/stored.ts';
import { fromText, isCode, isNumberWord } from '../../schema/text.ts';
import { DAY_MICROS, parseTimestamp } from '../../schema/time.ts';
import { type DataType, DOUBLE, isNumeric, isTemporal, isTimestamp } from '../../schema/types.ts';
import type { CsvOptions } from '../options.ts';
import { datePattern, isoDate } from './date-pattern.ts';
import { Cell, suggest } from './records.ts';

/** The CSV options that say how values are written. With none, numbers are plain and dates are ISO 8601. */
export interface ValueOptions {
  readonly mark?: DecimalMark;
  /** Whether `mark` comes from `csv.decimalSeparator`, and was not inferred. */
  readonly isMarkGiven?: boolean;
  readonly datePattern?: RegExp;
  /** Only CSV has one, and only CSV has options to advise for a value that does not fit. */
  readonly delimiter?: string;
  /** Whether a JSON string in a `json` column holds the value's text, as in a dataset's files, or is the value. */
  readonly quotesJson?: boolean;
}

/** Longer than any number, date or boolean. */
export const MAX_SCALAR_LENGTH = 400;

export function valueOptions({ decimalSeparator, dateFormat, delimiter }: CsvOptions): ValueOptions {
  const pattern = dateFormat === undefined ? undefined : datePattern(dateFormat);
  return {
    mark: decimalSeparator,
    isMarkGiven: decimalSeparator !== undefined,
    datePattern: pattern,
    delimiter,
  };
}

/** Converts a cell's text, or gives `undefined` if it does not fit. Empty text is null, except as a string or binary. */
export function parseValue(
  type: DataType,
  text: string,
  { mark, datePattern }: ValueOptions = {},
): Datum | undefined {
  if (type.kind === 'string' || type.kind === 'binary') return fromText(type, text);
  if (text === '') return null;

  if (isTemporal(type)) return timeDatum(type, (datePattern && isoDate(text, [datePattern])) ?? text);
  if (!isNumeric(type) || !mark || isNumberWord(text)) return fromBareText(type, text);
  if (text.length > MAX_SCALAR_LENGTH || (isStored(type) && isCode(text))) return undefined;
  const plain = plainNumber(isStored(type) ? text : withLeadingMinus(text), mark);
  return plain === undefined ? undefined : fromBareText(type, plain);
}

/** Whether a cell is a `json` value that is a string, so that it needs its quotes back. */
export function isJsonString(type: DataType, kind: number, { quotesJson }: ValueOptions): boolean {
  return type.kind === 'json' && kind === Cell.String && !quotesJson;
}

/** ISO text, or a number under `unixTime`, as a value of a date or timestamp column. Only midnight fits a date. */
export function timeDatum(type: DataType, iso: string): Datum | undefined {
  if (isTimestamp(type)) return fromBareText(type, iso);
  const micros = parseTimestamp(iso);
  if (micros === undefined) return fromText(type, iso);
  return micros % DAY_MICROS === 0n ? Number(micros / DAY_MICROS) : undefined;
}

export type DecimalMark = '.' | ',';

/** Matches a number whose digits may be in groups of three, or of two and then three as in India. */
function numberPattern(mark: string, groupMarks: string): RegExp {
  const grouped = `[1-9]\\d{0,2}(?<group>[${groupMarks}])(?:(?:\\d{3}\\k<group>)*|(?:\\d\\d\\k<group>)*)\\d{3}`;
  return new RegExp(
    `^(?<sign>[+-]?)(?=[${mark}]?\\d)(?<whole>\\d*|${grouped})(?:[${mark}](?<fraction>\\d*))?(?<exponent>e[+-]?\\d+)?$`,
    'i',
  );
}

const NEUTRAL_GROUP_MARKS = " \u00a0\u202f\u2009'’";
const PATTERNS = {
  '.': numberPattern('.', `,${NEUTRAL_GROUP_MARKS}`),
  ',': numberPattern(',', `.${NEUTRAL_GROUP_MARKS}`),
};

/** A number that is written with this decimal mark, as `fromText` takes it: with a point, and no groups. */
export function plainNumber(text: string, mark: DecimalMark): string | undefined {
  const parts = PATTERNS[mark].exec(text.replace(/^−/, '-'))?.groups;
  if (!parts) return undefined;
  const { sign, whole, group, fraction, exponent = '' } = parts;
  const digits = group ? whole.replaceAll(group, '') : whole;
  return `${sign}${digits}${fraction === undefined ? '' : `.${fraction}`}${exponent}`;
}

/** Accountants write -5 as `(5)` or `5-`. */
export function withLeadingMinus(text: string): string {
  if (text.startsWith('(') && text.endsWith(')')) return `-${text.slice(1, -1)}`;
  return text.endsWith('-') ? `-${text.slice(0, -1)}` : text;
}

/** What databases, statistics packages and spreadsheets write where there is no value. */
const NULL_WORD = /^(?:null|none|nil|n\/?a|#n\/a|#nv|\\N|-)$/i;
const DAY_AND_MONTH = /^(\d\d?)([/.-])(\d\d?|[a-z]{3})\2(\d{4}|\d\d)\b/i;

export type Advice = Pick<Problem, 'reason' | 'suggestions'>;

/** A column's reader, as far as advice needs it. */
interface ValueParser {
  readonly options: ValueOptions;
  /** Whether it is settled which of the day and the month comes first. */
  readonly knowsDateOrder?: boolean;
  parse(type: DataType, text: string, options: ValueOptions): Datum | undefined;
}

/** Names the CSV option that would make a cell fit its type, if there is one. */
export function adviceFor(type: DataType, cell: string, parser: ValueParser): Advice | undefined {
  const { options } = parser;
  const text = cell.trim();
  if (options.delimiter === undefined || text.length > MAX_SCALAR_LENGTH) return undefined;
  if (parser.parse(type, text, options) !== undefined) return undefined;

  if (NULL_WORD.test(text)) return advise('If it stands for no value, set', 'nullValue', [text]);
  if (isTemporal(type)) return dateAdvice(text, parser);
  if (!isNumeric(type)) return undefined;

  if (/\d\s?%$/.test(text)) {
    return {
      reason: '5% could be stored as 5 or as 0.05. Save the column as plain numbers, or keep it as a string.',
    };
  }
  // If the user has said which mark it is, the other would read the cell as another number.
  if (options.isMarkGiven) return undefined;
  const marksFor = (as: DataType): DecimalMark[] =>
    (['.', ','] as const).filter((mark) => parser.parse(as, text, { ...options, mark }) !== undefined);

  // `1.500` fits a whole number only as 1500, but it may mean 1.5, so both marks are offered.
  const marks = marksFor(type).length > 0 ? marksFor(DOUBLE) : [];
  return advise(
    'Say what stands before a fraction, with',
    'decimalSeparator',
    marks.length > 0 ? marks : marksFor(type),
  );
}

function dateAdvice(text: string, { options, knowsDateOrder }: ValueParser): Advice | undefined {
  const formats = likelyFormats(text);
  const isKnown = options.datePattern?.test(text) ?? (knowsDateOrder && formats[0]?.endsWith('yyyy'));
  return isKnown ? undefined : advise('Say how dates are written, as in', 'dateFormat', formats);
}

function advise(lead: string, option: keyof CsvOptions, values: readonly string[]): Advice | undefined {
  if (values.length === 0) return undefined;
  const other = values.length > 1 ? ` or ${quote(values[1])}` : '';
  return {
    reason: `${lead} csv: ${quote({ [option]: values[0] })}${other}.`,
    suggestions: [suggest(option, ...values)],
  };
}

/** The `dateFormat` patterns that a date of this shape could have. */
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

// Rows that people put in a table and that are no data: units under the header, and totals or another table at the end.

import type { Problem } from '../../batch/source.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { FOR_EVERY_FILE, invalidData, suggest } from '../../formats/text/records.ts';
import { DOUBLE } from '../../schema/types.ts';
import { parseLocalValue } from '../types/local-values.ts';
import { type Fields, isDigits, isFilled, isValue } from './header.ts';
import type { SampleRow } from './sniffer.ts';

const UNIT_NAMES = [
  '[kmµμ]?g|[kcmµμn]?m[23²³]?|[mµμn]?s|[mcdh]?l|t|h|[km]?[vaw]|[kmg]wh?|[khm]?pa|m?bar|[kmg]?hz|[kmgt]b|k?j|k',
  'lbs?|oz|ft|mi|mph|kph|psi|rpm|ppm|ppb|kcal|db|secs?|seconds|mins?|minutes|hrs?|hours|days|years',
  'deg ?[cf]?|degrees|celsius|met(?:er|re)s|lit(?:er|re)s|tons|tonnes|percent|pcs|pieces|units|count|stk|stück',
  'usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|brl|euros?|dollars',
].join('|');
const ONE_UNIT = String.raw`(?:${UNIT_NAMES}|[%‰\p{Sc}]|°[cf]?)`;
/** Such as `kg`, `EUR/kg`, `(°C)` and `in %`, or anything short in square brackets. */
const UNIT = new RegExp(String.raw`^(?:\(?(?:in )?${ONE_UNIT}(?:/${ONE_UNIT})?\.?\)?|\[.{1,12}\])$`, 'iu');

/** What stands in a row of units for a column that has none. */
const DASH = /^[-–—]$/;

const TOTAL_WORDS = String.raw`(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|sum|summe|som|suma|gesamt\p{L}*)`;
const ONLY_TOTAL = new RegExp(`^${TOTAL_WORDS} ?:?$`, 'iu');
const STARTS_WITH_TOTAL = new RegExp(String.raw`^${TOTAL_WORDS}(?!\p{L})`, 'iu');
/** Such as `Transactions Total`. Few other words for a sum are safe at the end of a name. */
const ENDS_WITH_TOTAL = /\s(?:grand |sub-?)?(?:totals?|totale|totaal|summe|gesamt) ?:?$/iu;

/** The last line of what sqlcmd and psql print. */
const ROW_COUNT = /^\(\d+ rows?(?: affected)?\)$/;

/** The fewest rows from which a column's values alone can show that a row is not data. */
const ROWS_FOR_A_PATTERN = 3;

function namesTotal(field: string): boolean {
  return STARTS_WITH_TOTAL.test(field) || ENDS_WITH_TOTAL.test(field);
}

function hasLetters(field: string): boolean {
  return /\p{L}/u.test(field) && !/\d/.test(field);
}

function holdsValues(rows: readonly Fields[], index: number): boolean {
  const filled = rows.map((fields) => fields[index]).filter(isFilled);
  return filled.length > 0 && filled.every(isValue);
}

/** Whether a row is the dashes with which sqlcmd underlines its header. One dash may stand for no value. */
function isUnderline(row: Fields): boolean {
  return row.every((field) => /^-+$/.test(field.trim())) && row.some((field) => field.includes('--'));
}

/** Whether a row has no value of its own, and underlines the header or names units above the values below. */
export function isUnitsRow(row: Fields, below: readonly Fields[]): boolean {
  if (isUnderline(row)) return true;
  if (row.some(isValue)) return false;

  const filled = row.flatMap((field, index) => (isFilled(field) ? [{ text: field.trim(), index }] : []));
  const overValues = filled.filter(({ index }) => holdsValues(below, index)).map(({ text }) => text);
  const isOnlyOverValues = overValues.length === filled.length;
  if (overValues.length > 0 && filled.every(({ text }) => DASH.test(text))) return true;

  // One letter beside other text is as likely a size or a grade.
  const isUnit = (text: string): boolean => UNIT.test(text) && !/^[a-z]$/i.test(text);
  if (overValues.some(isUnit)) return true;
  if (!isOnlyOverValues) return false;
  if (row.length > 1 && overValues.some((text) => UNIT.test(text))) return true;
  return below.length >= ROWS_FOR_A_PATTERN && new Set(overValues.filter(hasLetters)).size > 1;
}

export function unitsProblem({ fields }: SampleRow, linesToSkip: number): Problem {
  return invalidData(
    `${quote(fields)} looks like ${isUnderline(fields) ? 'a line under the header' : 'a row of units'}. To leave it out, set csv: { skipRowsAfterHeader: ${linesToSkip} }. ` +
      `If it is data, give that option as 0. ${FOR_EVERY_FILE}`,
    suggest('skipRowsAfterHeader', linesToSkip),
  );
}

/** Whether a row resembles the others. One that differs only by its empty fields may be either a total or a record. */
function likenessToRows(row: Fields, others: readonly Fields[]): 'alike' | 'unclear' | 'unlike' {
  const standsOut = (field: string, index: number): boolean =>
    ONLY_TOTAL.test(field.trim()) ||
    ROW_COUNT.test(field.trim()) ||
    (isFilled(field) && !isValue(field) && holdsValues(others, index) && !isDigits(field));
  if (isUnderline(row) || row.some(standsOut)) return 'unlike';

  const isGap = (field: string, index: number): boolean =>
    field.trim() === '' && others.every((fields) => isFilled(fields[index]));
  const hasTotal = row.some((field) => namesTotal(field.trim()));
  if (!row.some(isGap)) return hasTotal ? 'unclear' : 'alike';
  if (isValue(row[0])) return 'alike';
  return hasTotal ? 'unlike' : 'unclear';
}

const SECOND_TABLE =
  'Save each table as a file of its own, or set csv.skipFooter to the number of lines with text below the first table.';

/** Adds a likely cause to the problem of a record that has the wrong number of fields. */
export function afterBlankLine(problem: Problem): Problem {
  return {
    ...problem,
    reason: `${problem.reason} It follows a blank line, so a second table may start here. ${SECOND_TABLE}`,
  };
}

/** Tells whether a row is below the table, as a total or another table's header is, by how it differs from the first rows. */
export class FooterCheck {
  readonly #sample: readonly SampleRow[];
  readonly #skipped: number;
  /** The rows above the first blank line. */
  readonly #firstBlock: readonly SampleRow[];
  /** The columns in which those have only values. */
  readonly #valueColumns: readonly number[];

  /** `skipped` is how many lines `skipFooter` has already taken from the end. */
  constructor(sample: readonly SampleRow[], skipped: number) {
    this.#sample = sample;
    this.#skipped = skipped;

    const end = sample.findIndex((row, index) => index > 0 && row.followsBlank);
    this.#firstBlock = end < 0 ? sample : sample.slice(0, end);
    const rows = this.#firstBlock.map(({ fields }) => fields);
    // Where every row follows a blank line, as lines that end in CR CR LF do, only a repeated header starts a table.
    const isDoubleSpaced = sample.length > 1 && sample.every((row) => row.followsBlank);
    const columns = isDoubleSpaced ? [] : [...(rows[0] ?? []).keys()];
    this.#valueColumns = columns.filter((index) => holdsValues(rows, index));
  }

  /** A quick test of a row that follows a blank line: one with a digit where the others have values is a record. */
  mayEndTable(fieldAt: (index: number) => string): boolean {
    return this.#valueColumns.length === 0 || !/^\W*\d/.test(fieldAt(this.#valueColumns[0]));
  }

  /** Returns the problem if a row that follows a blank line is a header: the same again, or words in place of values. */
  secondTable(row: Fields, line: number, names: Fields): Problem | undefined {
    if (line <= (this.#firstBlock.at(-1)?.line ?? line)) return undefined;
    const isRepeated = names.length > 1 && row.every((field, index) => field.trim() === names[index]);
    const isNames =
      this.#valueColumns.length > 0 &&
      row.every((field) => isFilled(field) && /\p{L}/u.test(field) && !isValue(field));
    if (!isRepeated && !isNames) return undefined;
    return invalidData(
      `a second table starts here, with the header ${quote(row)}. ${SECOND_TABLE} If it is a row, give that option as 0.`,
      suggest('skipFooter'),
    );
  }

  /** Returns the problem if the row looks like a footer. `lineCount` is the number of lines that it spans. */
  problem(row: Fields, line: number, lineCount: number): Problem | undefined {
    if (!this.#isFooter(row, line)) return undefined;
    return invalidData(
      `the last row, ${quote(row)}, looks like a total or a note. To leave it out, set ` +
        `csv: { skipFooter: ${this.#skipped + lineCount} }.${this.#skipped > 0 ? '' : ' If it is data, give that option as 0.'} ${FOR_EVERY_FILE}`,
      suggest('skipFooter', this.#skipped + lineCount),
    );
  }

  #isFooter(row: Fields, line: number): boolean {
    if (ROW_COUNT.test(row.join('').trim())) return true;

    const above = this.#sample.filter((other) => other.line < line).map(({ fields }) => fields);
    const labelAt = row.findIndex((field) => isFilled(field) && !isValue(field));
    if (labelAt < 0 || above.length === 0 || row.slice(0, labelAt).some(isFilled)) return false;

    // A label that other rows have too is a category, as in statistics with a total for each year.
    const label = row[labelAt].trim();
    if (above.some((fields) => fields[labelAt]?.trim() === label)) return false;

    // Amounts may have a currency or a percent sign, but a row with other words is a record.
    const amounts = row.slice(labelAt + 1).filter((field) => isFilled(field) && field.trim() !== '-');
    if (!amounts.every((field) => /^\P{L}*\d\P{L}*$|^[^a-z]*\d ?[A-Z]{3}$/u.test(field))) return false;

    // A note below a total is part of the same footer.
    const place = this.#sample.findIndex((other) => other.line === line);
    const previous = place > 0 ? this.#sample[place - 1] : undefined;
    if (amounts.length === 0 && previous && this.#isFooter(previous.fields, previous.line)) return true;

    const isAlwaysFilled = (index: number): boolean => above.every((fields) => isFilled(fields[index]));
    const gaps = row.filter((field, index) => /^\s*-?\s*$/.test(field) && isAlwaysFilled(index)).length;
    const isAmongValues = holdsValues(above, labelAt);

    if (!namesTotal(label)) {
      const hasPattern = above.length >= ROWS_FOR_A_PATTERN;
      return hasPattern && isAmongValues && gaps > 0 && hasLetters(label);
    }
    // Dates and codes may have words beside their digits, and then are no values.
    const isAmongDigits = hasLetters(label) && above.every((fields) => /^\W*\d/.test(fields[labelAt] ?? ''));
    if (isAmongValues || isAmongDigits) return true;
    if (amounts.length === 0) return false;
    if (gaps >= (ONLY_TOTAL.test(label) || ENDS_WITH_TOTAL.test(label) ? 1 : 2)) return true;

    // The row has the shape of the others, so only its sums can tell, and those are known only in a short file.
    if (place >= 0) return above.length > 1 && row.some((_, index) => isSum(row, above, index));
    return this.#skipped === 0 && ONLY_TOTAL.test(label);
  }
}

function isSum(row: Fields, above: readonly Fields[], index: number): boolean {
  return (['.', ','] as const).some((mark) => {
    const amountIn = (fields: Fields): number =>
      isFilled(fields[index])
        ? Number(parseLocalValue(DOUBLE, fields[index], { allowsLocalForms: true, mark }))
        : 0;
    const sum = above.reduce((total, fields) => total + amountIn(fields), 0);
    // A spreadsheet sums the exact values and shows each rounded.
    return sum !== 0 && Math.abs(sum - amountIn(row)) <= 0.005 * (above.length + 1);
  });
}

type SkipOption = 'skipFooter' | 'skipRowsAfterHeader';

interface CheckedFile {
  readonly url: string;
  /** Whether it is one of a pattern's or a folder's files, so that the options were not given for it alone. */
  readonly isListed: boolean;
  /** Its first rows. */
  readonly rows: readonly Fields[];
}

/**
 * Checks a row that an option leaves out, since the option also applies to files that have nothing to skip. It fails if
 * a listed file would lose an ordinary row, and returns a warning for any other row that may be data.
 */
export function checkSkipped(file: CheckedFile, option: SkipOption, fields: Fields): string[] {
  const { url, isListed, rows } = file;
  const likeness = likenessToRows(fields, rows);
  if (likeness === 'unlike') return [];
  if (likeness === 'unclear' || !isListed)
    return [`In ${url}, csv.${option} left out ${quote(fields)}, which may be an ordinary row.`];

  throw new LakesinkError(
    'INVALID_DATA',
    `In ${url}, csv.${option} would leave out ${quote(fields)}, which looks like an ordinary row. ${FOR_EVERY_FILE} ` +
      'Read the files that do not need it with a pattern of their own. If the line is no data, read this file by its own URL.',
    { file: url, suggestions: [suggest(option)] },
  );
}

import type { ScanRequest } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import type { CsvOptions } from '../options.ts';
import type { Input } from '../text/input.ts';
import type { Records } from '../text/records.ts';
import { type Spelling, spellingOf } from '../text/spelling.ts';
import { FooterCheck, isUnitsRow, unitsProblem } from './extra-rows.ts';
import { checkHeader, columnNames, couldBeNames, headsValues, isValue, placeNames } from './header.ts';
import { CsvRecords, type Layout } from './records.ts';
import { type Sample, type SampleRow, takeSample } from './sample.ts';

export interface LoneCsv {
  readonly records: Records;
  readonly spelling: Spelling;
  /** Reads the same file again, as it was worked out the first time. */
  reopen(input: Input): Promise<Records>;
}

const OTHER_FORMATS = [
  { pattern: /^(?:\[\s*)?\{\s*(?:"|$)|^\[\s*\]?$/, cause: "this looks like JSON. Give format: 'json'." },
  { pattern: /^<(?:!doctype|html|\?xml)\b/i, cause: 'this is a web page or XML. Check where it came from.' },
];

/** Works out how a file that people saved is laid out, as far as the options leave it open. */
export async function openLoneCsv(input: Input, csv: CsvOptions, request: ScanRequest): Promise<LoneCsv> {
  await input.skipToLine(1 + (csv.skipRows ?? 0));
  if (csv.header === undefined) await refuseOtherFormats(input);
  const announced = await readSepLine(input);
  const given = { ...csv, delimiter: csv.delimiter ?? announced };
  const delimiter = /\.tsv(?:\.gz)?$/i.test(input.url) ? '\t' : ',';
  const sample = await takeSample(input, given, { delimiter, dialect: 'rfc4180', isLoose: true });

  const header = csv.header ?? true;
  const titles = header && csv.skipRows === undefined ? countTitles(sample, input, csv) : 0;
  const table = sample.rows.slice(titles).map((row) => row.fields);
  const { skipRowsAfterHeader, skipFooter } = csv;
  const body = sample.rows.slice(titles + (header ? 1 + (skipRowsAfterHeader ?? 0) : 0));
  const layout: Layout = {
    delimiter: sample.delimiter,
    dialect: sample.dialect,
    isLoose: true,
    header,
    firstLine: titles > 0 ? sample.rows[titles].line : await firstLineWithText(input, sample),
    nullValue: csv.nullValue,
    escapeFormulas: csv.escapeFormulas,
    isPadded: isPadded(table[0] ?? []),
    skipRowsAfterHeader,
    footer: skipFooter === 0 ? undefined : new FooterCheck(body, skipFooter ?? 0),
  };

  async function reopen(from: Input): Promise<CsvRecords> {
    const records = new CsvRecords(from, layout);
    const fields = await records.readFirstLine();
    const used = fields.slice(0, usedWidth([fields, ...table])).map((field) => field.trim());
    records.names = header ? columnNames(used) : placeNames(fields.length, request);
    return records;
  }

  const records = await reopen(input);
  if (csv.header === undefined)
    checkHeader(input.url, [...table.slice(0, 1), ...body.map((row) => row.fields)]);
  if (csv.header === undefined && csv.skipRows === undefined)
    refuseWideTitle(sample.rows.slice(titles), input);
  if (header && skipRowsAfterHeader === undefined) refuseUnits(body, records);
  return { records, spelling: spellingOf({ ...csv, delimiter: layout.delimiter }, true), reopen };
}

function refuseUnits([first, ...rest]: readonly SampleRow[], { input, lineAfterHeader }: CsvRecords): void {
  const below = rest.map((row) => row.fields);
  if (!first || !isUnitsRow(first.fields, below)) return;
  throw input.error('INVALID_DATA', unitsProblem(first, first.line - lineAfterHeader + 1), first.line);
}

async function startOfLine(input: Input): Promise<string> {
  if (input.limit - input.position < 64) await input.refill(64);
  return input.text(input.position, Math.min(input.endOfLine(input.position), input.position + 64));
}

/** JSON, or the error page of a download, would pass for one column with its first line as the name. */
async function refuseOtherFormats(input: Input): Promise<void> {
  const start = (await startOfLine(input)).trim();
  const cause = OTHER_FORMATS.find(({ pattern }) => pattern.test(start))?.cause;
  if (cause === undefined) return;
  throw input.error(
    'INVALID_DATA',
    `${cause} If it is CSV after all, set csv: { header: true }.`,
    input.line,
  );
}

/** Excel takes the delimiter from a first line such as `sep=;`. */
async function readSepLine(input: Input): Promise<string | undefined> {
  const start = await startOfLine(input);
  const delimiter = /^"?sep=([\t !#-/:-@^_|~])"?(?:\1*|,*)$/i.exec(start)?.[1];
  if (delimiter !== undefined) await input.skipToLine(input.line + 1);
  return delimiter;
}

/** A malformed line counts, so that a broken header is reported and not passed over. */
async function firstLineWithText(input: Input, { delimiter }: Sample): Promise<number> {
  while (input.position < input.limit) {
    const line = input.text(input.position, input.endOfLine(input.position));
    if (line.replaceAll(delimiter, '').trim() !== '') break;
    await input.skipToLine(input.line + 1);
  }
  return input.line;
}

/** The number of columns, less those at the end that have neither a name nor a value. */
function usedWidth(rows: readonly (readonly string[])[]): number {
  return Math.max(0, ...rows.map((fields) => fields.findLastIndex((field) => field.trim() !== '') + 1));
}

function isPadded(fields: readonly string[]): boolean {
  const named = fields.slice(1).filter((field) => field !== '');
  return named.length > 0 && named.every((field) => field.startsWith(' '));
}

/** How many rows stand above the header. They are passed over only if what follows shows it to be one. */
function countTitles({ rows, width }: Sample, input: Input, csv: CsvOptions): number {
  const used = usedWidth(rows.map((row) => row.fields).filter((fields) => fields.length === width));

  function couldBeTitle({ fields }: SampleRow): boolean {
    const filled = fields.filter((field) => field.trim() !== '').length;
    return filled < used && (fields.length < used || 2 * filled <= used);
  }

  const count = rows.findIndex((row) => !couldBeTitle(row));
  if (count <= 0) return 0;

  const [header, ...rest] = rows.slice(count).map((row) => row.fields);
  const hasUnits = rest.length > 0 && isUnitsRow(rest[0], rest.slice(1));
  const below = rest.slice(csv.skipRowsAfterHeader ?? (hasUnits ? 1 : 0));
  if (couldBeNames(header) && (rows[count].followsBlank || headsValues(header, below))) return count;
  if (rows[0].fields.length > 1) return 0;

  throw input.error(
    'INVALID_DATA',
    `${quote(rows[0].fields[0])} could be a title or the name of the only column. For a title, set ` +
      `csv: { skipRows: ${rows[count].line - 1} }; for one column, set csv.delimiter to a character that it lacks.`,
    rows[0].line,
  );
}

/** A title with as many fields as the table, such as `Sales, by region`, would pass for its header. */
function refuseWideTitle([first, second, ...rest]: readonly SampleRow[], input: Input): void {
  if (!second?.followsBlank || rest[0]?.followsBlank) return;
  const isNames = second.fields.every((field) => field.trim() !== '' && !isValue(field));
  if (
    !isNames ||
    !headsValues(
      second.fields,
      rest.map((row) => row.fields),
    )
  )
    return;

  throw input.error(
    'INVALID_DATA',
    `${quote(first.fields)} could be a title or the header. For a title, set ` +
      `csv: { skipRows: ${second.line - 1} }; for the header, set csv: { header: true }.`,
    first.line,
  );
}

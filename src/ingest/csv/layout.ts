// Detects the layout of a user's CSV file: its delimiter, where its table starts, and what else it holds.

import type { ScanRequest } from '../../batch/source.ts';
import { type CsvRecords, columnNames } from '../../formats/csv/records.ts';
import type { CsvOptions } from '../../formats/options.ts';
import type { TextNotes } from '../../formats/text/chunks.ts';
import { misreadUtf8 } from '../../formats/text/detect-utf8.ts';
import type { Input } from '../../formats/text/input.ts';
import { invalidData, type Records, suggest } from '../../formats/text/records.ts';
import type { RecordsPlan } from '../splits.ts';
import { type ValueFormat, valueFormatOf } from '../types/local-values.ts';
import { checkSkipped, FooterCheck, isUnitsRow, unitsProblem } from './extra-rows.ts';
import { checkHeader, type Fields, positionalNames } from './header.ts';
import { refuseOtherDelimiter } from './other-delimiters.ts';
import { type Sample, type SampleRow, takeSample, usedWidth } from './sniffer.ts';
import { countTitles, refuseWideTitle, titleWarning } from './titles.ts';
import { firstRowOf, type UserCsvLayout, UserCsvRecords } from './user-records.ts';
import { readW3cDirectives } from './w3c-log.ts';

/** A user's CSV or JSON file that has been opened. */
export interface UserText {
  readonly records: Records;
  readonly valueFormat: ValueFormat;
  /** How a worker thread reads a split. It is absent if reading cannot start at any record, as in a JSON array. */
  readonly syntax?: RecordsPlan['syntax'];
  /** Opens the same file again, with the layout that was detected the first time. */
  reopen(input: Input): Promise<Records>;
  /** Warns of lines that were left out, and of options that seem to be meant for another file. It may also fail. */
  misreadings(notes: TextNotes): string[];
}

const OTHER_FORMATS = [
  {
    pattern: /^(?:\[\s*)?\{\s*(?:"|$)|^\[\s*\]?$/,
    cause: "this looks like JSON. Give format: 'json'.",
    suggestions: [{ option: 'format', values: ['json'] }],
  },
  { pattern: /^<(?:!doctype|html|\?xml)\b/i, cause: 'this is a web page or XML. Check where it came from.' },
];

/** Opens a user's CSV file, and detects whatever the options do not say about its layout. */
export async function openUserCsv(
  input: Input,
  csv: CsvOptions,
  request: ScanRequest,
  isListed: boolean,
): Promise<UserText> {
  await input.skipToLine(1 + (csv.skipRows ?? 0));
  if (csv.header === undefined) await refuseOtherFormats(input);
  const log = csv.header === false ? undefined : await readW3cDirectives(input);
  const options = log
    ? { ...csv, delimiter: csv.delimiter ?? log.delimiter, nullValue: csv.nullValue ?? '-', header: false }
    : csv;

  const sample = await sampleOf(input, options);
  const header = options.header ?? true;
  const titles = header && csv.skipRows === undefined ? countTitles(sample, input, csv) : 0;
  const table = sample.rows.slice(titles);
  const firstLine = titles > 0 ? table[0].line : await firstLineWithText(input, sample);
  const below = table.slice(header ? 1 : 0);
  const { skipRowsAfterHeader = 0, skipFooter } = csv;
  const underHeader = header
    ? below.filter(({ line }) => line <= lastLineOf(table[0]) + skipRowsAfterHeader)
    : [];
  const body = below.slice(underHeader.length);
  const layout: UserCsvLayout = {
    ...options,
    delimiter: sample.delimiter,
    dialect: sample.dialect,
    allowsPadding: true,
    header,
    firstLine,
    isPadded: isPadded(table[0]?.fields ?? []),
    logFields: log?.names,
    footer: skipFooter === 0 ? undefined : new FooterCheck(body, skipFooter ?? 0),
    seen: {},
  };

  async function reopen(from: Input): Promise<CsvRecords> {
    const records = new UserCsvRecords(from, layout);
    const fields = await records.readFirstLine();
    const used = fields.slice(0, usedWidth([fields, ...fieldsOf(table)])).map((field) => field.trim());
    const given = log?.names ?? (header ? used : undefined);
    records.names = given ? columnNames(given) : positionalNames(fields.length, request);
    return records;
  }

  const records = await reopen(input);
  if (options.header === undefined) checkHeader(input.url, fieldsOf([...table.slice(0, 1), ...body]));
  if (options.header === undefined && csv.skipRows === undefined) refuseWideTitle(table, input);
  if (header && csv.skipRowsAfterHeader === undefined) refuseUnits(body, records, csv);
  const valueFormat = valueFormatOf({ ...options, delimiter: layout.delimiter }, true);
  const bodyLayout = { ...layout, footer: undefined, isSplit: true };
  const { url } = input;
  const { names } = records;

  function misreadings({ isMisreadUtf8, footer }: TextNotes): string[] {
    const file = { url, isListed, rows: fieldsOf(body) };
    const last = footer && firstRowOf(footer, layout, names);
    const { emptyRow } = layout.seen;
    return [
      ...(isMisreadUtf8 && csv.encoding ? [misreadUtf8(url, csv.encoding)] : []),
      ...(titles > 0 ? [titleWarning(url, firstLine)] : []),
      ...(emptyRow === undefined ? [] : [emptyRowWarning(url, emptyRow)]),
      ...underHeader.flatMap(({ fields }) => checkSkipped(file, 'skipRowsAfterHeader', fields)),
      ...(last ? checkSkipped(file, 'skipFooter', last) : []),
    ];
  }
  return { records, valueFormat, syntax: bodyLayout, reopen, misreadings };
}

function lastLineOf({ line, fields }: SampleRow): number {
  return line + fields.join().split(/\r\n?|\n/).length - 1;
}

function fieldsOf(rows: readonly SampleRow[]): Fields[] {
  return rows.map((row) => row.fields);
}

async function sampleOf(input: Input, csv: CsvOptions): Promise<Sample> {
  const announced = await readSepLine(input);
  const given = { ...csv, delimiter: csv.delimiter ?? announced };
  const delimiter = /\.tsv(?:\.gz)?$/i.test(input.url) ? '\t' : ',';
  const usual = { delimiter, dialect: 'rfc4180', allowsPadding: true, mayHaveTitles: true } as const;
  const sample = await takeSample(input, given, usual);
  if (given.delimiter === undefined) refuseOtherDelimiter(input, sample);
  return sample;
}

function emptyRowWarning(url: string, line: number): string {
  return (
    `In ${url}, rows with no values were left out, the first on line ${line}. ` +
    "To keep them as rows of nulls, set csv: { nullValue: '' }."
  );
}

function refuseUnits(
  [first, ...rest]: readonly SampleRow[],
  { input, lineAfterHeader }: CsvRecords,
  { nullValue }: CsvOptions,
): void {
  if (!first) return;
  const fields = first.fields.map((field) => (field === nullValue ? '' : field));
  if (isUnitsRow(fields, fieldsOf(rest)))
    throw input.error(unitsProblem(first, first.line - lineAfterHeader + 1), first.line);
}

async function startOfLine(input: Input): Promise<string> {
  if (input.limit - input.position < 64) await input.refill(64);
  return input.text(input.position, Math.min(input.endOfLine(input.position), input.position + 64));
}

/** Refuses JSON and HTML, such as a download's error page, which would otherwise be read as one column. */
async function refuseOtherFormats(input: Input): Promise<void> {
  const start = (await startOfLine(input)).trim();
  const other = OTHER_FORMATS.find(({ pattern }) => pattern.test(start));
  if (other === undefined) return;
  const reason = `${other.cause} If it is CSV after all, set csv: { header: true }.`;
  throw input.error(invalidData(reason, ...(other.suggestions ?? []), suggest('header', true)));
}

/** Excel takes the delimiter from a first line such as `sep=;`. */
async function readSepLine(input: Input): Promise<string | undefined> {
  const start = await startOfLine(input);
  const delimiter = /^"?sep=([\t !#-/:-@^_|~])"?(?:\1*|,*)$/i.exec(start)?.[1];
  if (delimiter !== undefined) await input.skipToLine(input.line + 1);
  return delimiter;
}

/** The first line that is not blank. It may be malformed, so that a broken header is reported and not skipped. */
async function firstLineWithText(input: Input, { delimiter }: Sample): Promise<number> {
  while (input.position < input.limit) {
    const line = input.text(input.position, input.endOfLine(input.position));
    if (line.replaceAll(delimiter, '').trim() !== '') break;
    await input.skipToLine(input.line + 1);
  }
  return input.line;
}

function isPadded(fields: readonly string[]): boolean {
  const named = fields.slice(1).filter((field) => field !== '');
  return named.length > 0 && named.every((field) => field.startsWith(' '));
}

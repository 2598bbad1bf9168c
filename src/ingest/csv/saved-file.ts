import type { Problem, ScanRequest } from '../../batch/source.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import { quote } from '../../core/error.ts';
import { type CsvLayout, CsvRecords, columnNames } from '../../formats/csv/records.ts';
import type { CsvOptions } from '../../formats/options.ts';
import { LF, SPACE, TAB } from '../../formats/text/ascii.ts';
import { BLANK_BYTES, type TextNotes } from '../../formats/text/chunks.ts';
import { misreadUtf8 } from '../../formats/text/encodings.ts';
import { Input } from '../../formats/text/input.ts';
import {
  Cell,
  cellText,
  FOR_EVERY_FILE,
  invalidData,
  type Records,
  suggest,
} from '../../formats/text/records.ts';
import { MAX_COLUMNS } from '../../schema/limits.ts';
import { type ValueFormat, valueFormatOf } from '../types/local-values.ts';
import { FooterCheck, isOrdinaryRow, isUnitsRow, unitsProblem } from './extra-rows.ts';
import { checkHeader, couldBeNames, isHeaderOverValues, isValue, positionalNames } from './header.ts';
import { type Sample, type SampleRow, takeSample } from './sniffer.ts';

export interface SavedCsv {
  readonly records: Records;
  readonly valueFormat: ValueFormat;
  /** For reading the rows between the header and the last one. It is plain data. */
  readonly bodyLayout: SavedLayout;
  /** Opens the same file again, with the layout that was detected the first time. */
  reopen(input: Input): Promise<Records>;
  /** Warns of options that seem to be meant for another file. */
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

/** Opens a CSV file that a person saved, and detects whatever the options do not say about its layout. */
export async function openSavedCsv(input: Input, csv: CsvOptions, request: ScanRequest): Promise<SavedCsv> {
  await input.skipToLine(1 + (csv.skipRows ?? 0));
  if (csv.header === undefined) await refuseOtherFormats(input);
  const announced = await readSepLine(input);
  const given = { ...csv, delimiter: csv.delimiter ?? announced };
  const delimiter = /\.tsv(?:\.gz)?$/i.test(input.url) ? '\t' : ',';
  const usual = { delimiter, dialect: 'rfc4180', allowsPadding: true, mayHaveTitles: true } as const;
  const sample = await takeSample(input, given, usual);

  const header = csv.header ?? true;
  const titles = header && csv.skipRows === undefined ? countTitles(sample, input, csv) : 0;
  const table = sample.rows.slice(titles).map((row) => row.fields);
  const { skipRowsAfterHeader, skipFooter } = csv;
  const body = sample.rows.slice(titles + (header ? 1 + (skipRowsAfterHeader ?? 0) : 0));
  const layout: SavedLayout = {
    ...csv,
    delimiter: sample.delimiter,
    dialect: sample.dialect,
    allowsPadding: true,
    header,
    firstLine: titles > 0 ? sample.rows[titles].line : await firstLineWithText(input, sample),
    isPadded: isPadded(table[0] ?? []),
    footer: skipFooter === 0 ? undefined : new FooterCheck(body, skipFooter ?? 0),
  };

  async function reopen(from: Input): Promise<CsvRecords> {
    const records = new SavedCsvRecords(from, layout);
    const fields = await records.readFirstLine();
    const used = fields.slice(0, usedWidth([fields, ...table])).map((field) => field.trim());
    records.names = header ? columnNames(used) : positionalNames(fields.length, request);
    return records;
  }

  const records = await reopen(input);
  if (csv.header === undefined)
    checkHeader(input.url, [...table.slice(0, 1), ...body.map((row) => row.fields)]);
  if (csv.header === undefined && csv.skipRows === undefined)
    refuseWideTitle(sample.rows.slice(titles), input);
  if (header && skipRowsAfterHeader === undefined) refuseUnits(body, records);
  const valueFormat = valueFormatOf({ ...csv, delimiter: layout.delimiter }, true);
  const bodyLayout = { ...layout, footer: undefined };
  const { url } = input;
  const { names } = records;

  function misreadings({ isMisreadUtf8, footer }: TextNotes): string[] {
    const warnings = isMisreadUtf8 && csv.encoding ? [misreadUtf8(url, csv.encoding)] : [];
    const skipped = footer && firstRowOf(footer, bodyLayout, names);
    if (
      !skipped ||
      !isOrdinaryRow(
        skipped,
        body.map((row) => row.fields),
      )
    )
      return warnings;
    return [
      ...warnings,
      `In ${url}, csv.skipFooter left out ${quote(skipped)}, which looks like an ordinary row. ${FOR_EVERY_FILE} ` +
        'Read files that have no footer with a pattern of their own.',
    ];
  }
  return { records, valueFormat, bodyLayout, reopen, misreadings };
}

/** The fields of the first of some lines, if it is a well-formed row of the table. */
function firstRowOf(lines: Uint8Array, layout: SavedLayout, names: readonly string[]): string[] | undefined {
  const text = ByteBuffer.over(new Uint8Array(0));
  text.append(lines);
  text.append(Uint8Array.of(LF));
  const records = new SavedCsvRecords(Input.over(text), layout, names);
  if (!records.next() || records.problem !== undefined) return undefined;
  return names.map((_, index) => cellText(records, index));
}

function refuseUnits([first, ...rest]: readonly SampleRow[], { input, lineAfterHeader }: CsvRecords): void {
  const below = rest.map((row) => row.fields);
  if (!first || !isUnitsRow(first.fields, below)) return;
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

/** The number of columns, less those at the end that have neither a name nor a value. */
function usedWidth(rows: readonly (readonly string[])[]): number {
  return Math.max(0, ...rows.map((fields) => fields.findLastIndex((field) => field.trim() !== '') + 1));
}

function isPadded(fields: readonly string[]): boolean {
  const named = fields.slice(1).filter((field) => field !== '');
  return named.length > 0 && named.every((field) => field.startsWith(' '));
}

/** Counts the title rows above the header. They are skipped only if the next row is clearly a header. */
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
  if (couldBeNames(header) && (rows[count].followsBlank || isHeaderOverValues(header, below))) return count;
  if (rows[0].fields.length > 1) return 0;

  const reason =
    `${quote(rows[0].fields[0])} could be a title or the name of the only column. For a title, set ` +
    `csv: { skipRows: ${rows[count].line - 1} }; for one column, set csv.delimiter to a character that it lacks. ${FOR_EVERY_FILE}`;
  throw input.error(
    invalidData(reason, suggest('skipRows', rows[count].line - 1), suggest('delimiter')),
    rows[0].line,
  );
}

/** Refuses a first row that may be a title with as many fields as the table, such as `Sales, by region`. */
function refuseWideTitle([first, second, ...rest]: readonly SampleRow[], input: Input): void {
  if (!second?.followsBlank || rest[0]?.followsBlank) return;
  const isNames = second.fields.every((field) => field.trim() !== '' && !isValue(field));
  const below = rest.map((row) => row.fields);
  if (!isNames || !isHeaderOverValues(second.fields, below)) return;

  const reason =
    `${quote(first.fields)} could be a title or the header. For a title, set ` +
    `csv: { skipRows: ${second.line - 1} }; for the header, set csv: { header: true }. ${FOR_EVERY_FILE}`;
  throw input.error(
    invalidData(reason, suggest('skipRows', second.line - 1), suggest('header', true)),
    first.line,
  );
}

export interface SavedLayout extends CsvLayout {
  /** Spaces follow each delimiter, and so are no part of the values. */
  readonly isPadded: boolean;
  /** Refuses a last row that is a total or a note. */
  readonly footer?: FooterCheck;
}

/** The rows of a CSV file that a person saved. It may have blank rows, blank fields at the end of a row, and padding. */
export class SavedCsvRecords extends CsvRecords {
  readonly #layout: SavedLayout;

  constructor(input: Input, layout: SavedLayout, names: readonly string[] = []) {
    super(input, layout);
    this.names = names;
    this.#layout = layout;
    this.rewritesCells ||= layout.isPadded;
  }

  override next(): boolean {
    if (!super.next()) return false;
    const { footer } = this.#layout;
    return footer === undefined || this.problem !== undefined || !this.#endsWindow() || this.#passes(footer);
  }

  protected override looksBinary(): boolean {
    return this.hasNulByte();
  }

  protected override isIgnored(): boolean {
    return this.#isBlankFrom(0);
  }

  protected override widthProblem(): Problem | undefined {
    const { length } = this.names;
    return this.count > length && this.#isBlankFrom(length) ? undefined : super.widthProblem();
  }

  protected override rewrite(index: number): void {
    if (this.#layout.isPadded && this.cells.kinds[index] !== Cell.Quoted) this.#trim(index);
    super.rewrite(index);
  }

  #endsWindow(): boolean {
    const { heap, position, limit } = this.input;
    let at = position;
    while (at < limit && BLANK_BYTES[heap.bytes[at]] !== 0) at++;
    return at === limit;
  }

  /** Fails on a last row that looks like a footer. If more input may follow, it unreads the row and returns false. */
  #passes(footer: FooterCheck): boolean {
    const { input } = this;
    const fields = this.names.map((_, index) => cellText(this, index));
    const lineCount = this.text()
      .split(/[\r\n]/)
      .filter((line) => /[^\s,;|]/.test(line)).length;
    const problem = footer.problem(fields, this.line, lineCount);
    if (problem === undefined) return true;
    if (input.ended) throw input.error(problem, this.line);

    input.position = this.start;
    input.line = this.line;
    return false;
  }

  #isBlankFrom(first: number): boolean {
    const { kinds, starts, ends } = this.cells;
    const { bytes } = this.input.heap;
    if (this.count > MAX_COLUMNS) return false;

    for (let index = first; index < this.count; index++) {
      if (first === 0 && kinds[index] === Cell.Quoted) return false;
      for (let at = starts[index]; at < ends[index]; at++) {
        if (bytes[at] !== SPACE && bytes[at] !== TAB) return false;
      }
    }
    return true;
  }

  #trim(index: number): void {
    const { starts, ends } = this.cells;
    const { bytes } = this.input.heap;
    while (starts[index] < ends[index] && bytes[starts[index]] === SPACE) starts[index]++;
    while (starts[index] < ends[index] && bytes[ends[index] - 1] === SPACE) ends[index]--;
  }
}

import type { Problem } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import { checkColumnCount } from '../../schema/column-names.ts';
import type { CsvOptions } from '../options.ts';
import { APOSTROPHE, byteSet, hasBytesAt } from '../text/ascii.ts';
import type { Input } from '../text/input.ts';
import { Cell, cellText, invalidData, type Records, suggest } from '../text/records.ts';
import { CsvScanner, type Syntax } from './scanner.ts';

/** The syntax of a CSV file, and where its header and rows start. */
export interface CsvLayout
  extends Syntax,
    Pick<CsvOptions, 'nullValue' | 'escapeFormulas' | 'skipRowsAfterHeader'> {
  /** The line of the header, or else of the first row. */
  readonly firstLine: number;
  readonly header: boolean;
}

/** The layout that the options state, with the default for each that is left out. */
export function csvLayout(csv: CsvOptions): CsvLayout {
  const { delimiter = ',', dialect = 'rfc4180', header = true, skipRows = 0 } = csv;
  return { ...csv, delimiter, dialect, header, firstLine: skipRows + 1 };
}

const NOT_TEXT = invalidData(
  'this is not CSV text. Save a spreadsheet as CSV, unpack an archive, or set ' +
    "csv: { encoding: 'utf-16le' } for UTF-16 with no byte order mark.",
  suggest('encoding', 'utf-16le'),
);

/** The rows of a CSV file. */
export class CsvRecords extends CsvScanner implements Records {
  names: readonly string[] = [];
  readonly hasAllNames = true;
  /** The first line below the header. */
  lineAfterHeader = 0;
  readonly #layout: CsvLayout;
  readonly #null: Buffer;
  /** Whether `rewrite` is called for each cell. */
  protected rewritesCells: boolean;
  /** A dataset may have any column names, so its header is tested for binary data only if it is malformed. */
  protected readonly mayHaveAnyNames: boolean = true;

  constructor(input: Input, layout: CsvLayout) {
    super(input, layout);
    this.#layout = layout;
    this.#null = Buffer.from(layout.nullValue ?? '');
    this.rewritesCells = Boolean(layout.nullValue || layout.escapeFormulas);
  }

  /** Returns the fields of the first line, or none in an empty file. It consumes the line only if it is a header. */
  async readFirstLine(): Promise<string[]> {
    const { input } = this;
    const { firstLine, header, escapeFormulas, skipRowsAfterHeader = 0 } = this.#layout;
    await input.skipToLine(firstLine);
    while (!this.scan()) if (!(await input.refill())) return [];

    if (header && this.#looksBinary()) throw input.error(NOT_TEXT, this.line);
    if (this.problem !== undefined) throw input.error(this.problem, this.line);
    checkColumnCount(this.count, input.url);

    const fields = Array.from({ length: this.count }, (_, index) => {
      if (escapeFormulas) this.#unescapeFormula(index);
      return cellText(this, index);
    });
    if (header) {
      this.lineAfterHeader = input.line;
      await input.skipToLine(input.line + skipRowsAfterHeader);
    } else {
      input.position = this.start;
      input.line = this.line;
    }
    return fields;
  }

  #looksBinary(): boolean {
    if (this.mayHaveAnyNames && this.problem === undefined) return false;
    return this.#layout.delimiter !== '\0' && this.text().includes('\0');
  }

  next(): boolean {
    do {
      if (!this.scan()) return false;
      if (this.problem !== undefined) return true;
    } while (this.isIgnored());

    if (this.count !== this.names.length) this.problem = this.widthProblem();
    if (this.rewritesCells && this.problem === undefined) {
      for (let index = 0; index < this.names.length; index++) this.rewrite(index);
    }
    return true;
  }

  /** Whether the record is no row. An empty line is none, except with one column, where it is a row with a null. */
  protected isIgnored(): boolean {
    return this.start === this.end && this.names.length > 1;
  }

  /** Called for a record whose number of fields is not that of the header. */
  protected widthProblem(): Problem | undefined {
    const { count, names } = this;
    const advice =
      count > names.length
        ? 'Put quotes around a value that holds the delimiter'
        : 'Give each column a field, even an empty one';
    return invalidData(
      `${quote(this.text())} has ${count} ${count === 1 ? 'field' : 'fields'}, but the ${this.#layout.header ? 'header' : 'first row'} has ` +
        `${names.length}. ${advice}, or set csv.delimiter, csv.dialect or csv.skipRows if the file was misjudged, ` +
        'or csv.skipFooter if this is a footer.',
      ...(['delimiter', 'dialect', 'skipRows', 'skipFooter'] as const).map((option) => suggest(option)),
    );
  }

  /** Applies `nullValue` and `escapeFormulas` to a cell. It is called only if `rewritesCells` is set. */
  protected rewrite(index: number): void {
    const { kinds, starts, ends } = this.cells;
    const { bytes } = this.input.heap;

    if (kinds[index] !== Cell.Quoted) {
      const isNull =
        ends[index] - starts[index] === this.#null.length && hasBytesAt(bytes, starts[index], this.#null);
      kinds[index] = isNull ? Cell.Null : Cell.Bare;
    }
    if (this.#layout.escapeFormulas) this.#unescapeFormula(index);
  }

  #unescapeFormula(index: number): void {
    const { starts, ends } = this.cells;
    const { bytes } = this.input.heap;
    if (bytes[starts[index]] === APOSTROPHE && isFormula(bytes, starts[index], ends[index])) starts[index]++;
  }
}

/** Names blank and repeated columns as Spark does, by their place: `_c2`, and `name0` and `name3`. */
export function columnNames(header: readonly string[]): string[] {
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

const SIGNS = byteSet(Buffer.from('=+-@\t\r'));
const FULL_WIDTH_SIGN = /^[＝＋－＠]/;
const FULL_WIDTH_LEAD = 0xef;

/**
 * Whether text starts as a spreadsheet's formula does, after any apostrophes. Text that only looks escaped
 * is thus escaped too, and a reader can always take one apostrophe off.
 */
export function isFormula(bytes: Buffer, start: number, end: number): boolean {
  let at = start;
  while (at < end && bytes[at] === APOSTROPHE) at++;
  if (at === end) return false;
  if (bytes[at] === FULL_WIDTH_LEAD) return FULL_WIDTH_SIGN.test(bytes.toString('utf8', at, at + 3));
  return SIGNS[bytes[at]] === 1;
}

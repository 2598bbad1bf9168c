import { quote } from '../../core/error.ts';
import { checkColumnCount } from '../../schema/column-names.ts';
import { MAX_COLUMNS } from '../../schema/limits.ts';
import type { CsvOptions } from '../options.ts';
import { APOSTROPHE, hasBytesAt, SPACE, TAB } from '../text/ascii.ts';
import type { Input } from '../text/input.ts';
import { Cell, cellText, type Records } from '../text/records.ts';
import { BLANK_BYTES } from '../text/skip-footer.ts';
import type { FooterCheck } from './extra-rows.ts';
import { isFormula } from './formula.ts';
import { CsvScanner, type Syntax } from './scanner.ts';

/** All that it takes to read a file's records. */
export interface Layout
  extends Syntax,
    Pick<CsvOptions, 'nullValue' | 'escapeFormulas' | 'skipRowsAfterHeader'> {
  /** The line of the header, or else of the first row. */
  readonly firstLine: number;
  readonly header: boolean;
  /** Spaces follow each delimiter, and so are no part of the values. */
  readonly isPadded?: boolean;
  /** Refuses a last row that is no data. */
  readonly footer?: FooterCheck;
}

const NOT_TEXT =
  'this is not CSV text. Save a spreadsheet as CSV, unpack an archive, or set ' +
  "csv: { encoding: 'utf-16le' } for UTF-16 with no byte order mark.";

/** The rows of a CSV file. */
export class CsvRecords extends CsvScanner implements Records {
  names: readonly string[] = [];
  readonly hasAllNames = true;
  /** The first line below the header. */
  lineAfterHeader = 0;
  readonly #layout: Layout;
  readonly #null: Buffer;
  readonly #rewritesCells: boolean;

  constructor(input: Input, layout: Layout) {
    super(input, layout);
    this.#layout = layout;
    this.#null = Buffer.from(layout.nullValue ?? '');
    this.#rewritesCells = Boolean(layout.nullValue || layout.escapeFormulas || layout.isPadded);
  }

  /** The fields of the first line, or none in an empty file. A line that is no header stays to be read. */
  async readFirstLine(): Promise<string[]> {
    const { input } = this;
    const { firstLine, header, escapeFormulas, skipRowsAfterHeader = 0 } = this.#layout;
    await input.skipToLine(firstLine);
    while (!this.scan()) if (!(await input.refill())) return [];

    if (header && this.#looksBinary()) throw input.error('INVALID_DATA', NOT_TEXT, this.line);
    if (this.problem !== undefined) throw input.error('INVALID_DATA', this.problem, this.line);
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
    const { isLoose, delimiter } = this.#layout;
    return (isLoose || this.problem !== undefined) && delimiter !== '\0' && this.text().includes('\0');
  }

  next(): boolean {
    do {
      if (!this.scan()) return false;
      if (this.problem !== undefined) return true;
    } while (this.#isNoRow());

    if (this.count !== this.names.length) this.#checkWidth();
    if (this.#rewritesCells && this.problem === undefined) {
      for (let index = 0; index < this.names.length; index++) this.#rewrite(index);
    }

    const { footer } = this.#layout;
    return footer === undefined || this.problem !== undefined || !this.#endsWindow() || this.#passes(footer);
  }

  #endsWindow(): boolean {
    const { heap, position, limit } = this.input;
    let at = position;
    while (at < limit && BLANK_BYTES[heap.bytes[at]] !== 0) at++;
    return at === limit;
  }

  /** A row that would be a footer if it were the last is put back, until more input shows whether it is. */
  #passes(footer: FooterCheck): boolean {
    const { input } = this;
    const fields = this.names.map((_, index) => cellText(this, index));
    const lineCount = this.text()
      .split(/[\r\n]/)
      .filter((line) => /[^\s,;|]/.test(line)).length;
    const problem = footer.problem(fields, this.line, lineCount);
    if (problem === undefined) return true;
    if (input.ended) throw input.error('INVALID_DATA', problem, this.line);

    input.position = this.start;
    input.line = this.line;
    return false;
  }

  /** In a dataset's file a row of nulls is a row, and with one column it is an empty line. */
  #isNoRow(): boolean {
    return this.#layout.isLoose ? this.#isBlankFrom(0) : this.start === this.end && this.names.length > 1;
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

  #checkWidth(): void {
    const { count, names } = this;
    const { isLoose, header } = this.#layout;
    if (isLoose && count > names.length && this.#isBlankFrom(names.length)) return;

    const advice =
      count > names.length
        ? 'Put quotes around a value that holds the delimiter'
        : 'Give each column a field, even an empty one';
    this.problem =
      `${quote(this.text())} has ${count} ${count === 1 ? 'field' : 'fields'}, but the ${header ? 'header' : 'first row'} has ` +
      `${names.length}. ${advice}, or set csv.delimiter, csv.dialect or csv.skipRows if the file was misjudged, ` +
      'or csv.skipFooter if this is a footer.';
  }

  #rewrite(index: number): void {
    const { kinds, starts, ends } = this.cells;
    const { bytes } = this.input.heap;

    if (kinds[index] !== Cell.Quoted) {
      if (this.#layout.isPadded) this.#trim(index);
      const isNull =
        ends[index] - starts[index] === this.#null.length && hasBytesAt(bytes, starts[index], this.#null);
      kinds[index] = isNull ? Cell.Null : Cell.Bare;
    }
    if (this.#layout.escapeFormulas) this.#unescapeFormula(index);
  }

  #trim(index: number): void {
    const { starts, ends } = this.cells;
    const { bytes } = this.input.heap;
    while (starts[index] < ends[index] && bytes[starts[index]] === SPACE) starts[index]++;
    while (starts[index] < ends[index] && bytes[ends[index] - 1] === SPACE) ends[index]--;
  }

  #unescapeFormula(index: number): void {
    const { starts, ends } = this.cells;
    const { bytes } = this.input.heap;
    if (bytes[starts[index]] === APOSTROPHE && isFormula(bytes, starts[index], ends[index])) starts[index]++;
  }
}

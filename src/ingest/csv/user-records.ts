import type { Problem } from '../../batch/source.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import { type CsvLayout, CsvRecords } from '../../formats/csv/records.ts';
import { LF, SPACE, TAB } from '../../formats/text/ascii.ts';
import { BLANK_BYTES } from '../../formats/text/chunks.ts';
import { Input } from '../../formats/text/input.ts';
import { Cell, cellText, invalidData } from '../../formats/text/records.ts';
import { MAX_COLUMNS } from '../../schema/limits.ts';
import { afterBlankLine, type FooterCheck } from './extra-rows.ts';
import type { Fields } from './header.ts';
import { changeOfFields, DIRECTIVE_START } from './w3c-log.ts';

export interface UserCsvLayout extends CsvLayout {
  /** Spaces follow each delimiter, and so are no part of the values. */
  readonly isPadded: boolean;
  /** The columns of a W3C log, whose directives are no rows. */
  readonly logFields?: readonly string[];
  /** Refuses what follows the table: a total, a note or another table. */
  readonly footer?: FooterCheck;
  /** What the readers have met so far. `emptyRow` is the line of the first row of nulls that was left out. */
  readonly seen: { emptyRow?: number };
  /** Set on a worker thread, which has no `footer` and only a copy of `seen`, and so gives up its split at a blank line. */
  readonly isSplit?: boolean;
}

/** The rows of a user's CSV file. It may have blank rows, blank fields at the end of a row, and padding. */
export class UserCsvRecords extends CsvRecords {
  protected override readonly mayHaveAnyNames = false;
  readonly #layout: UserCsvLayout;
  /** Whether only blank lines, comments and titles stand between the next row and a blank line. */
  followsBlank = false;
  /** The line of an empty row that no other row has followed yet. Those that end a file are a spreadsheet's padding. */
  #emptyRow: number | undefined;

  constructor(input: Input, layout: UserCsvLayout, names: readonly string[] = []) {
    super(input, layout);
    this.names = names;
    this.#layout = layout;
    this.rewritesCells ||= layout.isPadded;
  }

  override next(): boolean {
    if (!super.next()) return false;
    if (this.followsBlank) this.#checkAfterBlank();
    const { footer } = this.#layout;
    return footer === undefined || this.problem !== undefined || !this.#endsWindow() || this.#passes(footer);
  }

  protected override isIgnored(): boolean {
    const { logFields, nullValue, isSplit } = this.#layout;
    if (logFields && this.#isDirective(logFields)) return true;
    if (!this.#isBlankFrom(0)) return false;

    const isEmptyRow = this.count === this.names.length;
    if (isEmptyRow && nullValue === '') return false;
    if (isSplit) throw this.input.error(invalidData('the line is blank.'), this.line);

    if (isEmptyRow) this.#emptyRow ??= this.line;
    this.followsBlank = true;
    return true;
  }

  protected override widthProblem(): Problem | undefined {
    const { length } = this.names;
    if (this.count > length && this.#isBlankFrom(length)) return undefined;
    const problem = super.widthProblem();
    return problem && this.followsBlank ? afterBlankLine(problem) : problem;
  }

  protected override rewrite(index: number): void {
    if (this.#layout.isPadded && this.cells.kinds[index] !== Cell.Quoted) this.#trim(index);
    super.rewrite(index);
  }

  #isDirective(logFields: Fields): boolean {
    if (this.input.heap.bytes[this.start] !== DIRECTIVE_START) return false;
    const problem = changeOfFields(this.text(), logFields);
    if (problem) throw this.input.error(problem, this.line);
    return true;
  }

  /** Notes the empty row above this record, and fails if the record is the header of another table. */
  #checkAfterBlank(): void {
    const { footer, seen } = this.#layout;
    seen.emptyRow ??= this.#emptyRow;
    if (this.problem !== undefined) return;

    this.followsBlank = false;
    if (!footer?.mayEndTable((index) => cellText(this, index))) return;
    const fields = this.names.map((_, index) => cellText(this, index));
    const problem = footer.secondTable(fields, this.line, this.names);
    if (problem) throw this.input.error(problem, this.line);
    this.followsBlank = fields.some((field) => field === '');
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

/** The fields of the first of some lines, if it is a well-formed row of the table. */
export function firstRowOf(
  lines: Uint8Array,
  layout: CsvLayout,
  names: readonly string[],
): Fields | undefined {
  const text = ByteBuffer.over(Buffer.concat([lines, Uint8Array.of(LF)]));
  const unchecked = { isPadded: false, ...layout, footer: undefined, seen: {} };
  const records = new UserCsvRecords(Input.over(text), unchecked, names);
  if (!records.next() || records.problem !== undefined) return undefined;
  return names.map((_, index) => cellText(records, index));
}

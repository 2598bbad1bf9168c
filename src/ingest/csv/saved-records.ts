import type { Problem } from '../../batch/source.ts';
import { type CsvLayout, CsvRecords } from '../../formats/csv/records.ts';
import { SPACE, TAB } from '../../formats/text/ascii.ts';
import { BLANK_BYTES } from '../../formats/text/chunks.ts';
import type { Input } from '../../formats/text/input.ts';
import { Cell, cellText } from '../../formats/text/records.ts';
import { MAX_COLUMNS } from '../../schema/limits.ts';
import type { FooterCheck } from './extra-rows.ts';

export interface SavedLayout extends CsvLayout {
  /** Spaces follow each delimiter, and so are no part of the values. */
  readonly isPadded: boolean;
  /** Refuses a last row that is a total or a note. */
  readonly footer?: FooterCheck;
}

/** The rows of a CSV file that a person saved. It may have blank rows, blank fields at the end of a row, and padding. */
export class SavedCsvRecords extends CsvRecords {
  readonly #layout: SavedLayout;

  constructor(input: Input, layout: SavedLayout) {
    super(input, layout);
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

import type { Problem } from '../../batch/source.ts';
import type { Suggestion } from '../../core/error.ts';
import type { CsvOptions } from '../options.ts';
import type { Input } from './input.ts';

/** The kinds of cell. A `Quoted` CSV field may still be a number, but a JSON `String` never is. `Nested` is an object or array. */
export const Cell = { Null: 0, Bare: 1, Quoted: 2, String: 3, Nested: 4 } as const;

/** Added to advice to set an option that would garble any other files that are read along with this one. */
export const FOR_EVERY_FILE = 'The option applies to every file of a pattern or folder.';

export const NOT_UTF8 = invalidData(
  "the text is not UTF-8. Name its encoding, such as csv: { encoding: 'windows-1252' } for a file that " +
    `Excel saved in Western Europe or the Americas, or save it as UTF-8. ${FOR_EVERY_FILE}`,
  suggest('encoding', 'windows-1252'),
);

/** The cells of one record, as slices of the input's heap. */
export class Cells {
  kinds = new Uint8Array(0);
  starts = new Int32Array(0);
  ends = new Int32Array(0);

  /** Makes room for `count` cells, and keeps those that are there. */
  reserve(count: number): void {
    if (count <= this.kinds.length) return;
    const { kinds, starts, ends } = this;
    this.kinds = new Uint8Array(2 * count);
    this.starts = new Int32Array(2 * count);
    this.ends = new Int32Array(2 * count);
    this.kinds.set(kinds);
    this.starts.set(starts);
    this.ends.set(ends);
  }

  set(index: number, kind: number, start: number, end: number): void {
    this.kinds[index] = kind;
    this.starts[index] = start;
    this.ends[index] = end;
  }
}

/** The record at which a cursor over a text file stands. */
export class RecordCursor {
  readonly input: Input;
  readonly cells = new Cells();
  /** The line on which the record starts. */
  line = 0;
  /** Where the record lies in the input's window. */
  start = 0;
  end = 0;
  /** Why the record is malformed, and the way out. Its cells then mean nothing. */
  problem: Problem | undefined;

  constructor(input: Input) {
    this.input = input;
  }

  /** The record as the file has it. */
  text(): string {
    return this.input.text(this.start, this.end);
  }
}

/** A cursor over the records of a text file, whatever its format. */
export interface Records extends Readonly<RecordCursor> {
  /** The name of each cell. */
  readonly names: readonly string[];
  /** True for CSV. False for JSON, whose names grow as new keys appear. */
  readonly hasAllNames: boolean;
  /** Whether the next record comes after a blank line, and must be checked by this reader, as it may start another table. */
  readonly followsBlank?: boolean;
  /** Moves to the next record. False if the window holds no more, until the input is refilled. */
  next(): boolean;
  /** Whether the record has no such cell, and not just a null in it. Only for a format without `hasAllNames`. */
  lacks?(index: number): boolean;
}

export function cellText({ input, cells }: RecordCursor, index: number): string {
  return input.heap.bytes.toString('utf8', cells.starts[index], cells.ends[index]);
}

/** A CSV option that a message advises, with the values that it names. */
export function suggest(option: keyof CsvOptions, ...values: (string | number | boolean)[]): Suggestion {
  return { option: `csv.${option}`, values: values.length > 0 ? values : undefined };
}

export function invalidData(reason: string, ...suggestions: Suggestion[]): Problem {
  return { code: 'INVALID_DATA', reason, suggestions };
}

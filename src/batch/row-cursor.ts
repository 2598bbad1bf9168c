// The forms in which users give rows, and how to read any of them one row at a time.

import { Readable } from 'node:stream';
import { ignore } from '../core/async.ts';
import type { LakesinkError } from '../core/error.ts';
import { invalidOption, isObject } from '../core/options.ts';
import { quoteValue } from '../schema/outline.ts';
import type { Schema } from '../schema/types.ts';

/** Rows, or arrays of rows. */
export type Rows<Row = unknown> = Iterable<Row | readonly Row[]> | AsyncIterable<Row | readonly Row[]>;

export const WITH_SCHEMA = Symbol('withSchema');

/** Rows that know their types, as a `DataFrame`'s do. The method gives the rows, and calls `onSchema` before the first one. */
export interface TypedRows {
  [WITH_SCHEMA](onSchema: (schema: Schema) => void): Rows;
}

/** Takes the place of an array of rows in a source. Each row is made only after the previous one was loaded. */
export class LazyRows {
  static readonly END = Symbol('end');
  /** Gives a row, or `END`. */
  readonly next: () => unknown;

  constructor(next: () => unknown) {
    this.next = next;
  }
}

/** The generators and streams that were read. The set is process-wide, since the same one may be given to unrelated calls. */
const usedInputs = new WeakSet<object>();

/** Refuses a second pass over a generator or stream. It would look empty, and an overwrite would then lose data. */
export function claimInput(input: object, contents: 'rows' | 'bytes'): void {
  if (usedInputs.has(input) || (input instanceof Readable && input.readableEnded)) {
    throw invalidOption(
      `The source is a generator or stream that was used before, and gives its ${contents} only once. Make a new one.`,
    );
  }
  usedInputs.add(input);
}

function bytesError(): LakesinkError {
  return invalidOption(
    "The source gives bytes, not rows. To parse them, pass createDataFrame(bytes, { format: 'csv' }).",
  );
}

export function checkRows(input: unknown): asserts input is Rows {
  if (input instanceof Uint8Array) throw bytesError();
  if (typeof input !== 'object' || !input || !(Symbol.iterator in input || Symbol.asyncIterator in input)) {
    throw invalidOption(`The source is ${quoteValue(input)}. ${adviceFor(input)}`);
  }
  // Until it is read, a stream's error has no listener and would end the process. Reading rethrows it.
  if (input instanceof Readable) input.on('error', ignore);
}

function adviceFor(input: unknown): string {
  if (input instanceof Promise) return 'Await it first.';
  if (typeof input === 'function') return 'Call it, and pass what it returns.';
  if (typeof input === 'string' || (isObject(input) && 'read' in input)) {
    return 'To copy a file or a dataset, pass dataset(url).read().';
  }
  return 'Pass an array, iterable or stream of rows, or a DataFrame.';
}

function isSingleUse(input: Rows): boolean {
  return 'next' in input || 'pipe' in input || 'getReader' in input;
}

/** One pass over a user's rows. It awaits only where the input is asynchronous. */
export class RowCursor {
  readonly #input: Rows;
  readonly #toRow: ((item: unknown) => unknown) | undefined;
  readonly #isAsync: boolean;
  readonly #iterator: Iterator<unknown> | AsyncIterator<unknown>;
  #group: readonly unknown[] = [];
  #groupIndex = 0;
  #lazy: LazyRows | undefined;
  #isWaiting = false;
  #hasEnded = false;

  /** With `toRow`, each item makes one row, even if it is an array. */
  constructor(input: Rows, toRow?: (item: unknown) => unknown) {
    if (isSingleUse(input)) claimInput(input, 'rows');
    this.#input = input;
    this.#toRow = toRow;
    this.#isAsync = Symbol.asyncIterator in input;
    this.#iterator = Symbol.asyncIterator in input ? input[Symbol.asyncIterator]() : input[Symbol.iterator]();
  }

  /** Closes a generator or stream that was never read. */
  static async discard(input: Rows): Promise<void> {
    if (isSingleUse(input) && !usedInputs.has(input)) await new RowCursor(input).close();
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** Hands rows to `take` until it returns `false` or the input ends. */
  async feed(take: (row: unknown) => boolean): Promise<void> {
    while (!this.#hasEnded) {
      while (this.#groupIndex < this.#group.length) {
        if (!take(this.#group[this.#groupIndex++])) return;
      }
      while (this.#lazy) {
        const row = this.#lazy.next();
        if (row === LazyRows.END) this.#lazy = undefined;
        else if (!take(row)) return;
      }

      this.#isWaiting = true;
      const next = this.#iterator.next();
      const { done, value } = (this.#isAsync ? await next : next) as IteratorResult<unknown>;
      this.#isWaiting = false;

      if (done) {
        this.#hasEnded = true;
      } else if (Array.isArray(value) && !this.#toRow) {
        this.#group = value;
        this.#groupIndex = 0;
      } else if (value instanceof LazyRows) {
        this.#lazy = value;
      } else if (value instanceof Uint8Array) {
        throw bytesError();
      } else if (!take(this.#toRow ? this.#toRow(value) : value)) {
        return;
      }
    }
  }

  async close(): Promise<void> {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    if (this.#input instanceof Readable) this.#input.destroy();

    // A generator runs `return` only after its pending `next` settles, so do not wait for one that may be stalled.
    const closing = (async () => this.#iterator.return?.())().catch(ignore);
    if (!this.#isWaiting) await closing;
  }
}

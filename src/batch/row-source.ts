import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { ignore } from '../core/async.ts';
import { LakesinkError, quote } from '../core/error.ts';
import { isObject } from '../core/options.ts';
import { copyValue, rowType } from '../schema/copy-value.ts';
import { INFERENCE_ROWS, MAX_RECORD_BYTES } from '../schema/limits.ts';
import { sizeOfValue } from '../schema/nested.ts';
import type { Schema } from '../schema/types.ts';
import type { Batch } from './batch.ts';
import { RowLoader, RowSample } from './row-loader.ts';
import type { BatchSource, Scan, ScanRequest } from './source.ts';

/** Very wide rows end a stream's sample early, so that holding it cannot exhaust memory. */
const MAX_SAMPLE_BYTES = MAX_RECORD_BYTES;

const SKIPS_BETWEEN_PAUSES = 1000;

export interface RowSourceOptions {
  /** Types to keep where the sampled values read back the same. */
  readonly hints?: Schema;
  /** Makes one row of each item, such as a tuple. Without it, an array is a list of rows. */
  readonly toRow?: (item: unknown) => unknown;
  /** Asked once for each row of a scan, in order. A row that it turns down keeps its number. */
  readonly keep?: (row: unknown) => boolean;
}

interface NumberedRow {
  readonly row: unknown;
  readonly number: number;
}

type Feed = (take: (row: unknown, number: number) => boolean) => Promise<void>;

/** Row objects as batches. An array's types come from all of it, any other input's from its first rows. */
export function rowSource(input: Rows, options: RowSourceOptions = {}): BatchSource {
  checkRows(input);
  const open = new Set<RowCursor>();

  async function scan(request: ScanRequest): Promise<Scan> {
    const cursor = new RowCursor(input, options.toRow);
    open.add(cursor);
    const release = (): Promise<void> => cursor.close().finally(() => open.delete(cursor));

    let count = 0;
    const feed: Feed = async (take) => {
      let skipped = 0;
      const offer = (row: unknown): boolean => {
        count++;
        return options.keep?.(row) === false ? ++skipped < SKIPS_BETWEEN_PAUSES : take(row, count);
      };

      await cursor.feed(offer);
      while (skipped === SKIPS_BETWEEN_PAUSES) {
        skipped = 0;
        await pause(request.signal);
        await cursor.feed(offer);
      }
    };

    async function* batches(loader: RowLoader, held: NumberedRow[]): AsyncGenerator<Batch> {
      try {
        for (const { row, number } of held.splice(0)) {
          if (loader.add(row, number)) continue;
          yield loader.batch();
          loader.clear();
        }
        do {
          await feed((row, number) => loader.add(row, number));
          yield loader.batch();
          loader.clear();
        } while (!cursor.hasEnded);
      } finally {
        await release();
      }
    }

    try {
      const sample = new RowSample(request.types ?? new Map(), request.closed ? [] : (options.hints ?? []));
      const held = request.closed || Array.isArray(input) ? [] : await holdFirstRows(feed, request);
      for (const { row } of held) sample.observe(row);
      if (Array.isArray(input) && !request.closed)
        await observeAll(sample, new RowCursor(input, options.toRow));

      const loader = new RowLoader(sample.fields(), request);
      return { schema: loader.schema, batches: batches(loader, held) };
    } catch (error) {
      await release();
      throw error;
    }
  }

  async function close(): Promise<void> {
    await Promise.all(Array.from(open, (cursor) => cursor.close()));
    await RowCursor.discard(input);
  }

  return { scan, close };
}

/** Lets timers and signal handlers run during work that gives no batch, and fails if one of them aborted it. */
export async function pause(signal: AbortSignal | undefined): Promise<void> {
  await setImmediate();
  signal?.throwIfAborted();
}

async function holdFirstRows(feed: Feed, { types }: ScanRequest): Promise<NumberedRow[]> {
  const declared = rowType(types);
  const held: NumberedRow[] = [];
  let bytes = 0;
  await feed((row, number) => {
    bytes += sizeOfValue(row);
    const wantsMore = held.length + 1 < INFERENCE_ROWS && bytes < MAX_SAMPLE_BYTES;
    // The last row is loaded before the source moves on, and may be too large to copy.
    held.push({ row: wantsMore ? copyValue(row, declared) : row, number });
    return wantsMore;
  });
  return held;
}

function observeAll(sample: RowSample, cursor: RowCursor): Promise<void> {
  return cursor.feed((row) => {
    sample.observe(row);
    return true;
  });
}

/** Rows, or arrays of rows. */
export type Rows<Row = unknown> = Iterable<Row | readonly Row[]> | AsyncIterable<Row | readonly Row[]>;

/** Stands in a source for an array of rows, and makes each only when the one before has been taken. */
export class LazyRows {
  static readonly END = Symbol('end');
  /** Gives a row, or `END`. */
  readonly next: () => unknown;

  constructor(next: () => unknown) {
    this.next = next;
  }
}

const claimed = new WeakSet<object>();

function notBytes(): LakesinkError {
  return new LakesinkError(
    'INVALID_OPTION',
    "The source gives bytes, not rows. To parse them, pass createDataFrame(bytes, { format: 'csv' }).",
  );
}

export function checkRows(input: unknown): asserts input is Rows {
  if (input instanceof Uint8Array) throw notBytes();
  if (
    typeof input === 'object' &&
    input !== null &&
    (Symbol.iterator in input || Symbol.asyncIterator in input)
  ) {
    // Until it is read, a stream's error has no listener and would end the process. Reading rethrows it.
    if (input instanceof Readable) input.on('error', ignore);
    return;
  }
  throw new LakesinkError('INVALID_OPTION', `The source is ${quote(input)}. ${adviceFor(input)}`);
}

function adviceFor(input: unknown): string {
  if (input instanceof Promise) return 'Await it first.';
  if (typeof input === 'function') return 'Call it, and pass what it returns.';
  if (typeof input === 'string' || (isObject(input) && 'read' in input)) {
    return 'To copy a file or a dataset, pass dataset(url).read().';
  }
  return 'Pass an array, iterable or stream of rows, or a DataFrame.';
}

function isOneShot(input: Rows): boolean {
  return 'next' in input || 'pipe' in input || 'getReader' in input;
}

/** One pass over a user's rows. It awaits only where the input is asynchronous. */
export class RowCursor {
  readonly #input: Rows;
  readonly #toRow: ((item: unknown) => unknown) | undefined;
  readonly #isAsync: boolean;
  readonly #iterator: Iterator<unknown> | AsyncIterator<unknown>;
  #group: readonly unknown[] = [];
  #inGroup = 0;
  #lazy: LazyRows | undefined;
  #isWaiting = false;
  #hasEnded = false;

  /** With `toRow`, each item makes one row, even if it is an array. */
  constructor(input: Rows, toRow?: (item: unknown) => unknown) {
    // A second pass would look like an empty source, and an overwrite would then lose the data.
    if (claimed.has(input) || (input instanceof Readable && input.readableEnded)) {
      throw new LakesinkError(
        'INVALID_OPTION',
        'The source is a generator or stream that was used before, and gives its rows only once. Make a new one.',
      );
    }
    if (isOneShot(input)) claimed.add(input);

    this.#input = input;
    this.#toRow = toRow;
    this.#isAsync = Symbol.asyncIterator in input;
    this.#iterator = Symbol.asyncIterator in input ? input[Symbol.asyncIterator]() : input[Symbol.iterator]();
  }

  /** Closes a one-shot input that nobody has read. */
  static async discard(input: Rows): Promise<void> {
    if (isOneShot(input) && !claimed.has(input)) await new RowCursor(input).close();
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** Hands rows to `take` until it returns `false` or the input ends. */
  async feed(take: (row: unknown) => boolean): Promise<void> {
    while (!this.#hasEnded) {
      while (this.#inGroup < this.#group.length) {
        if (!take(this.#group[this.#inGroup++])) return;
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
        this.#inGroup = 0;
      } else if (value instanceof LazyRows) {
        this.#lazy = value;
      } else if (value instanceof Uint8Array) {
        throw notBytes();
      } else if (!take(this.#toRow ? this.#toRow(value) : value)) {
        return;
      }
    }
  }

  async close(): Promise<void> {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    if (this.#input instanceof Readable) this.#input.destroy();

    // A generator runs its `finally` only once it has answered, which a stalled one never does.
    const closing = (async () => this.#iterator.return?.())().catch(ignore);
    if (!this.#isWaiting) await closing;
  }
}

import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { ignore } from '../core/async.ts';
import type { LakesinkError } from '../core/error.ts';
import { invalidOption, isObject } from '../core/options.ts';
import { copyValue, rowType } from '../schema/copy-value.ts';
import { INFERENCE_ROWS, MAX_RECORD_BYTES } from '../schema/limits.ts';
import { sizeOfValue } from '../schema/nested-values.ts';
import { quoteValue } from '../schema/outline.ts';
import type { Schema } from '../schema/types.ts';
import type { Batch } from './batch.ts';
import { RowLoader, type Trace } from './row-loader.ts';
import { HeldRows, RowSample } from './row-sample.ts';
import type { BatchSource, Scan, ScanRequest } from './source.ts';

/** Very wide rows end a stream's sample early, so that holding it cannot exhaust memory. */
const MAX_SAMPLE_BYTES = MAX_RECORD_BYTES;

const DROPPED_ROWS_PER_PAUSE = 1000;

export interface RowSourceOptions {
  /** Gives the types that the latest row had before it became an object. They are kept where values read back the same. */
  readonly hints?: () => Schema;
  /** Makes one row of each item, such as a tuple. Without it, an array is a list of rows. */
  readonly toRow?: (item: unknown) => unknown;
  /** A filter, called once for each row in order. Dropped rows still count in the row numbers of errors. */
  readonly keep?: (row: unknown) => boolean;
  /** Called once for each row that is kept, in order. What it gives, or resolves to, takes the row's place. */
  readonly validate?: (row: unknown) => unknown;
  readonly trace?: Trace;
}

type Feed = (take: (row: unknown, number: number) => boolean) => Promise<void>;

/** Turns row objects into batches. Types are inferred from all of an array, or the first rows of other input. */
export function rowSource(given: Rows, options: RowSourceOptions = {}): BatchSource {
  checkRows(given);
  // An array is copied, with any arrays of rows in it, since its owner may empty it before the job reads it.
  const copy = (item: unknown): unknown => (Array.isArray(item) && !options.toRow ? item.slice() : item);
  const input: Rows = Array.isArray(given) ? given.map(copy) : given;
  const open = new Set<RowCursor>();

  async function scan(request: ScanRequest): Promise<Scan> {
    const cursor = new RowCursor(input, options.toRow);
    open.add(cursor);
    const release = (): Promise<void> => cursor.close().finally(() => open.delete(cursor));

    let count = 0;
    const feed: Feed = async (take) => {
      const { keep, validate } = options;
      let skipped = 0;
      let pending: Promise<unknown> | undefined;

      function offer(row: unknown): boolean {
        count++;
        if (keep?.(row) === false) return ++skipped < DROPPED_ROWS_PER_PAUSE;
        if (!validate) return take(row, count);
        const output = validate(row);
        if (!(output instanceof Promise)) return take(output, count);
        pending = output;
        return false;
      }

      for (;;) {
        await cursor.feed(offer);
        if (pending) {
          if (!take(await pending, count)) return;
          pending = undefined;
        } else if (skipped === DROPPED_ROWS_PER_PAUSE) {
          skipped = 0;
          await yieldToEventLoop(request.signal);
        } else {
          return;
        }
      }
    };

    async function* batches(loader: RowLoader, held: HeldRows, sample: RowSample): AsyncGenerator<Batch> {
      try {
        yield* loadSample(loader, held, sample);
        do {
          await feed((row, number) => loader.add(row, number));
          // The source may reuse the waiting row, so it is copied before anything else can run.
          const { waiting } = loader;
          const late = waiting && { ...waiting, row: copyValue(waiting.row, rowType(request.types)) };
          yield loader.batch();
          loader.clear();
          if (late) yield* loadFromNewColumn(loader, late.row, late.number);
        } while (!cursor.hasEnded || loader.hasRows);
      } finally {
        await release();
      }
    }

    /** A column or field that shows late is inferred as any other is: from the rows that begin with its first. */
    async function* loadFromNewColumn(
      loader: RowLoader,
      row: unknown,
      number: number,
    ): AsyncGenerator<Batch> {
      const sample = new RowSample(request, options.hints);
      const feedFromRow: Feed = async (take) => (take(row, number) ? feed(take) : undefined);
      yield* loadSample(loader, await sampleFirstRows(feedFromRow, sample, request, INFERENCE_ROWS), sample);
    }

    try {
      const sample = new RowSample(request, request.closed ? undefined : options.hints);
      // A row is validated only once, so the outputs for an array are held, as far as their size allows.
      const canReread = Array.isArray(input) && !options.validate;
      const maxRows = Array.isArray(input) ? Number.POSITIVE_INFINITY : INFERENCE_ROWS;
      const held =
        request.closed || canReread ? new HeldRows() : await sampleFirstRows(feed, sample, request, maxRows);
      if (canReread && !request.closed) {
        await new RowCursor(input, options.toRow).feed((row) => {
          sample.observe(row);
          return true;
        });
      }

      const loader = new RowLoader(sample.fields(), request, options.trace);
      return { schema: loader.schema, batches: batches(loader, held, sample) };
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

function* loadSample(loader: RowLoader, held: HeldRows, sample: RowSample): Generator<Batch> {
  loader.waiting = undefined;
  loader.sample = sample;
  for (const { row, number } of held.drain()) {
    if (loader.add(row, number)) continue;
    yield loader.batch();
    loader.clear();
  }
  loader.sample = undefined;
}

/** Yields to the event loop during work that produces no batch, and throws if the signal was aborted. */
export async function yieldToEventLoop(signal: AbortSignal | undefined): Promise<void> {
  await setImmediate();
  signal?.throwIfAborted();
}

async function sampleFirstRows(
  feed: Feed,
  sample: RowSample,
  { types }: ScanRequest,
  maxRows: number,
): Promise<HeldRows> {
  const declared = rowType(types);
  const held = new HeldRows();
  let bytes = 0;
  await feed((row, number) => {
    bytes += sizeOfValue(row);
    const hasRoom = bytes + held.keyBytes < MAX_SAMPLE_BYTES;
    // A row that fills the sample may be too large to copy. It needs no copy, as it is loaded before the source continues.
    const copy = hasRoom ? copyValue(row, declared) : row;
    sample.observe(copy);
    held.add(copy, number);
    return hasRoom && sample.rows < maxRows;
  });
  return held;
}

/** Rows, or arrays of rows. */
export type Rows<Row = unknown> = Iterable<Row | readonly Row[]> | AsyncIterable<Row | readonly Row[]>;

export const WITH_SCHEMA = Symbol('withSchema');

/** Rows that know their types, as a `DataFrame`'s do. The method gives them, and calls `onSchema` before the first. */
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

/** The generators and streams that were read. It is process-wide because one may be given to any two calls. */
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

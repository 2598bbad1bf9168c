import { setImmediate } from 'node:timers/promises';
import { copyValue, rowType } from '../schema/copy-value.ts';
import { INFERENCE_ROWS, MAX_RECORD_BYTES } from '../schema/limits.ts';
import { sizeOfValue } from '../schema/nested-values.ts';
import type { Schema } from '../schema/types.ts';
import type { Batch } from './batch.ts';
import { checkRows, RowCursor, type Rows } from './row-cursor.ts';
import { RowLoader, type Trace } from './row-loader.ts';
import { HeldRows, RowSample } from './row-sample.ts';
import type { BatchSource, Scan, ScanRequest } from './source.ts';

/** Very wide rows end a stream's sample early, so that holding it cannot exhaust memory. */
const MAX_SAMPLE_BYTES = MAX_RECORD_BYTES;

/** A filter that drops every row makes no batch, so the event loop is given a turn after this many. */
const DROPPED_ROWS_PER_PAUSE = 1000;

interface RowSourceOptions {
  /** Gives the types that the latest row had before it became an object. Each is kept if the values still suit it. */
  readonly hints?: () => Schema;
  /** Makes one row of each item, such as a tuple. Without it, an array is a list of rows. */
  readonly toRow?: (item: unknown) => unknown;
  /** A filter, called once for each row in order. Dropped rows still count in the row numbers of errors. */
  readonly keep?: (row: unknown, number: number) => boolean;
  /** Called once for each row that is kept, in order. What it gives, or resolves to, takes the row's place. */
  readonly validate?: (row: unknown) => unknown;
  readonly trace?: Trace;
}

/** Hands rows and their numbers to `take`, until it returns false or the input ends. */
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
        if (keep?.(row, count) === false) return ++skipped < DROPPED_ROWS_PER_PAUSE;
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

    /** A column or field that first appears late is inferred from a new sample, which starts at the row that has it. */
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
  loader.sample = sample;
  for (const { row, number } of held.drain()) {
    while (!loader.add(row, number)) {
      const { waiting } = loader;
      yield loader.batch();
      loader.clear();
      if (!waiting) break;
    }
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

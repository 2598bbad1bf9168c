import { setImmediate } from 'node:timers/promises';
import { copyValue, rowType } from '../schema/copy-value.ts';
import { INFERENCE_ROWS, MAX_RECORD_BYTES } from '../schema/limits.ts';
import type { Schema } from '../schema/types.ts';
import { sizeOfValue } from '../schema/values.ts';
import type { Batch } from './batch.ts';
import { checkRows, RowCursor, type Rows } from './row-cursor.ts';
import { RowLoader } from './row-loader.ts';
import { RowSample } from './row-sample.ts';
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

import type { Batch } from '../batch/batch.ts';
import type { BatchSource } from '../batch/source.ts';
import { ignore, untilAborted } from '../core/async.ts';
import { Operation } from '../core/telemetry.ts';
import { divisible, type FinishedSplit, isDivisible } from '../ingest/splits.ts';
import type { RoutedSplit } from '../writer/split-threads.ts';
import type { TableSource } from './source.ts';

/** A store's request cannot be cancelled, and one that has stalled must not hold up an aborted job for long. */
const MAX_CLOSE_MS = 2000;

/**
 * One consumer's view of a source of files. Its `close` ends that consumer's scans and waits for their requests,
 * which matters when a job is aborted while it waits for a batch. Each scan is a read with a span of its own.
 */
export function forOneUse(source: TableSource): BatchSource {
  const iterators: AsyncIterator<unknown>[] = [];
  const reads: Operation[] = [];

  /** Counts the rows, and ends the read when they run out, fail or are no longer wanted. */
  function tracked<Item extends Batch | FinishedSplit>(
    read: Operation,
    iterable: AsyncIterable<Item>,
  ): AsyncIterable<Item> {
    const items = iterable[Symbol.asyncIterator]();
    const iterator: AsyncIterator<Item> = {
      async next() {
        const next = await read.run(() => items.next());
        if (next.done) read.end();
        else read.count('lakesink.rows.read', rowsIn(next.value));
        return next;
      },

      async return() {
        await read.run(async () => items.return?.());
        read.end();
        return { done: true, value: undefined };
      },
    };
    iterators.push(iterator);
    return { [Symbol.asyncIterator]: () => iterator };
  }

  return {
    async scan(request) {
      const read = new Operation('read', source.url);
      reads.push(read);
      // If the consumer drops this source without closing it, the span ends when `reads` is garbage collected.
      read.endWith(reads);

      const scan = await read.run(() => source.scan(request));
      const { batches } = scan;
      if (!isDivisible(batches)) return { ...scan, batches: tracked(read, batches) };
      return {
        ...scan,
        batches: divisible(tracked(read, batches), (threads) => tracked(read, batches.divide(threads))),
      };
    },

    async close() {
      const ended = Promise.allSettled(iterators.map((iterator) => iterator.return?.()));
      await untilAborted(ended, AbortSignal.timeout(MAX_CLOSE_MS)).catch(ignore);
      for (const read of reads) read.end();
      await source.close();
    },
  };
}

/** A finished split always comes from a write task, which has chosen one output for each of its rows. */
function rowsIn(item: Batch | FinishedSplit): number {
  return 'length' in item ? item.length : (item as RoutedSplit).outputs.length;
}

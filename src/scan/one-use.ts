import type { BatchSource } from '../batch/source.ts';
import { ignore, untilAborted } from '../core/async.ts';
import { divisible, isDivisible } from '../ingest/parts.ts';

/** A store's request cannot be cancelled, and one that has stalled must not hold up an aborted job for long. */
const MAX_CLOSE_MS = 2000;

/**
 * One consumer's view of a source of files. Its `close` ends that consumer's scans and waits for their requests,
 * which matters when a job is aborted while it waits for a batch.
 */
export function forOneUse(source: BatchSource): BatchSource {
  const iterators: AsyncIterator<unknown>[] = [];

  function tracked<Item>(items: AsyncIterable<Item>): AsyncIterable<Item> {
    const iterator = items[Symbol.asyncIterator]();
    iterators.push(iterator);
    return { [Symbol.asyncIterator]: () => iterator };
  }

  return {
    async scan(request) {
      const scan = await source.scan(request);
      const { batches } = scan;
      if (!isDivisible(batches)) return { ...scan, batches: tracked(batches) };
      return { ...scan, batches: divisible(tracked(batches), (threads) => tracked(batches.divide(threads))) };
    },

    async close() {
      const ended = Promise.allSettled(iterators.map((iterator) => iterator.return?.()));
      await untilAborted(ended, AbortSignal.timeout(MAX_CLOSE_MS)).catch(ignore);
      await source.close();
    },
  };
}

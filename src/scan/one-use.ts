import type { Batch } from '../batch/batch.ts';
import type { BatchSource } from '../batch/source.ts';
import { ignore, untilAborted } from '../core/async.ts';

/** A store's request cannot be cancelled, and one that has stalled must not hold up an aborted job for long. */
const MAX_CLOSE_MS = 2000;

/**
 * One consumer's view of a source of files. Its `close` ends that consumer's scans and waits for their requests,
 * which matters when a job is aborted while it waits for a batch.
 */
export function forOneUse(source: BatchSource): BatchSource {
  const iterators: AsyncIterator<Batch>[] = [];
  return {
    async scan(request) {
      const scan = await source.scan(request);
      const iterator = scan.batches[Symbol.asyncIterator]();
      iterators.push(iterator);
      return { ...scan, batches: { [Symbol.asyncIterator]: () => iterator } };
    },

    async close() {
      const ended = Promise.allSettled(iterators.map((iterator) => iterator.return?.()));
      await untilAborted(ended, AbortSignal.timeout(MAX_CLOSE_MS)).catch(ignore);
      await source.close();
    },
  };
}

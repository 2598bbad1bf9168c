import { untilAborted } from '../../core/async.ts';
import type { Location } from '../../core/location.ts';
import type { Storage } from '../../core/storage.ts';

/** For each dataset with writers in this process, the moment when the last of them is done. */
const queues = new WeakMap<Storage, Map<string, Promise<unknown>>>();

/** Runs `work` after the earlier calls for this dataset, which spares them all from polling the store. */
export function inCallOrder<Result>(
  { storage, path }: Location,
  signal: AbortSignal | undefined,
  work: () => Promise<Result>,
): Promise<Result> {
  const queue = queues.get(storage) ?? new Map<string, Promise<unknown>>();
  queues.set(storage, queue);

  const earlier = queue.get(path) ?? Promise.resolve();
  const result = untilAborted(earlier, signal).then(work);
  const done = Promise.allSettled([earlier, result]).then(() => {
    if (queue.get(path) === done) queue.delete(path);
  });
  queue.set(path, done);
  return result;
}

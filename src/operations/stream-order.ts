import { ignore, untilAborted } from '../core/async.ts';
import { LakesinkError, messageOf, quote } from '../core/error.ts';
import type { Target } from './target.ts';

/** Stands for the store of every dataset that is named by its URL alone. */
const BY_URL = {};

/** The last job of each stream that has one under way. */
const lastJobs = new WeakMap<object, Map<string, Promise<unknown>>>();

/**
 * Runs the jobs of one stream in call order. A failure fails those queued behind it, since their offsets would
 * pass over its rows, and a redelivery of these would then be dropped.
 */
export async function inStreamOrder<Result>(
  target: Target,
  stream: string,
  signal: AbortSignal | undefined,
  work: () => Promise<Result>,
): Promise<Result> {
  const { storage: store = BY_URL, name } = target.identify();
  const jobs = lastJobs.get(store) ?? new Map<string, Promise<unknown>>();
  lastJobs.set(store, jobs);

  const key = JSON.stringify([name, stream]);
  const previous = jobs.get(key);

  async function inTurn(): Promise<Result> {
    await previous?.catch((cause: unknown) => {
      throw notTried(target, stream, cause);
    });
    signal?.throwIfAborted();
    return work();
  }

  const job = inTurn().finally(() => {
    if (jobs.get(key) === job) jobs.delete(key);
  });
  job.catch(ignore);
  jobs.set(key, job);

  // A cancelled caller leaves at once. Its job keeps its place, or the next would overtake those before it.
  if (previous) await untilAborted(previous.catch(ignore), signal);
  return job;
}

function notTried({ url }: Target, stream: string, cause: unknown): LakesinkError {
  return new LakesinkError(
    'CONFLICT',
    `An earlier write to stream ${quote(stream)} of ${url} failed, so this one was not tried. ` +
      `Write both again, in order. The cause: ${messageOf(cause)}`,
    { retryable: true, cause },
  );
}

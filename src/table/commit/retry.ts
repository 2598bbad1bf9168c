// The one loop that starts work again because something that it read has changed.
//
// | Who calls it                   | It starts again after a change of | And then                               |
// |--------------------------------|-----------------------------------|----------------------------------------|
// | any listing or replay of a log | `listing`                         | lists again                            |
// | a job that changes rows        | `rows`                            | catches up, and keeps its work         |
// | the same                       | `rows`, `table`, `listing`        | begins a new job                       |
// | a compaction                   | `rows`                            | leaves out the replaced files          |
// | a write of an array            | `stream`                          | drops the rows that are now duplicates |
// | a write with `newFilesOnly`    | `file`, `input`                   | chooses its files again                |
// | a job's dead letters           | `letters`                         | leaves out those that are now stored   |
//
// A sink or a connector has one more loop around its whole job, which never gives up: see `streaming/replay.ts`.
//
// Losing the race for a version is no conflict: `commit.ts` then checks the same change against the next one.

import { jittered, sleep } from '../../core/async.ts';
import { hasCode } from '../../core/error.ts';
import { countConflict, countRetry, waiting } from '../../core/telemetry.ts';
import { type Changed, ReadConflict } from '../errors.ts';

/** The pauses in milliseconds before each further attempt. */
const PAUSES = [0, 10, 20, 40, 80, 160, 320, 640, 640, 640, 640];

const MAX_ATTEMPTS = PAUSES.length + 1;

/** Later attempts may be much cheaper than the first, so they go on for at least this many times as long as it took. */
const PATIENCE = 2;

/** The errors at which a loop gave up. Loops nest, and an outer one would only multiply the attempts. */
const final = new WeakSet<Error>();

/**
 * Runs `attempt` until it succeeds or fails for any other reason. Each later attempt is told what changed. With an
 * infinite `maxAttempts` it also outlasts the loops inside it.
 */
export async function retryAfter<Result>(
  changes: readonly Changed['what'][],
  signal: AbortSignal | undefined,
  attempt: (changed?: Changed) => Promise<Result>,
  maxAttempts = MAX_ATTEMPTS,
): Promise<Result> {
  const startedAt = Date.now();
  let retryUntil: number | undefined;
  let changed: Changed | undefined;

  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt(changed);
    } catch (error) {
      changed = whatChanged(error);
      if (!changed || !changes.includes(changed.what)) throw error;
      retryUntil ??= Date.now() + PATIENCE * (Date.now() - startedAt);
      if (attempts >= maxAttempts && Date.now() >= retryUntil) final.add(error as Error);
      if (final.has(error as Error) && Number.isFinite(maxAttempts)) throw error;
    }

    if (changed.what === 'listing') countRetry('read', 'DATASET_CHANGED');
    else countConflict('restarted');
    await pauseAfter(attempts, signal);
  }
}

/** Waits before the next attempt, and longer the more have failed. */
export function pauseAfter(attempts: number, signal: AbortSignal | undefined): Promise<void> {
  const pause = PAUSES[Math.min(attempts, PAUSES.length) - 1];
  return waiting('backoff', () => sleep(jittered(pause), signal));
}

/** For a step that reads a table, and fails with `DATASET_CHANGED` if it did not see one version. */
export function restartIfChanged<Result>(
  signal: AbortSignal | undefined,
  attempt: () => Promise<Result>,
): Promise<Result> {
  return retryAfter(['listing'], signal, attempt);
}

export function whatChanged(error: unknown): Changed | undefined {
  if (error instanceof ReadConflict) return error.changed;
  return hasCode(error, 'DATASET_CHANGED') ? { what: 'listing', names: [] } : undefined;
}

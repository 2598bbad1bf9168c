// The budget of a process bounds what jobs hold for long. A job that searches and rewrites files also needs some tens of
// megabytes for the files that it has open, which it cannot spill. So only a few such jobs work at once.

import pLimit from 'p-limit';
import { untilAborted } from '../../core/async.ts';
import { waiting } from '../../core/telemetry.ts';

const JOBS_AT_ONCE = 3;

const limit = pLimit(JOBS_AT_ONCE);

/** Runs `work` when fewer than `JOBS_AT_ONCE` others are running. It must not itself wait for another job. */
export async function inTurn<Result>(
  signal: AbortSignal | undefined,
  work: () => Promise<Result>,
): Promise<Result> {
  let endTurn!: () => void;
  const ended = new Promise<void>((resolve) => {
    endTurn = resolve;
  });
  const mustWait = limit.activeCount + limit.pendingCount >= JOBS_AT_ONCE;
  const begun = new Promise<void>((begin) => {
    limit(() => {
      begin();
      return ended;
    });
  });

  try {
    if (mustWait) await waiting('memory', () => untilAborted(begun, signal));
    return await work();
  } finally {
    endTurn();
  }
}

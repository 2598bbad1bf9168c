// The process's memory budget covers what jobs can spill. A job that searches and rewrites files also needs some tens of
// megabytes for the files that it has open, which it cannot spill. So only a few such jobs work at once.

import pLimit from 'p-limit';
import { ignore, untilAborted } from '../../core/async.ts';
import { waiting } from '../../core/telemetry.ts';

const JOBS_AT_ONCE = 3;

const limit = pLimit(JOBS_AT_ONCE);

/** Lets other jobs have the turn during a step that has no file open, and then waits for a new one. */
export type OutOfTurn = (step: () => Promise<void>) => Promise<void>;

/** Runs `work` when fewer than `JOBS_AT_ONCE` others are running. It may wait for another job only out of turn. */
export async function inTurn<Result>(
  signal: AbortSignal | undefined,
  work: (outOfTurn: OutOfTurn) => Promise<Result>,
): Promise<Result> {
  let endTurn = ignore;

  async function takeTurn(): Promise<void> {
    const ended = new Promise<void>((resolve) => {
      endTurn = resolve;
    });
    const mustWait = limit.activeCount + limit.pendingCount >= JOBS_AT_ONCE;
    const begun = new Promise<void>((begin) => {
      void limit(() => {
        begin();
        return ended;
      });
    });
    if (mustWait) await waiting('memory', () => untilAborted(begun, signal));
  }

  try {
    await takeTurn();
    return await work(async (step) => {
      endTurn();
      await step();
      await takeTurn();
    });
  } finally {
    endTurn();
  }
}

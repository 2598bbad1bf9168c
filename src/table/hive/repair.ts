import type { Location } from '../../core/location.ts';
import { sweepChanges } from './changes.ts';
import { rollBack } from './cleanup.ts';
import { storeTime } from './clock.ts';
import { DEFAULT_TAKEOVER_AFTER } from './job.ts';
import { markerPath, ownFolder } from './paths.ts';
import { findRoot, isFolder, requireFolder } from './root.ts';
import { isLongDead, settle } from './settle.ts';
import type { PendingJob } from './state.ts';
import { DEFAULT_OLDER_THAN, sweepJobs, sweepKeys } from './sweep.ts';
import { Turn } from './turn.ts';
import { Waiter } from './waiter.ts';

export interface RepairOptions {
  /**
   * Discard the temp files of jobs that have written nothing for this many milliseconds. Default 7 days.
   * A job that is still running then fails, and commits nothing.
   */
  readonly olderThan?: number;
  readonly forgetKeysOlderThan?: number;
  readonly takeoverAfter?: number;
  readonly signal?: AbortSignal;
}

/** What `repair` did. In a sound dataset, nothing. */
export interface RepairReport {
  /** Jobs whose writer had died while committing. A committed one was finished, an aborted one rolled back. */
  readonly settled: { job: string; outcome: 'committed' | 'aborted' }[];
  /** Whether `_SUCCESS` was missing although no job was committing, and was written. */
  readonly restoredMarker: boolean;
  /** The ids of the jobs whose leftover temp files were discarded. */
  readonly sweptJobs: string[];
  /** How many idempotency keys were forgotten because of `forgetKeysOlderThan`. */
  readonly expiredKeys: number;
}

/** Settles a dead job and sweeps leftovers. It waits for a live job, and is safe beside writers and readers. */
export async function repair(folder: Location, options: RepairOptions = {}): Promise<RepairReport> {
  const { olderThan = DEFAULT_OLDER_THAN, takeoverAfter = DEFAULT_TAKEOVER_AFTER, signal } = options;
  const { forgetKeysOlderThan } = options;
  signal?.throwIfAborted();
  const root = await findRoot(folder);

  if (!(await isFolder({ ...root, path: ownFolder(root) }))) {
    await requireFolder(root);
    return { settled: [], restoredMarker: false, sweptJobs: [], expiredKeys: 0 };
  }

  return Turn.run({ root, takeoverAfter }, async (turn) => {
    const waiter = new Waiter(turn, signal);
    await waiter.untilSettled();

    // A rename that landed late is hidden from our reader, but not from others.
    for (const { job } of turn.head.aborted) await rollBack(turn, job);

    const now = await storeTime(root);
    const restoredMarker = await mendUnderLock(turn, waiter, now);
    signal?.throwIfAborted();
    await sweepChanges(root, now);

    return {
      settled: waiter.settled
        .filter(({ mode }) => mode !== 'repair')
        .map(({ job, phase }) => ({ job, outcome: phase === 'committed' ? 'committed' : 'aborted' })),
      restoredMarker,
      sweptJobs: await sweepJobs(root, now - olderThan),
      expiredKeys: forgetKeysOlderThan === undefined ? 0 : await sweepKeys(root, now - forgetKeysOlderThan),
    };
  });
}

/** `_SUCCESS` must not be written over a job that is publishing, so the repair first becomes the pending job. */
async function mendUnderLock(turn: Turn, waiter: Waiter, now: number): Promise<boolean> {
  const { root } = turn;
  for (;;) {
    await waiter.waitWhile(() => true);
    const { head } = turn;
    const lacksMarker = head.lastCommit !== undefined && !(await root.storage.stat(markerPath(root)));
    if (!lacksMarker && !head.aborted.some((job) => isLongDead(job, now))) return false;

    await turn.advance({ ...head, pending: pendingRepair(turn, lacksMarker) });
    if (turn.owned) {
      await settle(turn);
      return lacksMarker;
    }
  }
}

function pendingRepair({ owner, takeoverAfter }: Turn, writeMarker: boolean): PendingJob {
  return {
    job: owner,
    phase: 'aborted',
    owner,
    takeoverAfter,
    time: new Date(Date.now()).toISOString(),
    mode: 'repair',
    rows: 0,
    files: 0,
    removed: false,
    keys: [],
    hadMarker: writeMarker,
  };
}

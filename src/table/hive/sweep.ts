// Deletes those of our own files that have outlived their use.

import { together } from '../../core/async.ts';
import type { Location } from '../../core/location.ts';
import { DEFAULT_OLDER_THAN, findIdleJobs, sweepIdleJobs } from '../commit/job-folder.ts';
import { pathsOf, removeDataFiles, sweepFolder } from '../commit/remove-files.ts';
import { DAY } from '../commit/store.ts';
import { findUnusedDeleteFiles, MARKER_NAME } from '../deletes.ts';
import { sweepChanges } from './changes.ts';
import { keysFolder } from './folder.ts';
import { Journal } from './journal.ts';
import type { Lease } from './lease.ts';
import type { State } from './state.ts';

/** Clears the folders of jobs that have been idle since `before`, except those whose plan the journal still needs. */
export function sweepJobs(root: Location, before: number): Promise<string[]> {
  return sweepIdleJobs(root, before, () => jobsInUse(root));
}

/** The jobs that `sweepJobs` would clear. */
export async function findDeadJobs(root: Location, before: number): Promise<string[]> {
  return [...(await findIdleJobs(root, before, () => jobsInUse(root))).keys()];
}

async function jobsInUse(root: Location): Promise<string[]> {
  const { pending, aborted } = await new Journal(root).head();
  return [...aborted, ...(pending ? [pending] : [])].map(({ job }) => job);
}

/** Forgets the idempotency keys committed up to `before`, by the store's clock, and counts them. */
export function sweepKeys(root: Location, before: number): Promise<number> {
  return sweepFolder(root, keysFolder(root), ({ modifiedAt }) => modifiedAt <= before);
}

/** Removes the files of remembered deletes that dead jobs have left. A younger one may be a running job's. */
export async function sweepDeletes(root: Location, head: State, now: number): Promise<void> {
  const digits = head.deletes?.[MARKER_NAME];
  const newest = digits === undefined ? undefined : BigInt(digits);
  const unused = await findUnusedDeleteFiles(root, now - DEFAULT_OLDER_THAN, newest);
  await removeDataFiles({ root }, pathsOf(unused));
}

/** The first commit of each day clears what dead jobs have left. `lastWrite` is the time of the record before it. */
export async function sweepOnceADay({ root, head }: Lease, lastWrite: number): Promise<void> {
  const now = head.writtenAt;
  if (lastWrite === 0 || Math.floor(lastWrite / DAY) === Math.floor(now / DAY)) return;
  await together(
    () => sweepJobs(root, now - DEFAULT_OLDER_THAN),
    () => sweepChanges(root, now),
    () => sweepDeletes(root, head, now),
  );
}

import type { Location } from '../../core/location.ts';
import type { BaseVersion, JobMode } from './job.ts';
import { Journal } from './journal.ts';
import { findRoot, requireFolder } from './root.ts';
import { decidedJobs, offsetsOf, RECENT_JOBS } from './state.ts';

/** A job that committed or was rolled back. One that failed or skipped before it began to publish leaves none. */
export interface HistoryEntry {
  /** The job's id, which is also in the name of each file that it wrote. */
  readonly job: string;
  /** Whether its rows entered the dataset. */
  readonly outcome: 'committed' | 'aborted';
  /** The version that it committed. A job that was rolled back, or that lakesink 0.1 ran, has none. */
  readonly version?: number;
  /** When it began to publish, by its writer's clock. */
  readonly time: Date;
  /** Its write mode, or `'replaceWhere'` or `'compact'`. */
  readonly mode: JobMode;
  /** How many rows it wrote. */
  readonly rows: number;
  /** How many files it wrote. */
  readonly files: number;
  /** Whether it replaced any files. */
  readonly removed: boolean;
}

/** The last 100 jobs, newest first. */
export async function history(folder: Location): Promise<HistoryEntry[]> {
  const head = await new Journal(await findRoot(folder)).head();
  if (head.number === 0) await requireFolder(folder);

  return decidedJobs(head)
    .slice(-RECENT_JOBS)
    .map((entry) => ({ ...entry, time: new Date(entry.time) }))
    .reverse();
}

/** The version that the dataset is at now: 0 before its first commit. */
export async function currentVersion(folder: Location): Promise<BaseVersion> {
  const { version, dataset } = await new Journal(await findRoot(folder)).head();
  return { version, dataset };
}

/** The last committed offset of each stream. A dataset that does not exist yet has none. */
export async function offsets(folder: Location): Promise<Map<string, bigint>> {
  return offsetsOf(await new Journal(await findRoot(folder)).head());
}

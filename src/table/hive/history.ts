import { mapInParallel } from '../../core/async.ts';
import { findRoot } from '../../files/nesting.ts';
import { listStagingJobs, withStagingJobs } from '../commit/staging-jobs.ts';
import { requireFolder } from '../errors.ts';
import type { HistoryEntry } from '../history.ts';
import type { Folder } from './folder.ts';
import { type Head, Journal } from './journal.ts';
import { hasEnded } from './markers.ts';
import { decidedJobs, type EndedJob, RECENT_JOBS } from './state.ts';

const JOBS_AT_ONCE = 16;

/** The jobs in progress and the last that ended, newest first. One record holds them all, whatever the limit. */
export async function readHistory(folder: Folder, limit?: number): Promise<HistoryEntry[]> {
  const root = await findRoot(folder.root);
  const listed = await listStagingJobs(root);
  const head = await new Journal(root).head();
  if (head.number === 0) await requireFolder(folder.root);

  const isRecorded = await mapInParallel(
    listed,
    JOBS_AT_ONCE,
    async ({ job }) => job === head.pending?.job || hasEnded({ ...folder, root }, head, job),
  );
  const ended = decidedJobs(head).slice(-RECENT_JOBS).map(endedEntry).reverse();
  return withStagingJobs(
    [...publishingEntry(head), ...ended],
    listed.filter((_, index) => !isRecorded[index]),
  ).slice(0, limit);
}

function endedEntry({ sourceRows, ...job }: EndedJob): HistoryEntry {
  const keptEveryRow = !job.removed || job.mode === 'compact' || job.mode === 'alter';
  return {
    ...job,
    rows: sourceRows ?? job.rows,
    time: new Date(job.time),
    ...(keptEveryRow && { deleted: 0 }),
  };
}

/** The holder of the commit lease writes a record with each heartbeat, so the head's time is its last sign of life. */
function publishingEntry({ pending, writtenAt }: Head): HistoryEntry[] {
  if (pending?.phase !== 'publishing' || pending.mode === 'repair') return [];
  const { job, phase, mode, files, removed, rejected, userMetadata } = pending;
  const rows = pending.sourceRows ?? pending.rows;
  const time = new Date(pending.time);
  const lastActive = new Date(writtenAt || time);
  return [
    { job, outcome: 'running', phase, time, lastActive, mode, rows, files, removed, rejected, userMetadata },
  ];
}

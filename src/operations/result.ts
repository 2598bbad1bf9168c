import { relativeTo } from '../core/path.ts';
import type { Job, Outcome, SkipReason } from '../table/hive/job.ts';
import type { StagedPart } from '../writer/part-file.ts';

/** What a job did. Every row of its source is counted in one of `rows`, `duplicates` and `rejected`. */
export interface WriteResult {
  /** Whether the job changed the dataset. */
  status: 'committed' | 'skipped' | 'dry-run';
  /** Why a skipped job was: its `idempotencyKey`, the mode `'ignore'`, or nothing to compact. */
  skipped?: SkipReason;
  /** The job's id, as `history` and the names of its files show it. */
  jobId: string;
  /** The version that the job committed. If it committed nothing, the version that it found. */
  version: number;
  /** How long the call took, in milliseconds. */
  durationMs: number;
  /** The rows written. */
  rows: number;
  /** The size of the files written. */
  bytes: number;
  /** The files written, with paths relative to the dataset. */
  files: { path: string; rows: number; bytes: number }[];
  /** The files deleted. */
  replaced: { path: string; bytes: number }[];
  /** The rows dropped because `offsets` had committed them before. */
  duplicates: number;
  /** The rows sent to `deadLetter`. */
  rejected: number;
  /** What needs attention although the job succeeded, such as a folder that needs `repair`. */
  warnings: string[];
}

export function skipped(job: Job, reason: SkipReason, version: number): WriteResult {
  return resultOf(job, { status: 'skipped', skipped: reason, version, replaced: [], warnings: [] }, []);
}

export function sumOf<Item>(items: readonly Item[], count: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + count(item), 0);
}

export function resultOf(
  { id, root, startedAt }: Job,
  { status, skipped, version, replaced, warnings }: Outcome,
  staged: readonly StagedPart[],
  counts = { duplicates: 0, rejected: 0 },
): WriteResult {
  const files = (skipped ? [] : staged)
    .map(({ target, rows, size }) => ({ path: relativeTo(root.path, target), rows, bytes: size }))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
  return {
    status,
    ...(skipped && { skipped }),
    jobId: id,
    version,
    durationMs: Math.round(performance.now() - startedAt),
    rows: sumOf(files, (file) => file.rows),
    bytes: sumOf(files, (file) => file.bytes),
    files,
    replaced,
    duplicates: skipped ? 0 : counts.duplicates,
    rejected: skipped ? 0 : counts.rejected,
    warnings,
  };
}

import type { Outcome } from '../commit/job.ts';
import type { Location } from '../core/location.ts';
import { relativeTo } from '../core/path.ts';
import type { StagedPart } from '../write/part-file.ts';

/** What a job did. Every row of its source is counted in one of `rows`, `duplicates` and `rejected`. */
export interface WriteResult {
  /** `'skipped'` comes from the mode `'ignore'`, an `idempotencyKey`, or nothing to compact. */
  status: 'committed' | 'skipped' | 'dry-run';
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

export function skipped(): WriteResult {
  return {
    status: 'skipped',
    rows: 0,
    bytes: 0,
    files: [],
    replaced: [],
    duplicates: 0,
    rejected: 0,
    warnings: [],
  };
}

export function sumOf<Item>(items: readonly Item[], count: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + count(item), 0);
}

export function resultOf(
  root: Location,
  outcome: Outcome,
  staged: readonly StagedPart[],
  { duplicates = 0, rejected = 0 } = {},
): WriteResult {
  if (outcome.status === 'skipped') return skipped();

  const files = staged
    .map(({ target, rows, size }) => ({ path: relativeTo(root.path, target), rows, bytes: size }))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
  const { status, replaced, warnings } = outcome;
  const rows = sumOf(files, (file) => file.rows);
  return {
    status,
    rows,
    bytes: sumOf(files, (file) => file.bytes),
    files,
    replaced,
    duplicates,
    rejected,
    warnings,
  };
}

// Chooses the files that a compaction rewrites.
//
// Files are merged by size: one that is much larger than all the smaller ones together stays as it is. A row's file then
// grows by at least half with each rewrite, and a partition keeps about a dozen small files at most.

import { quote } from '../core/error.ts';
import type { DataFile, ScanTasks } from '../files/scan-plan.ts';
import type { TableMetadata, TableSpec } from '../table/metadata/metadata.ts';
import { columnAtRisk, groupByOutput } from './rewrite.ts';

/** A file above this share of its limit, in bytes or in rows, is not worth merging. */
const SMALL_FILE_SHARE = 0.75;

/** A file stays if it is more than this many times as large as the smaller ones together. */
const MAX_SIZE_RATIO = 2;

/** Up to this size a file costs more to open than to copy, so it is merged with any other. */
const TINY_FILE_BYTES = 64 * 1024;

/** A file is rewritten, whatever its size, once a deletion vector deletes more than this share of its rows. Spark does the same. */
const MAX_DELETED_SHARE = 0.05;

export interface CompactionPolicy {
  readonly maxFileSize: number;
  /** Whether a file is not worth merging, although it is below that size. */
  readonly isFull?: (file: DataFile) => boolean;
  /** Files to rewrite in any case, by path. */
  readonly overdue?: ReadonlySet<string>;
}

export interface CompactionPlan {
  /** The files of a group share a partition and a bucket. */
  readonly groups: DataFile[][];
  readonly warnings: string[];
}

export function isSmall(size: number, limit: number): boolean {
  return size < limit * SMALL_FILE_SHARE;
}

export function planCompaction(
  spec: TableSpec,
  tasks: ScanTasks,
  metadata: TableMetadata,
  candidates: readonly DataFile[],
  policy: CompactionPolicy,
): CompactionPlan {
  const choose = (files: readonly DataFile[]): DataFile[][] =>
    groupByOutput(metadata, files)
      .map((group) => worthRewriting(tasks, group, policy))
      .filter((group) => group.length > 0);
  const isSafe = (file: DataFile): boolean => columnAtRisk(spec, tasks, metadata, file) === undefined;

  const groups = choose(candidates);
  const theirs = groups.flat().find((file) => !isSafe(file));
  if (!theirs) return { groups, warnings: [] };

  const warning =
    `Files that another tool wrote, such as ${quote(theirs.path)}, stay as they are, since merging could change their ` +
    `types. To merge them, declare every column in schema, such as ${quote(columnAtRisk(spec, tasks, metadata, theirs))}.`;
  return { groups: choose(candidates.filter(isSafe)), warnings: [warning] };
}

/** Those of one partition's and bucket's files, in their order. */
function worthRewriting(
  tasks: ScanTasks,
  files: readonly DataFile[],
  { maxFileSize, isFull, overdue }: CompactionPolicy,
): DataFile[] {
  const sized = files.map((file) => {
    const deleted = deletedShare(tasks, file);
    const isDue = deleted > MAX_DELETED_SHARE || (overdue?.has(file.path) ?? false);
    return { file, bytes: file.size * (1 - deleted), isDue };
  });

  const small = sized
    .filter(({ file, bytes }) => isSmall(bytes, maxFileSize) && !isFull?.(file))
    .sort((a, b) => a.bytes - b.bytes);
  let total = small.reduce((sum, { bytes }) => sum + bytes, 0);
  for (let largest = small.at(-1); largest; largest = small.at(-1)) {
    total -= largest.bytes;
    if (largest.isDue || largest.bytes <= Math.max(TINY_FILE_BYTES, MAX_SIZE_RATIO * total)) break;
    small.pop();
  }

  const merged = new Set(small.length > 1 ? small : []);
  return sized.filter((entry) => entry.isDue || merged.has(entry)).map(({ file }) => file);
}

/** It is 0 if the file's rows have not been counted. */
function deletedShare(tasks: ScanTasks, file: DataFile): number {
  if (file.rows === undefined) return 0;
  const deleted = tasks.taskFor(file).deletedRows?.count ?? 0;
  return deleted && deleted / (deleted + file.rows);
}

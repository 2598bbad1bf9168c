import { checkOptions, OBJECT, type Rules } from '../core/options.ts';
import { notFound } from '../files/open-file.ts';
import type { DataFile } from '../files/scan-plan.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import type { Schema } from '../schema/types.ts';
import type { TableMetadata } from '../table/metadata/metadata.ts';
import { checkSameOrder } from '../table/metadata/sort-order.ts';
import type { TableRef } from '../table/open.ts';
import type { MoveResult } from '../table/upkeep.ts';
import type { WriteLimits } from '../writer/file-set.ts';
import { adoptFolder, metadataOf } from './adopt.ts';
import { type CompactionPlan, planCompaction } from './compaction-plan.ts';
import { Job, type WriteResult } from './job.ts';
import { mergeAndCommit } from './merge-files.ts';
import { limitsOf } from './request.ts';
import { REWRITE_RULES, type RewriteOptions } from './rewrite.ts';

/** The options of `compact`. */
export interface CompactOptions extends RewriteOptions {
  /** Conditions on partition columns, or a range of a time rule's source column. By default, every partition. */
  where?: Where;
}

const RULES: Rules<CompactOptions> = { where: OBJECT, ...REWRITE_RULES };

/** A compaction as `maintain` and sinks ask for it. */
export interface CompactRequest extends Pick<CompactOptions, 'where' | 'userMetadata' | 'dryRun' | 'signal'> {
  readonly limits: WriteLimits;
  /** Whether a file is not worth merging, although it is below `maxFileSize`. */
  readonly isFull?: (file: DataFile) => boolean;
  /** Whether a file may be rewritten. By default, every file may. */
  readonly selects?: (file: DataFile) => boolean;
  /** Files to rewrite whatever their size, by path. */
  readonly overdue?: ReadonlySet<string>;
}

export async function compact(ref: TableRef, options: CompactOptions): Promise<WriteResult> {
  checkOptions('compact()', options, RULES);
  return compactFiles(ref, { ...options, limits: limitsOf(options) });
}

export async function compactFiles(ref: TableRef, request: CompactRequest): Promise<WriteResult> {
  const { where = {}, selects = () => true, limits, isFull, overdue, userMetadata, dryRun, signal } = request;
  const policy = { maxFileSize: limits.maxFileSize, isFull, overdue };

  // Files with no rows may be merged into none.
  const { job, state } = await Job.begin(ref, {
    mode: 'compact',
    allowEmpty: true,
    userMetadata,
    dryRun,
    signal,
  });
  const known = state.metadata?.columns.length ? state.metadata : await adoptFolder(job);
  const filter = known && compileWhere(where, timeSources(known), known.partitions, 'where');

  const snapshot = await job.snapshot(where);
  if (!snapshot.exists) throw notFound(job.table.location);

  const metadata = await metadataOf(job, snapshot, known);
  if (metadata?.columns.length) checkSameOrder(ref.spec.sortBy, metadata.sortBy, ref.url);
  const selected = snapshot.files.filter(
    (file) => selects(file) && (!filter || filter.matchesPartition(file.partition)),
  );
  const plan = (candidates: readonly DataFile[]): CompactionPlan =>
    metadata
      ? planCompaction(ref.spec, snapshot, metadata, candidates, policy)
      : { groups: [], warnings: [] };
  const { groups, warnings } = plan(selected);

  // A Delta table moves the files whose paths engines spell differently. Those that are merged get new paths anyway.
  const merging = new Set(groups.flat());
  const paths = new Set(selected.filter((file) => !merging.has(file)).map(({ path }) => path));
  const moved = await job.table.moveFiles({ jobId: job.intent.jobId, paths, userMetadata, dryRun, signal });

  if (!metadata || merging.size === 0) {
    const result = await job.nothingToDo(moved?.version ?? snapshot.version, { warnings });
    return withMoved(result, moved, dryRun);
  }

  const regroup = (left: readonly DataFile[]): DataFile[][] => plan(left).groups;
  const merged = await mergeAndCommit(job, { snapshot, where, metadata, limits, groups, regroup, warnings });
  return withMoved(merged, moved, dryRun);
}

/** The columns that time rules are computed from. Only those and the partition columns can choose partitions. */
function timeSources({ columns, partitions }: TableMetadata): Schema {
  return columns.filter(({ name }) => partitions.some(({ rule }) => rule?.source === name));
}

function withMoved(merged: WriteResult, moved: MoveResult | undefined, dryRun?: boolean): WriteResult {
  if (!moved) return merged;
  const { skipped: _skipped, ...result } = merged;
  const files = [...moved.files, ...merged.files].sort((a, b) => (a.path < b.path ? -1 : 1));
  return {
    ...result,
    status: dryRun ? 'dry-run' : 'committed',
    rows: files.reduce((sum, { rows }) => sum + rows, 0),
    bytes: files.reduce((sum, { bytes }) => sum + bytes, 0),
    files,
    replaced: [...moved.replaced, ...merged.replaced],
    warnings: [...moved.warnings, ...merged.warnings],
  };
}

// The steps that an upsert, an update and a delete share. README.md in this folder explains them.

import { joinPath } from '../../core/path.ts';
import type { Filter, Where } from '../../filter/where.ts';
import { amongPartitions, type PartitionFilter } from '../../partition/values.ts';
import { checkSameTable } from '../../table/commit/conflicts.ts';
import { ReadConflict, WriteConflict } from '../../table/errors.ts';
import { hasSameMetadata, type TableMetadata } from '../../table/metadata/metadata.ts';
import type { Snapshot, TableVersion } from '../../table/snapshot.ts';
import type { Change, ChangeKind, RowCounts } from '../../table/transaction.ts';
import type { WriteLimits } from '../../writer/file-set.ts';
import type { Job, WriteResult } from '../job.ts';
import type { RowChanges } from './row-changes.ts';
import type { SearchedFiles } from './searched-files.ts';
import { ChangeStager } from './stage-changes.ts';
import { inTurn, type OutOfTurn } from './turns.ts';

/** A job is small if the files that it searches have at most these bytes, and its source at most these rows. */
const SMALL_JOB = { bytes: 256 * 1024, rows: 4096 };

/** What a job would do to one snapshot. */
export interface Edit extends RowChanges {
  readonly counts: RowCounts;
}

/** One operation's way to find rows, and what it puts in their place. */
export interface RowEditor {
  /** Every row that the job may change matches it, so it chooses the files to search in each snapshot. */
  readonly where: Where;
  readonly filter: Filter;
  readonly files: SearchedFiles;
  /** The metadata and the limits of the new files. */
  readonly metadata: TableMetadata;
  readonly limits: WriteLimits;
  /** How many rows the job's source has, if there is one. */
  readonly sourceRows?: number;
  /** The version after which no other job may have changed the job's rows, if there is one. */
  readonly base: TableVersion | undefined;
  /** The edit for the snapshot that `files` is at. It may be called again after they have moved on. */
  findEdit(outOfTurn: OutOfTurn): Promise<Edit>;
  /**
   * Whether the edit may be what it is because a row has gone since `base`. Nothing tells where that row was, so a
   * change in any partition that was searched then fails the job.
   */
  mayDependOnAbsentRows(edit: Edit, base: TableVersion): Promise<boolean>;
  /** Commits the edit that was found last, whose files are staged. */
  commit(change: Change, counts: RowCounts): Promise<WriteResult>;
}

/** Finds, stages and commits an edit. After a conflict it catches up with the table, and repeats only what that affects. */
export function editRows(job: Job, editor: RowEditor): Promise<WriteResult> {
  const { where, filter, files, metadata, limits, base } = editor;
  const stager = new ChangeStager(job, files, metadata, limits);
  // A plain append counts as coming after the job. With a base version it conflicts, since it may add one of the job's keys.
  const conflictsWith: ChangeKind[] = base ? ['appended', 'changed', 'removed'] : ['changed', 'removed'];

  async function catchUp(): Promise<void> {
    const snapshot = await job.snapshot(where);
    if (hasSameColumns(files.snapshot, snapshot)) return files.follow(snapshot);
    throw new ReadConflict(
      { what: 'table', names: [] },
      `Another job changed the columns of ${job.ref.url} while this one ran. Nothing was changed. Try again.`,
    );
  }

  async function stage(outOfTurn: OutOfTurn): Promise<{ change: Change; counts: RowCounts }> {
    const edit = await editor.findEdit(outOfTurn);
    if (base) await checkUnchanged(job, editor, edit, base);

    const { version, tableId } = files.snapshot;
    const readSet = { base: { version, tableId }, partitions: filter.matchesPartition, conflictsWith };
    return { change: { ...(await stager.stage(edit)), metadata, readSet }, counts: edit.counts };
  }

  const { signal } = job.intent;
  return job.outlastConflicts(catchUp, async () => {
    const { change, counts } = await job.run(() =>
      needsTurn(editor) ? inTurn(signal, stage) : stage((step) => step()),
    );
    return editor.commit(change, counts);
  });
}

/** A job with its own `maxMemory` never waits, and nor does a small one, which would gain nothing. */
function needsTurn({ limits, files, sourceRows = 0 }: RowEditor): boolean {
  const bytes = files.all.reduce((sum, { file }) => sum + file.size, 0);
  return limits.sharesMemory === true && (bytes > SMALL_JOB.bytes || sourceRows > SMALL_JOB.rows);
}

function hasSameColumns(a: Snapshot, b: Snapshot): boolean {
  if (a.tableId !== b.tableId) return false;
  return a.metadata && b.metadata ? hasSameMetadata(a.metadata, b.metadata) : a.metadata === b.metadata;
}

/** The guard against lost updates. A table records its changes by partition, so any change in one counts. */
async function checkUnchanged(job: Job, editor: RowEditor, edit: Edit, base: TableVersion): Promise<void> {
  const { url } = job.ref;
  const { snapshot } = editor.files;
  checkSameTable(url, base, snapshot);
  if (snapshot.version === base.version) return;

  const partitions = (await editor.mayDependOnAbsentRows(edit, base))
    ? editor.filter.matchesPartition
    : touchedPartitions(editor.metadata, edit);
  const head = await job.table.state();
  const found = await head.findChange({ after: base.version, kinds: ['appended', 'changed'], partitions });
  if (!found) return;

  const cause =
    found === 'unknown'
      ? `The history of ${url} no longer tells what has changed since version ${base.version}`
      : `Another job changed rows in ${joinPath(url, found.folder)} after version ${base.version}`;
  throw new WriteConflict(
    `${cause}, so this ${job.intent.mode} might undo other work. update() with no ifUnchangedSince changes rows ` +
      'safely beside other jobs.',
  );
}

function touchedPartitions(
  { partitions }: TableMetadata,
  { removeFiles, deleteRows, newRows }: RowChanges,
): PartitionFilter {
  const destinations = newRows.flatMap((rows) =>
    rows.destinations.filter((_, index) => rows.signatures[index] !== undefined),
  );
  const touched = [...removeFiles, ...deleteRows.map(({ file }) => file), ...destinations];
  return amongPartitions(
    partitions,
    touched.map(({ partition }) => partition),
  );
}

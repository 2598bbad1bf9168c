import { columnOf } from '../../batch/batch.ts';
import { recordOf } from '../../batch/check-rows.ts';
import { nullInRequired } from '../../batch/problems.ts';
import { rejectRow, type ScanRequest } from '../../batch/source.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { digestOf } from '../../files/row-set.ts';
import { compileWhere, type Where } from '../../filter/where.ts';
import { isNested, sameType, typesByName } from '../../schema/types.ts';
import { WriteConflict } from '../../table/errors.ts';
import { evolveMetadata, metadataAfterCommit } from '../../table/metadata/evolve.ts';
import { allColumns, type TableMetadata } from '../../table/metadata/metadata.ts';
import type { TableVersion } from '../../table/snapshot.ts';
import type { Change, RowCounts } from '../../table/transaction.ts';
import type { RowMarks } from '../../writer/row-marks.ts';
import type { Task } from '../../writer/task.ts';
import { metadataOf } from '../adopt.ts';
import { type Edit, editRows } from '../edit/edit-rows.ts';
import { SearchedFiles } from '../edit/searched-files.ts';
import { Job, type JobReport, NO_ROWS, type WriteResult } from '../job.ts';
import type { ChangeSet } from './change-set.ts';
import { KeyRange } from './key-range.ts';
import { mayHaveRemovedKeys, ownVersionIn } from './lost-updates.ts';
import { UpsertSearch } from './upsert-search.ts';

/** Applies a spilled source to the newest version. `task` has read it, and `change` has no files yet. */
export async function commitUpsert(
  first: Job,
  begunAt: TableVersion,
  changes: ChangeSet,
  task: Task,
  change: Change,
  { warnings = [], rejected = 0, ...report }: JobReport,
): Promise<WriteResult> {
  const { key, missingRows } = changes.options;
  const predicate = key.map((name) => `target.${name} = source.${name}`).join(' AND ');
  const upsertKey = key.join(',');
  const rejectIncomplete = incompleteRowRejecter(changes, task);

  async function commit(
    job: Job,
    staged: Partial<Change>,
    counts: RowCounts,
    search?: UpsertSearch,
  ): Promise<WriteResult> {
    const incomplete = search?.verdict.rejected;
    const own = await job.run(async () => {
      if (incomplete) await rejectIncomplete(incomplete);
      await task.finish();
      return (await search?.markers()) ?? [];
    });

    const sourceRows = changes.rows - (incomplete?.total ?? 0);
    const markers = [...(change.markers ?? []), ...own];
    return job.commit(
      { ...change, ...staged, markers, summary: { ...counts, predicate, upsertKey, sourceRows } },
      {
        ...report,
        rejected: rejected + (incomplete?.total ?? 0),
        warnings: [...warnings, ...changes.warnings, ...(search?.warnings ?? [])],
      },
    );
  }

  async function attempt(job: Job): Promise<WriteResult> {
    const search =
      changes.rows > 0 || missingRows ? await job.run(() => openSearch(job, changes)) : undefined;
    if (!search) return commit(job, {}, NO_ROWS);

    const { where, filter, files, metadata } = search.table;
    try {
      return await editRows(job, {
        where,
        filter,
        files,
        metadata,
        limits: { ...changes.limits, maxMemory: Math.ceil(changes.limits.maxMemory * 0.75) },
        sourceRows: changes.rows,
        base: job.intent.base ?? ownVersionIn(changes.tables, job, [begunAt, files.snapshot]),
        findEdit: async () => checkNotEmptying(job, changes, await search.findEdit()),
        // A key that the job inserts may be one that another job has deleted, in a partition that is not known.
        mayDependOnAbsentRows: async ({ counts }, base) =>
          missingRows !== undefined ||
          (counts.inserted > 0 && (await mayHaveRemovedKeys(job, upsertKey, base, files.snapshot))),
        commit: (staged, counts) => commit(job, staged, counts, search),
      });
    } finally {
      await search.clear();
    }
  }

  // The spilled source and its dead letters must outlive an attempt that is aborted.
  first.release(changes);
  first.release(task);
  try {
    return await Job.changeRows(first.ref, first, attempt);
  } finally {
    await Promise.all([changes.abort(), task.abort()]);
  }
}

/** Gives nothing if neither the source nor the table has a row. */
async function openSearch(job: Job, changes: ChangeSet): Promise<UpsertSearch | undefined> {
  const where = await searchConditions(changes);
  const snapshot = await job.snapshot(where);
  const current = await metadataOf(job, snapshot, changes.evolution.current);
  const metadata = metadataFor(job, current, changes);
  if (metadata.columns.length === 0 && changes.rows === 0) return undefined;

  const searchedBy = metadata.columns.length > 0 ? metadata : changes.spilledMetadata;
  // A table that this job creates has no partition columns yet, and `within` may name them.
  const { partitions } = snapshot.partitions.length > 0 ? snapshot : searchedBy;
  const filter = compileWhere(where, searchedBy.columns, partitions, 'within');
  const files = new SearchedFiles(job, snapshot, searchedBy);
  return job.track(new UpsertSearch(job, changes, { where, filter, files, metadata, searchedBy }));
}

/** What a stored row of one of the source's keys must match. A table that had no columns is searched whole. */
async function searchConditions(changes: ChangeSet): Promise<Where> {
  const { key, within = {}, missingRows } = changes.options;
  if (missingRows) return within;
  if (!changes.evolution.current?.columns.length) return {};

  const columns = allColumns(changes.spilledMetadata).filter(({ name }) => key.includes(name));
  const ranges = columns.map(() => new KeyRange());
  for await (const batch of changes.spilledAs(columns)) {
    for (const [index, range] of ranges.entries()) range.add(batch.columns[index], batch.length);
  }
  // Every source row is inside `within`, so where both name a column, the key's condition is enough.
  const conditions = columns.map(({ name }, index) => [name, ranges[index].condition]);
  return { ...within, ...Object.fromEntries(conditions) };
}

/** The metadata for this attempt's files. Other jobs may have added columns, which the copied rows must keep. */
function metadataFor(job: Job, current: TableMetadata | undefined, changes: ChangeSet): TableMetadata {
  const { evolution, metadata: own } = changes;
  const { url, current: before } = evolution;

  const types = typesByName(current ? allColumns(current) : []);
  for (const { name, type } of before?.columns.length ? allColumns(before) : []) {
    const now = types.get(name);
    if (now && (isNested(now) || sameType(now, type))) continue;
    throw new WriteConflict(
      `While this job ran, another removed column ${quote(name)} of ${url} or changed its type.`,
    );
  }
  // This throws if the spilled rows no longer suit the table.
  metadataAfterCommit(url, current, job.intent, own);

  const hasRows = own.columns.length > 0;
  return evolveMetadata(
    { ...evolution, current, rules: job.transaction.rules },
    { schema: hasRows ? allColumns(own) : [], hasRows },
  );
}

/** A source that gives no rows is more often broken than meant to empty a table. */
function checkNotEmptying({ ref }: Job, { rows, options }: ChangeSet, edit: Edit): Edit {
  if (rows > 0 || options.allowEmpty || edit.counts.deleted === 0) return edit;
  throw new LakesinkError(
    'UNSAFE_OVERWRITE',
    `This job has no rows, so missingRows would delete ${edit.counts.deleted} in ${ref.url}. Nothing was changed. ` +
      'If that is meant, set allowEmpty.',
    { option: 'allowEmpty' },
  );
}

/**
 * A row that lacks a `not null` column is a bad row only if its key has no row that gives the value, which the search
 * finds out. The function rejects such rows, unless an earlier attempt has rejected the same ones.
 */
function incompleteRowRejecter(changes: ChangeSet, { deadLetters }: Task): (rows: RowMarks) => Promise<void> {
  const request: ScanRequest = { reject: deadLetters && ((rejection) => deadLetters.add(rejection)) };
  let lastDigest: string | undefined;

  return async (rows) => {
    const digest = rows.total > 0 ? await digestOf(changes.setsOf(rows)) : lastDigest;
    if (digest === lastDigest) return;
    lastDigest = digest;

    for await (const batch of changes.marked(rows, allColumns(changes.spilledMetadata))) {
      for (let row = 0; row < batch.length; row++) {
        const column = changes.required.find((name) => columnOf(batch, name).nulls[row] === 1) as string;
        const problem = nullInRequired(request, column);
        rejectRow(request, { ...problem, position: batch.positionOf(row), record: recordOf(batch, row) });
      }
      await deadLetters?.drain();
    }
  };
}

// What an update and a delete share: they change the rows that match a `where`.

import type { Rules } from '../../core/options.ts';
import { phase } from '../../core/telemetry.ts';
import { notFound } from '../../files/open-file.ts';
import { compileWhere, type Filter, type Where } from '../../filter/where.ts';
import { type TableMetadata, withDeclaredTypes } from '../../table/metadata/metadata.ts';
import type { TableRef } from '../../table/open.ts';
import type { Change, RowCounts } from '../../table/transaction.ts';
import { RowMarks } from '../../writer/row-marks.ts';
import { metadataOf } from '../adopt.ts';
import { Job, type WriteResult } from '../job.ts';
import { JOB_RULES, type JobOptions } from '../options.ts';
import { type Limits, limitsOf } from '../request.ts';
import { REWRITE_RULES, type RewriteOptions } from '../rewrite.ts';
import { editRows, type RowEditor } from './edit-rows.ts';
import { SearchedFiles } from './searched-files.ts';

/** The options of `update` and `delete`. */
export interface EditOptions
  extends RewriteOptions,
    Pick<JobOptions, 'ifUnchangedSince' | 'idempotencyKey'> {}

export const EDIT_RULES: Rules<EditOptions> = {
  ...REWRITE_RULES,
  ifUnchangedSince: JOB_RULES.ifUnchangedSince,
  idempotencyKey: JOB_RULES.idempotencyKey,
};

/** One job's search for the rows that match. */
export interface Search {
  readonly job: Job;
  readonly metadata: TableMetadata;
  readonly limits: Limits;
  readonly filter: Filter;
  readonly files: SearchedFiles;
  /**
   * Searches the files that are new to the job. `matches` has the rows found in every file so far, and `count` counts
   * those in the files that are still in the table.
   */
  findMatches(): Promise<{ matches: RowMarks; count: number }>;
  /** Lets this process's later jobs on the table begin before this one has ended. */
  leaveQueue(): void;
}

/** Turns the matches of a search into an edit. `close` frees the memory and the temp files that it holds. */
export interface MatchEditor extends Pick<RowEditor, 'findEdit'> {
  close?(): Promise<void>;
}

export function editWhere(
  ref: TableRef,
  mode: 'update' | 'delete',
  where: Where,
  options: EditOptions,
  openEditor: (search: Search) => MatchEditor,
): Promise<WriteResult> {
  const { ifUnchangedSince, idempotencyKey, userMetadata, dryRun, signal } = options;
  const replaces = ifUnchangedSince === undefined ? undefined : { ifUnchangedSince };
  const request = { mode, replaces, allowEmpty: true, idempotencyKey, userMetadata, dryRun, signal };
  return Job.changeRows(ref, request, (job, leaveQueue) =>
    attempt(job, where, limitsOf(options), (search) => openEditor({ ...search, leaveQueue })),
  );
}

async function attempt(
  job: Job,
  where: Where,
  limits: Limits,
  openEditor: (search: Omit<Search, 'leaveQueue'>) => MatchEditor,
): Promise<WriteResult> {
  const snapshot = await job.snapshot(where);
  if (!snapshot.exists) throw notFound(job.table.location);

  // Rows are found by the types that `read` would give them, and copied in the types that they have.
  const metadata = await metadataOf(job, snapshot);
  const asRead = withDeclaredTypes(metadata, job.ref.spec.types);
  if (!metadata || !asRead) return job.nothingToDo(snapshot.version);

  const filter = compileWhere(where, asRead.columns, snapshot.partitions, 'where');
  const files = new SearchedFiles(job, snapshot, asRead);
  const matches = new RowMarks(limits.maxMemory / 16);

  async function findMatches(): ReturnType<Search['findMatches']> {
    for await (const batch of files.scanNew(filter.rowColumns, filter)) {
      for (const row of filter.matchingRows(batch)) matches.mark(batch.place, batch.indexOf(row));
      await matches.spillIfFull();
    }
    files.noteFound(matches);
    return { matches, count: files.all.reduce((sum, { place }) => sum + matches.rowsIn(place).count, 0) };
  }

  async function commit(change: Change, counts: RowCounts): Promise<WriteResult> {
    if (!change.remove && !change.deleteRows?.length) {
      // An earlier attempt may have staged files.
      await job.abort();
      return job.nothingToDo(files.snapshot.version);
    }
    // The values may be what the user wants erased, so the history names only the columns.
    const predicate = `conditions on ${Object.keys(where).join(', ') || 'no column'}`;
    return job.commit({ ...change, summary: { ...counts, predicate } });
  }

  const editor = openEditor({
    job,
    metadata,
    limits,
    filter,
    files,
    findMatches: () => phase('search', findMatches),
  });
  try {
    return await editRows(job, {
      where,
      filter,
      files,
      metadata,
      limits,
      base: job.intent.base,
      findEdit: editor.findEdit,
      // The row that the job was meant for may have been deleted, or changed so that it no longer matches.
      mayDependOnAbsentRows: async ({ counts }) => counts.updated + counts.deleted === 0,
      commit,
    });
  } finally {
    await Promise.all([matches.clear(), editor.close?.()]);
  }
}

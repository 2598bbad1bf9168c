import { isDeepStrictEqual } from 'node:util';
import { quoteAll } from '../core/error.ts';
import { checkOptions, invalidOption, type Rules } from '../core/options.ts';
import { notFound } from '../files/open-file.ts';
import type { DataFile } from '../files/scan-plan.ts';
import { isRecord } from '../schema/datum.ts';
import { retryAfter } from '../table/commit/retry.ts';
import { alterDeletes, DeleteStore } from '../table/deletes.ts';
import { type Changed, ReadConflict } from '../table/errors.ts';
import type { Marker } from '../table/markers.ts';
import type { AlterPlan, SchemaChanges } from '../table/metadata/alteration.ts';
import { planAlteration } from '../table/metadata/alteration.ts';
import { hasSameMetadata } from '../table/metadata/metadata.ts';
import { SETTING_CHANGE_RULES, settingsOf } from '../table/metadata/settings.ts';
import { SORT_RULE } from '../table/metadata/sort-order.ts';
import type { TableRef } from '../table/open.ts';
import type { Snapshot } from '../table/snapshot.ts';
import type { Change } from '../table/transaction.ts';
import type { WriteLimits } from '../writer/file-set.ts';
import { metadataOf } from './adopt.ts';
import { alterFiles, concernsFiles } from './alter-files.ts';
import { Job, type WriteResult } from './job.ts';
import { limitsOf } from './request.ts';
import { REWRITE_RULES, type RewriteOptions } from './rewrite.ts';

/** The options of `alter`. */
export interface AlterOptions extends RewriteOptions {}

const isText = (value: unknown): boolean => typeof value === 'string';
const isTextByName = (value: unknown): boolean => isRecord(value) && Object.values(value).every(isText);

const CHANGE_RULES: Rules<SchemaChanges> = {
  add: { expected: "types by column, such as { unit: 'string' }", accepts: isTextByName },
  rename: { expected: "new names by column, such as { qty: 'quantity' }", accepts: isTextByName },
  drop: {
    expected: 'a list of column names',
    accepts: (value) => Array.isArray(value) && value.every(isText),
  },
  types: { expected: "types by column, such as { price: 'double' }", accepts: isTextByName },
  sortBy: SORT_RULE,
  ...SETTING_CHANGE_RULES,
};

/** After a lost commit, as on a table with no lock, an alter spends this many more rounds looking for a gap between appends. */
const ROUNDS_TO_FIND_GAP = 20;

/** A lost commit wastes no work, so an alter tries more often than other jobs do. */
const MAX_COMMITS = 100;

export async function alter(
  ref: TableRef,
  changes: SchemaChanges,
  options: AlterOptions,
): Promise<WriteResult> {
  checkOptions('alter()', changes, CHANGE_RULES);
  checkOptions('alter()', options, REWRITE_RULES);
  if (!changesColumns(changes) && !settingsOf(changes))
    throw invalidOption(
      'alter needs a column in one of add, rename, drop, types and sortBy, or a property or a comment.',
    );

  const { userMetadata, dryRun, signal } = options;
  const request = { mode: 'alter', allowEmpty: true, userMetadata, dryRun, signal } as const;
  const advice =
    'This alter must cover every file. Stop the other writers and any compaction, and try again.';
  return Job.changeRows(ref, request, (job) => attempt(job, changes, options), advice);
}

function changesColumns({ add, rename, drop, types, sortBy }: SchemaChanges): boolean {
  return (
    sortBy !== undefined || [add, rename, drop, types].some((given) => Object.keys(given ?? {}).length > 0)
  );
}

async function attempt(job: Job, changes: SchemaChanges, options: AlterOptions): Promise<WriteResult> {
  const snapshot = await job.snapshot();
  const settings = settingsOf(changes);
  const effect = snapshot.exists && settings ? await job.table.effectOf(settings, options.signal) : undefined;
  const from = await metadataOf(job, snapshot);
  if (!snapshot.exists || !from || (from.columns.length === 0 && changesColumns(changes)))
    throw notFound(job.table.location, 'dataset with columns');

  const plan = planAlteration(from, changes, job.transaction.rules);
  const keepsColumns = hasSameMetadata(from, { ...plan.metadata, settings: undefined });
  if (keepsColumns && !effect?.changesTable) return job.nothingToDo(snapshot.version);

  const report = { warnings: [...warningsOf(plan), ...(effect?.warnings ?? [])] };
  async function changeWith(files: FileChange): Promise<Change> {
    return { ...files, metadata: plan.metadata, alters: plan, markers: await followWithDeletes(job, plan) };
  }
  if (!concernsFiles(plan)) return job.commit(await job.run(() => changeWith({ add: [] })), report);

  // A table's features forbid a change whether or not any file has the column.
  job.transaction.checkRewrite([]);
  const files = new AlteredFiles(job, plan, limitsOf(options));

  async function catchUpAndCommit(conflict?: Changed): Promise<WriteResult> {
    await job.run(async () =>
      conflict ? files.catchUp(await job.snapshot(), ROUNDS_TO_FIND_GAP) : files.catchUp(snapshot, 1),
    );
    return job.commitExclusively(async () => changeWith(await files.finish()), report);
  }
  return retryAfter(['rows'], options.signal, catchUpAndCommit, MAX_COMMITS);
}

async function followWithDeletes({ transaction, table, intent }: Job, plan: AlterPlan): Promise<Marker[]> {
  if (intent.dryRun || plan.renamed.size + plan.dropped.size === 0) return [];
  return alterDeletes(new DeleteStore(transaction.root, table), (await table.state()).markers, plan);
}

type FileChange = Pick<Change, 'add' | 'remove' | 'readSet'>;

/** Alters each of a table's files once, while other jobs go on appending. */
class AlteredFiles {
  readonly #job: Job;
  readonly #plan: AlterPlan;
  readonly #limits: WriteLimits;
  /** The files that have been rewritten or checked, by path. */
  readonly #covered = new Map<string, DataFile>();
  readonly #rounds: Awaited<ReturnType<typeof alterFiles>>[] = [];

  constructor(job: Job, plan: AlterPlan, limits: WriteLimits) {
    this.#job = job;
    this.#plan = plan;
    this.#limits = limits;
  }

  /**
   * Covers a snapshot, and then in further rounds the files that came meanwhile. It stops when a round finds none, or
   * when `maxSetbacks` rounds have each found no fewer than the round before.
   */
  async catchUp(snapshot: Snapshot, maxSetbacks: number): Promise<void> {
    let count = await this.#cover(snapshot);
    for (let setbacks = 0; count > 0 && setbacks < maxSetbacks; ) {
      const before = count;
      count = await this.#cover(await this.#job.snapshot());
      if (count >= before) setbacks++;
    }
  }

  /** Covers the newest version, and gives the change for the commit that follows it. */
  async finish(): Promise<FileChange> {
    const snapshot = await this.#job.snapshot();
    await this.#cover(snapshot);

    const files = this.#rounds.flatMap(({ replaced }) => replaced);
    const base = { version: snapshot.version, tableId: snapshot.tableId };
    return {
      add: this.#rounds.flatMap(({ staged }) => staged),
      remove: files.length > 0 ? { files } : undefined,
      readSet: { base, partitions: () => true, conflictsWith: ['appended', 'changed', 'removed'] },
    };
  }

  /** Alters the snapshot's new files, and counts them. Throws if the work so far no longer suits the table. */
  async #cover(snapshot: Snapshot): Promise<number> {
    const job = this.#job;
    const plan = this.#plan;
    const covered = this.#covered;
    const files = snapshot.files.filter((file) => !isDeepStrictEqual(file, covered.get(file.path)));
    const hasLostFiles = snapshot.files.length - files.length < covered.size;
    const hasOtherSchema =
      snapshot.metadata?.columns.length && !hasSameMetadata(snapshot.metadata, plan.from);
    if (hasLostFiles || hasOtherSchema) {
      throw new ReadConflict(
        { what: 'table', names: [] },
        `Another job replaced files or changed the columns of ${job.ref.url} during this alter. Nothing was changed. Try again.`,
      );
    }
    if (files.length === 0) return 0;

    this.#rounds.push(await alterFiles(job, plan, { ...snapshot, files }, this.#limits, this.#rounds.length));
    for (const file of files) covered.set(file.path, file);
    return files.length;
  }
}

function warningsOf({ isMapped, dropped }: AlterPlan): string[] {
  if (!isMapped || dropped.size === 0) return [];
  return [
    `No reader of the table sees ${quoteAll([...dropped])} now, but the values are still in its files. To erase ` +
      "them, write the table's own read() back to it with mode 'overwrite', and then vacuum.",
  ];
}

import { quoteAll } from '../core/error.ts';
import { checkOptions, invalidOption, type Rules } from '../core/options.ts';
import { notFound } from '../files/open-file.ts';
import type { DataFile } from '../files/scan-plan.ts';
import { isRecord } from '../schema/datum.ts';
import { alterDeletes, DeleteStore } from '../table/deletes.ts';
import { rowsChanged } from '../table/errors.ts';
import type { Marker } from '../table/markers.ts';
import type { AlterPlan, SchemaChanges } from '../table/metadata/alteration.ts';
import { hasSameMetadata, planAlteration } from '../table/metadata/alteration.ts';
import { SETTING_CHANGE_RULES, settingsOf } from '../table/metadata/settings.ts';
import { SORT_RULE } from '../table/metadata/sort-order.ts';
import type { TableRef } from '../table/open.ts';
import type { Snapshot } from '../table/snapshot.ts';
import type { Change, StagedDataFile } from '../table/transaction.ts';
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

/** How often one attempt goes back for the files that were appended while it worked. A pause would only let more arrive. */
const MAX_ROUNDS = 20;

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
  const advice = 'This alter must cover appended files too. Stop the sinks and other writers, and try again.';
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

  // A table's features forbid a change whether or not any file has the column.
  if (concernsFiles(plan)) job.transaction.checkRewrite([]);
  const files = concernsFiles(plan)
    ? await job.run(() => coverFiles(job, plan, snapshot, options))
    : { add: [] };
  const markers = await job.run(() => followWithDeletes(job, plan));
  const warnings = [...warningsOf(plan), ...(effect?.warnings ?? [])];
  return job.commit({ ...files, metadata: plan.metadata, alters: plan, markers }, { warnings });
}

async function followWithDeletes({ transaction, table, intent }: Job, plan: AlterPlan): Promise<Marker[]> {
  if (intent.dryRun || plan.renamed.size + plan.dropped.size === 0) return [];
  return alterDeletes(new DeleteStore(transaction.root, table), (await table.state()).markers, plan);
}

/** Alters the files of a snapshot. Files that are appended meanwhile are altered too, and the work so far is kept. */
async function coverFiles(
  job: Job,
  plan: AlterPlan,
  first: Snapshot,
  options: AlterOptions,
): Promise<Pick<Change, 'add' | 'remove' | 'readSet'>> {
  const limits = limitsOf(options);
  const covered = new Set<string>();
  let add: StagedDataFile[] = [];
  let files: DataFile[] = [];
  let snapshot = first;

  for (let round = 0; ; round++) {
    const pending = snapshot.files.filter(({ path }) => !covered.has(path));
    const hasLostFiles = snapshot.files.length - pending.length < covered.size;
    const hasOtherSchema =
      snapshot.metadata?.columns.length && !hasSameMetadata(snapshot.metadata, plan.from);
    if (hasLostFiles || hasOtherSchema || round > MAX_ROUNDS) throw rowsChanged(job.ref.url, first.version);
    if (pending.length === 0) break;

    const { staged, replaced } = await alterFiles(job, plan, { ...snapshot, files: pending }, limits, round);
    add = add.concat(staged);
    files = files.concat(replaced);
    for (const { path } of pending) covered.add(path);
    snapshot = await job.snapshot();
  }

  const base = { version: snapshot.version, tableId: snapshot.tableId };
  return {
    add,
    remove: files.length > 0 ? { files } : undefined,
    readSet: { base, partitions: () => true, conflictsWith: ['appended', 'changed', 'removed'] },
  };
}

function warningsOf({ isMapped, dropped }: AlterPlan): string[] {
  if (!isMapped || dropped.size === 0) return [];
  return [
    `No reader of the table sees ${quoteAll([...dropped])} now, but the values are still in its files. To erase ` +
      "them, write the table's own read() back to it with mode 'overwrite', and then vacuum.",
  ];
}

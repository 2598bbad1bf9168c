// The files that each commit of a range removed and added.

import { mapInParallel } from '../../../core/async.ts';
import { hasCode, LakesinkError, quote } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { invalidOption } from '../../../core/options.ts';
import { notFound } from '../../../files/open-file.ts';
import type { Bitset, RowSet } from '../../../files/row-set.ts';
import { compileWhere } from '../../../filter/where.ts';
import { storedName } from '../../../schema/column-names.ts';
import type { Schema } from '../../../schema/types.ts';
import type { ChangeRange, CommitFiles, FileRows, RangeQuery, SchemaChange } from '../../changes.ts';
import { allColumns, type TableSpec, withDeclaredTypes } from '../../metadata/metadata.ts';
import {
  type Add,
  type Cdc,
  concernsRows,
  type FileAction,
  type MetaData,
  type Protocol,
  type Remove,
} from '../log/actions.ts';
import { commitIsGone, commitTimes, versionAt } from '../log/commit-times.ts';
import { damaged } from '../log/damage.ts';
import { pathKey } from '../log/file-paths.ts';
import { type FileStats, parseStats, withRowCountOnly } from '../log/file-stats.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { commitsBetween, inLog, listLog, unbrokenCommits } from '../log/log-files.ts';
import { hasPartitionValues, partitionFromLog, withoutTimeRules } from '../log/partition-values.ts';
import { MAX_COLUMN_ID } from '../log/properties.ts';
import { type Commit, type CommitFile, openCommits } from '../log/read-commits.ts';
import { replayFiles } from '../log/replay.ts';
import { countOf } from '../log/roaring.ts';
import { tableMetadata } from '../log/schema-json.ts';
import { versionOfState } from '../log/table-head.ts';
import { checkDeclaredTypes, dataFile, matchingOf, scanTask, statsFilter } from './snapshot.ts';

const VECTORS_AT_ONCE = 8;

/** The actions of a commit that concern its rows and columns. */
interface CommitActions {
  readonly version: number;
  readonly removes: readonly Remove[];
  readonly adds: readonly Add[];
  readonly cdcs: readonly Cdc[];
  readonly protocol?: Protocol;
  readonly metaData?: MetaData;
  /** As its `commitInfo` names it. */
  readonly operation: unknown;
  /** Whether any of its actions concerns rows, even if the query's filter has left out all of its files. */
  readonly mayChangeRows: boolean;
}

type Definition = Pick<LogState, 'protocol' | 'metaData' | 'metadata'>;

export async function readChangeRange(
  log: DeltaLog,
  spec: TableSpec,
  query: RangeQuery,
): Promise<ChangeRange> {
  const { root } = log;
  const { where = {}, signal } = query;
  const latest = await log.latest(signal);
  if (!latest) throw notFound(root);
  const { after, last } = await findEnds(log, latest, query);

  checkDeclaredTypes(root, last.metadata.columns, spec.types);
  const declared = withDeclaredTypes(last.metadata, spec.types) ?? last.metadata;
  const partitions = withoutTimeRules(declared.partitions);
  const filter = compileWhere(
    declared.columns.length > 0 ? where : {},
    declared.columns,
    partitions,
    'where',
  );
  const mayMatch = statsFilter(last, declared.columns, filter);

  const actions: CommitActions[] = [];
  for (const commit of openCommits(root, await filesOfRange(root, after, last, signal), signal))
    actions.push(await readCommit(root, commit, mayMatch));

  const columns = [...declared.columns, ...partitions];
  // The version `after` may be gone. Until the first commit that changes the definition, every version has the same.
  const redefined = after >= 0 ? actions.find(({ metaData }) => metaData) : undefined;
  const first = redefined ? await definitionBefore(log, redefined, last, signal) : last;
  const { commits, schemaChanges } = await followCommits(log, first, actions, columns, signal);
  const unchangedUntil = commits.length > 0 ? commits[0].version - 1 : last.version;
  return {
    ...versionOfState(last),
    commits,
    schemaChanges,
    restores: new Set(
      actions.filter(({ operation }) => operation === 'RESTORE').map(({ version }) => version),
    ),
    root,
    after,
    columns,
    matching: matchingOf(last),
    taskFor: (file) => scanTask(root, file),
    commitTimes: () => commitTimes(root, latest, unchangedUntil, last.version, signal),
  };
}

/**
 * A clean-up keeps a commit that changed no row, but not the version before it. If the commit only added columns or set
 * properties, the earlier rows read the same by its own definition.
 */
async function definitionBefore(
  log: DeltaLog,
  commit: CommitActions,
  last: Definition,
  signal: AbortSignal | undefined,
): Promise<Definition> {
  try {
    return await log.at(commit.version - 1, signal);
  } catch (error) {
    const keepsColumns = commit.operation === 'ADD COLUMNS' || commit.operation === 'SET TBLPROPERTIES';
    if (!keepsColumns || !hasCode(error, 'NOT_FOUND')) throw error;
    return definitionAfter(log.root, last, commit);
  }
}

async function findEnds(
  log: DeltaLog,
  latest: LogState,
  { after = -1, until = latest.version, signal }: RangeQuery,
): Promise<{ after: number; last: LogState }> {
  async function versionOf(option: 'after' | 'until', given: number | Date): Promise<number> {
    if (typeof given !== 'number') return versionAt(log.root, latest, given, signal);
    if (given <= latest.version) return given;
    const message = `${log.root.url} has no version ${given}. Its newest is ${latest.version}.`;
    throw new LakesinkError('NOT_FOUND', message, { option });
  }

  // After a time before the first commit come all of them.
  const first = await versionOf('after', after).catch((error: unknown) => {
    if (typeof after === 'number' || !hasCode(error, 'NOT_FOUND')) throw error;
    return -1;
  });
  const version = await versionOf('until', until);
  if (version < first) {
    const message = `until is version ${version}, which lies before after, version ${first}. Swap them.`;
    throw invalidOption(message, { option: 'until' });
  }
  return { after: first, last: version === latest.version ? latest : await log.at(version, signal) };
}

async function filesOfRange(
  root: Location,
  after: number,
  last: LogState,
  signal: AbortSignal | undefined,
): Promise<CommitFile[]> {
  const remembered = commitsBetween(last.commits, after, last.version);
  if (remembered) return remembered;

  // A clean-up keeps the commits just before the log's start if they changed no row, for readers of changes alone.
  const listing = await listLog(root, Math.max(0, after), signal);
  const listed = unbrokenCommits({ ...listing, start: listing.firstCommit }, last.version);
  const earliest = last.version - listed.length;
  if (earliest <= after) return listed.slice(after - earliest);
  throw commitIsGone(root, earliest);
}

/** Leaves out the files that only rearrange rows, as a compaction's do, and those that fail `mayMatch`. */
async function readCommit(
  root: Location,
  { version, actions }: Commit,
  mayMatch: (stats: FileStats) => boolean,
): Promise<CommitActions> {
  const removes: Remove[] = [];
  const adds: Add[] = [];
  const cdcs: Cdc[] = [];
  const ruledOut = new Set<string>();
  let protocol: Protocol | undefined;
  let metaData: MetaData | undefined;
  let operation: unknown;
  let mayChangeRows = false;

  function keep<File extends FileAction>(file: File | undefined, kept: File[]): void {
    if (!file || file.dataChange === false) return;
    if (mayMatch(parseStats(file))) kept.push(withRowCountOnly(file));
    else if (boundsCoverWholeFile(file)) ruledOut.add(pathKey(root, file.path));
  }

  for await (const group of actions) {
    for (const action of group) {
      // The first version of a converted folder has tombstones for files that were never its own.
      if (version > 0) keep(action.remove, removes);
      keep(action.add, adds);
      if (action.cdc) cdcs.push(action.cdc);
      mayChangeRows ||= concernsRows(action);
      protocol ??= action.protocol;
      metaData ??= action.metaData;
      operation ??= action.commitInfo?.operation;
    }
  }

  // A tombstone seldom has statistics, but the `add` that gives its file another deletion vector does.
  const remaining = removes.filter(({ path }) => !ruledOut.has(pathKey(root, path)));
  return { version, removes: remaining, adds, cdcs, protocol, metaData, operation, mayChangeRows };
}

function boundsCoverWholeFile(file: FileAction): boolean {
  return !file.deletionVector || parseStats(file).tightBounds === false;
}

/** Reads each file's partition values by the definition of the version that held it. */
async function followCommits(
  log: DeltaLog,
  first: Definition,
  actions: readonly CommitActions[],
  columns: Schema,
  signal: AbortSignal | undefined,
): Promise<Pick<ChangeRange, 'commits' | 'schemaChanges'>> {
  const { root } = log;
  const commits: CommitFiles[] = [];
  const schemaChanges: SchemaChange[] = [];
  const presentNames = new Map(columns.map((column) => [storedName(column), column.name]));

  function rowsOf(files: readonly (Cdc & FileAction)[], { metadata }: Definition): FileRows[] {
    const partitions = metadata.partitions.map((column) => ({
      ...column,
      name: presentNames.get(storedName(column)) ?? column.name,
      // A version from before column mapping has its values under the name that the column then had.
      physicalName: column.physicalName ?? column.name,
    }));
    return files.map((file) => ({
      file: dataFile(root, file, partitionFromLog(root.url, partitions, file), parseStats(file)),
    }));
  }

  let after = first;
  for (const commit of actions) {
    const { version, adds, cdcs } = commit;
    const isRestore = commit.operation === 'RESTORE';
    const before = after;
    after = definitionAfter(root, before, commit);
    if (commit.metaData && version > 0) {
      const lastFieldId = Number(before.metaData.configuration[MAX_COLUMN_ID] ?? 0);
      const [from, to] = [allColumns(before.metadata), allColumns(after.metadata)];
      schemaChanges.push({ version, before: from, after: to, isRestore, lastFieldId });
    }
    if (!commit.mayChangeRows) continue;

    const removed = rowsOf(await describedRemoves(log, commit, before, signal), before);
    const added = rowsOf(adds, after);
    // Change files have one set of columns, and the rows that such a restore removes have another.
    if (cdcs.length > 0 && !(isRestore && commit.metaData))
      commits.push({ version, removed, added, changeFiles: rowsOf(cdcs, after) });
    else commits.push({ version, ...(await pairVectors(root, removed, added)) });
  }
  return { commits, schemaChanges };
}

function definitionAfter({ url }: Location, before: Definition, commit: CommitActions): Definition {
  const { protocol = before.protocol, metaData = before.metaData } = commit;
  const metadata = commit.metaData ? tableMetadata(url, { protocol, metaData }) : before.metadata;
  return { protocol, metaData, metadata };
}

/** Old writers put no size or partition values in a tombstone. The file's `add` in the version before has them. */
async function describedRemoves(
  log: DeltaLog,
  { version, removes }: CommitActions,
  { metadata }: Definition,
  signal: AbortSignal | undefined,
): Promise<readonly (Cdc & FileAction)[]> {
  const { root } = log;
  const isDescribed = (file: Remove): file is Remove & Cdc =>
    Boolean(file.size) && hasPartitionValues(metadata.partitions, file);
  if (removes.every(isDescribed)) return removes;

  const wanted = new Set(removes.map(({ path }) => pathKey(root, path)));
  const found: Add[] = [];
  for await (const { adds } of replayFiles(root, await log.at(version - 1, signal), { signal })) {
    for (const add of adds) if (wanted.delete(pathKey(root, add.path))) found.push(withRowCountOnly(add));
  }
  if (wanted.size === 0) return found;
  throw damaged(
    inLog(root).url,
    `version ${version} removes ${quote([...wanted][0])}, which was not in the table`,
  );
}

/** Of a file that is removed and added again, only the rows in which its two deletion vectors differ leave or return. */
export async function pairVectors(
  root: Location,
  removed: readonly FileRows[],
  added: readonly FileRows[],
): Promise<Pick<CommitFiles, 'removed' | 'added'>> {
  async function narrow(own: readonly FileRows[], others: readonly FileRows[]): Promise<FileRows[]> {
    const byPath = new Map(others.map(({ file }) => [file.path, file]));
    const narrowed = await mapInParallel(own, VECTORS_AT_ONCE, async ({ file }): Promise<FileRows> => {
      const other = byPath.get(file.path);
      if (!other) return { file };
      const only = await difference(scanTask(root, other).deletedRows, scanTask(root, file).deletedRows);
      return { file, only };
    });
    return narrowed.filter(({ only }) => only?.count !== 0);
  }
  return { removed: await narrow(removed, added), added: await narrow(added, removed) };
}

/** The rows of `first` that `second` lacks. */
async function difference(first: RowSet | undefined, second: RowSet | undefined): Promise<RowSet> {
  async function load(): Promise<Bitset> {
    if (!first) return new Uint8Array();
    const [bits, excluded = new Uint8Array()] = await Promise.all([first.load(), second?.load()]);
    for (let at = 0; at < Math.min(bits.length, excluded.length); at++) bits[at] &= ~excluded[at];
    return bits;
  }
  return { count: countOf(await load()), load };
}

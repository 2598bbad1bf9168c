// A commit that makes a table's files, schema and our `txn` actions those of an earlier version.

import { isDeepStrictEqual } from 'node:util';
import { bestEffort, mapInParallel } from '../../../core/async.ts';
import { LakesinkError, quote } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { newJobId } from '../../../files/names.ts';
import { locateFile, notFound } from '../../../files/open-file.ts';
import { LONG } from '../../../schema/types.ts';
import { toValue } from '../../../schema/value.ts';
import { checkSameTable, historyIsGone } from '../../commit/conflicts.ts';
import { pathsOf } from '../../commit/remove-files.ts';
import { restartIfChanged } from '../../commit/retry.ts';
import { WriteConflict } from '../../errors.ts';
import type { MovedStream, RestoreRequest, RestoreResult } from '../../upkeep.ts';
import type { Action, Add, MetaData, Txn } from '../log/actions.ts';
import { versionAt } from '../log/commit-times.ts';
import { urisOf } from '../log/deletion-vector.ts';
import { readerFeatures } from '../log/features.ts';
import { fileKey, storedPath } from '../log/file-paths.ts';
import { parseStats, totalLiveRows, withRowCountOnly } from '../log/file-stats.ts';
import { differences, restorableTxns, txnsMatchingRows, undoneTxns } from '../log/foreign-restore.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { ABSENT, isRestorable, PREFIXES } from '../log/markers.ts';
import { isEnabled, MAPPING_MODE, SORT_BY, STATS_COLUMNS, TIME_RULES } from '../log/properties.ts';
import { replayFiles } from '../log/replay.ts';
import { versionOfState } from '../log/table-head.ts';
import { PortableCopies } from '../write/copies.ts';
import { commitToLog, type Draft } from '../write/log-writer.ts';
import { totalSize } from '../write/operation.ts';
import { tombstoneOf } from '../write/removal.ts';
import { checkProtocolAllows } from '../write/schema-checks.ts';
import { checkFeaturesInUse, checkMayRemoveRows, checkNotManaged } from '../write/writable.ts';
import { findPendingDelete, putList, restoreList } from './announcements.ts';
import { filesNamedBy } from './remembered-deletes.ts';
import { RestoreFeed } from './restore-feed.ts';

/** The properties that describe the columns go back with them. All others, `maxColumnId` too, stay as they are. */
const SCHEMA_PROPERTIES = [TIME_RULES, SORT_BY, MAPPING_MODE, STATS_COLUMNS];

const FILES_AT_ONCE = 32;

/** What must change for one version to become like another. */
interface Difference {
  readonly metaData: MetaData | undefined;
  readonly txns: readonly Txn[];
  readonly adds: readonly Add[];
  readonly removes: readonly Add[];
}

export async function restore(
  log: DeltaLog,
  asOf: number | Date,
  request: RestoreRequest,
): Promise<RestoreResult> {
  const { userMetadata, dryRun, signal } = request;
  const { root } = log;
  checkNotManaged(root);
  const base = await log.latest(signal);
  if (!base) throw notFound(root);
  const restoredVersion = typeof asOf === 'number' ? asOf : await versionAt(root, base, asOf, signal);

  const txnId = newJobId();
  const lists: Location[] = [];
  const copies = new PortableCopies(root, txnId, signal);
  const feed = new RestoreFeed(root, txnId, request);
  let seen = base;
  let difference = await compare(log, base, restoredVersion, signal);

  const draft = async (state: LogState | undefined): Promise<Draft | undefined> => {
    checkSameTable(root.url, versionOfState(seen), versionOfState(state));
    const current = state as LogState;
    if (await needsNewComparison(log, seen, current, signal)) {
      difference = await compare(log, current, restoredVersion, signal);
    }
    seen = current;

    const needed = await filesNeededBy(root, difference);
    if (!dryRun && needed.size > 0) {
      const list = restoreList(root, current.version + 1);
      lists.push(list);
      await putList(list, [...needed]);
    }
    await checkFilesExist(root, needed, restoredVersion, signal);
    if (dryRun || isEmpty(difference)) return undefined;

    // Change files have one set of columns, so those of a restore that changes the schema could not hold both sides.
    const { metaData, adds, removes } = difference;
    const changes = metaData ? undefined : await feed.actionsFor(current, adds, removes);
    return draftOf({ ...difference, adds: await copies.ofAdds(adds) }, changes, asOf, restoredVersion);
  };

  /** Call it only when no put of the commit can still take effect. */
  async function withdrawLists(): Promise<void> {
    if (lists.length > 0) await bestEffort(root.storage.remove(pathsOf(lists)));
  }

  async function discard(): Promise<void> {
    await copies.discard();
    await feed.discard();
    await withdrawLists();
  }

  const commit = { txnId, readVersion: base.version, userMetadata, signal, draft, discard };
  const { isCommitted, version, warnings } = await commitToLog(log, commit);
  if (isCommitted) await withdrawLists();

  const status = dryRun ? 'dry-run' : 'committed';
  return {
    status: isEmpty(difference) ? 'skipped' : status,
    version,
    restoredVersion,
    addedFiles: difference.adds.length,
    removedFiles: difference.removes.length,
    streams: movedStreams(base, difference.txns),
    warnings,
  };
}

function isEmpty({ metaData, txns, adds, removes }: Difference): boolean {
  return !metaData && txns.length + adds.length + removes.length === 0;
}

/** Finds what must change to restore `version`. Throws if the table's features forbid that change. */
function compare(
  log: DeltaLog,
  current: LogState,
  version: number,
  signal?: AbortSignal,
): Promise<Difference> {
  return restartIfChanged(signal, async () => {
    const target = await log.at(version, signal);
    const difference = {
      metaData: restoredMetaData(current.metaData, target.metaData),
      txns: await restoredTxns(log, current, target, signal),
      ...(await compareFiles(log.root, current, target, signal)),
    };
    if (!isEmpty(difference)) checkAllowed(log.root, current, target, difference);
    return difference;
  });
}

/** The current `metaData` with the schema and partitioning of `target`, or nothing if it has those already. */
function restoredMetaData(current: MetaData, target: MetaData): MetaData | undefined {
  const configuration = { ...current.configuration };
  for (const property of SCHEMA_PROPERTIES) {
    if (property in target.configuration) configuration[property] = target.configuration[property];
    else delete configuration[property];
  }
  const { schemaString, partitionColumns } = target;
  const restored = { ...current, schemaString, partitionColumns, configuration };
  return isDeepStrictEqual(restored, current) ? undefined : restored;
}

/** An action that another engine's RESTORE has left wrong is set even if it keeps its version, which clears its flag. */
async function restoredTxns(
  log: DeltaLog,
  current: LogState,
  target: LogState,
  signal?: AbortSignal,
): Promise<Txn[]> {
  const wanted = await txnsMatchingRows(log, target, signal);
  const changed = differences(restorableTxns(current), wanted);
  for (const appId of (await undoneTxns(log, current, signal)).keys())
    changed.set(appId, wanted.get(appId) ?? ABSENT);
  return Array.from(changed, ([appId, version]) => ({ appId, version, lastUpdated: Date.now() }));
}

async function compareFiles(
  root: Location,
  current: LogState,
  target: LogState,
  signal?: AbortSignal,
): Promise<Pick<Difference, 'adds' | 'removes'>> {
  const unwanted = new Map<string, Add>();
  for await (const { adds } of replayFiles(root, current, { signal })) {
    for (const add of adds) unwanted.set(fileKey(root, add), withRowCountOnly(add));
  }

  const missing: Add[] = [];
  for await (const { adds } of replayFiles(root, target, { signal })) {
    for (const add of adds) if (!unwanted.delete(fileKey(root, add))) missing.push(add);
  }
  return { adds: missing, removes: [...unwanted.values()] };
}

function checkAllowed(root: Location, current: LogState, target: LogState, difference: Difference): void {
  const { url } = root;
  const { metaData, adds } = difference;
  function refuse(reason: string): never {
    throw new LakesinkError(
      'UNSUPPORTED',
      `Version ${target.version} of ${url} ${reason}. Nothing was changed. Restore it with another engine.`,
    );
  }

  checkFeaturesInUse(url, current);
  checkMayRemoveRows(url, current);
  if (metaData) {
    checkFeaturesInUse(url, { protocol: current.protocol, metaData });
    checkProtocolAllows(url, current, target.metadata);
  }

  const supported = readerFeatures(current.protocol);
  const dropped = [...readerFeatures(target.protocol)].find((feature) => !supported.has(feature));
  if (dropped) refuse(`has the feature ${quote(dropped)}, which the table has dropped since`);

  const lacksRowIds = adds.some(
    (add) => add.baseRowId === undefined && parseStats(add).numRecords === undefined,
  );
  if (lacksRowIds && isEnabled(current.metaData, 'delta.enableRowTracking'))
    refuse("has files with no row ids or row counts, which the feature 'rowTracking' needs");
}

/**
 * Like an overwrite, a restore never undoes a commit made after it began, so this throws if it would. A compaction since
 * `seen` is no conflict, but the files to remove are then others, and the versions must be compared again.
 */
async function needsNewComparison(
  log: DeltaLog,
  seen: LogState,
  current: LogState,
  signal?: AbortSignal,
): Promise<boolean> {
  const { url } = log.root;
  const since = await log.actionsBetween(seen, current, signal);
  if (!since) throw historyIsGone(url, versionOfState(seen));

  let isAffected = false;
  for await (const { version, actions } of since) {
    if (actions.some(wouldBeUndone)) {
      throw new WriteConflict(
        `Another job committed version ${version} of ${url} after the restore began, which would undo it.`,
      );
    }
    isAffected ||= actions.some(({ add, remove, protocol }) => add ?? remove ?? protocol);
  }
  return isAffected;
}

function wouldBeUndone({ add, remove, metaData, txn }: Action): boolean {
  const file = add ?? remove;
  if (file) return file.dataChange !== false;
  return metaData !== undefined || (txn !== undefined && isRestorable(txn.appId));
}

/** The data files, deletion vectors and remembered deletes that the restore brings back. */
async function filesNeededBy(root: Location, { adds, txns }: Difference): Promise<Set<string>> {
  const needed = new Set(adds.flatMap((add) => urisOf(root, add)).map((uri) => storedPath(root, uri)));
  for (const txn of txns) for (const path of await filesNamedBy(root, txn)) needed.add(path);
  return needed;
}

async function checkFilesExist(
  root: Location,
  needed: ReadonlySet<string>,
  version: number,
  signal?: AbortSignal,
): Promise<void> {
  function refuse(file: string, problem: string, advice: string): never {
    const { url } = locateFile(root, file);
    const message = `Version ${version} of ${root.url} needs ${url}, which ${problem}. Nothing was changed. ${advice}`;
    throw new LakesinkError('NOT_FOUND', message, { file: url });
  }

  // The announcements come first, since a vacuum removes its own once the files are gone.
  const pending = await findPendingDelete(root, needed);
  if (pending) {
    const advice = `Restore a later version. Or, if that vacuum has stopped for good, delete ${pending.announcement.url} and try again.`;
    refuse(pending.path, 'a vacuum is deleting', advice);
  }

  await mapInParallel(needed, FILES_AT_ONCE, async (file) => {
    signal?.throwIfAborted();
    const { storage, path } = locateFile(root, file);
    if (await storage.stat(path)) return;
    refuse(
      file,
      'is gone, perhaps by a vacuum',
      'Restore a later version, or put the file back from a copy.',
    );
  });
}

/** `changes` are its `cdc` actions, if it needs change files. If there are none, it only rearranges rows. */
function draftOf(
  { metaData, txns, adds, removes }: Difference,
  changes: readonly Action[] | undefined,
  asOf: number | Date,
  version: number,
): Draft {
  const dataChange = changes?.length !== 0;
  const numDeletedRows = totalLiveRows(removes);
  return {
    operation: 'RESTORE',
    parameters: {
      version: String(version),
      ...(typeof asOf !== 'number' && { timestamp: asOf.toISOString() }),
    },
    metrics: {
      numRestoredFiles: adds.length,
      restoredFilesSize: totalSize(adds),
      numRemovedFiles: removes.length,
      removedFilesSize: totalSize(removes),
      ...(numDeletedRows !== undefined && { numDeletedRows }),
    },
    rewritesRows: adds.length > 0 && removes.length > 0,
    actions: [
      ...(metaData ? [{ metaData }] : []),
      ...txns.map((txn) => ({ txn })),
      ...removes.map((add) => ({ remove: tombstoneOf(add, dataChange) })),
      ...adds.map((add) => ({ add: { ...add, dataChange } })),
      ...(changes ?? []),
    ],
  };
}

function movedStreams(base: LogState, txns: readonly Txn[]): MovedStream[] {
  const offsetOf = (version = ABSENT): MovedStream['to'] =>
    version === ABSENT ? undefined : (toValue(LONG, version) as number | bigint);

  return txns
    .filter(({ appId }) => appId.startsWith(PREFIXES.stream))
    .map(({ appId, version }) => ({
      stream: appId.slice(PREFIXES.stream.length),
      from: offsetOf(base.txns.get(appId)?.version),
      to: offsetOf(version),
    }))
    .filter(({ from, to }) => from !== to)
    .sort((a, b) => (a.stream < b.stream ? -1 : 1));
}

// Another engine's RESTORE takes back rows and leaves every `txn` action as it is. Our keys, offsets and loaded files
// then count rows that are gone, and a job that trusted them would skip those rows for good.
//
// So each of our commits looks for such a RESTORE since our commit before it, and flags the `txn` actions that it left
// wrong. The flags are `txn` actions too, so they outlast checkpoints. Our own `restore` puts the values right.

import { hasCode, LakesinkError, quote } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { MARKER_KINDS, type MarkerKind } from '../../markers.ts';
import type { Action, CommitInfo, Txn } from './actions.ts';
import { fileKey } from './file-paths.ts';
import type { DeltaLog, LogState } from './log.ts';
import { listLog, oldestVersion } from './log-files.ts';
import { ABSENT, isRestorable, OWN_PREFIX, UNDONE_PREFIX, versionsUnder } from './markers.ts';
import { type Commit, type CommitFile, findCommitInfo, openCommits } from './read-commits.ts';

/** Versions of our `txn` actions, by `appId`. */
type Versions = ReadonlyMap<string, bigint>;

/** A flag holds the version that its action should have. `ABSENT` would clear the flag, so this takes its place. */
const SHOULD_BE_ABSENT = ABSENT + 1n;

/** How many commits are listed at a time, once those that the state holds have been read. */
const COMMITS_PER_LISTING = 1000;

/** The actions of ours that do not match the rows of `state`, each with the version that would. */
export async function undoneTxns(log: DeltaLog, state: LogState, signal?: AbortSignal): Promise<Versions> {
  const restored = state.txns.groups.some(isRestorable)
    ? await findRestoredState(log, state, signal)
    : undefined;
  if (!restored) return flaggedIn(state);
  return differences(restorableTxns(state), await txnsMatchingRows(log, restored, signal));
}

/** The version that each of our actions would have in `state`, if every RESTORE had been ours. */
export async function txnsMatchingRows(
  log: DeltaLog,
  state: LogState,
  signal?: AbortSignal,
): Promise<Versions> {
  return new Map([...restorableTxns(state), ...(await undoneTxns(log, state, signal))]);
}

/** The entries of `wanted` that `stored` lacks or has otherwise, and `ABSENT` for those that only `stored` has. */
export function differences(stored: Versions, wanted: Versions): Map<string, bigint> {
  const changed = new Map<string, bigint>();
  for (const appId of new Set([...stored.keys(), ...wanted.keys()])) {
    const version = wanted.get(appId) ?? ABSENT;
    if (version !== (stored.get(appId) ?? ABSENT)) changed.set(appId, version);
  }
  return changed;
}

export function restorableTxns({ txns }: LogState): Versions {
  const own = txns.all().filter(({ appId }) => isRestorable(appId));
  return new Map(own.map(({ appId, version }) => [appId, version]));
}

/** The actions that bring the flags up to date in the commit after `state`. An action that it sets needs no flag. */
export async function flagActions(
  log: DeltaLog,
  state: LogState,
  actions: readonly Action[],
  signal?: AbortSignal,
): Promise<{ txn: Txn }[]> {
  const undone = new Map(await undoneTxns(log, state, signal));
  for (const { txn } of actions) if (txn) undone.delete(txn.appId);

  const wanted = Array.from(undone, ([appId, version]): [string, bigint] => [
    appId.slice(OWN_PREFIX.length),
    version === ABSENT ? SHOULD_BE_ABSENT : version,
  ]);
  const changed = differences(versionsUnder(state.txns, UNDONE_PREFIX), new Map(wanted));
  return Array.from(changed, ([name, version]) => ({
    txn: { appId: UNDONE_PREFIX + name, version, lastUpdated: Date.now() },
  }));
}

function flaggedIn(state: LogState): Versions {
  return new Map(
    Array.from(versionsUnder(state.txns, UNDONE_PREFIX), ([name, version]) => [
      OWN_PREFIX + name,
      version === SHOULD_BE_ABSENT ? ABSENT : version,
    ]),
  );
}

/** The state that the newest RESTORE went back to, if there has been one since our last commit. */
async function findRestoredState(
  log: DeltaLog,
  state: LogState,
  signal: AbortSignal | undefined,
): Promise<LogState | undefined> {
  const { root } = log;
  for await (const commit of commitsBackFrom(root, state.version, state.commits, signal)) {
    const info = await findCommitInfo(commit.actions);
    if (info.engineInfo === 'lakesink') return undefined;
    if (info.operation !== 'RESTORE') continue;

    const version = namedVersion(info, commit) ?? (await versionWithSameFiles(root, commit.version, signal));
    return stateOrOldest(log, version, commit.version, signal);
  }
  return undefined;
}

/** If a clean-up has removed the restored version, the oldest one before the RESTORE is the closest to it. */
async function stateOrOldest(
  log: DeltaLog,
  version: number,
  restoredAt: number,
  signal: AbortSignal | undefined,
): Promise<LogState | undefined> {
  const closest = Math.max(version, oldestVersion(await listLog(log.root, 0, signal)));
  if (closest >= restoredAt) return undefined;
  return log.at(closest, signal).catch((error: unknown) => {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
    return stateOrOldest(log, closest + 1, restoredAt, signal);
  });
}

/** Newest first, down to the start of the log. `known` are the last commits up to `version`, which need no listing. */
async function* commitsBackFrom(
  root: Location,
  version: number,
  known: readonly CommitFile[],
  signal: AbortSignal | undefined,
): AsyncIterable<Commit> {
  let next = version;
  let files = known;
  while (next >= 0) {
    if (files.length === 0) {
      const { commits } = await listLog(root, Math.max(0, next + 1 - COMMITS_PER_LISTING), signal);
      files = commits.filter((commit) => commit.version <= next);
      if (files.length === 0) return;
    }
    // The newest is usually ours, so nothing is fetched ahead of it.
    if (next === version) yield* openCommits(root, files.slice(-1), signal);
    yield* openCommits(root, files.filter((commit) => commit.version < version).reverse(), signal);
    next = files[0].version - 1;
    files = [];
  }
}

function namedVersion({ operationParameters }: CommitInfo, restore: Commit): number | undefined {
  const version = Number.parseInt(String((operationParameters as CommitInfo | undefined)?.version), 10);
  return version >= 0 && version < restore.version ? version : undefined;
}

/**
 * A RESTORE to a time names no version, and its time has no zone. So this goes back through the log to the newest
 * version whose files are those after the RESTORE.
 */
async function versionWithSameFiles(
  root: Location,
  restoredAt: number,
  signal: AbortSignal | undefined,
): Promise<number> {
  const netAdds = new Map<string, number>();
  for await (const { version, actions } of commitsBackFrom(root, restoredAt, [], signal)) {
    for await (const group of actions) {
      for (const { add, remove } of group) {
        const file = add ?? remove;
        if (!file) continue;
        const key = fileKey(root, file);
        const count = (netAdds.get(key) ?? 0) + (add ? 1 : -1);
        if (count === 0) netAdds.delete(key);
        else netAdds.set(key, count);
      }
    }
    if (netAdds.size === 0) return version - 1;
  }
  return 0;
}

export function undoneError(url: string, version: number, kind: MarkerKind, name: string): LakesinkError {
  const what =
    kind === 'stream' ? `the offset of stream ${quote(name)}` : `what ${MARKER_KINDS[kind].option} recorded`;
  return new LakesinkError(
    'CONFLICT',
    `Another engine's RESTORE has changed the rows of ${url} and not ${what}, so this job could skip or double rows. ` +
      `Nothing was changed. Call restore(${version}), which changes no row and makes the keys, offsets and loaded ` +
      'files match the rows. Then run the job again.',
  );
}

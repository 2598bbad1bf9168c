// Deletes the files in `_delta_log` that no version within the log's retention needs.
//
// The log must begin with a checkpoint, so the clean-up writes one at the first version that stays. With only the regular
// checkpoints, a table of few commits would keep the statistics of its deleted rows for ever.

import { type Location, listAll } from '../../../core/location.ts';
import { nameOf, relativeTo } from '../../../core/path.ts';
import type { Entry } from '../../../core/storage.ts';
import { newJobId } from '../../../files/names.ts';
import { pathsOf, slices } from '../../commit/remove-files.ts';
import { DAY, NO_BYTES } from '../../commit/store.ts';
import type { LeftFile } from '../../upkeep.ts';
import { ACTION_TYPES, type ActionKind, concernsRows } from '../log/actions.ts';
import { writerFeatures } from '../log/features.ts';
import { flagActions } from '../log/foreign-restore.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import type { Checkpoint, LogListing } from '../log/log-files.ts';
import {
  commitName,
  commitsBetween,
  inLog,
  LOG_FOLDER,
  lastCheckpointHint,
  listLog,
  oldestVersion,
  startFileName,
  versionOfStartFile,
} from '../log/log-files.ts';
import { isDisabled } from '../log/properties.ts';
import { readCheckpoint, sidecarLocation, unlessUnreadable } from '../log/read-checkpoint.ts';
import { actionsIn, type Commit, openCommits } from '../log/read-commits.ts';
import { commitToLog, type Draft } from '../write/log-writer.ts';
import { type CheckpointSummary, pointToCheckpoint, writeCheckpoint } from '../write/write-checkpoint.ts';

/** A commit, a checkpoint or part of one, a checksum, or a compacted range of commits, with its first version. */
const LOG_ENTRY = /^(\d{20})\.(?:json|crc|checkpoint\.(?:.+\.)?(?:parquet|json)|\d{20}\.compacted\.json)$/;

/** A local disk writes a commit under this name first, and a process that dies then leaves it behind. */
const UNFINISHED_PUT = /^_aside-[0-9a-f]+$/;

/** Of the commits before the log's start that change no row, at most this many stay. */
const MAX_KEPT_COMMITS = 1000;

/** Times are by the store's clock. */
interface LogCleanUp {
  readonly now: number;
  /** The version that was the newest this long ago stays readable. With 0, the log forgets all that was removed. */
  readonly keptFor: number;
  /** A temp file that was written at this time or earlier is a dead writer's. */
  readonly tempsBefore: number;
  readonly dryRun?: boolean;
  readonly signal?: AbortSignal;
}

interface CleanedLog {
  readonly logFiles: string[];
  readonly left: LeftFile[];
  readonly warnings: string[];
}

/**
 * `planned` is the state whose unneeded files have been deleted. The commits after it stay, since they may name files
 * that a later vacuum must delete.
 */
export async function cleanLog(log: DeltaLog, planned: LogState, request: LogCleanUp): Promise<CleanedLog> {
  const { root } = log;
  const { now, keptFor, dryRun, signal } = request;
  const listing = await listLog(root, 0, signal);
  const current = versionAtCutOff(listing, planned, now - keptFor);

  const obstacle = await obstacleToCleaning(root, planned);
  if (obstacle) {
    const left = current > oldestVersion(listing) ? [{ path: LOG_FOLDER, reason: obstacle }] : [];
    return { logFiles: [], left, warnings: [] };
  }

  // A commit that removed rows holds their partition values, and perhaps its condition, so the log cannot begin with it.
  const forgetsAll = keptFor === 0;
  const first = forgetsAll && (await removesFiles(root, listing, current, signal)) ? current + 1 : current;
  const entries = await filesIn(inLog(root));
  const firstCommit = await firstCommitToKeep(root, listing, first, signal);
  const expired = entriesBefore(entries, first, firstCommit);
  const isWhole = commitsBetween(listing.commits, current, planned.version) !== undefined;

  if (isWhole && !dryRun && (expired.length > 0 || forgetsAll)) {
    if (expired.length > 0) await commitIfNeeded(log, first, signal);
    if (first > 0 && !(await beginLogAt(log, first, firstCommit, request)))
      return notCleaned(root, first, signal);
  }

  const kept = listing.checkpoints.filter(({ version }) => version >= first);
  const sidecars = isWhole ? await unusedSidecars(root, kept, signal) : [];
  // A sidecar under a day old may belong to a checkpoint that is being written.
  const young = sidecars.filter((sidecar) => !isWrittenBy(sidecar, now - DAY));
  const files = [
    ...(isWhole ? expired : []),
    ...sidecars.filter((sidecar) => isWrittenBy(sidecar, now - DAY)),
    ...entries.filter(
      (entry) => UNFINISHED_PUT.test(nameOf(entry.path)) && isWrittenBy(entry, request.tempsBefore),
    ),
  ];

  for (const slice of dryRun ? [] : slices(files)) {
    signal?.throwIfAborted();
    await root.storage.remove(pathsOf(slice));
  }
  const reason = 'It is under a day old, so it may belong to a checkpoint that is being written.';
  return {
    logFiles: files.map(({ path }) => relativeTo(root.path, path)),
    left: young
      .filter((sidecar) => isWrittenBy(sidecar, now - keptFor))
      .map(({ path }) => ({ path: relativeTo(root.path, path), reason })),
    warnings: [],
  };
}

/** Why no entry of the log may be deleted, as a sentence. */
export async function obstacleToCleaning(
  root: Location,
  { protocol, metaData }: LogState,
): Promise<string | undefined> {
  if (isDisabled(metaData, 'delta.enableExpiredLogCleanup'))
    return "The table turns 'delta.enableExpiredLogCleanup' off.";
  if (writerFeatures(protocol).has('checkpointProtection'))
    return "The table has the feature 'checkpointProtection'.";
  return (await isLink(inLog(root))) ? 'It is a link, so it may belong to another table too.' : undefined;
}

/** The version that was the newest at the cut-off, or else the oldest that can be read. */
export function versionAtCutOff(listing: LogListing, planned: LogState, cutOff: number): number {
  const recent = listing.commits.find((commit) => !isWrittenBy(commit, cutOff));
  const current = Math.min(planned.version, recent ? recent.version - 1 : planned.version);
  return Math.max(current, oldestVersion(listing));
}

/** A store that keeps no times gives 0 for each file, and such a file never counts as old. */
function isWrittenBy({ modifiedAt }: Pick<Entry, 'modifiedAt'>, time: number): boolean {
  return modifiedAt > 0 && modifiedAt <= time;
}

async function removesFiles(
  root: Location,
  { commits }: LogListing,
  version: number,
  signal?: AbortSignal,
): Promise<boolean> {
  const commit = commits.filter((listed) => listed.version === version);
  for await (const { actions } of actionsIn(openCommits(root, commit, signal))) {
    if (actions.some(({ remove, cdc }) => remove ?? cdc)) return true;
  }
  return false;
}

/** An incremental copy does not move past compactions, and needs their commits to see that they changed no row. */
async function firstCommitToKeep(
  root: Location,
  { commits, start, firstCommit }: LogListing,
  first: number,
  signal?: AbortSignal,
): Promise<number> {
  if (first === start) return firstCommit;
  const earliest = Math.max(firstCommit, first - MAX_KEPT_COMMITS);
  const candidates = commits.filter(({ version }) => version >= earliest && version < first).reverse();

  let kept = first;
  for (const commit of openCommits(root, candidates, signal)) {
    if (commit.version !== kept - 1 || !(await unlessUnreadable(holdsNoChange(commit)))) break;
    kept = commit.version;
  }
  return kept;
}

async function holdsNoChange(commit: Commit): Promise<boolean> {
  for await (const actions of commit.actions) if (actions.some(concernsRows)) return false;
  return true;
}

function entriesBefore(entries: readonly Entry[], first: number, firstCommit: number): Entry[] {
  return entries.filter(({ path }) => {
    const name = nameOf(path);
    const version = versionOfStartFile(name) ?? Number(LOG_ENTRY.exec(name)?.[1]);
    if (name === commitName(version)) return version < firstCommit;
    return version < first || (version === first && path.endsWith('.compacted.json'));
  });
}

/**
 * Commits an empty version if the log does not reach `first` yet. It also commits one after another engine's RESTORE, to
 * flag the markers which that left wrong: only the entries that are about to go show which they are.
 */
async function commitIfNeeded(log: DeltaLog, first: number, signal?: AbortSignal): Promise<void> {
  async function draft(state: LogState | undefined): Promise<Draft | undefined> {
    const isNeeded =
      state && (state.version < first || (await flagActions(log, state, [], signal)).length > 0);
    return isNeeded ? { operation: 'VACUUM END', actions: [] } : undefined;
  }
  await commitToLog(log, { txnId: newJobId(), signal, draft });
}

/** Makes sure of a checkpoint at `first`, and puts the start file. It gives false if that version cannot be read. */
async function beginLogAt(
  log: DeltaLog,
  first: number,
  firstCommit: number,
  request: LogCleanUp,
): Promise<boolean> {
  const { root } = log;
  const { keptFor, signal } = request;
  const keepsTombstones = keptFor > 0;

  async function findCheckpoint(): Promise<CheckpointSummary | undefined> {
    const { checkpoints } = await listLog(root, first, signal);
    for (const checkpoint of checkpoints.filter(({ version }) => version === first)) {
      const read = await unlessUnreadable(readWhole(root, checkpoint, signal));
      if (read && (keepsTombstones || !read.hasTombstones)) return read.summary;
    }
    return undefined;
  }

  async function write(): Promise<CheckpointSummary | undefined> {
    await writeCheckpoint(root, await log.at(first, signal), { tombstones: keepsTombstones });
    return findCheckpoint();
  }

  const start = (await findCheckpoint()) ?? (await unlessUnreadable(write()));
  if (!start) return false;

  // Some readers fail if `_last_checkpoint` names a checkpoint that is gone.
  if (((await lastCheckpointHint(root)) ?? -1) < first) await pointToCheckpoint(root, start);
  await root.storage.put(inLog(root, startFileName(first, firstCommit)).path, NO_BYTES);
  return true;
}

/** The result if the first version to stay could not be read: it is damaged, or another clean-up has gone further. */
async function notCleaned(root: Location, version: number, signal?: AbortSignal): Promise<CleanedLog> {
  const { start } = await listLog(root, version, signal);
  if (start > version) return { logFiles: [], left: [], warnings: [] };

  const reason = `Version ${version}, with which the log would begin, cannot be read.`;
  return {
    logFiles: [],
    left: [{ path: LOG_FOLDER, reason }],
    warnings: [`The log of ${root.url} was not cleaned. ${reason}`],
  };
}

/** Reads every action, so that any damage shows while the commits that could replace the checkpoint are still there. */
async function readWhole(
  root: Location,
  checkpoint: Checkpoint,
  signal?: AbortSignal,
): Promise<{ summary: CheckpointSummary; hasTombstones: boolean }> {
  const kinds = Object.keys(ACTION_TYPES) as ActionKind[];
  let size = 0;
  let hasTombstones = false;
  for await (const actions of readCheckpoint(root, checkpoint, kinds, signal)) {
    size += actions.length;
    hasTombstones ||= actions.some(({ remove }) => remove);
  }

  const { version, parts } = checkpoint;
  return { summary: { version, size, parts: parts.length > 1 ? parts.length : undefined }, hasTombstones };
}

async function unusedSidecars(
  root: Location,
  checkpoints: readonly Checkpoint[],
  signal?: AbortSignal,
): Promise<Entry[]> {
  const folder = inLog(root, '_sidecars');
  const sidecars = (await isLink(folder)) ? [] : await filesIn(folder);
  if (sidecars.length === 0) return [];

  // A damaged checkpoint may name any of them, and need them once it is put back from a copy.
  const used = await unlessUnreadable(sidecarsOf(root, checkpoints, signal));
  return used ? sidecars.filter(({ path }) => !used.has(path)) : [];
}

async function sidecarsOf(
  root: Location,
  checkpoints: readonly Checkpoint[],
  signal?: AbortSignal,
): Promise<Set<string>> {
  const paths = new Set<string>();
  for (const checkpoint of checkpoints) {
    for await (const actions of readCheckpoint(root, checkpoint, ['sidecar'], signal)) {
      for (const { sidecar } of actions) if (sidecar) paths.add(sidecarLocation(root, sidecar).path);
    }
  }
  return paths;
}

/** The files behind a link may belong to another table as well. */
async function isLink({ storage, path }: Location): Promise<boolean> {
  return (await storage.stat(path))?.isLink ?? false;
}

/** The files of a folder, sorted by name. */
async function filesIn(folder: Location): Promise<Entry[]> {
  const entries = await listAll(folder);
  return entries.filter(({ isFolder }) => !isFolder).sort((a, b) => (a.path < b.path ? -1 : 1));
}

// Writes one version of the log: a put-if-absent of its file, and learning for certain what became of that put.

import { bestEffort, sleep } from '../../../core/async.ts';
import { hasCode } from '../../../core/error.ts';
import { concatenate, type Location } from '../../../core/location.ts';
import { countConflict, waiting } from '../../../core/telemetry.ts';
import { restartIfChanged } from '../../commit/retry.ts';
import { provePutIfAbsent, retryStep } from '../../commit/store.ts';
import { outcomeUnknown } from '../../errors.ts';
import type { CommitOptions } from '../../history.ts';
import { type Action, actionLine, type CommitInfo } from '../log/actions.ts';
import { lastInCommitTimestamp } from '../log/commit-times.ts';
import { flagActions } from '../log/foreign-restore.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import {
  commitName,
  commitsBetween,
  inLog,
  isNewerThanCheckpoint,
  type LogFile,
  listLog,
} from '../log/log-files.ts';
import { rowTrackingTags, withRowIds } from './row-tracking.ts';
import { checkKnownFeatures } from './writable.ts';
import { checkpointIfDue } from './write-checkpoint.ts';

/** What a commit holds. `logWriter` adds `commitInfo`, and row ids for the adds that have none. */
export interface Draft {
  /** As DESCRIBE HISTORY shows it, such as `WRITE` or `OPTIMIZE`. */
  readonly operation: string;
  readonly parameters?: Readonly<Record<string, string>>;
  readonly metrics?: Readonly<Record<string, number>>;
  /** It only adds rows, and no row of the table decided which. */
  readonly isBlindAppend?: boolean;
  /** Set if blind appends to the job's read set are taken to come after the job. */
  readonly isolationLevel?: 'WriteSerializable';
  /** It updates rows, or copies them to other files. Under row tracking those get new ids. */
  readonly rewritesRows?: boolean;
  readonly actions: readonly Action[];
}

interface CommitRequest extends CommitOptions {
  /** The job's id, which `history` shows. */
  readonly txnId: string;
  /** The version that the job's work is based on. By default, the one before the commit. */
  readonly readVersion?: number;
  readonly signal?: AbortSignal;
}

interface UpkeepRequest extends CommitRequest {
  /**
   * Gives the commit that is to follow `state`, or nothing if none is needed, and throws on a conflict. It is called
   * before each attempt, with the newest state.
   */
  draft(state: LogState | undefined): Promise<Draft | undefined>;
  /** Removes what `draft` has stored. It is called only if the commit has certainly not happened. */
  discard?(): Promise<void>;
}

interface CommitResult {
  readonly isCommitted: boolean;
  /** The version that was committed, or else the one for which `draft` gave nothing. */
  readonly version: number;
  readonly warnings: string[];
}

/** After a first lost race, a writer pauses for up to this many times as long as its put took. */
const LONGEST_PAUSE = 12;
const MAX_PAUSE_MS = 2000;

/**
 * Gives a function that makes one attempt at a commit. An attempt gives nothing, after a pause, if another writer took
 * the version after `state`. If it rejects, nothing was committed, unless the code is `COMMIT_UNKNOWN`. Every file that
 * the draft adds must be whole at its place.
 */
export function logWriter(
  log: DeltaLog,
  request: CommitRequest,
): (state: LogState | undefined, draft: Draft) => Promise<CommitResult | undefined> {
  const { txnId, signal } = request;
  let losses = 0;

  return async (state, draft) => {
    const version = (state?.version ?? -1) + 1;

    await provePutIfAbsent(log.root);
    const actions = [
      { commitInfo: await commitInfo(log, state, request, draft) },
      ...(state ? withRowIds(state, draft.actions) : draft.actions),
      ...(state ? await restartIfChanged(signal, () => flagActions(log, state, draft.actions, signal)) : []),
    ];
    const bytes = Buffer.from(actions.map(actionLine).join(''));

    signal?.throwIfAborted();
    const startedAt = Date.now();
    const file = await putCommit(log.root, { txnId, version, bytes, previous: state?.commits.at(-1) });
    if (file) {
      if (state) await bestEffort(log.remember(state, { ...file, bytes }));
      return { isCommitted: true, version, warnings: await checkpointIfDue(log, state, draft.actions) };
    }
    countConflict('retried');
    await waiting('backoff', () => sleep(pauseAfter(losses++, Date.now() - startedAt), signal));
    return undefined;
  };
}

/** Drafts and puts a commit that only Delta has, such as a restore, until it wins. A job uses `commitChange`. */
export async function commitToLog(log: DeltaLog, request: UpkeepRequest): Promise<CommitResult> {
  const tryPut = logWriter(log, request);
  let result: CommitResult | undefined;
  try {
    while (!result) {
      const state = await log.latest(request.signal);
      if (state) checkKnownFeatures(log.root.url, state);
      const draft = await request.draft(state);
      if (draft) result = await tryPut(state, draft);
      else result = { isCommitted: false, version: state?.version ?? -1, warnings: [] };
    }
  } catch (error) {
    if (!hasCode(error, 'COMMIT_UNKNOWN')) await request.discard?.();
    throw error;
  }
  if (!result.isCommitted) await request.discard?.();
  return result;
}

/** The pause shrinks with each loss, so that the writers that have waited longest are the likeliest to win. */
function pauseAfter(losses: number, putMs: number): number {
  const longest = Math.min(MAX_PAUSE_MS, LONGEST_PAUSE * Math.max(1, putMs));
  return (Math.random() * longest) / (1 + losses / 2);
}

/** Spark reads parameters and metrics as maps of strings. */
async function commitInfo(
  log: DeltaLog,
  state: LogState | undefined,
  { txnId, userMetadata, readVersion = state?.version ?? -1 }: CommitRequest,
  draft: Draft,
): Promise<CommitInfo> {
  const { operation, parameters = {}, metrics = {}, isBlindAppend = false, isolationLevel, actions } = draft;
  const previous = state && (await lastInCommitTimestamp(log.root, state));
  const timestamp = Math.max(Date.now(), (previous ?? 0) + 1);
  const changesData = actions.some(({ add, remove }) => (add ?? remove)?.dataChange);

  return {
    ...(previous !== undefined && { inCommitTimestamp: timestamp }),
    timestamp,
    operation,
    operationParameters: parameters,
    ...(readVersion >= 0 && { readVersion }),
    isolationLevel: isolationLevel ?? (changesData ? 'Serializable' : 'SnapshotIsolation'),
    isBlindAppend,
    operationMetrics: Object.fromEntries(Object.entries(metrics).map(([name, count]) => [name, `${count}`])),
    tags: state && rowTrackingTags(state, draft.rewritesRows),
    userMetadata,
    engineInfo: 'lakesink',
    txnId,
  };
}

interface Attempt {
  readonly txnId: string;
  readonly version: number;
  /** The bytes include `txnId`, so no other job's commit has the same. */
  readonly bytes: Uint8Array;
  /** The commit before, as it was listed. */
  readonly previous: LogFile | undefined;
}

/** Gives the commit as it is listed. If it gives nothing, another writer has the version, so a delayed put cannot succeed. */
async function putCommit(root: Location, attempt: Attempt): Promise<LogFile | undefined> {
  const { storage } = root;
  const { version, bytes } = attempt;
  const { path } = inLog(root, commitName(version));
  let puts = 0;

  async function put(): Promise<boolean> {
    puts++;
    if (await storage.put(path, bytes, { ifAbsent: true })) return true;
    // After a lost reply, the file that is in the way may be our own.
    return (await concatenate(storage.read(path, { start: 0, end: bytes.length }))).equals(bytes);
  }

  try {
    if (!(await retryStep(put))) return undefined;
    return await retryStep(() => findInLog(root, attempt));
  } catch (error) {
    const wasRefused = puts === 1 && hasCode(error, 'ACCESS_DENIED');
    if (wasRefused && (await storage.stat(path).catch(() => 'unknown')) === undefined) throw error;
    throw outcomeUnknown(root, attempt.txnId, error);
  }
}

/**
 * A put also succeeds if its version existed and was deleted while the writer stalled, by a clean-up of the log or
 * with the whole table. No reader would see that commit. Throws unless the files around it rule this out.
 */
async function findInLog(root: Location, { version, previous }: Attempt): Promise<LogFile> {
  const listing = await listLog(root, Math.max(0, version - 1));
  const { commits, checkpoints, firstCommit } = listing;
  const own = commits.find((commit) => commit.version === version);
  const before = commits.find((commit) => commit.version === version - 1);
  const followsOn = previous
    ? before?.size === previous.size && before.modifiedAt === previous.modifiedAt
    : version === 0 || checkpoints[0]?.version === version - 1;

  const checkpoint = checkpoints.find((found) => found.version >= version);
  const isAfterCheckpoint = own && isNewerThanCheckpoint(own, listing);
  const isConnected = commitsBetween(commits, version - 1, checkpoint?.version ?? version) !== undefined;
  // The store's clock may be too coarse to order the two, but a clean-up of ours says which commits it deletes.
  const isKept = version >= firstCommit;
  if (own && followsOn && isConnected && isKept && !isAfterCheckpoint) return own;

  // A file that is certainly no part of the log would only mislead its readers.
  const isAlone = commits.length === 1 && checkpoints.length === 0;
  if (isAfterCheckpoint || (isAlone && !followsOn))
    await bestEffort(root.storage.remove([inLog(root, commitName(version)).path]));
  throw new Error(`the log was cleaned or deleted while version ${version} was being written`);
}

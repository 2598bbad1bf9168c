// What each commit did, and when.

import { LakesinkError } from '../../core/error.ts';
import type { Location } from '../../core/location.ts';
import { isObject } from '../../core/options.ts';
import type { HistoryEntry, JobMode } from '../table.ts';
import type { CommitInfo } from './actions.ts';
import { type Commit, openCommits } from './commits.ts';
import { damaged } from './errors.ts';
import { hasInCommitTimestamps } from './features.ts';
import { inLog, type LogFile, listLog, oldestVersion } from './listing.ts';
import type { LogState } from './log.ts';
import { parseStats } from './statistics.ts';

const HISTORY_LENGTH = 100;

/** Spark's save modes, in lower case. */
const SAVE_MODES = new Map<string, JobMode>([
  ['append', 'append'],
  ['overwrite', 'overwrite'],
  ['errorifexists', 'error'],
  ['ignore', 'ignore'],
]);

/** The last commits, by any engine, newest first. */
export async function readHistory(root: Location, { version }: LogState): Promise<HistoryEntry[]> {
  const { commits } = await listLog(root, Math.max(0, version + 1 - HISTORY_LENGTH));
  const entries: HistoryEntry[] = [];
  for (const commit of openCommits(root, commits.slice(-HISTORY_LENGTH).reverse()))
    entries.push(await entryOf(commit));
  return entries;
}

async function entryOf({ version, modifiedAt, actions }: Commit): Promise<HistoryEntry> {
  let info: CommitInfo = {};
  let rows = 0;
  let files = 0;
  let removed = false;

  for await (const group of actions) {
    for (const { commitInfo, add, remove } of group) {
      if (isObject(commitInfo)) info = commitInfo;
      if (remove) removed = true;
      // An add with a deletion vector names a file that an earlier commit wrote.
      if (!add || add.deletionVector) continue;
      files++;
      rows += parseStats(add).numRecords ?? 0;
    }
  }

  const time = [info.inCommitTimestamp, info.timestamp].find((millis) => typeof millis === 'number');
  return {
    job: textOf(info.txnId) ?? '',
    outcome: 'committed',
    version,
    time: new Date(time ?? modifiedAt),
    mode: modeOf(info),
    operation: textOf(info.operation),
    engine: textOf(info.engineInfo),
    rows,
    files,
    removed,
  };
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

function modeOf({ operation, operationParameters, engineInfo }: CommitInfo): HistoryEntry['mode'] {
  const { mode, outputMode, predicate, partitionOverwriteMode } = (operationParameters ?? {}) as CommitInfo;
  const name = textOf(operation) ?? '';
  if (name === 'OPTIMIZE') return 'compact';
  if (engineInfo === 'lakesink' && name === 'MERGE') return 'upsert';
  if (engineInfo === 'lakesink' && name === 'DELETE') return 'delete';
  if (engineInfo === 'lakesink' && name === 'REPLACE COLUMNS') return 'alter';
  if (name.startsWith('CREATE TABLE')) return 'error';
  if (name.includes('REPLACE TABLE')) return 'overwrite';

  const saveMode = SAVE_MODES.get(textOf(mode ?? outputMode)?.toLowerCase() ?? '');
  if (saveMode !== 'overwrite') return saveMode ?? 'other';
  if (predicate) return 'replaceWhere';
  return textOf(partitionOverwriteMode)?.toLowerCase() === 'dynamic' ? 'overwritePartitions' : 'overwrite';
}

/**
 * The newest version that was committed at or before a time. As in Spark, a commit's time is its in-commit timestamp
 * where the table has those, and otherwise that of its file.
 */
export async function versionAt(
  root: Location,
  latest: LogState,
  time: Date,
  signal?: AbortSignal,
): Promise<number> {
  const listing = await listLog(root, 0, signal);
  const oldest = oldestVersion(listing);
  const commits = listing.commits.filter(({ version }) => version >= oldest && version <= latest.version);
  const firstStamped = firstStampedVersion(latest);

  const stamped = commits.filter(({ version }) => version >= firstStamped);
  const others = commits.filter(({ version }) => version < firstStamped);
  const found = (await lastStampedBy(root, stamped, time.getTime())) ?? lastWrittenBy(others, time.getTime());
  if (found) return found.version;

  throw new LakesinkError(
    'NOT_FOUND',
    `${root.url} has no version from ${time.toISOString()} or earlier. Its log begins with version ${oldest}.`,
    { option: 'asOf' },
  );
}

function firstStampedVersion(state: LogState): number {
  return hasInCommitTimestamps(state)
    ? Number(state.metaData.configuration['delta.inCommitTimestampEnablementVersion'] ?? 0)
    : Number.POSITIVE_INFINITY;
}

/** The times of files need not rise with the version. A commit counts as no earlier than those before it. */
function lastWrittenBy(commits: readonly LogFile[], millis: number): LogFile | undefined {
  const firstLater = commits.findIndex(({ modifiedAt }) => modifiedAt > millis);
  return firstLater < 0 ? commits.at(-1) : commits[firstLater - 1];
}

async function lastStampedBy(
  root: Location,
  commits: readonly LogFile[],
  millis: number,
): Promise<LogFile | undefined> {
  let [low, high] = [0, commits.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((await inCommitTimestamp(root, commits[middle])) <= millis) low = middle + 1;
    else high = middle;
  }
  return commits[low - 1];
}

/** For a commit that must have one. */
export async function inCommitTimestamp(root: Location, file: LogFile): Promise<number> {
  for await (const actions of openCommits(root, [file])[0].actions) {
    const millis = actions.find(({ commitInfo }) => commitInfo)?.commitInfo?.inCommitTimestamp;
    if (typeof millis === 'number') return millis;
  }
  throw damaged(inLog(root, file.name).url, 'it has no in-commit timestamp');
}

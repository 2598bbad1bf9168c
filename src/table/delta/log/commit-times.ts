// The time of each commit, which `history` shows and with which a `Date` is compared.
//
// A commit's own time is the one that its writer put in it. Two commits can have the same, and writers' clocks differ,
// so a commit counts as at least a millisecond later than the one before. Each time then names exactly one version.

import { mapInParallel } from '../../../core/async.ts';
import { hasCode, LakesinkError } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { restartIfChanged } from '../../commit/retry.ts';
import { MINUTE } from '../../commit/store.ts';
import type { CommitInfo } from './actions.ts';
import { damaged } from './damage.ts';
import { hasInCommitTimestamps } from './features.ts';
import type { LogState } from './log.ts';
import { type LogFile, type LogListing, listLog, oldestVersion, unbrokenCommits } from './log-files.ts';
import { type CommitFile, findCommitInfo, openLogFile, readActions } from './read-commits.ts';

/** How many commits `history` shows at most. */
export const HISTORY_LENGTH = 100;

/**
 * A time that is further ahead of its file's is taken for a wrong clock, which would otherwise delay all later commits.
 * S3 and Azure refuse a signed request from such a clock.
 */
const MAX_CLOCK_LEAD = 15 * MINUTE;

/** A commit is compared with at most this many before it, so that `history` need not list a long log. */
const LOOKBACK = 1000;

const LAST_DATE = Date.UTC(9999, 11, 31);
const CONCURRENCY = 16;

export interface TimedCommit extends CommitFile {
  readonly time: number;
}

/** The last `count` commits up to that of `state`, oldest first, or fewer if the log no longer holds them. */
export async function recentCommits(
  root: Location,
  state: LogState,
  count: number,
  signal?: AbortSignal,
): Promise<TimedCommit[]> {
  const listing = await listLog(root, Math.max(0, state.version + 1 - count - LOOKBACK), signal);
  const timeline = new Timeline(root, state, listing, signal);
  return timeline.slice(Math.max(0, timeline.length - count), timeline.length);
}

/** The time of each version after one up to another, by version. The log must hold those commits. */
export function commitTimes(
  root: Location,
  latest: LogState,
  after: number,
  until: number,
  signal?: AbortSignal,
): Promise<Map<number, number>> {
  return restartIfChanged(signal, async () => {
    const listing = await listLog(root, Math.max(0, after + 1 - LOOKBACK), signal);
    const timeline = new Timeline(root, latest, listing, signal);
    const start = timeline.length - (latest.version - after);
    if (start < 0) throw commitIsGone(root, latest.version - timeline.length);
    const commits = await timeline.slice(start, start + until - after);
    return new Map(commits.map(({ version, time }) => [version, time]));
  });
}

/** The error for a reader of changes who needs a commit that a clean-up has removed. */
export function commitIsGone({ url }: Location, version: number): LakesinkError {
  return new LakesinkError(
    'NOT_FOUND',
    `The log of ${url} no longer holds version ${version}, so the changes up to it are lost. ` +
      `Read the whole table to catch up, or set after to ${version} for the later changes alone.`,
    { option: 'after' },
  );
}

/** The newest version whose time is at or before this one. */
export function versionAt(
  root: Location,
  latest: LogState,
  date: Date,
  signal?: AbortSignal,
): Promise<number> {
  const millis = date.getTime();

  return restartIfChanged(signal, async () => {
    const recent = await recentCommits(root, latest, HISTORY_LENGTH, signal);
    const shown = recent.findLast(({ time }) => time <= millis);
    if (shown) return shown.version;

    const listing = await listLog(root, 0, signal);
    const older = await new Timeline(root, latest, listing, signal).lastBy(millis);
    if (older) return older.version;

    const oldest = oldestVersion(await listLog(root, 0, signal));
    throw new LakesinkError(
      'NOT_FOUND',
      `${root.url} has no version from ${date.toISOString()} or earlier. Its log begins with version ${oldest}.`,
      { option: 'asOf' },
    );
  });
}

/** The times of consecutive commits. It reads only the commits that can affect those asked for, and each only once. */
class Timeline {
  readonly #root: Location;
  readonly #commits: readonly CommitFile[];
  readonly #inCommitSince: number;
  readonly #signal: AbortSignal | undefined;
  readonly #ownTimes = new Map<CommitFile, number>();

  /** The timeline runs from the listing's last gap, or its start, up to the version of the state. */
  constructor(root: Location, state: LogState, listing: LogListing, signal?: AbortSignal) {
    const commits = unbrokenCommits(listing, state.version);
    const remembered = new Map(state.commits.map(({ version, bytes }) => [version, bytes]));
    this.#root = root;
    this.#commits = commits.map((commit) => ({ ...commit, bytes: remembered.get(commit.version) }));
    this.#inCommitSince = inCommitTimesSince(state);
    this.#signal = signal;
  }

  get length(): number {
    return this.#commits.length;
  }

  async slice(start: number, end: number): Promise<TimedCommit[]> {
    if (start === end) return [];
    const first = await this.#firstThatMayDelay(start);
    const commits = this.#commits.slice(first, end);
    const ownTimes = await mapInParallel(commits, CONCURRENCY, (commit) => this.#ownTime(commit));

    let time = Number.NEGATIVE_INFINITY;
    const timed = commits.map((commit, index) => {
      time = Math.max(ownTimes[index], time + 1);
      return { ...commit, time };
    });
    return timed.slice(start - first);
  }

  /** The newest commit whose time is at or before this one. */
  async lastBy(millis: number): Promise<CommitFile | undefined> {
    let [low, high] = [0, this.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const [{ time }] = await this.slice(middle, middle + 1);
      if (time <= millis) low = middle + 1;
      else high = middle;
    }
    return this.#commits[low - 1];
  }

  /** The first commit whose own time may be late enough to delay the one at `index`, judging by the time of its file. */
  async #firstThatMayDelay(index: number): Promise<number> {
    const time = await this.#ownTime(this.#commits[index]);
    let first = Math.max(0, index - LOOKBACK);
    while (first < index && latestOwnTime(this.#commits[first]) + (index - first) <= time) first++;
    return first;
  }

  async #ownTime(commit: CommitFile): Promise<number> {
    const time = this.#ownTimes.get(commit) ?? (await this.#readOwnTime(commit));
    this.#ownTimes.set(commit, time);
    return time;
  }

  /**
   * The file's time stands in if the commit's own is missing or wrong. It also does if the commit is damaged, since a
   * checkpoint may cover that commit, and the table can then be read without it.
   */
  async #readOwnTime(commit: CommitFile): Promise<number> {
    const actions = readActions(openLogFile(this.#root, commit), this.#signal);
    const info = await findCommitInfo(actions).catch((error: unknown): CommitInfo => {
      if (hasCode(error, 'CORRUPT')) return {};
      throw error;
    });
    const { inCommitTimestamp, timestamp } = info;
    if (commit.version >= this.#inCommitSince && isTime(inCommitTimestamp)) return inCommitTimestamp;
    return isTime(timestamp) && timestamp <= latestOwnTime(commit)
      ? timestamp
      : Math.floor(commit.modifiedAt);
  }
}

/** The latest time that a commit may claim. There is no limit on a store that keeps no times, which gives 0. */
function latestOwnTime({ modifiedAt }: LogFile): number {
  return modifiedAt > 0 ? modifiedAt + MAX_CLOCK_LEAD : Number.POSITIVE_INFINITY;
}

function inCommitTimesSince(state: LogState): number {
  return hasInCommitTimestamps(state)
    ? Number(state.metaData.configuration['delta.inCommitTimestampEnablementVersion'] ?? 0)
    : Number.POSITIVE_INFINITY;
}

function isTime(millis: unknown): millis is number {
  return Number.isInteger(millis) && (millis as number) >= 0 && (millis as number) <= LAST_DATE;
}

/** The in-commit timestamp of the state's version, if the table has those. */
export async function lastInCommitTimestamp(root: Location, state: LogState): Promise<number | undefined> {
  if (!hasInCommitTimestamps(state)) return undefined;
  const last = state.commits.at(-1) ?? (await listLog(root, state.version)).commits[0];
  if (!last) return state.checkpoint?.parts[0].modifiedAt;

  const file = openLogFile(root, last);
  const { inCommitTimestamp } = await findCommitInfo(readActions(file));
  if (isTime(inCommitTimestamp)) return inCommitTimestamp;
  throw damaged(file.url, 'it has no in-commit timestamp');
}

// The files in `_delta_log`, and the choice of those that make up one version.

import { hasCode, LakesinkError } from '../../../core/error.ts';
import { childOf, concatenate, type Location } from '../../../core/location.ts';
import { nameOf } from '../../../core/path.ts';
import type { Entry } from '../../../core/storage.ts';
import { parseJson } from './damage.ts';

export const LOG_FOLDER = '_delta_log';
export const LAST_CHECKPOINT = '_last_checkpoint';

export interface LogFile extends Pick<Entry, 'size' | 'modifiedAt'> {
  /** Relative to `_delta_log`. */
  readonly name: string;
  readonly version: number;
}

/** A checkpoint of which no part is missing. */
export interface Checkpoint {
  readonly version: number;
  readonly parts: readonly LogFile[];
}

/** Each list is in the order of versions. A version may have several checkpoints. */
export interface LogListing {
  readonly commits: readonly LogFile[];
  readonly checkpoints: readonly Checkpoint[];
  /** A clean-up of ours has begun to delete the versions before this one. It is 0 if none has. */
  readonly start: number;
  /** That clean-up has kept the commits from this one on. Those before `start` change no row. */
  readonly firstCommit: number;
}

/** The files that make up a version: a checkpoint and every commit after it, or every commit from 0. */
export interface Segment {
  readonly version: number;
  readonly checkpoint: Checkpoint | undefined;
  readonly commits: readonly LogFile[];
}

const COMMIT = /^\d{20}\.json$/;
const CHECKPOINT =
  /^\d{20}\.checkpoint\.(?:parquet|(\d{10})\.(\d{10})\.parquet|[\da-f-]{36}\.(?:json|parquet))$/i;

/** A V2 checkpoint's `_last_checkpoint` holds the schema and the sidecars too, and is still far smaller. */
const MAX_HINT_BYTES = 16 * 1024 * 1024;

const START_FILE = /^_lakesink_start\.(\d{20})(?:\.(\d{20}))?$/;

/**
 * A clean-up puts an empty file of this name before it deletes. A stalled writer can put a deleted version again, and
 * only this file tells that from a real commit while the files around it are still there.
 */
export function startFileName(version: number, firstCommit = version): string {
  const name = `_lakesink_start.${versionPrefix(version)}`;
  return firstCommit < version ? `${name}.${versionPrefix(firstCommit)}` : name;
}

/** The version at which the log begins, if this is the name of a start file. */
export function versionOfStartFile(name: string): number | undefined {
  const digits = START_FILE.exec(name)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** The start of the name of each of a version's files. */
export function versionPrefix(version: number): string {
  return String(version).padStart(20, '0');
}

export function commitName(version: number): string {
  return `${versionPrefix(version)}.json`;
}

export function inLog(root: Location, name = ''): Location {
  return childOf(childOf(root, LOG_FOLDER), name);
}

/** What `_last_checkpoint` holds. Writers may put any JSON there, so no field has a certain type. */
interface LastCheckpoint {
  readonly version?: unknown;
  readonly v2Checkpoint?: { readonly path?: unknown; readonly sizeInBytes?: unknown };
}

/** `_last_checkpoint` is only a hint, so a damaged one counts as none. */
export async function readLastCheckpoint(root: Location): Promise<LastCheckpoint | undefined> {
  const chunks = root.storage.read(inLog(root, LAST_CHECKPOINT).path, { start: 0, end: MAX_HINT_BYTES });
  const bytes = await concatenate(chunks).catch((error: unknown) => {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
  });
  try {
    return bytes ? (parseJson(bytes.toString()) as LastCheckpoint) : undefined;
  } catch {
    return undefined;
  }
}

/** The version that `_last_checkpoint` names. */
export async function lastCheckpointHint(root: Location): Promise<number | undefined> {
  const version = (await readLastCheckpoint(root))?.version;
  return Number.isSafeInteger(version) && (version as number) >= 0 ? (version as number) : undefined;
}

/** Lists the commits and checkpoints of version `from` and later. */
export async function listLog(root: Location, from = 0, signal?: AbortSignal): Promise<LogListing> {
  const commits: LogFile[] = [];
  const checkpointFiles: LogFile[] = [];
  let start = 0;
  let firstCommit = 0;

  const options = from > 0 ? { startAfter: versionPrefix(from) } : {};
  for await (const page of root.storage.list(inLog(root).path, options)) {
    signal?.throwIfAborted();
    for (const { path, size, modifiedAt, isFolder } of page) {
      const name = nameOf(path);
      const startsAt = versionOfStartFile(name);
      const isCommit = COMMIT.test(name);
      if (isFolder || (startsAt === undefined && !isCommit && !CHECKPOINT.test(name))) continue;

      const version = startsAt ?? Number(name.slice(0, 20));
      if (version >= Number.MAX_SAFE_INTEGER) throw impossibleVersion(inLog(root, name));
      if (startsAt !== undefined) {
        start = Math.max(start, startsAt);
        firstCommit = Math.max(firstCommit, Number(name.slice(-20)));
      } else if (version >= from) {
        (isCommit ? commits : checkpointFiles).push({ name, version, size, modifiedAt });
      }
    }
  }
  return {
    commits: commits.sort(byName),
    checkpoints: wholeCheckpoints(checkpointFiles),
    start,
    firstCommit,
  };
}

/** A writer that failed may have left an empty checkpoint, or only some of its parts. Those are left out. */
function wholeCheckpoints(files: readonly LogFile[]): Checkpoint[] {
  const checkpoints: Checkpoint[] = [];
  const partsFound = new Map<string, LogFile[]>();

  for (const file of files) {
    const { name, version, size } = file;
    const [, part = 1, partCount = 1] = CHECKPOINT.exec(name) ?? [];
    if (size === 0 || Number(part) < 1 || Number(part) > Number(partCount)) continue;

    const set = Number(partCount) > 1 ? `${version}/${partCount}` : name;
    const parts = partsFound.get(set) ?? [];
    parts.push(file);
    partsFound.set(set, parts);
    if (parts.length === Number(partCount)) checkpoints.push({ version, parts: parts.sort(byName) });
  }
  return checkpoints.sort(compareCheckpoints);
}

function impossibleVersion({ url }: Location): LakesinkError {
  return new LakesinkError(
    'CORRUPT',
    `The name of ${url} has a version that no table can reach. Move that file out of the log.`,
    { file: url },
  );
}

/** The order of `LogListing.checkpoints`, which is the same in every listing. A name starts with its version. */
export function compareCheckpoints(a: Checkpoint, b: Checkpoint): number {
  return byName(a.parts[0], b.parts[0]);
}

function byName(a: LogFile, b: LogFile): number {
  return Number(a.name > b.name) - Number(a.name < b.name);
}

/** The version of the last commit or checkpoint, or -1 for an empty log. */
export function newestVersion({ commits, checkpoints }: LogListing): number {
  return Math.max(commits.at(-1)?.version ?? -1, checkpoints.at(-1)?.version ?? -1);
}

/**
 * A checkpoint is written after the commits that it holds, and a clean-up deletes only what lies before one. So a commit
 * that is newer than the next checkpoint was put by a stalled writer after the real one was gone, unless the log was copied.
 * A checkpoint of its own version does not count, since a copy in the order of names writes that first.
 */
export function isNewerThanCheckpoint(commit: LogFile, { checkpoints }: LogListing): boolean {
  const checkpoint = checkpoints.find(({ version }) => version > commit.version);
  return checkpoint?.parts.every(({ modifiedAt }) => modifiedAt < commit.modifiedAt) ?? false;
}

/**
 * Leaves out each commit that a stalled writer may have put after a clean-up deleted the real one. A clean-up of ours
 * says which it deletes. After that of another engine, only the times tell.
 */
export function keptCommits(listing: LogListing): LogFile[] {
  return listing.commits.filter(
    (commit) => commit.version >= listing.firstCommit && !isNewerThanCheckpoint(commit, listing),
  );
}

/** The commits after one version up to another, or nothing if any of them is missing. */
export function commitsBetween<File extends LogFile>(
  commits: readonly File[],
  after: number,
  upTo: number,
): File[] | undefined {
  const found = commits.filter(({ version }) => version > after && version <= upTo);
  return found.length === upTo - after ? found : undefined;
}

/** The files that make up a version, or nothing if the listing lacks a commit that it needs. */
export function segmentOf(listing: LogListing, version: number): Segment | undefined {
  const checkpoint = listing.checkpoints.findLast((checkpoint) => checkpoint.version <= version);
  const commits = commitsBetween(listing.commits, checkpoint?.version ?? -1, version);
  return commits && { version, checkpoint, commits };
}

/**
 * The first version from which the log is unbroken up to its last checkpoint. Those before it count as removed, since
 * another engine's clean-up that is running or was interrupted has deleted only some of their files, in any order.
 */
export function oldestVersion({ commits, checkpoints, start }: LogListing): number {
  const bases = [-1, ...checkpoints.map(({ version }) => version)];
  const missing = lastMissing(commits, bases[bases.length - 1]);
  return Math.max(start, bases.find((base) => base >= missing) as number);
}

/**
 * The commits that lead up to a version with no gap, from the log's start at the earliest. The first is left out if it
 * is a stalled writer's. The times of the others are not judged, since a copied log may have them in any order.
 */
export function unbrokenCommits(listing: LogListing, upTo: number): LogFile[] {
  const { commits, checkpoints, start } = listing;
  const first = Math.max(start, lastMissing(commits, upTo) + 1);
  const found = commits.filter(({ version }) => version >= first && version <= upTo);

  const beginsLog = first === start || checkpoints.some(({ version }) => version === first);
  return !beginsLog && found.length > 0 && isNewerThanCheckpoint(found[0], listing) ? found.slice(1) : found;
}

/** The newest version up to this one that has no commit. It is -1 if all have. */
function lastMissing(commits: readonly LogFile[], upTo: number): number {
  const present = new Set(commits.map(({ version }) => version));
  let missing = upTo;
  while (present.has(missing)) missing--;
  return missing;
}

/** The error for a version that `segmentOf` could not put together from a listing of the whole log. */
export function gapInLog(root: Location, listing: LogListing, version: number): LakesinkError {
  const { url } = inLog(root, commitName(lastMissing(listing.commits, version)));
  const named = version > newestVersion(listing) ? `, which ${LAST_CHECKPOINT} names,` : '';
  return new LakesinkError(
    'CORRUPT',
    `The log of ${root.url} has a gap: version ${version}${named} needs ${url}, which is missing. ` +
      'Restore it from a copy.',
    { file: url },
  );
}

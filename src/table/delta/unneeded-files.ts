// Finds the data files and deletion vectors that no version within a retention needs.

import { mapInParallel } from '../../core/async.ts';
import { childOf, type Location, listAll } from '../../core/location.ts';
import { nameOf, relativeTo } from '../../core/path.ts';
import type { Entry } from '../../core/storage.ts';
import { isHidden, OWN_FOLDER } from '../file-names.ts';
import type { FileAction } from './actions.ts';
import { openCommits } from './commits.ts';
import { vectorPath } from './deletion-vector.ts';
import { LOG_FOLDER, listLog } from './listing.ts';
import type { LogState } from './log.ts';
import { storedPath } from './paths.ts';
import { replayFiles } from './replay.ts';

/** By the store's clock. */
export interface CutOffs {
  /** A file that the log removed at this time or earlier is not needed. */
  readonly removed: number;
  /** Nor is one that the log does not name, if it was written at this time or earlier. */
  readonly unnamed: number;
}

/** Of the files that the log does not name, only these can be a failed job's. Any other is someone else's. */
const WRITTEN_BY_JOBS = /\.parquet$|^deletion_vector_.*\.bin$/;

/** A folder that holds one of these is another table. */
const TABLE_MARKS = new Set([LOG_FOLDER, OWN_FOLDER, '_spark_metadata']);

const CHANGE_DATA = '_change_data';
const FOLDERS_AT_ONCE = 16;

/** The data file of an action and the file of its deletion vector, in the form of `DataFile.path`. */
export function pathsOf(root: Location, { path, deletionVector }: FileAction): string[] {
  const vector = deletionVector && vectorPath(root, deletionVector);
  return vector ? [storedPath(root, path), vector] : [storedPath(root, path)];
}

/** The paths are relative to the root. Each comes from a listing, so none lies outside the root or behind a link. */
export async function findUnneededFiles(
  root: Location,
  state: LogState,
  cutOffs: CutOffs,
  signal?: AbortSignal,
): Promise<Entry[]> {
  const { needed, removed } = await namedFiles(root, state, cutOffs.removed, signal);

  // A link, an absolute path or a disk that ignores case can give a needed file a second path, but not another name.
  const neededNames = new Set(Array.from(needed, nameOf));
  const outsideNames = new Set([...needed].filter((path) => path.startsWith('/')).map(nameOf));

  const expired: Entry[] = [];
  const unnamed: Entry[] = [];
  let needsLink = false;
  for await (const entry of walk(root, signal)) {
    const { path, modifiedAt, isLink } = entry;
    const name = nameOf(path);
    if (needed.has(path)) {
      needsLink ||= isLink === true;
    } else if (removed.has(path)) {
      if (!outsideNames.has(name)) expired.push(entry);
    } else if (WRITTEN_BY_JOBS.test(name) && !neededNames.has(name)) {
      if (modifiedAt > 0 && modifiedAt <= cutOffs.unnamed) unnamed.push(entry);
    }
  }
  // A needed file that is a link may lead to any of those that the log does not name.
  return [...expired, ...(needsLink ? [] : unnamed)].sort((a, b) => (a.path < b.path ? -1 : 1));
}

async function namedFiles(
  root: Location,
  state: LogState,
  cutOff: number,
  signal?: AbortSignal,
): Promise<{ needed: Set<string>; removed: Set<string> }> {
  const needed = new Set<string>();
  const removed = new Set<string>();
  const note = (paths: Set<string>, file: FileAction): void => {
    for (const path of pathsOf(root, file)) paths.add(path);
  };

  // A tombstone alone is not trusted: its time is by its writer's clock, and a checkpoint may have dropped it. So a
  // file is also needed if a commit removed it after the cut-off, by the store's clock.
  const { commits } = await listLog(root, 0, signal);
  const recent = commits.filter(({ modifiedAt }) => modifiedAt > cutOff);
  for (const commit of openCommits(root, recent, signal)) {
    for await (const actions of commit.actions) {
      for (const { remove } of actions) if (remove) note(needed, remove);
    }
  }

  const lastCommitAt = commits.at(-1)?.modifiedAt || Number.POSITIVE_INFINITY;
  for await (const { adds, removes } of replayFiles(root, state, { tombstones: true, signal })) {
    for (const add of adds) note(needed, add);
    for (const remove of removes) {
      const removedAt = Math.min(remove.deletionTimestamp ?? 0, lastCommitAt);
      note(removedAt > cutOff ? needed : removed, remove);
    }
  }
  return { needed, removed };
}

/** The visible files below the root. It lists folder by folder, since a recursive listing would follow links. */
async function* walk(root: Location, signal?: AbortSignal): AsyncGenerator<Entry> {
  async function visibleIn(folder: string): Promise<Entry[]> {
    signal?.throwIfAborted();
    const entries = await listAll(childOf(root, folder));
    if (folder !== '' && entries.some(({ path }) => TABLE_MARKS.has(nameOf(path)))) return [];
    return entries
      .map((entry) => ({ ...entry, path: relativeTo(root.path, entry.path) }))
      .filter(({ path }) => path === CHANGE_DATA || !isHidden(nameOf(path)));
  }

  const waiting = [''];
  while (waiting.length > 0) {
    const listed = await mapInParallel(waiting.splice(-FOLDERS_AT_ONCE), FOLDERS_AT_ONCE, visibleIn);
    for (const entry of listed.flat()) {
      if (!entry.isFolder) yield entry;
      else if (!entry.isLink) waiting.push(entry.path);
    }
  }
}

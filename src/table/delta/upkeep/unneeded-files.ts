// Finds the data files, deletion vectors and change files that no version within a retention needs.

import { mapInParallel } from '../../../core/async.ts';
import { childOf, type Location, listAll } from '../../../core/location.ts';
import { nameOf, relativeTo } from '../../../core/path.ts';
import type { Entry } from '../../../core/storage.ts';
import { isFolderMarker, isHidden, isNamedByDeltaWriter, OWN_FOLDER } from '../../../files/names.ts';
import type { Action, FileAction } from '../log/actions.ts';
import { urisOf } from '../log/deletion-vector.ts';
import { CHANGE_DATA, isOutside, pathKey } from '../log/file-paths.ts';
import type { LogState } from '../log/log.ts';
import { LOG_FOLDER, type LogListing, listLog } from '../log/log-files.ts';
import { readCheckpoint, unlessUnreadable } from '../log/read-checkpoint.ts';
import { openCommits } from '../log/read-commits.ts';
import { replayFiles } from '../log/replay.ts';
import { MoveReminder } from '../write/portable-paths.ts';

/** These times are by the store's clock. */
interface CutOffs {
  /** A file that the log removed at this time or earlier is not needed. */
  readonly removed: number;
  /** Nor is one that the log does not name, if it was written at this time or earlier. */
  readonly unnamed: number;
}

/** The paths are relative to the root. Each comes from a listing, so none lies outside the root or behind a link. */
export interface UnneededFiles {
  /** The change files, and the files that a commit removed. Only a restore can name one of them again. */
  readonly removed: readonly Entry[];
  /** The files of jobs that failed, or that have stalled and may yet try to commit. */
  readonly abandoned: readonly Entry[];
  /** Files that the log does not name, which have passed the first cut-off but not the second. */
  readonly tooYoung: readonly Entry[];
  readonly warnings: string[];
}

/** A folder that holds one of these is another table. */
const TABLE_FOLDERS = new Set([LOG_FOLDER, OWN_FOLDER, '_spark_metadata']);

const FOLDERS_AT_ONCE = 16;

/** The data file of an action and the file of its deletion vector, each as `pathKey` spells it. */
export function keysOf(root: Location, file: FileAction): string[] {
  return urisOf(root, file).map((uri) => pathKey(root, uri));
}

export async function findUnneededFiles(
  root: Location,
  state: LogState,
  cutOffs: CutOffs,
  signal?: AbortSignal,
): Promise<UnneededFiles> {
  const listing = await listLog(root, 0, signal);
  const { needed, expired, warnings } = await namedFiles(root, state, listing, cutOffs, signal);

  // A link, an absolute path or a disk that ignores case can give a needed file a second path, but not another name.
  const neededNames = new Set(Array.from(needed, nameOf));
  const outsideNames = new Set([...needed].filter(isOutside).map(nameOf));

  const removed: Entry[] = [];
  const unnamed: Entry[] = [];
  const tooYoung: Entry[] = [];
  let needsLink = false;
  for await (const entry of visibleFiles(root, signal)) {
    const { path, modifiedAt, isLink } = entry;
    const name = nameOf(path);
    if (needed.has(path)) {
      needsLink ||= isLink === true;
    } else if (expired.has(path)) {
      if (!outsideNames.has(name)) removed.push(entry);
    } else if (!neededNames.has(name) && modifiedAt <= cutOffs.removed) {
      if (modifiedAt > 0 && modifiedAt <= cutOffs.unnamed) unnamed.push(entry);
      else if (isNamedByDeltaWriter(name)) tooYoung.push(entry);
    }
  }
  // A needed file that is a link may lead to any of those that the log does not name.
  if (needsLink) return { removed, abandoned: [], tooYoung, warnings };

  const abandoned = unnamed.filter(({ path }) => isNamedByDeltaWriter(nameOf(path)));
  const others = unnamed.filter(
    ({ path }) => path.endsWith('.parquet') && !isNamedByDeltaWriter(nameOf(path)),
  );
  return {
    removed: [...removed, ...(await onceRemoved(root, listing, others, signal))],
    abandoned,
    tooYoung,
    warnings,
  };
}

async function namedFiles(
  root: Location,
  state: LogState,
  { commits }: LogListing,
  cutOffs: CutOffs,
  signal?: AbortSignal,
): Promise<{ needed: Set<string>; expired: Set<string>; warnings: string[] }> {
  const needed = new Set<string>();
  const expired = new Set<string>();
  const reminder = new MoveReminder(root);
  const note = (paths: Set<string>, file: FileAction): void => {
    for (const path of keysOf(root, file)) paths.add(path);
  };

  // A tombstone's time is by its writer's clock, and a checkpoint may have dropped it. No checkpoint names a change file.
  // So the commits decide, by the store's clock. The files of older commits than these are old enough to go unnamed.
  const recent = commits.filter(({ modifiedAt }) => modifiedAt > cutOffs.unnamed);
  for (const { modifiedAt, actions: groups } of openCommits(root, recent, signal)) {
    const paths = modifiedAt > cutOffs.removed ? needed : expired;
    for await (const actions of groups) {
      for (const { remove, cdc } of actions) {
        const file = remove ?? cdc;
        if (file) note(paths, file);
      }
    }
  }

  const lastCommitAt = commits.at(-1)?.modifiedAt || Number.POSITIVE_INFINITY;
  for await (const { adds, removes } of replayFiles(root, state, { tombstones: true, signal })) {
    reminder.note(adds);
    for (const add of adds) note(needed, add);
    for (const remove of removes) {
      if (keysOf(root, remove).every((path) => expired.has(path))) continue;
      const removedAt = Math.min(remove.deletionTimestamp ?? 0, lastCommitAt);
      note(removedAt > cutOffs.removed ? needed : expired, remove);
    }
  }
  return { needed, expired, warnings: reminder.warnings };
}

/**
 * Those of the files that any entry of the log removes. A converted folder's files may have any name, and once a
 * checkpoint has dropped their tombstones, only the older entries tell them from a person's own files.
 */
async function onceRemoved(
  root: Location,
  { commits, checkpoints: [oldest] }: LogListing,
  files: readonly Entry[],
  signal?: AbortSignal,
): Promise<Entry[]> {
  if (files.length === 0) return [];
  const unknown = new Set(files.map(({ path }) => path));
  async function read(entry: AsyncIterable<readonly Action[]>): Promise<void> {
    for await (const actions of entry) {
      for (const { remove } of actions) if (remove) unknown.delete(pathKey(root, remove.path));
    }
  }

  // What a damaged entry removed stays unknown, and so is kept.
  for (const { actions } of openCommits(root, commits, signal)) await unlessUnreadable(read(actions));
  if (oldest && commits[0]?.version !== 0)
    await unlessUnreadable(read(readCheckpoint(root, oldest, ['remove'], signal)));
  return files.filter(({ path }) => !unknown.has(path));
}

/** The visible files below the root. It lists folder by folder, since a recursive listing would follow links. */
export async function* visibleFiles(root: Location, signal?: AbortSignal): AsyncGenerator<Entry> {
  async function visibleIn(folder: string): Promise<Entry[]> {
    signal?.throwIfAborted();
    const entries = await listAll(childOf(root, folder));
    if (folder !== '' && entries.some(({ path }) => TABLE_FOLDERS.has(nameOf(path)))) return [];
    return entries
      .filter(({ path, isFolder }) => isFolder || !isFolderMarker(path))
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

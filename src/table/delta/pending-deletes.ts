// Keeps a restore from bringing back a file that a vacuum is deleting, however long either of them stalls.
//
// A vacuum stores the list of its files, then commits, and then deletes those that no commit has named meanwhile.
// A restore reads the log, then these lists, and then checks that its files exist. So if its commit comes before the
// vacuum's, the files are spared. If it comes after, it has found the list, or else that the files are gone.

import { mapInParallel } from '../../core/async.ts';
import { childOf, type Location, listAll } from '../../core/location.ts';
import { joinPath } from '../../core/path.ts';
import { OWN_FOLDER } from '../file-names.ts';
import { jsonBytes, readJson } from '../hive/requests.ts';
import { slices } from '../remove-files.ts';

/** The stored list of one vacuum, which is running or was interrupted. */
export interface PendingDeletes {
  readonly list: Location;
  /** Relative to the root. */
  readonly paths: readonly string[];
}

const FOLDER = joinPath(OWN_FOLDER, 'vacuums');
const FILES_AT_ONCE = 32;

export async function announceDeletes(
  root: Location,
  job: string,
  paths: readonly string[],
): Promise<Location> {
  const list = childOf(root, joinPath(FOLDER, `_${job}`));
  await root.storage.put(list.path, jsonBytes(paths));
  return list;
}

export async function* pendingDeletes(root: Location): AsyncGenerator<PendingDeletes> {
  const { storage } = root;
  for (const { path } of await listAll(childOf(root, FOLDER))) {
    const paths = await readJson<string[]>(storage, path, Array.isArray);
    if (paths) yield { list: { storage, path, url: storage.url(path) }, paths };
  }
}

/** Removes the lists of interrupted vacuums, once none of their files is left. */
export async function sweepPendingDeletes(root: Location): Promise<void> {
  for await (const { list, paths } of pendingDeletes(root)) {
    if (!(await anyExists(root, paths))) await root.storage.remove([list.path]);
  }
}

async function anyExists(root: Location, paths: readonly string[]): Promise<boolean> {
  for (const slice of slices(paths)) {
    const found = await mapInParallel(slice, FILES_AT_ONCE, (path) =>
      root.storage.stat(joinPath(root.path, path)),
    );
    if (found.some(Boolean)) return true;
  }
  return false;
}

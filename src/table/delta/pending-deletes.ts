// Keeps a restore from bringing back a file that a vacuum is deleting, however long either of them stalls.
//
// A vacuum stores the list of its files, then commits, and then deletes those that no commit has named meanwhile.
// A restore reads the log, then these lists, and then checks that its files exist. So if its commit comes before the
// vacuum's, the files are spared. If it comes after, it has found the list, or else that the files are gone.

import { mapInParallel } from '../../core/async.ts';
import { childOf, type Location, listAll } from '../../core/location.ts';
import { joinPath, nameOf } from '../../core/path.ts';
import { isJobId, OWN_FOLDER } from '../file-names.ts';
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

function listPath(root: Location, job: string): string {
  return joinPath(root.path, FOLDER, `_${job}`);
}

export async function announceDeletes(root: Location, job: string, paths: readonly string[]): Promise<void> {
  await root.storage.put(listPath(root, job), jsonBytes(paths));
}

export function withdrawDeletes(root: Location, job: string): Promise<void> {
  return root.storage.remove([listPath(root, job)]);
}

export async function* pendingDeletes(root: Location): AsyncGenerator<PendingDeletes> {
  const { storage } = root;
  for (const { path } of await listAll(childOf(root, FOLDER))) {
    // A store may keep a temp file here, half written, for a put that is under way or whose process died.
    if (!isJobId(nameOf(path).slice(1))) continue;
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

// Keeps a restore from bringing back a file that a vacuum is deleting, however long either of them stalls.
//
// A vacuum stores the list of its files, then commits, and then deletes those that no commit has named meanwhile.
// A restore reads the log, then these lists, and then checks that its files exist. So if its commit comes before the
// vacuum's, the files are spared. If it comes after, it has found the list, or else that the files are gone.
//
// A full disk has room for neither a list nor a commit. There a vacuum puts an empty file that names one data file,
// then reads the restores' own lists, then the log, and deletes the file if neither has it.
// A restore stores its list before it looks for those empty files. So at least one of the two sees the other.

import { createHash } from 'node:crypto';
import { mapInParallel } from '../../../core/async.ts';
import { childOf, type Location, listAll } from '../../../core/location.ts';
import { joinPath, nameOf } from '../../../core/path.ts';
import { isJobId, OWN_FOLDER } from '../../../files/names.ts';
import { pathsOf, slices } from '../../commit/remove-files.ts';
import { jsonBytes, NO_BYTES, readJson } from '../../commit/store.ts';
import { inLog } from '../log/log-files.ts';
import { visibleFiles } from './unneeded-files.ts';

/** A file that a vacuum has announced, which is running or was interrupted. */
interface PendingDelete {
  /** Relative to the root. */
  readonly path: string;
  readonly announcement: Location;
}

/** Each list in these folders is a JSON array of paths relative to the root. */
const VACUUMS = joinPath(OWN_FOLDER, 'vacuums');
const RESTORES = joinPath(OWN_FOLDER, 'restores');

/** A restore's list is named by the version that its attempt would commit. */
const RESTORE_LIST = /^_(\d+)-[0-9a-f-]{36}$/;

/** Begins the name of an empty announcement. Those lie in `_delta_log`, since a new folder would need room. */
const DELETING = '_lakesink_deleting.';

const FILES_AT_ONCE = 32;

/** The place of the list in which a vacuum announces all of its files. */
export function vacuumList(root: Location, job: string): Location {
  return childOf(root, joinPath(VACUUMS, `_${job}`));
}

/** A restore has one list for each attempt, which counts until the log has that attempt's version. */
export function restoreList(root: Location, version: number): Location {
  return childOf(root, joinPath(RESTORES, `_${version}-${crypto.randomUUID()}`));
}

export async function putList({ storage, path }: Location, paths: readonly string[]): Promise<void> {
  await storage.put(path, jsonBytes(paths));
}

/** Gives nothing for a list that has been withdrawn. */
function readList({ storage, path }: Location): Promise<string[] | undefined> {
  return readJson<string[]>(storage, path, Array.isArray);
}

/** Announces one file without taking any room, and gives the announcement. */
export async function announceDelete(root: Location, job: string, path: string): Promise<Location> {
  const announcement = inLog(root, `${DELETING}${digestOf(path)}.${job}`);
  await root.storage.put(announcement.path, NO_BYTES);
  return announcement;
}

export function withdraw({ storage, path }: Location): Promise<void> {
  return storage.remove([path]);
}

export async function findPendingDelete(
  root: Location,
  paths: ReadonlySet<string>,
): Promise<PendingDelete | undefined> {
  for await (const { list, listed } of vacuumLists(root)) {
    const path = listed.find((file) => paths.has(file));
    if (path !== undefined) return { path, announcement: list };
  }

  const announced = await emptyAnnouncements(root);
  for (const path of announced.size > 0 ? paths : []) {
    const [announcement] = announced.get(digestOf(path)) ?? [];
    if (announcement) return { path, announcement };
  }
  return undefined;
}

/** Removes the announcements of interrupted calls. A restore can no longer commit once the log has its version. */
export async function sweepAnnouncements(root: Location, version: number): Promise<void> {
  await sweepVacuums(root);
  const past = (await restoreLists(root)).filter((list) => list.version <= version);
  if (past.length > 0) await root.storage.remove(pathsOf(past));
}

/** An interrupted vacuum's announcement is needed until none of its files is left. */
async function sweepVacuums(root: Location): Promise<void> {
  for await (const { list, listed } of vacuumLists(root)) {
    if (!(await anyExists(root, listed))) await withdraw(list);
  }

  const announced = await emptyAnnouncements(root);
  if (announced.size === 0) return;
  for await (const { path } of visibleFiles(root)) announced.delete(digestOf(path));
  for (const announcement of [...announced.values()].flat()) await withdraw(announcement);
}

async function* vacuumLists(root: Location): AsyncGenerator<{ list: Location; listed: string[] }> {
  for (const { path } of await listAll(childOf(root, VACUUMS))) {
    // A store may keep a temp file here, half written, for a put that is under way or whose process died.
    if (!isJobId(nameOf(path).slice(1))) continue;
    const list = childOf(root, joinPath(VACUUMS, nameOf(path)));
    const listed = await readList(list);
    if (listed) yield { list, listed };
  }
}

/** The empty files that announce a deletion, by the digest of the path that they announce. */
async function emptyAnnouncements(root: Location): Promise<Map<string, Location[]>> {
  const found = new Map<string, Location[]>();
  for await (const page of root.storage.list(inLog(root).path, { startAfter: DELETING })) {
    for (const name of page.map(({ path }) => nameOf(path))) {
      if (!name.startsWith(DELETING)) continue;
      const [, digest] = name.split('.');
      found.set(digest, [...(found.get(digest) ?? []), inLog(root, name)]);
    }
  }
  return found;
}

function digestOf(path: string): string {
  return createHash('sha256').update(path).digest('hex').slice(0, 32);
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

/** The files that a commit after `version` may bring back. */
export async function pendingRestores(root: Location, version: number): Promise<Set<string>> {
  const pending = new Set<string>();
  for (const list of await restoreLists(root)) {
    if (list.version <= version) continue;
    for (const path of (await readList(list)) ?? []) pending.add(path);
  }
  return pending;
}

async function restoreLists(root: Location): Promise<(Location & { version: number })[]> {
  return (await listAll(childOf(root, RESTORES))).flatMap(({ path }) => {
    const version = RESTORE_LIST.exec(nameOf(path))?.[1];
    return version ? { ...childOf(root, joinPath(RESTORES, nameOf(path))), version: Number(version) } : [];
  });
}

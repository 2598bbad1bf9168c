// What the `fs` calls share: the tree of entries below a folder, and comparing and writing single files.

import { createHash } from 'node:crypto';
import { mapInParallel } from '../../core/async.ts';
import { type ErrorFacts, LakesinkError } from '../../core/error.ts';
import { concatenate, type Location, listAll } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { joinPath, parentOf, relativeTo } from '../../core/path.ts';
import { type Entry, impliedFolder, type Permissions } from '../../core/storage.ts';

/** Everything below a folder, by `treeKey`. */
export type Tree = ReadonlyMap<string, Entry>;

export interface FolderCopy {
  readonly from: Location;
  readonly to: Location;
  /** A probe file that has already been written below `to`. */
  readonly probe: Location;
  /** The source's listing, taken after the probe file was written. */
  readonly tree: Tree;
}

/** How many small requests an `fs` call has in flight. */
export const CONCURRENCY = 16;

/** The name prefix of a copy's temp file or staging folder. */
export const COPY_PREFIX = '_copy-';

/** The temp file of a job, of a copy, or of a put on a local disk. */
const TEMP_FILE =
  /(^|\/)((_lakesink\/jobs\/[^/]+\/[^/]+|_copy-[\da-f-]{36}(\/[^/]+)?)\.tmp|_aside-[\da-f]{16})$/;

/** On S3 a temp file is the receipt of an unfinished upload, so it is never copied, and is removed by `discard`. */
export function isTempFile(path: string): boolean {
  return TEMP_FILE.test(path);
}

export async function statOrFail({ storage, path, url }: Location): Promise<Entry> {
  const entry = await storage.stat(path);
  if (!entry) throw new LakesinkError('NOT_FOUND', `There is no file or folder at ${url}.`, { file: url });
  return entry;
}

/** Everything below a folder by `treeKey`, including the folders that exist only as prefixes in a bucket. */
export async function listTree(folder: Location): Promise<Map<string, Entry>> {
  const tree = new Map<string, Entry>();
  for (const entry of await listAll(folder, { recursive: true })) {
    tree.set(treeKey(folder, entry), entry);

    for (let path = parentOf(entry.path); path.length > folder.path.length; path = parentOf(path)) {
      const implied = impliedFolder(path);
      if (tree.has(treeKey(folder, implied))) break;
      tree.set(treeKey(folder, implied), implied);
    }
  }
  return tree;
}

/** Lists a folder one level at a time, shallowest first, and goes down only into the entries that `enters` accepts. */
export async function listLevels(top: Location, enters: (entry: Entry) => boolean): Promise<Entry[][]> {
  const levels: Entry[][] = [];
  for (let folders = [top.path]; folders.length > 0; ) {
    const level = (await mapInParallel(folders, CONCURRENCY, (path) => listAll({ ...top, path }))).flat();
    levels.push(level);
    folders = level.filter(enters).map(({ path }) => path);
  }
  return levels;
}

/** An entry's relative path. A folder's ends in `/`, because a bucket may hold a file and a folder of one name. */
export function treeKey(folder: Location, entry: Entry): string {
  return relativeTo(folder.path, entry.path) + (entry.isFolder ? '/' : '');
}

/** The paths that a tree's entries have, or would have, below a folder. A folder's ends in `/`. */
export function pathsAt(folder: Location, tree: Tree): string[] {
  return Array.from(tree.keys(), (key) => joinPath(folder.path, key));
}

/** Whether a key of a tree, or a path from `pathsAt`, names a file. */
export function isFile(path: string): boolean {
  return !path.endsWith('/');
}

export function needsRecurse({ url }: Location, problem: string, action: string): LakesinkError {
  return invalidOption(`${url} ${problem}. Pass { recurse: true } to ${action} everything in it.`, {
    file: url,
    suggestions: [{ option: 'recurse', values: [true] }],
  });
}

export function alreadyExists(file: string, message: string, facts?: ErrorFacts): LakesinkError {
  return new LakesinkError('ALREADY_EXISTS', message, { file, ...facts });
}

type File = Pick<Location, 'storage' | 'path'>;

/** Whether a file has exactly these bytes. */
export async function holds({ storage, path }: File, bytes: Uint8Array): Promise<boolean> {
  return (await concatenate(storage.read(path, { start: 0, end: bytes.length + 1 }))).equals(bytes);
}

/** Writes a file unless it exists. Gives `false` if it exists with other bytes. */
export async function putOnce(
  file: File,
  bytes: Uint8Array,
  permissions: Permissions = {},
): Promise<boolean> {
  // If a reply was lost and the put was retried, the existing file is the one that this call wrote.
  return (await file.storage.put(file.path, bytes, { ...permissions, ifAbsent: true })) || holds(file, bytes);
}

export async function haveSameBytes(a: File, b: File): Promise<boolean> {
  return (await digestOf(a)) === (await digestOf(b));
}

async function digestOf({ storage, path }: File): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of storage.read(path)) hash.update(chunk);
  return hash.digest('hex');
}

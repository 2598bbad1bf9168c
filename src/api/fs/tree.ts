import { LakesinkError } from '../../core/error.ts';
import { type Location, listAll } from '../../core/location.ts';
import { parentOf, relativeTo } from '../../core/path.ts';
import type { Entry } from '../../core/storage.ts';

/** The start of the name under which a copy keeps its temp files. */
export const COPY_PREFIX = '_copy-';

const TEMP_FILE = /(^|\/)(_lakesink\/jobs\/[^/]+\/[^/]+|_copy-[\da-f-]{36}(\/[^/]+)?)\.tmp$/;

/** On S3 such a file stands for an unfinished upload: a copy of it is of no use, and only `discard` ends it. */
export function isTempFile(path: string): boolean {
  return TEMP_FILE.test(path);
}

export async function statOrFail({ storage, path, url }: Location): Promise<Entry> {
  const entry = await storage.stat(path);
  if (!entry) throw new LakesinkError('NOT_FOUND', `There is no file or folder at ${url}.`);
  return entry;
}

/** Everything below a folder, by path from there, with the folders that a bucket only implies. */
export async function listTree(folder: Location): Promise<Map<string, Entry>> {
  const tree = new Map<string, Entry>();
  for (const entry of await listAll(folder, { recursive: true })) {
    tree.set(treeKey(folder, entry), entry);

    for (let path = parentOf(entry.path); path.length > folder.path.length; path = parentOf(path)) {
      const implied = { path, isFolder: true, size: 0, modifiedAt: 0 };
      if (tree.has(treeKey(folder, implied))) break;
      tree.set(treeKey(folder, implied), implied);
    }
  }
  return tree;
}

/** A folder's ends in `/`, since a bucket may hold a file and a folder of one name. */
export function treeKey(folder: Location, entry: Entry): string {
  return relativeTo(folder.path, entry.path) + (entry.isFolder ? '/' : '');
}

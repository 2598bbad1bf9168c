import { LakesinkError, quote } from '../../src/core/error.ts';
import type { Entry } from '../../src/core/storage.ts';

/** A folder that is no more than the start of other keys, and so has no time. */
export function impliedFolder(path: string): Entry {
  return { path, isFolder: true, size: 0, modifiedAt: 0 };
}

/** What the keys of everything in a folder start with. */
export function prefixOf(folder: string): string {
  return folder === '' ? '' : `${folder}/`;
}

/** The path of a listed key, which for a folder may end in `/`. To pass over a key that is no path would hide data. */
export function pathOfKey(key: string, storeUrl: string): string {
  const path = key.replace(/\/$/, '');
  if (!/(^|\/)\.{0,2}(\/|$)/.test(path)) return path;
  throw new LakesinkError(
    'STORAGE',
    `The name ${quote(key)} in ${storeUrl} has an empty, "." or ".." segment, so it is no path. ` +
      "Rename or delete it with the store's own tools.",
  );
}

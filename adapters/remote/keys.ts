import { LakesinkError, quote } from '../../src/core/error.ts';

/** The prefix that all keys in a folder share. */
export function prefixOf(folder: string): string {
  return folder === '' ? '' : `${folder}/`;
}

/** The path of a listed key, without a folder's final `/`. An invalid key throws: skipping it would hide data. */
export function pathOfKey(key: string, storeUrl: string): string {
  const path = key.replace(/\/$/, '');
  if (!/(^|\/)\.{0,2}(\/|$)/.test(path)) return path;
  throw new LakesinkError(
    'STORAGE',
    `The name ${quote(key)} in ${storeUrl} has an empty, "." or ".." segment, so it is not a valid path. ` +
      "Rename or delete it with the store's own tools.",
  );
}

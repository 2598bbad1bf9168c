// The paths of data files, which the log holds as URIs.

import { LakesinkError, quote } from '../../core/error.ts';
import type { Location } from '../../core/location.ts';
import { relativeTo } from '../../core/path.ts';
import { percent } from '../../partition/hive-names.ts';
import type { FileAction } from './actions.ts';
import { damaged } from './errors.ts';

const ABSOLUTE = /^(?:[a-z][a-z\d+.-]*:)?\//i;

/**
 * A path relative to the table's root, as the log spells it. delta-rs spells a path anew when it removes a file, and
 * matches that to the `add` as text. So this escapes what delta-rs does, and besides only what a relative URI must.
 */
export function pathToLog(path: string): string {
  return encodeURI(path).replace(/[#*:?]/g, percent);
}

/** Whether delta-rs spells this path otherwise than `pathToLog`, and so cannot remove its file. */
export function deltaRsRespells(path: string): boolean {
  return /[ :]/.test(path);
}

/** A path from the log in the form of `DataFile.path`. It refuses a file in another store. */
export function storedPath(root: Location, uri: string): string {
  const path = resolve(root, uri);
  if (path === undefined) {
    const [store] = /^[^/]*\/*[^/?]*/.exec(uri.replace(/:[^/@]*@/, '@')) ?? [];
    throw new LakesinkError(
      'INVALID_DATA',
      `The log of ${root.url} names a file in ${quote(store)}, as that of a shallow clone does. lakesink reads ` +
        "only from the table's own store. Read the table there, or make a deep clone.",
    );
  }
  if (/(?:^|[/\\])\.\.(?:[/\\]|$)|\0|^$/.test(path))
    throw damaged(`${root.url}/_delta_log`, `${quote(uri)} is not a file's path`);
  return path;
}

/** Equal for all spellings of a file's path. */
export function pathKey(root: Location, uri: string): string {
  return resolve(root, uri) ?? canonical(decode(root, uri));
}

/** A logical file is a path together with its deletion vector. An `add` and a `remove` with one key cancel out. */
export function fileKey(root: Location, { path, deletionVector: vector }: FileAction): string {
  const key = pathKey(root, path);
  return vector ? `${key}\0${vector.storageType}${vector.pathOrInlineDv}@${vector.offset ?? ''}` : key;
}

function resolve(root: Location, uri: string): string | undefined {
  const decoded = decode(root, uri);
  if (!ABSOLUTE.test(uri)) return withoutEmptySegments(decoded);

  const store = uri.startsWith('/') ? '/' : canonical(root.storage.url('')).replace(/\/?$/, '/');
  const url = canonical(decoded);
  if (!url.startsWith(store)) return undefined;

  const path = withoutEmptySegments(url.slice(store.length));
  return root.path === '' || path.startsWith(`${root.path}/`) ? relativeTo(root.path, path) : `/${path}`;
}

function withoutEmptySegments(path: string): string {
  return path.replace(/(?<=^|\/)\.?\//g, '');
}

function decode(root: Location, uri: string): string {
  try {
    return decodeURIComponent(uri);
  } catch (error) {
    throw damaged(`${root.url}/_delta_log`, `the path ${quote(uri)} is not a URI`, error);
  }
}

/** One spelling for the several schemes and hosts by which engines name a store. */
function canonical(url: string): string {
  return url
    .replace(/^file:(?:\/\/(?:localhost)?(?=\/))?(?:\/(?=[a-z]:))?/i, '')
    .replace(/^s3[an]:/i, 's3:')
    .replace(/^(?:abfs|wasb)s?:(\/\/[^/.]*)\.(?:blob|dfs)\./i, 'abfss:$1.dfs.');
}

// The paths of data files, which the log holds as URIs.

import { posix } from 'node:path';
import { LakesinkError, quote } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { joinPath, parentOf, relativeTo } from '../../../core/path.ts';
import { storeUrl } from '../../../files/open-file.ts';
import { percent } from '../../../partition/hive-names.ts';
import type { FileAction } from './actions.ts';
import { damaged } from './damage.ts';

/** The folder of a table's change files. */
export const CHANGE_DATA = '_change_data';

const ABSOLUTE = /^(?:[a-z][a-z\d+.-]*:)?\//i;
const EMPTY_OR_DOT_SEGMENT = /(?:^|\/)\.{0,2}(?:\/|$)/;

/** A path that climbs out of its store, also as Windows reads it, or that no store can hold. */
const INVALID = /(?:^|[/\\])\.\.(?:[/\\]|$)|\0|\/$/;

/** Linux allows a path 4,095 bytes and the clouds 1,024, and a URI spells a byte in at most three characters. */
const MAX_URI_LENGTH = 16_384;

/** A path relative to the table's root, as the log spells it. */
export function pathToLog(path: string): string {
  return encodeURI(path).replace(/[#*:?]/g, percent);
}

/** The path of a file that is to be read. It refuses one outside the table, unless an external root holds it. */
export function storedPath(root: Location, uri: string): string {
  const path = pathKey(root, uri);
  if (INVALID.test(path))
    throw damaged(`${root.url}/_delta_log`, `${quote(withoutSecrets(uri))} is not a file's path`);
  if (!isOutside(path)) return path;

  const isAllowed = root.externalRoots?.some((folder) => {
    const prefix = prefixOf(root, folder);
    return prefix !== undefined && path.startsWith(folder.path === '' ? prefix : `${prefix}${folder.path}/`);
  });
  if (isAllowed) return path;
  throw new LakesinkError(
    'UNSUPPORTED',
    `The log of ${root.url} names a file in ${quote(parentOf(withoutSecrets(uri)))}, outside the table, as that ` +
      'of a shallow clone does. If the table may read there, add that folder to externalRoots.',
    { suggestions: [{ option: 'externalRoots' }] },
  );
}

/** A path from the log in the form of `DataFile.path`, which is equal for all its spellings. It is not safe to read. */
export function pathKey(root: Location, uri: string): string {
  const decoded = decode(root, uri);
  if (!ABSOLUTE.test(uri))
    return EMPTY_OR_DOT_SEGMENT.test(decoded) ? inStore(root, joinPath(root.path, decoded)) : decoded;
  if (uri.startsWith('/')) return inStore(root, decoded);

  const url = canonical(decoded);
  const store = canonical(storeUrl(root));
  if (url.startsWith(store)) return inStore(root, url.slice(store.length));

  const other = root.externalRoots?.map(storeUrl).find((found) => url.startsWith(canonical(found)));
  if (other?.includes('://')) return other + normalize(url.slice(canonical(other).length));
  return url.includes('://') ? url : `file://${url}`;
}

/** Whether a path in the form of `DataFile.path` lies outside the table. */
export function isOutside(path: string): boolean {
  return path.startsWith('/') || path.includes('://');
}

/** A logical file is a path together with its deletion vector. An `add` and a `remove` with one key cancel out. */
export function fileKey(root: Location, { path, deletionVector: vector }: FileAction): string {
  const key = pathKey(root, path);
  return vector ? `${key}\0${vector.storageType}${vector.pathOrInlineDv}@${vector.offset ?? ''}` : key;
}

/** Turns a path from the root of the store into one from the table's root, or into an absolute one if it lies outside. */
function inStore(root: Location, fromStore: string): string {
  const path = normalize(fromStore);
  return root.path === '' || path.startsWith(`${root.path}/`) ? relativeTo(root.path, path) : `/${path}`;
}

function normalize(path: string): string {
  return posix.normalize(`./${path}`);
}

/** How `DataFile.path` begins for the store of an external root. Another disk has no such form. */
function prefixOf(root: Location, folder: Location): string | undefined {
  const store = storeUrl(folder);
  if (canonical(store) === canonical(storeUrl(root))) return '/';
  return store.includes('://') ? store : undefined;
}

function decode(root: Location, uri: string): string {
  const log = `${root.url}/_delta_log`;
  if (uri.length > MAX_URI_LENGTH)
    throw damaged(log, `a path in it has ${uri.length} characters, which no store allows`);
  try {
    return decodeURIComponent(uri);
  } catch (error) {
    throw damaged(log, `the path ${quote(withoutSecrets(uri))} is not a URI`, error);
  }
}

/** Leaves out a password, and a query, which may hold a signature. */
function withoutSecrets(uri: string): string {
  return uri.split('?', 1)[0].replace(/^([^/]*\/\/[^/:]*):[^/]*@/, '$1@');
}

/** One spelling for the several schemes and hosts by which engines name a store. */
function canonical(url: string): string {
  return url
    .replace(/^file:(?:\/\/(?:localhost)?(?=\/))?(?:\/(?=[a-z]:))?/i, '')
    .replace(/^s3[an]:/i, 's3:')
    .replace(/^(?:abfs|wasb)s?:(\/\/[^/.]*)\.(?:blob|dfs)\./i, 'abfss:$1.dfs.');
}

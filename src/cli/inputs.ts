// Turns the inputs of `write`, which may be patterns, into one source.

import { type DatasetOptions, tableRef } from '../api/dataset-options.ts';
import { mapInParallel } from '../core/async.ts';
import { folderOf, isFolder, type Location, unlessDenied } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { joinPath, relativeTo } from '../core/path.ts';
import { locate } from '../locate/locate.ts';
import type { TableRef } from '../table/open.ts';

const INPUTS_AT_ONCE = 32;
const WILDCARD = /[*?[{]/;

interface Input {
  readonly place: Location;
  readonly isFile: boolean;
  readonly pattern?: string;
}

/** Several inputs are read as files below the nearest folder that holds them all. */
export async function inputRef(urls: readonly string[], options: DatasetOptions): Promise<TableRef> {
  if (urls.length === 1) {
    const { url, pattern } = await splitPattern(urls[0]);
    return tableRef(url, { ...options, files: pattern });
  }

  const inputs = await mapInParallel(urls, INPUTS_AT_ONCE, findInput);
  const root = commonFolder(inputs);
  const files = inputs.map(({ place, pattern }) => ({ path: relativeTo(root.path, place.path), pattern }));
  return { ...tableRef(root.url, options), files };
}

/**
 * Splits an input into a folder and a pattern below it. The pattern starts at the first segment that has a wildcard,
 * unless a file or folder has that very name.
 */
async function splitPattern(input: string): Promise<{ url: string; pattern?: string }> {
  const scheme = /^[a-z][a-z\d+.-]*:\/\/[^/]*/i.exec(input)?.[0] ?? '';
  const names = input.slice(scheme.length).split('/');
  const upTo = (depth: number): string => scheme + names.slice(0, depth).join('/');

  for (const [depth, name] of names.entries()) {
    if (!WILDCARD.test(name) || (await exists(upTo(depth + 1)))) continue;
    return { url: upTo(depth) || (depth === 0 ? '.' : '/'), pattern: names.slice(depth).join('/') };
  }
  return { url: input };
}

async function exists(url: string): Promise<boolean> {
  // In a URL, `?` would start a query, so no name can be spelt with it.
  if (url.includes('://') && url.includes('?')) return false;
  const { storage, path } = await locate(url);
  // S3 denies the look-up of a missing name to credentials that may list only some prefixes.
  return (await unlessDenied(storage.stat(path))) !== undefined;
}

async function findInput(input: string): Promise<Input> {
  const { url, pattern } = await splitPattern(input);
  // This checks the pattern, as it does for a single input.
  if (pattern !== undefined) tableRef(url, { files: pattern });
  const place = await locate(url);
  const isFile = pattern === undefined && !(await isFolder(place));
  return { place, isFile, pattern };
}

function commonFolder(inputs: readonly Input[]): Location {
  const folders = inputs.map(({ place, isFile }) => (isFile ? folderOf(place) : place));
  let [common] = folders;
  for (const { storage, path, url } of folders) {
    if (storage.url('') !== common.storage.url('')) {
      throw invalidOption(
        `The inputs ${folders[0].url} and ${url} are in different stores. Write those of each store as a job of its own.`,
      );
    }
    while (path !== common.path && joinPath(common.path, relativeTo(common.path, path)) !== path)
      common = folderOf(common);
  }
  return common;
}

import { mapInParallel } from '../../core/async.ts';
import { type Location, listAll } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { nameOf } from '../../core/path.ts';
import type { Entry, Storage } from '../../core/storage.ts';
import { OWN_FOLDER } from '../../table/hive/paths.ts';
import { isTempFile } from './tree.ts';

const CONCURRENCY = 16;

/** What a delete takes: files and symbolic links, and the folders of each level, from the top down. */
export interface Removal {
  readonly files: readonly Entry[];
  readonly levels: readonly (readonly Entry[])[];
}

export async function remove(location: Location, recurse: boolean): Promise<boolean> {
  refuseRoot('remove', location);
  const top = await location.storage.stat(location.path);
  if (!top) return false;

  if (!recurse && isRealFolder(top) && (await listAll(location)).length > 0) {
    const message = `${location.url} is not empty. Pass { recurse: true } to remove all that is in it.`;
    throw invalidOption(message);
  }
  const removal =
    recurse || !isRealFolder(top) ? await planRemoval(location, top) : { files: [], levels: [[top]] };
  await carryOut(location.storage, removal);
  return true;
}

export function refuseRoot(action: string, { path, url }: Location): void {
  if (path !== '') return;
  const message = `Refusing to ${action} ${url}, the root of a disk, bucket or container. Name a folder in it.`;
  throw invalidOption(message);
}

/** Goes level by level, because a recursive listing would follow links. */
export async function planRemoval(location: Location, top: Entry): Promise<Removal> {
  const files: Entry[][] = [];
  const levels: Entry[][] = [];

  for (let level = [top]; level.length > 0; ) {
    const folders = level.filter(isRealFolder);
    files.push(level.filter((entry) => !isRealFolder(entry)));
    levels.push(folders);
    level = (await mapInParallel(folders, CONCURRENCY, ({ path }) => listAll({ ...location, path }))).flat();
  }
  return { files: files.flat(), levels };
}

/** `_SUCCESS` goes first, and then a dataset's journal, so that half a dataset never passes for a whole one. */
export async function carryOut(storage: Storage, { files, levels }: Removal): Promise<void> {
  const left = new Set(files.map(({ path }) => path));
  const take = (matches: (path: string) => boolean): string[] =>
    [...left].filter((path) => matches(path) && left.delete(path));

  await storage.remove(take((path) => nameOf(path) === '_SUCCESS'));
  await storage.discard(take(isTempFile));
  await storage.remove(take((path) => path.split('/').includes(OWN_FOLDER)));
  await storage.remove([...left]);

  for (const folders of levels.toReversed()) {
    await mapInParallel(folders, CONCURRENCY, ({ path }) => storage.removeFolder(path));
  }
}

function isRealFolder(entry: Entry): boolean {
  return entry.isFolder && !entry.isLink;
}

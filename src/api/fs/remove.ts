import { mapInParallel } from '../../core/async.ts';
import { type Location, listAll } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { nameOf } from '../../core/path.ts';
import type { Entry, Storage } from '../../core/storage.ts';
import { OWN_FOLDER } from '../../table/file-names.ts';
import { isTempFile } from './tree.ts';

const CONCURRENCY = 16;

/** What to remove: the files and symbolic links, and the folders grouped by depth, shallowest first. */
export interface Removal {
  readonly files: readonly Entry[];
  readonly levels: readonly (readonly Entry[])[];
}

export async function remove(location: Location, recurse: boolean): Promise<boolean> {
  refuseRoot('remove', location);
  const top = await location.storage.stat(location.path);
  if (!top) return false;

  if (!recurse && isFolderNotLink(top) && (await listAll(location)).length > 0) {
    const message = `${location.url} is not empty. Pass { recurse: true } to remove everything in it.`;
    throw invalidOption(message, {
      file: location.url,
      suggestions: [{ option: 'recurse', values: [true] }],
    });
  }
  const removal =
    recurse || !isFolderNotLink(top) ? await planRemoval(location, top) : { files: [], levels: [[top]] };
  await applyRemoval(location.storage, removal);
  return true;
}

export function refuseRoot(action: string, { path, url }: Location): void {
  if (path !== '') return;
  const message = `Refusing to ${action} ${url}, the root of a disk, bucket or container. Name a folder in it.`;
  throw invalidOption(message, { file: url });
}

/** Lists one level at a time, because a recursive listing would follow symbolic links. */
export async function planRemoval(location: Location, top: Entry): Promise<Removal> {
  const files: Entry[][] = [];
  const levels: Entry[][] = [];

  for (let level = [top]; level.length > 0; ) {
    const folders = level.filter(isFolderNotLink);
    files.push(level.filter((entry) => !isFolderNotLink(entry)));
    levels.push(folders);
    level = (await mapInParallel(folders, CONCURRENCY, ({ path }) => listAll({ ...location, path }))).flat();
  }
  return { files: files.flat(), levels };
}

/** Removes `_SUCCESS` first and journals before data, so that a half-removed dataset never looks complete. */
export async function applyRemoval(storage: Storage, { files, levels }: Removal): Promise<void> {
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

function isFolderNotLink(entry: Entry): boolean {
  return entry.isFolder && !entry.isLink;
}

import { randomUUID } from 'node:crypto';
import { ignore, mapInParallel } from '../../core/async.ts';
import { LakesinkError } from '../../core/error.ts';
import { childOf, folderOf, type Location } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { nameOf, parentOf } from '../../core/path.ts';
import type { Entry, StagedFile } from '../../core/storage.ts';
import { checkDatasetsUnchanged, checkFolderCopy, checkNotSameFile, refuseNesting } from './copy-checks.ts';
import { guardFolders, guardTop, stageLike } from './permissions.ts';
import { COPY_PREFIX, isTempFile, listTree, statOrFail } from './tree.ts';

/** Each file under way holds up to one upload buffer. */
const CONCURRENCY = 8;

/** What `cp` or `mv` was asked for. */
export interface Transfer {
  readonly from: Location;
  readonly to: Location;
  /** Whether the target was written with a final slash, so that a file goes into it even if it is missing. */
  readonly toIsFolder: boolean;
  readonly recurse: boolean;
}

/** Copies a file or a folder's contents, and gives the source's files as they were before it read them. */
export async function copy({ from, to, toIsFolder, recurse }: Transfer): Promise<Entry[]> {
  const source = await statOrFail(from);
  const existing = await to.storage.stat(to.path);

  if (!source.isFolder) {
    await copyFile(source, from, toIsFolder || existing?.isFolder ? childOf(to, nameOf(from.path)) : to);
    return [source];
  }
  if (!recurse) {
    const message = `${from.url} is a folder. Pass { recurse: true } to take all that is in it.`;
    throw invalidOption(message);
  }
  if (existing && !existing.isFolder) {
    throw new LakesinkError('ALREADY_EXISTS', `Cannot copy the folder ${from.url} onto the file ${to.url}.`);
  }

  refuseNesting(from, to);
  try {
    return await copyFolder(source, from, to);
  } catch (error) {
    if (!existing) await to.storage.removeFolder(to.path).catch(ignore);
    throw error;
  }
}

async function copyFile(source: Entry, from: Location, to: Location): Promise<void> {
  const temp = childOf(folderOf(to), `${COPY_PREFIX}${randomUUID()}.tmp`);
  await checkNotSameFile(from, to, temp);

  const staged = await stageCopy(source, from, to, temp);
  try {
    await to.storage.publish([staged]);
  } catch (error) {
    await to.storage.discard([temp.path]).catch(ignore);
    throw error;
  }
  await to.storage.remove([temp.path]);
}

/** Stages every file before any shows, so that a failure to read or upload changes nothing at the target. */
async function copyFolder(source: Entry, from: Location, to: Location): Promise<Entry[]> {
  const { storage } = to;
  const staging = childOf(to, COPY_PREFIX + randomUUID());
  const probe = childOf(staging, '_probe.tmp');
  const temps: string[] = [];

  try {
    await guardTop(source, to, staging);
    await storage.put(probe.path, new Uint8Array());
    const tree = await listTree(from);
    await checkFolderCopy({ from, to, probe, tree });

    const files = [...tree].filter(([, entry]) => !entry.isFolder && !isTempFile(entry.path));
    const staged = await mapInParallel(files, CONCURRENCY, ([name, entry], index) => {
      const temp = childOf(staging, `_${index}.tmp`);
      temps.push(temp.path);
      return stageCopy(entry, childOf(from, name), childOf(to, name), temp);
    });
    await checkDatasetsUnchanged(from, tree);

    await guardFolders(tree, to);
    await mapInParallel(emptyFolders(tree), CONCURRENCY, (name) =>
      storage.makeFolder(childOf(to, name).path),
    );
    await publishWithMarkersLast(to, staged);
    await storage.remove(temps);
    if (tree.size === 0) await storage.makeFolder(to.path);
    return files.map(([, entry]) => entry);
  } catch (error) {
    await storage.discard(temps).catch(ignore);
    throw error;
  } finally {
    await storage.remove([probe.path]).catch(ignore);
    await storage.removeFolder(staging.path).catch(ignore);
  }
}

async function stageCopy(source: Entry, from: Location, to: Location, temp: Location): Promise<StagedFile> {
  const file = stageLike(source, temp, to);
  try {
    for await (const chunk of from.storage.read(from.path)) await file.write(chunk);
    return await file.close();
  } catch (error) {
    await file.abort().catch(ignore);
    throw error;
  }
}

/** `_SUCCESS` tells other engines that a folder is whole, so it is absent while the folder changes. */
async function publishWithMarkersLast({ storage }: Location, staged: readonly StagedFile[]): Promise<void> {
  const isMarker = ({ target }: StagedFile): boolean => nameOf(target) === '_SUCCESS';
  const markers = staged.filter(isMarker);

  await storage.remove(markers.map(({ target }) => target));
  await storage.publish(staged.filter((file) => !isMarker(file)));
  await storage.publish(markers);
}

/** The others come to be with their contents. */
function emptyFolders(tree: ReadonlyMap<string, Entry>): string[] {
  const parents = new Set([...tree.values()].map(({ path }) => parentOf(path)));
  return [...tree]
    .filter(([, entry]) => entry.isFolder && !parents.has(entry.path))
    .map(([name]) => name.slice(0, -1));
}

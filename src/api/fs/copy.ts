import { randomUUID } from 'node:crypto';
import { ignore, mapInParallel } from '../../core/async.ts';
import { LakesinkError } from '../../core/error.ts';
import { childOf, folderOf, type Location } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { nameOf, parentOf } from '../../core/path.ts';
import type { Entry, StagedFile } from '../../core/storage.ts';
import { checkDatasetsUnchanged, checkFolderCopy, checkNotSameFile, refuseNesting } from './copy-checks.ts';
import { applyRemoval, planRemoval, refuseRoot } from './remove.ts';
import { alreadyExists, COPY_PREFIX, isTempFile, listTree, statOrFail } from './tree.ts';

/** Limits memory, since each file being copied holds up to one upload buffer. */
const CONCURRENCY = 8;

const DEFAULT_FILE_MODE = 0o666;
const OWNER_ONLY = 0o700;
const GROUP_AND_OTHERS_CAN_LIST = 0o055;

/** What `cp` or `mv` was asked for. */
export interface Transfer {
  readonly from: Location;
  readonly to: Location;
  /** Whether the target was written with a final slash, so that a file goes into it even if it is missing. */
  readonly toIsFolder: boolean;
  readonly recurse: boolean;
}

/** Copies a file or a folder's contents. Returns the source's files as they were listed before the copy. */
export async function copy({ from, to, toIsFolder, recurse }: Transfer): Promise<Entry[]> {
  const source = await statOrFail(from);
  const existing = await to.storage.stat(to.path);

  if (!source.isFolder) {
    await copyFile(source, from, toIsFolder || existing?.isFolder ? childOf(to, nameOf(from.path)) : to);
    return [source];
  }
  if (!recurse) {
    const message = `${from.url} is a folder. Pass { recurse: true } to include everything in it.`;
    throw invalidOption(message, { file: from.url, suggestions: [{ option: 'recurse', values: [true] }] });
  }
  if (existing && !existing.isFolder) {
    throw alreadyExists(to.url, `Cannot copy the folder ${from.url} onto the file ${to.url}.`);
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

/** Stages every file before publishing any, so that a failed read or upload changes nothing at the target. */
async function copyFolder(source: Entry, from: Location, to: Location): Promise<Entry[]> {
  const { storage } = to;
  const staging = childOf(to, COPY_PREFIX + randomUUID());
  const probe = childOf(staging, '_probe.tmp');
  const temps: string[] = [];

  try {
    await makePrivateRoot(source, to, staging);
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

    await makePrivateFolders(tree, to);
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

/** Stages a copy with its source's mode: nobody may read a copy who could not read the source. */
async function stageCopy(source: Entry, from: Location, to: Location, temp: Location): Promise<StagedFile> {
  const file = to.storage.stage(temp.path, to.path, { mode: source.mode ?? DEFAULT_FILE_MODE });
  try {
    for await (const chunk of from.storage.read(from.path)) await file.write(chunk);
    return await file.close();
  } catch (error) {
    await file.abort().catch(ignore);
    throw error;
  }
}

/** `_SUCCESS` tells other engines that a folder is complete, so it must be absent while the folder changes. */
async function publishWithMarkersLast({ storage }: Location, staged: readonly StagedFile[]): Promise<void> {
  const isMarker = ({ target }: StagedFile): boolean => nameOf(target) === '_SUCCESS';
  const markers = staged.filter(isMarker);

  await storage.remove(markers.map(({ target }) => target));
  await storage.publish(staged.filter((file) => !isMarker(file)));
  await storage.publish(markers);
}

/** The folders that must be made explicitly. Publishing a file makes the folders above it. */
function emptyFolders(tree: ReadonlyMap<string, Entry>): string[] {
  const parents = new Set([...tree.values()].map(({ path }) => parentOf(path)));
  return [...tree]
    .filter(([, entry]) => entry.isFolder && !parents.has(entry.path))
    .map(([name]) => name.slice(0, -1));
}

/** Copies, and then removes the source, unless a file in it was added or changed during the copy. */
export async function move(transfer: Transfer): Promise<void> {
  const { from, to } = transfer;
  refuseRoot('move', from);
  const copied = new Map((await copy(transfer)).map((entry) => [entry.path, entry]));

  const removal = await planRemoval(from, await statOrFail(from));
  const newer = removal.files.find(
    (entry) => !entry.isFolder && !isTempFile(entry.path) && !isUnchanged(entry, copied.get(entry.path)),
  );
  if (newer) {
    throw new LakesinkError(
      'CONFLICT',
      `${from.url} was copied to ${to.url} but not removed, because ${from.storage.url(newer.path)} ` +
        'was written meanwhile. Move it again when its writer has finished.',
      { file: from.storage.url(newer.path), retryable: true },
    );
  }
  await applyRemoval(from.storage, removal);
}

function isUnchanged(now: Entry, copied: Entry | undefined): boolean {
  return now.size === copied?.size && now.modifiedAt === copied.modifiedAt;
}

/** Makes the target as private as the source, and lets only the owner into the staging folder. */
async function makePrivateRoot(source: Entry, to: Location, staging: Location): Promise<void> {
  if (isPrivate(source)) await to.storage.makeFolder(to.path, { mode: source.mode });
  if (source.mode !== undefined) await to.storage.makeFolder(staging.path, { mode: OWNER_ONLY });
}

/** Makes a tree's private folders with their modes, parents first. Call it before publishing their files. */
async function makePrivateFolders(tree: ReadonlyMap<string, Entry>, to: Location): Promise<void> {
  const folders = [...tree].filter(([, entry]) => entry.isFolder && isPrivate(entry));
  for (const [name, entry] of folders.sort(([a], [b]) => a.length - b.length)) {
    await to.storage.makeFolder(childOf(to, name.slice(0, -1)).path, { mode: entry.mode });
  }
}

function isPrivate({ mode }: Entry): boolean {
  return mode !== undefined && (mode & GROUP_AND_OTHERS_CAN_LIST) !== GROUP_AND_OTHERS_CAN_LIST;
}

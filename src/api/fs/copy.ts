import { randomUUID } from 'node:crypto';
import { ignore, mapInParallel } from '../../core/async.ts';
import { hasCode } from '../../core/error.ts';
import { childOf, folderOf, type Location } from '../../core/location.ts';
import { nameOf, parentOf } from '../../core/path.ts';
import type { Entry, StagedFile } from '../../core/storage.ts';
import { checkFolderCopy, checkNotSameFile, refuseNesting } from './copy-checks.ts';
import { Publication } from './publication.ts';
import { checkFileIntoTable, checkTablesUnchanged } from './table-checks.ts';
import type { Tree } from './tree.ts';
import { alreadyExists, COPY_PREFIX, isTempFile, listTree, needsRecurse, statOrFail } from './tree.ts';

/** Limits memory, since each file being copied holds up to one upload buffer. */
const FILES_AT_ONCE = 8;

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
export async function copy(transfer: Transfer): Promise<Entry[]> {
  const { from, to, recurse } = transfer;
  const source = await statOrFail(from);
  if (!source.isFolder) {
    await copyFile(source, from, await fileTarget(transfer));
    return [source];
  }
  if (!recurse) throw needsRecurse(from, 'is a folder', 'include');

  const existing = await to.storage.stat(to.path);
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

/** Where the source goes if it is a file. */
export async function fileTarget({ from, to, toIsFolder }: Transfer): Promise<Location> {
  return toIsFolder || (await to.storage.stat(to.path))?.isFolder ? childOf(to, nameOf(from.path)) : to;
}

async function copyFile(source: Entry, from: Location, to: Location): Promise<void> {
  const temp = childOf(folderOf(to), `${COPY_PREFIX}${randomUUID()}.tmp`);
  await checkNotSameFile(from, to, temp);
  await checkFileIntoTable(from, to);

  const staged = await stageCopy(source, from, to, temp);
  try {
    await to.storage.publish([staged]);
  } catch (error) {
    await to.storage.discard([temp.path]).catch(ignore);
    throw error;
  }
  await to.storage.remove([temp.path]);
}

/** Stages the files before publishing any, so that a failed read or upload changes nothing at the target. */
async function copyFolder(source: Entry, from: Location, to: Location): Promise<Entry[]> {
  const { storage } = to;
  const staging = childOf(to, COPY_PREFIX + randomUUID());
  const probe = childOf(staging, '_probe.tmp');
  const temps: string[] = [];

  try {
    await makePrivateRoot(source, to, staging);
    await storage.put(probe.path, new Uint8Array());
    const tree = await listTree(from);
    const folderCopy = { from, to, probe, tree };
    const publication = new Publication(folderCopy, await checkFolderCopy(folderCopy));

    const files = [...tree].filter(([, entry]) => !entry.isFolder && !isTempFile(entry.path));
    const needed = files.filter(([name]) => publication.needsStaged(childOf(to, name).path));
    const staged = await mapInParallel(needed, FILES_AT_ONCE, ([name, entry], index) => {
      const temp = childOf(staging, `_${index}.tmp`);
      temps.push(temp.path);
      return stageCopy(entry, childOf(from, name), childOf(to, name), temp);
    }).catch(async (error: unknown) => {
      // A commit or a vacuum may have deleted a file since it was listed.
      if (hasCode(error, 'NOT_FOUND')) await checkTablesUnchanged(from, tree);
      throw error;
    });
    await checkTablesUnchanged(from, tree);

    await makePrivateFolders(tree, to);
    await mapInParallel(emptyFolders(tree), FILES_AT_ONCE, (name) =>
      storage.makeFolder(childOf(to, name).path),
    );
    await publication.run(staged);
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

/** The folders that must be made explicitly. Publishing a file makes the folders above it. */
function emptyFolders(tree: Tree): string[] {
  const parents = new Set([...tree.values()].map(({ path }) => parentOf(path)));
  return [...tree]
    .filter(([, entry]) => entry.isFolder && !parents.has(entry.path))
    .map(([name]) => name.slice(0, -1));
}

/** Makes the target as private as the source, and lets only the owner into the staging folder. */
async function makePrivateRoot(source: Entry, to: Location, staging: Location): Promise<void> {
  if (isPrivate(source)) await to.storage.makeFolder(to.path, { mode: source.mode });
  if (source.mode !== undefined) await to.storage.makeFolder(staging.path, { mode: OWNER_ONLY });
}

/** Makes a tree's private folders with their modes, parents first. Call it before publishing their files. */
async function makePrivateFolders(tree: Tree, to: Location): Promise<void> {
  const folders = [...tree].filter(([, entry]) => entry.isFolder && isPrivate(entry));
  for (const [name, entry] of folders.sort(([a], [b]) => a.length - b.length)) {
    await to.storage.makeFolder(childOf(to, name.slice(0, -1)).path, { mode: entry.mode });
  }
}

function isPrivate({ mode }: Entry): boolean {
  return mode !== undefined && (mode & GROUP_AND_OTHERS_CAN_LIST) !== GROUP_AND_OTHERS_CAN_LIST;
}

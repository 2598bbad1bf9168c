import { type ErrorCode, hasCode, LakesinkError } from '../core/error.ts';
import { folderOf, type Location } from '../core/location.ts';
import { mapInParallel } from '../core/parallel.ts';
import { joinPath, nameOf } from '../core/path.ts';
import { parseFolderName } from '../layout/folder-name.ts';
import { TABLE_LOGS, tableLogError } from '../listing/names.ts';
import { Journal } from './journal.ts';
import { markerPath } from './paths.ts';

/** The folders of which this one could be a partition, nearest first. */
function enclosing(folder: Location): Location[] {
  if (!parseFolderName(nameOf(folder.path))) return [];
  const parent = folderOf(folder);
  return [parent, ...enclosing(parent)];
}

/** Credentials may be good for one folder alone, such as `tenant=a`. What lies above it then counts as empty. */
async function findAbove(
  folder: Location,
  test: (above: Location) => Promise<unknown>,
): Promise<Location | undefined> {
  try {
    for (const above of enclosing(folder)) if (await test(above)) return above;
  } catch (error) {
    if (!hasCode(error, 'ACCESS_DENIED')) throw error;
  }
  return undefined;
}

function hasJournal(folder: Location): Promise<boolean> {
  return new Journal(folder).exists();
}

/** Goes up past `name=value` folders to a journal. With none, the folder is its own root. */
export async function findRoot(folder: Location): Promise<Location> {
  if (enclosing(folder).length === 0 || (await hasJournal(folder))) return folder;
  return (await findAbove(folder, hasJournal)) ?? folder;
}

export async function refuseTableLog(folder: Location, code: ErrorCode): Promise<void> {
  await mapInParallel(TABLE_LOGS.keys(), TABLE_LOGS.size, async (log) => {
    if (await folder.storage.stat(joinPath(folder.path, log))) throw tableLogError(code, folder.url, log);
  });
}

export async function refuseTableLogAbove(folder: Location, code: ErrorCode): Promise<void> {
  await findAbove(folder, (above) => refuseTableLog(above, code));
}

/** A journal inside another dataset would hide its jobs from that dataset's writers and readers. */
export async function refusePartitionOfAnother(folder: Location): Promise<void> {
  const other = await findAbove(
    folder,
    async (above) => (await hasJournal(above)) || (await above.storage.stat(markerPath(above))),
  );
  if (!other) return;

  throw new LakesinkError(
    'UNSAFE_OVERWRITE',
    `${folder.url} is a partition folder of the dataset ${other.url}. Write to that dataset, with mode ` +
      "'append' or 'overwritePartitions', or with replaceWhere.",
  );
}

export async function requireFolder(folder: Location): Promise<void> {
  if (await isFolder(folder)) return;
  throw new LakesinkError('NOT_FOUND', `There is no dataset at ${folder.url}. Check the path.`);
}

export async function isFolder({ storage, path }: Location): Promise<boolean> {
  return (await storage.stat(path))?.isFolder ?? false;
}

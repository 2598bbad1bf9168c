// An engine's CSV is read strictly, and any other as people save it. These are the signs, besides a journal.

import { hasCode } from '../core/error.ts';
import { childOf, folderOf, type Location } from '../core/location.ts';
import { joinPath, nameOf } from '../core/path.ts';
import { parseFolderName } from '../partition/hive-names.ts';
import { isNamedByEngine } from '../table/file-names.ts';

/** Whether each file has an engine's exact name, or a `_SUCCESS` in its folder or above its `name=value` folders. */
export async function isEngineOutput(root: Location, paths: readonly string[]): Promise<boolean> {
  const marked = new Map<string, boolean>();

  // The outermost folder comes first, since its marker answers for all the files.
  async function isMarked(folder: Location): Promise<boolean> {
    const known = marked.get(folder.path);
    if (known !== undefined) return known;

    const isPartition = parseFolderName(nameOf(folder.path)) !== undefined;
    const result = (isPartition && (await isMarked(folderOf(folder)))) || (await hasMarker(folder));
    marked.set(folder.path, result);
    return result;
  }

  for (const path of paths) {
    if (!isNamedByEngine(nameOf(path)) && !(await isMarked(folderOf(childOf(root, path))))) return false;
  }
  return true;
}

async function hasMarker({ storage, path }: Location): Promise<boolean> {
  return (await unlessDenied(storage.stat(joinPath(path, '_SUCCESS')))) !== undefined;
}

/** Credentials may be good for one file or folder alone. What lies around it then counts as missing. */
export async function unlessDenied<Found>(lookUp: Promise<Found>): Promise<Found | undefined> {
  try {
    return (await lookUp) ?? undefined;
  } catch (error) {
    if (hasCode(error, 'ACCESS_DENIED')) return undefined;
    throw error;
  }
}

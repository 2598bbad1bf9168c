// A copy must not let anyone read what they could not read at its source.

import { childOf, type Location } from '../../core/location.ts';
import type { Entry, Permissions, TempFile } from '../../core/storage.ts';

const USUAL_FILE_MODE = 0o666;
const OWNER_ONLY = 0o700;
const OTHERS_MAY_LOOK = 0o055;

/** Starts the copy of a file. */
export function stageLike({ mode = USUAL_FILE_MODE }: Entry, temp: Location, to: Location): TempFile {
  return to.storage.stage(temp.path, to.path, { mode });
}

/** Makes the top of a folder's copy, and the place where files wait outside the folders that will guard them. */
export async function guardTop(source: Entry, to: Location, staging: Location): Promise<void> {
  if (isPrivate(source)) await makeFolder(to, source);
  if (source.mode !== undefined) await makeFolder(staging, { mode: OWNER_ONLY });
}

/** Makes the private folders of a tree, from the top down. Call it before their files show. */
export async function guardFolders(tree: ReadonlyMap<string, Entry>, to: Location): Promise<void> {
  const folders = [...tree].filter(([, entry]) => entry.isFolder && isPrivate(entry));
  for (const [name, entry] of folders.sort(([a], [b]) => a.length - b.length)) {
    await makeFolder(childOf(to, name.slice(0, -1)), entry);
  }
}

function isPrivate({ mode }: Entry): boolean {
  return mode !== undefined && (mode & OTHERS_MAY_LOOK) !== OTHERS_MAY_LOOK;
}

function makeFolder(folder: Location, { mode }: Permissions): Promise<void> {
  return folder.storage.makeFolder(folder.path, { mode });
}

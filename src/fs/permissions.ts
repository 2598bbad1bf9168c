// A copy must not let anyone read what they could not read at its source.

import { childOf, type Location } from '../core/location.ts';
import type { Entry, TempFile } from '../core/storage.ts';

/** The permission bits, which local disk shows on an entry and takes as a limit. Other stores do neither. */
interface Permissions {
  readonly mode?: number;
}

interface GuardedStorage {
  stage(temp: string, target: string, limit: Permissions): TempFile;
  makeFolder(path: string, limit: Permissions): Promise<void>;
}

type Source = Entry & Permissions;

const USUAL_FILE_MODE = 0o666;
const OWNER_ONLY = 0o700;
const OTHERS_MAY_LOOK = 0o055;

/** Starts the copy of a file. */
export function stageLike({ mode = USUAL_FILE_MODE }: Source, temp: Location, to: Location): TempFile {
  const storage: GuardedStorage = to.storage;
  return storage.stage(temp.path, to.path, { mode });
}

/** Makes the top of a folder's copy, and the place where files wait outside the folders that will guard them. */
export async function guardTop(source: Source, to: Location, staging: Location): Promise<void> {
  if (isPrivate(source)) await makeFolder(to, source);
  if (source.mode !== undefined) await makeFolder(staging, { mode: OWNER_ONLY });
}

/** Makes the private folders of a tree, from the top down. Call it before their files show. */
export async function guardFolders(tree: ReadonlyMap<string, Source>, to: Location): Promise<void> {
  const folders = [...tree].filter(([, entry]) => entry.isFolder && isPrivate(entry));
  for (const [name, entry] of folders.sort(([a], [b]) => a.length - b.length)) {
    await makeFolder(childOf(to, name.slice(0, -1)), entry);
  }
}

function isPrivate({ mode }: Source): boolean {
  return mode !== undefined && (mode & OTHERS_MAY_LOOK) !== OTHERS_MAY_LOOK;
}

function makeFolder(folder: Location, { mode }: Permissions): Promise<void> {
  const storage: GuardedStorage = folder.storage;
  return storage.makeFolder(folder.path, { mode });
}

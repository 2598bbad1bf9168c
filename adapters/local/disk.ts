import fs from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { mapInParallel } from '../../src/core/async.ts';
import { failure, hasErrno, ignore, MISSING } from './errors.ts';
import { type Access, folderMode } from './permissions.ts';

// Plain descriptors cost much less than the FileHandles of node:fs/promises, which counts with many small files.
const open = promisify(fs.open);
const close = promisify(fs.close);
const writev = promisify(fs.writev);
export const fsync = promisify(fs.fsync);

/** The most calls under way for one list of paths, and the most files that this process holds open for us. */
export const CONCURRENCY = 16;

const withDescriptor = pLimit(CONCURRENCY);

const MAX_PARENT_ATTEMPTS = 20;

/** Opens a file for the length of `use`, which must not open another. No descriptor outlives a call. */
export function withFile<Result>(
  path: string,
  flags: string | number,
  use: (descriptor: number) => Promise<Result>,
  access?: Access,
): Promise<Result> {
  return withDescriptor(async () => {
    const descriptor = await open(path, flags, access?.mode);
    try {
      await access?.grant?.(descriptor);
      return await use(descriptor);
    } finally {
      await close(descriptor);
    }
  });
}

/** A disk that fills up first takes part of a write without an error; only the next write reports it. */
export async function writeAll(descriptor: number, chunks: readonly Uint8Array[]): Promise<void> {
  const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  if (length === 0) return;

  const { bytesWritten } = await writev(descriptor, chunks);
  if (bytesWritten < length) await writeAll(descriptor, [Buffer.concat(chunks).subarray(bytesWritten)]);
}

/** Makes the creations, renames and deletions in these folders durable. */
export async function syncFolders(folders: Iterable<string>): Promise<void> {
  // Windows cannot sync a folder; NTFS journals such changes by itself.
  if (process.platform === 'win32') return;

  // Nor can some network disks, or a user who may write to a folder but not read it.
  const cannotSync = ignore([...MISSING, 'EINVAL', 'ENOTSUP', 'EACCES']);
  await mapInParallel(new Set(folders), CONCURRENCY, (folder) =>
    withFile(folder, 'r', fsync).catch(cannotSync).catch(failure('sync', folder)),
  );
}

/** Makes a folder and its parents, durably. `mode` is for the folder alone. */
export async function makeFolders(folder: string, mode?: number): Promise<void> {
  const parent = dirname(folder);
  if (parent === folder) return fs.promises.access(folder);

  await withParent(folder, () =>
    fs.promises.mkdir(folder, folderMode(mode)).catch(async (error: unknown) => {
      if (!hasErrno(error, ['EEXIST']) || (await isInTheWay(folder))) throw error;
    }),
  );
  await syncFolders([parent]);
}

/** Whether a path holds a file, or a link that leads to no folder. */
async function isInTheWay(path: string): Promise<boolean> {
  const own = await fs.promises.lstat(path).catch(ignore(MISSING));
  if (!own || own.isDirectory()) return false;
  return !(await fs.promises.stat(path).catch(ignore(MISSING)))?.isDirectory();
}

/** Runs `create`, making the path's folder whenever it is missing: a rival may remove an empty one at any time. */
export async function withParent<Result>(path: string, create: () => Promise<Result>): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await create();
    } catch (error) {
      if (!hasErrno(error, ['ENOENT']) || attempt === MAX_PARENT_ATTEMPTS) throw error;
    }
    await makeFolders(dirname(path));
  }
}

import fs from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { mapInParallel } from '../../src/core/async.ts';
import { countRetry } from '../../src/core/telemetry.ts';
import { hasErrno, ignoreCodes, MISSING, rethrowAs } from './errors.ts';

// Plain descriptors cost much less than the FileHandles of node:fs/promises, which counts with many small files.
const open = promisify(fs.open);
const close = promisify(fs.close);
const writev = promisify(fs.writev);
const fchmod = promisify(fs.fchmod);
const fchown = promisify(fs.fchown);
export const fsync = promisify(fs.fsync);

/** The most calls in flight for one list of paths, and the most files that this adapter holds open in a process. */
export const CONCURRENCY = 16;

const withDescriptor = pLimit(CONCURRENCY);

const MAX_PARENT_ATTEMPTS = 20;

/** Keeps a file open while `use` runs. `use` must not open another file, or the limit on open files may deadlock. */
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

/** Repeats a partial write. A disk that fills up accepts part of a write, and reports an error only on the next. */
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

  // The sync also fails on some network disks, and for a user who may write to a folder but not read it.
  const cannotSync = ignoreCodes([...MISSING, 'EINVAL', 'ENOTSUP', 'EACCES']);
  await mapInParallel(new Set(folders), CONCURRENCY, (folder) =>
    withFile(folder, 'r', fsync).catch(cannotSync).catch(rethrowAs('sync', folder)),
  );
}

/** Makes a folder and its parents, durably. `mode` applies to the folder, not to its parents. */
export async function makeFolders(folder: string, mode = ALL_PERMISSIONS): Promise<void> {
  const parent = dirname(folder);
  if (parent === folder) return fs.promises.access(folder);

  // The owner always gets full access, so that files can be written into the folder.
  await withParent(folder, () =>
    fs.promises.mkdir(folder, mode | OWNER).catch(async (error: unknown) => {
      if (!hasErrno(error, ['EEXIST']) || (await isNotFolder(folder))) throw error;
    }),
  );
  await syncFolders([parent]);
}

/** Whether a path holds a file, or a link that leads to no folder. */
async function isNotFolder(path: string): Promise<boolean> {
  const own = await fs.promises.lstat(path).catch(ignoreCodes(MISSING));
  if (!own || own.isDirectory()) return false;
  return !(await fs.promises.stat(path).catch(ignoreCodes(MISSING)))?.isDirectory();
}

/** Runs `create`, making the path's folder whenever it is missing: another writer may remove an empty folder. */
export async function withParent<Result>(path: string, create: () => Promise<Result>): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await create();
    } catch (error) {
      if (!hasErrno(error, ['ENOENT']) || attempt === MAX_PARENT_ATTEMPTS) throw error;
      // The first attempt fails for every new folder.
      if (attempt > 1) countRetry('request', 'ENOENT');
    }
    await makeFolders(dirname(path));
  }
}

const LOCKED_ON_WINDOWS = ['EPERM', 'EACCES', 'EBUSY'];
const LOCK_WAITS_MS = [10, 20, 50, 100, 200, 500, 1000, 1000, 2000];

/** Runs a rename, link or unlink. On Windows a virus scanner may hold a file for a moment, so it is retried there. */
export async function retryIfLocked(change: () => Promise<void>): Promise<void> {
  for (const wait of process.platform === 'win32' ? LOCK_WAITS_MS : []) {
    try {
      return await change();
    } catch (error) {
      if (!hasErrno(error, LOCKED_ON_WINDOWS)) throw error;
      countRetry('request', (error as NodeJS.ErrnoException).code);
    }
    await sleep(wait);
  }
  return change();
}

/** Does nothing if the file is missing. */
export async function removeFile(file: string): Promise<void> {
  await retryIfLocked(() => fs.promises.unlink(file)).catch(ignoreCodes(MISSING));
}

export const ALL_PERMISSIONS = 0o777;

const OWNER_READS_AND_WRITES = 0o600;
const OWNER = 0o700;
const GROUP = 0o070;
const EXECUTE = 0o111;
const SAME_OWNER = -1;

/** Who may use a new file. */
export interface Access {
  /** The mode to create the file with. The umask applies. */
  readonly mode?: number;
  /** Sets the owner and mode. Call it before writing to the file. */
  grant?(descriptor: number): Promise<void>;
}

/**
 * The access for a file that will be renamed to `target`. A rename loses the owner and mode of the replaced file, so
 * the new file copies them, restricted by `limit`. The owner can always write, because each flush reopens it.
 */
export async function accessFor(target: string, limit = 0o666): Promise<Access> {
  const replaced = await fs.promises.stat(target).catch(ignoreCodes([...MISSING, 'ELOOP']));
  if (!replaced?.isFile()) return { mode: limit | OWNER_READS_AND_WRITES };

  const mode = (replaced.mode & (limit | EXECUTE)) | OWNER_READS_AND_WRITES;
  return {
    mode: OWNER_READS_AND_WRITES,
    grant: (descriptor) => copyOwnerAndMode(descriptor, replaced, mode),
  };
}

/** Best effort: only root may change the owner, only a member may set a group, and some disks store neither. */
async function copyOwnerAndMode(descriptor: number, { uid, gid }: fs.Stats, mode: number): Promise<void> {
  const refused = ignoreCodes(['EPERM', 'EACCES', 'EINVAL', 'ENOTSUP', 'ENOSYS']);
  const keepsGroup = await fchown(descriptor, SAME_OWNER, gid).then(() => true, refused);
  await fchmod(descriptor, keepsGroup ? mode : mode & ~GROUP).catch(refused);
  await fchown(descriptor, uid, SAME_OWNER).catch(refused);
}

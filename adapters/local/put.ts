import { randomBytes } from 'node:crypto';
import { promises as fs } from 'node:fs';
import { dirname, join } from 'node:path';
import { LakesinkError } from '../../src/core/error.ts';
import { fsync, syncFolders, withFile, withParent, writeAll } from './disk.ts';
import { hasErrno, ignore, MISSING } from './errors.ts';
import { type Access, accessFor } from './permissions.ts';

/** Writes a file so that nobody sees part of it. Gives `false` if it was to be absent and is not. */
export async function putFile(file: string, bytes: Uint8Array, ifAbsent: boolean): Promise<boolean> {
  // A new empty file, such as `_SUCCESS`, is whole from the start, and so leaves nothing aside after a crash.
  const written =
    (bytes.length === 0 && (await unlessTaken(createFile(file, bytes)))) ||
    (await withParent(file, () => writeAsideAndPlace(file, bytes, ifAbsent)));

  if (written) await syncFolders([dirname(file)]);
  return written;
}

async function writeAsideAndPlace(file: string, bytes: Uint8Array, ifAbsent: boolean): Promise<boolean> {
  const aside = join(dirname(file), `_aside-${randomBytes(8).toString('hex')}`);
  try {
    await createFile(aside, bytes, ifAbsent ? undefined : await accessFor(file));
    if (ifAbsent) return await unlessTaken(link(aside, file));
    await fs.rename(aside, file);
    return true;
  } finally {
    await fs.unlink(aside).catch(ignore(MISSING));
  }
}

function createFile(file: string, bytes: Uint8Array, access?: Access): Promise<void> {
  async function write(descriptor: number): Promise<void> {
    await writeAll(descriptor, [bytes]);
    await fsync(descriptor);
  }
  return withParent(file, () => withFile(file, 'wx', write, access));
}

/** Unlike a rename, a link fails when its name is taken. */
async function link(existing: string, file: string): Promise<void> {
  try {
    await fs.link(existing, file);
  } catch (error) {
    if (!hasErrno(error, ['EPERM', 'ENOTSUP', 'ENOSYS', 'EISDIR'])) throw error;
    throw new LakesinkError(
      'STORAGE',
      `Cannot write ${file} atomically: its disk has no hard links, like FAT and some network shares. ` +
        'Write to another disk, and copy the result here.',
      { cause: error },
    );
  }
}

async function unlessTaken(creation: Promise<void>): Promise<boolean> {
  return (await creation.then(() => true, ignore(['EEXIST']))) ?? false;
}

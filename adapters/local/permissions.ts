import fs from 'node:fs';
import { promisify } from 'node:util';
import { ignore, MISSING } from './errors.ts';

const fchmod = promisify(fs.fchmod);
const fchown = promisify(fs.fchown);

export const ALL_PERMISSIONS = 0o777;

const OWNER_READS_AND_WRITES = 0o600;
const OWNER = 0o700;
const GROUP = 0o070;
const EXECUTE = 0o111;
const SAME_OWNER = -1;

/** Who may use a new file. */
export interface Access {
  /** To create it with. The umask applies. */
  readonly mode?: number;
  /** To call before anything is written to it. */
  grant?(descriptor: number): Promise<void>;
}

/**
 * For a file that will be renamed to `target`. A rename drops the owner and mode of the file that it replaces, so
 * the new one takes them on, less what `limit` withholds. Its owner can always write, as each flush opens it anew.
 */
export async function accessFor(target: string, limit = 0o666): Promise<Access> {
  const replaced = await fs.promises.stat(target).catch(ignore([...MISSING, 'ELOOP']));
  if (!replaced?.isFile()) return { mode: limit | OWNER_READS_AND_WRITES };

  const mode = (replaced.mode & (limit | EXECUTE)) | OWNER_READS_AND_WRITES;
  return { mode: OWNER_READS_AND_WRITES, grant: (descriptor) => takeOver(descriptor, replaced, mode) };
}

/** A folder's owner can always fill it. */
export function folderMode(limit = ALL_PERMISSIONS): number {
  return limit | OWNER;
}

/** Only root gives a file away, and only a member gives it to a group. Some disks keep neither owner nor mode. */
async function takeOver(descriptor: number, { uid, gid }: fs.Stats, mode: number): Promise<void> {
  const refused = ignore(['EPERM', 'EACCES', 'EINVAL', 'ENOTSUP', 'ENOSYS']);
  const keepsGroup = await fchown(descriptor, SAME_OWNER, gid).then(() => true, refused);
  await fchmod(descriptor, keepsGroup ? mode : mode & ~GROUP).catch(refused);
  await fchown(descriptor, uid, SAME_OWNER).catch(refused);
}

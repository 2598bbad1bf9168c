import { type ErrorCode, LakesinkError, messageOf } from '../../src/core/error.ts';

const NO_PERMISSION = 'permission is denied. Check the owner and mode of it and of its folders.';
const TOO_MANY_FILES = 'too many files are open. Raise the limit with `ulimit -n`.';
const FILE_IN_THE_WAY = 'a file stands where one of its folders should be. Move it, or choose another path.';

const CAUSES: Readonly<Record<string, readonly [code: ErrorCode, reason: string, option?: string]>> = {
  EACCES: ['ACCESS_DENIED', NO_PERMISSION],
  EPERM: ['ACCESS_DENIED', NO_PERMISSION],
  ERR_ACCESS_DENIED: [
    'ACCESS_DENIED',
    "Node's permission model does not allow it. See --allow-fs-read and --allow-fs-write.",
  ],
  EROFS: ['ACCESS_DENIED', 'the disk is read-only. Choose a folder on another disk.'],
  ENOSPC: ['STORAGE', 'the disk is full. Free some space, or write elsewhere.'],
  EDQUOT: ['STORAGE', 'the disk quota is used up. Free some space, or write elsewhere.'],
  EFBIG: ['STORAGE', 'the file is too large for this disk. Lower `maxFileSize`.', 'maxFileSize'],
  EBUSY: ['STORAGE', 'another program is using it. Close that program, and try again.'],
  EMFILE: ['STORAGE', TOO_MANY_FILES],
  ENFILE: ['STORAGE', TOO_MANY_FILES],
  EEXIST: ['STORAGE', FILE_IN_THE_WAY],
  ENOTDIR: ['STORAGE', FILE_IN_THE_WAY],
  EISDIR: ['STORAGE', 'it is a folder, not a file.'],
  ENAMETOOLONG: ['STORAGE', 'the path, or a name in it, is too long for this disk.'],
  ELOOP: ['STORAGE', 'its symbolic links form a loop.'],
  EXDEV: ['STORAGE', 'its folder is on another disk than its temp file. Keep a dataset on one disk.'],
};

/** The codes that mean that nothing is at a path, or could be. */
export const MISSING = ['ENOENT', 'ENOTDIR', 'ENAMETOOLONG'];

function errnoOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

export function hasErrno(error: unknown, codes: readonly string[]): boolean {
  return codes.includes(errnoOf(error));
}

/** A rejection handler that turns these codes into `undefined`. */
export function ignoreCodes(codes: readonly string[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasErrno(error, codes)) throw error;
  };
}

/** A rejection handler that rethrows as "Cannot <action> <path>: <cause and way out>". */
export function rethrowAs(action: string, path: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof LakesinkError) throw error;
    const [code, reason, option] = CAUSES[errnoOf(error)] ?? ['STORAGE', messageOf(error)];
    const suggestions = option ? [{ option }] : [];
    throw new LakesinkError(code, `Cannot ${action} ${path}: ${reason}`, {
      file: path,
      cause: error,
      suggestions,
    });
  };
}

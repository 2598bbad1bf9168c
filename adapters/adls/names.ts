import { invalidOption } from '../../src/core/options.ts';
import { quote } from '../../src/core/quote.ts';

/** Refuses a path that would reach another blob than the one it names. */
export function checkReachable(path: string): void {
  if (path.includes('\\')) refuse(path, 'Azure takes a backslash for a slash');
  if (/(^|\/)\.\.?(\/|$)/.test(path)) refuse(path, 'a name cannot be "." or ".."');
  if (!path.isWellFormed()) refuse(path, 'it is not valid Unicode');
}

/** Also refuses what Azure might store under another name. Such blobs, made by other tools, can still be read. */
export function checkWritable(path: string): void {
  checkReachable(path);
  if (/\.(\/|$)/.test(path)) refuse(path, 'Azure does not allow a name to end in a dot');
  if (/\p{Cc}/u.test(path)) refuse(path, 'Azure does not allow control characters');
  if (path.length > 1024) refuse(path, 'Azure allows at most 1,024 characters');
}

function refuse(path: string, reason: string): never {
  throw invalidOption(`Cannot use the path ${quote(path)}: ${reason}. Choose another name.`);
}

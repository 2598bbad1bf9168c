import { quote } from '../../src/core/error.ts';
import { invalidOption } from '../../src/core/options.ts';

/**
 * Azure takes the characters that RFC 3987 allows in a path. That leaves out controls, private use, noncharacters,
 * the specials such as U+FFFD, and the start of plane 14.
 */
const REFUSED_CHARACTER = /[\p{Cc}\p{Co}\p{Noncharacter_Code_Point}\ufff0-\uffff\u{e0000}-\u{e0fff}]/u;

/** A hierarchical namespace allows 63, and counts the account and the container. */
const MAX_SEGMENTS = 61;

/** Refuses a path that would reach another blob than the one it names. */
export function checkReachable(path: string): void {
  refuse(path, whyUnreachable(path));
}

/** Also refuses what Azure might reject or store under another name. Blobs that have such names can still be read. */
export function checkWritable(path: string): void {
  refuse(path, whyUnwritable(path));
}

/** For a file that a commit must be able to publish, on either kind of account. */
export function pathProblem(path: string): string | undefined {
  if (path.split('/').length > MAX_SEGMENTS) return `ADLS Gen2 allows at most ${MAX_SEGMENTS} levels`;
  return whyUnwritable(path);
}

function whyUnwritable(path: string): string | undefined {
  const unreachable = whyUnreachable(path);
  if (unreachable) return unreachable;
  if (/\.(\/|$)/.test(path)) return 'Azure does not allow a name to end in a dot';
  if (path.length > 1024) return 'Azure allows at most 1,024 characters';

  const code = REFUSED_CHARACTER.exec(path)?.[0].codePointAt(0);
  if (code === undefined) return undefined;
  return `Azure does not allow the character U+${code.toString(16).toUpperCase().padStart(4, '0')}`;
}

function whyUnreachable(path: string): string | undefined {
  if (path.includes('\\')) return 'Azure takes a backslash for a slash';
  if (/(^|\/)\.\.?(\/|$)/.test(path)) return 'a name cannot be "." or ".."';
  if (!path.isWellFormed()) return 'it is not valid Unicode';
  return undefined;
}

function refuse(path: string, reason: string | undefined): void {
  if (reason) throw invalidOption(`Cannot use the path ${quote(path)}: ${reason}. Choose another name.`);
}

import picomatch from 'picomatch';
import { isFolderMarker, isHidden } from './names.ts';

/** A pattern for the files below a folder. Every path is relative to that folder. */
export interface Glob {
  /** The folders with which the pattern starts, if they have no wildcard. Nothing above them needs listing. */
  readonly base: string;
  matches(file: string): boolean;
  /** Whether a file below this folder could match. */
  reaches(folder: string): boolean;
}

const OPTIONS = { dot: true, nonegate: true, windows: false };

/** A hidden file or folder matches only if a part of the pattern that starts with `_` or `.` matches its name. */
export function compileGlob(pattern: string): Glob {
  const plain = pattern.replace(/^(?:\.\/)+/, '');
  const parts = plain.split('/');
  const hiddenParts = parts.filter((part) => /^\\?[_.]/.test(part)).map(matcher);
  const isShown = (name: string): boolean => !isHidden(name) || hiddenParts.some((test) => test(name));

  // From the first part that can stand for several folders, any folder may lead to a match.
  const open = parts.findIndex((part) => part.includes('**') || leavesGroupOpen(part));
  const folderTests = parts.slice(0, open < 0 ? -1 : open).map(matcher);
  const literals = parts.findIndex((part, depth) => depth === parts.length - 1 || /[*?[{(\\]/.test(part));
  const matchesPath = matcher(plain);

  return {
    base: parts.slice(0, literals).join('/'),
    matches: (file) => matchesPath(file) && file.split('/').every(isShown) && !isFolderMarker(file),
    reaches: (folder) =>
      folder.split('/').every((name, depth) => isShown(name) && (folderTests[depth]?.(name) ?? open >= 0)),
  };
}

/** Names such as `orders (1).csv` are common, so parentheses are literal unless the pattern has one like `@(a|b)`. */
function matcher(pattern: string): (path: string) => boolean {
  const hasExtglob = /[?*+@!]\(/.test(pattern);
  return picomatch(hasExtglob ? pattern : pattern.replace(/(?<!\\)[()|]/g, '\\$&'), OPTIONS);
}

function leavesGroupOpen(part: string): boolean {
  return part.split(/[{(]/).length > part.split(/[})]/).length;
}

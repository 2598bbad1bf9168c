// The files of the last release, read from git. A shallow clone lacks them.
import { execFileSync } from 'node:child_process';

/** The commit of 0.2.0. */
const RELEASE = '4854814';

const git = (...args) => execFileSync('git', args, { encoding: 'utf8' });

/** The paths of the files at or below these paths. */
export function releasedPaths(...paths) {
  return git('ls-tree', '-r', '--name-only', RELEASE, ...paths)
    .trim()
    .split('\n');
}

export function releasedText(path) {
  return git('show', `${RELEASE}:${path}`);
}

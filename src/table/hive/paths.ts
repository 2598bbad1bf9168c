import type { Location } from '../../core/location.ts';
import { joinPath } from '../../core/path.ts';
import type { Job } from './job.ts';

// Our files' names start with `_`, hold no `=` and have no data extension, so that no engine takes them for rows.

export const OWN_FOLDER = '_lakesink';

export function markerPath(root: Location): string {
  return joinPath(root.path, '_SUCCESS');
}

export function ownFolder(root: Location): string {
  return joinPath(root.path, OWN_FOLDER);
}

export function clockPath(root: Location): string {
  return joinPath(ownFolder(root), '_clock');
}

export function journalFolder(root: Location): string {
  return joinPath(ownFolder(root), 'journal');
}

export function recordPath(root: Location, number: number): string {
  return joinPath(journalFolder(root), `_${String(number).padStart(20, '0')}.state`);
}

export function recordNumber(path: string): number | undefined {
  const digits = /\/_(\d{20})\.state$/.exec(path)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export function keysFolder(root: Location): string {
  return joinPath(ownFolder(root), 'keys');
}

export function keyPath(root: Location, digest: string): string {
  return joinPath(keysFolder(root), `_${digest}`);
}

export function changesFolder(root: Location): string {
  return joinPath(ownFolder(root), 'changes');
}

export function changesPath(root: Location, job: string): string {
  return joinPath(changesFolder(root), `_${job}`);
}

export function jobsFolder(root: Location): string {
  return joinPath(ownFolder(root), 'jobs');
}

export function jobFolder(root: Location, job: string): string {
  return joinPath(jobsFolder(root), job);
}

export function planPath(root: Location, job: string): string {
  return joinPath(jobFolder(root, job), '_plan');
}

/** Where one attempt at a task stages its file number `index`. */
export function tempPath(job: Job, attempt: string, index: number): string {
  return joinPath(jobFolder(job.root, job.id), `_${attempt}-${index}.tmp`);
}

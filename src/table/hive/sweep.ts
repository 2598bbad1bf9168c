import { type Location, listAll } from '../../core/location.ts';
import { relativeTo } from '../../core/path.ts';
import type { Entry } from '../../core/storage.ts';
import { jobFolder, jobsFolder } from '../staging.ts';
import { discard, remove } from './cleanup.ts';
import { Journal } from './journal.ts';
import { keysFolder, planPath } from './paths.ts';
import { DAY } from './requests.ts';

export const DEFAULT_OLDER_THAN = 7 * DAY;

/** Clears the folders of jobs that have written nothing since `before`, by the store's clock, and names them. */
export async function sweepJobs(root: Location, before: number): Promise<string[]> {
  const folders = await listJobFolders(root);
  const stale = [...folders].filter(([, entries]) => entries.every(({ modifiedAt }) => modifiedAt <= before));
  if (stale.length === 0) return [];

  // The head is read after the listing, so it knows of every job whose plan was listed.
  const { pending, aborted } = await new Journal(root).head();
  const inUse = new Set([pending?.job, ...aborted.map(({ job }) => job)]);
  const abandoned = stale.filter(([job]) => !inUse.has(job));

  for (const [job, entries] of abandoned) {
    const files = entries.filter(({ isFolder }) => !isFolder).map(({ path }) => path);
    const isPlan = (path: string): boolean => path === planPath(root, job);
    await discard(
      { root },
      files.filter((path) => !isPlan(path)),
    );
    await remove({ root }, files.filter(isPlan));
    await root.storage.removeFolder(jobFolder(root, job));
  }
  return abandoned.map(([job]) => job);
}

/** Forgets the idempotency keys committed up to `before`, by the store's clock, and counts them. */
export async function sweepKeys(root: Location, before: number): Promise<number> {
  const markers = await listAll({ ...root, path: keysFolder(root) });
  const expired = markers.filter(({ modifiedAt }) => modifiedAt <= before).map(({ path }) => path);
  await remove({ root }, expired);
  return expired.length;
}

async function listJobFolders(root: Location): Promise<Map<string, Entry[]>> {
  const folders = new Map<string, Entry[]>();
  for (const entry of await listAll({ ...root, path: jobsFolder(root) }, { recursive: true })) {
    const [job] = relativeTo(jobsFolder(root), entry.path).split('/');
    const entries = folders.get(job) ?? [];
    entries.push(entry);
    folders.set(job, entries);
  }
  return folders;
}

// A job's folder holds its temp files until they are published or discarded.

import { type Location, listAll } from '../../core/location.ts';
import { joinPath, relativeTo } from '../../core/path.ts';
import type { Entry } from '../../core/storage.ts';
import { PLAN_NAME } from '../../files/names.ts';
import type { StagedDataFile } from '../transaction.ts';
import { isHeartbeat } from './heartbeat.ts';
import { type Cleanup, pathsOf, remove, slices } from './remove-files.ts';
import { conflictIfSwept, inStore, jobFolder, jobsFolder, type TempStore } from './staging.ts';
import { DAY, retryStep } from './store.ts';

/** After this long without a write, a job's temp files count as abandoned. */
export const DEFAULT_OLDER_THAN = 7 * DAY;

export function planPath(root: Location, job: string): string {
  return joinPath(jobFolder(root, job), PLAN_NAME);
}

/** Moves a job's temp files to their places. `beforeSlice` may throw to stop that. */
export async function publishFiles(
  root: Location,
  job: string,
  files: readonly StagedDataFile[],
  beforeSlice: () => void,
  temps: TempStore = root.storage,
): Promise<void> {
  for (const slice of slices(files)) {
    beforeSlice();
    await temps.publish(slice.map((file) => inStore(root, file))).catch(conflictIfSwept(root, job));
  }
}

/** Discards a job's temp files. This is safe at any moment: at worst it makes a commit under way abort. */
export async function discardTemps(cleanup: Cleanup, job: string): Promise<void> {
  await discard(cleanup, await listTemps(cleanup.root, job));
}

/**
 * Discards a job's temp files, and removes its folder if that is then empty. It touches neither the job's plan nor its
 * published files, so a commit of the same job by another call succeeds whole or not at all.
 */
export async function abandonJob(root: Location, job: string): Promise<void> {
  await retryStep(() => discardTemps({ root }, job));
  await root.storage.removeFolder(jobFolder(root, job));
}

/**
 * Removes the folder of a job that has ended, with its plan. What the store has left behind of `published` files needs
 * no discarding, and is removed in fewer requests.
 */
export async function removeJobFolder(
  cleanup: Cleanup,
  job: string,
  published: readonly StagedDataFile[] = [],
): Promise<void> {
  const { root } = cleanup;
  const isPublished = new Set(published.map((file) => inStore(root, file).temp));
  const temps = await listTemps(root, job);

  await discard(
    cleanup,
    temps.filter((temp) => !isPublished.has(temp)),
  );
  await remove(cleanup, [...temps.filter((temp) => isPublished.has(temp)), planPath(root, job)]);
  await root.storage.removeFolder(jobFolder(root, job));
}

/**
 * The entries of the jobs that have written nothing since `before`, by the store's clock.
 * `findInUse` is called after the listing, so it can know of every job that was listed.
 */
export async function findIdleJobs(
  root: Location,
  before: number,
  findInUse?: () => Promise<readonly string[]>,
): Promise<Map<string, Entry[]>> {
  const folders = [...(await listJobFolders(root))];
  const idle = folders.filter(([, entries]) => entries.every(({ modifiedAt }) => modifiedAt <= before));
  const inUse = new Set(idle.length > 0 ? await findInUse?.() : []);
  return new Map(idle.filter(([job]) => !inUse.has(job)));
}

/** Clears the folders of the jobs that `findIdleJobs` gives, and names them. */
export async function sweepIdleJobs(
  root: Location,
  before: number,
  findInUse?: () => Promise<readonly string[]>,
): Promise<string[]> {
  const abandoned = await findIdleJobs(root, before, findInUse);
  for (const [job, entries] of abandoned) {
    const files = pathsOf(entries.filter(({ isFolder }) => !isFolder));
    const plan = planPath(root, job);
    const temps = files.filter((path) => path !== plan);
    await discard({ root }, temps);
    if (files.includes(plan)) await remove({ root }, [plan]);
    await root.storage.removeFolder(jobFolder(root, job));
  }
  return [...abandoned.keys()];
}

/** The entries of each job's folder, by the job's id. */
export async function listJobFolders(root: Location): Promise<Map<string, Entry[]>> {
  const folders = new Map<string, Entry[]>();
  for (const entry of await listAll({ ...root, path: jobsFolder(root) }, { recursive: true })) {
    const [job] = relativeTo(jobsFolder(root), entry.path).split('/');
    const entries = folders.get(job) ?? [];
    entries.push(entry);
    folders.set(job, entries);
  }
  return folders;
}

/** Everything in a job's folder except its plan. */
async function listTemps(root: Location, job: string): Promise<string[]> {
  const entries = await listAll({ ...root, path: jobFolder(root, job) });
  return pathsOf(entries).filter((path) => path !== planPath(root, job));
}

/** A heartbeat file among the paths is removed, since a store may discard only what it has staged. */
async function discard(cleanup: Cleanup, paths: readonly string[]): Promise<void> {
  const { root, keepAlive } = cleanup;
  for (const slice of slices(paths.filter((path) => !isHeartbeat(path)))) {
    await root.storage.discard(slice);
    keepAlive?.();
  }
  await remove(cleanup, paths.filter(isHeartbeat));
}

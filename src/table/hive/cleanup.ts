import { mapInParallel } from '../../core/async.ts';
import { type Location, listAll } from '../../core/location.ts';
import { joinPath, parentOf } from '../../core/path.ts';
import { jobFolder } from '../staging.ts';
import { planPath } from './paths.ts';
import { readPlan } from './plan.ts';
import { slices } from './requests.ts';

/** A table's folder, and a function to call after each request, which keeps the commit lease alive. */
export interface Cleanup {
  readonly root: Location;
  readonly keepAlive?: () => void;
}

const FOLDERS_AT_ONCE = 16;

/** Everything in a job's folder except its plan. */
async function listTemps(root: Location, job: string): Promise<string[]> {
  const entries = await listAll({ ...root, path: jobFolder(root, job) });
  return entries.map(({ path }) => path).filter((path) => path !== planPath(root, job));
}

export async function discard({ root, keepAlive }: Cleanup, temps: readonly string[]): Promise<void> {
  for (const slice of slices(temps)) {
    await root.storage.discard(slice);
    keepAlive?.();
  }
}

export async function remove({ root, keepAlive }: Cleanup, paths: readonly string[]): Promise<void> {
  for (const slice of slices(paths)) {
    await root.storage.remove(slice);
    keepAlive?.();
  }
}

/** This is safe at any moment: at worst it makes a commit under way abort. */
export async function discardTemps(cleanup: Cleanup, job: string): Promise<void> {
  await discard(cleanup, await listTemps(cleanup.root, job));
}

/** Only for a job that has ended. Temp files known to be `published` are simply removed, which costs fewer requests. */
export async function removeJobFolder(
  cleanup: Cleanup,
  job: string,
  published: readonly string[] = [],
): Promise<void> {
  const { root } = cleanup;
  const isPublished = new Set(published);
  const temps = await listTemps(root, job);

  await discard(
    cleanup,
    temps.filter((temp) => !isPublished.has(temp)),
  );
  await remove(cleanup, [...temps.filter((temp) => isPublished.has(temp)), planPath(root, job)]);
  await root.storage.removeFolder(jobFolder(root, job));
}

/** Deletes files, given relative to the root, and the folders that this empties. Those of `kept` files stay. */
export async function removeDataFiles(
  cleanup: Cleanup,
  paths: readonly string[],
  kept: readonly string[] = [],
): Promise<void> {
  const { root, keepAlive } = cleanup;
  await remove(
    cleanup,
    paths.map((path) => joinPath(root.path, path)),
  );

  const inUse = foldersOf(kept);
  const byDepth: string[][] = [];
  for (const folder of foldersOf(paths)) {
    const depth = folder.split('/').length - 1;
    byDepth[depth] ??= [];
    if (!inUse.has(folder)) byDepth[depth].push(folder);
  }
  for (const level of byDepth.reverse()) {
    await mapInParallel(level, FOLDERS_AT_ONCE, async (folder) => {
      await root.storage.removeFolder(joinPath(root.path, folder));
      keepAlive?.();
    });
  }
}

/** Discards the temp files first: no rename can start after that, and any that did start is listed in the plan. */
export async function rollBack(cleanup: Cleanup, job: string): Promise<void> {
  await discardTemps(cleanup, job);
  const plan = await readPlan(cleanup.root, job);
  await removeDataFiles(cleanup, plan?.adds ?? []);
}

function foldersOf(paths: readonly string[]): Set<string> {
  const folders = new Set<string>();
  for (const path of paths) {
    for (let folder = parentOf(path); folder !== ''; folder = parentOf(folder)) folders.add(folder);
  }
  return folders;
}

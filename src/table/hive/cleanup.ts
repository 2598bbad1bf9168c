import { mapInParallel } from '../../core/async.ts';
import { type Location, listAll } from '../../core/location.ts';
import { joinPath, parentOf } from '../../core/path.ts';
import { jobFolder, planPath } from './paths.ts';
import { readPlan } from './plan.ts';
import { slices } from './requests.ts';

/** A dataset, and whom to tell that a request has ended. */
export interface Site {
  readonly root: Location;
  readonly progress?: () => void;
}

const FOLDERS_AT_ONCE = 16;

/** All in a job's folder but its plan. */
async function listTemps(root: Location, job: string): Promise<string[]> {
  const entries = await listAll({ ...root, path: jobFolder(root, job) });
  return entries.map(({ path }) => path).filter((path) => path !== planPath(root, job));
}

export async function discard({ root, progress }: Site, temps: readonly string[]): Promise<void> {
  for (const slice of slices(temps)) {
    await root.storage.discard(slice);
    progress?.();
  }
}

export async function remove({ root, progress }: Site, paths: readonly string[]): Promise<void> {
  for (const slice of slices(paths)) {
    await root.storage.remove(slice);
    progress?.();
  }
}

/** This is safe at any moment: at worst it makes a commit under way abort. */
export async function discardTemps(site: Site, job: string): Promise<void> {
  await discard(site, await listTemps(site.root, job));
}

/** Only for a job that has ended. Temp files known to be `published` need no discarding, which costs more. */
export async function removeJobFolder(
  site: Site,
  job: string,
  published: readonly string[] = [],
): Promise<void> {
  const { root } = site;
  const isPublished = new Set(published);
  const temps = await listTemps(root, job);

  await discard(
    site,
    temps.filter((temp) => !isPublished.has(temp)),
  );
  await remove(site, [...temps.filter((temp) => isPublished.has(temp)), planPath(root, job)]);
  await root.storage.removeFolder(jobFolder(root, job));
}

/** Deletes files, given relative to the root, and the folders that this empties. Those of `kept` files stay. */
export async function removeDataFiles(
  site: Site,
  paths: readonly string[],
  kept: readonly string[] = [],
): Promise<void> {
  const { root, progress } = site;
  await remove(
    site,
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
      progress?.();
    });
  }
}

/** Temp files go first. Once they are gone no rename can start, and any that did start is in the plan. */
export async function rollBack(site: Site, job: string): Promise<void> {
  await discardTemps(site, job);
  const plan = await readPlan(site.root, job);
  await removeDataFiles(site, plan?.adds ?? []);
}

function foldersOf(paths: readonly string[]): Set<string> {
  const folders = new Set<string>();
  for (const path of paths) {
    for (let folder = parentOf(path); folder !== ''; folder = parentOf(folder)) folders.add(folder);
  }
  return folders;
}

import type { Location } from '../../core/location.ts';
import { discardTemps, planPath } from '../commit/job-folder.ts';
import { type Cleanup, removeDataFiles } from '../commit/remove-files.ts';
import { jsonBytes, readJson } from '../commit/store.ts';

/** What a job does to the folder, stored so that anyone can finish or undo it. Paths are relative to the root. */
export interface Plan {
  readonly adds: readonly string[];
  readonly removes: { path: string; bytes: number }[];
  /** Orphan files to delete along with the replaced ones: their checksum files, and the files of aborted jobs. */
  readonly litter: readonly string[];
}

export function readPlan(root: Location, job: string): Promise<Plan | undefined> {
  return readJson(root.storage, planPath(root, job), staysInside);
}

/** Returns the plan to follow. If one is stored already, that one holds, since others may have acted on it. */
export async function storePlan(root: Location, job: string, plan: Plan): Promise<Plan> {
  const stored = await root.storage.put(planPath(root, job), jsonBytes(plan), { ifAbsent: true });
  return stored ? plan : ((await readPlan(root, job)) ?? plan);
}

function staysInside({ adds, removes, litter }: Plan): boolean {
  const paths = [...adds, ...removes.map(({ path }) => path), ...litter];
  return paths.every((path) => !/(^|[/\\])\.\.([/\\]|$)/.test(path));
}

/**
 * Discards the temp files first: no rename can start after that, and any that did start is listed in the plan.
 * Returns that plan, if the job stored one.
 */
export async function rollBack(cleanup: Cleanup, job: string): Promise<Plan | undefined> {
  await discardTemps(cleanup, job);
  const plan = await readPlan(cleanup.root, job);
  await removeDataFiles(cleanup, plan?.adds ?? []);
  return plan;
}

import type { Location } from '../../core/location.ts';
import { planPath } from './paths.ts';
import { jsonBytes, readJson } from './requests.ts';

/** What a job does to the folder, stored so that anyone can finish or undo it. Paths are relative to the root. */
export interface Plan {
  readonly adds: readonly string[];
  readonly removes: { path: string; bytes: number }[];
  /** Go with the replaced files, but hold no rows of the dataset: their checksums, and files of aborted jobs. */
  readonly litter: readonly string[];
}

export function readPlan(root: Location, job: string): Promise<Plan | undefined> {
  return readJson(root.storage, planPath(root, job), staysInside);
}

/** Gives the plan to follow. One that is stored already stands, since others may have acted on it. */
export async function storePlan(root: Location, job: string, plan: Plan): Promise<Plan> {
  const stored = await root.storage.put(planPath(root, job), jsonBytes(plan), { ifAbsent: true });
  return stored ? plan : ((await readPlan(root, job)) ?? plan);
}

function staysInside({ adds, removes, litter }: Plan): boolean {
  const paths = [...adds, ...removes.map(({ path }) => path), ...litter];
  return paths.every((path) => !/(^|[/\\])\.\.([/\\]|$)/.test(path));
}

// Databricks commits to a plain folder by writing `_started_<id>` and `_committed_<id>` beside the data. It deletes the
// files that these show to be uncommitted or replaced only days later, so a reader must leave them out.

import { mapInParallel } from '../core/async.ts';
import { childOf, concatenate, type Location } from '../core/location.ts';
import { joinPath, nameOf, parentOf } from '../core/path.ts';

const COMMITS_AT_ONCE = 32;

function transactionOf(path: string): string | undefined {
  return /-tid-(\d+)-/.exec(nameOf(path))?.[1];
}

/** Whether a transaction wrote this file, and recorded its start in the folder but not its commit. */
export function isUncommitted(path: string, hidden: ReadonlySet<string>): boolean {
  const transaction = transactionOf(path);
  if (transaction === undefined) return false;

  const has = (prefix: string): boolean => hidden.has(joinPath(parentOf(path), prefix + transaction));
  return has('_started_') && !has('_committed_');
}

/** The files that later transactions replaced. A commit file is read only if its folder has data that it did not write. */
export async function replacedFiles(
  root: Location,
  paths: readonly string[],
  hidden: ReadonlySet<string>,
): Promise<Set<string>> {
  const commits = [...hidden].filter((path) => /^_committed_\d+$/.test(nameOf(path)));
  if (commits.length === 0) return new Set();

  const writers = new Map<string, Set<string>>();
  for (const path of paths) {
    const folder = parentOf(path);
    writers.set(folder, (writers.get(folder) ?? new Set<string>()).add(`_committed_${transactionOf(path)}`));
  }
  const relevant = commits.filter((path) =>
    [...(writers.get(parentOf(path)) ?? [])].some((own) => own !== nameOf(path)),
  );
  const lists = await mapInParallel(relevant, COMMITS_AT_ONCE, async (commit) =>
    (await removedBy(childOf(root, commit))).map((name) => joinPath(parentOf(commit), name)),
  );
  return new Set(lists.flat());
}

async function removedBy({ storage, path }: Location): Promise<string[]> {
  const text = (await concatenate(storage.read(path))).toString();
  try {
    return Array.from(JSON.parse(text).removed, String);
  } catch {
    // The file is named like a commit file but is not one, so it removes nothing.
    return [];
  }
}

// Databricks commits to a plain folder by writing marker files beside the data. It deletes the files that the markers
// show to be uncommitted or replaced only days later, so a reader must leave them out.

import { mapInParallel } from '../../core/async.ts';
import { childOf, concatenate, type Location } from '../../core/location.ts';
import { joinPath, nameOf, parentOf } from '../../core/path.ts';

const MARKERS_AT_ONCE = 32;

function transactionOf(path: string): string | undefined {
  return /-tid-(\d+)-/.exec(nameOf(path))?.[1];
}

/** Whether a transaction wrote this file, and marked its start in the folder but not its commit. */
export function isUncommitted(path: string, hidden: ReadonlySet<string>): boolean {
  const transaction = transactionOf(path);
  if (transaction === undefined) return false;

  const marked = (mark: string): boolean => hidden.has(joinPath(parentOf(path), mark + transaction));
  return marked('_started_') && !marked('_committed_');
}

/** The files that a later transaction replaced. A marker is read only if its folder has files of another. */
export async function replacedFiles(
  root: Location,
  paths: readonly string[],
  hidden: ReadonlySet<string>,
): Promise<Set<string>> {
  const markers = [...hidden].filter((path) => /^_committed_\d+$/.test(nameOf(path)));
  if (markers.length === 0) return new Set();

  const writers = new Map<string, Set<string>>();
  for (const path of paths) {
    const folder = parentOf(path);
    writers.set(folder, (writers.get(folder) ?? new Set<string>()).add(`_committed_${transactionOf(path)}`));
  }
  const relevant = markers.filter((path) =>
    [...(writers.get(parentOf(path)) ?? [])].some((own) => own !== nameOf(path)),
  );
  const lists = await mapInParallel(relevant, MARKERS_AT_ONCE, async (marker) =>
    (await removedBy(childOf(root, marker))).map((name) => joinPath(parentOf(marker), name)),
  );
  return new Set(lists.flat());
}

async function removedBy({ storage, path }: Location): Promise<string[]> {
  const text = (await concatenate(storage.read(path))).toString();
  try {
    return Array.from(JSON.parse(text).removed, String);
  } catch {
    // The file is named like a marker but is not one, so it removes nothing.
    return [];
  }
}

// Mounts, links, schemes and letter case give one folder many URLs, so comparing URLs cannot prove that two
// folders differ. A probe file can: it has a random name, is written through one URL and looked for at the other.

import { LakesinkError, quote } from '../../core/error.ts';
import { childOf, folderOf, type Location } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { joinPath, nameOf, prefixOf, relativeTo } from '../../core/path.ts';
import type { Entry } from '../../core/storage.ts';
import {
  checkEarlierCopies,
  checkTablesAround,
  refusePartOfTable,
  refuseUnfinishedTables,
} from './table-checks.ts';
import { alreadyExists, type FolderCopy, listLevels, pathsAt, treeKey } from './tree.ts';

function ontoItself(from: Location, to: Location): LakesinkError {
  const message = `Cannot copy or move ${from.url} to ${to.url}, which is onto or into itself. Choose another target.`;
  return invalidOption(message, { file: to.url });
}

function foldCase(name: string): string {
  return name.normalize('NFD').toLowerCase();
}

/** Refuses a target that is inside the source by its path alone, which needs no probe file. */
export function refuseNesting(from: Location, to: Location): void {
  const isInside = `${to.path}/`.startsWith(prefixOf(from.path));
  if (from.storage === to.storage && isInside) throw ontoItself(from, to);
}

/** Refuses to copy a file onto a folder or onto itself. `probe` is an unused name in the folder of `to`. */
export async function checkNotSameFile(from: Location, to: Location, probe: Location): Promise<void> {
  const existing = await to.storage.stat(to.path);
  if (existing?.isFolder) {
    throw alreadyExists(to.url, `Cannot copy the file ${from.url} onto the folder ${to.url}.`);
  }
  if (!existing || foldCase(nameOf(from.path)) !== foldCase(nameOf(to.path))) return;

  await to.storage.put(probe.path, new Uint8Array());
  try {
    if (await from.storage.stat(childOf(folderOf(from), nameOf(probe.path)).path)) throw ontoItself(from, to);
  } finally {
    await to.storage.remove([probe.path]);
  }
}

/** Refuses a copy that would lose or mix files. Returns the commits of tables that the target has already. */
export async function checkFolderCopy(copy: FolderCopy): Promise<Set<string>> {
  const { from, tree } = copy;
  await checkOverlap(copy);
  await checkLetterCase(copy);
  const entries = await checkFileFolderClashes(copy);

  await refusePartOfTable(from, pathsAt(from, tree));
  await refuseUnfinishedTables(from, tree);
  await checkTablesAround(copy, entries);
  return checkEarlierCopies(copy);
}

async function checkOverlap({ from, to, probe, tree }: FolderCopy): Promise<void> {
  const probeName = relativeTo(to.path, probe.path);
  if ([...tree.keys()].some((name) => name.endsWith(probeName))) throw ontoItself(from, to);

  // Copying `a/b` up into `a` is fine, unless it holds a `b` of its own, whose files would land in the source.
  const segments = from.path.split('/');
  for (const index of segments.keys()) {
    if (!tree.has(`${segments.slice(index).join('/')}/`)) continue;
    if (await from.storage.stat(joinPath(...segments.slice(0, index), probeName))) throw ontoItself(from, to);
  }
}

async function checkLetterCase({ to, probe, tree }: FolderCopy): Promise<void> {
  const byFolded = new Map([...tree.keys()].map((name) => [foldCase(name), name]));
  const clash = [...tree.keys()].find((name) => byFolded.get(foldCase(name)) !== name);
  if (clash === undefined) return;

  if (await to.storage.stat(childOf(folderOf(probe), nameOf(probe.path).toUpperCase()).path)) {
    const message = `Cannot keep ${quote(clash)} beside ${quote(byFolded.get(foldCase(clash)))} in ${to.url}: its disk ignores letter case. Copy to a case-sensitive one.`;
    throw new LakesinkError('UNSUPPORTED', message, { file: to.url });
  }
}

/** Lists only those folders of the target that the source also has, because the target may be huge. Returns their entries. */
async function checkFileFolderClashes({ to, tree }: FolderCopy): Promise<Entry[]> {
  const isShared = (entry: Entry): boolean => tree.has(treeKey(to, entry));
  const levels = await listLevels(to, (entry) => entry.isFolder && !entry.isLink && isShared(entry));

  for (const entry of levels.flat()) {
    const otherKind = { ...entry, isFolder: !entry.isFolder };
    const isInTheWay = isShared(entry) ? entry.isFolder && entry.isLink : isShared(otherKind);
    if (!isInTheWay) continue;
    const { url } = childOf(to, treeKey(to, entry));
    const reason = 'a copy puts no folder onto a file or a link, and no file onto a folder';
    throw alreadyExists(url, `${url} is in the way: ${reason}. Remove it first.`);
  }
  return levels.flat();
}

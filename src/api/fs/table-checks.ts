// The refusals that keep `fs` from mixing two tables, or from taking one apart.

import { mapInParallel } from '../../core/async.ts';
import { LakesinkError } from '../../core/error.ts';
import { childOf, folderOf, type Location, listAll } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { joinPath, nameOf, parentOf, prefixOf, relativeTo } from '../../core/path.ts';
import type { Entry } from '../../core/storage.ts';
import { isVisibleFile } from '../../files/names.ts';
import { visibleFrom } from '../../files/nesting.ts';
import type { FoundTable, Log } from '../../files/table-kind.ts';
import {
  DELTA,
  findTables,
  inTablesOf,
  isCommit,
  isOfVersion,
  JOURNAL,
  logsIn,
  mayHoldLog,
} from '../../files/table-kind.ts';
import { copyPlaceholder, isPlaceholder } from './placeholder.ts';
import type { FolderCopy, Tree } from './tree.ts';
import { CONCURRENCY, haveSameBytes, holds, isFile, isTempFile, listTree, pathsAt } from './tree.ts';

function isBelow(folder: string, path: string): boolean {
  return path.startsWith(prefixOf(folder));
}

/** Whether readers of `folder` would list `path`. */
function isVisibleIn(folder: string, path: string): boolean {
  return isBelow(folder, path) && isVisibleFile(relativeTo(folder, path));
}

/** The nearest table that holds this file or folder, and whose log names its files. */
async function loggedTableAbove(location: Location): Promise<FoundTable | undefined> {
  return (await findTables(visibleFrom(location))).find(({ kind }) => kind !== JOURNAL);
}

/** Refuses to copy, move or remove a folder of a table whose log says which of the files in it are rows. */
export async function refusePartOfTable(folder: Location, paths: readonly string[]): Promise<void> {
  const isInOwnTable = inTablesOf(logsIn(paths));
  if (!paths.some((path) => isFile(path) && isVisibleIn(folder.path, path) && !isInOwnTable(path))) return;

  const table = await loggedTableAbove(folder);
  if (!table) return;
  throw invalidOption(
    `${folder.url} is part of the ${table.kind.table} ${table.root.url}, whose log says which files are rows. ` +
      'Nothing was changed. Name the whole table or a single file, or read and delete the rows through the table.',
    { file: folder.url },
  );
}

/** Refuses a source that holds a Delta table whose own copy or move has not finished. */
export async function refuseUnfinishedTables(from: Location, tree: Tree): Promise<void> {
  const logs = logsIn(pathsAt(from, tree)).filter(({ kind }) => kind === DELTA);
  const ends = new Set(logs.flatMap(({ commits }) => [...commits.slice(0, 1), ...commits.slice(-1)]));

  await mapInParallel(ends, CONCURRENCY, async (path) => {
    if (!(await isPlaceholder(from.storage, path))) return;
    const { url } = childOf(from, relativeTo(from.path, path));
    throw new LakesinkError(
      'CONFLICT',
      `${from.url} holds a Delta table whose own copy or move has not finished, so nothing was copied. ` +
        `${url} says what to do.`,
      { file: url },
    );
  });
}

/** A listing is not atomic, so the listed files of a table are known to be one version only if a second listing agrees. */
export async function checkTablesUnchanged(from: Location, tree: Tree): Promise<void> {
  const logs = logsIn(pathsAt(from, tree));
  if (logs.length === 0) return;

  const isInTable = inTablesOf(logs);
  const filesOf = (listed: Tree): string[] =>
    pathsAt(from, listed).filter((path) => isFile(path) && !isTempFile(path) && isInTable(path));

  const before = new Set(filesOf(tree));
  const after = filesOf(await listTree(from));
  if (after.length !== before.size || after.some((path) => !before.has(path))) {
    const message = `A dataset in ${from.url} changed while it was read, so nothing was copied. Try again.`;
    throw new LakesinkError('DATASET_CHANGED', message, { file: from.url, retryable: true });
  }
}

/**
 * A table may only be copied to a folder with no data, or over an earlier copy whose files it still has.
 * Returns the commits that the target has already, and that the copy must leave alone.
 */
export async function checkEarlierCopies({ from, to, tree }: FolderCopy): Promise<Set<string>> {
  const paths = new Set(pathsAt(to, tree));
  const logs = logsIn(paths);
  const interrupted = await interruptedCopies(from, to, logs);
  const placeholders = new Set(interrupted.map((log) => copyPlaceholder(log, from).path));

  // A copy of only a log has its table's root above the target.
  const folders = new Set(logs.map(({ root }) => (isBelow(to.path, root) ? root : to.path)));
  const shared = new Set<string>();
  for (const folder of folders) {
    for await (const page of to.storage.list(folder, { recursive: true })) {
      for (const { path, isFolder } of page) {
        const isSource = from.storage === to.storage && isBelow(from.path, path);
        if (isFolder || isSource || placeholders.has(path)) continue;

        if (paths.has(path)) {
          if (isCommit(path)) shared.add(path);
        } else if (isVisibleIn(folder, path) || isOfVersion(path)) {
          throw wouldMix(from, to, `it lacks ${childOf(to, relativeTo(to.path, path)).url}`);
        }
      }
    }
  }

  const records = new Set(logs.filter(({ kind }) => kind === JOURNAL).flatMap(({ commits }) => commits));
  await mapInParallel([...shared], CONCURRENCY, async (path) => {
    // An interrupted copy onto a plain dataset leaves a placeholder where a record belongs.
    if (records.has(path) && (await isPlaceholder(to.storage, path))) shared.delete(path);
    else await checkSameCommit(from, to, relativeTo(to.path, path));
  });
  for (const path of interrupted.flatMap(({ commits }) => commits)) shared.delete(path);
  return shared;
}

/** The Delta logs that an earlier run of this copy has begun at the target, and not finished. */
async function interruptedCopies(
  from: Location,
  { storage }: Location,
  logs: readonly Log[],
): Promise<Log[]> {
  const found = await mapInParallel(logs, CONCURRENCY, async (log) => {
    const { path, bytes } = copyPlaceholder(log, from);
    const isBegun = log.kind === DELTA && (await storage.stat(path))?.size === bytes.length;
    return isBegun && (await holds({ storage, path }, bytes)) ? [log] : [];
  });
  return found.flat();
}

async function checkSameCommit(from: Location, to: Location, name: string): Promise<void> {
  const target = childOf(to, name);
  if (await haveSameBytes(childOf(from, name), target)) return;
  throw wouldMix(from, to, `${target.url} is another commit than the source's`);
}

function wouldMix(from: Location, to: Location, reason: string): LakesinkError {
  return new LakesinkError(
    'UNSAFE_OVERWRITE',
    `Copying ${from.url} would mix two datasets, or two versions of one: ${reason}. ` +
      'Copy to a new folder, or write the rows to the dataset that is there.',
    { file: to.url },
  );
}

/**
 * Refuses to put a table inside another, or files inside a table whose log would not name them.
 * `entries` are those of the target's folders that the source has too.
 */
export async function checkTablesAround({ to, tree }: FolderCopy, entries: readonly Entry[]): Promise<void> {
  const paths = pathsAt(to, tree);
  const copied = logsIn(paths).map(({ root }) => root);
  const logFolders = entries.filter(({ path, isFolder }) => isFolder && mayHoldLog(nameOf(path)));
  const inside = [...new Set(logFolders.map(({ path }) => parentOf(path)))];
  const roots = [...visibleFrom(to), ...inside.map((path) => childOf(to, relativeTo(to.path, path)))];

  for (const table of await findTables(roots.filter(({ path }) => !copied.includes(path)))) {
    const isVisible = (path: string): boolean => isVisibleIn(table.root.path, path);
    if (copied.some(isVisible)) {
      throw new LakesinkError(
        'UNSAFE_OVERWRITE',
        `The copy would put a dataset inside the ${table.kind.table} ${table.root.url}, and datasets cannot nest. ` +
          'Nothing was changed. Copy to a folder beside it.',
        { file: to.url },
      );
    }
    if (table.kind !== JOURNAL && paths.filter(isFile).some(isVisible)) throw notInLog(table, to);
  }
}

function notInLog({ kind, root }: FoundTable, to: Location): LakesinkError {
  return new LakesinkError(
    'UNSAFE_OVERWRITE',
    `${root.url} is a table whose log says which files are rows (${kind.folder}), so it would ignore new files, and ` +
      'its vacuum could delete them. Nothing was changed. Write the rows to the table, or choose another folder.',
    { file: to.url },
  );
}

/** A move, unlike a copy, would leave the only instance of the file where a vacuum may delete it. */
export async function refuseMoveIntoTable(to: Location): Promise<void> {
  const table = await loggedTableAbove(to);
  if (table) throw notInLog(table, to);
}

/** Copying one file may restore a file that a table has lost. It may not change a table's file, or add another table's commit. */
export async function checkFileIntoTable(from: Location, to: Location): Promise<void> {
  if (isCommit(to.path)) await checkSameHistory(from, to);
  if (!(await to.storage.stat(to.path))) return;

  const isInTable = isOfVersion(to.path) || (await loggedTableAbove(to)) !== undefined;
  if (!isInTable || (await haveSameBytes(from, to))) return;
  throw new LakesinkError(
    'UNSAFE_OVERWRITE',
    `${to.url} is a file of a table, which must never change, and ${from.url} differs from it. ` +
      'If it is damaged, remove it first.',
    { file: to.url },
  );
}

/** Compares the last commit before `to` that the two folders both have. */
async function checkSameHistory(from: Location, to: Location): Promise<void> {
  const [source, target] = [folderOf(from), folderOf(to)];
  const inSource = new Set((await listAll(source)).map(({ path }) => joinPath(target.path, nameOf(path))));
  const inBoth = (await listAll(target)).map(({ path }) => path).filter((path) => inSource.has(path));

  const [{ commits }] = logsIn(new Set([...inBoth, to.path]));
  const previous = commits[commits.indexOf(to.path) - 1];
  if (previous !== undefined) await checkSameCommit(source, target, nameOf(previous));
}

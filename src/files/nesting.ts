// The refusals that keep a table's files from being taken for plain ones, and one table from being made inside another.

import { mapInParallel } from '../core/async.ts';
import { type ErrorCode, hasCode, LakesinkError, quote } from '../core/error.ts';
import { childOf, folderOf, type Location, listAll, unlessDenied } from '../core/location.ts';
import { nameOf, relativeTo } from '../core/path.ts';
import { withoutLinks } from '../locate/stores.ts';
import { parseFolderName } from '../partition/hive-names.ts';
import { isHidden, isNamedByEngine, OWN_FOLDER, successPath } from './names.ts';
import { DELTA, FOREIGN, findTable, findTables, ICEBERG, JOURNAL, type TableKind } from './table-kind.ts';

/** The kinds whose log is a hidden folder beside the data, and says which files are rows. */
export const HIDDEN_LOGS: readonly TableKind[] = [DELTA, ...FOREIGN];

/** A folder was taken for a plain one, and is a table whose log says which files are rows, or is part of one. */
export class TableLogError extends LakesinkError {
  constructor(code: ErrorCode, url: string, kind: TableKind) {
    const advice =
      kind === DELTA
        ? "Open it by exactly that URL, with format 'delta', and choose partitions with where. Or use another folder."
        : 'Use an engine that follows that log, or another folder.';
    const article = kind === ICEBERG ? 'an' : 'a';
    super(
      code,
      `${url} holds ${kind.folder}, so it is ${article} ${kind.table}, whose files are not simply its rows. ${advice}`,
    );
  }
}

/** The folders of which this one could be a partition, nearest first. */
export function partitionParents(folder: Location): Location[] {
  if (!parseFolderName(nameOf(folder.path))) return [];
  const parent = folderOf(folder);
  return [parent, ...partitionParents(parent)];
}

/** The folders above this one whose readers would list it, nearest first. They skip a hidden folder. */
export function visibleFrom(folder: Location): Location[] {
  if (folder.path === '' || isHidden(nameOf(folder.path))) return [];
  const parent = folderOf(folder);
  return [parent, ...visibleFrom(parent)];
}

/** Throws if one of these folders is the root of a table of one of these kinds. */
export async function refuseTables(
  folders: readonly Location[],
  kinds: readonly TableKind[],
  code: ErrorCode,
): Promise<void> {
  const [table] = await findTables(folders, kinds);
  if (table) throw new TableLogError(code, table.root.url, table.kind);
}

/** Throws if the folder is an Iceberg table's `data`, or one of the partitions in that. */
export function refuseIcebergData(folder: Location, code: ErrorCode): Promise<void> {
  const top = partitionParents(folder).at(-1) ?? folder;
  return refuseTables(nameOf(top.path) === 'data' ? [folderOf(top)] : [], [ICEBERG], code);
}

/** Throws if a folder lies in a Delta table, or links into one. Delta lets a writer keep its files in any subfolders. */
export function refuseInsideDelta(folders: readonly Location[]): Promise<void> {
  const above = [...folders, ...folders.map(withoutLinks)].flatMap(visibleFrom);
  const byUrl = new Map(above.map((folder) => [folder.storage.url(folder.path), folder]));
  return refuseTables([...byUrl.values()], [DELTA], 'INVALID_OPTION');
}

/**
 * The dataset of which this folder is a partition: the nearest folder with a journal above its `name=value` folders,
 * or else itself.
 */
export async function findRoot(folder: Location): Promise<Location> {
  const parents = partitionParents(folder);
  if (parents.length === 0 || (await findTable(folder, [JOURNAL]))) return folder;
  return (await findTables(parents, [JOURNAL]))[0]?.root ?? folder;
}

/**
 * Throws if the credentials may not list the journal of a dataset above this folder. Call it when `findRoot` found no
 * journal for files that lakesink wrote, because `findRoot` takes a denied look-up for a missing journal.
 */
export async function refuseIfJournalIsDenied(folder: Location): Promise<void> {
  for (const parent of partitionParents(folder)) {
    await findTable(parent, [JOURNAL]).catch((cause: unknown) => {
      if (!hasCode(cause, 'ACCESS_DENIED')) throw cause;
      throw new LakesinkError(
        'ACCESS_DENIED',
        `${folder.url} looks like a partition of a dataset, whose journal says which files are committed, and ` +
          `${childOf(parent, JOURNAL.folder).url} cannot be listed. Allow listing and reading the dataset's ` +
          `${OWN_FOLDER}. Or set files to '**', which reads every file, committed or not.`,
        { cause, suggestions: [{ option: 'files', values: ['**'] }] },
      );
    });
  }
}

/**
 * Throws if a folder that is about to become a dataset lies inside another one, or holds one. The inner files would be
 * read as the outer dataset's rows, or make it unreadable, and the two would not wait for each other's commits.
 */
export async function refuseNesting(folder: Location, signal: AbortSignal | undefined): Promise<void> {
  const outer = visibleFrom(folder);
  await mapInParallel(outer, outer.length || 1, (above) => unlessDenied(refuseInside(folder, above)));

  // An inner dataset needs a visible subfolder. Without one, this avoids listing a job's thousands of temp files.
  const entries = await listAll(folder);
  if (!entries.some(({ path, isFolder }) => isFolder && !isHidden(nameOf(path)))) return;
  await refuseTables([folder], [ICEBERG], 'UNSAFE_OVERWRITE');

  for await (const page of folder.storage.list(folder.path, { recursive: true })) {
    signal?.throwIfAborted();
    const inner = page.map(({ path }) => datasetHolding(relativeTo(folder.path, path))).find(Boolean);
    if (inner === undefined) continue;
    throw new LakesinkError(
      'UNSAFE_OVERWRITE',
      `${folder.url} holds the dataset ${quote(`${inner}/`)}, and datasets cannot nest. Nothing was changed. ` +
        'Write to a folder beside it.',
    );
  }
}

async function refuseInside(folder: Location, above: Location): Promise<void> {
  const table = await findTable(above);
  if (table && table.kind !== JOURNAL) throw new TableLogError('UNSAFE_OVERWRITE', above.url, table.kind);
  const isPartition = partitionParents(folder).some(({ path }) => path === above.path);
  if (!table && !(await isEngineOutput(above, isPartition))) return;

  const message = isPartition
    ? `${folder.url} is a partition folder of the dataset ${above.url}. Write to that dataset: the mode ` +
      "'append' adds rows, while 'overwritePartitions' and replaceWhere delete a partition's old rows."
    : `${folder.url} lies inside the dataset ${above.url}, which could then no longer be read. ` +
      'Write to a folder beside it.';
  throw new LakesinkError('UNSAFE_OVERWRITE', message);
}

/** A stray `_SUCCESS` far above must not block every write below it, so there must be data beside it. */
async function isEngineOutput(folder: Location, hasPartition: boolean): Promise<boolean> {
  if (!(await folder.storage.stat(successPath(folder)))) return false;
  if (hasPartition) return true;
  return (await listAll(folder)).some(({ path, isFolder }) =>
    isFolder ? parseFolderName(nameOf(path)) : isNamedByEngine(nameOf(path)),
  );
}

/** The subfolder whose own `_lakesink` this path lies in, unless readers skip that subfolder. */
function datasetHolding(path: string): string | undefined {
  const names = path.split('/');
  const depth = names.findIndex(isHidden);
  return depth > 0 && names[depth] === OWN_FOLDER ? names.slice(0, depth).join('/') : undefined;
}

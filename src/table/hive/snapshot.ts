import type { Location } from '../../core/location.ts';
import { relativeTo } from '../../core/path.ts';
import type { BranchFilter, PartitionFolder } from '../../partition/hive-names.ts';
import type { Definition } from '../metadata.ts';
import { loadDefinition } from '../metadata.ts';
import { selectedBy } from './changes.ts';
import { type DataFile, listDataFiles, partitionFolders } from './data-files.ts';
import { type Head, Journal } from './journal.ts';
import { findRoot, isFolder, refuseTableLogAbove } from './root.ts';
import { datasetChanged, View, withRestarts } from './view.ts';

/** The files of exactly one committed version. */
export interface Snapshot {
  /** The folder with the journal, at or above the one asked for. With no journal, that folder itself. */
  readonly root: Location;
  /** From the root down to the folder asked for. */
  readonly above: PartitionFolder[];
  readonly definition: Definition | undefined;
  /** Sorted by path. */
  readonly files: DataFile[];
  /** False for a missing folder, a lone file, and a folder whose only jobs never committed. */
  readonly exists: boolean;
  readonly version: number;
}

export interface SnapshotOptions {
  /** Chooses the branches to list. It is asked again if the listing starts again. */
  readonly filter?: (definition: Definition | undefined) => BranchFilter | undefined;
  readonly signal?: AbortSignal;
}

/** Lists a dataset, or one of its partition folders. It writes nothing, and waits for no writer. */
export function takeSnapshot(folder: Location, options: SnapshotOptions = {}): Promise<Snapshot> {
  return withRestarts(options.signal, () => attempt(folder, options));
}

/** The stored definition of the dataset that a folder belongs to, without listing any data. */
export async function findDefinition(folder: Location): Promise<Definition | undefined> {
  const head = await new Journal(await findRoot(folder)).head();
  return loadDefinition(head.definition);
}

async function attempt(folder: Location, { filter, signal }: SnapshotOptions): Promise<Snapshot> {
  signal?.throwIfAborted();
  await refuseTableLogAbove(folder, 'INVALID_OPTION');
  const root = await findRoot(folder);
  const from = root === folder ? '' : relativeTo(root.path, folder.path);

  const journal = new Journal(root);
  const head = await journal.head();
  const definition = loadDefinition(head.definition);

  const branches = filter?.(definition);
  // With no stored columns, a filter only guesses at the types of the folders.
  const matches = selectedBy(definition?.columns.length ? branches : undefined);
  const view = new View(journal, head, (changed) => overlap(changed, from) && matches(changed));
  const listing = await view.watch(() => listDataFiles(root, { from, filter: branches, signal }));
  const files = listing.files.filter(view.shows);

  // The first job of a dataset above this folder may have begun meanwhile.
  if (head.number === 0 && (await findRoot(folder)).path !== root.path) throw datasetChanged(folder.url);

  return {
    root,
    above: partitionFolders(from),
    definition,
    files,
    exists: files.length > 0 || (await existsAnyway(folder, journal, head)),
    version: head.version,
  };
}

/** Whether one of two folders is the other, or lies in it. */
function overlap(a: string, b: string): boolean {
  return a === '' || b === '' || `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`);
}

async function existsAnyway(folder: Location, journal: Journal, head: Head): Promise<boolean> {
  if (head.definition && folder.path === journal.root.path) return true;
  if (head.number > 0 && !head.definition && !(await new View(journal, head).hasData())) return false;
  return isFolder(folder);
}

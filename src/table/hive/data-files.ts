import { mapInParallel } from '../../core/async.ts';
import { childOf, type Location } from '../../core/location.ts';
import { joinPath, nameOf, parentOf, relativeTo } from '../../core/path.ts';
import type { Entry } from '../../core/storage.ts';
import { type BranchFilter, type PartitionFolder, parseFolderName } from '../../partition/hive-names.ts';
import { isUncommitted, replacedFiles } from './databricks.ts';
import { isHidden, TABLE_LOGS, tableLogError } from './names.ts';

export interface DataFile {
  /** Relative to the dataset's root. */
  readonly path: string;
  readonly size: number;
  /** The `name=value` folders on its path, outermost first. */
  readonly folders: PartitionFolder[];
}

export interface Listing {
  /** Sorted by path. */
  readonly files: DataFile[];
  /** The hidden files and folders that were met, relative to the root, without what is below them. */
  readonly hidden: ReadonlySet<string>;
  /** The folders that are symbolic links, relative to the root. */
  readonly links: readonly string[];
}

export interface ListOptions {
  /** The folder to list, relative to the root. */
  readonly from?: string;
  readonly filter?: BranchFilter;
  readonly signal?: AbortSignal;
  readonly onPage?: () => void;
}

const FOLDERS_AT_ONCE = 32;

/** Lists whatever is there, committed or not. With a filter, only the branches that it accepts are listed. */
export async function listDataFiles(root: Location, options: ListOptions = {}): Promise<Listing> {
  const { from = '', filter } = options;
  const entries = filter
    ? await listBranches(root, from, filter, options)
    : await listFolder(root, from, true, options);
  const listing = sortOut(root, from, entries);
  const paths = listing.files.map(({ path }) => path);
  const replaced = await replacedFiles(root, paths, listing.hidden);
  return { ...listing, files: listing.files.filter(({ path }) => !replaced.has(path)) };
}

/** Lists no further than the first data file that is `wanted`. */
export async function findDataFile(
  root: Location,
  wanted: (file: DataFile) => boolean,
): Promise<DataFile | undefined> {
  for await (const page of root.storage.list(root.path, { recursive: true })) {
    const found = sortOut(root, '', page).files.find(wanted);
    if (found) return found;
  }
  return undefined;
}

/** The `name=value` folders in a folder's path. */
export function partitionFolders(folder: string): PartitionFolder[] {
  return folder.split('/').flatMap((name) => parseFolderName(name) ?? []);
}

async function listFolder(
  root: Location,
  folder: string,
  recursive: boolean,
  { signal, onPage }: ListOptions,
): Promise<Entry[]> {
  const pages: (readonly Entry[])[] = [];
  signal?.throwIfAborted();
  for await (const page of root.storage.list(joinPath(root.path, folder), { recursive })) {
    signal?.throwIfAborted();
    pages.push(page);
    onPage?.();
  }
  return pages.flat();
}

async function listBranches(
  root: Location,
  from: string,
  filter: BranchFilter,
  options: ListOptions,
): Promise<Entry[]> {
  const accepts = (folder: string): boolean =>
    partitionFolders(folder).every((_, depth, folders) => filter(folders.slice(0, depth + 1)));

  const levels: Entry[][] = [];
  let branches = [from].filter(accepts);
  while (branches.length > 0) {
    const listed = await mapInParallel(branches, FOLDERS_AT_ONCE, (branch) =>
      listFolder(root, branch, false, options),
    );
    const level = listed.flat();
    levels.push(level);
    branches = level
      .filter((entry) => entry.isFolder && !isHidden(nameOf(entry.path)))
      .map((entry) => relativeTo(root.path, entry.path))
      .filter(accepts);
  }
  return levels.flat();
}

function sortOut(root: Location, from: string, entries: readonly Entry[]): Listing {
  const files: DataFile[] = [];
  const hidden = new Set<string>();
  const links: string[] = [];

  for (const entry of entries) {
    const path = relativeTo(root.path, entry.path);
    const names = relativeTo(from, path).split('/');
    const depth = names.findIndex(isHidden);
    if (depth >= 0) hidden.add(joinPath(from, ...names.slice(0, depth + 1)));
    else if (!entry.isFolder)
      files.push({ path, size: entry.size, folders: partitionFolders(parentOf(path)) });
    else if (entry.isLink) links.push(path);
  }

  for (const path of hidden) {
    if (TABLE_LOGS.has(nameOf(path))) {
      throw tableLogError('INVALID_OPTION', childOf(root, parentOf(path)).url, nameOf(path));
    }
  }

  const committed = files.filter((file) => !isUncommitted(file.path, hidden));
  return { files: committed.sort((a, b) => (a.path < b.path ? -1 : 1)), hidden, links };
}

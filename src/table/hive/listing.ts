import { mapInParallel } from '../../core/async.ts';
import { type ErrorCode, LakesinkError, quoteAll } from '../../core/error.ts';
import { childOf, type Location } from '../../core/location.ts';
import { joinPath, nameOf, parentOf, relativeTo } from '../../core/path.ts';
import type { Entry } from '../../core/storage.ts';
import { isUncommitted, replacedFiles } from '../../files/databricks-commits.ts';
import { isFolderMarker, isHidden, parsePartName, writerByName } from '../../files/names.ts';
import { HIDDEN_LOGS, TableLogError } from '../../files/nesting.ts';
import type { DataFile } from '../../files/scan-plan.ts';
import { type PartitionFolder, parseFolders, valuesOfFolders } from '../../partition/hive-names.ts';

/** A data file as a listing finds it. */
export interface ListedFile extends DataFile {
  /** The `name=value` folders on its path, outermost first. */
  readonly folders: PartitionFolder[];
}

/** Whether to enter a branch, given its folders from the root down. It must accept every prefix of one that it accepts. */
export type BranchFilter = (folders: readonly PartitionFolder[]) => boolean;

export interface Listing {
  /** Sorted by path. */
  readonly files: ListedFile[];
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

export const FOLDERS_AT_ONCE = 32;

/** Lists whatever is there, committed or not. With a filter, only the branches that it accepts are listed. */
export async function listDataFiles(root: Location, options: ListOptions = {}): Promise<Listing> {
  const { from = '', filter } = options;
  const entries = filter
    ? await listBranches(root, from, filter, options)
    : await listFolder(root, from, true, options);
  const listing = classify(root, from, entries);
  const paths = listing.files.map(({ path }) => path);
  const replaced = await replacedFiles(root, paths, listing.hidden);
  return { ...listing, files: listing.files.filter(({ path }) => !replaced.has(path)) };
}

/** Lists no further than the first data file that is `wanted`. */
export async function findDataFile(
  root: Location,
  wanted: (file: ListedFile) => boolean,
): Promise<ListedFile | undefined> {
  for await (const page of root.storage.list(root.path, { recursive: true })) {
    const found = classify(root, '', page).files.find(wanted);
    if (found) return found;
  }
  return undefined;
}

/** This is the one place where a file's partition, bucket and writer are parsed from its path. */
export function listedFile(path: string, size: number): ListedFile {
  const folders = parseFolders(parentOf(path));
  const name = nameOf(path);
  const partition = valuesOfFolders(folders);
  return { path, size, folders, partition, bucket: parsePartName(name)?.bucket, writer: writerByName(name) };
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
    parseFolders(folder).every((_, depth, folders) => filter(folders.slice(0, depth + 1)));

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

function classify(root: Location, from: string, entries: readonly Entry[]): Listing {
  const files: ListedFile[] = [];
  const hidden = new Set<string>();
  const links: string[] = [];

  for (const entry of entries) {
    const path = relativeTo(root.path, entry.path);
    const names = relativeTo(from, path).split('/');
    const depth = names.findIndex(isHidden);
    if (depth >= 0) hidden.add(joinPath(from, ...names.slice(0, depth + 1)));
    else if (!entry.isFolder && !isFolderMarker(path)) files.push(listedFile(path, entry.size));
    else if (entry.isFolder && entry.isLink) links.push(path);
  }

  for (const path of hidden) {
    const kind = HIDDEN_LOGS.find(({ folder }) => folder === nameOf(path));
    if (kind) throw new TableLogError('INVALID_OPTION', childOf(root, parentOf(path)).url, kind);
  }

  const committed = files.filter((file) => !isUncommitted(file.path, hidden));
  return { files: committed.sort((a, b) => (a.path < b.path ? -1 : 1)), hidden, links };
}

/** Every file must lie in exactly these `name=value` folders, and in no other kind. */
export function checkFolders(
  root: Location,
  files: readonly ListedFile[],
  columns: readonly { name: string }[],
  code: ErrorCode,
): void {
  const names = columns.map(({ name }) => name);
  const stray = files.find(
    ({ path, folders }) =>
      path.split('/').length !== names.length + 1 ||
      names.some((name, depth) => folders[depth]?.name !== name),
  );
  if (!stray) return;

  const layout = names.length === 0 ? 'has no partition folders' : `is partitioned by ${quoteAll(names)}`;
  throw new LakesinkError(
    code,
    `${root.url} ${layout}, and ${childOf(root, stray.path).url} does not follow that layout. ` +
      "Read a folder further down, move the file away, or start its name with '_' to hide it. " +
      "To read plain files in any folders, set files to a pattern, such as '**/*.json'.",
    { file: childOf(root, stray.path).url, suggestions: [{ option: 'files' }] },
  );
}

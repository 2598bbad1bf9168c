// Lists the files that a pattern, or a list of inputs, selects.

import { mapInParallel } from '../core/async.ts';
import { childOf, folderOf, type Location } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { joinPath, nameOf, parentOf, relativeTo } from '../core/path.ts';
import type { Entry } from '../core/storage.ts';
import { isUncommitted, replacedFiles } from './databricks-commits.ts';
import { compileGlob, type Glob } from './glob.ts';
import { isHidden } from './names.ts';
import {
  HIDDEN_LOGS,
  partitionParents,
  refuseInsideDelta,
  refuseTables,
  TableLogError,
  visibleFrom,
} from './nesting.ts';
import { notFound } from './open-file.ts';
import { findTables, ICEBERG, JOURNAL, mayHoldLog } from './table-kind.ts';

const FOLDERS_AT_ONCE = 32;

/** Past this many subfolders, one recursive listing is likely to take fewer requests than one listing for each. */
const MANY_FOLDERS = 8;

/** A file or a folder, or with `pattern` some of the files below a folder. `path` is literal, and relative to a URL. */
export interface FileSelection {
  readonly path: string;
  readonly pattern?: string;
}

/** The selected files, each once and sorted, with paths relative to `root`. */
export async function findFiles(
  root: Location,
  selections: readonly FileSelection[],
  signal?: AbortSignal,
): Promise<Entry[]> {
  const search = new FileSearch(root, signal);
  await mapInParallel(selections, FOLDERS_AT_ONCE, (selection) => search.add(selection));
  return search.finish();
}

class FileSearch {
  readonly #root: Location;
  readonly #signal: AbortSignal | undefined;
  /** The files that were selected. Here and in the next two fields, paths start at the store's root. */
  readonly #files = new Map<string, Entry>();
  /** The hidden files and folders that the listings showed, which reveal tables and Databricks' transactions. */
  readonly #hidden = new Set<string>();
  /** The folders at which a search began. No listing has shown what lies above them. */
  readonly #starts = new Map<string, Location>();

  constructor(root: Location, signal: AbortSignal | undefined) {
    this.#root = root;
    this.#signal = signal;
  }

  async add({ path, pattern }: FileSelection): Promise<void> {
    const place = childOf(this.#root, path);
    if (pattern !== undefined) return this.#walk(place.path, compileGlob(pattern), path);

    const entry = await place.storage.stat(place.path);
    if (!entry) throw notFound(place, 'folder or file');
    if (entry.isFolder) return this.#walk(place.path, compileGlob('**'), path);
    this.#files.set(place.path, { ...entry, path: place.path });
    this.#starts.set(parentOf(place.path), folderOf(place));
  }

  async finish(): Promise<Entry[]> {
    await this.#refuseTables();
    const paths = [...this.#files.keys()].filter((path) => !isUncommitted(path, this.#hidden)).sort();
    const replaced = await replacedFiles({ ...this.#root, path: '' }, paths, this.#hidden);
    return paths
      .filter((path) => !replaced.has(path))
      .map((path) => ({ ...(this.#files.get(path) as Entry), path: relativeTo(this.#root.path, path) }));
  }

  /** `top` is the folder that the pattern is relative to, and `below` its path from the root. */
  async #walk(top: string, glob: Glob, below: string): Promise<void> {
    const start = childOf(this.#root, joinPath(below, glob.base));
    this.#starts.set(start.path, start);
    const reaches = (folder: string): boolean => glob.reaches(relativeTo(top, folder));

    const visit = async (folder: string): Promise<string[]> => {
      const entries = await this.#list(folder);
      this.#take(top, glob, entries);
      const subfolders = entries.filter(({ path, isFolder }) => isFolder && !isHidden(nameOf(path)));
      const next = entries.filter(({ path, isFolder }) => isFolder && reaches(path)).map(({ path }) => path);
      if (next.length <= MANY_FOLDERS || !subfolders.every(({ path }) => reaches(path))) return next;
      return (await this.#takeTree(top, glob, folder)) ? [] : next;
    };

    let folders = [start.path];
    while (folders.length > 0) folders = (await mapInParallel(folders, FOLDERS_AT_ONCE, visit)).flat();
  }

  async #list(folder: string): Promise<Entry[]> {
    const pages: (readonly Entry[])[] = [];
    for await (const page of this.#root.storage.list(folder)) {
      this.#signal?.throwIfAborted();
      pages.push(page);
    }
    return pages.flat();
  }

  /**
   * Takes the matches from one recursive listing of a folder. It stops and returns `false` at the first page on which
   * most entries lie in folders that the pattern cannot match, since listing folder by folder is then cheaper.
   */
  async #takeTree(top: string, glob: Glob, folder: string): Promise<boolean> {
    for await (const page of this.#root.storage.list(folder, { recursive: true })) {
      this.#signal?.throwIfAborted();
      this.#take(top, glob, page);
      const beyond = page.filter(
        ({ path }) => parentOf(path) !== top && !glob.reaches(relativeTo(top, parentOf(path))),
      );
      if (beyond.length > page.length / 2) return false;
    }
    return true;
  }

  #take(top: string, glob: Glob, entries: readonly Entry[]): void {
    for (const entry of entries) {
      const path = relativeTo(top, entry.path);
      if (!entry.isFolder && glob.matches(path)) this.#files.set(entry.path, entry);

      const names = path.split('/');
      for (const [depth, name] of names.entries())
        if (isHidden(name)) this.#hidden.add(joinPath(top, ...names.slice(0, depth + 1)));
    }
  }

  /**
   * Throws if a selected file lies in a table. A table's folder also holds files that are not committed or were
   * replaced, and a compaction moves its rows to new files, so reading its files would double rows.
   */
  async #refuseTables(): Promise<void> {
    const { storage } = this.#root;
    const holders = new Set(['']);
    for (const path of this.#files.keys())
      for (let folder = parentOf(path); !holders.has(folder); folder = parentOf(folder)) holders.add(folder);

    const folderAt = (path: string): Location => ({ storage, path, url: storage.url(path) });
    const listed = [...this.#hidden].filter((path) => mayHoldLog(nameOf(path))).map(parentOf);
    const starts = [...this.#starts.values()].filter(({ path }) => this.#files.size > 0 && holders.has(path));
    const unlisted = starts.flatMap(possibleTables).map(({ path }) => path);
    const suspects = new Set([...listed.filter((path) => holders.has(path)), ...unlisted]);
    const besideData = [...holders].filter((path) => nameOf(path) === 'data').map(parentOf);

    await refuseTables(besideData.map(folderAt), [ICEBERG], 'INVALID_OPTION');
    const [table] = await findTables(Array.from(suspects, folderAt), [...HIDDEN_LOGS, JOURNAL]);
    if (!table) return refuseInsideDelta(starts);
    if (table.kind !== JOURNAL) throw new TableLogError('INVALID_OPTION', table.root.url, table.kind);
    throw invalidOption(
      `${table.root.url} is a dataset, whose files are not simply its rows: some may be uncommitted or replaced. ` +
        'Read it by exactly that URL, without files or newFilesOnly, or keep the pattern out of it.',
      { option: 'files' },
    );
  }
}

/** A table's files usually lie in its folder, below `name=value` folders, or below one folder with a random name. */
function possibleTables(folder: Location): Location[] {
  return [folder, ...visibleFrom(folder).slice(0, partitionParents(folder).length + 1)];
}

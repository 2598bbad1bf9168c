import { promises as fs, type Stats } from 'node:fs';
import { join } from 'node:path';
import { LakesinkError } from '../../src/core/error.ts';
import { joinPath, nameOf } from '../../src/core/path.ts';
import type { Entry, ListOptions } from '../../src/core/storage.ts';
import { ALL_PERMISSIONS, CONCURRENCY } from './disk.ts';
import { ignoreCodes, MISSING, rethrowAs } from './errors.ts';

const PAGE_SIZE = 1000;

/** A path in the store, and the same path as the operating system spells it. */
export interface DiskPath {
  readonly path: string;
  readonly file: string;
}

interface Folder extends DiskPath {
  /** The targets of the symbolic links that were followed to reach this folder, for detecting loops. */
  readonly links: readonly string[];
}

/** A symbolic link is described by its target. A broken link appears as an empty file, so that it is not skipped. */
export function entryAt(diskPath: DiskPath): Promise<Entry | undefined> {
  return inspect(diskPath).catch(ignoreCodes(MISSING)).catch(rethrowAs('read', diskPath.file));
}

async function inspect({ path, file }: DiskPath): Promise<Entry> {
  const own = await fs.lstat(file);
  if (!own.isSymbolicLink()) return toEntry(path, own);

  const target = await fs.stat(file).catch(ignoreCodes([...MISSING, 'ELOOP']));
  return { ...toEntry(path, target ?? own), size: target?.isFile() ? target.size : 0, isLink: true };
}

function toEntry(path: string, stats: Stats): Entry {
  const isFolder = stats.isDirectory();
  const size = isFolder ? 0 : stats.size;
  return { path, isFolder, size, modifiedAt: Math.floor(stats.mtimeMs), mode: stats.mode & ALL_PERMISSIONS };
}

export async function* listFolder(
  top: DiskPath,
  { recursive, startAfter = '' }: ListOptions,
): AsyncGenerator<readonly Entry[]> {
  const waiting: Folder[] = [{ ...top, links: [] }];

  while (waiting.length > 0) {
    const folders = waiting.splice(-CONCURRENCY);
    const children = (await Promise.all(folders.map((folder) => childrenOf(folder, startAfter)))).flat();

    for (let start = 0; start < children.length; start += PAGE_SIZE) {
      const page = children.slice(start, start + PAGE_SIZE);
      const entries = await Promise.all(page.map(listedEntry));

      for (const [index, entry] of entries.entries()) {
        if (recursive && entry?.isFolder)
          waiting.push(entry.isLink ? await follow(page[index]) : page[index]);
      }
      yield entries.filter((entry) => entry !== undefined);
    }
  }
}

async function childrenOf({ path, file, links }: Folder, startAfter: string): Promise<Folder[]> {
  const names = await fs.readdir(file).catch(ignoreCodes(MISSING)).catch(rethrowAs('list', file));
  return (names ?? [])
    .filter((name) => name > startAfter)
    .map((name) => ({ path: joinPath(path, name), file: join(file, name), links }));
}

/** An entry may be deleted after it was listed. A name that is not UTF-8 also looks missing, and is an error. */
async function listedEntry(diskPath: DiskPath): Promise<Entry | undefined> {
  const entry = await entryAt(diskPath);
  if (entry || !nameOf(diskPath.path).includes('\uFFFD')) return entry;
  throw new LakesinkError('STORAGE', `Cannot list ${diskPath.file}: its name is not UTF-8. Rename it.`, {
    file: diskPath.file,
  });
}

async function follow(link: Folder): Promise<Folder> {
  const target = await fs.realpath(link.file).catch(rethrowAs('list', link.file));
  if (link.links.includes(target)) {
    const message = `Cannot list ${link.file}: this link leads back to a folder above it.`;
    throw new LakesinkError('STORAGE', message, { file: link.file });
  }
  return { ...link, links: [...link.links, target] };
}

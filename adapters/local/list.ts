import { promises as fs, type Stats } from 'node:fs';
import { join } from 'node:path';
import { LakesinkError } from '../../src/core/error.ts';
import { joinPath, nameOf } from '../../src/core/path.ts';
import type { Entry } from '../../src/core/storage.ts';
import { CONCURRENCY } from './disk.ts';
import { failure, ignore, MISSING } from './errors.ts';
import { ALL_PERMISSIONS } from './permissions.ts';

const PAGE_SIZE = 1000;

/** A path in the store, and the disk's own name for it. */
export interface Place {
  readonly path: string;
  readonly file: string;
}

interface Folder extends Place {
  /** Where each link on the way down to this folder leads. */
  readonly links: readonly string[];
}

/** A symbolic link shows as what it leads to; a broken one as an empty file, so that it is never passed over. */
export function entryAt(place: Place): Promise<Entry | undefined> {
  return inspect(place).catch(ignore(MISSING)).catch(failure('read', place.file));
}

async function inspect({ path, file }: Place): Promise<Entry> {
  const own = await fs.lstat(file);
  if (!own.isSymbolicLink()) return toEntry(path, own);

  const target = await fs.stat(file).catch(ignore([...MISSING, 'ELOOP']));
  return { ...toEntry(path, target ?? own), size: target?.isFile() ? target.size : 0, isLink: true };
}

function toEntry(path: string, stats: Stats): Entry {
  const isFolder = stats.isDirectory();
  const size = isFolder ? 0 : stats.size;
  return { path, isFolder, size, modifiedAt: Math.floor(stats.mtimeMs), mode: stats.mode & ALL_PERMISSIONS };
}

export async function* listFolder(top: Place, recursive: boolean): AsyncGenerator<readonly Entry[]> {
  const waiting: Folder[] = [{ ...top, links: [] }];

  while (waiting.length > 0) {
    const children = (await Promise.all(waiting.splice(-CONCURRENCY).map(childrenOf))).flat();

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

async function childrenOf({ path, file, links }: Folder): Promise<Folder[]> {
  const names = await fs.readdir(file).catch(ignore(MISSING)).catch(failure('list', file));
  return (names ?? []).map((name) => ({ path: joinPath(path, name), file: join(file, name), links }));
}

/** An entry may vanish after its name was listed. One whose name Node could not decode only seems to. */
async function listedEntry(place: Place): Promise<Entry | undefined> {
  const entry = await entryAt(place);
  if (entry || !nameOf(place.path).includes('\uFFFD')) return entry;
  throw new LakesinkError('STORAGE', `Cannot list ${place.file}: its name is not UTF-8. Rename it.`);
}

async function follow(link: Folder): Promise<Folder> {
  const target = await fs.realpath(link.file).catch(failure('list', link.file));
  if (link.links.includes(target)) {
    throw new LakesinkError(
      'STORAGE',
      `Cannot list ${link.file}: this link leads back to a folder above it.`,
    );
  }
  return { ...link, links: [...link.links, target] };
}

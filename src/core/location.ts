import { hasCode } from './error.ts';
import { joinPath, nameOf, parentOf } from './path.ts';
import type { Entry, ListOptions, Storage } from './storage.ts';

/** A path in a store, with the URL by which the user knows it, which may go through a mount. */
export interface Location {
  readonly storage: Storage;
  readonly path: string;
  /** The URL to show. It holds no secret, and ends in `/` only at the root of a disk. */
  readonly url: string;
  /** For a table's folder: the other folders in which its log may name files. */
  readonly externalRoots?: readonly Location[];
}

export function childOf({ storage, path, url }: Location, relative: string): Location {
  const separator = url.endsWith('/') || relative === '' ? '' : '/';
  return { storage, path: joinPath(path, relative), url: url + separator + relative };
}

export function folderOf({ storage, path, url }: Location): Location {
  const parent = parentOf(path);
  const suffix = `/${nameOf(path)}`;
  const parentUrl =
    parent !== '' && url.endsWith(suffix) ? url.slice(0, -suffix.length) : storage.url(parent);
  return { storage, path: parent, url: parentUrl };
}

export async function listAll({ storage, path }: Location, options?: ListOptions): Promise<Entry[]> {
  const pages: (readonly Entry[])[] = [];
  for await (const page of storage.list(path, options)) pages.push(page);
  return pages.flat();
}

export async function concatenate(chunks: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const all: Uint8Array[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}

/**
 * Turns `ACCESS_DENIED` into `undefined`. Use it to look outside the user's own path, which the credentials may not
 * allow.
 */
export async function unlessDenied<Found>(lookUp: Promise<Found>): Promise<Found | undefined> {
  try {
    return await lookUp;
  } catch (error) {
    if (hasCode(error, 'ACCESS_DENIED')) return undefined;
    throw error;
  }
}

export async function isFolder({ storage, path }: Location): Promise<boolean> {
  return (await storage.stat(path))?.isFolder ?? false;
}

import type { BlobItem, BlobPrefix } from '@azure/storage-blob';
import { pathOfKey, prefixOf } from '../../src/core/path.ts';
import { type Entry, impliedFolder, type ListOptions } from '../../src/core/storage.ts';
import { ignoreFailures, RequestError } from '../remote/errors.ts';
import { type Container, isFolder, isListedFolder } from './client.ts';
import { checkReachable, isOneLake } from './names.ts';

export interface Page {
  readonly blobItems: readonly BlobItem[];
  readonly blobPrefixes?: readonly BlobPrefix[];
}

export interface PageOptions {
  readonly recursive?: boolean;
  /** The full path at which the listing starts. */
  readonly startFrom?: string;
  readonly pageSize?: number;
}

/** List Blobs works on both kinds of account, so reading needs neither `detectNamespace` nor the DFS endpoint. */
export async function* listPages(
  container: Container,
  prefix: string,
  { recursive, startFrom, pageSize = container.pageSize }: PageOptions = {},
): AsyncGenerator<Page> {
  checkReachable(prefix);
  let continuationToken: string | undefined;
  // Azure may return an empty page that is not the last.
  do {
    const start = continuationToken ? {} : { startFrom };
    const reply = await container
      .send(async (options) => {
        const query = { ...options, ...start, prefix, includeMetadata: true };
        const listing = recursive
          ? container.blobs.listBlobsFlat(query)
          : container.blobs.listBlobsByHierarchy('/', query);
        const { value } = await listing.byPage({ continuationToken, maxPageSize: pageSize }).next();
        return value as { segment: Page; continuationToken?: string };
      })
      .catch(ignoreFailures(...container.missingAt(prefix)));

    if (reply) yield reply.segment;
    continuationToken = reply?.continuationToken;
  } while (continuationToken);
}

/**
 * Azure's SDKs disagree on whether `startFrom` is a full path, and say that this kind of listing takes only one level.
 * So an account may refuse it, or start too late. Listings are sorted, so one has missed nothing if it begins with a
 * name that starts with `startFrom`, or with an earlier one. Any other is replaced by a listing of the whole folder.
 */
async function* pagesFrom(container: Container, prefix: string, startFrom: string): AsyncGenerator<Page> {
  const isEarlyEnough = ({ name }: { name: string }): boolean =>
    name < startFrom || name.startsWith(startFrom);
  let isTrusted = false;
  try {
    for await (const page of listPages(container, prefix, { startFrom })) {
      const items = [...page.blobItems, ...(page.blobPrefixes ?? [])];
      isTrusted ||= items.some(isEarlyEnough);
      if (isTrusted) yield page;
      else if (items.length > 0) break;
    }
  } catch (error) {
    if (isTrusted || !(error instanceof RequestError) || error.transient) throw error;
  }
  if (!isTrusted) yield* listPages(container, prefix);
}

export async function* list(
  container: Container,
  folder: string,
  { recursive, startAfter }: ListOptions,
): AsyncGenerator<Entry[]> {
  const prefix = prefixOf(folder);
  // OneLake answers a listing that has `startFrom` with no entries, unless the URL names its items by GUID.
  const pages =
    startAfter === undefined || isOneLake(container.address.host)
      ? listPages(container, prefix, { recursive })
      : pagesFrom(container, prefix, prefix + startAfter);

  // A folder may be listed as a prefix, as the blob `name` and as the blob `name/`, on different pages.
  const seenFolders = new Set([folder]);

  for await (const page of pages) {
    const entries: Entry[] = [];
    for (const entry of entriesOf(page, container.url(''))) {
      if (entry.isFolder && seenFolders.has(entry.path)) continue;
      if (entry.isFolder) seenFolders.add(entry.path);
      entries.push(entry);
    }
    if (entries.length > 0) yield entries;
  }
}

export async function stat(container: Container, path: string): Promise<Entry | undefined> {
  const blob = path === '' ? undefined : await container.head(path);
  if (blob) {
    const modifiedAt = blob.lastModified?.getTime() ?? 0;
    return { path, isFolder: isFolder(blob), size: blob.contentLength ?? 0, modifiedAt };
  }

  // On a flat account, a folder may exist only as a prefix of other names.
  const pages = listPages(container, prefixOf(path), { pageSize: 1 });
  for await (const { blobItems, blobPrefixes = [] } of pages) {
    const hasEntry = blobItems.length + blobPrefixes.length > 0;
    if (path === '' || hasEntry) return impliedFolder(path);
  }
  return undefined;
}

function entriesOf({ blobItems, blobPrefixes = [] }: Page, storeUrl: string): Entry[] {
  const blobs = blobItems.map((blob) => {
    const { name, properties } = blob;
    const isFolder = name.endsWith('/') || isListedFolder(blob);
    const size = isFolder ? 0 : (properties.contentLength ?? 0);
    return { path: pathOfKey(name, storeUrl), isFolder, size, modifiedAt: properties.lastModified.getTime() };
  });
  return [...blobs, ...blobPrefixes.map(({ name }) => impliedFolder(pathOfKey(name, storeUrl)))];
}

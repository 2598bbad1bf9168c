import { hasCode, LakesinkError } from '../core/error.ts';
import { childOf, type Location } from '../core/location.ts';
import type { ByteRange } from '../core/storage.ts';
import type { FileWriter, InputFile } from '../formats/format.ts';
import { BY_NAME, type ScanTasks } from './scan-plan.ts';

export function fileInMemory(url: string, bytes: Uint8Array): InputFile {
  async function* read(range?: ByteRange): AsyncIterable<Uint8Array> {
    yield bytes.subarray(range?.start, range?.end);
  }
  return { url, size: bytes.length, read };
}

/** The ETag that each file had when it was first read, by its path in the store. */
type Etags = Map<string, string>;

/**
 * A file that was listed with this size. Reading is `DATASET_CHANGED` if it has gone, has another size, or has another
 * ETag than at its first read.
 */
export function openFile(
  file: Location,
  size: number,
  writer?: FileWriter,
  etags: Etags = new Map(),
): InputFile {
  const input = openChecked(file, size, etags, (how, cause) => {
    const message = `${file.url} was ${how} after the read began. Drop any rows read so far, and read again.`;
    return new LakesinkError('DATASET_CHANGED', message, { retryable: true, cause, file: file.url });
  });
  return { ...input, writer };
}

/** A file that a table's log names with this size. Such files never change, so reading again would not help. */
export function openLoggedFile(file: Location, size: number): InputFile {
  return openChecked(file, size, undefined, (how, cause) => {
    if (how === 'removed') return loggedFileIsMissing(file.url, cause);
    const message = `${file.url} does not have the ${size} bytes that its table's log says. Restore it from a copy.`;
    return new LakesinkError('CORRUPT', message, { file: file.url });
  });
}

export function loggedFileIsMissing(url: string, cause: unknown): LakesinkError {
  return new LakesinkError(
    'NOT_FOUND',
    `The table's log names ${url}, which is missing. If a vacuum deleted it, read a later version. ` +
      'Otherwise restore the file from a copy.',
    { cause, file: url },
  );
}

/**
 * Turns a decoder's `INVALID_DATA` into `CORRUPT`, for a file of the table at `root`. A decoder does not know whose
 * file it reads.
 */
export function inTableFile(root: Pick<Location, 'url'>, error: unknown): unknown {
  // An error that advises a `schema` is about a sound value, for which the reader must choose a type.
  return hasCode(error, 'INVALID_DATA') && error.details.option !== 'schema'
    ? corruptFile(root, error)
    : error;
}

export function corruptFile(
  { url }: Pick<Location, 'url'>,
  { message, details }: LakesinkError,
): LakesinkError {
  const advice = `The file is part of ${url}, which is damaged until it is mended or restored from a copy.`;
  return new LakesinkError('CORRUPT', `${message} ${advice}`, { ...details, option: undefined });
}

function openChecked(
  { storage, path, url }: Location,
  size: number,
  etags: Etags | undefined,
  failure: (how: 'removed' | 'rewritten', cause?: unknown) => LakesinkError,
): InputFile {
  function checkEtag(etag: string): void {
    if ((etags?.get(path) ?? etag) !== etag) throw failure('rewritten');
    etags?.set(path, etag);
  }

  async function* read(range?: ByteRange): AsyncIterable<Uint8Array> {
    let missing = Math.max(0, Math.min(range?.end ?? size, size) - (range?.start ?? 0));
    try {
      for await (const chunk of storage.read(path, range, checkEtag)) {
        missing -= chunk.length;
        yield chunk;
      }
    } catch (error) {
      throw hasCode(error, 'NOT_FOUND') ? failure('removed', error) : error;
    }
    if (missing !== 0) throw failure('rewritten');
  }
  return { url, size, read };
}

/** Where the file with this `DataFile.path` is. */
export function locateFile(root: Location, path: string): Location {
  if (path.includes('://')) return inOtherStore(root, path);
  if (!path.startsWith('/')) return childOf(root, path);
  return { storage: root.storage, path: path.slice(1), url: root.storage.url(path.slice(1)) };
}

/** The URL of a location's store, ending in `/`. A `DataFile.path` in another store begins with it. */
export function storeUrl({ storage }: Location): string {
  return storage.url('').replace(/\/?$/, '/');
}

/** Finds the store among the table's external roots. Reading the log has already refused a URL that is in none of them. */
function inOtherStore({ externalRoots = [] }: Location, url: string): Location {
  const folder = externalRoots.find((found) => url.startsWith(storeUrl(found))) as Location;
  return { storage: folder.storage, path: url.slice(storeUrl(folder).length), url };
}

/** The tasks for files that a listing of `root` has found. All the tasks for one file read the same contents. */
export function listedTasks(root: Location): ScanTasks & { readonly root: Location } {
  const etags: Etags = new Map();
  return {
    root,
    matching: BY_NAME,
    taskFor: (file) => ({ file, input: openFile(childOf(root, file.path), file.size, file.writer, etags) }),
  };
}

export function notFound({ url }: Location, what = 'dataset'): LakesinkError {
  const message = `There is no ${what} at ${url}. Check the path.`;
  if (!/[*?[{]/.test(url)) return new LakesinkError('NOT_FOUND', message);
  const advice = 'A URL is literal: give the folder as the URL, and a pattern as files.';
  return new LakesinkError('NOT_FOUND', `${message} ${advice}`, { suggestions: [{ option: 'files' }] });
}

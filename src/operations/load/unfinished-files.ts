// Finds the landing files that their senders may still be writing. A line that is cut short can look like a whole one.

import { mapInParallel } from '../../core/async.ts';
import { childOf, concatenate, type Location } from '../../core/location.ts';
import type { SelectedFile } from '../../files/selection.ts';
import { formatByName } from '../../formats/extensions.ts';
import type { Reading } from '../../scan/source.ts';
import { isJsonObject } from '../../schema/json-values.ts';
import { HOUR } from '../../table/commit/store.ts';
import { isSameFingerprint, loadedFingerprint } from './fingerprint.ts';

const FILES_AT_ONCE = 16;

/** A file that has not changed for this long is taken to be whole. */
const QUIET_TIME = 60_000;

/** A store's clock may run ahead of ours. A time that is further ahead was set by hand, and says nothing. */
const MAX_CLOCK_SKEW = HOUR;

/** How much of a `.json` file is read to tell one document from JSON Lines. */
const FIRST_BYTES = 256 * 1024;

// These match bytes that are read as Latin-1, so they allow for a byte order mark and the zeros of UTF-16.
const BYTE_ORDER_MARK_AND_ZEROS = /^[\xef\xbb\xbf\xfe\xff]+|\0/g;
const ENDS_LINE = /[\n\r]\0?$/;

/** The URLs of the CSV and JSON Lines files that changed in the last minute and have no final line end. */
export function findUnfinished(
  root: Location,
  files: readonly SelectedFile[],
  { format: given, json }: Reading,
): Promise<string[]> {
  async function textOf({ path }: SelectedFile, start: number, end: number): Promise<string> {
    const bytes = await concatenate(root.storage.read(childOf(root, path).path, { start, end }));
    return bytes.toString('latin1');
  }

  return urlsWhere(files, async (file) => {
    const { path, size, modifiedAt } = file;
    const age = Date.now() - modifiedAt;
    if (age >= QUIET_TIME || age < -MAX_CLOCK_SKEW) return false;

    // Parquet, gzip and a JSON document fail to read if they are cut short.
    const format = given ?? formatByName(path);
    if (format === 'parquet' || /\.gz$/i.test(path) || json?.rows !== undefined) return false;
    if (ENDS_LINE.test(await textOf(file, Math.max(0, size - 2), size))) return false;
    if (format !== 'json' || /\.(?:jsonl|ndjson)$/i.test(path)) return true;
    return !isOneDocument(await textOf(file, 0, Math.min(size, FIRST_BYTES)));
  });
}

/** Whether the start of a file is that of an array, or is one whole object. */
function isOneDocument(start: string): boolean {
  const text = start.replace(BYTE_ORDER_MARK_AND_ZEROS, '').trimStart();
  return text.startsWith('[') || isJsonObject(text);
}

/** The URLs of the files whose size or time has changed since they were listed. One that has been moved away has not changed. */
export function findChanged(root: Location, files: readonly SelectedFile[]): Promise<string[]> {
  return urlsWhere(files, async (file) => {
    const now = await root.storage.stat(childOf(root, file.path).path);
    return now !== undefined && !isSameFingerprint(loadedFingerprint(now), loadedFingerprint(file));
  });
}

async function urlsWhere(
  files: readonly SelectedFile[],
  test: (file: SelectedFile) => Promise<boolean>,
): Promise<string[]> {
  const results = await mapInParallel(files, FILES_AT_ONCE, test);
  return files.filter((_, index) => results[index]).map(({ url }) => url);
}

// Finds, checks and reads the deletion vector of a data file.

import { crc32 } from 'node:zlib';
import { hasCode, LakesinkError, messageOf, quote } from '../../../core/error.ts';
import { concatenate, type Location } from '../../../core/location.ts';
import { joinPath } from '../../../core/path.ts';
import { locateFile, loggedFileIsMissing } from '../../../files/open-file.ts';
import type { Bitset, RowSet } from '../../../files/row-set.ts';
import type { DataFile } from '../../../files/scan-plan.ts';
import type { DeletionVector, FileAction } from '../log/actions.ts';
import { damaged } from '../log/damage.ts';
import { pathToLog, storedPath } from '../log/file-paths.ts';
import { inLog } from '../log/log-files.ts';
import { decodeZ85 } from '../log/z85.ts';
import { countOf, readRoaring } from './roaring.ts';

export const MAGIC = 1681511377;
const MAX_ROWS = 2 ** 32;
const UUID_CHARACTERS = 20;

export function deletedRows(root: Location, file: DataFile, vector: DeletionVector): RowSet {
  return { count: vector.cardinality, load: () => readVector(root, file, vector) };
}

export function vectorFileName(uuid: Buffer): string {
  return `deletion_vector_${uuid.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')}.bin`;
}

/** The URI of the file that holds a vector. An inline vector has none. */
function vectorUri(
  root: Location,
  { storageType, pathOrInlineDv: text }: DeletionVector,
): string | undefined {
  if (storageType === 'i') return undefined;
  try {
    if (storageType === 'p') return text;
    if (storageType !== 'u') throw new Error(`its storage type is ${quote(storageType)}`);

    const name = vectorFileName(decodeZ85(text.slice(-UUID_CHARACTERS)));
    return pathToLog(joinPath(text.slice(0, -UUID_CHARACTERS), name));
  } catch (error) {
    throw damaged(inLog(root).url, `a deletion vector is not valid, since ${messageOf(error)}`, error);
  }
}

/** The URIs of an action's data file and of the file of its deletion vector. */
export function urisOf(root: Location, { path, deletionVector }: FileAction): string[] {
  const vector = deletionVector && vectorUri(root, deletionVector);
  return vector === undefined ? [path] : [path, vector];
}

async function readVector(root: Location, file: DataFile, vector: DeletionVector): Promise<Bitset> {
  let stored: Location | undefined;
  try {
    const uri = vectorUri(root, vector);
    stored = uri === undefined ? undefined : locateFile(root, storedPath(root, uri));
    const bytes = stored
      ? await readStored(stored, vector)
      : decodeZ85(vector.pathOrInlineDv).subarray(0, vector.sizeInBytes);
    if (bytes.length < 12 || bytes.readUInt32LE(0) !== MAGIC) throw new Error('it is of no known format');

    const rows = file.rows === undefined ? MAX_ROWS : file.rows + vector.cardinality;
    const deleted = readRoaring(bytes.subarray(4), Math.min(rows, MAX_ROWS));
    const count = countOf(deleted);
    if (count !== vector.cardinality)
      throw new Error(`it deletes ${count} rows, and the log says ${quote(vector.cardinality)}`);
    return deleted;
  } catch (error) {
    if (stored && hasCode(error, 'NOT_FOUND')) throw loggedFileIsMissing(stored.url, error);
    if (error instanceof LakesinkError) throw error;
    const problem = `the deletion vector of ${quote(file.path)} is not valid, since ${messageOf(error)}`;
    throw damaged((stored ?? inLog(root)).url, problem, error);
  }
}

/** In its file, a vector stands between its length and its checksum. The file's first byte is its format's version. */
async function readStored(
  { storage, path }: Location,
  { offset = 1, sizeInBytes }: DeletionVector,
): Promise<Buffer> {
  const bytes = await concatenate(storage.read(path, { start: offset, end: offset + sizeInBytes + 8 }));
  if (bytes.length < sizeInBytes + 8) throw new Error('it ends early');
  if (bytes.readUInt32BE(0) !== sizeInBytes) throw new Error('its size is not the one in the log');

  const data = bytes.subarray(4, -4);
  if (crc32(data) !== bytes.readUInt32BE(bytes.length - 4)) throw new Error('its checksum does not match');
  return data;
}

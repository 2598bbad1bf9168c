// Reads and writes deletion vectors. A vector is a magic number and a Roaring bitmap of the deleted rows' positions.
// A small one may lie in the log itself. The others lie in files, which may hold several:
//
//     format version (1 byte) │ length, vector, CRC-32 │ length, vector, CRC-32 │ …

import { crc32 } from 'node:zlib';
import { hasCode, LakesinkError, messageOf, quote } from '../../../core/error.ts';
import { concatenate, type Location } from '../../../core/location.ts';
import { joinPath } from '../../../core/path.ts';
import { locateFile, loggedFileIsMissing } from '../../../files/open-file.ts';
import type { Bitset, RowSet } from '../../../files/row-set.ts';
import type { DataFile } from '../../../files/scan-plan.ts';
import type { DeletionVector, FileAction } from './actions.ts';
import { damaged } from './damage.ts';
import { pathToLog, storedPath } from './file-paths.ts';
import { inLog } from './log-files.ts';
import { countOf, readRoaring, writeRoaring } from './roaring.ts';
import { decodeZ85, encodeZ85 } from './z85.ts';

const FORMAT_VERSION = 1;
const MAGIC = 1681511377;
const MAX_ROWS = 2 ** 32;
const UUID_CHARACTERS = 20;

export function deletedRows(root: Location, file: DataFile, vector: DeletionVector): RowSet {
  return { count: vector.cardinality, load: () => readVector(root, file, vector) };
}

function vectorFileName(uuid: Buffer): string {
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

/** Reads one vector from its file, and checks its length and its checksum. */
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

/** A new file of vectors, which is put together in memory. */
export class VectorFile {
  readonly #uuid = Buffer.from(crypto.randomUUID().replaceAll('-', ''), 'hex');
  readonly name = vectorFileName(this.#uuid);
  readonly chunks = [Buffer.of(FORMAT_VERSION)];
  size = 1;

  /** Adds the vector that deletes these rows, and gives its descriptor for the log. */
  append(rows: Bitset, cardinality: number): DeletionVector {
    const bitmap = writeRoaring(rows);
    const sizeInBytes = 4 + bitmap.length;
    const chunk = Buffer.alloc(sizeInBytes + 8);
    chunk.writeUInt32BE(sizeInBytes, 0);
    chunk.writeUInt32LE(MAGIC, 4);
    bitmap.copy(chunk, 8);
    chunk.writeUInt32BE(crc32(chunk.subarray(4, -4)), chunk.length - 4);

    const offset = this.size;
    this.chunks.push(chunk);
    this.size += chunk.length;
    return { storageType: 'u', pathOrInlineDv: encodeZ85(this.#uuid), offset, sizeInBytes, cardinality };
  }
}

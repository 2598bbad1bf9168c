// Writes deletion vectors. A data file that loses some rows is removed from the log, and added again with a vector
// that holds those rows and all that it had lost before.

import { crc32 } from 'node:zlib';
import { bestEffort, mapInParallel } from '../../../core/async.ts';
import { hasCode } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { joinPath } from '../../../core/path.ts';
import { inTableFile, locateFile, openLoggedFile } from '../../../files/open-file.ts';
import { unionOf } from '../../../files/row-set.ts';
import type { DataFile, RowDeletion } from '../../../files/scan-plan.ts';
import { remove } from '../../commit/remove-files.ts';
import { rowsChanged } from '../../errors.ts';
import type { Add, DeletionVector } from '../log/actions.ts';
import { parseStats } from '../log/file-stats.ts';
import type { DeltaLog } from '../log/log.ts';
import { encodeZ85 } from '../log/z85.ts';
import { deletedRows, MAGIC, vectorFileName } from '../read/deletion-vector.ts';
import { writeRoaring } from '../read/roaring.ts';
import { withWideBounds } from './write-stats.ts';

const FORMAT_VERSION = 1;

/** Vectors share a file until it has this size. It waits in memory until then. */
const FULL_FILE_BYTES = 4 * 1024 * 1024;

/** Each takes one bit of memory for each row of its data file. */
const VECTORS_AT_ONCE = 8;

/** Rows that leave a live file, with that file's action. */
export interface LoggedDeletion extends RowDeletion {
  readonly add: Add;
}

/** What a data file's action needs besides what it had. */
interface StoredVector {
  readonly deletionVector: DeletionVector;
  readonly numRecords: number;
}

/** The vectors of one commit. They are written once, however many attempts it takes. */
export class VectorFiles {
  readonly #log: DeltaLog;
  readonly #root: Location;
  readonly #signal: AbortSignal | undefined;
  /** The files that it has begun to put, as the store names them. */
  readonly #paths: string[] = [];
  #stored: StoredVector[] | undefined;
  #open: VectorFile | undefined;

  constructor(log: DeltaLog, signal: AbortSignal | undefined) {
    this.#log = log;
    this.#root = log.root;
    this.#signal = signal;
  }

  /** The actions that add the data files of this version again. Every call must have the same deletions. */
  async addsFor(deletions: readonly LoggedDeletion[], version: number): Promise<Add[]> {
    this.#stored ??= await this.#writeAll(deletions, version);
    return this.#stored.map(({ deletionVector, numRecords }, index) => {
      const { add } = deletions[index];
      return { ...add, dataChange: true, stats: withWideBounds(add, numRecords), deletionVector };
    });
  }

  /** For a commit that has certainly not happened. `vacuum` deletes any file that this misses. */
  async discard(): Promise<void> {
    await bestEffort(remove({ root: this.#root }, this.#paths));
  }

  async #writeAll(deletions: readonly LoggedDeletion[], version: number): Promise<StoredVector[]> {
    try {
      const stored = await mapInParallel(deletions, VECTORS_AT_ONCE, (deletion) => this.#write(deletion));
      await this.#putOpenFile();
      return stored;
    } catch (error) {
      // Another job may have replaced a file's vector since that version, and a vacuum deleted it.
      const isOutdated = hasCode(error, 'NOT_FOUND') && (await this.#log.latest())?.version !== version;
      throw isOutdated ? rowsChanged(this.#root.url, version) : error;
    }
  }

  async #write({ add, file, rows }: LoggedDeletion): Promise<StoredVector> {
    this.#signal?.throwIfAborted();
    const numRecords = parseStats(add).numRecords ?? (await this.#countRows(file));
    const all = add.deletionVector ? unionOf(deletedRows(this.#root, file, add.deletionVector), rows) : rows;
    const bitmap = writeRoaring(await all.load());

    this.#open ??= new VectorFile();
    const deletionVector = this.#open.append(bitmap, all.count);
    if (this.#open.size >= FULL_FILE_BYTES) await this.#putOpenFile();
    return { deletionVector, numRecords };
  }

  /** The protocol demands a row count of a file with a vector, and of no other. */
  async #countRows({ path, size }: DataFile): Promise<number> {
    const { summariseFile } = await import('../../../formats/parquet/read/summary.ts');
    try {
      return (await summariseFile(openLoggedFile(locateFile(this.#root, path), size), this.#signal)).rows;
    } catch (error) {
      throw inTableFile(this.#root, error);
    }
  }

  async #putOpenFile(): Promise<void> {
    const file = this.#open;
    if (!file) return;
    this.#open = undefined;

    const path = joinPath(this.#root.path, vectorFileName(file.uuid));
    this.#paths.push(path);
    await this.#root.storage.put(path, Buffer.concat(file.chunks));
  }
}

/** A file of vectors, in memory. */
class VectorFile {
  readonly uuid = Buffer.from(crypto.randomUUID().replaceAll('-', ''), 'hex');
  readonly chunks = [Buffer.of(FORMAT_VERSION)];
  size = 1;

  /** A vector is a magic number and a bitmap. It stands between its length and its checksum. */
  append(bitmap: Buffer, cardinality: number): DeletionVector {
    const sizeInBytes = 4 + bitmap.length;
    const chunk = Buffer.alloc(sizeInBytes + 8);
    chunk.writeUInt32BE(sizeInBytes, 0);
    chunk.writeUInt32LE(MAGIC, 4);
    bitmap.copy(chunk, 8);
    chunk.writeUInt32BE(crc32(chunk.subarray(4, -4)), chunk.length - 4);

    const offset = this.size;
    this.chunks.push(chunk);
    this.size += chunk.length;
    return { storageType: 'u', pathOrInlineDv: encodeZ85(this.uuid), offset, sizeInBytes, cardinality };
  }
}

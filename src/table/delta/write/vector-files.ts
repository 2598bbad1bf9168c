// Writes deletion vectors. A data file that loses some rows is removed from the log, and added again with a vector
// that holds those rows and all that it had lost before.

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
import { deletedRows, VectorFile } from '../log/deletion-vector.ts';
import { parseStats } from '../log/file-stats.ts';
import type { DeltaLog } from '../log/log.ts';
import { withWideBounds } from './write-stats.ts';

/** Vectors share a file until it has this size. It waits in memory until then. */
const FULL_FILE_BYTES = 4 * 1024 * 1024;

/** Each vector that is being made takes one bit of memory for each row of its data file. */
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
  /** The path in the store of each file whose put has begun. */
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

  /** Deletes the files. Call it only if the commit has certainly not happened. `vacuum` deletes any that this misses. */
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
    const bits = await all.load();

    this.#open ??= new VectorFile();
    const deletionVector = this.#open.append(bits, all.count);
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

    const path = joinPath(this.#root.path, file.name);
    this.#paths.push(path);
    await this.#root.storage.put(path, Buffer.concat(file.chunks));
  }
}

// Staging a file on S3 takes four requests, and clearing its temp file three more. Readers of a Delta table see no file
// until the log names it, so a small one can wait in memory, and then go straight to its place in one request.

import { mapInParallel, together } from '../../../core/async.ts';
import type { StagedFile, Storage, TempFile } from '../../../core/storage.ts';
import type { TempStore } from '../../commit/staging.ts';
import type { Intent } from '../../transaction.ts';

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_JOB_BYTES = 4 * 1024 * 1024;
const UPLOADS_AT_ONCE = 32;

/** A job's temp files. It passes those that it cannot hold in memory on to the store. */
export class TempFiles implements TempStore {
  /** Whether any file went to the job's folder. */
  hasStored = false;
  readonly #storage: Storage;
  /** Absent if no file may wait in memory. */
  readonly #putDataFile: Storage['putDataFile'];
  /** The chunks of each file that is in memory, by its temp path. */
  readonly #held = new Map<string, Uint8Array[]>();
  #heldBytes = 0;

  /** A distributed job holds no file in memory, since another process publishes its files. */
  constructor(storage: Storage, { isDistributed }: Pick<Intent, 'isDistributed'>) {
    this.#storage = storage;
    this.#putDataFile = isDistributed ? undefined : storage.putDataFile?.bind(storage);
  }

  stage(temp: string, target: string): TempFile {
    if (!this.#putDataFile) return this.#stageInStore(temp, target);
    const chunks: Uint8Array[] = [];
    let size = 0;
    let stored: TempFile | undefined;
    this.#held.set(temp, chunks);

    return {
      write: async (chunk) => {
        if (stored) return stored.write(chunk);
        const fits = size + chunk.length <= MAX_FILE_BYTES && this.#heldBytes + chunk.length <= MAX_JOB_BYTES;
        if (fits) {
          // A chunk may be a view of a far larger buffer, which would stay in memory with it.
          chunks.push(Buffer.from(chunk));
          size += chunk.length;
          this.#heldBytes += chunk.length;
          return;
        }
        stored = this.#stageInStore(temp, target);
        for (const part of [...this.#take(temp), chunk]) await stored.write(part);
      },
      close: async () => (stored ? stored.close() : { temp, target, size }),
      abort: async () => {
        this.#take(temp);
        await stored?.abort();
      },
    };
  }

  async publish(files: readonly StagedFile[]): Promise<void> {
    const small = files.filter(({ temp }) => this.#held.has(temp));
    const large = files.filter(({ temp }) => !this.#held.has(temp));
    await together(
      () =>
        mapInParallel(small, UPLOADS_AT_ONCE, async ({ temp, target }) =>
          this.#putDataFile?.(target, Buffer.concat(this.#take(temp))),
        ),
      async () => large.length > 0 && this.#storage.publish(large),
    );
  }

  async discard(temps: readonly string[]): Promise<void> {
    const large = temps.filter((temp) => !this.#held.has(temp));
    for (const temp of temps) this.#take(temp);
    if (large.length > 0) await this.#storage.discard(large);
  }

  #stageInStore(temp: string, target: string): TempFile {
    this.hasStored = true;
    return this.#storage.stage(temp, target);
  }

  #take(temp: string): Uint8Array[] {
    const chunks = this.#held.get(temp)?.splice(0) ?? [];
    this.#held.delete(temp);
    for (const { length } of chunks) this.#heldBytes -= length;
    return chunks;
  }
}

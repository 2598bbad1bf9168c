import { constants, promises as fs } from 'node:fs';
import { LakesinkError } from '../../src/core/error.ts';
import type { StagedFile, TempFile } from '../../src/core/storage.ts';
import { fsync, withFile, withParent, writeAll } from './disk.ts';
import { failure, hasErrno, ignore, MISSING } from './errors.ts';
import type { Access } from './permissions.ts';

/** Up to this size a file is written and synced with a single open. */
export const BUFFER_BYTES = 128 * 1024;

// Without O_CREAT, so that a file which was discarded halfway cannot come back with only its end.
const APPEND = constants.O_WRONLY | constants.O_APPEND;

/** A temp file that holds no descriptor between calls, so that any number may be written at once. */
export class LocalTempFile implements TempFile {
  readonly #file: string;
  readonly #paths: Pick<StagedFile, 'temp' | 'target'>;
  readonly #access?: () => Promise<Access>;
  #chunks: Uint8Array[] = [];
  #size = 0;
  #flushed = 0;

  constructor(file: string, paths: Pick<StagedFile, 'temp' | 'target'>, access?: () => Promise<Access>) {
    this.#access = access;
    this.#file = file;
    this.#paths = paths;
  }

  async write(chunk: Uint8Array): Promise<void> {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (this.#size - this.#flushed > BUFFER_BYTES) await this.#flush({ sync: false });
  }

  async close(): Promise<StagedFile> {
    await this.#flush({ sync: true });
    return { ...this.#paths, size: this.#size };
  }

  async abort(): Promise<void> {
    this.#chunks = [];
    await fs.unlink(this.#file).catch(ignore(MISSING)).catch(failure('remove', this.#file));
  }

  async #flush({ sync }: { sync: boolean }): Promise<void> {
    const chunks = this.#chunks.splice(0);
    const write = async (descriptor: number): Promise<void> => {
      await writeAll(descriptor, chunks);
      if (sync) await fsync(descriptor);
    };

    const isNew = this.#flushed === 0;
    try {
      if (isNew)
        await withParent(this.#file, async () => withFile(this.#file, 'w', write, await this.#access?.()));
      else await withFile(this.#file, APPEND, write);
    } catch (error) {
      if (isNew || !hasErrno(error, MISSING)) failure('write', this.#file)(error);
      throw new LakesinkError('NOT_FOUND', `The temp file ${this.#file} was removed while it was written.`);
    }
    this.#flushed = this.#size;
  }
}

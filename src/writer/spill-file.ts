import { readSync } from 'node:fs';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ignore } from '../core/async.ts';
import { LakesinkError, messageOf } from '../core/error.ts';
import { countSpill } from '../core/telemetry.ts';

/** Closes the file of a job that was dropped. Node warns, or throws, if it has to collect an open handle itself. */
const abandoned = new FinalizationRegistry<FileHandle>((handle) => handle.close().catch(ignore));

/** Scratch space on local disk. The file has no name once it is open, so not even `kill -9` leaves it behind. */
export class SpillFile {
  #handle: FileHandle | undefined;
  /** Where the next `append` lands. */
  size = 0;

  async append(bytes: Uint8Array): Promise<void> {
    try {
      const handle = this.#handle ?? (await this.#open());
      for (let done = 0; done < bytes.length; ) {
        done += (await handle.write(bytes, done, bytes.length - done, this.size + done)).bytesWritten;
      }
      this.size += bytes.length;
      countSpill(bytes.length);
    } catch (error) {
      throw spillFailure(error);
    }
  }

  /** Synchronous, because reads are many, small and nearly always cached: the thread pool would cost more. */
  read(position: number, length: number, into: Uint8Array, offset = 0): void {
    try {
      for (let done = 0; done < length; ) {
        const count = readSync(this.#handle?.fd ?? -1, into, offset + done, length - done, position + done);
        if (count === 0) throw new Error('the file ended early');
        done += count;
      }
    } catch (error) {
      throw spillFailure(error);
    }
  }

  /** Gives the space back. A later `append` starts a new file. */
  async clear(): Promise<void> {
    const handle = this.#handle;
    this.#handle = undefined;
    this.size = 0;
    abandoned.unregister(this);
    await handle?.close();
  }

  async #open(): Promise<FileHandle> {
    const path = join(tmpdir(), `lakesink-${crypto.randomUUID()}.spill`);
    this.#handle = await open(path, 'wx+', 0o600);
    abandoned.register(this, this.#handle, this);
    await unlink(path);
    return this.#handle;
  }
}

function spillFailure(cause: unknown): LakesinkError {
  return new LakesinkError(
    'STORAGE',
    `Rows past maxMemory could not be kept in ${tmpdir()}: ${messageOf(cause)}. ` +
      'Free some space there, point TMPDIR at a larger disk, or raise maxMemory.',
    { cause, option: 'maxMemory' },
  );
}

import { readSync } from 'node:fs';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ignore } from '../core/async.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import { LakesinkError, messageOf } from '../core/error.ts';
import { countSpill } from '../core/telemetry.ts';
import { type MemoryLimit, MemoryShare } from './memory.ts';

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

/** Lists are not spilled until they hold this much, however low their limit is, to avoid very many small writes. */
const MIN_SPILL_BYTES = 64 * 1024;

/** Lists that are smaller than this stay in memory when they are set aside. */
const MAX_KEPT_BYTES = 2 * 1024 * 1024;

interface List {
  /** The position and the size of each spilled chunk, as pairs of numbers. */
  readonly spilled: number[];
  /** The records since the last spill. */
  tail?: ByteBuffer;
}

/** Numbered lists of records, which stay in memory up to a limit and otherwise go to a spill file. */
export class SpillLists {
  readonly #share: MemoryShare;
  readonly #file = new SpillFile();
  readonly #lists = new Map<number, List>();
  #bytesInMemory = 0;

  constructor(limit: MemoryLimit) {
    this.#share = new MemoryShare(limit);
  }

  /** Reserves `size` bytes in a list's buffer, and returns that. The caller must append a record of that size. */
  extend(id: number, size: number): ByteBuffer {
    let list = this.#lists.get(id);
    if (!list) {
      list = { spilled: [] };
      this.#lists.set(id, list);
    }
    list.tail ??= new ByteBuffer();
    list.tail.reserve(size);
    this.#bytesInMemory += size;
    return list.tail;
  }

  /** If this fails, the records stay in memory, and can still be read. */
  async spillIfFull(): Promise<void> {
    // A buffer that grows by doubling may be half empty, so the records get half of the memory.
    const maxBytes = this.#share.claim(2 * this.#bytesInMemory) / 2;
    if (this.#bytesInMemory >= Math.max(maxBytes, MIN_SPILL_BYTES)) await this.#spill();
  }

  /** Spills the lists and frees their memory, unless they are small. The records can still be read. */
  async setAside(): Promise<void> {
    if (this.#file.size + this.#bytesInMemory < MAX_KEPT_BYTES) return;
    await this.#spill();
    for (const list of this.#lists.values()) list.tail = undefined;
    this.#share.release();
  }

  async #spill(): Promise<void> {
    for (const list of this.#lists.values()) {
      const { tail } = list;
      // A list that got no record since the last spill gives up its buffer.
      if (!tail?.length) {
        list.tail = undefined;
        continue;
      }
      const position = this.#file.size;
      await this.#file.append(tail.contents());
      list.spilled.push(position, tail.length);
      tail.length = 0;
    }
    this.#bytesInMemory = 0;
  }

  /** Yields a list in chunks of whole records. Spilled ones are read into `chunk`, so each overwrites the last. */
  *read(id: number, chunk = new ByteBuffer()): Iterable<ByteBuffer> {
    const { spilled = [], tail } = this.#lists.get(id) ?? {};
    for (let index = 0; index < spilled.length; index += 2) {
      chunk.length = 0;
      chunk.reserve(spilled[index + 1]);
      chunk.length = spilled[index + 1];
      this.#file.read(spilled[index], chunk.length, chunk.bytes);
      yield chunk;
    }
    if (tail?.length) yield tail;
  }

  /** Empties one list. What it has spilled stays in the file. */
  delete(id: number): void {
    this.#bytesInMemory -= this.#lists.get(id)?.tail?.length ?? 0;
    this.#lists.delete(id);
  }

  /** Empties every list. */
  clear(): Promise<void> {
    this.#lists.clear();
    this.#share.release();
    this.#bytesInMemory = 0;
    return this.#file.clear();
  }
}

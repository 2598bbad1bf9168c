import { ByteBuffer } from '../core/byte-buffer.ts';
import type { MemoryLimit } from './memory-share.ts';
import { MemoryShare } from './memory-share.ts';
import { SpillFile } from './spill-file.ts';

/** A smaller limit would make very many small writes. */
const LEAST_BYTES = 64 * 1024;

interface List {
  /** The position and the size of each part that has been spilled, in turn. */
  readonly spilled: number[];
  tail: ByteBuffer | undefined;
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

  /** Gives the buffer to which the caller must append a record of `size` bytes. It has the room. */
  extend(id: number, size: number): ByteBuffer {
    let list = this.#lists.get(id);
    if (!list) {
      list = { spilled: [], tail: undefined };
      this.#lists.set(id, list);
    }
    list.tail ??= new ByteBuffer();
    list.tail.reserve(size);
    this.#bytesInMemory += size;
    return list.tail;
  }

  async spillIfFull(): Promise<void> {
    // A buffer that grows by doubling may be half empty, so the records get half of the memory.
    const maxBytes = this.#share.claim(2 * this.#bytesInMemory) / 2;
    if (this.#bytesInMemory < Math.max(maxBytes, LEAST_BYTES)) return;
    for (const list of this.#lists.values()) {
      const { tail } = list;
      // A list that is still growing keeps its buffer.
      if (!tail?.length) {
        list.tail = undefined;
        continue;
      }
      list.spilled.push(this.#file.size, tail.length);
      await this.#file.append(tail.contents());
      tail.length = 0;
    }
    this.#bytesInMemory = 0;
  }

  /** A list in parts, each of whole records. Spilled parts are read into `part`, so each replaces the one before. */
  *read(id: number, part = new ByteBuffer()): Iterable<ByteBuffer> {
    const { spilled = [], tail } = this.#lists.get(id) ?? {};
    for (let index = 0; index < spilled.length; index += 2) {
      part.length = 0;
      part.reserve(spilled[index + 1]);
      part.length = spilled[index + 1];
      this.#file.read(spilled[index], part.length, part.bytes);
      yield part;
    }
    if (tail?.length) yield tail;
  }

  /** Empties every list. */
  clear(): Promise<void> {
    this.#lists.clear();
    this.#share.release();
    this.#bytesInMemory = 0;
    return this.#file.clear();
  }
}

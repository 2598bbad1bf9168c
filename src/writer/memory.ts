import { ByteBuffer } from '../core/byte-buffer.ts';

const MIB = 1024 * 1024;

/** Past this, larger buffers bring no speed, and offsets within them must fit 31 bits. */
const MAX_RUN_BYTES = 512 * MIB;
const MAX_BLOCK_BYTES = 64 * MIB;
const MAX_OPEN_FILES = 8;
const MAX_PARALLEL_FILES = 24;

/** Each of the two buffers in `PartitionBuffer` gets one part in this many of the budget. */
export const PARTS_PER_RUN = 6;

/** The parts of a source that are held for other threads may take one part in this many of the budget. */
export const PARTS_PER_LOOKAHEAD = 4;

/** How a job's `maxMemory` is divided among its buffers. */
export class MemoryBudget {
  /** The size of each of the two buffers in `PartitionBuffer`. */
  readonly runBytes: number;
  /** The most encoded rows that go to a file at once; in Parquet, a row group. */
  readonly blockBytes: number;
  /** How many files may stay open while the source is read, each with an upload buffer. */
  readonly openFiles: number;
  /** All blocks on their way to files at one time. */
  readonly allBlocksBytes: number;
  /** The parts of the source that are held for other threads. Blocks get that much less. */
  readonly lookaheadBytes: number;
  readonly #uploadBuffer: number;
  readonly #drainBytes: number;

  constructor(maxMemory: number, uploadBuffer: number, wantedLookahead = 0) {
    this.lookaheadBytes = Math.min(wantedLookahead, maxMemory / PARTS_PER_LOOKAHEAD);
    this.runBytes = Math.min(Math.ceil(maxMemory / PARTS_PER_RUN), MAX_RUN_BYTES);
    this.blockBytes = Math.min(Math.ceil(maxMemory / 8), MAX_BLOCK_BYTES);
    this.openFiles = clamp(maxMemory / 4 / Math.max(uploadBuffer, MIB), 1, MAX_OPEN_FILES);
    this.#uploadBuffer = uploadBuffer;
    // One upload buffer may exceed a small budget. Small files must still be written several at a time.
    const rest = Math.max(maxMemory - 2 * this.runBytes - this.openFiles * uploadBuffer, maxMemory / 3);
    this.#drainBytes = rest - this.lookaheadBytes;
    this.allBlocksBytes = this.#drainBytes / 2;
  }

  /** How many files may be written at once, if each has this many bytes waiting. */
  parallelFiles(waitingBytes: number): number {
    // A block is held twice: as it was taken, and as the file's bytes.
    const cost = 2 * Math.min(waitingBytes, this.blockBytes) + Math.min(waitingBytes, this.#uploadBuffer);
    return clamp(this.#drainBytes / Math.max(cost, 1), 1, MAX_PARALLEL_FILES);
  }
}

function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(Math.floor(value), most));
}

/** A buffer is made a little larger than its block, so that it can be reused for the next block of about that size. */
const HEADROOM = 1.125;

/**
 * Lends the buffers that carry blocks to a file's encoder. The garbage collector would free new ones only long
 * after use, which doubles a job's memory. They are shared memory, so that another thread can encode them with no copy.
 */
export class BlockPool {
  readonly #maxBytes: () => number;
  /** Smallest first. */
  readonly #spare: ByteBuffer[] = [];

  /** Between uses it keeps the buffers for `maxBytes` of blocks. */
  constructor(maxBytes: () => number) {
    this.#maxBytes = maxBytes;
  }

  async use<Result>(size: number, work: (buffer: ByteBuffer) => Promise<Result>): Promise<Result> {
    const index = this.#spare.findIndex(({ bytes }) => bytes.length >= size);
    const buffer = index < 0 ? allocate(size) : this.#spare.splice(index, 1)[0];
    buffer.length = 0;
    const result = await work(buffer);
    this.#keep(buffer);
    return result;
  }

  #keep(buffer: ByteBuffer): void {
    const spare = this.#spare;
    const maxBytes = this.#maxBytes() * HEADROOM;
    spare.push(buffer);
    spare.sort((a, b) => a.bytes.length - b.bytes.length);
    while (spare.length > 1 && spare.reduce((sum, { bytes }) => sum + bytes.length, 0) > maxBytes)
      spare.shift();
  }
}

function allocate(size: number): ByteBuffer {
  return ByteBuffer.over(new Uint8Array(new SharedArrayBuffer(Math.ceil(size * HEADROOM))));
}

// A job claims a `MemoryShare` of the process's memory, and a `MemoryBudget` divides that among the job's buffers.
// The kernels work on one block or split at a time on each thread. The budget has room for the main thread's copy, and
// limits the number of other threads.

import { ByteBuffer } from '../core/byte-buffer.ts';
import { MIB } from '../core/units.ts';

export const DEFAULT_MAX_MEMORY = 128 * MIB;

/** Shared by all jobs that set no `maxMemory`. It fits one job's default, and its dead letters or an upsert's source. */
const PROCESS_BYTES = 160 * MIB;

/** A job may use this fraction of its `maxMemory` however much other jobs hold. */
const GUARANTEED_FRACTION = 1 / 8;

export interface MemoryLimit {
  readonly maxMemory: number;
  /** Whether the job set no `maxMemory`, and so draws on the budget of the process. */
  readonly sharesMemory?: boolean;
}

interface Claim {
  bytes: number;
}

let claimedBytes = 0;

function resize(claim: Claim, bytes: number): void {
  claimedBytes += bytes - claim.bytes;
  claim.bytes = bytes;
}

/** A job that is dropped without a commit or an abort returns its share when its buffers are collected. */
const abandoned = new FinalizationRegistry<Claim>((claim) => resize(claim, 0));

/**
 * A job's claim on the process's budget. It grows as the job's buffers fill, so a small or idle job takes little from
 * the others, and it shrinks only at `release`. A job never waits for memory: if it is granted no more, it spills.
 */
export class MemoryShare {
  readonly #limit: MemoryLimit;
  readonly #claim: Claim = { bytes: 0 };

  constructor(limit: MemoryLimit) {
    this.#limit = limit;
    abandoned.register(this, this.#claim);
  }

  /** Raises the claim to `wanted` bytes, as far as is allowed. Returns how many are allowed now, which may be more. */
  claim(wanted: number): number {
    const { maxMemory, sharesMemory } = this.#limit;
    if (!sharesMemory) return maxMemory;

    const held = this.#claim.bytes;
    const free = Math.max(0, PROCESS_BYTES - claimedBytes);
    const allowed = Math.min(maxMemory, Math.max(held + free, Math.ceil(maxMemory * GUARANTEED_FRACTION)));
    resize(this.#claim, Math.max(held, Math.min(wanted, allowed)));
    return allowed;
  }

  release(): void {
    resize(this.#claim, 0);
  }
}

/** Past this, larger buffers bring no speed, and offsets within them must fit 31 bits. */
const MAX_RUN_BYTES = 512 * MIB;
const MAX_BLOCK_BYTES = 64 * MIB;
const MAX_OPEN_FILES = 8;
const MAX_PARALLEL_FILES = 24;

/** Each of the two buffers in `PartitionBuffer` gets the budget divided by this. */
const RUN_DIVISOR = 6;

/** The splits that are held for worker threads get at most the budget divided by this. */
const LOOKAHEAD_DIVISOR = 4;

/** The least budget that has room for this many bytes of waiting rows, and of splits. */
export function budgetFor(runBytes: number, lookaheadBytes: number): number {
  return Math.max(runBytes * RUN_DIVISOR, lookaheadBytes * LOOKAHEAD_DIVISOR);
}

/** How a job's `maxMemory` is divided among its buffers. */
export class MemoryBudget {
  /** The size of each of the two buffers in `PartitionBuffer`. */
  readonly runBytes: number;
  /** The most encoded rows that go to a file at once; in Parquet, a row group. */
  readonly blockBytes: number;
  /** How many files may stay open while the source is read, each with an upload buffer. */
  readonly openFiles: number;
  /** The total size of the blocks that may be on their way to files at one time. */
  readonly allBlocksBytes: number;
  /** The memory for the splits that worker threads read, or for a sort. Blocks get that much less. */
  readonly lookaheadBytes: number;
  readonly #uploadBuffer: number;
  /** The memory for writing files: their blocks, and the bytes that are made of those. */
  readonly #drainBytes: number;

  constructor(maxMemory: number, uploadBuffer: number, wantedLookahead = 0) {
    this.lookaheadBytes = Math.min(wantedLookahead, maxMemory / LOOKAHEAD_DIVISOR);
    this.runBytes = Math.min(Math.ceil(maxMemory / RUN_DIVISOR), MAX_RUN_BYTES);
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
    // Each block is held twice: as it was taken, and as the file's bytes. The kernels hold one more copy of one block.
    const block = Math.min(waitingBytes, this.blockBytes);
    const cost = 2 * block + Math.min(waitingBytes, this.#uploadBuffer);
    return clamp((this.#drainBytes - block) / Math.max(cost, 1), 1, MAX_PARALLEL_FILES);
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
    const buffer =
      index < 0 ? ByteBuffer.over(sharedBytes(size * HEADROOM)) : this.#spare.splice(index, 1)[0];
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

export function sharedBytes(size: number): Uint8Array {
  return new Uint8Array(new SharedArrayBuffer(Math.ceil(size)));
}

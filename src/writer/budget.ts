const MIB = 1024 * 1024;

/** Past this, larger buffers bring no speed, and offsets within them must fit 31 bits. */
const MAX_RUN_BYTES = 512 * MIB;
const MAX_BLOCK_BYTES = 64 * MIB;
const MAX_STANDING_FILES = 8;
const MAX_PARALLEL_FILES = 24;

/** How a job's `maxMemory` is shared out. */
export class Budget {
  /** Each of the backlog's two buffers. */
  readonly runBytes: number;
  /** The most encoded rows that go to a file at once; in Parquet, a row group. */
  readonly blockBytes: number;
  /** How many files may stay open while the source is read, each with an upload buffer. */
  readonly standingFiles: number;
  /** All blocks on their way to files at one time. */
  readonly allBlocksBytes: number;
  readonly #uploadBuffer: number;
  readonly #drainBytes: number;

  constructor(maxMemory: number, uploadBuffer: number) {
    this.runBytes = Math.min(Math.ceil(maxMemory / 6), MAX_RUN_BYTES);
    this.blockBytes = Math.min(Math.ceil(maxMemory / 8), MAX_BLOCK_BYTES);
    this.standingFiles = clamp(maxMemory / 4 / Math.max(uploadBuffer, MIB), 1, MAX_STANDING_FILES);
    this.#uploadBuffer = uploadBuffer;
    this.#drainBytes = maxMemory - 2 * this.runBytes - this.standingFiles * uploadBuffer;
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

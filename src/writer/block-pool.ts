import { ByteBuffer } from '../core/byte-buffer.ts';

/** A buffer has a little to spare, so that it also suits the next block of about its size. */
const HEADROOM = 1.125;

/**
 * Lends the buffers that carry blocks to a file's encoder. Fresh ones would be freed only long after use, which
 * doubles a job's memory. They are shared memory, so that another thread can encode them with no copy.
 */
export class BlockPool {
  readonly #maxBytes: number;
  /** Smallest first. */
  readonly #spare: ByteBuffer[] = [];

  /** Between uses it keeps the buffers for `maxBytes` of blocks. */
  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes * HEADROOM;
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
    spare.push(buffer);
    spare.sort((a, b) => a.bytes.length - b.bytes.length);
    while (spare.length > 1 && spare.reduce((sum, { bytes }) => sum + bytes.length, 0) > this.#maxBytes)
      spare.shift();
  }
}

function allocate(size: number): ByteBuffer {
  return ByteBuffer.over(new Uint8Array(new SharedArrayBuffer(Math.ceil(size * HEADROOM))));
}

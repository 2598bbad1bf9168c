import { ignore } from '../../src/core/async.ts';

/** S3 needs at least 5 MiB in every part but the last. */
export const PART_SIZE = 8 * 2 ** 20;

/** One part fills while the one before it is sent. */
export const uploadBuffer = 2 * PART_SIZE;

/** Splits a stream of chunks into parts of `PART_SIZE`, and sends them in order, one at a time. */
export class Parts {
  readonly #send: (part: Buffer, index: number) => Promise<unknown>;
  #chunks: Uint8Array[] = [];
  #held = 0;
  #count = 0;
  #sending: Promise<unknown> = Promise.resolve();

  constructor(send: (part: Buffer, index: number) => Promise<unknown>) {
    this.#send = send;
  }

  /** Resolves when there is room for more; rejects if an earlier part failed. */
  async write(chunk: Uint8Array): Promise<void> {
    let rest = chunk;
    while (this.#held + rest.length > PART_SIZE) {
      const room = PART_SIZE - this.#held;
      this.#hold(rest.subarray(0, room));
      rest = rest.subarray(room);

      await this.#sending;
      this.#sending = this.#send(this.#take(), this.#count++);
      // The failure is reported by the next `write` or `end`.
      this.#sending.catch(ignore);
    }
    this.#hold(rest);
  }

  /**
   * Waits for the part in flight, and returns the last part for the caller to send, with the file's `size`. If
   * `index` is 0, that part is the whole file. Only then can it be empty.
   */
  async end(): Promise<{ part: Buffer; index: number; size: number }> {
    await this.#sending;
    const size = this.#count * PART_SIZE + this.#held;
    return { part: this.#take(), index: this.#count, size };
  }

  /** Drops the buffered bytes, and waits for the part in flight to succeed or fail. */
  async abandon(): Promise<void> {
    this.#chunks = [];
    await Promise.allSettled([this.#sending]);
  }

  #hold(chunk: Uint8Array): void {
    this.#chunks.push(chunk);
    this.#held += chunk.length;
  }

  #take(): Buffer {
    const part = Buffer.concat(this.#chunks);
    this.#chunks = [];
    this.#held = 0;
    return part;
  }
}

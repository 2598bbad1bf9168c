import { Readable } from 'node:stream';
import { types } from 'node:util';
import { ignore } from '../../core/async.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import type { Readings } from './input.ts';

/** Bytes that can be read only once, such as standard input. */
export interface ByteStream {
  readonly url: string;
  readonly chunks: AsyncIterable<Uint8Array>;
}

/** Lets a stream be read twice: what the first reading takes, for a sample, is kept for the second. */
export class OneShot implements Readings {
  readonly url: string;
  /** How many bytes have come so far. */
  size = 0;
  readonly #chunks: AsyncIterable<Uint8Array>;
  #iterator: AsyncIterator<Uint8Array> | undefined;
  /** Promises, since the first reading may end with a request still open. */
  readonly #kept: Promise<Uint8Array | undefined>[] = [];
  #readings = 0;
  #isClaimed = false;
  #isWaiting = false;

  constructor({ url, chunks }: ByteStream) {
    this.url = url;
    this.#chunks = chunks;
  }

  claim(): void {
    if (this.#isClaimed) {
      throw new LakesinkError(
        'INVALID_OPTION',
        `${this.url} is a stream that has been read already. Collect its rows once, or read it from a file.`,
      );
    }
    this.#isClaimed = true;
  }

  async *read(): AsyncGenerator<Uint8Array> {
    const reading = ++this.#readings;
    while (reading === this.#readings) {
      const next = (reading > 1 && this.#kept.shift()) || this.#pull();
      if (reading === 1) this.#kept.push(next);
      const chunk = await next;
      if (chunk === undefined) return;
      yield chunk;
    }
  }

  async #pull(): Promise<Uint8Array | undefined> {
    this.#iterator ??= this.#chunks[Symbol.asyncIterator]();
    this.#isWaiting = true;
    const next = await this.#iterator.next().finally(() => {
      this.#isWaiting = false;
    });
    if (next.done) return undefined;
    if (!types.isUint8Array(next.value)) {
      throw new LakesinkError(
        'INVALID_OPTION',
        `${this.url} must give bytes, not ${quote(next.value)}. Open the stream with no encoding, or for rows leave format out.`,
      );
    }
    this.size += next.value.length;
    // A copy, since a source may fill the same buffer again.
    return Buffer.from(next.value);
  }

  async close(): Promise<void> {
    this.#isClaimed = true;
    this.#kept.length = 0;
    if (this.#chunks instanceof Readable) this.#chunks.destroy();

    this.#iterator ??= this.#chunks[Symbol.asyncIterator]();
    const closed = this.#iterator.return?.().catch(ignore);
    // A generator that waits for input ends only once it gets some.
    if (!this.#isWaiting) await closed;
  }
}

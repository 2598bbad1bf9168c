import { ignore, mapInParallel } from '../../../core/async.ts';
import { LakesinkError } from '../../../core/error.ts';
import type { ByteRange } from '../../../core/storage.ts';
import { type InputFile, withExcerpts } from '../../format.ts';

/** About how much of a file is in memory at once, in addition to each column's current page. */
export const FETCH_BYTES = 16 * 1024 * 1024;

/** Fetching this much between two ranges costs less than a second request. */
const MAX_GAP = 16 * 1024;

export const CONCURRENCY = 8;

/** A longer range is fetched by several requests at once. */
const REQUEST_BYTES = 4 * 1024 * 1024;

interface Piece extends ByteRange {
  readonly bytes: Buffer;
}

/** Reads ranges of a file, from memory if they were prefetched. */
export class FileBytes {
  readonly #file: InputFile;
  readonly #signal?: AbortSignal;
  readonly #running = new Set<Promise<unknown>>();
  #tail?: Piece;
  #pieces: Piece[] = [];

  constructor(file: InputFile, signal?: AbortSignal) {
    this.#file = file;
    this.#signal = signal;
  }

  get size(): number {
    return this.#file.size;
  }

  /** Fetches up to `length` bytes from the end of the file, and keeps them for all later reads. */
  async prefetchTail(length: number): Promise<Buffer> {
    const range = { start: Math.max(0, this.size - length), end: this.size };
    this.#tail = this.#held(range) ?? (await this.#fetch(range));
    return this.#tail.bytes;
  }

  /** Prefetches these ranges, merging nearby ones into one request, and releases those prefetched before. */
  async prefetch(ranges: readonly ByteRange[]): Promise<void> {
    this.#pieces = [];
    await this.prefetchMore(ranges);
  }

  async prefetchMore(ranges: readonly ByteRange[]): Promise<void> {
    if (ranges.length === 0) return;
    const missing = ranges.filter((range) => !this.#held(range));
    const fetched = await mapInParallel(mergeRanges(missing), CONCURRENCY, (range) => this.#fetch(range));
    this.#pieces = [...this.#pieces, ...fetched];
  }

  /** Returns the file, with the ranges that are prefetched now served from memory. */
  asInputFile(): InputFile {
    return withExcerpts(this.#file, this.#tail ? [this.#tail, ...this.#pieces] : this.#pieces);
  }

  async read(range: ByteRange): Promise<Buffer> {
    const { start, bytes } = this.#held(range) ?? (await this.#fetch(range));
    return bytes.subarray(range.start - start, range.end - start);
  }

  /** Like `read`, for a result that the caller may never await. `close` waits for it. */
  readAhead(range: ByteRange): Promise<Buffer> {
    const bytes = this.read(range);
    const ended = bytes.then(ignore, ignore).finally(() => this.#running.delete(ended));
    this.#running.add(ended);
    return bytes;
  }

  /** Waits for the requests of `readAhead`. */
  async close(): Promise<void> {
    await Promise.all(this.#running);
  }

  #held({ start, end }: ByteRange): Piece | undefined {
    if (this.#tail && this.#tail.start <= start) return this.#tail;
    return this.#pieces.find((piece) => piece.start <= start && end <= piece.end);
  }

  /** A range that comes as one chunk, as a prefetched one does, is not copied. */
  async #fetch({ start, end }: ByteRange): Promise<Piece> {
    const size = end - start;
    let bytes: Buffer | undefined;
    function keep(chunk: Uint8Array, position: number): void {
      if (chunk.length === size) {
        bytes = Buffer.from(chunk.buffer, chunk.byteOffset, size);
      } else {
        bytes ??= Buffer.allocUnsafeSlow(size);
        bytes.set(chunk, position - start);
      }
    }

    const count = Math.ceil(size / REQUEST_BYTES);
    const starts = Array.from({ length: count }, (_, index) => start + index * REQUEST_BYTES);
    await mapInParallel(starts, FETCH_BYTES / REQUEST_BYTES, (from) =>
      this.#request({ start: from, end: Math.min(end, from + REQUEST_BYTES) }, keep),
    );
    return { start, end, bytes: bytes ?? Buffer.alloc(0) };
  }

  async #request(range: ByteRange, keep: (chunk: Uint8Array, position: number) => void): Promise<void> {
    this.#signal?.throwIfAborted();
    let position = range.start;
    for await (const chunk of this.#file.read(range)) {
      this.#signal?.throwIfAborted();
      keep(chunk, position);
      position += chunk.length;
    }
    if (position < range.end) {
      const message = `${this.#file.url} became shorter while it was read. Read it again.`;
      throw new LakesinkError('DATASET_CHANGED', message, { retryable: true, file: this.#file.url });
    }
  }
}

export function sizeOf(ranges: Iterable<ByteRange>): number {
  let size = 0;
  for (const { start, end } of ranges) size += end - start;
  return size;
}

export function mergeRanges(ranges: readonly ByteRange[]): ByteRange[] {
  const maxGap = Math.min(MAX_GAP, FETCH_BYTES / ranges.length);
  const merged: { start: number; end: number }[] = [];
  for (const { start, end } of ranges.toSorted((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && start - last.end <= maxGap) last.end = Math.max(last.end, end);
    else merged.push({ start, end });
  }
  return merged;
}

import { mapInParallel } from '../../../core/async.ts';
import { LakesinkError } from '../../../core/error.ts';
import type { ByteRange } from '../../../core/storage.ts';
import type { InputFile } from '../../format.ts';

/** About how much of a file is in memory at once, in addition to each column's current page. */
export const FETCH_BYTES = 16 * 1024 * 1024;

/** Fetching this much between two ranges costs less than a second request. */
const MAX_GAP = 16 * 1024;

const CONCURRENCY = 8;

interface Piece extends ByteRange {
  readonly bytes: Buffer;
}

/** Reads ranges of a file, from memory if they were prefetched. */
export class FileBytes {
  readonly #file: InputFile;
  readonly #signal?: AbortSignal;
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
    this.#tail = await this.#fetch({ start: Math.max(0, this.size - length), end: this.size });
    return this.#tail.bytes;
  }

  /** Prefetches these ranges, merging nearby ones into one request, and releases those prefetched before. */
  async prefetch(ranges: readonly ByteRange[]): Promise<void> {
    this.#pieces = [];
    const missing = ranges.filter((range) => !this.#held(range));
    this.#pieces = await mapInParallel(mergeRanges(missing), CONCURRENCY, (range) => this.#fetch(range));
  }

  async read(range: ByteRange): Promise<Buffer> {
    const { start, bytes } = this.#held(range) ?? (await this.#fetch(range));
    return bytes.subarray(range.start - start, range.end - start);
  }

  #held({ start, end }: ByteRange): Piece | undefined {
    if (this.#tail && this.#tail.start <= start) return this.#tail;
    return this.#pieces.find((piece) => piece.start <= start && end <= piece.end);
  }

  async #fetch({ start, end }: ByteRange): Promise<Piece> {
    this.#signal?.throwIfAborted();
    const bytes = Buffer.allocUnsafeSlow(end - start);
    let length = 0;
    for await (const chunk of this.#file.read({ start, end })) {
      this.#signal?.throwIfAborted();
      bytes.set(chunk, length);
      length += chunk.length;
    }
    if (length < bytes.length) {
      const message = `${this.#file.url} became shorter while it was read. Read it again.`;
      throw new LakesinkError('DATASET_CHANGED', message, { retryable: true, file: this.#file.url });
    }
    return { start, end, bytes };
  }
}

function mergeRanges(ranges: readonly ByteRange[]): ByteRange[] {
  const maxGap = Math.min(MAX_GAP, FETCH_BYTES / ranges.length);
  const merged: { start: number; end: number }[] = [];
  for (const { start, end } of ranges.toSorted((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && start - last.end <= maxGap) last.end = Math.max(last.end, end);
    else merged.push({ start, end });
  }
  return merged;
}

import { isUtf8 } from 'node:buffer';
import type { Position } from '../../batch/batch.ts';
import { type Problem, rowError } from '../../batch/source.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import type { LakesinkError } from '../../core/error.ts';
import { MAX_RECORD_BYTES } from '../../schema/limits.ts';
import { CR, LF } from './ascii.ts';
import { type InputOptions, type Rereadable, textPieces } from './chunks.ts';

/** What a search gives when it reaches the end of the window and the text goes on. */
export const NEED_MORE = -1;

/** Four bytes long, so that a 32-bit word can be read at any place in the window. */
const SENTINEL = Uint8Array.of(LF, LF, LF, LF);

/**
 * A window on a file's text. A line feed stands just past it, at `limit`, so that a scanning loop needs no
 * other bound. The heap beyond that is free for text that has to be rewritten, until the next `refill`.
 */
export class Input {
  readonly url: string;
  heap = ByteBuffer.over(SENTINEL.slice());
  /** Where the unread text starts, and on which line. */
  position = 0;
  line = 1;
  limit = 0;
  /** Whether the window holds all that is left. */
  ended = false;
  /** How many bytes came before the window. */
  passed = 0;
  /** The way out for a record past the limit on size, which depends on the format. */
  tooLongAdvice: Pick<Problem, 'reason' | 'suggestions'> = {
    reason:
      'Look for a quote that is never closed, or split the record. If quotes are plain text, set csv: { quote: false }.',
    suggestions: [{ option: 'csv.quote', values: [false] }],
  };

  readonly #pieces: AsyncGenerator<Uint8Array>;
  readonly #signal: AbortSignal | undefined;
  #isAllUtf8 = true;

  constructor(file: Rereadable, options: InputOptions, pieces = textPieces(file, options)) {
    this.url = file.url;
    this.#pieces = pieces;
    this.#signal = options.signal;
  }

  /** A window on some lines from the middle of a text, which cannot be refilled. It takes `text` as its heap. */
  static over(text: ByteBuffer): Input {
    const input = new Input({ url: '', async *read() {} }, {});
    input.heap = text;
    input.#closeWindow();
    return input;
  }

  /** Drops the text that has been read, and loads more. Returns false if the input had already ended. */
  async refill(atLeast = 1): Promise<boolean> {
    if (this.ended) return false;
    const { heap } = this;
    const unread = this.limit - this.position;
    if (unread > MAX_RECORD_BYTES) {
      const reason = `the record is longer than ${MAX_RECORD_BYTES / 2 ** 20} MiB. ${this.tooLongAdvice.reason}`;
      throw this.error({ ...this.tooLongAdvice, code: 'LIMIT_EXCEEDED', reason });
    }

    heap.bytes.copyWithin(0, this.position, this.limit);
    heap.length = unread;
    this.passed += this.position;
    this.position = 0;

    // A record that is cut off gets scanned again, so the window doubles to keep that linear.
    const wanted = Math.min(Math.max(2 * unread, unread + atLeast), MAX_RECORD_BYTES + 1);
    while (heap.length < wanted && !this.ended) {
      this.#signal?.throwIfAborted();
      const next = await this.#pieces.next();
      if (next.done) this.ended = true;
      else heap.append(next.value);
    }
    this.#closeWindow();
    return true;
  }

  #closeWindow(): void {
    this.limit = this.heap.length;
    this.heap.append(SENTINEL);

    const { bytes } = this.heap;
    // The window may end inside a character, but no whole record does.
    let end = this.limit;
    while (!this.ended && end > 0 && bytes[end - 1] > 0x7f) end--;
    this.#isAllUtf8 = isUtf8(bytes.subarray(0, end));
  }

  /** Frees the heap past the window, where cells with escapes were stored without them. */
  freeScratch(): void {
    this.heap.length = this.limit + SENTINEL.length;
  }

  isUtf8(start: number, end: number): boolean {
    return this.#isAllUtf8 || isUtf8(this.heap.bytes.subarray(start, end));
  }

  /** The text of a range. Bytes that are not UTF-8 are decoded as Latin-1, which loses none of them. */
  text(start: number, end: number): string {
    const bytes = this.heap.bytes.subarray(start, end);
    return bytes.toString(isUtf8(bytes) ? 'utf8' : 'latin1');
  }

  /** The first line end from `at` on, or `limit`. */
  endOfLine(at: number): number {
    const { bytes } = this.heap;
    let end = at;
    while (bytes[end] !== LF && bytes[end] !== CR) end++;
    return end;
  }

  /** Where the next line starts, given where this one ends. */
  afterLineEnd(end: number): number {
    const { bytes } = this.heap;
    if (end === this.limit) return this.ended ? end : NEED_MORE;
    if (bytes[end] === LF) return end + 1;
    if (end + 1 === this.limit) return this.ended ? end + 1 : NEED_MORE;
    return bytes[end + 1] === LF ? end + 2 : end + 1;
  }

  countLineEnds(start: number, end: number): number {
    const { bytes } = this.heap;
    let count = 0;
    for (let at = start; at < end; at++) {
      if (bytes[at] === LF || (bytes[at] === CR && bytes[at + 1] !== LF)) count++;
    }
    return count;
  }

  /** Skips to the start of a line, or to the end of the text if it has fewer lines. */
  async skipToLine(line: number): Promise<void> {
    while (this.line < line && !(this.ended && this.position === this.limit)) {
      const next =
        this.position === this.limit ? NEED_MORE : this.afterLineEnd(this.endOfLine(this.position));
      if (next === NEED_MORE) {
        await this.refill();
      } else {
        this.position = next;
        this.line++;
      }
    }
  }

  error(problem: Problem, line = this.line): LakesinkError {
    return rowError(problem, this.positionOf(line));
  }

  positionOf(line: number): Position {
    return { unit: 'line', number: line, url: this.url };
  }

  async close(): Promise<void> {
    await this.#pieces.return(undefined);
  }
}

export async function withInput<T>(
  file: Rereadable,
  options: InputOptions,
  use: (input: Input) => Promise<T>,
): Promise<T> {
  const input = new Input(file, options);
  try {
    return await use(input);
  } finally {
    await input.close();
  }
}

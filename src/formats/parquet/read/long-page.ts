// DuckDB's pages reach 100 MB. Such a page is fetched and unpacked a piece at a time, as its values are read.

import { ByteBuffer } from '../../../core/byte-buffer.ts';
import type { ByteRange } from '../../../core/storage.ts';
import { CODECS } from '../spec.ts';
import { Cursor } from './cursor.ts';
import type { Decompress } from './decompress.ts';
import type { FileBytes } from './file-bytes.ts';
import { cutSnappy } from './snappy-cut.ts';

/** About how much of a long page is unpacked at once. */
export const PIECE_BYTES = 1024 * 1024;

/** Where a page's body lies in its file. */
export interface StoredPage extends ByteRange {
  /** Uncompressed. */
  readonly size: number;
  readonly codec: number;
  readonly decompress: Decompress;
}

type Pieces = AsyncGenerator<Uint8Array, undefined>;

export function canReadInPieces(codec: number): boolean {
  return CODECS[codec] === 'snappy' || CODECS[codec] === 'none';
}

/** A cursor that holds only the part of a page that `load` has asked for. */
export class LongPage extends Cursor {
  readonly size: number;
  readonly #pieces: Pieces;

  constructor(file: FileBytes, page: StoredPage, window: number) {
    super(new ByteBuffer(0));
    this.size = page.size;
    const piecesOf = CODECS[page.codec] === 'snappy' ? snappyPieces : storedPieces;
    this.#pieces = piecesOf(file, page, Math.max(window, PIECE_BYTES));
  }

  /** Holds the next `count` values, if the page has them. A `width` of 0 means that each has its length before it. */
  async load(count: number, width: number): Promise<void> {
    if (width > 0) return this.#hold(count * width);

    for (let index = 0, length = 0; index < count; index++) {
      if (length + 4 > this.remaining) await this.#hold(length + 4);
      if (length + 4 > this.remaining) return;
      length += 4 + this.buffer.view.getUint32(this.at + length, true);
      if (length > this.remaining) await this.#hold(length);
    }
  }

  /** Bytes that have been read stay as they are, since columns point into them. */
  async #hold(length: number): Promise<void> {
    while (this.remaining < length) {
      const { value: piece } = await this.#pieces.next();
      if (!piece) return;
      if (this.at > 0) {
        this.buffer = ByteBuffer.over(this.bytes(this.remaining));
        this.at = 0;
      }
      this.buffer.append(piece);
      this.end = this.buffer.length;
    }
  }
}

async function* storedPieces(file: FileBytes, { start, end }: StoredPage, window: number): Pieces {
  for (let at = start; at < end; at += window) {
    const bytes = await file.read({ start: at, end: Math.min(end, at + window) });
    for (let from = 0; from < bytes.length; from += PIECE_BYTES)
      yield bytes.subarray(from, from + PIECE_BYTES);
  }
}

/** Snappy's format does not promise pieces that stand alone. From the first that does not, the page is unpacked whole. */
async function* snappyPieces(file: FileBytes, page: StoredPage, window: number): Pieces {
  const { end, size, decompress } = page;
  let done = 0;

  for (let start = page.start; start < end; ) {
    const input = Cursor.over(await file.read({ start, end: Math.min(end, start + window) }));
    if (start === page.start && input.varint() !== size) break;

    const doneBefore = done;
    for (const piece of cutSnappy(input, size - done, PIECE_BYTES)) {
      done += piece.size;
      yield decompress(piece.stream, piece.size);
    }
    if (done === doneBefore) break;
    start += input.at;
  }
  if (done < size) yield decompress(await file.read(page), size).subarray(done);
}

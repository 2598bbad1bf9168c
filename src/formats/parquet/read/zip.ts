import { BATCH_BYTES } from '../../../batch/batch.ts';
import type { Column } from '../../../batch/column.ts';
import { damaged } from './errors.ts';

/** Consecutive rows of one column. The column's capacity is their number. */
export interface Piece {
  readonly column: Column;
  /** How many rows were left out since the last piece. */
  readonly skipped?: number;
}

export type Pieces = AsyncIterator<Piece, undefined>;

export interface Rows {
  /** The first row's index in its row group. */
  readonly start: number;
  readonly length: number;
  readonly columns: readonly Column[];
}

/** Combines columns whose pieces end at different rows into batches of equal length. */
export class Zip {
  readonly #sources: readonly Pieces[];
  readonly #capacity: number;
  readonly #signal?: AbortSignal;
  /** Each source's latest piece, and the row at which that ends. */
  readonly #pieces: Column[] = [];
  readonly #ends: number[];
  #firstWanted = 0;

  /** `open` starts the sources. They may leave out any rows before the one that `firstWanted` gives at the time. */
  constructor(
    open: (firstWanted: () => number) => readonly Pieces[],
    capacity: number,
    signal?: AbortSignal,
  ) {
    this.#sources = open(() => this.#firstWanted);
    this.#ends = this.#sources.map(() => 0);
    this.#capacity = capacity;
    this.#signal = signal;
  }

  /** Each call must ask for later rows than the last did. */
  async *rows(from: number, to: number): AsyncGenerator<Rows> {
    const pieces = this.#pieces;
    const ends = this.#ends;
    for (let start = from; start < to; ) {
      this.#firstWanted = start;
      let available = Math.min(this.#capacity, to - start);
      for (let index = 0; index < ends.length; index++) {
        while (ends[index] <= start) await this.#advance(index);
        available = Math.min(available, ends[index] - start);
      }

      const offsetIn = (piece: Column, index: number): number => start - (ends[index] - piece.nulls.length);
      for (const length of splitByBytes(pieces, pieces.map(offsetIn), available)) {
        this.#signal?.throwIfAborted();
        const columns = pieces.map((piece, index) => sliceColumn(piece, offsetIn(piece, index), length));
        yield { start, length, columns };
        start += length;
      }
    }
  }

  async #advance(index: number): Promise<void> {
    const { value } = await this.#sources[index].next();
    if (!value) throw damaged('a column ends early');
    this.#pieces[index] = value.column;
    this.#ends[index] += (value.skipped ?? 0) + value.column.nulls.length;
  }
}

/** Splits `count` rows into batch lengths by size, since a dictionary of long strings can expand to gigabytes. */
function splitByBytes(pieces: readonly Column[], offsets: readonly number[], count: number): number[] {
  const total = pieces.reduce((sum, piece, index) => sum + bytesIn(piece, offsets[index], count), 0);
  if (total < BATCH_BYTES) return [count];

  const sizes = new Float64Array(count);
  for (const [index, piece] of pieces.entries()) {
    if (piece.slotKind === 'bytes') addSizes(piece, offsets[index], sizes);
  }

  const lengths: number[] = [];
  for (let row = 0, start = 0, size = 0; row < count; row++) {
    size += sizes[row];
    if (size < BATCH_BYTES && row < count - 1) continue;
    lengths.push(row + 1 - start);
    start = row + 1;
    size = 0;
  }
  return lengths;
}

function bytesIn({ slotKind, nulls, words }: Column, offset: number, count: number): number {
  if (slotKind !== 'bytes') return 0;
  let size = 0;
  for (let row = offset; row < offset + count; row++) {
    if (nulls[row] === 0) size += words[2 * row + 1] - words[2 * row];
  }
  return size;
}

function addSizes({ nulls, words }: Column, offset: number, sizes: Float64Array): void {
  for (let index = 0, row = offset; index < sizes.length; index++, row++) {
    if (nulls[row] === 0) sizes[index] += words[2 * row + 1] - words[2 * row];
  }
}

export function sliceColumn(column: Column, start: number, length: number): Column {
  return length === column.nulls.length ? column : column.slice(start, start + length);
}

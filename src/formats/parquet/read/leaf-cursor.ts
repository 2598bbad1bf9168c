import { BATCH_BYTES } from '../../../batch/batch.ts';
import { Column } from '../../../batch/column.ts';
import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import { MAX_RECORD_BYTES } from '../../../schema/limits.ts';
import type { Block } from './blocks.ts';
import { damaged, LEAVE_OUT, tooLarge } from './errors.ts';
import { HELD_ENTRY_BYTES, type Hold } from './held-bytes.ts';

/** What an entry counts toward the size of its row, apart from the bytes of a string. */
const ENTRY_BYTES = 2;

/** Cuts a leaf's blocks, which may end anywhere, into blocks of whole rows. */
export class LeafCursor {
  readonly #source: AsyncIterator<Block, undefined>;
  readonly #hold: Hold;
  /** The blocks that are loaded and not used up. The first `#offset` entries of the first are taken. */
  readonly #blocks: Block[] = [];
  #offset = 0;
  /** For each row that `measure` found, the number of entries up to its end. */
  readonly #rowEnds: number[] = [];
  /** What the blocks take, with those of the rows that were taken last, since those are still in use. */
  #heldBytes = 0;

  constructor(source: AsyncIterator<Block, undefined>, hold: Hold) {
    this.#source = source;
    this.#hold = hold;
  }

  /**
   * Loads the next rows, and adds the size of each to `sizes`. It stops after `limit` rows, or once `sizes` add up to
   * a full batch, and returns the number of rows.
   */
  async measure(sizes: Float64Array, limit: number): Promise<number> {
    this.#heldBytes = 0;
    for (const index of this.#blocks.keys()) this.#count(index);

    let row = 0;
    let total = 0;
    let entries = 0;
    let index = 0;
    let at = this.#offset;
    let block = this.#blocks[0] ?? (await this.#load());
    if (block?.repetitions[at]) throw damaged('a column starts within a row');

    for (; row < limit && total < BATCH_BYTES; row++) {
      if (!block) throw damaged('a nested column ends early');
      do {
        const end = startOfNextRow(block.repetitions, at);
        entries += end - at;
        sizes[row] += (end - at) * ENTRY_BYTES + block.column.byteSize(at, end);
        if (sizes[row] > MAX_RECORD_BYTES) {
          throw tooLarge('one value takes too many bytes', MAX_RECORD_BYTES, LEAVE_OUT, 'columns');
        }
        at = end;
        if (at < block.definitions.length) break;
        block = this.#blocks[++index] ?? (await this.#load());
        at = 0;
      } while (block?.repetitions[0]);
      this.#rowEnds[row] = entries;
      total += sizes[row];
    }
    return row;
  }

  /** Removes the entries of the first `rowCount` rows that were just measured. */
  take(rowCount: number): Block {
    const spans: Span[] = [];
    const length = this.#rowEnds[rowCount - 1];
    for (let left = length; left > 0; ) {
      const [block] = this.#blocks;
      const start = this.#offset;
      const end = Math.min(block.definitions.length, start + left);
      spans.push({ block, start, end });
      left -= end - start;
      this.#offset = end % block.definitions.length;
      if (this.#offset === 0) this.#blocks.shift();
    }
    const [{ block }] = spans;
    return spans.length === 1 && length === block.definitions.length ? block : join(spans, length);
  }

  get isExhausted(): boolean {
    return this.#blocks.length === 0;
  }

  async #load(): Promise<Block | undefined> {
    const { value } = await this.#source.next();
    if (!value) return undefined;
    this.#blocks.push(value);
    this.#count(this.#blocks.length - 1);
    return value;
  }

  /** A block keeps its whole page in memory. Neighbouring blocks may share one. */
  #count(index: number): void {
    const { heap, nulls } = this.#blocks[index].column;
    const isShared = this.#blocks[index - 1]?.column.heap === heap;
    this.#heldBytes += nulls.length * HELD_ENTRY_BYTES + (isShared ? 0 : heap.length);
    this.#hold(this.#heldBytes);
  }
}

function startOfNextRow(repetitions: Uint8Array, at: number): number {
  if (repetitions.length === 0) return at + 1;
  let end = at + 1;
  while (end < repetitions.length && repetitions[end] > 0) end++;
  return end;
}

interface Span {
  readonly block: Block;
  readonly start: number;
  readonly end: number;
}

/** The bytes of strings are copied only if the spans come from different pages. */
function join(spans: readonly Span[], length: number): Block {
  const first = spans[0].block;
  const { type, heap, slotKind } = first.column;
  const sharesHeap = slotKind !== 'bytes' || spans.every(({ block }) => block.column.heap === heap);
  const column = new Column(type, length, sharesHeap ? heap : undefined);
  const definitions = new Uint8Array(length);
  const repetitions = new Uint8Array(first.repetitions.length === 0 ? 0 : length);

  let at = 0;
  for (const { block, start, end } of spans) {
    definitions.set(block.definitions.subarray(start, end), at);
    if (repetitions.length > 0) repetitions.set(block.repetitions.subarray(start, end), at);
    column.nulls.set(block.column.nulls.subarray(start, end), at);
    column.words.set(block.column.words.subarray(2 * start, 2 * end), 2 * at);
    if (!sharesHeap) copyBytes(block.column.heap, column, at, at + end - start);
    at += end - start;
  }
  return { column, definitions, repetitions };
}

/** Moves these rows, whose slots point into `source`, to the column's own heap. */
function copyBytes(source: ByteBuffer, column: Column, from: number, to: number): void {
  const { heap, nulls } = column;
  for (let row = from; row < to; row++) {
    if (nulls[row] === 1) continue;
    const start = heap.length;
    heap.appendSlice(source, column.start(row), column.end(row));
    column.setSlice(row, start, heap.length);
  }
}

// The difference of two multisets of rows, in bounded memory.
//
// Each row becomes an entry of plain bytes, which goes to one of 64 shards by its hash, so that equal rows meet in one
// shard. A shard that is too large for memory is split again by another hash. Rows are compared by their bytes, and
// never by their hashes alone.

import { setImmediate } from 'node:timers/promises';
import type { Column } from '../../batch/column.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import { hashBytes } from '../../partition/buckets.ts';
import { KeyTable } from '../../partition/key-table.ts';
import type { RowMarks } from '../../writer/row-marks.ts';
import { SpillLists } from '../../writer/spill.ts';
import type { FileBatch } from '../scan-files.ts';

/** An entry has four 32-bit words, and then the row's values. */
const SIZE = 0;
const SIGN = 4;
const PLACE = 8;
const ROW = 12;
const HEADER_BYTES = 16;

const SHARDS = 64;
const LEAST_SHARD_BYTES = 256 * 1024;
const MOST_SHARD_BYTES = 256 * 1024 * 1024;

/** A shard that is still too large after this many splits holds many copies of a few rows, and only distinct rows take memory. */
const MAX_DEPTH = 3;

/** -1 for a row that is removed, and 1 for one that is added. */
export type Sign = -1 | 1;

export class RowDifference {
  readonly #maxMemory: number;
  readonly #signal: AbortSignal | undefined;
  readonly #depth: number;
  readonly #shards: SpillLists;
  readonly #shardBytes = new Float64Array(SHARDS);
  readonly #entry = new ByteBuffer();

  constructor(maxMemory: number, signal: AbortSignal | undefined, depth = 0) {
    this.#maxMemory = maxMemory;
    this.#signal = signal;
    this.#depth = depth;
    this.#shards = new SpillLists({ maxMemory: maxMemory / 4 });
  }

  /** `place` is the number of the rows' file. All batches must have the same columns. */
  add(sign: Sign, place: number, { columns, length, indexOf }: FileBatch): Promise<void> {
    const entry = this.#entry;
    for (let row = 0; row < length; row++) {
      entry.length = HEADER_BYTES;
      for (let index = 0; index < columns.length; index++) appendValue(entry, columns[index], row);
      entry.view.setInt32(SIZE, entry.length, true);
      entry.view.setInt32(SIGN, sign, true);
      entry.view.setInt32(PLACE, place, true);
      entry.view.setUint32(ROW, indexOf(row), true);
      this.#addEntry(entry, 0, entry.length);
    }
    return this.#shards.spillIfFull();
  }

  /** Marks the rows that no row of the other sign cancels. Each row cancels one. */
  async markRemaining(marks: RowMarks): Promise<void> {
    const maxBytes = Math.min(Math.max(this.#maxMemory / 8, LEAST_SHARD_BYTES), MOST_SHARD_BYTES);
    const chunk = new ByteBuffer();
    for (let shard = 0; shard < SHARDS; shard++) {
      const bytes = this.#shardBytes[shard];
      if (bytes === 0) continue;

      const read = (): Iterable<ByteBuffer> => this.#shards.read(shard, chunk);
      if (bytes > maxBytes && this.#depth < MAX_DEPTH) await this.#splitAndMark(read(), marks);
      else await markInShard(read, marks);

      if (bytes > LEAST_SHARD_BYTES) await setImmediate();
      this.#signal?.throwIfAborted();
    }
  }

  clear(): Promise<void> {
    return this.#shards.clear();
  }

  #addEntry(entries: ByteBuffer, start: number, end: number): void {
    const shard = hashBytes(entries.bytes, this.#depth, start + HEADER_BYTES, end) & (SHARDS - 1);
    this.#shards.extend(shard, end - start).appendSlice(entries, start, end);
    this.#shardBytes[shard] += end - start;
  }

  async #splitAndMark(chunks: Iterable<ByteBuffer>, marks: RowMarks): Promise<void> {
    const split = new RowDifference(this.#maxMemory / 2, this.#signal, this.#depth + 1);
    try {
      for (const entries of chunks) {
        for (let at = 0; at < entries.length; at = endOf(entries, at))
          split.#addEntry(entries, at, endOf(entries, at));
        await split.#shards.spillIfFull();
      }
      await split.markRemaining(marks);
    } finally {
      await split.clear();
    }
  }
}

/** The first pass sums the signs of each distinct row, and the second marks as many of its entries as that leaves. */
async function markInShard(read: () => Iterable<ByteBuffer>, marks: RowMarks): Promise<void> {
  const distinct = new KeyTable();
  const balances: number[] = [];

  function numberOf(entries: ByteBuffer, at: number): number {
    distinct.addBytes(entries, at + HEADER_BYTES, endOf(entries, at));
    return distinct.finish();
  }

  for (const entries of read()) {
    for (let at = 0; at < entries.length; at = endOf(entries, at)) {
      const number = numberOf(entries, at);
      balances[number] = (balances[number] ?? 0) + entries.view.getInt32(at + SIGN, true);
    }
  }
  if (balances.every((balance) => balance === 0)) return;

  for (const entries of read()) {
    const { view } = entries;
    for (let at = 0; at < entries.length; at = endOf(entries, at)) {
      const number = numberOf(entries, at);
      const sign = view.getInt32(at + SIGN, true);
      if (Math.sign(balances[number]) !== sign) continue;
      balances[number] -= sign;
      marks.mark(view.getInt32(at + PLACE, true), view.getUint32(at + ROW, true));
    }
    await marks.spillIfFull();
  }
}

function endOf({ view }: ByteBuffer, at: number): number {
  return at + view.getInt32(at + SIZE, true);
}

/** Appends a value as bytes. Two values of one type get the same bytes only if they are equal, or are both NaN. */
function appendValue(out: ByteBuffer, column: Column, row: number): void {
  const { slotKind, nulls, words, children } = column;
  out.appendByte(nulls[row]);
  if (nulls[row] === 1) return;

  if (slotKind === 'number' && Number.isNaN(column.numbers[row])) {
    appendWord(out, -1);
    appendWord(out, -1);
  } else if (slotKind === 'number' || slotKind === 'int64') {
    appendWord(out, words[2 * row]);
    appendWord(out, words[2 * row + 1]);
  } else if (slotKind === 'bytes') {
    appendWord(out, column.end(row) - column.start(row));
    out.appendSlice(column.heap, column.start(row), column.end(row));
  } else {
    const [start, end] = [column.childStart(row), column.childEnd(row)];
    appendWord(out, end - start);
    for (let item = start; item < end; item++) for (const child of children) appendValue(out, child, item);
  }
}

function appendWord(out: ByteBuffer, word: number): void {
  const at = out.skip(4);
  out.view.setInt32(at, word, true);
}

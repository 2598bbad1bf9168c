// How a source lets other threads read it in splits.
//
// A thread's work is speculative. It gives up a split at anything but plain, good rows, and the source then reads that
// split itself, in its turn. So errors, dead letters and changes of type all come from one thread, in order.

import type { Batch } from '../batch/batch.ts';
import { type DecodeRequest, type InputFile, withExcerpts } from '../formats/format.ts';
import type { FormatName } from '../formats/options.ts';
import type { Datum } from '../schema/datum.ts';
import type { Schema } from '../schema/types.ts';
import type { UserCsvLayout } from './csv/user-records.ts';
import type { ReaderState } from './types/inferred-reader.ts';

/**
 * A thread gives up a split whose rows take more. This bounds the memory for a split that compresses very well,
 * and keeps each row below the limit on its size.
 */
export const MAX_ENCODED_BYTES = 24 * 1024 * 1024;

/** How to read a run of records from the middle of a text file. Like every plan, it is plain data. */
export interface RecordsPlan {
  readonly kind: 'records';
  readonly syntax: UserCsvLayout | 'json';
  /** The file's column names or keys so far. */
  readonly names: readonly string[];
  readonly state: ReaderState;
}

/** How to read a data file, or some of its row groups. */
export interface FilePlan {
  readonly kind: 'file';
  readonly format: FormatName;
  readonly request: Omit<DecodeRequest, 'reject' | 'signal' | 'filter' | 'hasWantedRow'>;
  /** The file's size, and where in the file each of the split's chunks is from. */
  readonly size: number;
  readonly ranges: readonly { readonly start: number; readonly length: number }[];
  /** The columns that follow the file's own, and the one value of each. */
  readonly partitions: Schema;
  readonly values: readonly Datum[];
}

/** The file of a split, of which only the split's own chunks can be read. */
export function fileOf({ size, ranges }: FilePlan, chunks: readonly Uint8Array[]): InputFile {
  function read(): never {
    throw new Error('The split lacks this part of the file.');
  }
  return withExcerpts(
    { url: '', size, read },
    ranges.map(({ start }, index) => ({ start, bytes: chunks[index] })),
  );
}

export interface Split {
  readonly plan: RecordsPlan | FilePlan;
  readonly chunks: readonly Uint8Array[];
  /** The `schema` of the batches that the source would make of it. */
  readonly schema: Schema;
}

/** A split that another thread has read. The consumer adds the members that hold its rows. */
export interface FinishedSplit {
  /** The number of lines in a split of a text file. */
  readonly lines: number;
}

/** A split that another thread is reading. */
export interface Offer<Finished> {
  /** Call it when all earlier rows have been yielded. With no result, the source must read the split itself. */
  claim(): Promise<Finished | undefined>;
  cancel(): void;
}

/** The consumer's threads. */
export interface Threads<Finished> {
  /** How many bytes of input to hold ahead of the rows that have been yielded. It is 0 while no thread runs. */
  readonly lookahead: number;
  /** Tells the size of the whole input, so that threads start only for a large one. */
  expect(bytes: number): void;
  /** Returns nothing if the source must read the split itself, as when no thread is free. */
  offer(split: Split): Offer<Finished> | undefined;
}

export type Divide = <Finished extends FinishedSplit>(
  threads: Threads<Finished>,
) => AsyncIterable<Batch | Finished>;

/** Batches that can be read by `divide` instead. A step that wraps them, such as a filter, hides that method. */
interface Divisible extends AsyncIterable<Batch> {
  readonly divide: Divide;
}

export function divisible(batches: AsyncIterable<Batch>, divide: Divide): Divisible {
  return { [Symbol.asyncIterator]: () => batches[Symbol.asyncIterator](), divide };
}

export function isDivisible(batches: AsyncIterable<Batch>): batches is Divisible {
  return 'divide' in batches;
}

/** The splits of a source that have been fetched and not yet read, in order. */
export class Lookahead<Item extends { readonly size: number }> {
  readonly #source: AsyncGenerator<Item>;
  readonly #items: Item[] = [];
  #size = 0;
  /** An error in fetching is thrown only after the earlier items have been taken, since one of their rows may fail first. */
  #failure: { readonly error: unknown } | undefined;

  constructor(source: AsyncGenerator<Item>) {
    this.#source = source;
  }

  get first(): Item | undefined {
    return this.#items[0];
  }

  /** Fetches until it holds more than `size` bytes. */
  async fill(size: number, onItem?: (item: Item) => void): Promise<void> {
    while (this.#size <= size && !this.#failure) {
      const next = await this.#source.next().catch((error) => {
        this.#failure = { error };
      });
      if (!next || next.done) return;
      this.#items.push(next.value);
      this.#size += next.value.size;
      onItem?.(next.value);
    }
  }

  /** Removes the first item. It gives nothing at the source's end. */
  async take(): Promise<Item | undefined> {
    await this.fill(0);
    const item = this.#items.shift();
    if (!item && this.#failure) throw this.#failure.error;
    this.#size -= item?.size ?? 0;
    return item;
  }

  async close(): Promise<void> {
    await this.#source.return(undefined);
  }
}

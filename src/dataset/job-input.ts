import type { OffsetMove } from '../commit/job.ts';
import { LakesinkError } from '../core/error.ts';
import { quote } from '../core/quote.ts';
import { DataFrame, sourceOf } from '../frame/data-frame.ts';
import type { Rows } from '../schema/row-cursor.ts';
import { rowSource } from '../schema/row-source.ts';
import type { BatchSource, Scan, ScanRequest } from '../schema/source.ts';
import type { Redelivery } from './redelivery.ts';
import type { OffsetOptions } from './write-options.ts';

/** What a job can write: an iterable, async iterable or stream of rows or of arrays of rows, or a `DataFrame`. */
export type Source<Row = object> = Rows<Row> | DataFrame<Row>;

/** A row's offset, which must be whole and exact. `number` is its place in the source. */
export function offsetOf(offsets: OffsetOptions, row: unknown, number: number): bigint {
  const offset = offsets.of(row as object);
  if (typeof offset === 'bigint' || Number.isSafeInteger(offset)) return BigInt(offset);
  throw new LakesinkError(
    'INVALID_DATA',
    `In row ${number}: offsets.of gave ${quote(offset)}. It must give a whole number, and past 2^53 a bigint.`,
  );
}

/** A user's source, less the rows that its stream has committed before. */
export class JobInput implements BatchSource {
  /** Where the stream stands. It is set before each scan. */
  committed: bigint | undefined;
  duplicates = 0;
  readonly #source: BatchSource;
  readonly #offsets: OffsetOptions | undefined;
  readonly #redelivery: Redelivery | undefined;
  #last: bigint | undefined;
  #rows = 0;

  constructor(rows: Source, offsets?: OffsetOptions, redelivery?: Redelivery) {
    const keep = offsets && ((row: unknown): boolean => this.#isNew(offsets, row));
    this.#offsets = offsets;
    this.#redelivery = redelivery;
    this.#source = batchesOf(rows, keep);
  }

  /** Nothing if no row was new. */
  get offsetMove(): OffsetMove | undefined {
    if (!this.#offsets || this.#last === undefined || this.duplicates === this.#rows) return undefined;
    return { stream: this.#offsets.stream, from: this.committed, to: this.#last };
  }

  scan(request: ScanRequest): Promise<Scan> {
    this.duplicates = 0;
    this.#last = undefined;
    this.#rows = 0;
    return this.#source.scan(request);
  }

  close(): Promise<void> {
    return this.#source.close();
  }

  #isNew(offsets: OffsetOptions, row: unknown): boolean {
    const offset = offsetOf(offsets, row, ++this.#rows);
    if (this.#last !== undefined && offset < this.#last) {
      throw new LakesinkError(
        'INVALID_DATA',
        `In row ${this.#rows}: the offset falls from ${this.#last} to ${offset} in stream ${quote(offsets.stream)}. ` +
          'Sort the rows, or give each partition of the source a stream of its own.',
      );
    }

    const isNew = this.committed === undefined || offset > this.committed;
    if (isNew) {
      this.#redelivery?.noteMove(later(this.committed, this.#last), offset);
    } else {
      this.#redelivery?.checkDuplicate(offset);
      this.duplicates++;
    }
    this.#last = offset;
    return isNew;
  }
}

export function later(a: bigint | undefined, b: bigint | undefined): bigint | undefined {
  return a === undefined || (b !== undefined && b > a) ? b : a;
}

/** An array is copied, since its owner may empty it before the job reads it. */
function batchesOf(rows: Source, keep: ((row: unknown) => boolean) | undefined): BatchSource {
  if (rows instanceof DataFrame) return sourceOf(keep ? rows.filter(keep) : rows);
  return rowSource(Array.isArray(rows) ? rows.slice() : rows, { keep });
}

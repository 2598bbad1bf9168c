import { DataFrame, sourceOf } from '../api/frame/data-frame.ts';
import type { Rows } from '../batch/row-source.ts';
import { rowSource } from '../batch/row-source.ts';
import type { BatchSource, Scan, ScanRequest } from '../batch/source.ts';
import { LakesinkError, quote } from '../core/error.ts';
import { rowType } from '../schema/copy-value.ts';
import type { Redelivery } from '../streaming/redelivery.ts';
import { RowChannel } from '../streaming/row-channel.ts';
import { offsetOf, type RowCopier } from '../streaming/row-copier.ts';
import type { OffsetMove } from '../table/hive/job.ts';
import type { OffsetOptions } from './write-options.ts';

/** What a job can write: an iterable, async iterable or stream of rows or of arrays of rows, or a `DataFrame`. */
export type Source<Row = object> = Rows<Row> | DataFrame<Row>;

/** A user's source, less the rows that its stream has committed before. */
export class JobInput implements BatchSource {
  /** Where the stream stands. It is set before each scan. */
  committed: bigint | undefined;
  duplicates = 0;
  readonly #source: BatchSource;
  readonly #offsets: OffsetOptions | undefined;
  readonly #redelivery: Redelivery | undefined;
  /** Rows that are pushed are copied at once, and the copier must know what this job will read of them. */
  readonly #copier: RowCopier | undefined;
  #last: bigint | undefined;
  #rows = 0;

  constructor(rows: Source, offsets?: OffsetOptions, redelivery?: Redelivery) {
    const keep = offsets && ((row: unknown): boolean => this.#isNew(offsets, row));
    this.#offsets = offsets;
    this.#redelivery = redelivery;
    this.#source = batchesOf(rows, keep);
    this.#copier = rows instanceof RowChannel ? rows.copier : undefined;
    if (this.#copier) this.#copier.offsets = offsets;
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
    if (this.#copier) this.#copier.rowType = rowType(request.types);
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

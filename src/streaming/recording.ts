import { type Batch, columnOf, reshape, takeColumns, takeRows } from '../batch/batch.ts';
import type { BatchSource, Scan, ScanRequest } from '../batch/source.ts';
import { hasCode } from '../core/error.ts';
import type { OffsetOptions } from '../operations/options.ts';
import type { Schema } from '../schema/types.ts';
import type { MemoryLimit } from '../writer/memory.ts';
import { SpillLists } from '../writer/spill.ts';
import { SpilledBatches } from '../writer/spilled-batches.ts';
import type { OpenRows } from './offsets.ts';
import { offsetOf, streamOf } from './row-offset.ts';

/** All that the filter of a later attempt sees of a row. */
interface RecordedOffset {
  /** The row's place in the source. */
  readonly number: number;
  readonly stream: string;
  readonly offset: bigint;
}

/** The option `offsets` for a recording's rows. */
export const RECORDED_OFFSETS: OffsetOptions = {
  stream: (row) => (row as RecordedOffset).stream,
  of: (row) => (row as RecordedOffset).offset,
};

/** A row's number, its stream's number and its offset. */
const OFFSET_BYTES = 16;

/**
 * A copy of the rows that a source gave once, in memory or in a spill file. Their offsets are kept apart from them,
 * since a row that the source rejects is in no batch, and still moves its stream.
 */
export class Recording {
  /** Whether the source has been asked for rows. */
  hasBegun = false;
  /** Whether it holds more than its limit in memory, because the temp folder is full or read-only. */
  isOverfull = false;
  /** In place of a row's output, it stores the row's place in the source. */
  readonly #batches: SpilledBatches;
  readonly #offsets: SpillLists;
  readonly #streams = new Map<string, number>();
  #schema: Schema = [];

  /** The rows and the offsets each keep to `limit`. */
  constructor(limit: MemoryLimit) {
    this.#batches = new SpilledBatches(limit);
    this.#offsets = new SpillLists(limit);
  }

  /** The same rows, which are recorded as they are read. */
  record(open: OpenRows, offsets: OffsetOptions | undefined): OpenRows {
    return (keep, validate) => {
      const source = open(keep && offsets && this.#recordingOffsets(keep, offsets), validate);
      return {
        scan: async (request) => {
          this.hasBegun = true;
          const scan = await source.scan(request);
          this.#schema = scan.schema;
          return { ...scan, batches: this.#recordBatches(scan.batches) };
        },
        close: () => source.close(),
      };
    };
  }

  /** The recorded rows, with their first positions. `isLeftOut` is given a row's place in the source. */
  replay(isLeftOut: (number: number) => boolean): OpenRows {
    return (keep): BatchSource => ({
      scan: async (request): Promise<Scan> => {
        const unused = this.#unusedColumns(request);
        const batches = withoutColumns(this.#replayBatches(keep, isLeftOut), unused);
        return { schema: this.#schema.filter(({ name }) => !unused.has(name)), batches };
      },
      close: async () => {},
    });
  }

  async clear(): Promise<void> {
    await Promise.all([this.#batches.clear(), this.#offsets.clear()]);
  }

  #recordingOffsets(keep: (row: unknown) => boolean, offsets: OffsetOptions): (row: unknown) => boolean {
    let number = 0;
    return (row) => {
      number++;
      if (!keep(row)) return false;
      this.#addOffset(number, streamOf(offsets, row, number), offsetOf(offsets, row, number));
      return true;
    };
  }

  #addOffset(number: number, stream: string, offset: bigint): void {
    const streamNumber = this.#streams.get(stream) ?? this.#streams.size;
    if (streamNumber === this.#streams.size) this.#streams.set(stream, streamNumber);

    const list = this.#offsets.extend(0, OFFSET_BYTES);
    const at = list.skip(OFFSET_BYTES);
    list.view.setInt32(at, number, true);
    list.view.setInt32(at + 4, streamNumber, true);
    list.view.setBigInt64(at + 8, offset, true);
  }

  async *#recordBatches(batches: AsyncIterable<Batch>): AsyncIterable<Batch> {
    for await (const batch of batches) {
      this.#schema = batch.schema;
      await this.#addBatch(batch);
      yield batch;
    }
  }

  async #addBatch(batch: Batch): Promise<void> {
    const rows: number[] = [];
    const numbers = new Int32Array(batch.length);
    for (let row = 0; row < batch.length; row++) {
      rows.push(row);
      numbers[row] = batch.positionOf(row).number;
    }

    try {
      if (batch.length > 0) await this.#batches.add(batch, numbers, rows);
      await this.#offsets.spillIfFull();
    } catch (error) {
      // A connector's messages are all in memory anyway, and a sink ends its job early.
      if (!hasCode(error, 'STORAGE')) throw error;
      this.isOverfull = true;
    }
  }

  async *#replayBatches(
    keep: ((row: unknown) => boolean) | undefined,
    isLeftOut: (number: number) => boolean,
  ): AsyncIterable<Batch> {
    const offsets = this.#readOffsets();

    /** Shows `keep` each offset up to that of this row, and gives its answer for the last. */
    function keepUpTo(number: number): boolean {
      for (let next = offsets.next(); keep && !next.done; next = offsets.next()) {
        const isKept = keep(next.value);
        if (next.value.number === number) return isKept;
      }
      return true;
    }

    for (const batch of this.#batches.read()) {
      const numbers = batch.outputs;
      const rows = [...numbers.keys()].filter((row) => keepUpTo(numbers[row]) && !isLeftOut(numbers[row]));
      yield takeRows(reshape(batch, { positionOf: (row) => ({ unit: 'row', number: numbers[row] }) }), rows);
    }
    keepUpTo(Number.POSITIVE_INFINITY);
  }

  *#readOffsets(): Generator<RecordedOffset> {
    const streams = [...this.#streams.keys()];
    for (const { view, length } of this.#offsets.read(0)) {
      for (let at = 0; at < length; at += OFFSET_BYTES) {
        const stream = streams[view.getInt32(at + 4, true)];
        yield { number: view.getInt32(at, true), stream, offset: view.getBigInt64(at + 8, true) };
      }
    }
  }

  /** A batch has each column that the table had, also if no row gave it. Such a column may have been dropped since. */
  #unusedColumns({ types }: ScanRequest): Set<string> {
    const unused = new Set(this.#schema.map(({ name }) => name).filter((name) => !types?.has(name)));
    for (const batch of unused.size > 0 ? this.#batches.read([...unused]) : []) {
      for (const { name } of batch.schema) {
        const missing = columnOf(batch, name).missing?.subarray(0, batch.length);
        if (!missing || missing.includes(0)) unused.delete(name);
      }
    }
    return unused;
  }
}

async function* withoutColumns(
  batches: AsyncIterable<Batch>,
  names: ReadonlySet<string>,
): AsyncIterable<Batch> {
  let whole: Schema | undefined;
  let rest: Schema = [];
  for await (const batch of batches) {
    if (batch.schema !== whole) rest = batch.schema.filter(({ name }) => !names.has(name));
    whole = batch.schema;
    yield takeColumns(batch, rest);
  }
}

import { type Batch, columnOf, reshape, takeColumns, takeRows } from '../batch/batch.ts';
import type { BatchSource, Scan, ScanRequest } from '../batch/source.ts';
import { hasCode } from '../core/error.ts';
import type { OffsetOptions } from '../operations/options.ts';
import type { Schema } from '../schema/types.ts';
import type { MemoryLimit } from '../writer/memory.ts';
import { SpilledBatches } from '../writer/spilled-batches.ts';
import type { LoggedOffset, OffsetLog } from './offset-log.ts';
import type { OpenRows } from './offsets.ts';

/** The option `offsets` for a recording's rows, of which the filter of a later attempt sees only the logged offsets. */
export const RECORDED_OFFSETS: OffsetOptions = {
  stream: (row) => (row as LoggedOffset).stream,
  of: (row) => (row as LoggedOffset).offset,
};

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
  #schema: Schema = [];

  constructor(limit: MemoryLimit) {
    this.#batches = new SpilledBatches(limit);
  }

  /** The same rows, which are recorded as they are read. */
  record(open: OpenRows): OpenRows {
    return (keep, validate) => {
      const source = open(keep, validate);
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
  replay(offsets: OffsetLog, isLeftOut: (number: number) => boolean): OpenRows {
    return (keep): BatchSource => ({
      scan: async (request): Promise<Scan> => {
        const unused = this.#unusedColumns(request);
        const batches = withoutColumns(this.#replayBatches(offsets.read(), keep, isLeftOut), unused);
        return { schema: this.#schema.filter(({ name }) => !unused.has(name)), batches };
      },
      close: async () => {},
    });
  }

  clear(): Promise<void> {
    return this.#batches.clear();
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
    } catch (error) {
      // A connector's messages are all in memory anyway, and a sink ends its job early.
      if (!hasCode(error, 'STORAGE')) throw error;
      this.isOverfull = true;
    }
  }

  async *#replayBatches(
    offsets: Iterator<LoggedOffset>,
    keep: ((row: unknown) => boolean) | undefined,
    isLeftOut: (number: number) => boolean,
  ): AsyncIterable<Batch> {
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

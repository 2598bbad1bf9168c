// Applies partial rows to the rows that they follow. The join has found which rows these are, but holds no values.

import { BATCH_BYTES, type Batch, batchCapacity, columnOf, type Position } from '../../batch/batch.ts';
import { Column, SLOT_BYTES } from '../../batch/column.ts';
import { rowError } from '../../batch/source.ts';
import { type LakesinkError, quote } from '../../core/error.ts';
import type { Schema } from '../../schema/types.ts';
import { NO_OUTPUT } from '../../writer/encoding-queue.ts';
import { type RoutedBatch, SpilledBatches } from '../../writer/spilled-batches.ts';
import { EntryBuilder, HEADER_BYTES, mix } from './entries.ts';

/** A row that the next patch of its key follows. Its own missing cells are null. */
export const BASE = 0;
export const PATCH = 1;
/** A patch that is its key's winner, for a key that is new to the table, and for one that has a stored row. */
export const INSERTING_PATCH = 2;
export const UPDATING_PATCH = 3;

/** What a held cell costs besides its value: a reference, and its share of a small batch's typed arrays. */
const BYTES_PER_CELL = SLOT_BYTES + 88;
const LEAST_SHARD_BYTES = 256 * 1024;

interface HeldRow {
  readonly batch: Batch;
  readonly row: number;
}

/** For each column, the row that gives its value. */
type Sources = HeldRow[];

/** The rows of each key must be added in the order in which they apply. It takes a quarter of `maxMemory`. */
export class PartialRows {
  readonly #schema: Schema;
  readonly #key: readonly string[];
  readonly #maxBytes: number;
  readonly #rows: SpilledBatches;
  readonly #shards: SpilledBatches;
  readonly #builder = new EntryBuilder();
  #bytes = 0;

  constructor(schema: Schema, key: readonly string[], maxMemory: number) {
    this.#schema = schema;
    this.#key = key;
    this.#maxBytes = Math.max(maxMemory / 8, LEAST_SHARD_BYTES);
    this.#rows = new SpilledBatches({ maxMemory: maxMemory / 16 });
    this.#shards = new SpilledBatches({ maxMemory: maxMemory / 16 });
  }

  /** The batch has the columns of the schema. A row's role is one of those above, or `NO_OUTPUT` to leave it out. */
  async add(batch: Batch, roles: Int32Array): Promise<void> {
    const rows = [...roles.keys()].filter((row) => roles[row] !== NO_OUTPUT);
    if (rows.length === 0) return;
    for (const column of batch.columns) {
      for (const row of rows) this.#bytes += BYTES_PER_CELL + column.byteSize(row, row + 1);
    }
    await this.#rows.add(batch, roles, rows);
  }

  /** Throws if a patch lacks a column in which the row before it has a value. */
  async checkNothingErased(): Promise<void> {
    for await (const batches of this.#byShard()) {
      const before = new Map<string, HeldRow>();
      for (const { held, key, role } of this.#rowsOf(batches)) {
        if (role !== BASE) this.#checkKeeps(held, before.get(key) as HeldRow);
        before.set(key, held);
      }
    }
  }

  /** Each key's last patch, in which every missing cell has the value that the rows before it left. */
  async *filled(): AsyncIterable<{ role: number; batch: Batch }> {
    const outputs = new Map(
      [INSERTING_PATCH, UPDATING_PATCH].map((role) => [role, new BatchOfRows(this.#schema)]),
    );
    for await (const batches of this.#byShard()) {
      const byKey = new Map<string, Sources>();
      for (const { held, key, role } of this.#rowsOf(batches)) {
        const { batch, row } = held;
        const before = role === BASE ? undefined : byKey.get(key);
        const sources = batch.columns.map(({ missing }, index) =>
          before && missing?.[row] === 1 ? before[index] : held,
        );
        const output = outputs.get(role);
        if (!output) {
          byKey.set(key, sources);
          continue;
        }

        byKey.delete(key);
        output.add(sources, batch.positionOf(row));
        if (output.isFull) yield { role, batch: output.take() };
      }
    }
    for (const [role, output] of outputs) if (output.length > 0) yield { role, batch: output.take() };
  }

  async clear(): Promise<void> {
    await Promise.all([this.#rows.clear(), this.#shards.clear()]);
  }

  /** Splits the rows by the hashes of their keys, until one shard's fit in memory. */
  async *#byShard(): AsyncIterable<Iterable<RoutedBatch>> {
    const count = Math.ceil(this.#bytes / this.#maxBytes);
    if (count <= 1) return yield this.#rows.readCopies(0);

    for (const batch of this.#rows.read()) {
      const key = this.#key.map((name) => columnOf(batch, name));
      const byShard = new Map<number, number[]>();
      for (let row = 0; row < batch.length; row++) {
        const shard = (mix(this.#builder.setKey(key, row)) >>> 1) % count;
        const rows = byShard.get(shard) ?? [];
        rows.push(row);
        byShard.set(shard, rows);
      }
      for (const [shard, rows] of byShard) await this.#shards.add(batch, batch.outputs, rows, shard);
    }
    await this.#rows.clear();
    for (let shard = 0; shard < count; shard++) yield this.#shards.readCopies(shard);
  }

  *#rowsOf(batches: Iterable<RoutedBatch>): Iterable<{ held: HeldRow; key: string; role: number }> {
    const builder = this.#builder;
    for (const batch of batches) {
      const columns = this.#key.map((name) => columnOf(batch, name));
      for (let row = 0; row < batch.length; row++) {
        builder.setKey(columns, row);
        const key = builder.entry.bytes.toString('latin1', HEADER_BYTES, builder.entry.length);
        yield { held: { batch, row }, key, role: batch.outputs[row] };
      }
    }
  }

  #checkKeeps({ batch, row }: HeldRow, before: HeldRow): void {
    const erased = batch.columns.findIndex(
      ({ missing }, index) => missing?.[row] === 1 && before.batch.columns[index].nulls[before.row] === 0,
    );
    if (erased >= 0) throw wouldErase(this.#schema[erased].name, batch.positionOf(row));
  }
}

/** Collects rows whose cells come from several others. */
class BatchOfRows {
  readonly #schema: Schema;
  readonly #capacity: number;
  #columns: Column[];
  #positions: Position[] = [];
  #bytes = 0;

  constructor(schema: Schema) {
    this.#schema = schema;
    this.#capacity = batchCapacity(schema);
    this.#columns = this.#newColumns();
  }

  get length(): number {
    return this.#positions.length;
  }

  get isFull(): boolean {
    return this.length === this.#capacity || this.#bytes >= BATCH_BYTES;
  }

  add(sources: Sources, position: Position): void {
    for (const [index, { batch, row }] of sources.entries()) {
      const from = batch.columns[index];
      this.#columns[index].set(this.length, from.get(row));
      this.#bytes += from.byteSize(row, row + 1);
    }
    this.#positions.push(position);
  }

  take(): Batch {
    const positions = this.#positions;
    const batch = { schema: this.#schema, columns: this.#columns, length: this.length };
    this.#columns = this.#newColumns();
    this.#positions = [];
    this.#bytes = 0;
    return { ...batch, positionOf: (row) => positions[row] };
  }

  #newColumns(): Column[] {
    return this.#schema.map(({ type }) => new Column(type, this.#capacity));
  }
}

function wouldErase(column: string, position: Position): LakesinkError {
  const row = position.origin === undefined ? 'the row' : `the row, which came from ${position.origin},`;
  const reason =
    `${row} has no column ${quote(column)}, and the row that it replaces has a value there, which would be erased. ` +
    "Nothing was changed. Set missingColumns to 'keep' to leave such values as they are, or to 'null' to clear them.";
  const suggestions = [{ option: 'missingColumns', values: ['keep', 'null'] }];
  return rowError({ code: 'SCHEMA_MISMATCH', reason, column, suggestions }, position);
}

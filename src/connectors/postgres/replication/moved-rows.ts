// An update that changes a row's key does not send the large values that it left alone, and the upsert would find no
// row under the new key to keep them from. So they are followed here, from the old key to the new one.

import { type Batch, columnOf, conform } from '../../../batch/batch.ts';
import type { WhereValue } from '../../../filter/where.ts';
import { tableSource } from '../../../scan/scan-table.ts';
import type { Datum } from '../../../schema/datum.ts';
import { toText } from '../../../schema/text.ts';
import type { Schema } from '../../../schema/types.ts';
import { allColumns } from '../../../table/metadata/metadata.ts';
import { openTable, type TableRef } from '../../../table/open.ts';
import { type ChangeBatch, DELETES_KEY } from './table-rows.ts';

/** The memory that one key takes in the map, besides its text. */
const BYTES_PER_KEY = 200;

/** Thrown if the values do not fit in memory, or cannot be read from the Delta table. The table is then copied again. */
export class CopyNeeded extends Error {}

interface HeldValue {
  readonly datum: Datum;
  readonly bytes: number;
}

/** Holds, for each key that a row moves from, the latest values of the columns that such a row lacks. */
export class MovedRows {
  readonly #key: readonly string[];
  readonly #maxBytes: number;
  readonly #lacking = new Set<string>();
  readonly #held = new Map<string, Map<string, HeldValue>>();
  /** For each column of the key, its values among the held keys. */
  readonly #keyValues: Set<WhereValue>[];
  #bytes = 0;

  constructor(key: readonly string[], maxBytes: number) {
    this.#key = key;
    this.#maxBytes = maxBytes;
    this.#keyValues = key.map(() => new Set());
  }

  /** Finds the keys and the columns to follow, and reads what the table has for them. */
  async prepare(
    changes: Iterable<ChangeBatch>,
    ref: TableRef,
    schema: Schema,
    signal: AbortSignal,
  ): Promise<void> {
    for (const batch of changes) for (const row of batch.moved) this.#noteMove(batch, row);
    if (this.#held.size === 0) return;

    // The commit of these changes may be the one that adds a column.
    const { metadata } = await (await openTable(ref)).state();
    const stored = new Set(metadata && allColumns(metadata).map(({ name }) => name));
    const needed = schema.filter(({ name }) => this.#key.includes(name) || this.#lacking.has(name));
    const source = tableSource(ref, {
      columns: needed.map(({ name }) => name).filter((name) => stored.has(name)),
      where: Object.fromEntries(this.#key.map((name, index) => [name, this.#keyValues[index]])),
    });
    for await (const batch of (await source.scan({ signal })).batches) {
      const conformed = conform(batch, needed, () => {
        throw new CopyNeeded();
      });
      for (let row = 0; row < batch.length; row++) this.#remember(conformed, row);
    }
  }

  /** Gives each moved row of the batch the values that it lacks. Call it with every batch, in order. */
  fill(batch: ChangeBatch): void {
    if (this.#held.size === 0) return;
    const deletes = columnOf(batch, DELETES_KEY);
    let filledBytes = 0;
    for (let row = 0; row < batch.length; row++) {
      if (deletes.nulls[row] === 0) continue;
      if (batch.moved.has(row)) filledBytes += this.#fillRow(batch, row);
      if (filledBytes > this.#maxBytes) throw new CopyNeeded();
      this.#remember(batch, row);
    }
  }

  #noteMove(batch: Batch, row: number): void {
    const lacking = batch.schema.filter((_, index) => batch.columns[index].missing?.[row] === 1);
    if (lacking.length === 0) return;
    for (const { name } of lacking) this.#lacking.add(name);

    const oldKey = this.#keyOf(batch, row - 1);
    if (this.#held.has(oldKey)) return;
    this.#held.set(oldKey, new Map());
    this.#spend(BYTES_PER_KEY + 2 * oldKey.length);
    for (const [index, name] of this.#key.entries()) {
      const column = columnOf(batch, name);
      const datum = column.get(row - 1) ?? '';
      this.#keyValues[index].add(
        datum instanceof Uint8Array ? Uint8Array.from(datum) : toText(column.type, datum),
      );
    }
  }

  /** Fills the row's missing cells from the row under its old key, and returns their size in bytes. */
  #fillRow(batch: Batch, row: number): number {
    let bytes = 0;
    for (const name of this.#lacking) {
      const column = columnOf(batch, name);
      if (column.missing?.[row] !== 1) continue;
      const value = this.#held.get(this.#keyOf(batch, row - 1))?.get(name);
      if (!value) throw new CopyNeeded();
      column.set(row, value.datum);
      column.setPresent(row);
      bytes += value.bytes;
    }
    return bytes;
  }

  #remember(batch: Batch, row: number): void {
    const values = this.#held.get(this.#keyOf(batch, row));
    if (!values) return;
    for (const name of this.#lacking) {
      const column = columnOf(batch, name);
      if (column.missing?.[row] === 1) continue;
      const bytes = column.byteSize(row, row + 1);
      this.#spend(bytes - (values.get(name)?.bytes ?? 0));
      values.set(name, { datum: copyOf(column.get(row)), bytes });
    }
  }

  #keyOf(batch: Batch, row: number): string {
    const columns = this.#key.map((name) => columnOf(batch, name));
    return JSON.stringify(columns.map((column) => toText(column.type, column.get(row) ?? '')));
  }

  #spend(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > this.#maxBytes) throw new CopyNeeded();
  }
}

/** A binary value is a view of its batch's memory, which is reused. */
function copyOf(datum: Datum): Datum {
  if (datum instanceof Uint8Array) return Uint8Array.from(datum);
  return Array.isArray(datum) ? datum.map(copyOf) : datum;
}

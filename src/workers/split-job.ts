import { type Batch, columnOf } from '../batch/batch.ts';
import type { RowChecks } from '../batch/check-rows.ts';
import { Column } from '../batch/column.ts';
import type { EncodedRows, FileSpec } from '../formats/format.ts';
import type { FinishedSplit } from '../ingest/splits.ts';
import { type KeyLayout, RowKeys } from '../partition/row-keys.ts';
import type { Schema } from '../schema/types.ts';
import { type ColumnCopy, toCopy } from './column-copy.ts';

/** What a job does with each row of its source. */
export interface SplitJob {
  readonly spec: FileSpec;
  readonly checks: RowChecks;
  readonly layout: KeyLayout;
  /** The columns that decide a row's output. */
  readonly routing: Schema;
}

export interface EncodedSplit extends EncodedRows, FinishedSplit {
  /** Each row's key, numbered from 0 in order of first appearance. Rows with one key have one output. */
  readonly keys: Int32Array;
  readonly keyCount: number;
  /** The routing columns, with a row for each key. */
  readonly keyColumns: readonly ColumnCopy[];
}

/** Numbers the keys of one split's rows, and keeps the routing values of the first row with each. */
export class SplitKeys {
  readonly #routing: Schema;
  readonly #rowKeys: RowKeys;
  readonly #columns: readonly Column[];
  #count = 0;

  constructor({ routing, layout }: SplitJob) {
    this.#routing = routing;
    this.#rowKeys = new RowKeys(layout);
    this.#columns = routing.map(({ type }) => new Column(type, 0));
  }

  get distinct(): Pick<EncodedSplit, 'keyCount' | 'keyColumns'> {
    return { keyCount: this.#count, keyColumns: this.#columns.map(toCopy) };
  }

  /** Writes the key of each row to `keys`. */
  find(batch: Batch, keys: Int32Array): void {
    const sources = this.#routing.map(({ name }) => columnOf(batch, name));
    this.#rowKeys.start(batch);
    for (let row = 0; row < batch.length; row++) {
      keys[row] = this.#rowKeys.keyOf(row);
      if (keys[row] === this.#count) this.#keep(sources, row);
    }
  }

  #keep(sources: readonly Column[], row: number): void {
    const key = this.#count++;
    this.#columns.forEach((column, index) => {
      column.reserve(key + 1);
      column.set(key, sources[index].get(row));
    });
  }
}

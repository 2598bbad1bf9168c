import { BATCH_BYTES, type Batch, batchCapacity, itemBytesOf } from '../../batch/batch.ts';
import { Column } from '../../batch/column.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import { checkColumnNames } from '../../schema/column-names.ts';
import type { Schema } from '../../schema/types.ts';
import { type Cells, UNCHANGED } from './cells.ts';
import { type SourceColumn, type ValueReader, valueReader } from './values.ts';

/** Turns rows of PostgreSQL's text into batches. A text value stays where it lies in `heap`, and is not copied again. */
export class BatchBuilder {
  readonly schema: Schema;
  readonly heap = new ByteBuffer();
  length = 0;
  readonly #columns: readonly Column[];
  readonly #lists: readonly Column[];
  readonly #readers: readonly ValueReader[];
  readonly #cellIndexes: readonly number[];
  readonly #capacity: number;
  /** For each row of the batch, its number among all rows that `add` has been given. */
  readonly #numbers: number[] = [];
  #offered = 0;

  /** `cellIndexes` says which cell of a row each column takes. By default they are in the same order. */
  constructor(columns: readonly SourceColumn[], cellIndexes: readonly number[] = [...columns.keys()]) {
    this.schema = columns.map(({ name, type }) => ({ name, type }));
    checkColumnNames(this.schema);
    this.#capacity = batchCapacity(this.schema);
    this.#columns = columns.map(({ type }) => new Column(type, this.#capacity, this.heap));
    this.#lists = this.#columns.filter(({ children }) => children.length > 0);
    this.#readers = columns.map(valueReader);
    this.#cellIndexes = cellIndexes;
  }

  /** A batch that is not full has room for two more rows, since an update that changes a key becomes two. */
  get isFull(): boolean {
    return this.length >= this.#capacity - 1 || this.heap.length + itemBytesOf(this.#lists) >= BATCH_BYTES;
  }

  /** How many rows `add` has been given. */
  get offered(): number {
    return this.#offered;
  }

  /** Copies a message to the heap, and gives its offset there. */
  hold(source: ByteBuffer, start: number, end: number): number {
    this.heap.appendSlice(source, start, end);
    return this.heap.length - (end - start);
  }

  /**
   * Adds a row whose cells lie in the heap. A column that it has no cell for is null. If a value does not fit, the row is
   * left out, and the index of that column is returned.
   */
  add({ starts, ends, count }: Cells): number | undefined {
    const row = this.length;
    this.#numbers[row] = ++this.#offered;
    for (let index = 0; index < this.#columns.length; index++) {
      const column = this.#columns[index];
      const cell = this.#cellIndexes[index];
      if (cell >= count || starts[cell] < 0) {
        column.nulls[row] = 1;
        if (cell < count && starts[cell] === UNCHANGED) column.setMissing(row);
      } else if (!this.#readers[index](column, row, starts[cell], ends[cell])) {
        return index;
      }
    }
    this.length++;
    return undefined;
  }

  /** Yields the rows as a batch, if there are any, and then reuses their memory. */
  *flush(): Iterable<Batch> {
    const { schema, length } = this;
    const positionOf: Batch['positionOf'] = (row) => ({ unit: 'row', number: this.#numbers[row] });
    if (length > 0) yield { schema, columns: this.#columns, length, positionOf };

    this.length = 0;
    this.heap.length = 0;
    for (const column of this.#columns) {
      column.clearItems();
      column.missing = undefined;
    }
  }
}

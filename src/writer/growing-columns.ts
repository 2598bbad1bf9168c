// The columns of a task's files, which may change while it reads its source.

import type { Batch } from '../batch/batch.ts';
import { canGainFields } from '../schema/merge.ts';
import { type DataType, type Field, type Schema, sameType } from '../schema/types.ts';
import { type FileLayout, layoutColumns, type TableMetadata } from '../table/metadata/metadata.ts';

export class GrowingColumns {
  readonly #layout: FileLayout;
  /** The columns that choose a row's file or its place in it, whose types cannot change. */
  readonly #fixed: readonly string[];
  readonly #known: ReadonlyMap<string, DataType>;
  readonly #waitsForValues: boolean;
  /** The columns that no longer wait: they have had a value, or were needed because a file must have some column. */
  readonly #settled = new Set<string>();
  /** Each column's position, in order of first appearance. */
  readonly #places = new Map<string, number>();

  /** With `waitsForValues`, a column that is not `known` is left out until it has a value, which shows its type. */
  constructor(layout: FileLayout, known: ReadonlyMap<string, DataType>, waitsForValues: boolean) {
    this.#layout = layout;
    this.#fixed = layoutColumns(layout);
    this.#known = known;
    this.#waitsForValues = waitsForValues;
  }

  /** See `ScanRequest.mayWiden`. Older files read a new column or field as null, and text files do not store types. */
  mayWiden(from: Field | undefined, to: Field): boolean {
    // A column of nulls would fix a type that its first value may not have.
    if (!from) return !to.isAllNull;
    if (this.#isWaiting(from)) return true;
    if (this.#fixed.includes(to.name)) return false;
    return this.#layout.format.name !== 'parquet' || canGainFields(from.type);
  }

  /** Ends the wait of each column whose first value is in this batch, and returns whether there was any. */
  findFirstValues({ schema, columns, length }: Batch): boolean {
    if (!this.#waitsForValues) return false;
    const waiting = schema.filter((field) => this.#isWaiting(field));
    const found = schema.filter(
      (field, at) => this.#isWaiting(field) && columns[at].nulls.subarray(0, length).includes(0),
    );

    // A file needs at least one column, so if it would have none, the waiting columns are written without a value.
    const isPartition = ({ name }: Field): boolean =>
      this.#layout.partitions.some((column) => column.name === name);
    const hasNoOther =
      this.#known.size === 0 && found.length === 0 && this.written(schema).every(isPartition);
    const settled = hasNoOther ? waiting : found;
    for (const { name } of settled) this.#settled.add(name);
    return settled.length > 0;
  }

  isWaitingForAny(schema: Schema): boolean {
    return schema.some((field) => this.#isWaiting(field));
  }

  /** The source's columns that go into the table. */
  written(schema: Schema): Schema {
    return schema.filter((field) => !this.#isWaiting(field));
  }

  /** Puts new columns after those of the task's earlier files, since engines take CSV columns by position. */
  inStableOrder(metadata: TableMetadata): TableMetadata {
    const places = this.#places;
    for (const { name } of metadata.columns) if (!places.has(name)) places.set(name, places.size);
    const placeOf = ({ name }: Field): number => places.get(name) as number;
    return { ...metadata, columns: metadata.columns.toSorted((a, b) => placeOf(a) - placeOf(b)) };
  }

  /** Only `string` is ever inferred from no values. A column of another type has it from its source. */
  #isWaiting({ name, type }: Field): boolean {
    if (!this.#waitsForValues || type.kind !== 'string') return false;
    return !this.#known.has(name) && !this.#settled.has(name) && !this.#fixed.includes(name);
  }
}

/** A Parquet file states its columns and their types, and a CSV file its columns. JSON names them in each row. */
export function needsNewFiles(before: TableMetadata, { format, columns }: TableMetadata): boolean {
  if (format.name === 'json') return false;
  if (columns.length !== before.columns.length) return true;
  return (
    format.name === 'parquet' && columns.some(({ type }, at) => !sameType(type, before.columns[at].type))
  );
}

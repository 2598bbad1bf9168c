import { writeCast } from '../schema/cast.ts';
import type { Datum } from '../schema/datum.ts';
import { type DataType, type Field, indexOfField, type Schema, sameType } from '../schema/types.ts';
import { toValue } from '../schema/value.ts';
import { Column, SLOT_BYTES, slotsOf } from './column.ts';

/** Where a row came from. */
export interface Position {
  readonly unit: 'row' | 'line';
  /** Counts from 1. */
  readonly number: number;
  readonly url?: string;
  /** For a row that `map` made, and that has no place in a file: the URL of the file that its input came from. */
  readonly origin?: string;
  /** Set for a row that is read from the changes of a table. Adjacent rows with the same change share one object. */
  readonly change?: RowChange;
}

/** What a commit did to a row. An update removes the old row and adds the new one. */
export interface RowChange {
  readonly version: number;
  readonly isRemoval: boolean;
}

/** Rows stored as columns. The producer may reuse the memory as soon as the next batch is requested. */
export interface Batch {
  /** The same object from batch to batch, unless a column was widened or added. */
  readonly schema: Schema;
  readonly columns: readonly Column[];
  readonly length: number;
  /** The DataFrame partition of each row. If it is left out, all rows are in partition 0. */
  readonly tasks?: Int32Array;
  positionOf(row: number): Position;
  /** The row's original text, if it came from a text file. */
  readonly recordOf?: (row: number) => string | undefined;
}

/** A producer ends a batch once its values take this many bytes, which bounds the memory for wide rows. */
export const BATCH_BYTES = 1024 * 1024;

/** Each batch costs some work for every column, which would dominate if thousands of columns had only a few rows. */
const MIN_BATCH_ROWS = 128;

/** How many rows to make room for, so that a batch stays in the processor's cache. */
export function batchCapacity(schema: Schema): number {
  return capacityForSlots(schema.reduce((sum, { type }) => sum + slotsOf(type), 0));
}

/** Like `batchCapacity`, for rows that take this many slots each. */
export function capacityForSlots(slots: number): number {
  return Math.max(MIN_BATCH_ROWS, Math.min(2048, Math.floor(BATCH_BYTES / SLOT_BYTES / slots)));
}

/** The bytes of the list items that were added to these columns. */
export function itemBytesOf(columns: readonly Column[]): number {
  let size = 0;
  for (let index = 0; index < columns.length; index++) size += columns[index].itemBytes();
  return size;
}

/** Returns the column with this name, which the batch must have. */
export function columnOf({ schema, columns }: Batch, name: string): Column {
  return columns[schema.findIndex((field) => field.name === name)];
}

export function describePosition({ unit, number, url }: Position): string {
  return url === undefined ? `${unit} ${number}` : `${unit} ${number} of ${url}`;
}

/** Selects the rows at these ascending indexes. The result shares memory with the batch. */
export function takeRows(batch: Batch, rows: readonly number[]): Batch {
  if (rows.length === batch.length) return batch;
  const { schema, columns, tasks, recordOf } = batch;
  return {
    schema,
    columns: columns.map((column) => column.take(rows)),
    length: rows.length,
    tasks: tasks && Int32Array.from(rows, (row) => tasks[row]),
    positionOf: (row) => batch.positionOf(rows[row]),
    recordOf: recordOf && ((row) => recordOf(rows[row])),
  };
}

/** Selects the columns and struct fields that `schema` names, in its order. The batch must have them all. */
export function takeColumns(batch: Batch, schema: Schema): Batch {
  const byName = new Map(batch.schema.map(({ name }, index) => [name, batch.columns[index]]));
  return reshape(batch, {
    schema,
    columns: schema.map(({ name, type }) => takeFields(byName.get(name) as Column, type)),
  });
}

function takeFields(column: Column, type: DataType): Column {
  const whole = column.type;
  if (type === whole || type.kind !== 'struct' || whole.kind !== 'struct') return column;

  const children = type.fields.map((field) =>
    takeFields(column.children[indexOfField(whole.fields, field.name)], field.type),
  );
  const taken = new Column(type, column.nulls.length, column.heap, children);
  taken.nulls.set(column.nulls);
  taken.missing = column.missing;
  return taken;
}

/** A batch like this one, with some of its parts replaced. */
export function reshape(batch: Batch, changes: Partial<Batch>): Batch {
  const { schema, columns, length, tasks, recordOf } = batch;
  return { schema, columns, length, tasks, positionOf: (row) => batch.positionOf(row), recordOf, ...changes };
}

type OnMismatch = (row: number, field: Field, value: unknown) => void;

/** Converts a batch to `schema`, in which the columns that it lacks are missing. `onMismatch` gets each value that does not fit. */
export function conform(batch: Batch, schema: Schema, onMismatch: OnMismatch): Batch {
  const byName = new Map(batch.schema.map(({ name }, index) => [name, batch.columns[index]]));
  const columns = schema.map((field) => {
    const column = byName.get(field.name);
    if (!column) return Column.ofMissing(field.type, batch.length);
    if (sameType(column.type, field.type)) return column;

    const cast = writeCast(column.type, field.type);
    const converted = new Column(field.type, batch.length);
    converted.missing = column.missing;
    for (let row = 0; row < batch.length; row++) {
      const datum = cast(column.get(row));
      if (datum === undefined) onMismatch(row, field, toValue(column.type, column.get(row)));
      else converted.set(row, datum);
    }
    return converted;
  });
  return reshape(batch, { schema, columns });
}

/** Returns a function that gives a column for each scalar field, with the field's value in at least `rows` rows. */
export function constantColumns(
  fields: Schema,
  values: readonly Datum[],
): (rows: number) => readonly Column[] {
  let constants: Column[] = [];
  let capacity = -1;
  return (rows) => {
    if (rows > capacity) {
      capacity = rows;
      constants = fields.map(({ type }, index) => constantColumn(type, values[index], rows));
    }
    return constants;
  };
}

function constantColumn(type: DataType, datum: Datum, length: number): Column {
  const column = new Column(type, Math.max(1, length));
  column.set(0, datum);
  column.nulls.fill(column.nulls[0]);
  column.longs.fill(column.longs[0]);
  return column;
}

import type { Datum } from '../schema/datum.ts';
import type { DataType, Schema } from '../schema/types.ts';
import { Column } from './column.ts';

/** Gives one value for each field as columns with at least this many rows. */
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

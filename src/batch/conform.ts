import { fromValue } from '../schema/from-value.ts';
import { toValue } from '../schema/to-value.ts';
import { type Field, type Schema, sameType } from '../schema/types.ts';
import type { Batch } from './batch.ts';
import { Column } from './column.ts';

type OnMisfit = (row: number, field: Field, value: unknown) => void;

/** The same rows with exactly these columns: in order, of these types, and null where the batch has none. */
export function conform(batch: Batch, schema: Schema, onMisfit: OnMisfit): Batch {
  const byName = new Map(batch.schema.map(({ name }, index) => [name, batch.columns[index]]));
  const columns = schema.map((field) => {
    const column = byName.get(field.name);
    if (column && sameType(column.type, field.type)) return column;

    const converted = new Column(field.type, batch.length);
    for (let row = 0; column && row < batch.length; row++) {
      const value = toValue(column.type, column.get(row));
      const datum = fromValue(field.type, value);
      if (datum === undefined) onMisfit(row, field, value);
      else converted.set(row, datum);
    }
    return converted;
  });
  return {
    schema,
    columns,
    length: batch.length,
    tasks: batch.tasks,
    positionOf: (row) => batch.positionOf(row),
  };
}

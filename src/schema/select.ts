import type { Batch } from './batch.ts';
import { Column } from './column.ts';
import type { Schema } from './types.ts';

/** The rows at these rising indexes. The result shares memory with the batch. */
export function takeRows(batch: Batch, rows: readonly number[]): Batch {
  if (rows.length === batch.length) return batch;
  const { schema, columns, tasks } = batch;
  return {
    schema,
    columns: columns.map((column) => takeSlots(column, rows)),
    length: rows.length,
    tasks: tasks && Int32Array.from(rows, (row) => tasks[row]),
    positionOf: (row) => batch.positionOf(rows[row]),
  };
}

function takeSlots({ type, heap, nulls, words }: Column, rows: readonly number[]): Column {
  const taken = new Column(type, rows.length, heap);
  for (let to = 0; to < rows.length; to++) {
    const from = rows[to];
    taken.nulls[to] = nulls[from];
    taken.words[2 * to] = words[2 * from];
    taken.words[2 * to + 1] = words[2 * from + 1];
  }
  return taken;
}

/** The columns that `schema` names, in its order. The batch must have them all. */
export function takeColumns(batch: Batch, schema: Schema): Batch {
  const byName = new Map(batch.schema.map(({ name }, index) => [name, batch.columns[index]]));
  return reshape(batch, { schema, columns: schema.map(({ name }) => byName.get(name) as Column) });
}

/** A batch like this one, with some of its parts replaced. */
export function reshape(batch: Batch, changes: Partial<Batch>): Batch {
  const { schema, columns, length, tasks } = batch;
  return { schema, columns, length, tasks, positionOf: (row) => batch.positionOf(row), ...changes };
}

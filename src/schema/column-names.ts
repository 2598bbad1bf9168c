import { LakesinkError, quote, quoteAll } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { MAX_COLUMNS } from './limits.ts';
import type { DataType, Field, Schema } from './types.ts';

export function checkColumnCount(count: number, place: string): void {
  if (count <= MAX_COLUMNS) return;
  throw new LakesinkError(
    'LIMIT_EXCEEDED',
    `${place} has more than ${MAX_COLUMNS} columns. Keep fewer, or move some into a map column.`,
  );
}

/** Spark and DuckDB ignore letter case in names, so they would refuse or merge two that differ only by it. */
export function checkColumnNames(schema: Schema): void {
  const seen = new Map<string, string>();
  for (const { name, type } of schema) {
    if (name === '' || !name.isWellFormed()) {
      throw new LakesinkError('SCHEMA_MISMATCH', `${quote(name)} cannot name a column. Rename it.`, {
        column: name,
      });
    }
    const earlier = seen.get(name.toLowerCase());
    if (earlier !== undefined) {
      throw new LakesinkError(
        'SCHEMA_MISMATCH',
        `Columns ${quote(earlier)} and ${quote(name)} differ only by letter case, which other engines ignore. Rename one.`,
        { column: name },
      );
    }
    seen.set(name.toLowerCase(), name);
    checkFieldNames(type);
  }
}

function checkFieldNames(type: DataType): void {
  if (type.kind === 'struct') checkColumnNames(type.fields);
  else if (type.kind === 'array') checkFieldNames(type.element);
  else if (type.kind === 'map') checkFieldNames(type.value);
}

/** Finds the column that an option names, or throws. `kind` is what the message calls the columns of `schema`. */
export function findColumn(schema: Schema, name: string, option: string, kind = 'column'): Field {
  const field = schema.find((column) => column.name === name);
  if (field) return field;

  const names = schema.map((column) => column.name);
  const advice = names.length === 0 ? 'The dataset has none' : `Use one of ${quoteAll(names)}`;
  throw invalidOption(`${option}: there is no ${kind} ${quote(name)}. ${advice}.`, { option, column: name });
}

// The types that a job infers, if it sets a table's schema and does not declare all of it.
import { FIXED_COLUMNS, isFree, isStruct, valueIn } from './state.ts';

/**
 * The columns that a job with these rows may leave undeclared, each with the type that it then gets. The model needs each
 * fixed column to have one of its own types.
 */
export function inferable(columns, rows) {
  return columns
    .filter(({ key }) => rows.some((row) => row[key] !== undefined))
    .map((column) => ({ ...column, type: typeOf(column, rows) }))
    .filter(({ key, type }) => isFree({ key }) || FIXED_COLUMNS[key].types.includes(type));
}

function typeOf({ key, type }, rows) {
  const values = rows.map((row) => valueIn(row, key)).filter((value) => value !== null);
  if (values.length === 0 || type === 'string') return 'string';
  if (isStruct({ key })) return 'struct<n:long>';
  if (type !== 'timestamp') return 'long';
  // Times that are all at local midnight must be declared, and any whole hour is midnight somewhere.
  return values.every((value) => value.endsWith(':00:00.000Z')) ? undefined : 'timestamp';
}

export function setTypes(state, columns) {
  for (const column of state.columns)
    column.type = columns.find(({ key }) => key === column.key)?.type ?? column.type;
}

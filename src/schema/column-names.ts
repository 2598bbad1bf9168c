import { LakesinkError, quote, quoteAll, type Suggestion } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { MAX_COLUMNS } from './limits.ts';
import { type Field, innermostType, type Schema } from './types.ts';

/** What identifies a field in a Delta table's files, where letter case does not count. */
export function storedName({ name, physicalName = name }: Field): string {
  return physicalName.toLowerCase();
}

export function checkColumnCount(count: number, place: string): void {
  if (count <= MAX_COLUMNS) return;
  throw new LakesinkError(
    'LIMIT_EXCEEDED',
    `${place} has more than ${MAX_COLUMNS} columns. Keep fewer, or move some into a map column.`,
  );
}

/**
 * Spark and DuckDB ignore letter case in names, so they would refuse or merge two that differ only by it. `column` is
 * given for the fields inside one.
 */
export function checkColumnNames(fields: Schema, column?: string): void {
  const seen = new Map<string, string>();
  for (const { name, type } of fields) {
    const earlier = seen.get(name.toLowerCase());
    if (earlier !== undefined || name === '' || !name.isWellFormed()) {
      throw column === undefined ? badColumnName(name, earlier) : badKey(column, name, earlier);
    }
    seen.set(name.toLowerCase(), name);

    const inner = innermostType(type);
    if (inner.kind === 'struct') checkColumnNames(inner.fields, column ?? name);
  }
}

function badColumnName(column: string, earlier: string | undefined): LakesinkError {
  const message =
    earlier === undefined
      ? `${quote(column)} cannot name a column. Rename it.`
      : `Columns ${quote(earlier)} and ${quote(column)} differ only by letter case, which other engines ignore. Rename one.`;
  return new LakesinkError('SCHEMA_MISMATCH', message, { column });
}

function badKey(column: string, key: string, earlier: string | undefined): LakesinkError {
  const fault =
    earlier === undefined
      ? 'cannot name a field'
      : `differs from ${quote(earlier)} only by letter case, which other engines ignore`;
  return new LakesinkError(
    'SCHEMA_MISMATCH',
    `In column ${quote(column)}, the key ${quote(key)} ${fault}. Rename it, or declare schema: ${quote({ [column]: 'json' })} to keep the values as they are.`,
    { column, suggestions: [{ option: 'schema', values: ['json'] }] },
  );
}

/** Advises `json.rows` if an array inside the source's rows has one of the wanted columns. `text` may be empty. */
export function innerRowsAdvice(
  source: Schema,
  wanted: readonly string[],
): { text: string; suggestions: Suggestion[] } {
  const [rows] = pathsToRows(source, wanted);
  if (rows === undefined) return { text: '', suggestions: [] };
  return {
    text: ` If this is JSON whose rows are inside ${quote(rows)}, read it with json: ${quote({ rows })}.`,
    suggestions: [{ option: 'json.rows', values: [rows] }],
  };
}

function pathsToRows(fields: Schema, wanted: readonly string[]): string[] {
  return fields.flatMap(({ name, type }) => {
    if (type.kind === 'struct') return pathsToRows(type.fields, wanted).map((path) => `${name}.${path}`);
    const inner = type.kind === 'array' && type.element.kind === 'struct' ? type.element.fields : [];
    return inner.some((field) => wanted.includes(field.name)) ? [name] : [];
  });
}

/** Finds the column that an option names, or throws. `kind` is what the message calls the columns of `schema`. */
export function findColumn(schema: Schema, name: string, option: string, kind = 'column'): Field {
  const field = schema.find((column) => column.name === name);
  if (field) return field;

  const names = schema.map((column) => column.name);
  const advice = names.length === 0 ? 'The dataset has none' : `Use one of ${quoteAll(names)}`;
  const { text, suggestions } = innerRowsAdvice(schema, [name]);
  throw invalidOption(`${option}: there is no ${kind} ${quote(name)}. ${advice}.${text}`, {
    option,
    column: name,
    suggestions,
  });
}

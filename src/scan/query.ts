import { type Batch, reshape, takeColumns } from '../batch/batch.ts';
import { type LakesinkError, quote, quoteAll } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { compileWhere, type RowFilter, type Where } from '../filter/where.ts';
import type { PartitionColumn } from '../partition/values.ts';
import { findColumn } from '../schema/column-names.ts';
import { type Field, isNested, type Schema, typeName } from '../schema/types.ts';

/** Which rows and columns to read. */
export interface Query {
  readonly where?: Where;
  readonly asOf?: number | Date;
  readonly columns?: readonly string[];
  readonly limit?: number;
  /** The name of a column to add, with each row's file. */
  readonly fileColumn?: string;
  /** Only the number of rows is wanted, so the batches have no columns. */
  readonly countOnly?: boolean;
}

/** Adds `fileColumn` to the end of `columns`, unless that names it. An empty list is left as it is, and refused later. */
export function selectingFileColumn(query: Query): Query {
  const { columns, fileColumn } = query;
  if (fileColumn === undefined || !columns?.length || columns.includes(fileColumn)) return query;
  return { ...query, columns: [...columns, fileColumn] };
}

/** Whether a query takes every row and column. */
export function isWhole({ where, columns, limit, countOnly }: Query): boolean {
  return !where && !columns && limit === undefined && !countOnly;
}

/** The columns that a query returns or filters by, or `undefined` if it returns them all. */
export function namesIn({ where = {}, columns, countOnly }: Query): Set<string> | undefined {
  const returned = countOnly ? [] : columns;
  return returned && new Set([...returned.flatMap(columnsNamedBy), ...Object.keys(where)]);
}

/** `a.b.c` may name a field of column `a`, a field of column `a.b`, or a column of its own. */
function columnsNamedBy(path: string): string[] {
  return path.split('.').map((_, index, parts) => parts.slice(0, index + 1).join('.'));
}

/** A query, worked out against a schema. */
export interface BoundQuery {
  readonly schema: Schema;
  /** The columns inside the files that the result or the filter needs. A struct may have only some fields. */
  readonly needed: Schema;
  /** Absent if no condition is on a column inside the files. */
  readonly filter?: RowFilter;
  /** Filters, limits and projects batches that hold the needed and the partition columns. */
  run(batches: AsyncIterable<Batch>): AsyncIterable<Batch>;
}

/** If a file holds a partition column too, the partition's value is used, as in Spark. */
export function bindQuery(query: Query, inFiles: Schema, partitions: readonly PartitionColumn[]): BoundQuery {
  const own = inFiles.filter((column) => !partitions.some(({ name }) => name === column.name));
  const all = [...own, ...partitions];

  // A dataset that has never held a row has no columns to check the query against.
  const { where = {}, columns, limit = Number.POSITIVE_INFINITY } = all.length === 0 ? {} : query;
  const chosen = columns ? selectFields(all, columns) : all;
  const schema = query.countOnly ? [] : chosen;
  const filter = compileWhere(where, own, partitions, 'where');

  async function* run(batches: AsyncIterable<Batch>): AsyncIterable<Batch> {
    let remaining = limit;
    if (remaining === 0) return;
    for await (const batch of batches) {
      const selected = filter.selectRows(batch);
      const length = Math.min(selected.length, remaining);
      yield reshape(takeColumns(selected, schema), { length });
      remaining -= length;
      if (remaining === 0) return;
    }
  }

  const selected = new Map(schema.map((field) => [field.name, field]));
  const needed = own.flatMap((field) =>
    filter.rowColumns.includes(field.name) ? field : (selected.get(field.name) ?? []),
  );
  return { schema, needed, filter: filter.rowColumns.length > 0 ? filter : undefined, run };
}

/** A column, followed by the fields down to the one that is selected. */
type Path = readonly Field[];

/** The columns that `names` select. A name such as `address.city` selects a struct with only some of its fields. */
function selectFields(schema: Schema, names: readonly string[]): Schema {
  if (names.length === 0 || new Set(names).size !== names.length) {
    throw invalidOption(`columns must list one or more names, each once, not ${quote(names)}.`, {
      option: 'columns',
    });
  }
  return joinPaths(names.map((name) => findPath(schema, name)));
}

/** A name that has a dot itself wins over a path, at every level. `within` is the path of the enclosing struct. */
function findPath(fields: Schema, name: string, within?: string): Path {
  const exact = fields.find((field) => field.name === name);
  if (exact) return [exact];

  const parents = fields.filter((field) => isNested(field.type) && name.startsWith(`${field.name}.`));
  const [parent] = parents.sort((a, b) => b.name.length - a.name.length);
  if (!parent && within === undefined) return [findColumn(fields, name, 'columns')];
  if (!parent) {
    const known = quoteAll(fields.map((field) => field.name));
    throw notSelectable(
      `${within}.${name}`,
      `${quote(within)} has no field ${quote(name)}. Use one of ${known}.`,
    );
  }

  const path = within === undefined ? parent.name : `${within}.${parent.name}`;
  const rest = name.slice(parent.name.length + 1);
  if (parent.type.kind === 'struct') return [parent, ...findPath(parent.type.fields, rest, path)];
  const reason = `${quote(path)} is ${typeName(parent.type)}, and only a struct's fields can be selected. Select all of it.`;
  throw notSelectable(`${path}.${rest}`, reason);
}

function notSelectable(column: string, reason: string): LakesinkError {
  return invalidOption(`columns: ${reason}`, { option: 'columns', column });
}

/** Fields come in the order in which they are first named. A struct that is also named itself stays whole. */
function joinPaths(paths: readonly Path[]): Schema {
  const restsByField = new Map<Field, Path[]>();
  for (const [field, ...rest] of paths) restsByField.set(field, [...(restsByField.get(field) ?? []), rest]);

  return Array.from(restsByField, ([field, rests]) =>
    rests.some((rest) => rest.length === 0)
      ? field
      : { ...field, type: { kind: 'struct', fields: joinPaths(rests) } },
  );
}

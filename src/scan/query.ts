import { type Batch, reshape, takeColumns } from '../batch/batch.ts';
import { quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { compileWhere, type Filter, type Where } from '../filter/where.ts';
import type { PartitionColumn } from '../partition/values.ts';
import { findColumn } from '../schema/column-names.ts';
import type { Schema } from '../schema/types.ts';

/** Which rows and columns to read. */
export interface Query {
  readonly where?: Where;
  readonly asOf?: number | Date;
  readonly columns?: readonly string[];
  readonly limit?: number;
  /** Gives batches with no columns. */
  readonly countOnly?: boolean;
}

/** The columns that a query returns or filters by, or `undefined` if it returns them all. */
export function namesIn({ where = {}, columns, countOnly }: Query): Set<string> | undefined {
  const returned = countOnly ? [] : columns;
  return returned && new Set([...returned, ...Object.keys(where)]);
}

/** A query, worked out against a schema. */
export interface BoundQuery {
  readonly schema: Schema;
  /** The columns inside the files that the result or the filter needs. */
  readonly needed: Schema;
  readonly mayMatch: Filter['mayMatch'];
  /** Filters, limits and projects batches that hold the needed and the partition columns. */
  run(batches: AsyncIterable<Batch>): AsyncIterable<Batch>;
}

/** If a file holds a partition column too, the partition's value is used, as in Spark. */
export function bindQuery(query: Query, inFiles: Schema, partitions: readonly PartitionColumn[]): BoundQuery {
  const own = inFiles.filter((column) => !partitions.some(({ name }) => name === column.name));
  const all = [...own, ...partitions];

  // A dataset that has never held a row has no columns to check the query against.
  const { where = {}, columns, limit = Number.POSITIVE_INFINITY } = all.length === 0 ? {} : query;
  const chosen = columns ? findColumns(all, columns) : all;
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

  const wanted = new Set([...schema.map(({ name }) => name), ...filter.rowColumns]);
  return { schema, needed: own.filter(({ name }) => wanted.has(name)), mayMatch: filter.mayMatch, run };
}

function findColumns(schema: Schema, names: readonly string[]): Schema {
  if (names.length > 0 && new Set(names).size === names.length)
    return names.map((name) => findColumn(schema, name, 'columns'));
  throw invalidOption(`columns must list one or more names, each once, not ${quote(names)}.`, {
    option: 'columns',
  });
}

import { LakesinkError } from '../core/error.ts';
import { quote, quoteAll } from '../core/quote.ts';
import type { PartitionColumn } from '../layout/definition.ts';
import { compileWhere, type Filter, type Where, whereEntries } from '../layout/where.ts';
import type { Batch } from '../schema/batch.ts';
import { reshape, takeColumns } from '../schema/select.ts';
import type { Field, Schema } from '../schema/types.ts';

/** Which rows and columns to read. */
export interface RowsAndColumns {
  /** Conditions on partition columns choose folders, which saves listing the rest. Others filter rows. */
  where?: Where;
  /** The columns to give, in this order. Default: all, with the partition columns last. */
  columns?: readonly string[];
  /** The most rows to give. */
  limit?: number;
}

export interface Query extends RowsAndColumns {
  /** Gives batches with no columns. */
  readonly countOnly?: boolean;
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

/** Checks what needs no schema. */
export function checkQuery({ where, columns, limit }: Query): void {
  if (where !== undefined) whereEntries(where, 'where');
  if (limit !== undefined && !(Number.isInteger(limit) && limit >= 0)) {
    throw new LakesinkError(
      'INVALID_OPTION',
      `limit must be a whole number, 0 or more, not ${quote(limit)}.`,
    );
  }
  if (columns === undefined) return;
  if (!Array.isArray(columns) || columns.length === 0 || new Set(columns).size < columns.length) {
    throw new LakesinkError(
      'INVALID_OPTION',
      `columns must list one or more names, each once, not ${quote(columns)}.`,
    );
  }
}

/** A file's column that is also a partition column gives way to its folder's value, as in Spark. */
export function bindQuery(query: Query, inFiles: Schema, partitions: readonly PartitionColumn[]): BoundQuery {
  const own = inFiles.filter((column) => !partitions.some(({ name }) => name === column.name));
  const all = [...own, ...partitions];

  // A dataset that has never held a row has no columns to check the query against.
  const { where = {}, columns, limit = Number.POSITIVE_INFINITY } = all.length === 0 ? {} : query;
  const chosen = columns?.map((name) => findColumn(all, name)) ?? all;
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

function findColumn(schema: Schema, name: string): Field {
  const field = schema.find((column) => column.name === name);
  if (field) return field;
  const names = quoteAll(schema.map((column) => column.name));
  throw new LakesinkError(
    'INVALID_OPTION',
    `columns: there is no column ${quote(name)}. Use one of ${names}.`,
  );
}

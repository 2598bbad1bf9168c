import { type Batch, takeRows } from '../batch/batch.ts';
import { invalidOption } from '../core/options.ts';
import { type PartitionColumn, type PartitionFilter, partitionDatum } from '../partition/values.ts';
import { findColumn } from '../schema/column-names.ts';
import { isRecord } from '../schema/datum.ts';
import { quoteValue } from '../schema/outline.ts';
import { isTemporal, type Schema } from '../schema/types.ts';
import type { IfTyped, KnownColumn } from './column-types.ts';
import type { ColumnBounds, Condition } from './condition.ts';
import { boundsMatcherOf, matcherOf, periodCondition, rowMatcherOf } from './condition.ts';
import { parseCondition } from './parse-condition.ts';

/**
 * A value to compare a column with. Text such as `'2012'` is converted to the column's type, and so is another
 * library's object for an id, a decimal or a date.
 */
export type WhereValue =
  | string
  | number
  | bigint
  | boolean
  | Date
  | Uint8Array
  | { toJSON(): unknown }
  | { readonly _bsontype: string };

/** Comparisons that must all hold. As in SQL, a null passes none of them. */
export interface Comparisons {
  /** Greater than. */
  gt?: WhereValue;
  /** Greater than or equal to. */
  gte?: WhereValue;
  /** Less than. */
  lt?: WhereValue;
  /** Less than or equal to. */
  lte?: WhereValue;
  /** Not equal to. `{ ne: null }` matches every value. */
  ne?: WhereValue | null;
}

type ColumnCondition =
  WhereValue | null | readonly (WhereValue | null)[] | ReadonlySet<WhereValue | null> | Comparisons;

/**
 * Conditions by column, which must all hold: a value, `null`, a list of those, or comparisons.
 *
 * @example { Country: ['China', 'Russia'], Year: { gte: 2004 }, Sport: { ne: null } }
 */
export type Where<Row = object> = IfTyped<Row, ConditionsOn<Row>, Readonly<Record<string, ColumnCondition>>>;

type ConditionsOn<Row> = { readonly [Name in KnownColumn<Row>]?: ColumnCondition };

type Rows = Pick<Batch, 'schema' | 'columns' | 'length'>;

/** The conditions of a `where` on the columns inside the files. */
export interface RowFilter {
  /** The columns that the conditions look at. */
  readonly rowColumns: readonly string[];
  /** The columns that must have one of some listed values, with the length of each list. A Bloom filter can test those. */
  readonly listLengths: ReadonlyMap<string, number>;
  /** Whether a file or row group with these statistics may hold a row that matches. */
  mayMatch(boundsOf: (column: string) => ColumnBounds | undefined): boolean;
  hasMatch(batch: Rows): boolean;
  /** The indexes of the rows that match, in ascending order. */
  matchingRows(batch: Batch): number[];
  selectRows(batch: Batch): Batch;
}

/** A `where`, split into what partition values, statistics and rows can each answer. */
export interface Filter extends RowFilter {
  /** Exact for conditions on partition columns. One on a time rule's source keeps every partition that may match. */
  readonly matchesPartition: PartitionFilter;
}

export function whereEntries(where: unknown, option: string): [string, unknown][] {
  if (isRecord(where)) return Object.entries(where);
  throw invalidOption(`${option} must be an object such as { Year: 2012 }, not ${quoteValue(where)}.`, {
    option,
  });
}

/** With no `columns`, only partition columns may be named. */
export function compileWhere(
  where: Where,
  columns: Schema,
  partitions: readonly PartitionColumn[],
  option: string,
): Filter {
  const kind = columns.length === 0 ? 'partition column' : 'column';
  const onPartitions: [string, Condition][] = [];
  const onRows = new Map<string, Condition>();

  for (const [name, given] of whereEntries(where, option)) {
    const partition = partitions.find((field) => field.name === name);
    const field = partition ?? findColumn([...columns, ...partitions], name, option, kind);

    const type = partition?.comparedAs ?? field.type;
    const condition = parseCondition({ name, type, isPartition: !!partition, option }, given);
    if (partition) onPartitions.push([name, condition]);
    else onRows.set(name, condition);
  }

  for (const { name, type, rule } of partitions) {
    const source = rule && onRows.get(rule.source);
    if (source && isTemporal(source.type)) onPartitions.push([name, periodCondition(source, rule, type)]);
  }

  const partitionTests = onPartitions.map(([name, condition]) => partitionTest(name, condition));
  return {
    ...rowFilterOf(onRows),
    matchesPartition: (values) => partitionTests.every((passes) => passes(values)),
  };
}

function partitionTest(name: string, condition: Condition): PartitionFilter {
  const matches = matcherOf(condition);
  return (values) => {
    if (!Object.hasOwn(values, name)) return true;
    const datum = partitionDatum(condition.type, values[name]);
    return datum !== undefined && matches(datum);
  };
}

function rowFilterOf(conditions: ReadonlyMap<string, Condition>): RowFilter {
  const tests = Array.from(conditions, ([name, condition]) => ({
    name,
    among: condition.among,
    mayHoldMatch: boundsMatcherOf(condition),
    matches: rowMatcherOf(condition),
  }));

  function findRows({ schema, columns, length }: Rows, limit = length): number[] {
    const tested = tests.map(({ name }) => columns[schema.findIndex((field) => field.name === name)]);
    const rows: number[] = [];
    for (let row = 0; row < length && rows.length < limit; row++) {
      let passed = 0;
      while (passed < tests.length && tests[passed].matches(tested[passed], row)) passed++;
      if (passed === tests.length) rows.push(row);
    }
    return rows;
  }

  return {
    rowColumns: [...conditions.keys()],
    listLengths: new Map(tests.flatMap(({ name, among }) => (among?.length ? [[name, among.length]] : []))),
    mayMatch: (boundsOf) =>
      tests.every(({ name, mayHoldMatch }) => {
        const bounds = boundsOf(name);
        return !bounds || mayHoldMatch(bounds);
      }),
    hasMatch: (batch) => findRows(batch, 1).length > 0,
    matchingRows: (batch) => findRows(batch),
    selectRows: (batch) => (tests.length === 0 ? batch : takeRows(batch, findRows(batch))),
  };
}

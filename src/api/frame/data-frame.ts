import { WITH_SCHEMA } from '../../batch/row-cursor.ts';
import type { BatchSource } from '../../batch/source.ts';
import { toRows } from '../../batch/to-rows.ts';
import { type Validator, validatedSource } from '../../batch/validate.ts';
import { quote } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { forOneUse } from '../../scan/one-use.ts';
import type { TableSource } from '../../scan/source.ts';
import type { Row as AnyRow } from '../../schema/datum.ts';
import { fieldTypeName, type Schema } from '../../schema/types.ts';
import { ANY_WIDENING, type FramePlan, type Lineage, mapLineage, withScan } from './plan.ts';
import { dropPlan, renamePlan, selectPlan } from './select.ts';
import { formatSchema, type ShowOptions, showText } from './show.ts';
import { filterPlan, mapPlan, repartitionPlan } from './transform.ts';
import { unionPlan } from './union.ts';

/** A column's name, and its type as the `schema` option spells it. */
export interface ColumnInfo {
  name: string;
  type: string;
}

export function frameOf<Row = AnyRow>(source: TableSource, bigint = false): DataFrame<Row> {
  return new DataFrame(tablePlan(source), bigint);
}

/** A table's source can be scanned any number of times, also at once. */
function tablePlan(source: TableSource): FramePlan {
  const { count, size } = source;
  return {
    open: () => forOneUse(source),
    partitionCount: async () => 1,
    size,
    count,
    lineage: { source, over: tablePlan },
  };
}

/**
 * Rows with a schema, from `Dataset.read` or `createDataFrame`. It is lazy: each action, loop or write reads the
 * rows afresh, as a stream.
 */
export class DataFrame<Row = AnyRow> implements AsyncIterable<Row> {
  readonly #plan: FramePlan;
  readonly #bigint: boolean;

  /** @internal The package exports only the class's type, so users cannot call this. */
  constructor(plan: FramePlan, bigint = false) {
    this.#plan = plan;
    this.#bigint = bigint;
  }

  /** @internal Opens a frame's rows for one use. The caller closes the source. */
  static open(frame: DataFrame<unknown>, validate?: Validator): BatchSource {
    const source = frame.#plan.open();
    return validate ? validatedSource(source, validate, frame.#bigint) : source;
  }

  /** @internal Gives `undefined` unless the frame's rows come from one dataset. */
  static lineageOf(frame: DataFrame<unknown>): Lineage<DataFrame> | undefined {
    return mapLineage(frame.#plan.lineage, (plan) => new DataFrame(plan, frame.#bigint));
  }

  #derive<Out>(transform: (input: FramePlan) => FramePlan): DataFrame<Out> {
    return new DataFrame(
      { ...transform(this.#plan), lineage: mapLineage(this.#plan.lineage, transform) },
      this.#bigint,
    );
  }

  /** The rows one at a time, in bounded memory. */
  [Symbol.asyncIterator](): AsyncIterator<Row> {
    return flattenPages(this.#pages());
  }

  /** @internal See `TypedRows`. */
  [WITH_SCHEMA](onSchema: (schema: Schema) => void): AsyncIterable<Row> {
    return { [Symbol.asyncIterator]: () => flattenPages(this.#pages(onSchema)) };
  }

  async *#pages(onSchema?: (schema: Schema) => void): AsyncGenerator<Row[], void> {
    const source = this.#plan.open();
    try {
      const { schema, batches } = await source.scan(ANY_WIDENING);
      onSchema?.(schema);
      for await (const batch of batches) yield toRows(batch, this.#bigint) as Row[];
    } finally {
      await source.close();
    }
  }

  /** All the rows in one array, in the order of their source. */
  async collect(): Promise<Row[]> {
    const rows: Row[] = [];
    for await (const page of this.#pages()) for (const row of page) rows.push(row);
    return rows;
  }

  /** The number of rows. */
  async count(): Promise<number> {
    if (this.#plan.count) return this.#plan.count();
    return withScan(this.#plan, async ({ batches }) => {
      let rows = 0;
      for await (const batch of batches) rows += batch.length;
      return rows;
    });
  }

  /** The columns, in order. */
  schema(): Promise<ColumnInfo[]> {
    return withScan(this.#plan, async ({ schema }) =>
      schema.map((field) => ({ name: field.name, type: fieldTypeName(field) })),
    );
  }

  /** Prints the columns as a tree, as Spark does. A `long` inferred from text shows as `integer` if it fits 32 bits. */
  async printSchema(): Promise<void> {
    console.log(await withScan(this.#plan, async ({ schema }) => formatSchema(schema)));
  }

  /** Prints the first rows as a table, as Spark does. */
  async show(options: ShowOptions = {}): Promise<void> {
    console.log(await showText(this.#plan, options));
  }

  /** A frame of what `change` returns for each row. A column keeps its type as long as its values fit it. */
  map<Out extends object>(change: (row: Row) => Out | Promise<Out>): DataFrame<Out> {
    return this.#derive((input) => mapPlan(input, rowFunction(change, 'map'), this.#bigint));
  }

  /** A frame of the rows that `keep` accepts, with the same types. */
  filter(keep: (row: Row) => unknown): DataFrame<Row> {
    return this.#derive((input) => filterPlan(input, rowFunction(keep, 'filter'), this.#bigint));
  }

  /** A frame of only these columns, in this order. */
  select<Name extends keyof Row & string>(...columns: [Name, ...Name[]]): DataFrame<Pick<Row, Name>> {
    return this.#derive((input) => selectPlan(input, columns));
  }

  /** A frame without these columns. Each must exist, so that a misspelt name cannot let a column through. */
  drop<Name extends keyof Row & string>(...columns: [Name, ...Name[]]): DataFrame<Omit<Row, Name>> {
    return this.#derive((input) => dropPlan(input, columns));
  }

  /**
   * A frame in which columns have new names, and keep their places and types.
   *
   * @example orders.rename({ qty: 'quantity' })
   */
  rename<const Names extends { readonly [Name in keyof Row & string]?: string }>(
    names: Names & Record<Exclude<keyof Names, keyof Row>, never>,
  ): DataFrame<{ [Name in keyof Row as Name extends keyof Names ? Names[Name] & string : Name]: Row[Name] }> {
    return this.#derive((input) => renamePlan(input, names));
  }

  /**
   * These rows and then those of `other`, with columns matched by name. A column that one frame lacks is null there.
   * Numbers take the wider type, and structs the fields of both. Other types must be the same.
   */
  union<Other>(other: DataFrame<Other>): DataFrame<{
    [Name in keyof Row | keyof Other]:
      | (Name extends keyof Row ? Row[Name] : null)
      | (Name extends keyof Other ? Other[Name] : null);
  }> {
    if (!(other instanceof DataFrame))
      throw invalidOption('union takes a DataFrame, such as dataset(url).read() or createDataFrame(rows).');
    return new DataFrame(unionPlan(this.#plan, other.#plan), this.#bigint);
  }

  /**
   * Splits the rows among `count` partitions: by Spark's hash of `columns`, or evenly if there are none.
   * Writing the frame gives up to one file for each partition in each folder.
   */
  repartition(count: number, ...columns: (keyof Row & string)[]): DataFrame<Row>;
  /** Splits the rows by Spark's hash of `columns`, into one partition for each 64 MiB of input, up to 200. A stream gets one. */
  repartition(...columns: [keyof Row & string, ...(keyof Row & string)[]]): DataFrame<Row>;
  repartition(first: number | string, ...rest: string[]): DataFrame<Row> {
    return this.#derive((input) => repartitionPlan(input, first, rest));
  }

  /** The number of partitions: 1, unless `parallelism` or `repartition` set it. */
  getNumPartitions(): Promise<number> {
    return this.#plan.partitionCount();
  }

  /** The rows of each partition, empty ones too. */
  async glom(): Promise<Row[][]> {
    const partitions = Array.from({ length: await this.getNumPartitions() }, (): Row[] => []);
    await withScan(this.#plan, async ({ batches }) => {
      for await (const batch of batches) {
        const rows = toRows(batch, this.#bigint) as Row[];
        for (const [index, row] of rows.entries()) partitions[batch.tasks?.[index] ?? 0].push(row);
      }
    });
    return partitions;
  }
}

function rowFunction(given: unknown, method: string): (row: AnyRow) => unknown {
  if (typeof given === 'function') return given as (row: AnyRow) => unknown;
  throw invalidOption(`${method} takes a function of a row, not ${quote(given)}.`);
}

/** Iterates over the items of each page. It costs much less for each item than an async generator would. */
function flattenPages<Item>(pages: AsyncGenerator<readonly Item[], void>): AsyncIterator<Item> {
  let page: readonly Item[] = [];
  let index = 0;
  let loading: Promise<boolean> | undefined;

  async function loadPage(): Promise<boolean> {
    try {
      const { done, value } = await pages.next();
      page = done ? [] : value;
      index = 0;
      return !done;
    } finally {
      loading = undefined;
    }
  }

  function next(): Promise<IteratorResult<Item>> {
    if (index < page.length) return Promise.resolve({ done: false, value: page[index++] });
    loading ??= loadPage();
    return loading.then((hasPage) => (hasPage ? next() : { done: true, value: undefined }));
  }

  async function stop(): Promise<IteratorResult<Item>> {
    await pages.return();
    page = [];
    return { done: true, value: undefined };
  }

  return { next, return: stop };
}

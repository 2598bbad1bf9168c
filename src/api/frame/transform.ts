import { type Batch, columnOf, reshape, takeRows } from '../../batch/batch.ts';
import { Column } from '../../batch/column.ts';
import { type Step, scanHiding } from '../../batch/hidden-values.ts';
import { RowOrigins } from '../../batch/origins.ts';
import { LazyRows } from '../../batch/row-cursor.ts';
import type { Trace } from '../../batch/row-loader.ts';
import { rowSource, yieldToEventLoop } from '../../batch/row-source.ts';
import type { BatchSource, Scan, ScanRequest } from '../../batch/source.ts';
import { toRows } from '../../batch/to-rows.ts';
import { checkOptions, required, wholeNumber } from '../../core/options.ts';
import { placeRows } from '../../partition/buckets.ts';
import { findColumn } from '../../schema/column-names.ts';
import type { Row } from '../../schema/datum.ts';
import { INT } from '../../schema/types.ts';
import { ANY_WIDENING, derivePlan, type FramePlan, mapBatches } from './plan.ts';

type RowFunction = (row: Row) => unknown;

// `filter` and `map` do not pass the target's types to their input, so that a user's function sees the same values
// wherever its results are written.

/** Selects rows from the input's own batches, so that no value is converted to JavaScript and back. */
export function filterPlan(input: FramePlan, keep: RowFunction, bigint: boolean): FramePlan {
  async function filter(batch: Batch): Promise<Batch> {
    const rows = toRows(batch, bigint);
    const kept: number[] = [];
    for (let index = 0; index < rows.length; index++) {
      const result = keep(rows[index]);
      if (isPromise(result) ? await result : result) kept.push(index);
    }
    return takeRows(batch, kept);
  }

  return derivePlan(input, async (source, { mayWiden, reject, signal }) =>
    mapBatches(await source.scan({ mayWiden, reject, signal }), filter),
  );
}

/** The function may be there to mask values, and never sees a row that could not be read. So errors show none of that row's values. */
const MAP_STEP: Step = { method: 'map', toOutput: () => undefined };

export function mapPlan(input: FramePlan, change: RowFunction, bigint: boolean): FramePlan {
  function open(): BatchSource {
    const source = input.open();
    let results: BatchSource | undefined;
    return {
      async scan(request) {
        const { reject, signal } = request;
        const scan = await scanHiding(source, { ...ANY_WIDENING, reject, signal }, MAP_STEP);
        const origins = new RowOrigins('map');
        const trace: Trace = (rejection) => origins.trace(rejection);
        results = rowSource(mapRows(scan, origins, signal), { hints: () => scan.schema, trace });
        const mapped = mapBatches(await results.scan(request), (batch) => origins.label(batch));
        return { ...scan, schema: mapped.schema, batches: mapped.batches };
      },
      async close() {
        await results?.close();
        await source.close();
      },
    };
  }

  /** Each result is loaded before `change` is called again, because it may return the same object every time. */
  async function* mapRows(scan: Scan, origins: RowOrigins, signal?: AbortSignal): AsyncIterable<unknown> {
    let rows: Row[] = [];
    let index = 0;
    let pending: PromiseLike<unknown> | undefined;

    function nextSyncResult(): unknown {
      if (index === rows.length) return LazyRows.END;
      const result = change(rows[index++]);
      if (!isPromise(result)) return result;
      pending = result;
      return LazyRows.END;
    }

    for await (const batch of scan.batches) {
      if (batch.length === 0) await yieldToEventLoop(signal);
      origins.remember(batch);
      rows = toRows(batch, bigint);
      index = 0;
      pending = undefined;

      yield new LazyRows(nextSyncResult);
      if (pending) yield [await pending];
      while (index < rows.length) yield [await change(rows[index++])];
    }
  }

  return { open, partitionCount: input.partitionCount, size: input.size };
}

/** Accepts any thenable, because query builders and promise libraries do not return a native `Promise`. */
function isPromise(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** A file's name has five digits for its partition. */
export const PARTITION_COUNT = wholeNumber(1, 100_000);

// Spark's advisory size of a partition, and its default number of them.
const PARTITION_BYTES = 64 * 1024 * 1024;
const MAX_DEFAULT_PARTITIONS = 200;

/** Labels each row with a partition as it streams past. No row is moved or buffered. */
export function repartitionPlan(
  input: FramePlan,
  first: number | string,
  rest: readonly string[],
): FramePlan {
  const [count, keys] = typeof first === 'string' ? [undefined, [first, ...rest]] : [first, rest];
  if (typeof first !== 'string')
    checkOptions('repartition()', { count }, { count: required(PARTITION_COUNT) });

  async function partitionCount(): Promise<number> {
    if (count !== undefined) return count;
    const wanted = Math.ceil((await input.size()) / PARTITION_BYTES);
    return Math.min(Math.max(wanted, 1), MAX_DEFAULT_PARTITIONS);
  }

  const plan = derivePlan(input, async (source, request) => {
    const partitions = await partitionCount();
    const scan = await source.scan(withFixedTypes(request, keys));
    if (keys.length > 0) return partitionByHash(scan, keys, partitions);
    return partitionByIndex(scan, (index) => index % partitions);
  });
  return { ...plan, partitionCount };
}

/** Stops key columns from widening. A value hashes differently in a wider type, which would split equal keys. */
function withFixedTypes(request: ScanRequest, keys: readonly string[]): ScanRequest {
  const { mayWiden } = request;
  return { ...request, mayWiden: mayWiden && ((from, to) => !keys.includes(to.name) && mayWiden(from, to)) };
}

export function partitionByIndex(scan: Scan, partitionOf: (index: number) => number): Scan {
  let index = 0;
  return mapBatches(scan, (batch) => {
    const tasks = new Int32Array(batch.length);
    for (let row = 0; row < batch.length; row++) tasks[row] = partitionOf(index++);
    return reshape(batch, { tasks });
  });
}

function partitionByHash(scan: Scan, keys: readonly string[], partitions: number): Scan {
  const { schema } = scan;
  const fields = schema.length === 0 ? [] : keys.map((key) => findColumn(schema, key, 'repartition'));
  return mapBatches(scan, (batch) => {
    const tasks = new Int32Array(batch.length);
    const columns = fields.map(({ name, fitsInt }) =>
      fitsInt ? asInts(columnOf(batch, name), batch.length) : columnOf(batch, name),
    );
    placeRows(columns, batch.length, partitions, tasks);
    return reshape(batch, { tasks });
  });
}

/** Spark would infer `integer` for a `fitsInt` column, and so hashes its values as 32 bits. */
function asInts(longs: Column, length: number): Column {
  const ints = new Column(INT, length);
  for (let row = 0; row < length; row++) {
    if (longs.nulls[row] === 0) ints.setNumber(row, longs.integer(row));
  }
  return ints;
}

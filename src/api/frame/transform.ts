import type { Batch } from '../../batch/batch.ts';
import { reshape, takeRows } from '../../batch/batch.ts';
import { Column } from '../../batch/column.ts';
import { LazyRows, pause, rowSource } from '../../batch/row-source.ts';
import type { BatchSource, Scan, ScanRequest } from '../../batch/source.ts';
import { toRows } from '../../batch/to-rows.ts';
import { checkOptions, required, wholeNumber } from '../../core/options.ts';
import { placeRows } from '../../partition/buckets.ts';
import { findColumn } from '../../schema/column-names.ts';
import type { Row } from '../../schema/datum.ts';
import { INT, type Schema } from '../../schema/types.ts';
import { FREE_TYPES, mapBatches, type Plan, rescanned } from './plan.ts';

type RowFunction = (row: Row) => unknown;

// A function must see the same values wherever its results go, so neither step hands the target's types upstream.

/** Keeps slots of the batches themselves, so that no value is converted and back. */
export function filterPlan(input: Plan, keep: RowFunction, bigint: boolean): Plan {
  async function filter(batch: Batch): Promise<Batch> {
    const verdicts = await applyToRows(keep, batch, bigint);
    return takeRows(
      batch,
      [...verdicts.keys()].filter((row) => verdicts[row]),
    );
  }

  function open(): BatchSource {
    const source = input.open();
    return rescanned(source, async ({ mayWiden, reject, signal }) =>
      mapBatches(await source.scan({ mayWiden, reject, signal }), filter),
    );
  }

  return { open, partitionCount: input.partitionCount, size: input.size };
}

export function mapPlan(input: Plan, change: RowFunction, bigint: boolean): Plan {
  function open(): BatchSource {
    const source = input.open();
    let results: BatchSource | undefined;
    return {
      async scan(request) {
        const scan = await source.scan({ ...FREE_TYPES, reject: request.reject, signal: request.signal });
        const tasks = new TaskQueue();
        results = rowSource(mapRows(scan, tasks, request.signal), { hints: scan.schema });
        const mapped = mapBatches(await results.scan(request), (batch) => tasks.label(batch));
        return { ...scan, schema: mapped.schema, batches: mapped.batches };
      },
      async close() {
        await results?.close();
        await source.close();
      },
    };
  }

  /** Each result is taken before `change` is called again, since it may return the same object every time. */
  async function* mapRows(scan: Scan, tasks: TaskQueue, signal?: AbortSignal): AsyncIterable<unknown> {
    let rows: Row[] = [];
    let index = 0;
    let awaited: PromiseLike<unknown> | undefined;

    function untilPromise(): unknown {
      if (index === rows.length) return LazyRows.END;
      const result = change(rows[index++]);
      if (!isPromise(result)) return result;
      awaited = result;
      return LazyRows.END;
    }

    for await (const batch of scan.batches) {
      if (batch.length === 0) await pause(signal);
      tasks.remember(batch);
      rows = toRows(batch, bigint);
      index = 0;
      awaited = undefined;

      yield new LazyRows(untilPromise);
      if (awaited) yield [await awaited];
      while (index < rows.length) yield [await change(rows[index++])];
    }
  }

  return { open, partitionCount: input.partitionCount, size: input.size };
}

/** An async function is awaited for one row at a time. */
async function applyToRows(apply: RowFunction, batch: Batch, bigint: boolean): Promise<unknown[]> {
  const results: unknown[] = [];
  for (const row of toRows(batch, bigint)) {
    const result = apply(row);
    results.push(isPromise(result) ? await result : result);
  }
  return results;
}

/** Query builders and promise libraries give objects that can be awaited and are no `Promise`. */
function isPromise(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** Keeps each row's partition while the row is an object, and so outside any batch. */
class TaskQueue {
  readonly #waiting: number[] = [];
  #firstNumber = 1;

  remember({ tasks, length }: Batch): void {
    if (tasks) this.#waiting.push(...tasks.subarray(0, length));
  }

  label(batch: Batch): Batch {
    if (this.#waiting.length === 0 || batch.length === 0) return batch;

    // Rejected rows leave gaps, so go by position.
    const indexOf = (row: number): number => batch.positionOf(row).number - this.#firstNumber;
    const tasks = Int32Array.from({ length: batch.length }, (_, row) => this.#waiting[indexOf(row)]);
    this.#firstNumber += this.#waiting.splice(0, indexOf(batch.length - 1) + 1).length;
    return reshape(batch, { tasks });
  }
}

/** A file's name has five digits for its partition. */
export const PARTITION_COUNT = wholeNumber(1, 100_000);

// Spark's advisory size of a partition, and its default number of them.
const PARTITION_BYTES = 64 * 1024 * 1024;
const MAX_PICKED_PARTITIONS = 200;

/** Labels each row with a partition as it passes. No row moves, so nothing is held. */
export function repartitionPlan(input: Plan, first: number | string, rest: readonly string[]): Plan {
  const [count, keys] = typeof first === 'string' ? [undefined, [first, ...rest]] : [first, rest];
  if (typeof first !== 'string')
    checkOptions('repartition()', { count }, { count: required(PARTITION_COUNT) });

  async function partitionCount(): Promise<number> {
    if (count !== undefined) return count;
    const wanted = Math.ceil((await input.size()) / PARTITION_BYTES);
    return Math.min(Math.max(wanted, 1), MAX_PICKED_PARTITIONS);
  }

  function open(): BatchSource {
    const source = input.open();
    return rescanned(source, async (request) => {
      const partitions = await partitionCount();
      const scan = await source.scan(withFixedTypes(request, keys));
      if (keys.length > 0) return placeByHash(scan, keys, partitions);
      return placeByIndex(scan, (index) => index % partitions);
    });
  }

  return { open, partitionCount, size: input.size };
}

/** A value hashes differently in a wider type, which would part equal keys. */
function withFixedTypes(request: ScanRequest, keys: readonly string[]): ScanRequest {
  const { mayWiden } = request;
  return { ...request, mayWiden: mayWiden && ((from, to) => !keys.includes(to.name) && mayWiden(from, to)) };
}

export function placeByIndex(scan: Scan, partitionOf: (index: number) => number): Scan {
  let index = 0;
  return mapBatches(scan, (batch) => {
    const tasks = new Int32Array(batch.length);
    for (let row = 0; row < batch.length; row++) tasks[row] = partitionOf(index++);
    return reshape(batch, { tasks });
  });
}

function placeByHash(scan: Scan, keys: readonly string[], partitions: number): Scan {
  const { schema } = scan;
  const keyColumns = schema.length === 0 ? [] : keys.map((key) => keyColumn(schema, key));
  return mapBatches(scan, (batch) => {
    const tasks = new Int32Array(batch.length);
    const columns = keyColumns.map((columnOf) => columnOf(batch));
    placeRows(columns, batch.length, partitions, tasks);
    return reshape(batch, { tasks });
  });
}

function keyColumn(schema: Schema, key: string): (batch: Batch) => Column {
  const field = findColumn(schema, key, 'repartition');
  return (batch) => {
    const column = batch.columns[batch.schema.findIndex(({ name }) => name === key)];
    return field.fitsInt ? asInts(column, batch.length) : column;
  };
}

/** Spark hashes what it shows as `integer` in 32 bits. */
function asInts(longs: Column, length: number): Column {
  const ints = new Column(INT, length);
  for (let row = 0; row < length; row++) {
    if (longs.nulls[row] === 0) ints.setNumber(row, longs.integer(row));
  }
  return ints;
}

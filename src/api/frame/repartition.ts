import type { Batch } from '../../batch/batch.ts';
import { reshape } from '../../batch/batch.ts';
import { Column } from '../../batch/column.ts';
import type { BatchSource, Scan, ScanRequest } from '../../batch/source.ts';
import { checkOptions, required, wholeNumber } from '../../core/options.ts';
import { placeRows } from '../../partition/buckets.ts';
import { findColumn } from '../../schema/column-names.ts';
import { INT, type Schema } from '../../schema/types.ts';
import { mapBatches, type Plan, rescanned } from './plan.ts';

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

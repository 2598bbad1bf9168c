import type { ByteBuffer } from '../core/byte-buffer.ts';
import { distinctValues } from '../formats/parquet/write/dictionary.ts';
import type { ValueArray } from '../formats/parquet/write/leaf-values.ts';
import { type KernelRows, unpackCells } from '../formats/parquet/write/packed-rows.ts';
import type { FinishedSplit } from '../ingest/splits.ts';
import { type EncodedSplit, type SplitJob, SplitKeys } from './split-job.ts';

/** Copies the rows that a kernel has packed to `out`, and finds their keys. `routingCells` has each row's packed routing columns. */
export function splitOfKernelRows(
  job: SplitJob,
  rows: KernelRows & FinishedSplit,
  routingCells: ValueArray,
  out: ByteBuffer,
): EncodedSplit | undefined {
  const keyed = keysOf(job, routingCells);
  if (!keyed) return undefined;

  const { kernels } = routingCells;
  const { lines, count, start } = rows;
  const ends = new Uint32Array(kernels.words(rows.ends, count));
  out.length = 0;
  out.append(kernels.bytes(start, ends.at(-1) ?? start));
  for (let row = 0; row < count; row++) ends[row] -= start;
  return { lines, bytes: out.contents(), ends, ...keyed };
}

/** Rows with equal routing cells have one key, so buckets and time rules are applied only to the distinct cells. */
function keysOf(
  job: SplitJob,
  cells: ValueArray,
): Pick<EncodedSplit, 'keys' | 'keyCount' | 'keyColumns'> | undefined {
  const distinct = distinctValues(cells, cells.count, cells.plainSize);
  if (!distinct) return undefined;

  const { entries, indices } = distinct;
  const splitKeys = new SplitKeys(job);
  const keyByEntry = new Int32Array(entries.count);
  splitKeys.find(
    {
      schema: job.routing,
      columns: unpackCells(job.routing, entries),
      length: entries.count,
      positionOf: (row) => ({ unit: 'row', number: row + 1 }),
    },
    keyByEntry,
  );

  const keys = new Int32Array(cells.kernels.words(indices, cells.count));
  for (let row = 0; row < keys.length; row++) keys[row] = keyByEntry[keys[row]];
  return { keys, ...splitKeys.distinct };
}

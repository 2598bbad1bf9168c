// Turns a split of a Parquet file into packed rows with kernels, and makes no batches. It gives up unless the columns
// are flat, have the table's types and pass the job's checks, and JavaScript then reads the split.

import { constantColumns } from '../batch/batch.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import { decodeFlatColumn, type FlatColumns, readFlatColumns } from '../formats/parquet/read/flat-columns.ts';
import { itemBytes, type LeafValues, ValueArray } from '../formats/parquet/write/leaf-values.ts';
import { packColumns, RowPacker, RowUnpacker } from '../formats/parquet/write/packed-rows.ts';
import { widthOf } from '../formats/parquet/write/stored-type.ts';
import { type FilePlan, fileOf, MAX_ENCODED_BYTES } from '../ingest/splits.ts';
import { type Kernels, withKernels } from '../kernels/kernels.ts';
import type { Datum } from '../schema/datum.ts';
import { type Field, isNested, sameType, typesByName } from '../schema/types.ts';
import { splitOfKernelRows } from './kernel-split.ts';
import type { EncodedSplit, SplitJob } from './split-job.ts';

/** Replaces the contents of `out` with the rows. Returns nothing if JavaScript must read the split. */
export async function packFile(
  job: SplitJob,
  plan: FilePlan,
  chunks: readonly Uint8Array[],
  out: ByteBuffer,
): Promise<EncodedSplit | undefined> {
  if (!isHandled(job, plan)) return undefined;
  try {
    const flat = await readFlatColumns(fileOf(plan, chunks), plan.request);
    return flat && withKernels((kernels) => pack(kernels, job, plan, flat, out));
  } catch {
    // The usual reader finds the same damage, and says where it is.
    return undefined;
  }
}

function isHandled({ checks, routing }: SplitJob, { request, partitions }: FilePlan): boolean {
  const given = typesByName([...request.columns, ...partitions]);
  const wanted = typesByName(checks.columns);
  return (
    // A column that is not written would not be checked for damage.
    request.columns.every(({ name }) => wanted.has(name)) &&
    checks.columns.every(
      ({ name, type, maxLength }) =>
        sameType(given.get(name) ?? type, type) && !isNested(type) && maxLength === undefined,
    ) &&
    // An empty string is null in a partition, and `unpackCells` reads no decimal.
    !checks.required.some(
      ({ source, isPartition }) => isPartition && wanted.get(source)?.kind === 'string',
    ) &&
    !routing.some(({ type }) => type.kind === 'decimal')
  );
}

function pack(
  kernels: Kernels,
  job: SplitJob,
  { partitions, values }: FilePlan,
  { rowCount, columns }: FlatColumns,
  out: ByteBuffer,
): EncodedSplit | undefined {
  // Even a null takes a byte, and the table may have many more columns than the file.
  if (rowCount === 0 || rowCount * job.checks.columns.length > MAX_ENCODED_BYTES) return undefined;

  const constants = new Map(partitions.map(({ name }, index) => [name, values[index]]));
  const required = new Set(job.checks.required.map(({ source }) => source));
  const decoded = new Map<string, LeafValues>();
  for (const field of job.checks.columns) {
    const { name } = field;
    const stored = columns.get(name);
    const column = stored
      ? decodeFlatColumn(kernels, stored, rowCount)
      : constantColumn(kernels, field, constants.get(name) ?? null, rowCount);
    if (!column || (required.has(name) && column.values.count < rowCount)) return undefined;
    decoded.set(name, column);
  }

  const [rows, keys] = [job.spec.schema, job.routing].map((fields) =>
    packColumns(
      kernels,
      fields.map(({ name }) => decoded.get(name) as LeafValues),
      rowCount,
      MAX_ENCODED_BYTES,
    ),
  );
  return rows && keys && splitOfKernelRows(job, { ...rows, lines: 0 }, keys.cells, out);
}

/** One row is packed and unpacked, to get the value as it is stored, and is then repeated. */
function constantColumn(kernels: Kernels, field: Field, datum: Datum, rowCount: number): LeafValues {
  const row = new ByteBuffer();
  new RowPacker().pack({ columns: constantColumns([field], [datum])(1), length: 1 }, row, new Uint32Array(1));
  const { items, count, width } = new RowUnpacker(kernels, row.contents(), 1).nextColumn(
    widthOf(field.type),
  ).values;

  const definitions = kernels.allocate(rowCount);
  const values = ValueArray.allocate(kernels, count * rowCount, width);
  const step = itemBytes(width);
  kernels.bytes(definitions, definitions + rowCount).fill(count);
  kernels.bytes(values.items, values.items + values.count * step).fill(kernels.bytes(items, items + step));
  return { entryCount: rowCount, definitions, values };
}

import { parentOf } from '../core/path.ts';
import { notFound } from '../files/open-file.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import { partitionKey } from '../partition/values.ts';
import { compareDatums, type Datum } from '../schema/datum.ts';
import type { Schema } from '../schema/types.ts';
import { toValue } from '../schema/value.ts';
import { withDeclaredTypes } from '../table/metadata/metadata.ts';
import { openTable, type TableRef } from '../table/open.ts';
import { holdsPlainFiles, pathFrom } from '../table/snapshot.ts';
import { partitionDatums } from './scan-files.ts';

/** One partition that holds data. */
export interface Partition {
  /** The value of each partition column, as `read` gives it. */
  values: Record<string, unknown>;
  /** Its folder, relative to the dataset. If its files lie in several, as in some Delta tables, the first of them. */
  path: string;
  /** How many data files it holds. */
  files: number;
  /** Their total size. */
  bytes: number;
}

/** In the order of their values. `where` may name partition columns, and the sources of time rules. */
export async function listPartitions(ref: TableRef, where: Where = {}): Promise<Partition[]> {
  const table = await openTable(ref);
  const snapshot = await table.snapshot({ where });
  const { exists, metadata, partitions, files } = snapshot;
  if (!exists) throw notFound(table.location);
  const stored = withDeclaredTypes(metadata, ref.spec.types);
  if (!stored && !holdsPlainFiles(snapshot)) return [];

  // The snapshot has applied `where`. It is compiled here only to refuse a condition on any other column.
  const sources = stored?.columns.filter(({ name }) => partitions.some(({ rule }) => rule?.source === name));
  compileWhere(where, sources ?? [], partitions, 'where');

  const found = new Map<string, { datums: Datum[]; partition: Partition }>();
  for (const file of files) {
    const datums = partitionDatums(snapshot.taskFor(file), partitions);
    const key = partitionKey(partitions, file.partition);
    const path = pathFrom(table.location, snapshot, parentOf(file.path));
    const entry = found.get(key) ?? {
      datums,
      partition: { values: valuesOf(partitions, datums), path, files: 0, bytes: 0 },
    };
    entry.partition.files++;
    entry.partition.bytes += file.size;
    found.set(key, entry);
  }

  const sorted = [...found.values()].sort((a, b) => compareValues(partitions, a.datums, b.datums));
  return sorted.map(({ partition }) => partition);
}

function valuesOf(columns: Schema, datums: readonly Datum[]): Record<string, unknown> {
  return Object.fromEntries(columns.map(({ name, type }, depth) => [name, toValue(type, datums[depth])]));
}

function compareValues(columns: Schema, a: readonly Datum[], b: readonly Datum[]): number {
  const orders = columns.map(({ type }, depth) => compareDatums(type, a[depth], b[depth]));
  return orders.find((order) => order !== 0) ?? 0;
}

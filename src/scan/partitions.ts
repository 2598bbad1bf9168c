import { parentOf } from '../core/path.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import { partitionText } from '../partition/values.ts';
import type { Datum } from '../schema/datum.ts';
import { compareDatums } from '../schema/datum.ts';
import type { Schema } from '../schema/types.ts';
import { toValue } from '../schema/value.ts';
import { partitionValues } from './folder-layout.ts';
import { notFound, selectFiles } from './select-files.ts';
import type { ReadTarget } from './target.ts';

/** One partition that holds data. */
export interface Partition {
  /** The value of each partition column, as `read` gives it. */
  values: Record<string, unknown>;
  /** Its folder, relative to the dataset. If several names decode to these values, the first of them. */
  path: string;
  /** How many data files it holds. */
  files: number;
  /** Their total size. */
  bytes: number;
}

/** In the order of their values. `where` may name partition columns, and the sources of time rules. */
export async function listPartitions(target: ReadTarget, where: Where = {}): Promise<Partition[]> {
  const folder = await target.locate();
  const { snapshot, stored, partitions, files, samples } = await selectFiles(folder, { ...target, where });
  if (!snapshot.exists) throw notFound(folder, 'dataset');
  if (!stored && samples.length === 0) return [];

  const sources = stored?.columns.filter(({ name }) => partitions.some(({ rule }) => rule?.source === name));
  compileWhere(where, sources ?? [], partitions, 'where');

  const found = new Map<string, { datums: Datum[]; partition: Partition }>();
  for (const file of files) {
    const datums = partitionValues(snapshot.root, file, partitions);
    const key = JSON.stringify(partitions.map(({ type }, depth) => partitionText(type, datums[depth])));
    const path = parentOf(file.path).split('/').slice(snapshot.above.length).join('/');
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
  return (
    columns.map(({ type }, depth) => compareDatums(type, a[depth], b[depth])).find((order) => order !== 0) ??
    0
  );
}

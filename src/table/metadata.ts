import type { FileFormat } from '../formats/options.ts';
import type { BucketSpec } from '../partition/buckets.ts';
import type { PartitionColumn } from '../partition/values.ts';
import type { Schema } from '../schema/types.ts';
import { parseType, typeName } from '../schema/types.ts';

/** All that a dataset's files have in common. It is stored with each commit. */
export interface Definition {
  readonly format: FileFormat;
  /** The columns inside the files, in order. */
  readonly columns: Schema;
  /** The columns in the folder names, outermost first. */
  readonly partitions: readonly PartitionColumn[];
  readonly buckets?: BucketSpec;
}

interface StoredColumn extends Omit<PartitionColumn, 'type'> {
  readonly type: string;
}

/** A definition as the journal holds it, with types as users write them. */
export interface StoredDefinition extends Omit<Definition, 'columns' | 'partitions'> {
  readonly columns: readonly StoredColumn[];
  readonly partitions: readonly StoredColumn[];
}

export function storeDefinition({ format, columns, partitions, buckets }: Definition): StoredDefinition {
  const store = (column: PartitionColumn): StoredColumn => ({ ...column, type: typeName(column.type) });
  return { format, columns: columns.map(store), partitions: partitions.map(store), buckets };
}

export function loadDefinition(stored: StoredDefinition | undefined): Definition | undefined {
  const load = (column: StoredColumn): PartitionColumn => ({ ...column, type: parseType(column.type) });
  return stored && { ...stored, columns: stored.columns.map(load), partitions: stored.partitions.map(load) };
}

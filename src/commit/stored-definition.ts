import type { Definition, PartitionColumn } from '../layout/definition.ts';
import { parseType } from '../schema/parse-type.ts';
import { typeName } from '../schema/types.ts';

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

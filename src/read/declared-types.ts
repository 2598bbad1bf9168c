import type { Definition } from '../layout/definition.ts';
import type { ScanRequest } from '../schema/source.ts';
import type { DataType, Field } from '../schema/types.ts';

type Types = ReadonlyMap<string, DataType>;

/** Types that were declared on a source come before its consumer's. */
export function withDeclared(request: ScanRequest, declared: Types): ScanRequest {
  const types = new Map([...(request.types ?? []), ...declared]);
  return { ...request, types, closed: request.closed && types.size === request.types?.size };
}

/** A first write with no rows stores a definition with no columns, which says nothing about any file. */
export function asDeclared(definition: Definition | undefined, declared: Types): Definition | undefined {
  if (!definition || definition.columns.length === 0) return undefined;

  function declare<Column extends Field>(column: Column): Column {
    return { ...column, type: declared.get(column.name) ?? column.type };
  }
  return {
    ...definition,
    columns: definition.columns.map(declare),
    partitions: definition.partitions.map(declare),
  };
}

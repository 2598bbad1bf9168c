import type { ScanRequest } from '../batch/source.ts';
import { quote } from '../core/error.ts';
import type { DataType, Field } from '../schema/types.ts';
import { parseType } from '../schema/types.ts';
import type { Definition } from '../table/metadata.ts';
import type { ReadTarget } from './target.ts';

/** The `schema` option, parsed. */
export function declaredTypes(schema: Readonly<Record<string, unknown>>): Map<string, DataType> {
  const given = Object.entries(schema).filter(([, type]) => type !== undefined);
  return new Map(
    given.map(([name, type]) => [name, parseType(String(type), `In schema, column ${quote(name)}`)]),
  );
}

/** Types that were declared on a source come before its consumer's. */
export function withDeclared(request: ScanRequest, source: Pick<ReadTarget, 'types' | 'csv'>): ScanRequest {
  if (source.types.size === 0) return request;

  // With no header, the order of the declared names says which column is which.
  if (source.csv.header === false) return { ...request, types: source.types, closed: false };

  const types = new Map([...(request.types ?? []), ...source.types]);
  return { ...request, types, closed: request.closed && types.size === request.types?.size };
}

/** A first write with no rows stores a definition with no columns, which says nothing about any file. */
export function asDeclared(
  definition: Definition | undefined,
  declared: ReadTarget['types'],
): Definition | undefined {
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

import type { ScanRequest } from '../batch/source.ts';
import { quote } from '../core/error.ts';
import { type DataType, parseType } from '../schema/types.ts';
import type { TableSpec } from '../table/metadata.ts';

/** The `schema` option, parsed. */
export function declaredTypes(schema: Readonly<Record<string, unknown>>): Map<string, DataType> {
  const given = Object.entries(schema).filter(([, type]) => type !== undefined);
  return new Map(
    given.map(([name, type]) => [name, parseType(String(type), `In schema, column ${quote(name)}`)]),
  );
}

/** Adds a source's own declared types to a request. They take precedence over those of the consumer. */
export function withDeclared(request: ScanRequest, source: Pick<TableSpec, 'types' | 'csv'>): ScanRequest {
  if (source.types.size === 0) return request;

  // With no header, the order of the declared names says which column is which.
  if (source.csv.header === false) return { ...request, types: source.types, closed: false };

  const types = new Map([...(request.types ?? []), ...source.types]);
  return { ...request, types, closed: request.closed && types.size === request.types?.size };
}

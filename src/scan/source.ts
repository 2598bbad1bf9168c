// What all sources of stored rows have in common, whether they read a table, plain files or a table's changes.

import { scanHiding } from '../batch/hidden-values.ts';
import type { BatchSource, Scan, ScanRequest } from '../batch/source.ts';
import type { Location } from '../core/location.ts';
import { phase, traced } from '../core/telemetry.ts';
import type { DataFile } from '../files/scan-plan.ts';
import type { SelectedFile } from '../files/selection.ts';
import type { TableSpec } from '../table/metadata/metadata.ts';
import type { TableRef } from '../table/open.ts';
import type { Query } from './query.ts';

export interface TableSource extends BatchSource {
  readonly url: string;
  /** Decodes only the columns that the filter looks at. With none, it opens no file whose row count is known. */
  count(): Promise<number>;
  /** The bytes of the files that a scan would read. */
  size(): Promise<number>;
  /** Lets `newFilesOnly` choose among the files. It is absent once they have been chosen, and for changes. */
  readonly feed?: FileFeed<TableSource>;
  /** Set if the rows are those of a `read()` of one table or file. */
  readonly read?: TableRead;
}

export interface TableRead {
  readonly ref: TableRef;
  readonly query: Query;
}

/** A source's options that decide how a file's bytes become rows. */
export type Reading = Pick<TableSpec, 'format' | 'csv' | 'json' | 'types' | 'notNull'> &
  Pick<Query, 'columns' | 'fileColumn'>;

/** Lists the files behind some rows, for a job that wants the rows of only some of them. */
export type FileFeed<Rows> = (signal?: AbortSignal) => Promise<{
  readonly root: Location;
  readonly files: readonly SelectedFile[];
  readonly warnings: readonly string[];
  readonly reading: Reading;
  rowsOf(files: readonly SelectedFile[]): Rows;
}>;

/** The same files, with `change` applied to their rows. */
export function mapFeed<From, To>(feed: FileFeed<From>, change: (rows: From) => To): FileFeed<To> {
  return async (signal) => {
    const listing = await feed(signal);
    return { ...listing, rowsOf: (files) => change(listing.rowsOf(files)) };
  };
}

/**
 * Makes a source of `scanFiles`. It applies the dataset's declared types, keeps the values of columns that were not
 * selected out of errors, and adds `count` and the spans.
 */
export function sourceOf(
  { url, spec }: TableRef,
  query: Query,
  scanFiles: (asked: Query, request: ScanRequest) => Promise<Scan>,
  size: TableSource['size'],
): TableSource {
  function scan(asked: Query, consumer: ScanRequest): Promise<Scan> {
    const scanFor = (request: ScanRequest): Promise<Scan> =>
      scanFiles(asked, withDeclared(withoutTypesOf(asked, request), spec));
    const { columns } = asked;
    if (!columns) return scanFor(consumer);
    const toOutput = (name: string): string | undefined => (columns.includes(name) ? name : undefined);
    return scanHiding({ scan: scanFor }, consumer, { method: 'columns', toOutput });
  }

  async function count(): Promise<number> {
    const { batches } = await phase('plan', () => scan({ ...query, countOnly: true }, {}));
    let rows = 0;
    for await (const batch of batches) rows += batch.length;
    return rows;
  }
  return {
    url,
    scan: (request) => phase('plan', () => scan(query, request)),
    count: () => traced('count', url, count),
    size,
    close: async () => {},
  };
}

export function sizeOfFiles(files: readonly DataFile[]): number {
  return files.reduce((bytes, { size }) => bytes + size, 0);
}

/** Adds a source's own declared types to a request. They take precedence over those of the consumer. */
export function withDeclared(request: ScanRequest, source: Pick<TableSpec, 'types' | 'csv'>): ScanRequest {
  if (source.types.size === 0) return request;

  // With no header, the order of the declared names says which column is which.
  if (source.csv.header === false) return { ...request, types: source.types, closed: false };

  const types = new Map([...(request.types ?? []), ...source.types]);
  return { ...request, types, closed: request.closed && types.size === request.types?.size };
}

/**
 * What a `where` selects must not depend on the types of the table that the rows are written to. Nor do those types
 * describe a struct of which only some fields are selected.
 */
function withoutTypesOf({ where = {}, columns = [] }: Query, request: ScanRequest): ScanRequest {
  const isNarrowed = (name: string): boolean =>
    !columns.includes(name) && columns.some((path) => path.startsWith(`${name}.`));
  const types = [...(request.types ?? [])].filter(
    ([name]) => !Object.hasOwn(where, name) && !isNarrowed(name),
  );
  return { ...request, types: new Map(types) };
}

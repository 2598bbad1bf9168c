import { scanHiding } from '../batch/hidden-values.ts';
import type { BatchSource, Scan, ScanRequest } from '../batch/source.ts';
import { LakesinkError, quoteAll } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { joinPath } from '../core/path.ts';
import { phase, traced } from '../core/telemetry.ts';
import { refuseInsideDelta } from '../files/nesting.ts';
import { planFileAt } from '../files/one-file.ts';
import { notFound } from '../files/open-file.ts';
import { filesWhere, withFileColumn } from '../files/path-columns.ts';
import type { DataFile, ScanPlan } from '../files/scan-plan.ts';
import { listSelection, planSelection, type SelectedFile, type Selection } from '../files/selection.ts';
import { type TableSpec, withDeclaredTypes } from '../table/metadata/metadata.ts';
import { metadataAround, openTable, type TableRef, urlsOf } from '../table/open.ts';
import { holdsPlainFiles, pathFrom, type Snapshot } from '../table/snapshot.ts';
import { scanOneFile, scanSelection } from './plain-files.ts';
import { type Query, selectingFileColumn } from './query.ts';
import { scanPlan } from './run-plan.ts';

export interface TableSource extends BatchSource {
  readonly url: string;
  /** Decodes only the columns that the filter looks at. With none, it opens no file whose row count is known. */
  count(): Promise<number>;
  /** The bytes of the files that a scan would read. */
  size(): Promise<number>;
  /** Nothing if the files have been chosen already. */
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

/** The rows of a table, or of one file. Each scan takes a new snapshot, and holds nothing open between batches. */
export function tableSource(ref: TableRef, given: Query = {}): TableSource {
  const query = selectingFileColumn(given);
  if (ref.files) return { ...selectionSource(ref, query), feed: fileFeed(ref, query) };

  /** The file that the URL names, if it names one. */
  async function findFile(): Promise<{ location: Location; size: number } | undefined> {
    const location = await ref.locate();
    const entry = await location.storage.stat(location.path);
    if (!entry || entry.isFolder) return undefined;
    if (query.asOf === undefined && !ref.spec.protocol) return { location, size: entry.size };

    const option = ref.spec.protocol ? 'format' : 'asOf';
    const message = `${location.url} is a file, not a Delta table. Give the table's folder, or leave ${option} out.`;
    throw invalidOption(message, { option });
  }

  async function planTable({ types, signal }: ScanRequest): Promise<{ snapshot: Snapshot; plan: ScanPlan }> {
    const table = await openTable(ref);
    const { fileColumn, where, asOf } = query;
    const onTable =
      where && fileColumn !== undefined
        ? Object.fromEntries(Object.entries(where).filter(([name]) => name !== fileColumn))
        : where;
    const snapshot = await table.snapshot({ where: onTable, asOf, inferenceTypes: types, signal });
    if (!snapshot.exists) throw notFound(table.location, 'dataset or file');
    if (holdsPlainFiles(snapshot)) await refuseInsideDelta(table.location);
    const plan = withFileColumn(snapshot, query, (path) => pathFrom(table.location, snapshot, path));
    return { snapshot, plan };
  }

  async function scanTable(asked: Query, request: ScanRequest): Promise<Scan> {
    const { snapshot, plan } = await planTable(request);
    const { root, version, tableId } = snapshot;
    return {
      ...(await scanPlan(plan, asked, request)),
      tables: [{ urls: urlsOf(ref, root), version, tableId }],
    };
  }

  async function scan(asked: Query, request: ScanRequest): Promise<Scan> {
    const file = await findFile();
    if (!file) return scanTable(asked, request);

    const { spec } = ref;
    const plan = await planFileAt(spec, file.location, file.size, async () =>
      withDeclaredTypes(await metadataAround(file.location), spec.types),
    );
    return scanOneFile(withFileColumn(plan, query), asked, request);
  }

  async function size(): Promise<number> {
    const file = await findFile();
    return file?.size ?? sizeOf((await planTable({})).plan.files);
  }

  return { ...sourceOf(ref, query, scan, size), feed: fileFeed(ref, query), read: { ref, query } };
}

/** Adds to a way of scanning what every source of files has: declared types, hidden columns, a count and spans. */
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

function sizeOf(files: readonly DataFile[]): number {
  return files.reduce((bytes, { size }) => bytes + size, 0);
}

/** A listing of plain files, and those of them to read. */
interface Choice {
  readonly selection: Selection;
  readonly files: readonly SelectedFile[];
}

/** Lists the files, and chooses those whose paths meet the query's conditions on them. */
async function chooseFiles(ref: TableRef, query: Query, signal?: AbortSignal): Promise<Choice> {
  const { spec } = ref;
  if (query.asOf !== undefined || spec.protocol) {
    const option = spec.protocol ? 'format' : 'asOf';
    const message = `files and newFilesOnly read plain files, and this ${option} is for a Delta table. Leave it out.`;
    throw invalidOption(message, { option });
  }

  const selection = await listSelection(await ref.locate(), ref.identify(), ref.files, signal);
  const plan = await planSelection(spec, selection, selection.files, spec.types);
  const { files, partitions } = withFileColumn(plan, query);
  return { selection, files: filesWhere<SelectedFile>(files, partitions, query.where) };
}

/** The rows of the chosen files. By default, of all that match at the time of each scan. */
function selectionSource(ref: TableRef, query: Query, chosen?: Choice): TableSource {
  async function choose(signal?: AbortSignal): Promise<Choice> {
    if (chosen) return chosen;
    const choice = await chooseFiles(ref, query, signal);
    if (choice.selection.files.length > 0) return choice;
    throw new LakesinkError('NOT_FOUND', noMatch(ref), { option: 'files' });
  }

  async function scan(asked: Query, request: ScanRequest): Promise<Scan> {
    const { selection, files } = await choose(request.signal);
    const plan = await planSelection(ref.spec, selection, files, request.types);
    return scanSelection(ref.spec, withFileColumn(plan, query), asked, request);
  }
  return sourceOf(ref, query, scan, async () => sizeOf((await choose()).files));
}

function fileFeed(ref: TableRef, query: Query): FileFeed<TableSource> {
  return async (signal) => {
    if (query.limit !== undefined) {
      const message =
        'With limit, newFilesOnly would record files whose rows were not all read. Leave limit out.';
      throw invalidOption(message, { option: 'limit' });
    }
    const { selection, files } = await chooseFiles(ref, query, signal);
    return {
      root: selection.root,
      files,
      warnings: selection.files.length === 0 ? [noMatch(ref)] : [],
      reading: { ...ref.spec, columns: query.columns, fileColumn: query.fileColumn },
      rowsOf(files) {
        const source = selectionSource(ref, query, { selection, files });
        async function scan(request: ScanRequest): Promise<Scan> {
          const { scanInRightEncoding } = await import('./check-encoding.ts');
          return scanInRightEncoding(source, selection.root, files, ref.spec, request);
        }
        return { ...source, scan };
      },
    };
  };
}

function noMatch({ url, files = [] }: TableRef): string {
  const patterns = files.map(({ path, pattern = '**' }) => joinPath(path, pattern));
  return `No file below ${url} matches ${quoteAll(patterns.length > 0 ? patterns : ['**'])}. Check the path and the pattern.`;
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

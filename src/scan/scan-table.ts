import type { Batch } from '../batch/batch.ts';
import type { BatchSource, Scan, ScanRequest } from '../batch/source.ts';
import type { Location } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { refuseInsideDelta } from '../table/detect.ts';
import { type TableSpec, withDeclaredTypes } from '../table/metadata.ts';
import { openTable, type TableRef } from '../table/open.ts';
import { notFound } from '../table/rules.ts';
import type { DataFile, Snapshot } from '../table/table.ts';
import { withDeclared } from './declared-types.ts';
import { inferDecoding } from './infer-files.ts';
import { bindQuery, namesIn, type Query } from './query.ts';
import { type FileDecoding, scanFiles } from './scan-files.ts';
import { scanFileUrl } from './single-file.ts';

export interface TableSource extends BatchSource {
  /** Decodes only the columns that the filter looks at. With none, it opens no file whose row count is known. */
  count(): Promise<number>;
  /** The bytes of the files that a scan would read. */
  size(): Promise<number>;
}

const NO_COLUMNS: FileDecoding = { format: { name: 'parquet', compression: 'none', csv: {} }, columns: [] };

/** The rows of a table, or of one file. Each scan takes a new snapshot, and holds nothing open between batches. */
export function tableSource(ref: TableRef, query: Query = {}): TableSource {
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

  async function takeSnapshot({ types, signal }: ScanRequest): Promise<Snapshot> {
    const table = await openTable(ref);
    const snapshot = await table.snapshot({
      where: query.where,
      asOf: query.asOf,
      inferenceTypes: types,
      signal,
    });
    if (!snapshot.exists) throw notFound(table.location, 'dataset or file');
    if (snapshot.undescribed) await refuseInsideDelta(table.location);
    return snapshot;
  }

  async function scan(asked: Query, consumer: ScanRequest): Promise<Scan> {
    const request = withDeclared(withoutTypesOf(asked, consumer), ref.spec);
    const file = await findFile();
    if (file) return scanFileUrl(ref.spec, file.location, file.size, asked, request);
    return scanSnapshot(ref.spec, await takeSnapshot(request), asked, request);
  }

  async function count(): Promise<number> {
    let rows = 0;
    for await (const batch of (await scan({ ...query, countOnly: true }, {})).batches) rows += batch.length;
    return rows;
  }

  async function size(): Promise<number> {
    const file = await findFile();
    return file?.size ?? (await takeSnapshot({})).files.reduce((bytes, { size }) => bytes + size, 0);
  }

  return { scan: (request) => scan(query, request), count, size, close: async () => {} };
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

async function scanSnapshot(
  spec: TableSpec,
  snapshot: Snapshot,
  query: Query,
  request: ScanRequest,
): Promise<Scan> {
  const { root, partitions, files } = snapshot;
  const { reject, signal } = request;
  const decoding: FileDecoding = snapshot.undescribed
    ? await inferDecoding(spec, snapshot, { ...request, wanted: namesIn(query) })
    : (withDeclaredTypes(snapshot.metadata, spec.types) ?? NO_COLUMNS);

  const { schema, needed, mayMatch, run } = bindQuery(query, decoding.columns, partitions);
  const scan = (files: readonly DataFile[]): AsyncIterable<Batch> =>
    scanFiles(root, decoding, partitions, files, { columns: needed, mayMatch, reject, signal });
  const batches = query.countOnly && needed.length === 0 ? countRows(files, scan) : scan(files);
  const isEmptyFile = files.length > 0 && files.every(({ size }) => size === 0);
  return { schema, batches: run(batches), isEmptyFile, warnings: decoding.warnings };
}

/** Batches with no columns. Only the files whose row count is unknown are scanned. */
async function* countRows(
  files: readonly DataFile[],
  scan: (files: readonly DataFile[]) => AsyncIterable<Batch>,
): AsyncIterable<Batch> {
  const length = files.reduce((sum, { rows = 0 }) => sum + rows, 0);
  yield { schema: [], columns: [], length, positionOf: (row) => ({ unit: 'row', number: row + 1 }) };
  yield* scan(files.filter(({ rows }) => rows === undefined));
}

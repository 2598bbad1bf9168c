import type { BatchSource, Scan, ScanRequest } from '../batch/source.ts';
import type { Location } from '../core/location.ts';
import type { Where } from '../filter/where.ts';
import { type Contents, describeIfSaved, describeSelection } from './contents.ts';
import { withDeclared } from './declared-types.ts';
import { bindQuery, type Query } from './query.ts';
import { checkNumberedNames } from './repeated-folders.ts';
import { scanPartitions } from './scan-files.ts';
import { notFound, selectFiles } from './select-files.ts';
import { scanFile } from './single-file.ts';
import type { ReadTarget } from './target.ts';

export interface DatasetSource extends BatchSource {
  /** Decodes only the columns that the filter looks at. */
  count(): Promise<number>;
  /** The bytes of the files that a scan would read. */
  size(): Promise<number>;
}

const NO_CONTENTS: Contents = { format: { name: 'parquet', compression: 'none', csv: {} }, columns: [] };

/** Each scan lists the dataset afresh, and holds nothing open but while its batches are being read. */
export function datasetSource(target: ReadTarget, query: Query = {}): DatasetSource {
  async function find(): Promise<{ location: Location; fileSize?: number }> {
    const location = await target.locate();
    const entry = await location.storage.stat(location.path);
    return { location, fileSize: entry && !entry.isFolder ? entry.size : undefined };
  }

  async function scan(asked: Query, consumer: ScanRequest): Promise<Scan> {
    const { location, fileSize } = await find();
    const request = withDeclared(withoutTypesOf(asked.where ?? {}, consumer), target);
    if (fileSize === undefined) return scanFolder(target, location, asked, request);
    return scanFile(target, location, fileSize, asked, request);
  }

  async function count(): Promise<number> {
    let rows = 0;
    for await (const batch of (await scan({ ...query, countOnly: true }, {})).batches) rows += batch.length;
    return rows;
  }

  async function size(): Promise<number> {
    const { location, fileSize } = await find();
    if (fileSize !== undefined) return fileSize;
    const { snapshot, files } = await selectFiles(location, { ...target, where: query.where });
    if (!snapshot.exists) throw notFound(location);
    return files.reduce((bytes, file) => bytes + file.size, 0);
  }

  return { scan: (request) => scan(query, request), count, size, close: async () => {} };
}

/** What a `where` selects must not depend on where the rows go. */
function withoutTypesOf(where: Where, request: ScanRequest): ScanRequest {
  const types = [...(request.types ?? [])].filter(([name]) => !Object.hasOwn(where, name));
  return { ...request, types: new Map(types) };
}

async function scanFolder(
  target: ReadTarget,
  folder: Location,
  query: Query,
  request: ScanRequest,
): Promise<Scan> {
  const { types: offered, reject, signal } = request;
  const selection = await selectFiles(folder, { ...target, where: query.where, offered, signal });
  const { snapshot, stored, partitions, files, samples } = selection;
  if (!snapshot.exists) throw notFound(folder);

  const { root } = snapshot;
  const contents: Contents =
    samples.length > 0
      ? ((await describeIfSaved(target, selection, request)) ??
        (await describeSelection(target, selection, request)))
      : (stored ?? NO_CONTENTS);
  checkNumberedNames(root, selection.numbered, contents.columns);

  const { schema, needed, mayMatch, run } = bindQuery(query, contents.columns, partitions);
  const batches = scanPartitions(root, contents, partitions, files, {
    columns: needed,
    mayMatch,
    reject,
    signal,
  });
  const isEmptyFile = files.length > 0 && files.every(({ size }) => size === 0);
  return { schema, batches: run(batches), isEmptyFile, warnings: contents.warnings };
}

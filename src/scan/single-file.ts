import type { Scan, ScanRequest } from '../batch/source.ts';
import { folderOf, type Location } from '../core/location.ts';
import { nameOf } from '../core/path.ts';
import { formatByName, unknownFormat } from '../formats/extensions.ts';
import type { InputFile } from '../formats/format.ts';
import type { CsvOptions, FormatName } from '../formats/options.ts';
import { openSavedText } from '../ingest/index.ts';
import { parsePartName } from '../table/file-names.ts';
import { isHidden } from '../table/hive/names.ts';
import { findDefinition } from '../table/hive/snapshot.ts';
import { type Contents, describeInputs } from './contents.ts';
import { asDeclared } from './declared-types.ts';
import { isEngineOutput, unlessDenied } from './engine-output.ts';
import { openFile } from './open-file.ts';
import { bindQuery, type Query } from './query.ts';
import { decodeFile } from './scan-files.ts';
import type { ReadTarget } from './target.ts';

/** A file of a dataset or an engine is read as its folder would be. Any other is taken as people save them. */
export async function scanFile(
  target: ReadTarget,
  location: Location,
  size: number,
  query: Query,
  request: ScanRequest,
): Promise<Scan> {
  const file = openFile(location, size);
  const named = formatByName(location.path);
  const name = target.format ?? named;
  if (!name) throw unknownFormat(location.url);

  // Only in CSV does the meaning of a value depend on who wrote it, so other formats are spared the look-ups.
  const fileName = nameOf(location.path);
  const mayBePart = name === 'csv' ? !isHidden(fileName) : parsePartName(fileName) !== undefined;
  if (!mayBePart) return scanLoneFile(file, name, target.csv, query, request);

  const folder = folderOf(location);
  const [definition, isEngines] = await Promise.all([
    unlessDenied(findDefinition(folder)),
    isEngineOutput(folder, [fileName]),
  ]);
  const stored = asDeclared(definition, target.types);
  if (stored && stored.format.name === named) return scanContents(file, stored, query, request);
  if (!isEngines) return scanLoneFile(file, name, target.csv, query, request);
  return scanContents(file, await describeInputs([file], name, target.csv, request), query, request);
}

export async function scanLoneFile(
  file: InputFile,
  name: FormatName,
  csv: CsvOptions,
  query: Query,
  request: ScanRequest,
): Promise<Scan> {
  if (name === 'parquet')
    return scanContents(file, await describeInputs([file], name, csv, request), query, request);

  const source = await openSavedText(file, { name, csv });
  const { where, columns, limit } = query;
  if (where === undefined && columns === undefined && limit === undefined) return source.scan(request);

  // A query is bound to the first schema, and may name columns that the consumer will never see.
  const { types, reject, signal } = request;
  const scan = await source.scan({ types, reject, signal });
  try {
    const { schema, run } = bindQuery(query, scan.schema, []);
    return { ...scan, schema, batches: run(scan.batches) };
  } catch (error) {
    await source.close();
    throw error;
  }
}

function scanContents(
  file: InputFile,
  contents: Contents,
  query: Query,
  { reject, signal }: ScanRequest,
): Scan {
  const { schema, needed, mayMatch, run } = bindQuery(query, contents.columns, []);
  const batches = decodeFile(file, contents, { columns: needed, mayMatch, reject, signal });
  return { schema, batches: run(batches), isEmptyFile: file.size === 0 };
}

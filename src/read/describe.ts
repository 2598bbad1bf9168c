import { isDeepStrictEqual } from 'node:util';
import type { Snapshot } from '../commit/snapshot.ts';
import { LakesinkError } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { nameOf } from '../core/path.ts';
import { quote } from '../core/quote.ts';
import type { Description, InputFile } from '../formats/format.ts';
import { loadFormat } from '../formats/index.ts';
import type { CsvOptions, Definition, FormatName } from '../layout/definition.ts';
import { isNamedByEngine } from '../layout/file-name.ts';
import type { ScanRequest } from '../schema/source.ts';
import type { Field } from '../schema/types.ts';
import { commonFormat, compressionByName, formatByName } from './file-format.ts';
import { openDataFiles, readingAhead } from './open-file.ts';
import { type Selection, selectFiles } from './select-files.ts';
import type { ReadTarget } from './target.ts';

/** How to decode a set of files. */
export type Contents = Pick<Definition, 'format' | 'columns'> & Pick<Description, 'decode'>;

export async function describeInputs(
  inputs: readonly InputFile[],
  name: FormatName,
  given: CsvOptions,
  request: ScanRequest,
): Promise<Contents> {
  const { schema, csv } = await (await loadFormat(name)).describe(inputs, given, request);
  return { format: { name, compression: compressionByName(name, inputs[0].url), csv }, columns: schema };
}

/** Works out what the selection's samples, of which there must be one, have in common. */
export function describeSelection(
  target: ReadTarget,
  selection: Selection,
  request: ScanRequest,
): Promise<Contents> {
  const { snapshot, partitions, samples } = selection;
  const inputs = openDataFiles(snapshot.root, samples);
  const format = commonFormat(snapshot.root, samples, target.format);

  // The names that are left can stand in for a header.
  const types = new Map(request.types);
  for (const { name } of partitions) types.delete(name);
  // Of Parquet only the footers are read, and those side by side.
  return describeInputs(format === 'parquet' ? inputs : readingAhead(inputs), format, target.csv, {
    types,
    signal: request.signal,
  });
}

/** The same for a plain folder of CSV that no engine wrote, which is taken as people save it. */
export async function describeIfSaved(
  target: ReadTarget,
  { snapshot, samples }: Selection,
  { types, times, signal }: ScanRequest,
): Promise<Contents | undefined> {
  const isDataset = samples.some(({ path, folders }) => folders.length > 0 || isNamedByEngine(nameOf(path)));
  if (isDataset || commonFormat(snapshot.root, samples, target.format) !== 'csv') return undefined;

  const { describeSavedFiles } = await import('../formats/csv/saved-files.ts');
  const inputs = readingAhead(openDataFiles(snapshot.root, samples));
  const { schema, csv, decode } = await describeSavedFiles(inputs, target.csv, { types, times, signal });
  return { format: { name: 'csv', compression: 'none', csv }, columns: schema, decode };
}

/**
 * A dataset's stored definition, or else the one that another engine's files follow, so that more can join them.
 * A missing or empty folder has none. Spark keeps a table's bucket columns outside its folder, so they stay unknown.
 */
export async function describeDataset(
  target: ReadTarget,
  signal?: AbortSignal,
): Promise<{ snapshot: Snapshot; definition: Definition | undefined }> {
  const { types } = target;
  const selection = await selectFiles(await target.locate(), { types, signal });
  const { snapshot, stored, partitions, files } = selection;
  if (stored || files.length === 0) return { snapshot, definition: snapshot.definition };

  const { format, columns } = await describeSelection(target, selection, { types, signal });
  if (!formatByName(files[0].path)) {
    throw onlyReadable(snapshot.root, `the names of its files do not end in .${format.name}`);
  }

  const saved = await describeIfSaved(target, selection, { types, signal });
  if (saved && !isDeepStrictEqual(saved.columns.map(asStored), columns.map(asStored))) {
    throw onlyReadable(
      snapshot.root,
      'its files are not plain CSV: they have titles, padding or local spellings',
    );
  }

  // Other engines take CSV columns by position, so files with and without a repeated one cannot be mixed.
  const repeated = columns.filter((column) => partitions.some(({ name }) => name === column.name));
  if (repeated.length > 0 && format.name === 'csv') {
    throw onlyReadable(
      snapshot.root,
      `column ${quote(repeated[0].name)} is both in its folder names and in its files`,
    );
  }

  const own = columns.filter((column) => !repeated.includes(column));
  return {
    snapshot,
    definition: { format, columns: own.map(asStored), partitions: partitions.map(asStored) },
  };
}

function asStored({ name, type }: Field): Field {
  return { name, type };
}

function onlyReadable({ url }: Location, reason: string): LakesinkError {
  return new LakesinkError(
    'SCHEMA_MISMATCH',
    `${url} can only be read, because ${reason}. Write what read() gives to a new dataset, and use that.`,
  );
}

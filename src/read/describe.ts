import type { Snapshot } from '../commit/snapshot.ts';
import { LakesinkError } from '../core/error.ts';
import { childOf, type Location } from '../core/location.ts';
import { quote } from '../core/quote.ts';
import type { InputFile } from '../formats/format.ts';
import { loadFormat } from '../formats/index.ts';
import type { CsvOptions, Definition, FormatName } from '../layout/definition.ts';
import type { DataFile } from '../listing/data-files.ts';
import type { ScanRequest } from '../schema/source.ts';
import type { Field } from '../schema/types.ts';
import { commonFormat, compressionByName, formatByName } from './file-format.ts';
import { openFile } from './open-file.ts';
import { selectFiles } from './select-files.ts';
import type { ReadTarget } from './target.ts';

/** How to decode a set of files. */
export type Contents = Pick<Definition, 'format' | 'columns'>;

export async function describeInputs(
  inputs: readonly InputFile[],
  name: FormatName,
  given: CsvOptions,
  request: ScanRequest,
): Promise<Contents> {
  const { schema, csv } = await (await loadFormat(name)).describe(inputs, given, request);
  return { format: { name, compression: compressionByName(name, inputs[0].url), csv }, columns: schema };
}

/** Works out what one or more files that no journal describes have in common. */
export function describeFiles(
  target: ReadTarget,
  root: Location,
  files: readonly DataFile[],
  request: ScanRequest,
): Promise<Contents> {
  const inputs = files.map(({ path, size }) => openFile(childOf(root, path), size));
  return describeInputs(inputs, commonFormat(root, files, target.format), target.csv, request);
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
  const { snapshot, stored, partitions, files } = await selectFiles(await target.locate(), { types, signal });
  if (stored || files.length === 0) return { snapshot, definition: snapshot.definition };

  const { root } = snapshot;
  const { format, columns } = await describeFiles(target, root, files, { types, signal });
  if (!formatByName(files[0].path)) {
    throw cannotAdopt(root, `the names of its files do not end in .${format.name}`);
  }

  // Only Parquet lets some files hold a column that the others leave to their folders.
  const twice = columns.filter((column) => partitions.some(({ name }) => name === column.name));
  if (twice.length > 0 && format.name !== 'parquet') {
    throw cannotAdopt(root, `column ${quote(twice[0].name)} is both in its folder names and in its files`);
  }

  const own = columns.filter((column) => !twice.includes(column));
  return {
    snapshot,
    definition: { format, columns: own.map(asStored), partitions: partitions.map(asStored) },
  };
}

function asStored({ name, type }: Field): Field {
  return { name, type };
}

function cannotAdopt({ url }: Location, reason: string): LakesinkError {
  return new LakesinkError(
    'SCHEMA_MISMATCH',
    `${url} can only be read, because ${reason}. Write what read() gives to a new dataset, and use that.`,
  );
}

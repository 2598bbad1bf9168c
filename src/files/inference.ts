// The format and columns of files that no metadata describes.

import type { ScanRequest } from '../batch/source.ts';
import { LakesinkError } from '../core/error.ts';
import { childOf, folderOf, type Location, unlessDenied } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { nameOf } from '../core/path.ts';
import { compressionByName, formatByName, unknownFormat } from '../formats/extensions.ts';
import type { FileDescription, InputFile } from '../formats/format.ts';
import type { CsvOptions, FormatName, JsonOptions } from '../formats/options.ts';
import { describeFiles, describeUserCsv } from '../ingest/index.ts';
import { parseFolderName } from '../partition/hive-names.ts';
import type { Declared } from '../schema/declared.ts';
import type { Schema } from '../schema/types.ts';
import { successPath } from './names.ts';
import { inTableFile } from './open-file.ts';
import { checkPathColumns } from './path-columns.ts';
import { ReadAhead } from './read-ahead.ts';
import type { DataFile, FileDecoding, ScanPlan, ScanTasks } from './scan-plan.ts';

/** The options that the user gave for reading files. */
export interface ReadSpec extends Declared {
  readonly format?: FormatName;
  readonly csv: CsvOptions;
  readonly json?: JsonOptions;
}

/** Files below one folder that are read as one set of rows. */
export interface PlainFiles extends ScanTasks, Pick<ScanPlan, 'files' | 'partitions'> {
  readonly root: Location;
  /** The files to infer from. There is at least one, even if a condition has left none to read. */
  readonly samples: readonly DataFile[];
}

/** Infers the files' format and columns. With `strictly`, CSV is parsed as an engine's even if a person may have saved it. */
export async function inferDecoding(
  spec: ReadSpec,
  plain: PlainFiles,
  { types: allTypes, times, wanted, signal }: ScanRequest,
  { strictly = false } = {},
): Promise<FileDecoding> {
  const format = commonFormat(spec, plain.root, plain.samples);
  const samples = plain.samples.map((file) => plain.taskFor(file).input);
  // Parquet needs no read-ahead, because only its footers are read, and they are read in parallel.
  const ahead = new ReadAhead(samples);
  const inputs = format === 'parquet' ? samples : ahead.inputs;

  // The files lack the partition columns. The other declared columns name the fields of a CSV that has no header.
  const types = new Map(allTypes);
  for (const { name } of plain.partitions) types.delete(name);

  try {
    const description =
      !strictly && isUsersCsv(spec, plain)
        ? await describeUserCsv(inputs, spec.csv, { types, times, signal })
        : await describeFiles(inputs, format, spec.csv, { types, wanted, signal }, spec.json);
    checkPathColumns(plain, undefined, description.schema);
    return decodingOf(description, format, inputs[0]);
  } finally {
    await ahead.close();
  }
}

export function decodingOf(
  { schema, csv, decode, warnings }: FileDescription,
  name: FormatName,
  { url }: InputFile,
): FileDecoding {
  return {
    format: { name, compression: compressionByName(name, url), csv },
    columns: schema,
    decode,
    warnings,
    ownerOf: ({ writer }) => (writer ? 'engine' : 'none'),
  };
}

/** The columns that a table's Parquet files really have. */
export async function parquetColumns(
  tasks: ScanTasks,
  files: readonly DataFile[],
  signal?: AbortSignal,
): Promise<Schema> {
  const inputs = files.map((file) => tasks.taskFor(file).input);
  try {
    return (await describeFiles(inputs, 'parquet', {}, { signal })).schema;
  } catch (error) {
    throw inTableFile(tasks.root, error);
  }
}

/** Whether the files are CSV that a person may have saved. An engine's CSV is read strictly, and theirs is not. */
export function isUsersCsv(spec: ReadSpec, { root, samples }: PlainFiles): boolean {
  return commonFormat(spec, root, samples) === 'csv' && samples.some(({ writer }) => !writer);
}

/**
 * Marks the samples as written by an engine if each has a `_SUCCESS`. That changes only how CSV is read, so for other
 * formats no `_SUCCESS` is looked up.
 */
export async function asPlainFolder(
  spec: ReadSpec,
  { root, matching, taskFor, partitions, files }: Omit<PlainFiles, 'samples'>,
  samples = files,
): Promise<PlainFiles> {
  const isCsv = (spec.format ?? formatByName(samples[0].path)) === 'csv';
  const unknown = samples.filter(({ writer }) => !writer).map(({ path }) => childOf(root, path));
  const isEngineOutput = isCsv && (await allHaveSuccessFile(unknown));
  const asEngines = (file: DataFile): DataFile => ({ ...file, writer: file.writer ?? 'engine' });
  return {
    root,
    matching,
    taskFor,
    partitions,
    files,
    samples: isEngineOutput ? samples.map(asEngines) : samples,
  };
}

/** Whether each file has a `_SUCCESS` in its folder or above its `name=value` folders, which shows an engine's work. */
export async function allHaveSuccessFile(files: readonly Location[]): Promise<boolean> {
  const known = new Map<string, boolean>();

  // The outermost folder comes first, since its `_SUCCESS` answers for all the files.
  async function hasOne(folder: Location): Promise<boolean> {
    const isPartition = parseFolderName(nameOf(folder.path)) !== undefined;
    const result =
      known.get(folder.path) ??
      ((isPartition && (await hasOne(folderOf(folder)))) ||
        (await unlessDenied(folder.storage.stat(successPath(folder)))) !== undefined);
    known.set(folder.path, result);
    return result;
  }

  for (const file of files) if (!(await hasOne(folderOf(file)))) return false;
  return true;
}

/** The one format of the files. Where no name tells it, the user must give it. */
export function commonFormat(
  { format: given }: ReadSpec,
  root: Location,
  files: readonly DataFile[],
): FormatName {
  const named = files.map(({ path }) => formatByName(path)).find((format) => format !== undefined);
  if (named) checkFormat(root, files, given ?? named, 'INVALID_DATA');

  const format = given ?? named;
  if (format) return format;
  throw unreadableName(childOf(root, files[0].path).url);
}

/** Refuses a file of another format: skipping it could lose rows, and reading it could invent them. */
export function checkFormat(
  root: Location,
  files: readonly DataFile[],
  format: FormatName,
  code: 'INVALID_DATA' | 'CORRUPT',
): void {
  const stray = files.find(({ path }) => formatByName(path) !== format);
  if (!stray) return;
  throw new LakesinkError(
    code,
    `${root.url} is read as ${format}, but ${childOf(root, stray.path).url} is not named as a ${format} file. ` +
      "Correct the format option, move the file away, or start its name with '_' to hide it. " +
      `To read only some plain files, set files to a pattern, such as '**/*.${format}'.`,
    { file: childOf(root, stray.path).url, suggestions: [{ option: 'files' }] },
  );
}

/** The error for a file whose name tells no format that can be read. */
export function unreadableName(url: string): LakesinkError {
  if (!/\.(?:xls[xmb]?|ods|numbers)$/i.test(url)) return unknownFormat(url);
  return invalidOption(
    `${url} is a spreadsheet, which lakesink cannot read. Save the sheet as CSV (in Excel, "CSV UTF-8"), and read that.`,
    { file: url },
  );
}

// The columns that a file's path gives to its rows: its `name=value` folders, and `fileColumn`.

import { LakesinkError, quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { parentOf } from '../core/path.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import { inferPartitionType } from '../ingest/index.ts';
import { type PartitionFolder, parseFolders } from '../partition/hive-names.ts';
import type { PartitionColumn, PartitionValues } from '../partition/values.ts';
import { type DataType, type Schema, STRING } from '../schema/types.ts';
import type { DataFile, ScanPlan } from './scan-plan.ts';

/**
 * The column of each folder. A path may have one name twice, as Azure Monitor's `y=2024/m=03/d=01/h=10/m=00` has for
 * month and minute. A repeat of `m` gets the first of `m_2`, `m_3` and so on that no folder of the path has.
 */
export function folderColumnNames(folders: readonly PartitionFolder[]): string[] {
  const names = folders.map(({ name }) => name);
  const taken = new Set(names.map((name) => name.toLowerCase()));
  return names.map((name, depth) => {
    if (names.indexOf(name) === depth) return name;
    let number = 2;
    while (taken.has(`${name}_${number}`.toLowerCase())) number++;
    taken.add(`${name}_${number}`.toLowerCase());
    return `${name}_${number}`;
  });
}

/** The values of a file's own folders, by column. */
export function folderValues(path: string): PartitionValues {
  const folders = parseFolders(parentOf(path));
  return Object.fromEntries(folderColumnNames(folders).map((name, depth) => [name, folders[depth].value]));
}

/** The columns, such as `m_2`, that stand for a repeated folder name in this file's path. */
export function numberedColumns(path: string): string[] {
  const folders = parseFolders(parentOf(path));
  return folderColumnNames(folders).filter((name, depth) => name !== folders[depth].name);
}

/** The distinct values of a column, without nulls. */
export function valuesOfColumn(partitions: readonly PartitionValues[], name: string): Set<string> {
  return new Set(partitions.flatMap((values) => (Object.hasOwn(values, name) && values[name]) || []));
}

/** Gives each column its type from `types`, or else the type that is inferred from its values. */
export function folderColumns(
  names: readonly string[],
  partitions: readonly PartitionValues[],
  types: ReadonlyMap<string, DataType> | undefined,
): Promise<PartitionColumn[]> {
  return Promise.all(
    names.map(async (name) => {
      const type = types?.get(name);
      return type
        ? { name, type }
        : { name, ...(await inferPartitionType(valuesOfColumn(partitions, name))) };
    }),
  );
}

/** The files that meet the conditions on these columns. Other conditions are ignored. */
export function filesWhere<File extends DataFile>(
  files: readonly File[],
  columns: readonly PartitionColumn[],
  where: Where = {},
): File[] {
  const onPaths = Object.entries(where).filter(([name]) => columns.some((column) => column.name === name));
  const { matchesPartition } = compileWhere(Object.fromEntries(onPaths), [], columns, 'where');
  return files.filter(({ partition }) => matchesPartition(partition));
}

/** Adds `fileColumn` as a last partition column, and keeps the files that meet the condition on it. */
export function withFileColumn<Plan extends ScanPlan>(
  plan: Plan,
  { fileColumn, where }: { readonly fileColumn?: string; readonly where?: Where },
  valueFor = (path: string): string => path,
): Plan {
  if (fileColumn === undefined) return plan;
  checkFileColumn(fileColumn, plan.partitions);

  const column = { name: fileColumn, type: STRING };
  const files = plan.files.map((file) => ({
    ...file,
    partition: { ...file.partition, [fileColumn]: valueFor(file.path) },
  }));
  return { ...plan, partitions: [...plan.partitions, column], files: filesWhere(files, [column], where) };
}

function checkFileColumn(fileColumn: string | undefined, others: Schema): void {
  const clash = others.find(({ name }) => name.toLowerCase() === fileColumn?.toLowerCase());
  if (!clash) return;
  throw invalidOption(
    `fileColumn is ${quote(fileColumn)}, and the rows already have a column ${quote(clash.name)}. Choose another name.`,
    { option: 'fileColumn', column: clash.name },
  );
}

/**
 * A folder's value replaces the values of a column with the same name inside the file. This throws for a file that is
 * in no folder of that name, since its own values would be lost.
 */
export function checkPathColumns(
  { files, partitions, taskFor }: Pick<ScanPlan, 'files' | 'partitions' | 'taskFor'>,
  fileColumn: string | undefined,
  inFiles: Schema,
): void {
  checkFileColumn(fileColumn, inFiles);
  const repeated = inFiles.filter(({ name }) => partitions.some((column) => column.name === name));
  if (repeated.length === 0) return;

  for (const file of files) {
    const folders = parseFolders(parentOf(file.path));
    const column = repeated.find(({ name }) => !folders.some((folder) => folder.name === name))?.name;
    if (column === undefined) continue;

    const { url } = taskFor(file).input;
    const message = numberedColumns(file.path).includes(column)
      ? `In ${url}, ${quote(column)} stands for a folder name that repeats, and is also a column of the files. ` +
        'Give the URL of a folder further down.'
      : `${quote(column)} is a column of the files and also the name in some folders, but ${url} is in no such ` +
        'folder. Read the two kinds of file with a pattern each.';
    throw new LakesinkError('SCHEMA_MISMATCH', message, {
      file: url,
      column,
      suggestions: [{ option: 'files' }],
    });
  }
}

// A path may have one name twice, as Azure Monitor's `y=2024/m=03/d=01/h=10/m=00` has for month and minute.

import { LakesinkError, quote } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { formatByName } from '../formats/extensions.ts';
import { describeFiles } from '../ingest/index.ts';
import type { PartitionFolder } from '../partition/hive-names.ts';
import type { Schema } from '../schema/types.ts';
import type { DataFile } from '../table/hive/data-files.ts';
import { openDataFiles } from './open-file.ts';
import type { ReadTarget } from './target.ts';

/** A column for each level of folders. A repeat of `m` gets the first of `m_2`, `m_3` and so on that is free. */
export async function folderColumnNames(
  root: Location,
  files: readonly DataFile[],
  names: readonly string[],
  target: Pick<ReadTarget, 'format' | 'csv'>,
): Promise<readonly string[]> {
  if (new Set(names).size === names.length) return names;

  const inFiles = await columnsOfFirstFile(root, files, target);
  const taken = new Set([...names, ...inFiles.map(({ name }) => name)].map((name) => name.toLowerCase()));
  return names.map((name, depth) => {
    if (names.indexOf(name) === depth) return name;
    let number = 2;
    while (taken.has(`${name}_${number}`.toLowerCase())) number++;
    taken.add(`${name}_${number}`.toLowerCase());
    return `${name}_${number}`;
  });
}

async function columnsOfFirstFile(
  root: Location,
  files: readonly DataFile[],
  { format, csv }: Pick<ReadTarget, 'format' | 'csv'>,
): Promise<Schema> {
  const first = files.find(({ size }) => size > 0);
  const name = first && (format ?? formatByName(first.path));
  if (!name) return [];
  return (await describeFiles(openDataFiles(root, [first]), name, { header: true, ...csv }, {})).schema;
}

/** Leaves out the folders that repeat a name, since a condition on that name means the first. */
export function withoutRepeats(folders: readonly PartitionFolder[]): PartitionFolder[] {
  return folders.filter(({ name }, depth) => folders.findIndex((other) => other.name === name) === depth);
}

/** A column that only later files have would give way to the folder that was numbered to its name, and be lost. */
export function checkNumberedNames(root: Location, numbered: readonly string[], inFiles: Schema): void {
  const clash = inFiles.find(({ name }) => numbered.includes(name));
  if (!clash) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `In ${root.url}, ${quote(clash.name)} stands for a folder name that repeats, and is also a column of some ` +
      'of the files. Read the folders further down one at a time.',
  );
}

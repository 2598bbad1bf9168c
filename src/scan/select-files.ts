import { LakesinkError } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { compileWhere, type Where, whereEntries } from '../filter/where.ts';
import type { BranchFilter, PartitionFolder } from '../partition/hive-names.ts';
import type { PartitionColumn } from '../partition/values.ts';
import type { DataType } from '../schema/types.ts';
import type { DataFile } from '../table/hive/data-files.ts';
import { type Snapshot, takeSnapshot } from '../table/hive/snapshot.ts';
import type { Definition } from '../table/metadata.ts';
import { asDeclared } from './declared-types.ts';
import { checkFormat } from './file-format.ts';
import { checkLayout, inferPartitions, untypedFilter } from './folder-layout.ts';
import { folderColumnNames, withoutRepeats } from './repeated-folders.ts';
import type { ReadTarget } from './target.ts';

/** The files of one version of a dataset that may hold wanted rows. */
export interface Selection {
  readonly snapshot: Snapshot;
  /** The journal's definition, with the declared types. */
  readonly stored: Definition | undefined;
  /** The partition columns below the folder that was asked for. */
  readonly partitions: readonly PartitionColumn[];
  /** Those among them that were numbered, as `m_2` is, because their folders repeat a name. */
  readonly numbered: readonly string[];
  readonly files: readonly DataFile[];
  /** With nothing stored, the files to learn the format and columns from. Empty only if the dataset is. */
  readonly samples: readonly DataFile[];
}

export interface SelectOptions extends Omit<ReadTarget, 'locate'> {
  readonly where?: Where;
  /** The types for folders that no journal describes, if there are more than the declared `types`. */
  readonly offered?: ReadonlyMap<string, DataType>;
  readonly signal?: AbortSignal;
}

type Branch = readonly PartitionFolder[];

export function notFound({ url }: Location, what = 'dataset or file'): LakesinkError {
  return new LakesinkError('NOT_FOUND', `There is no ${what} at ${url}. Check the path.`);
}

/** Lists only the branches that `where` allows. A missing folder has no files, and its snapshot says so. */
export async function selectFiles(folder: Location, options: SelectOptions): Promise<Selection> {
  const { where = {}, types, signal } = options;
  const isFiltered = whereEntries(where, 'where').length > 0;
  const met: Branch[] = [];

  function filter(definition: Definition | undefined): BranchFilter | undefined {
    if (!isFiltered) return undefined;
    const stored = asDeclared(definition, types);
    if (stored) return storedFilter(where, stored);

    const accepts = untypedFilter(where, types);
    return (folders) => {
      met.push(folders);
      return accepts(withoutRepeats(folders));
    };
  }

  const snapshot = await takeSnapshot(folder, { filter, signal });
  const { root, above, files } = snapshot;
  const stored = asDeclared(snapshot.definition, types);
  if (!stored) return selectUndescribed(folder, snapshot, met, options);

  checkLayout(root, files, stored.partitions.map(nameOfField));
  checkFormat(root, files, stored.format.name);
  return {
    snapshot,
    stored,
    partitions: stored.partitions.slice(above.length),
    numbered: [],
    files,
    samples: [],
  };
}

/** Infers the partition columns from the listing, and then filters by them exactly. */
async function selectUndescribed(
  folder: Location,
  snapshot: Snapshot,
  met: readonly Branch[],
  options: SelectOptions,
): Promise<Selection> {
  const { where = {}, types, offered = types, signal } = options;
  const { root, above } = snapshot;
  const found =
    snapshot.files.length === 0 && met.length > 0 ? await findAnyFiles(folder, signal) : snapshot.files;
  const deepest = found.reduce((most, file) => Math.max(most, file.folders.length), 0);
  const names = found.find((file) => file.folders.length === deepest)?.folders.map(nameOfField) ?? [];
  checkLayout(root, found, names);

  const columns = await folderColumnNames(root, found, names, options);
  const numbered = columns.filter((column) => !names.includes(column));
  const asColumns = (branch: Branch): Branch =>
    branch.map((folder, depth) =>
      folder.name === names[depth] ? { ...folder, name: columns[depth] } : folder,
    );

  const folders = [...met, ...found.map((file) => file.folders)].flatMap(asColumns);
  const partitions = await inferPartitions(columns.slice(above.length), folders, offered);
  const onFolders = Object.entries(where).filter(([name]) => partitions.some((field) => field.name === name));
  const { branches } = compileWhere(Object.fromEntries(onFolders), [], partitions, 'where');
  const files = snapshot.files.filter((file) => branches(asColumns(file.folders)));
  return {
    snapshot,
    stored: undefined,
    partitions,
    numbered,
    files,
    samples: files.length > 0 ? files : found,
  };
}

/** Without a filter, the whole tree is listed at once, which takes fewer requests than a walk. */
function storedFilter(where: Where, { columns, partitions }: Definition): BranchFilter | undefined {
  const { branches } = compileWhere(where, columns, partitions, 'where');
  const prunes = partitions.some(
    ({ name, rule }) => Object.hasOwn(where, name) || (rule && Object.hasOwn(where, rule.source)),
  );
  return prunes ? branches : undefined;
}

/** A filter that matches nothing still needs a schema. One branch shows it, unless that branch is empty. */
async function findAnyFiles(folder: Location, signal: AbortSignal | undefined): Promise<DataFile[]> {
  const firstValues: (string | null)[] = [];
  const isFirst: BranchFilter = (folders) =>
    folders.every(({ value }, depth) => {
      if (depth === firstValues.length) firstValues.push(value);
      return firstValues[depth] === value;
    });

  const { files } = await takeSnapshot(folder, { filter: () => isFirst, signal });
  return files.length > 0 ? files : (await takeSnapshot(folder, { signal })).files;
}

function nameOfField({ name }: { name: string }): string {
  return name;
}

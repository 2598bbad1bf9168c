import { quote } from '../core/error.ts';
import { nameOf } from '../core/path.ts';
import { checkLayout } from '../scan/folder-layout.ts';
import { isNamedByUs, parsePartName } from '../table/file-names.ts';
import type { DataFile } from '../table/hive/data-files.ts';
import { refuseStrangers } from '../table/hive/replaced.ts';
import type { Snapshot } from '../table/hive/snapshot.ts';
import type { Definition } from '../table/metadata.ts';
import { branchKey } from '../writer/replacement.ts';
import type { Target } from './target.ts';

/** A file above this share of `maxFileSize` is not worth rewriting. */
const SMALL = 0.75;

export interface CompactPlan {
  /** Small files that share a partition and a bucket. */
  readonly groups: DataFile[][];
  readonly warnings: string[];
}

/** Chooses the files to merge. Like an overwrite, it refuses to delete what no job wrote. */
export function planCompaction(
  { types }: Target,
  { root, files }: Snapshot,
  definition: Definition,
  maxFileSize: number,
): CompactPlan {
  const names = definition.partitions.map(({ name }) => name);
  checkLayout(root, files, names);

  const small = files.filter(({ size }) => size < maxFileSize * SMALL);
  const wanted = groupsOf(definition, small);
  refuseStrangers(root, { files: wanted.flat(), hidden: new Set(), links: [] });

  // CSV is copied as text. Other formats are written anew in our types, which may not be what their writer meant.
  const undeclared = definition.columns.find(({ name }) => !types.has(name));
  const isOurs = ({ path }: DataFile): boolean => isNamedByUs(nameOf(path));
  const theirs = wanted.flat().find((file) => !isOurs(file));
  if (!theirs || !undeclared || definition.format.name === 'csv') return { groups: wanted, warnings: [] };

  const warning =
    `Files that another tool wrote, such as ${quote(theirs.path)}, stay as they are, since merging could change ` +
    `their types. To merge them, declare every column in schema, such as ${quote(undeclared.name)}.`;
  return { groups: groupsOf(definition, small.filter(isOurs)), warnings: [warning] };
}

export function bucketOf({ path }: DataFile): number | undefined {
  return parsePartName(nameOf(path))?.bucket;
}

function groupsOf(definition: Definition, files: readonly DataFile[]): DataFile[][] {
  const groups = new Map<string, DataFile[]>();
  for (const file of files) {
    const key = `${bucketOf(file)} ${branchKey(definition, file.folders)}`;
    const group = groups.get(key) ?? [];
    group.push(file);
    groups.set(key, group);
  }
  return [...groups.values()].filter((group) => group.length > 1);
}

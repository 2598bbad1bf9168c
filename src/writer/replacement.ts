import { parentOf, relativeTo } from '../core/path.ts';
import type { StagedFile } from '../core/storage.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import type { BranchFilter, PartitionFolder } from '../partition/hive-names.ts';
import { canonicalText } from '../partition/values.ts';
import { partitionFolders } from '../table/hive/data-files.ts';
import type { Job, Replacement } from '../table/hive/job.ts';
import type { Definition } from '../table/metadata.ts';

/** The files that a job's mode replaces. */
export function replacementFor(
  { mode, root }: Job,
  definition: Definition,
  files: readonly StagedFile[],
  replaceWhere: Where = {},
): Replacement {
  switch (mode) {
    case 'overwrite':
      return { kind: 'everything' };
    case 'replaceWhere':
      return {
        kind: 'branches',
        filter: compileWhere(replaceWhere, [], definition.partitions, mode).branches,
      };
    case 'overwritePartitions': {
      const written = files.map(({ target }) => partitionFolders(parentOf(relativeTo(root.path, target))));
      return written.length === 0
        ? { kind: 'nothing' }
        : { kind: 'branches', filter: onlyThese(definition, written) };
    }
    default:
      return { kind: 'nothing' };
  }
}

/** Equal for all spellings of the same branch. */
export function branchKey({ partitions }: Definition, folders: readonly PartitionFolder[]): string {
  const decoded = folders.map(({ name, value }) => {
    const column = partitions.find((partition) => partition.name === name);
    return [name, column ? canonicalText(column.type, value) : value];
  });
  return JSON.stringify(decoded);
}

function onlyThese(definition: Definition, partitions: readonly PartitionFolder[][]): BranchFilter {
  const branches = new Set<string>();
  for (const folders of partitions) {
    for (let depth = 0; depth <= folders.length; depth++)
      branches.add(branchKey(definition, folders.slice(0, depth)));
  }
  return (folders) => branches.has(branchKey(definition, folders));
}

// How a job appears in `commitInfo`, in the words that Spark uses for the same job.

import { inspect } from 'node:util';
import type { Change, Intent, JobMode } from '../table.ts';
import type { Add } from './actions.ts';
import type { Draft } from './commit.ts';

const SAVE_MODES: Partial<Record<JobMode, string>> = {
  error: 'ErrorIfExists',
  ignore: 'Ignore',
  append: 'Append',
};

export function describeOperation(
  { mode }: Intent,
  { add, remove, metadata }: Change,
  removed: readonly Add[],
): Omit<Draft, 'actions'> {
  const removal = { numRemovedFiles: removed.length, numRemovedBytes: totalSize(removed) };
  if (mode === 'compact') {
    const metrics = { numAddedFiles: add.length, numAddedBytes: totalSize(add), ...removal };
    return { operation: 'OPTIMIZE', parameters: { predicate: '[]', zOrderBy: '[]' }, metrics };
  }

  return {
    operation: 'WRITE',
    parameters: {
      mode: SAVE_MODES[mode] ?? 'Overwrite',
      partitionBy: JSON.stringify(metadata.partitions.map(({ name }) => name)),
      ...(mode === 'overwritePartitions' && { partitionOverwriteMode: 'dynamic' }),
      ...(remove &&
        'where' in remove && {
          predicate: inspect(remove.where, { depth: null, breakLength: Number.POSITIVE_INFINITY }),
        }),
    },
    metrics: {
      numFiles: add.length,
      numOutputRows: add.reduce((sum, { rows }) => sum + rows, 0),
      numOutputBytes: totalSize(add),
      ...(remove && removal),
    },
    isBlindAppend: mode === 'append' && !remove,
  };
}

function totalSize(files: readonly { size: number }[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}

// The `add` actions of files that enter a table.

import type { TableMetadata } from '../metadata.ts';
import type { DataFile } from '../table.ts';
import type { Action } from './actions.ts';
import type { LogState } from './log.ts';
import { type LoggedTimestamps, partitionToLog } from './partition-values.ts';
import { pathToLog } from './paths.ts';
import { statisticsWriter } from './write-statistics.ts';

export type CountedFile = DataFile & { readonly rows: number };

export function addActions(
  state: LogState | undefined,
  metadata: TableMetadata,
  files: readonly CountedFile[],
  { dataChange, logged }: { dataChange: boolean; logged?: LoggedTimestamps },
): Action[] {
  const statsOf = statisticsWriter(state, metadata);
  const modificationTime = Date.now();
  return files.map((file) => ({
    add: {
      path: pathToLog(file.path),
      partitionValues: partitionToLog(metadata.partitions, file.partition, logged?.(file.partition)),
      size: file.size,
      modificationTime,
      dataChange,
      stats: statsOf(file),
    },
  }));
}

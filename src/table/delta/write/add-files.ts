// How files enter a table: where a job stages them, and their `add` actions.

import { isDeepStrictEqual } from 'node:util';
import type { Location } from '../../../core/location.ts';
import { joinPath, parentOf } from '../../../core/path.ts';
import type { DataFile } from '../../../files/scan-plan.ts';
import { FolderStaging } from '../../commit/staging.ts';
import type { TableMetadata } from '../../metadata/metadata.ts';
import type { Change, FilePlacement, Intent, StagedDataFile } from '../../transaction.ts';
import type { Action, Add } from '../log/actions.ts';
import { CHANGE_DATA, pathToLog } from '../log/file-paths.ts';
import type { LogState } from '../log/log.ts';
import { partitionToLog } from '../log/partition-values.ts';
import { PortableCopies } from './copies.ts';
import { portableFolderName, uniqueName } from './portable-paths.ts';
import { spellingOfTable, type TimestampSpelling } from './timestamp-spelling.ts';
import { statisticsWriter } from './write-stats.ts';

export class DeltaStaging extends FolderStaging {
  protected readonly folderName = portableFolderName;
  protected readonly recordsStatistics = true;

  /** A shortened folder name does not give its value, so the reported values count if they lead to the same folders. */
  override accept(file: StagedDataFile): StagedDataFile | undefined {
    const accepted = super.accept(file);
    if (!accepted) return undefined;

    const reported = Object.entries(file.partition ?? {}).map(([name, value]) =>
      typeof value === 'string' || value === null ? portableFolderName({ name, value }) : '',
    );
    const isSame = reported.sort().join('/') === parentOf(file.path).split('/').sort().join('/');
    if (isSame) return { ...accepted, partition: file.partition };
    return isDeepStrictEqual(accepted.partition, file.partition) ? accepted : undefined;
  }

  /** A rewritten file goes to its partition's own folder, since the old one may lie outside the table. */
  protected override pathOf(
    metadata: TableMetadata,
    { partition, isChangeFile }: FilePlacement,
    name: string,
  ): string {
    const folder = this.folderOf(metadata, partition);
    if (isChangeFile) return joinPath(CHANGE_DATA, folder, uniqueName(name).replace('part-', 'cdc-'));
    return joinPath(folder, uniqueName(name));
  }
}

export type CountedFile = DataFile & { readonly rows: number };

/** The actions for a job's files, which are at their places. `removed` are the files that its commit takes rows from. */
export async function addActionsOfJob(
  root: Location,
  state: LogState | undefined,
  { jobId, mode, signal }: Intent,
  { add, changeFiles = [], remove, metadata }: Change,
  removed: readonly Add[],
): Promise<Action[]> {
  // A job of many machines that began before its folder was converted has staged files for a Hive folder's paths.
  const files = await new PortableCopies(root, jobId, signal).ofFiles(add);

  const partitions = [...files, ...changeFiles].map(({ partition }) => partition);
  const rewritten = !remove || 'files' in remove ? removed : [];
  const spelling =
    state && (await spellingOfTable(root, state, metadata.partitions, { partitions, rewritten, signal }));
  return [
    ...addActions(state, metadata, files, { dataChange: mode !== 'compact', spelling }),
    ...cdcActions(metadata, changeFiles, spelling),
  ];
}

export function cdcActions(
  { partitions }: TableMetadata,
  files: readonly DataFile[],
  spelling?: TimestampSpelling,
): Action[] {
  return files.map(({ path, partition, size }) => ({
    cdc: {
      path: pathToLog(path),
      partitionValues: partitionToLog(partitions, partition, spelling?.(partition)),
      size,
      dataChange: false,
    },
  }));
}

export function addActions(
  state: LogState | undefined,
  metadata: TableMetadata,
  files: readonly CountedFile[],
  { dataChange, spelling }: { dataChange: boolean; spelling?: TimestampSpelling },
): Action[] {
  const statsOf = statisticsWriter(state, metadata);
  const modificationTime = Date.now();
  return files.map((file) => ({
    add: {
      path: pathToLog(file.path),
      partitionValues: partitionToLog(metadata.partitions, file.partition, spelling?.(file.partition)),
      size: file.size,
      modificationTime,
      dataChange,
      stats: statsOf(file),
    },
  }));
}

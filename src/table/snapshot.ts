// What a reader gets of a table.

import type { Location } from '../core/location.ts';
import { joinPath, relativeTo } from '../core/path.ts';
import { listedTasks } from '../files/open-file.ts';
import type { FileDecoding, ScanPlan } from '../files/scan-plan.ts';
import type { Where } from '../filter/where.ts';
import type { DataType } from '../schema/types.ts';
import type { Markers } from './markers.ts';
import type { TableMetadata } from './metadata/metadata.ts';

export interface TableVersion {
  /** Rises with each commit. Before the first it is 0 in a Hive folder, and -1 in a Delta table. */
  readonly version: number;
  /** Tells a table from one that was deleted and made again at the same URL. Empty before the first write. */
  readonly tableId: string;
}

/** One version of a table, without the list of its files. */
export interface TableState extends TableVersion {
  /** It is absent for a missing table, and for a folder that only other tools wrote. */
  readonly metadata: TableMetadata | undefined;
  readonly markers: Markers;
  hasRows(): Promise<boolean>;
}

export interface SnapshotQuery {
  /** Files that cannot hold a matching row may be left out. Conditions on partition columns are applied exactly. */
  readonly where?: Where;
  /** An earlier version, or the time at which it was the newest. */
  readonly asOf?: number | Date;
  /** The types for partition columns that no metadata describes. By default, those of the table's spec. */
  readonly inferenceTypes?: ReadonlyMap<string, DataType>;
  readonly signal?: AbortSignal;
}

/** How a table wants a job to store its changes to rows. A `Change` that does otherwise meets a read conflict. */
export interface EditFeatures {
  /** A file that loses some of its rows stays, and is named in `deleteRows`. Otherwise the job rewrites it. */
  readonly deletionVectors: boolean;
  /** The job gives `changeFiles`. */
  readonly changeFeed: boolean;
}

export const NO_EDIT_FEATURES: EditFeatures = { deletionVectors: false, changeFeed: false };

/** The files of exactly one committed version. Its `partitions` are those below the URL that was opened, as declared. */
export interface Snapshot extends TableVersion, ScanPlan {
  /** The table's folder. It lies above the URL that was opened if that names one partition folder. */
  readonly root: Location;
  /** False for a missing folder, a lone file, and a folder whose only jobs never committed. */
  readonly exists: boolean;
  /** As it is stored, without the types that the user declared. */
  readonly metadata: TableMetadata | undefined;
  readonly features: EditFeatures;
}

export const NO_COLUMNS: FileDecoding = {
  format: { name: 'parquet', compression: 'none', csv: {} },
  columns: [],
};

/** The plan of a table that has never held a row. */
export function emptyPlan(root: Location): ScanPlan & { readonly root: Location } {
  return { ...listedTasks(root), partitions: [], files: [], describe: async () => NO_COLUMNS };
}

/**
 * Whether the folder has data files that no metadata describes, because only other tools wrote there. If a condition
 * has left out all of them, the partition columns that their paths gave still show it.
 */
export function holdsPlainFiles({ matching, metadata, files, partitions }: Snapshot): boolean {
  if (matching.isSchemaBinding || metadata?.columns.length) return false;
  return files.length > 0 || partitions.length > 0;
}

/** A path of the snapshot as users see it: relative to the folder that was opened, unless it lies outside the table. */
export function pathFrom(opened: Location, { root }: Snapshot, path: string): string {
  return path.startsWith('/') ? path : relativeTo(opened.path, joinPath(root.path, path));
}

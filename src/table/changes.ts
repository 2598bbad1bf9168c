// What a reader gets of the commits between two versions of a table.

import type { Location } from '../core/location.ts';
import type { RowSet } from '../files/row-set.ts';
import type { DataFile, ScanTasks } from '../files/scan-plan.ts';
import type { Schema } from '../schema/types.ts';
import type { SnapshotQuery, TableVersion } from './snapshot.ts';

export interface RangeQuery extends Pick<SnapshotQuery, 'where' | 'signal'> {
  /** A version, or the time at which it was the newest. The range begins with the next one, or else with the first. */
  readonly after?: number | Date;
  /** The last version of the range, in the same forms. By default, the newest. */
  readonly until?: number | Date;
}

/** Rows of one file. `file.partition` has the columns by which the table was partitioned when it held that file. */
export interface FileRows {
  readonly file: DataFile;
  /** By default, every row that is not deleted. */
  readonly only?: RowSet;
}

/** The rows that one commit took out and put in. A row that it only copied is among both. */
export interface CommitFiles {
  readonly version: number;
  readonly removed: readonly FileRows[];
  readonly added: readonly FileRows[];
  /** If the commit has them, they hold all its changes, with a column `_change_type`, and the others need not be read. */
  readonly changeFiles?: readonly FileRows[];
}

/** A commit that may have changed the columns. Both lists have the partition columns too. */
export interface SchemaChange {
  readonly version: number;
  readonly before: Schema;
  readonly after: Schema;
  readonly isRestore: boolean;
  /** The highest field id that the table had used before. A field that appears with an id up to it is not new. */
  readonly lastFieldId: number;
}

/** The commits of a range. Its `version` is the last of the range. */
export interface ChangeRange extends TableVersion, ScanTasks {
  readonly root: Location;
  readonly after: number;
  /** Those of the last version, with the types that the reader has declared, and the partition columns last. */
  readonly columns: Schema;
  /** All that changed rows, oldest first. Their files that cannot hold a row which matches `where` may be left out. */
  readonly commits: readonly CommitFiles[];
  readonly schemaChanges: readonly SchemaChange[];
  /** The versions that a restore made. */
  readonly restores: ReadonlySet<number>;
  /** The time of each of `commits` as `history` shows it, in milliseconds since 1970. */
  commitTimes(): Promise<ReadonlyMap<number, number>>;
}

// What a job gives to a table, and what it gets back. `commit/commit.ts` shows what happens in between.

import type { Problem } from '../batch/source.ts';
import type { Location } from '../core/location.ts';
import type { DataFile, RowDeletion } from '../files/scan-plan.ts';
import type { Where } from '../filter/where.ts';
import type { PartitionFilter, PartitionValues } from '../partition/values.ts';
import type { Marker } from './markers.ts';
import type { Alteration, ProtocolRules, TableMetadata } from './metadata/metadata.ts';
import type { TableState, TableVersion } from './snapshot.ts';

export const JOB_MODES = [
  'error',
  'ignore',
  'append',
  'overwrite',
  'overwritePartitions',
  'replaceWhere',
  'compact',
  'upsert',
  'update',
  'delete',
  'alter',
] as const;

export type JobMode = (typeof JOB_MODES)[number];

/** Why a job did nothing: its key was committed before, the mode is `ignore` and there is data, or no work was found. */
export type SkipReason = 'key' | 'exists' | 'nothing-to-do';

/** What a job means to do, as far as that is known before it has any rows. */
export interface Intent {
  /** A UUID, which every file that the job adds has in its name. */
  readonly jobId: string;
  readonly mode: JobMode;
  /** A job that replaces or changes rows fails if a commit after this version changed those that it concerns. */
  readonly base?: TableVersion;
  readonly mergeSchema?: boolean;
  /** An overwrite of a Delta table leaves it only the job's columns. By default the others stay, and are null. */
  readonly overwriteSchema?: boolean;
  /** The order that the job was given. Without one, even an overwrite leaves the table's as that is at the commit. */
  readonly sortBy?: readonly string[];
  readonly allowEmpty?: boolean;
  readonly idempotencyKey?: string;
  readonly userMetadata?: string;
  /** Many machines write it. Its id then becomes a marker, so that a second commit reports the first one's outcome. */
  readonly isDistributed?: boolean;
  /** Make every check, and report what would be replaced, but store nothing. */
  readonly dryRun?: boolean;
  readonly signal?: AbortSignal;
}

/** What `Table.begin` found. */
export interface BeginResult {
  readonly transaction: Transaction;
  readonly state: TableState;
  /** If this is set, the job is over and the transaction needs no further call. */
  readonly skipped?: SkipReason;
}

/** A whole data file that readers cannot see until its job commits. */
export interface StagedDataFile extends DataFile {
  readonly rows: number;
  /** Where it waits, relative to the table's root. */
  readonly temp: string;
  /** What the store needs in order to publish it: see `StagedFile`. */
  readonly ticket?: string;
}

/** The files that give way to a job's own. A table resolves all but `files` at the moment of the commit. */
export type Removal =
  | { readonly all: true }
  /** Conditions on partition columns. */
  | { readonly where: Where }
  | { readonly partitions: readonly PartitionValues[] }
  /** The commit fails with `CONFLICT` unless each of these is still as the job read it. */
  | { readonly files: readonly DataFile[] };

/**
 * What a commit did in a partition:
 * - `appended`: a plain append added rows;
 * - `changed`: any other job added, changed or removed rows;
 * - `removed`: files were replaced or deleted, which a compaction does too.
 */
export type ChangeKind = 'appended' | 'changed' | 'removed';

/** The partitions in which a job looked for the rows that it changes, and the version at which it did. */
export interface ReadSet {
  readonly base: TableVersion;
  readonly partitions: PartitionFilter;
  /** A later commit that did one of these there is a read conflict. Any other counts as coming after the job. */
  readonly conflictsWith: readonly ChangeKind[];
}

/** What an upsert, an update or a delete did to a table's rows. */
export interface RowCounts {
  /** The keys that had no row, and now have one. */
  readonly inserted: number;
  /** The keys whose row was replaced, or the rows that an update matched. */
  readonly updated: number;
  /** The stored rows that were removed and not replaced. */
  readonly deleted: number;
  /** The keys of an upsert's source for which the table stayed as it was. */
  readonly unchanged: number;
}

/** All that one commit does. */
export interface Change {
  readonly add: readonly StagedDataFile[];
  readonly remove?: Removal;
  /** Rows to delete from files that stay, if the table has deletion vectors. Each file must still be as the job read it. */
  readonly deleteRows?: readonly RowDeletion[];
  /** For a table with a change feed: files that hold every changed row, or none if the added and removed files do. */
  readonly changeFiles?: readonly StagedDataFile[];
  /** The format, schema and partitioning of the added files. The table merges this with its metadata as that is at the commit. */
  readonly metadata: TableMetadata;
  /** If this is set, `metadata` is not merged with the table's, and takes its place. */
  readonly alters?: Alteration;
  /** The offsets and loaded files that commit with the rows. The intent adds the job's key and id. */
  readonly markers?: readonly Marker[];
  readonly readSet?: ReadSet;
  /** For the history of a job that changes rows. `predicate` says which rows it looked for, and is only for display. */
  readonly summary?: RowCounts & {
    readonly predicate: string;
    readonly sourceRows?: number;
    readonly upsertKey?: string;
  };
  /** For the history: the rows that the job sent to its dead letters. */
  readonly rejected?: number;
}

export interface Outcome {
  /** A distributed job is `repeated` if an earlier call has committed it. */
  readonly status: 'committed' | 'repeated' | 'skipped' | 'dry-run';
  readonly skipped?: SkipReason;
  /** The version that the job committed, or else the one that it found. */
  readonly version: number;
  /** The files that it removed, with paths relative to the table's root. */
  readonly replaced: { path: string; bytes: number }[];
  readonly warnings: string[];
}

/** A new file's partition, task, bucket and number. */
export interface FilePlacement {
  readonly partition: PartitionValues;
  readonly task: number;
  readonly bucket?: number;
  /** One of the files whose rows it takes over. */
  readonly replaces?: DataFile;
  /** It is one of `Change.changeFiles`, and its rows are not the table's. */
  readonly isChangeFile?: boolean;
  /** Counts the files of one task in one partition and bucket. */
  readonly sequence: number;
}

/** A data file that is being written. Calls come one at a time, and the last is `close` or `abort`. */
export interface PendingFile {
  write(chunk: Uint8Array): Promise<void>;
  /** A table calls `statistics` only if it records them. */
  close(rows: number, statistics: () => StagedDataFile['stats']): Promise<StagedDataFile>;
  abort(): Promise<void>;
}

/** Where a job's files go. This is all that the writer sees of a table. */
export interface Staging {
  /** The most bytes that one pending file holds in memory. */
  readonly uploadBuffer: number;
  /** Why no file can be stored for these partition values, or nothing if one can. */
  checkPartition(metadata: TableMetadata, partition: PartitionValues): Problem | undefined;
  createFile(metadata: TableMetadata, slot: FilePlacement): PendingFile;
  discard(files: readonly StagedDataFile[]): Promise<void>;
  /** Checks a file that another machine reports to have staged. Gives nothing if it is not one of this job's. */
  accept(file: StagedDataFile): StagedDataFile | undefined;
}

/** One job's work on a table. It ends with `commit`, `skip` or `abort`. */
export interface Transaction {
  readonly root: Location;
  readonly staging: Staging;
  readonly rules: ProtocolRules;
  /**
   * Makes the whole change visible at once, or none of it. If it rejects, this call committed nothing, unless
   * the code is `COMMIT_UNKNOWN`. After a read conflict over rows, the staged files stay, and the job may commit again
   * with some of them and with new ones.
   */
  commit(change: Change): Promise<Outcome>;
  /**
   * Runs `work`, which ends with `commit`, and makes other writers' commits wait meanwhile if the protocol has a lock.
   * That only makes a conflict unlikely: the lock lapses if `work` takes long, and `commit` makes all its checks.
   */
  exclusively<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Ends a job that found nothing to do. It completes what an earlier run of the job may have left unfinished. */
  skip(): Promise<void>;
  /** Discards what the job staged. It is safe beside or after a commit of the same job, and removes nothing committed. */
  abort(): Promise<void>;
  /** Whether a distributed job has been committed or rolled back, so that files staged for it are of no use. */
  hasEnded(): Promise<boolean>;
  /** Throws if the job may not replace these files with new ones. Call it before they are rewritten. */
  checkRewrite(files: readonly DataFile[]): void;
}

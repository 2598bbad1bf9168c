// The options and results of `maintain`, `repair`, `vacuum`, `restore` and `convertToDelta`.

import type { Duration, Parsed } from '../core/options.ts';
import type { ScanTasks } from '../files/scan-plan.ts';
import type { CommitFiles } from './changes.ts';
import type { CommitOptions } from './history.ts';
import type { TableMetadata } from './metadata/metadata.ts';
import type { StagedDataFile, Staging } from './transaction.ts';

/** The options of `vacuum`. */
export interface VacuumOptions {
  /**
   * Delete the files that left the table this long ago or earlier. The default is the table's
   * `delta.deletedFileRetentionDuration`, or 7 days.
   */
  olderThan?: Duration;
  /** Allow an `olderThan` below that default. Files that the log never named still stay for 7 days. */
  force?: boolean;
  /** Report what would be deleted, and delete nothing. */
  dryRun?: boolean;
  /** Stops the vacuum. What it has deleted stays deleted. */
  signal?: AbortSignal;
}

export type VacuumRequest = Parsed<VacuumOptions>;

/** What `vacuum` deleted, or would delete. Paths are relative to the table. */
export interface VacuumResult {
  /** Whether the files were deleted. */
  readonly status: 'vacuumed' | 'dry-run';
  /** The data files, deletion vectors and change files. */
  readonly files: { path: string; bytes: number }[];
  /** Their total size. */
  readonly bytes: number;
  /** The files in `_delta_log` that had expired. */
  readonly logFiles: string[];
  /** The ids of the dead jobs whose temp files were discarded. */
  readonly sweptJobs: string[];
  /** What needs attention, such as files that `compact` should move. */
  readonly warnings: string[];
}

/** The options of `maintain`. */
export interface MaintainOptions extends CommitOptions {
  /**
   * One age for all that it deletes: replaced files, change files, temp files and log entries. By default the log
   * stays for 30 days and the rest for 7, unless the table's properties say otherwise.
   */
  olderThan?: Duration;
  /** Allow an `olderThan` below one of those defaults. Jobs that are running may then fail, but lose no row. */
  force?: boolean;
  /** Report what would be merged and deleted, and change nothing. The files that merging would replace are not among the deleted. */
  dryRun?: boolean;
  /** Stops it. What it has committed or deleted stays so. */
  signal?: AbortSignal;
}

export type MaintainRequest = Parsed<MaintainOptions>;

/** A file or folder that is older than `olderThan`, or holds data that is, and had to stay. */
export interface LeftFile {
  /** Relative to the table. */
  readonly path: string;
  /** Why it stays, as a sentence. */
  readonly reason: string;
}

/** What the last step of `maintain` deleted, or would delete. */
export interface CleanUpResult extends Omit<VacuumResult, 'status'> {
  /** What it had to leave. After an erasure, these may still hold the erased rows. */
  readonly left: LeftFile[];
}

/** A protocol's part in one call of `maintain`, whose options it has accepted. */
export interface Maintenance {
  /** The live files that have passed the retention and still hold deleted rows or dropped columns. They are rewritten before `cleanUp`. */
  readonly overdue: ReadonlySet<string>;
  /** Deletes what has passed the retention. */
  cleanUp(): Promise<CleanUpResult>;
}

/** What only a table's protocol can tell `describe`. */
export interface Inspection {
  readonly properties: Record<string, string>;
  readonly advice: string[];
}

/** The files that `compact` looks at for paths that engines spell differently. */
export interface MoveRequest extends CommitOptions {
  readonly jobId: string;
  readonly paths: ReadonlySet<string>;
  readonly dryRun?: boolean;
  readonly signal?: AbortSignal;
}

/** The commit that moved some of them, or would. */
export interface MoveResult {
  readonly version: number;
  readonly files: { path: string; rows: number; bytes: number }[];
  readonly replaced: { path: string; bytes: number }[];
  readonly warnings: string[];
}

/** The options of `restore`. */
export interface RestoreOptions extends CommitOptions {
  /** Make every check and report what would change, but commit nothing. */
  dryRun?: boolean;
  /** Cancels the restore, unless it has committed. */
  signal?: AbortSignal;
}

export interface RestoreRequest extends RestoreOptions {
  /** For a table with a change feed. It gives no file if no row differs. */
  stageChangeFiles(difference: FileDifference): Promise<readonly StagedDataFile[]>;
}

/** The files that a commit is to remove and add, which all have the same metadata. */
export interface FileDifference {
  readonly commit: CommitFiles;
  readonly tasks: ScanTasks;
  readonly metadata: TableMetadata;
  readonly staging: Staging;
  readonly signal?: AbortSignal;
}

/** A stream whose offset `restore` changed. An offset is a `number`, or past 2^53 a `bigint`. */
export interface MovedStream {
  /** Its name. */
  readonly stream: string;
  /** Its offset before the restore, if it had one. */
  readonly from?: number | bigint;
  /** Its offset now, if it has one. */
  readonly to?: number | bigint;
}

/** What `restore` did, or would do. */
export interface RestoreResult {
  /** It is `'skipped'` if the table already is as it was at that version. */
  readonly status: 'committed' | 'skipped' | 'dry-run';
  /** The version that it committed, or else the one that it found. */
  readonly version: number;
  /** The version whose rows the table has again. */
  readonly restoredVersion: number;
  /** How many files came back. */
  readonly addedFiles: number;
  /** How many files left the table. They stay in the store until a vacuum. */
  readonly removedFiles: number;
  /** The streams whose offsets changed. Their sources must deliver again from there. */
  readonly streams: MovedStream[];
  /** What went wrong without failing the restore. */
  readonly warnings: string[];
}

/** The options of `convertToDelta`. */
export interface ConvertOptions extends CommitOptions {
  /** Make every check and report what would be converted, but change nothing. */
  dryRun?: boolean;
  /** Cancels the conversion, unless it has closed the folder to writers. */
  signal?: AbortSignal;
}

/** What `convertToDelta` did, or would do. */
export interface ConvertResult {
  /** It is `'skipped'` if the folder already is a Delta table. */
  readonly status: 'committed' | 'skipped' | 'dry-run';
  /** How many data files version 0 has. It is 0 if the call was skipped, and so is `rows`. */
  readonly files: number;
  /** How many rows they hold. */
  readonly rows: number;
  /** What differs from now on for those who read the table. */
  readonly warnings: string[];
}

/** The options of `repair`. */
export interface RepairOptions {
  /**
   * Discard the temp files of jobs that have written nothing for this long. Default 7 days.
   * A job that is still running then fails, and commits nothing.
   */
  olderThan?: Duration;
  /** Forget the idempotency keys committed this long ago or earlier. By default keys last. */
  forgetKeysOlderThan?: Duration;
  /**
   * Forget the keys that upserts deleted under `latestBy` this long ago or earlier. By default they are remembered.
   * An older row of such a key that comes afterwards is inserted again.
   */
  forgetDeletesOlderThan?: Duration;
  /** Stops waiting for a live job. */
  signal?: AbortSignal;
}

export type RepairRequest = Parsed<RepairOptions>;

/** What `repair` did. In a sound dataset, nothing. */
export interface RepairReport {
  /** Jobs whose writer had died while committing. A committed one was finished, an aborted one rolled back. */
  readonly settled: { job: string; outcome: 'committed' | 'aborted' }[];
  /** Whether `_SUCCESS` was missing although no job was committing, and was written. */
  readonly restoredMarker: boolean;
  /** The ids of the jobs whose leftover temp files were discarded. */
  readonly sweptJobs: string[];
  /** How many idempotency keys were forgotten because of `forgetKeysOlderThan`. */
  readonly expiredKeys: number;
  /** How many remembered deletes were forgotten because of `forgetDeletesOlderThan`. */
  readonly expiredDeletes: number;
}

/** A protocol's part of it. */
export type TableRepair = Omit<RepairReport, 'expiredDeletes'>;

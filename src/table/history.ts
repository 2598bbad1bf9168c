import type { Rules } from '../core/options.ts';
import type { JobMode } from './transaction.ts';

/** What a job stores with its commit. */
export interface CommitOptions {
  /** Your own note of up to 4,000 characters, such as the id of a run. `history` shows it. */
  userMetadata?: string;
}

/** Each record of a Hive folder's journal repeats the notes of the last 100 jobs. */
const MAX_USER_METADATA = 4000;

export const COMMIT_RULES: Rules<CommitOptions> = {
  userMetadata: {
    expected: 'text of up to 4,000 characters',
    accepts: (value) => typeof value === 'string' && value.length <= MAX_USER_METADATA,
  },
};

/** The options of `history`. */
export interface HistoryOptions {
  /** Give at most this many of the newest entries. */
  limit?: number;
}

/**
 * A job that committed, was rolled back, or is in progress. One that failed or skipped before it began to publish
 * leaves none, and one may take two seconds to show.
 */
export interface HistoryEntry {
  /** The job's id, which is also in the name of each file that it wrote. For another engine, its `txnId` or `''`. */
  readonly job: string;
  /** Whether its rows entered the dataset. A job whose process died stays `'running'` until `repair` clears it. */
  readonly outcome: 'committed' | 'aborted' | 'running';
  /** For a running job: whether it is writing temp files or, in a Hive folder, holds the commit lease. */
  readonly phase?: 'staging' | 'publishing';
  /** For a running job: when the store last showed a write of it. A job that takes rows writes about every 30 seconds. */
  readonly lastActive?: Date;
  /** The version that it committed. It is absent if the job did not commit, or the journal did not record it. */
  readonly version?: number;
  /**
   * When it began to publish, by its writer's clock. For a job that is staging, when it began. In a Delta table it is
   * later than the time of the version before, and `asOf` and `restore` take it for this version.
   */
  readonly time: Date;
  /** Its write mode, or `'replaceWhere'`, `'update'`, `'delete'`, `'alter'` or `'compact'`; `'other'` for any other operation, or an unknown one. */
  readonly mode: JobMode | 'other';
  /** In a Delta table, the operation as the log names it, such as `MERGE`. */
  readonly operation?: string;
  /** In a Delta table, the program that committed, if the log says. */
  readonly engine?: string;
  /** The note that it was given, also by another engine. It is absent while the job is staging. */
  readonly userMetadata?: string;
  /**
   * The `rows` of its result: for an upsert or a merge, those that it took from its source, and for any other job those
   * in the files that it wrote. It is 0 while the job is staging.
   */
  readonly rows: number;
  /** How many files it wrote, or has staged so far. */
  readonly files: number;
  /** Whether it replaced any files. */
  readonly removed: boolean;
  /** How many rows it sent to its dead letters. It is absent while the job is staging, and if its writer did not record it. */
  readonly rejected?: number;
  /** For an upsert: the columns of its `key`, joined by commas. It is absent if its writer did not record them. */
  readonly upsertKey?: string;
  /** For an upsert or another engine's merge: how many rows it added under new keys. */
  readonly inserted?: number;
  /** For an upsert, an update, or another engine's merge: how many rows it changed. */
  readonly updated?: number;
  /**
   * How many rows it took out, if that is known. For an overwrite or a restore, these are all the rows of the files
   * that it replaced. Rows that an upsert updated, or that a job only copied, do not count.
   */
  readonly deleted?: number;
}

import type { Location } from '../../core/location.ts';
import type { StagedFile } from '../../core/storage.ts';
import type { BranchFilter } from '../../partition/hive-names.ts';
import type { Definition } from '../metadata.ts';

export type JobMode =
  'error' | 'ignore' | 'append' | 'overwrite' | 'overwritePartitions' | 'replaceWhere' | 'compact';

export const DEFAULT_TAKEOVER_AFTER = 30_000;

/** The state of a dataset at which a job began. */
export interface BaseVersion {
  readonly version: number;
  /** The journal's id, which tells a dataset from one that was deleted and made again. Empty with no journal. */
  readonly dataset: string;
}

/** Why a job did nothing: its key was committed before, the mode is `ignore` and there is data, or no work was found. */
export type SkipReason = 'key' | 'exists' | 'nothing-to-do';

/** What is known of a job before it has any rows. */
export interface Job {
  readonly root: Location;
  /** A UUID, which every file that the job adds has in its name. */
  readonly id: string;
  /** When the call began, by `performance.now()`. */
  readonly startedAt: number;
  readonly mode: JobMode;
  readonly takeoverAfter: number;
  readonly idempotencyKey?: string;
  readonly allowEmpty?: boolean;
  /** Written by many machines: its id is also a key, and a second commit reports the first one's outcome. */
  readonly distributed?: boolean;
  /** Make the checks and list what would be replaced, but store nothing. */
  readonly dryRun?: boolean;
  readonly signal?: AbortSignal;
}

/** A dataset as the checks before staging found it. */
export interface Preflight {
  readonly skip: SkipReason | undefined;
  readonly version: number;
  /** From the journal. A folder that only other engines wrote has none. */
  readonly definition: Definition | undefined;
  /** No definition is stored, and yet the reader's view holds data files. */
  readonly foreign: boolean;
  readonly offsets: ReadonlyMap<string, bigint>;
}

/** Which existing files give way to a job's own. */
export type Replacement =
  | { readonly kind: 'nothing' }
  | { readonly kind: 'everything' }
  | { readonly kind: 'branches'; readonly filter: BranchFilter }
  /** Relative to the root. The job aborts with `CONFLICT` if one is gone. */
  | { readonly kind: 'files'; readonly paths: readonly string[] };

/** Moves a stream's offset, provided that it still stands at `from`. */
export interface OffsetMove {
  readonly stream: string;
  readonly from: bigint | undefined;
  readonly to: bigint;
}

/** A job whose temp files are all written. */
export interface Proposal {
  readonly files: readonly StagedFile[];
  readonly rows: number;
  readonly replaces: Replacement;
  /**
   * The definition to store, given the one at the head. It throws if the job's files do not suit that one,
   * and is asked again whenever the head moves.
   */
  define(stored: Definition | undefined): Definition;
  readonly offset?: OffsetMove;
  /** The job fails if a later commit changed rows in the part that it replaces. */
  readonly base?: BaseVersion;
  /** Leaves the idempotency key unused, so that a corrected input can land under it. */
  readonly leavesKeyUnused?: boolean;
}

export interface Outcome {
  readonly status: 'committed' | 'skipped' | 'dry-run';
  readonly skipped?: SkipReason;
  /** The version that the job committed, or else the one that it found. */
  readonly version: number;
  /** Relative to the root. */
  readonly replaced: { path: string; bytes: number }[];
  readonly warnings: string[];
}

import type { MetadataJson } from '../metadata/metadata.ts';
import type { JobMode, RowCounts } from '../transaction.ts';
import type { ChangeLog } from './changes.ts';

/** How many ended jobs a state remembers. */
export const RECENT_JOBS = 100;

export type JobOutcome = 'committed' | 'aborted';

/** The row counts are set at the commit point, where they apply and are known. */
interface JobSummary extends Partial<RowCounts> {
  readonly job: string;
  /** ISO text, by the writer's clock. Only people read it. */
  readonly time: string;
  /** The rows in its files. */
  readonly rows: number;
  /** The rows that an upsert took from its source. Older records lack this and `upsertKey`. */
  readonly sourceRows?: number;
  readonly upsertKey?: string;
  readonly files: number;
  /** Whether it committed, and its plan replaces files. */
  readonly removed: boolean;
  /** Format 1 did not record it. */
  readonly rejected?: number;
  readonly userMetadata?: string;
}

export interface EndedJob extends JobSummary {
  readonly outcome: JobOutcome;
  readonly mode: JobMode;
  /** The version that it committed. Format 1 did not record it. */
  readonly version?: number;
}

export interface PendingJob extends JobSummary {
  readonly phase: 'publishing' | JobOutcome;
  /** `repair` marks a lease that is held for no job: see `Lease.hold`. It leaves no history. */
  readonly mode: JobMode | 'repair';
  /** The id of the call that holds the commit lease. Only that call may write the next record. */
  readonly owner: string;
  /** The lease lapses if the owner writes no record for this many milliseconds. */
  readonly takeoverAfter: number;
  /** The digests of the keys that it has committed, whose files may not be written yet. */
  readonly keys: readonly string[];
  /** Whether the folder had `_SUCCESS`, which is then restored if the job aborts. */
  readonly hadMarker: boolean;
  /** The job's metadata, which becomes the table's when it commits. */
  readonly definition?: MetadataJson;
  /** The markers that it brings, which become the table's when it commits. Null removes one. */
  readonly offsets?: Readonly<Record<string, string | null>>;
  readonly stamps?: Readonly<Record<string, string | null>>;
  readonly sources?: Readonly<Record<string, string | null>>;
  readonly deletes?: Readonly<Record<string, string | null>>;
}

export interface RolledBackJob {
  readonly job: string;
  /** By the store's clock. */
  readonly at: number;
  /** Whether its files have been deleted a second time. */
  readonly isSwept?: boolean;
}

/** A file that holds the markers of loaded files. */
export interface Segment {
  /** The commit that wrote it. */
  readonly version: number;
  readonly job: string;
  /** How many markers it holds. */
  readonly files: number;
}

/** Each record of the journal holds the whole state. The names of the fields are part of the stored format. */
export interface State {
  /** Rises by one with each commit. */
  readonly version: number;
  readonly changes: ChangeLog;
  /** The table's metadata. */
  readonly definition?: MetadataJson;
  /** Decimal text, by stream. */
  readonly offsets: Readonly<Record<string, string>>;
  /** The stamps of the offsets that have one, in the same form. */
  readonly stamps?: Readonly<Record<string, string>>;
  /** The digests that tie the streams of incremental copies to their sources, in the same form. */
  readonly sources?: Readonly<Record<string, string>>;
  /** The marker that names the remembered deletes, in the same form. */
  readonly deletes?: Readonly<Record<string, string>>;
  /** Oldest first. */
  readonly loaded?: readonly Segment[];
  /** The job that committed last. */
  readonly lastCommit?: string;
  /** How many jobs have ended. */
  readonly ended: number;
  /** The last of those, oldest first. */
  readonly recent: readonly EndedJob[];
  /** Rolled-back jobs whose files are hidden and are to be deleted again, since a rename can take effect late. */
  readonly aborted: readonly RolledBackJob[];
  readonly pending?: PendingJob;
}

export const EMPTY_STATE: State = {
  version: 0,
  changes: { since: 0, partitions: {} },
  offsets: {},
  ended: 0,
  recent: [],
  aborted: [],
};

/** The state after the commit point. `stageMarkers` adds the job's markers to it. */
export function committed(
  state: State,
  pending: PendingJob,
  changes: ChangeLog,
): State & { pending: PendingJob } {
  return {
    ...state,
    version: state.version + 1,
    changes,
    definition: pending.definition,
    lastCommit: pending.job,
    pending: { ...pending, phase: 'committed', definition: undefined },
  };
}

export function aborted(state: State, pending: PendingJob): State {
  return { ...state, pending: { ...pending, phase: 'aborted', definition: undefined } };
}

/** Only its first owner may commit a job, so one that is still publishing is rolled back. */
export function takenOver(state: State, pending: PendingJob, owner: string, takeoverAfter: number): State {
  const owned = { ...pending, owner, takeoverAfter };
  return pending.phase === 'publishing' ? aborted(state, owned) : { ...state, pending: owned };
}

/** Ends the pending job at `now`, by the store's clock, with `earlier` as the aborted jobs that came before it. */
export function idle(state: State, now: number, earlier: readonly RolledBackJob[]): State {
  const ending = decidedJob(state);
  if (!ending) return { ...state, pending: undefined, aborted: earlier };

  return {
    ...state,
    pending: undefined,
    ended: state.ended + 1,
    recent: [...state.recent, ending].slice(-RECENT_JOBS),
    aborted: ending.outcome === 'aborted' ? [...earlier, { job: ending.job, at: now }] : earlier,
  };
}

/** The pending job as history shows it, once it has committed or aborted. */
function decidedJob({ pending, version }: State): EndedJob | undefined {
  if (!pending || pending.phase === 'publishing' || pending.mode === 'repair') return undefined;
  const { job, phase, time, mode, rows, sourceRows, files, removed, rejected, userMetadata } = pending;
  const { upsertKey, inserted, updated, deleted } = pending;
  const counts = { rows, sourceRows, files, removed, rejected, inserted, updated, deleted };
  return {
    job,
    outcome: phase,
    time,
    mode,
    userMetadata,
    upsertKey,
    ...counts,
    ...(phase === 'committed' && { version }),
  };
}

/** The jobs whose outcome the state remembers, oldest first. */
export function decidedJobs(state: State): readonly EndedJob[] {
  const last = decidedJob(state);
  return last ? [...state.recent, last] : state.recent;
}

export function outcomeOf(state: State, job: string): JobOutcome | undefined {
  if (state.aborted.some((entry) => entry.job === job)) return 'aborted';
  return decidedJobs(state).findLast((entry) => entry.job === job)?.outcome;
}

/** The version that a committed job made, or the present one if the state has forgotten the job. */
export function versionOf(state: State, job: string): number {
  return decidedJobs(state).findLast((entry) => entry.job === job)?.version ?? state.version;
}

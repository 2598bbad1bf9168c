import { ignore } from '../core/async.ts';
import { hasCode, LakesinkError } from '../core/error.ts';
import { identifyJob, phase } from '../core/telemetry.ts';
import { newJobId } from '../files/names.ts';
import type { Where } from '../filter/where.ts';
import { inCallOrder } from '../table/commit/call-order.ts';
import { HeartbeatFile } from '../table/commit/heartbeat.ts';
import { retryAfter, whatChanged } from '../table/commit/retry.ts';
import { isConflictOverRows, WriteConflict } from '../table/errors.ts';
import { openTable, readBaseVersion, type TableRef } from '../table/open.ts';
import type { Snapshot } from '../table/snapshot.ts';
import type { Table } from '../table/table.ts';
import type {
  BeginResult,
  Change,
  Intent,
  JobMode,
  Outcome,
  RowCounts,
  SkipReason,
  Transaction,
} from '../table/transaction.ts';
import { refusalInUpdateFunction } from './edit/update-function.ts';

/** What a job did. Every row of its source is counted in one of `rows`, `duplicates` and `rejected`. */
export interface WriteResult extends Partial<RowCounts> {
  /** Whether the job changed the dataset. */
  status: 'committed' | 'skipped' | 'dry-run';
  /** Why the job was skipped, if it was: its `idempotencyKey`, the mode `'ignore'`, or nothing to compact, delete or load, or only duplicates. */
  skipped?: SkipReason;
  /** The job's id, as `history` and the names of its files show it. */
  jobId: string;
  /** The version that the job committed. If it committed nothing, the version that it found. */
  version: number;
  /** How long the call took, in milliseconds. */
  durationMs: number;
  /** The rows written. For an upsert, the rows taken from the source. */
  rows: number;
  /** The size of the files written. */
  bytes: number;
  /** The files written, with paths relative to the dataset. */
  files: { path: string; rows: number; bytes: number }[];
  /** With `newFilesOnly`: the URLs of the files that were loaded, without those whose every row was rejected. */
  loaded?: string[];
  /** The files deleted. */
  replaced: { path: string; bytes: number }[];
  /** The rows dropped because `offsets` had committed them before. */
  duplicates: number;
  /** With `offsets`: where each stream of this job now stands. Each is a `number`, or past 2^53 a `bigint`. */
  offsets?: Record<string, number | bigint>;
  /** The rows sent to `deadLetter`. */
  rejected: number;
  /** What needs attention although the job succeeded, such as a folder that needs `repair`. */
  warnings: string[];
}

export const NO_ROWS: RowCounts = { inserted: 0, updated: 0, deleted: 0, unchanged: 0 };

/** The modes whose results have row counts, also if the job is skipped. */
const COUNTS_ROWS: readonly JobMode[] = ['upsert', 'update', 'delete'];

/** The changes after which `changeRows` begins a new job. */
const RESTARTS_AFTER = ['rows', 'table', 'listing'] as const;

/** What a job adds to its result besides the outcome of its commit. */
export type JobReport = Partial<Pick<WriteResult, 'duplicates' | 'rejected' | 'warnings'>>;

/** What a job is begun with. `base`, `jobId` and `sortBy` are found by `Job.begin`. */
export interface JobRequest extends Omit<Intent, 'jobId' | 'base' | 'sortBy'> {
  /** Set for a job that must not undo later commits. Its base version is `ifUnchangedSince`, or else the present one. */
  readonly replaces?: { readonly ifUnchangedSince?: number };
  /** Set for a job of a sink or a connector. Nobody is there to run it again, so it never gives up at a conflict. */
  readonly isEndless?: boolean;
}

/** Something that stages files for a job, and can discard them. */
interface Abortable {
  abort(): Promise<void>;
}

/**
 * The life of a job, which every operation shares: `begin` or `resume`, stage files inside `run`, and then `commit`
 * or `abort`. A step that fails has cleaned up after the job, unless it met a conflict over rows, which the job may outlive.
 */
export class Job {
  readonly ref: TableRef;
  readonly table: Table;
  readonly intent: Intent & Pick<JobRequest, 'isEndless'>;
  readonly transaction: Transaction;
  /** Whether its commit found that an earlier call had committed it. */
  isRepeat = false;
  readonly #heartbeat: HeartbeatFile;
  readonly #startedAt: number;
  readonly #writers = new Set<Abortable>();

  private constructor(
    ref: TableRef,
    table: Table,
    intent: Intent,
    transaction: Transaction,
    startedAt: number,
  ) {
    this.ref = ref;
    this.table = table;
    this.intent = intent;
    this.transaction = transaction;
    this.#heartbeat = new HeartbeatFile(transaction.root, intent);
    this.#startedAt = startedAt;
  }

  /** Call it before anything is awaited, since a job that replaces data begins at the version of this moment. */
  static begin(ref: TableRef, { replaces, ...request }: JobRequest): Promise<BeginResult & { job: Job }> {
    const startedAt = performance.now();
    return phase('begin', async () => {
      const now = replaces && (await readBaseVersion(ref, request.signal));
      const base = now && { ...now, version: replaces.ifUnchangedSince ?? now.version };

      return Job.#open(ref, { ...request, jobId: newJobId(), base, sortBy: ref.spec.sortBy }, startedAt);
    });
  }

  static async #open(ref: TableRef, intent: Intent, startedAt: number): Promise<BeginResult & { job: Job }> {
    const table = await openTable(ref);
    identifyJob(intent.jobId, intent.mode, table.protocol);
    const begun = await table.begin(intent);
    return { ...begun, job: new Job(ref, table, intent, begun.transaction, startedAt) };
  }

  /** Joins a distributed job that was begun elsewhere. */
  static resume(ref: TableRef, intent: Intent): Promise<Job> {
    const startedAt = performance.now();
    return phase('begin', async () => {
      const table = await openTable(ref);
      identifyJob(intent.jobId, intent.mode, table.protocol);
      return new Job(ref, table, intent, await table.resume(intent), startedAt);
    });
  }

  /**
   * Runs a job that reads the table's rows before it changes them, and runs it again after a read conflict. Each attempt
   * is a job of its own, which checks its key again, and shares no file name with one whose deletes may still take
   * effect. The jobs of one process take turns, so that they do not conflict with each other. An attempt that
   * calls `leaveQueue` lets the next one begin early.
   */
  static async changeRows(
    ref: TableRef,
    first: Job | JobRequest,
    attempt: (job: Job, leaveQueue: () => void) => Promise<WriteResult>,
    advice = 'Try again when fewer upserts, deletes and compactions run, or confine each to its own partitions.',
  ): Promise<WriteResult> {
    const { signal, isEndless } = first instanceof Job ? first.intent : first;
    let job: Job | undefined;
    let leaveQueue = ignore;
    const hasLeftQueue = new Promise<void>((resolve) => {
      leaveQueue = resolve;
    });

    async function begin(): Promise<{ job: Job } & Partial<BeginResult>> {
      if (!job) return first instanceof Job ? { job: first } : Job.begin(ref, first);
      // The new job's duration includes that of the earlier ones.
      const intent = { ...job.intent, jobId: newJobId() };
      const startedAt = job.#startedAt;
      return phase('begin', () => Job.#open(ref, intent, startedAt));
    }

    async function beginAndAttempt(): Promise<WriteResult> {
      const { job: current, skipped, state } = await begin();
      job = current;
      if (skipped && state) return current.skipped(skipped, state.version);
      return attempt(current, leaveQueue).catch(async (error: unknown) => {
        if (whatChanged(error)) await current.abort();
        throw error;
      });
    }

    function explainConflict(cause: unknown): never {
      if (!RESTARTS_AFTER.some((what) => what === whatChanged(cause)?.what)) throw cause;
      throw new LakesinkError(
        'CONFLICT',
        `Other jobs changed ${ref.url} where this one searched, in each of its attempts. Nothing was changed. ${advice}`,
        { retryable: true, cause },
      );
    }

    // A sink's job is not refused, since the function that wrote to the sink need not be waiting for its commit.
    const refusal = !isEndless && refusalInUpdateFunction(ref);
    if (refusal) {
      if (first instanceof Job) await first.abort();
      throw refusal;
    }

    const maxAttempts = isEndless ? Number.POSITIVE_INFINITY : undefined;
    const { result } = await inCallOrder(ref.identify(), 'changeRows', signal, async () => {
      const result = retryAfter(RESTARTS_AFTER, signal, beginAndAttempt, maxAttempts).catch(explainConflict);
      await Promise.race([result, hasLeftQueue]);
      return { result };
    });
    return result;
  }

  /** For a write whose source has nothing new. It makes a job's first checks, and finishes a run that died after its commit point. */
  static async skip(ref: TableRef, request: JobRequest, report?: JobReport): Promise<WriteResult> {
    const { job, state, skipped } = await Job.begin(ref, request);
    return skipped ? job.skipped(skipped, state.version, report) : job.nothingToDo(state.version, report);
  }

  /** The files of the newest version that may match `where`. */
  snapshot(where?: Where): Promise<Snapshot> {
    return phase('plan', () => this.table.snapshot({ where, signal: this.intent.signal }));
  }

  /** Has `abort` discard this writer's files. */
  track<Writer extends Abortable>(writer: Writer): Writer {
    this.#writers.add(writer);
    return writer;
  }

  /** Makes `abort` leave this writer alone again. */
  release(writer: Abortable): void {
    this.#writers.delete(writer);
  }

  /** Runs a step that comes before the commit, and aborts the job if it fails. */
  async run<Result>(step: () => Promise<Result>): Promise<Result> {
    try {
      return await this.#heartbeat.during(step);
    } catch (error) {
      if (!isConflictOverRows(error)) await this.abort();
      throw error;
    }
  }

  /**
   * Runs `attempt`, which ends with a commit. After each conflict over rows it runs `catchUp` and tries again. The staged
   * files are kept meanwhile, and discarded if the job gives up or is cancelled.
   */
  async outlastConflicts(
    catchUp: () => Promise<void>,
    attempt: () => Promise<WriteResult>,
  ): Promise<WriteResult> {
    const { signal } = this.intent;
    try {
      return await retryAfter(['rows'], signal, async (conflict) => {
        if (conflict) await this.run(catchUp);
        return attempt();
      });
    } catch (error) {
      if (isConflictOverRows(error) || error === signal?.reason) await this.abort();
      throw error;
    }
  }

  /** Tells `history` that the job is not stuck. It is cheap enough to call for each batch. */
  noteProgress(): void {
    this.#heartbeat.noteProgress();
  }

  /** Discards the job's files. In a distributed job those are only this task's, since other tasks and attempts go on. */
  async abort(): Promise<void> {
    await Promise.allSettled(Array.from(this.#writers, (writer) => writer.abort()));
    if (!this.intent.isDistributed) await this.transaction.abort().catch(ignore);
  }

  commit(change: Change, report: JobReport = {}): Promise<WriteResult> {
    return this.#inCommitQueue(() => this.#commitNow(change, report));
  }

  /** Commits the change that `lastStep` gives. Other commits wait from the start of that step, so it should be short. */
  commitExclusively(lastStep: () => Promise<Change>, report: JobReport): Promise<WriteResult> {
    return this.#inCommitQueue(() =>
      this.transaction.exclusively(async () => this.#commitNow(await this.run(lastStep), report)),
    );
  }

  /** The commits of one process queue in memory, which spares them from competing in the store. */
  async #inCommitQueue(commit: () => Promise<WriteResult>): Promise<WriteResult> {
    const { dryRun, signal } = this.intent;
    try {
      return await (dryRun ? commit() : inCallOrder(this.ref.identify(), 'commit', signal, commit));
    } catch (error) {
      if (!this.#mustKeepFiles(error)) await this.transaction.abort().catch(ignore);
      throw error;
    }
  }

  async #commitNow(change: Change, report: JobReport): Promise<WriteResult> {
    const { rejected } = report;
    const outcome = await phase('commit', () => this.transaction.commit({ ...change, rejected }));
    this.isRepeat = outcome.status === 'repeated';
    return outcome.skipped
      ? this.skipped(outcome.skipped, outcome.version)
      : this.#result(outcome, change, report);
  }

  /** Ends a job that found nothing to change. */
  async nothingToDo(version: number, report?: JobReport): Promise<WriteResult> {
    await this.transaction.skip();
    return this.skipped('nothing-to-do', version, report);
  }

  /** The result of a job that did nothing. */
  skipped(reason: SkipReason, version: number, report: JobReport = {}): WriteResult {
    const outcome: Outcome = { status: 'skipped', skipped: reason, version, replaced: [], warnings: [] };
    return this.#result(outcome, { add: [] }, report);
  }

  /** A commit of unknown outcome may need its files. So does a distributed job after a transient error: it may be retried. */
  #mustKeepFiles(error: unknown): boolean {
    if (hasCode(error, 'COMMIT_UNKNOWN') || isConflictOverRows(error)) return true;
    if (!this.intent.isDistributed || error instanceof WriteConflict) return false;
    return !(error instanceof LakesinkError) || error.retryable || error.code === 'STORAGE';
  }

  #result(
    { status, skipped, version, replaced, warnings }: Outcome,
    { add, summary }: Pick<Change, 'add' | 'summary'>,
    report: JobReport,
  ): WriteResult {
    const { inserted, updated, deleted, unchanged } = summary ?? NO_ROWS;
    const files = add
      .map(({ path, rows, size }) => ({ path, rows, bytes: size }))
      .sort((a, b) => (a.path < b.path ? -1 : 1));
    return {
      status: status === 'repeated' ? 'committed' : status,
      ...(skipped && { skipped }),
      jobId: this.intent.jobId,
      version,
      durationMs: Math.round(performance.now() - this.#startedAt),
      ...(COUNTS_ROWS.includes(this.intent.mode) && { inserted, updated, deleted, unchanged }),
      rows: summary?.sourceRows ?? files.reduce((sum, { rows }) => sum + rows, 0),
      bytes: files.reduce((sum, { bytes }) => sum + bytes, 0),
      files,
      replaced,
      duplicates: report.duplicates ?? 0,
      rejected: report.rejected ?? 0,
      warnings: [...(report.warnings ?? []), ...warnings],
    };
  }
}

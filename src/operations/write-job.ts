import { ignore } from '../core/async.ts';
import { abandon, commit } from '../table/hive/commit.ts';
import type { BaseVersion, Job, Proposal } from '../table/hive/job.ts';
import { preflight } from '../table/hive/preflight.ts';
import type { Definition } from '../table/metadata.ts';
import type { Task } from '../writer/task.ts';
import { type JobInput, later } from './job-input.ts';
import { blueprintFor, newJob, propose } from './prepare.ts';
import { resultOf, skipped, type WriteResult } from './result.ts';
import type { Target } from './target.ts';
import { finishTask, loadTask, report } from './task-runner.ts';
import type { WriteOptions } from './write-options.ts';

/** The dataset as a job will leave it, for a later job that begins before that one has committed. */
export interface Forecast {
  readonly definition: Definition | undefined;
  readonly offset: bigint | undefined;
}

/** A job that one process writes: `load`, then `commit` or `abort`. A step that fails has cleaned up. */
export class WriteJob {
  readonly #target: Target;
  readonly #input: JobInput;
  readonly #options: WriteOptions;
  readonly #base: BaseVersion | undefined;
  readonly #startedAt: number;
  #skipped: WriteResult | undefined;
  #job: Job | undefined;
  #task: Task | undefined;

  constructor(
    target: Target,
    input: JobInput,
    options: WriteOptions,
    base?: BaseVersion,
    startedAt = performance.now(),
  ) {
    this.#base = base;
    this.#startedAt = startedAt;
    this.#target = target;
    this.#input = input;
    this.#options = options;
  }

  /** Makes the early checks and, unless the job is to be skipped, reads all of the source. */
  async load(earlier?: Forecast): Promise<Forecast | undefined> {
    const options = this.#options;
    const input = this.#input;
    const job = newJob(await this.#target.locate(), this.#target, options, this.#startedAt);
    const found = await preflight(job);
    if (found.skip) {
      this.#skipped = skipped(job, found.skip, found.version);
      return undefined;
    }

    const definition = earlier?.definition?.columns.length ? earlier.definition : found.definition;
    const blueprint = await blueprintFor(this.#target, job, { ...found, definition }, options);
    input.committed = later(options.offsets && found.offsets.get(options.offsets.stream), earlier?.offset);

    this.#job = job;
    return this.#orAbort(async () => {
      this.#task = await loadTask(job, blueprint, input, options);
      return { definition: this.#task.definition, offset: input.offsetMove?.to ?? input.committed };
    });
  }

  async commit(): Promise<WriteResult> {
    const job = this.#job;
    const task = this.#task;
    if (!job || !task) return this.#skipped as WriteResult;

    const proposal = await this.#orAbort(async (): Promise<Proposal> => {
      await finishTask(task, this.#options);
      report(this.#options, 'committing', task);
      return {
        ...propose(job, task.definition, task.files, this.#options),
        base: this.#base,
        offset: this.#input.offsetMove,
        leavesKeyUnused: task.rows === 0 && (task.rejected > 0 || task.sourceIsEmptyFile),
      };
    });
    const counts = { duplicates: this.#input.duplicates, rejected: task.rejected };
    const outcome = await commit(job, proposal);
    return resultOf(
      job,
      { ...outcome, warnings: [...task.warnings, ...outcome.warnings] },
      task.files,
      counts,
    );
  }

  async abort(): Promise<void> {
    await this.#task?.abort();
    if (this.#job) await abandon(this.#job).catch(ignore);
  }

  async #orAbort<Result>(step: () => Promise<Result>): Promise<Result> {
    try {
      return await step();
    } catch (error) {
      await this.abort();
      throw error;
    }
  }
}

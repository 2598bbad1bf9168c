import type { DefaultJobOptions, FlowJob, Job, WorkerOptions } from 'bullmq';
import { UnrecoverableError, WaitingChildrenError, Worker } from 'bullmq';
import bullmqPackage from 'bullmq/package.json' with { type: 'json' };
import type { Distributable, Source } from '../api/call-types.ts';
import type { Dataset } from '../api/dataset.ts';
import { ignore } from '../core/async.ts';
import { type ErrorCode, LakesinkError } from '../core/error.ts';
import type { Rules } from '../core/options.ts';
import { checkOptions, FUNCTION, invalidOption, OBJECT, required, secret, TEXT } from '../core/options.ts';
import type { JobTicket, TaskResult } from '../operations/distributed.ts';
import type { WriteResult } from '../operations/job.ts';
import type { DeadLetterOptions, JobOptions } from '../operations/options.ts';
import { checkCombination, JOB_RULES, TASK_RULES } from '../operations/options.ts';
import { isRecord } from '../schema/datum.ts';
import { WriteConflict } from '../table/errors.ts';

// The peer range in package.json is `*`, because npm enforces it even on projects that never import this module.
if (Number.parseInt(bullmqPackage.version, 10) < 6) {
  throw invalidOption(
    `lakesink/bullmq needs BullMQ 6 or later, but ${bullmqPackage.version} is installed. Upgrade bullmq, ` +
      'or call beginJob, writeTask and commitJob from your own workers.',
  );
}

/** The options of `jobFlow`: those of `beginJob`, and where and how its BullMQ jobs run. */
export interface FlowOptions<Input = unknown> extends JobOptions {
  /** The queue that the dataset's workers serve. */
  queueName: string;
  /** One JSON value for each task, such as a day or a range of ids. A worker's `rows` gets it. */
  tasks: readonly Input[];
  /** For each task and for the commit. By default 5 attempts, with waits that double from 2 s. */
  jobOptions?: DefaultJobOptions;
}

/** The options of `jobWorker`. */
export interface JobWorkerOptions<Row = object, Input = unknown> {
  /** The queue to serve, which is for this dataset alone. */
  queueName: string;
  /** Gives one task's rows. It may be called again for the same task; only one attempt is committed. */
  rows(input: Input, task: { index: number; signal?: AbortSignal }): Source<Row> | Promise<Source<Row>>;
  /** Without it, the first row that does not fit fails the flow. */
  deadLetter?: DeadLetterOptions;
  /** BullMQ's own options, such as `connection` and `concurrency`. */
  workerOptions: WorkerOptions;
}

/** The data of a BullMQ job. The commit has no `task`. */
interface FlowJobData<Input = unknown> {
  readonly ticket: JobTicket;
  readonly task?: { readonly index: number; readonly input: Input };
}

const FLOW_RULES: Rules<FlowOptions> = {
  queueName: required(TEXT),
  tasks: required({
    expected:
      'a list with one JSON value for each task, and at least one (a Date, bigint or Infinity must be text)',
    accepts: (value) => Array.isArray(value) && value.length > 0 && isJson(value),
  }),
  jobOptions: OBJECT,
  ...JOB_RULES,
};

const WORKER_RULES: Rules<JobWorkerOptions> = {
  queueName: required(TEXT),
  rows: required(FUNCTION),
  deadLetter: TASK_RULES.deadLetter,
  workerOptions: required(secret(OBJECT)),
};

const DEFAULT_RETRIES: DefaultJobOptions = { attempts: 5, backoff: { type: 'exponential', delay: 2000 } };

const PERMANENT_ERRORS: readonly ErrorCode[] = [
  'INVALID_OPTION',
  'INVALID_DATA',
  'CORRUPT',
  'UNSUPPORTED',
  'SCHEMA_MISMATCH',
  'ALREADY_EXISTS',
  'UNSAFE_OVERWRITE',
  'LIMIT_EXCEEDED',
];

/**
 * Begins a job, and gives it as a flow: a BullMQ job for each task, and the commit as their parent, whose result
 * is the `WriteResult`. Nothing is stored or queued yet.
 *
 * @example
 * await producer.add(await jobFlow(sales, { queueName: 'sales', tasks: days, mode: 'overwrite' }));
 */
export function jobFlow<Input, const Options = unknown>(
  dataset: Dataset,
  options: FlowOptions<Input> & Distributable<Options>,
): Promise<FlowJob>;
export async function jobFlow<Input>(dataset: Dataset, options: FlowOptions<Input>): Promise<FlowJob> {
  checkOptions('jobFlow()', options, FLOW_RULES);
  const { queueName, tasks: inputs, jobOptions, ...writeOptions } = options;
  // Copy the tasks, because the caller may change them while `beginJob` is awaited.
  const tasks: Input[] = JSON.parse(JSON.stringify(inputs));
  const ticket = await dataset.beginJob({ ...writeOptions, tasks: tasks.length });

  const data: FlowJobData = { ticket };
  const opts = { ...DEFAULT_RETRIES, ...jobOptions };
  const commit = { name: 'commit', queueName, data, opts: { ...opts, jobId: ticket.id } };
  const isSkipped = ticket.definition === undefined;
  if (isSkipped) return commit;

  const children = tasks.map((input, index) => ({
    name: 'task',
    queueName,
    data: { ...data, task: { index, input } },
    opts: { ...opts, jobId: `${ticket.id}-${index}`, continueParentOnFailure: true },
  }));
  return { ...commit, children };
}

/**
 * Starts a BullMQ worker that runs the tasks and commits of `jobFlow`. Start one on each machine.
 *
 * @example
 * jobWorker(sales, { queueName: 'sales', rows: (day: string) => salesOn(day), workerOptions: { connection } });
 */
export function jobWorker<Row extends object, Input>(
  dataset: Dataset<Row>,
  options: JobWorkerOptions<NoInfer<Row>, Input>,
): Worker {
  checkOptions('jobWorker()', options, WORKER_RULES);
  const { queueName, rows, deadLetter, workerOptions } = options;
  checkCombination(dataset.url, { deadLetter });

  async function run(
    job: Job<FlowJobData<Input>>,
    token?: string,
    signal?: AbortSignal,
  ): Promise<TaskResult | WriteResult> {
    const { ticket, task } = job.data;
    if (!task) return commitOrAbort(dataset, job, token ?? '');

    const source = await rows(task.input, { index: task.index, signal });
    return dataset.writeTask(ticket, task.index, source, { deadLetter, signal }).catch(rethrowForBullmq);
  }

  const worker = new Worker(queueName, run, workerOptions);

  // BullMQ fails a commit that stalled too often without running it again, so abort its job here.
  worker.on('failed', (job?: Job<FlowJobData>) => {
    if (!job?.deferredFailure || job.data.task) return;
    dataset.abortJob(job.data.ticket).catch((error: Error) => worker.emit('error', error));
  });
  return worker;
}

/** Runs when every task has a result, or as soon as one has failed its last attempt. */
async function commitOrAbort(dataset: Dataset, job: Job<FlowJobData>, token: string): Promise<WriteResult> {
  const { ticket } = job.data;

  const [failure] = Object.entries(await job.getIgnoredChildrenFailures());
  if (failure) {
    await job.removeUnprocessedChildren();
    // Wait for running tasks, which would otherwise stage more files after the abort.
    if (await job.moveToWaitingChildren(token)) throw new WaitingChildrenError();
    await dataset.abortJob(ticket);

    const [key, reason] = failure;
    const index = key.split('-').at(-1);
    throw new UnrecoverableError(`Task ${index} failed, so nothing was written to ${dataset.url}. ${reason}`);
  }

  try {
    return await dataset.commitJob(ticket, Object.values(await job.getChildrenValues<TaskResult>()));
  } catch (error) {
    const isLastAttempt = isPermanent(error) || job.attemptsMade + 1 >= (job.opts.attempts ?? 1);
    if (isLastAttempt) await dataset.abortJob(ticket).catch(ignore);
    return rethrowForBullmq(error);
  }
}

/** BullMQ sends data as JSON, so a worker would get a `Date` as text and `Infinity` as null. */
function isJson(value: unknown): boolean {
  if (Array.isArray(value)) return value.every(isJson);
  if (isRecord(value)) return Object.values(value).every((item) => item === undefined || isJson(item));
  return value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value);
}

/** A `WriteConflict` is retryable only as a whole new job, so another attempt at the same commit cannot succeed. */
function isPermanent(error: unknown): error is LakesinkError {
  return (
    error instanceof WriteConflict ||
    (error instanceof LakesinkError && PERMANENT_ERRORS.includes(error.code))
  );
}

function rethrowForBullmq(error: unknown): never {
  throw isPermanent(error) ? Object.assign(new UnrecoverableError(error.message), { cause: error }) : error;
}

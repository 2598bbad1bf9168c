import { ignore } from '../core/async.ts';
import { checkOptions, invalidOption, type Rules, required, wholeNumber } from '../core/options.ts';
import { abandon, commit, isDecided } from '../table/hive/commit.ts';
import type { Job } from '../table/hive/job.ts';
import { preflight } from '../table/hive/preflight.ts';
import type { Definition } from '../table/metadata.ts';
import { loadDefinition, storeDefinition } from '../table/metadata.ts';
import { blueprintOf } from '../writer/blueprint.ts';
import { defineEmpty } from '../writer/define.ts';
import { JobInput, type Source } from './job-input.ts';
import {
  checkIndex,
  checkTicket,
  filesOf,
  type JobTicket,
  MAX_TASKS,
  plainOptions,
  type TaskResult,
  taskResult,
  urlInStore,
} from './job-ticket.ts';
import { blueprintFor, newJob, propose } from './prepare.ts';
import { resultOf, skipped, sumOf, type WriteResult } from './result.ts';
import type { Target } from './target.ts';
import { finishTask, loadTask } from './task-runner.ts';
import {
  checkCombination,
  JOB_RULES,
  type JobOptions,
  TASK_RULES,
  type TaskOptions,
} from './write-options.ts';

/** The options of `beginJob`. */
export interface BeginJobOptions extends JobOptions {
  /** How many tasks write the job. They are numbered from 0. */
  tasks: number;
}

const BEGIN_RULES: Rules<BeginJobOptions> = { tasks: required(wholeNumber(1, MAX_TASKS)), ...JOB_RULES };

export async function beginJob(target: Target, given: BeginJobOptions): Promise<JobTicket> {
  checkOptions('beginJob()', given, BEGIN_RULES);
  const { tasks, ...options } = given;
  checkCombination(target.url, options);

  const { version, dataset } = await target.readBaseVersion();
  const base = { version: options.ifUnchangedSince ?? version, dataset };
  const job = newJob(await target.locate(), target, options, performance.now());
  const found = await preflight(job);
  const names = { id: job.id, url: urlInStore(job.root), tasks, base };
  if (found.skip) return { ...names, options: {}, skipped: found.skip };

  const definition = defineEmpty(await blueprintFor(target, job, found, options), []);
  if (definition.columns.length === 0) {
    throw invalidOption(
      `${target.url} needs a full schema here, since writers that inferred types could disagree. ` +
        'Declare every column in schema, partition columns too.',
    );
  }

  const plain = plainOptions(options, definition);
  // A wrong replaceWhere should fail here, and not in every task.
  propose(job, definition, [], plain);
  return { ...names, options: plain, definition: storeDefinition(definition) };
}

export async function writeTask(
  target: Target,
  ticket: JobTicket,
  index: number,
  rows: Source,
  given: TaskOptions,
): Promise<TaskResult> {
  const input = new JobInput(rows);
  try {
    checkOptions('writeTask()', given, TASK_RULES);
    const { job, definition } = await resume(target, ticket, given.signal);
    const options = { ...ticket.options, ...given };
    checkIndex(ticket, index);
    checkCombination(target.url, options);
    if (!definition) return taskResult(job, index);

    const task = await loadTask(job, blueprintOf(definition), input, options, index);
    try {
      await finishTask(task, options);
      // An attempt that outlived the commit would otherwise leave its files for a sweep.
      if (await isDecided(job)) await abandon(job);
    } catch (error) {
      await task.abort();
      throw error;
    }
    return taskResult(job, index, task);
  } finally {
    await input.close().catch(ignore);
  }
}

export async function commitJob(
  target: Target,
  ticket: JobTicket,
  results: readonly TaskResult[],
): Promise<WriteResult> {
  const { job, definition } = await resume(target, ticket);
  // The handle of a job that lakesink 0.1 began does not say at which version that was.
  const { base = { version: 0, dataset: '' } } = ticket;
  if (!definition) return skipped(job, ticket.skipped ?? 'exists', base.version);

  const files = filesOf(job, ticket, results);
  const rejected = sumOf(results, (result) => result.rejected);
  const hadNoUsableInput = rejected > 0 || results.some((result) => result.sourceIsEmptyFile);
  const outcome = await commit(job, {
    ...propose(job, definition, files, ticket.options),
    base,
    leavesKeyUnused: files.length === 0 && hadNoUsableInput,
  });
  return resultOf(job, outcome, files, { duplicates: 0, rejected });
}

export async function abortJob(target: Target, ticket: JobTicket): Promise<void> {
  await abandon((await resume(target, ticket)).job);
}

async function resume(
  target: Target,
  ticket: JobTicket,
  signal?: AbortSignal,
): Promise<{ job: Job; definition?: Definition }> {
  const root = await target.locate();
  checkTicket(ticket, root);
  const job = newJob(root, target, { ...ticket.options, signal }, performance.now());
  return { job: { ...job, id: ticket.id, distributed: true }, definition: loadDefinition(ticket.definition) };
}

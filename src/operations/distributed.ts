// A job that many machines write: `beginJob` makes a ticket, each `writeTask` stages files, and `commitJob` commits them.

import type { BatchSource } from '../batch/source.ts';
import { ignore } from '../core/async.ts';
import { quote } from '../core/error.ts';
import { checkOptions, invalidOption, isObject, type Rules, required, wholeNumber } from '../core/options.ts';
import { traced } from '../core/telemetry.ts';
import { wherePartitions } from '../filter/replace-where.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import type { PartitionColumn } from '../partition/values.ts';
import { isRecord } from '../schema/datum.ts';
import { rowRulesOf } from '../schema/declared.ts';
import { meaningOf } from '../schema/instances.ts';
import { toText } from '../schema/text.ts';
import { type DataType, typesByName } from '../schema/types.ts';
import { fromValue } from '../schema/value.ts';
import { evolveMetadata } from '../table/metadata/evolve.ts';
import type { MetadataJson, TableMetadata, TableSpec } from '../table/metadata/metadata.ts';
import {
  allColumns,
  BASIC_RULES,
  EMPTY_SPEC,
  metadataFromJson,
  metadataToJson,
} from '../table/metadata/metadata.ts';
import type { TableRef } from '../table/open.ts';
import type { TableVersion } from '../table/snapshot.ts';
import type { SkipReason, StagedDataFile } from '../table/transaction.ts';
import { Job, type WriteResult } from './job.ts';
import { JOB_RULES, type JobOptions, TASK_RULES, type TaskOptions } from './options.ts';
import { inInput, placingLetters, type WriteRequest, writeRequest } from './request.ts';
import { recordResult } from './trace-job.ts';
import { changeFor, loadTask, planEvolution, progressReporter } from './write.ts';

/** A task's number has five digits in a file's name. */
const MAX_TASKS = 100_000;

/** The options of `beginJob`. */
export interface BeginJobOptions extends JobOptions {
  /** How many tasks write the job. They are numbered from 0. */
  tasks: number;
}

/** A job that many machines write, from `beginJob`. It is plain JSON with no credentials. */
export interface JobTicket {
  /** The job's id, as `history` shows it. */
  readonly id: string;
  /** The dataset's URL in its store, which no mount changes. */
  readonly url: string;
  /** Whether it began on a plain folder or on a Delta table. */
  readonly protocol: 'hive' | 'delta';
  /** How many tasks write it. */
  readonly tasks: number;
  /** The options that it began with. */
  readonly options: JobOptions;
  /** The version of the dataset at which it began. */
  readonly base: TableVersion;
  /** Why it is to be skipped, if it is. */
  readonly skipped?: SkipReason;
  /** The format, schema and partitioning of its files. A job that is to be skipped has none, and its tasks write nothing. */
  readonly definition?: MetadataJson;
  /** The columns whose types `schema` declared. */
  readonly declared?: readonly string[];
  /** The `sortBy` that it was given. */
  readonly sortBy?: readonly string[];
}

type TaskFile = Omit<StagedDataFile, 'path'> & { readonly target: string };

/** What one attempt at a task staged, from `writeTask`. It is plain JSON with no credentials. */
export interface TaskResult {
  /** The job's id. */
  readonly job: string;
  /** The task's number. */
  readonly task: number;
  /** The rows sent to `deadLetter`. */
  readonly rejected: number;
  /** The temp files, with paths relative to the dataset. */
  readonly files: readonly TaskFile[];
}

const BEGIN_RULES: Rules<BeginJobOptions> = { tasks: required(wholeNumber(1, MAX_TASKS)), ...JOB_RULES };

export async function beginJob(ref: TableRef, given: BeginJobOptions): Promise<JobTicket> {
  if (given?.mode === 'upsert') {
    throw invalidOption(
      'A job that many machines write cannot upsert, since one process must see all rows of a key. Write the changes ' +
        'to a dataset of their own, and upsert its read() with write().',
      { option: 'mode' },
    );
  }
  checkOptions('beginJob()', given, BEGIN_RULES);
  const { tasks, ...options } = given;
  const request = writeRequest(ref.url, options);

  const { job, skipped, state } = await Job.begin(ref, request.job);
  const { jobId: id, base = { version: state.version, tableId: state.tableId } } = job.intent;
  const ticket = { id, url: urlInStore(job), protocol: job.table.protocol, tasks, base };
  if (skipped) return { ...ticket, options: {}, skipped };

  const metadata = evolveMetadata(await planEvolution(job, state, request));
  if (metadata.columns.length === 0) {
    throw invalidOption(
      `${ref.url} needs a full schema here, since writers that inferred types could disagree. ` +
        'Declare every column in schema, partition columns too.',
      { option: 'schema' },
    );
  }

  const replaceWhere =
    options.replaceWhere && whereAsText(wherePartitions(options.replaceWhere, metadata), metadata.partitions);
  return {
    ...ticket,
    options: { ...options, ...(replaceWhere && { replaceWhere }) },
    definition: metadataToJson(metadata),
    declared: [...ref.spec.types.keys()],
    ...(ref.spec.sortBy && { sortBy: ref.spec.sortBy }),
  };
}

/** Whatever happens, the source is closed. */
export async function writeTask(
  ref: TableRef,
  ticket: JobTicket,
  index: number,
  source: BatchSource,
  given: TaskOptions,
): Promise<TaskResult> {
  try {
    checkOptions('writeTask()', given, TASK_RULES);
    const { job, request } = await resume(ref, ticket, given);
    if (!Number.isInteger(index) || index < 0 || index >= ticket.tasks) {
      throw invalidOption(`The job has tasks 0 to ${ticket.tasks - 1}, and none numbered ${quote(index)}.`);
    }

    const result = { job: ticket.id, task: index, rejected: 0, files: [] };
    const current = metadataFromJson(ticket.definition);
    if (!current) return result;

    return await job.run(async () => {
      const spec = taskSpec(ref.spec, ticket, current);
      const { url } = job.transaction.root;
      const evolution = { url, current, spec, policy: 'keep', rules: BASIC_RULES } as const;
      const placed = placingLetters(request, inInput('task', job.intent.idempotencyKey ?? ticket.id, index));
      const task = await loadTask(job, evolution, source, placed, progressReporter(request), index);
      await task.finish();
      // An attempt that ends after the commit would otherwise leave its files until a sweep.
      if (await job.transaction.hasEnded()) await job.transaction.abort();

      const files = task.files.map(({ path, ...file }) => ({ ...file, target: path }));
      return { ...result, rejected: task.rejected, files };
    });
  } finally {
    await source.close().catch(ignore);
  }
}

/** The ticket has settled the files' layout and types. A column that was declared takes text that another would not. */
function taskSpec(given: TableSpec, ticket: JobTicket, metadata: TableMetadata): TableSpec {
  const rules = rowRulesOf(given);
  const declared = allColumns(metadata).filter(
    ({ name }) => ticket.declared?.includes(name) || given.types.has(name),
  );
  return { ...EMPTY_SPEC, ...rules, types: new Map([...typesByName(declared), ...rules.types]) };
}

export function commitJob(
  ref: TableRef,
  ticket: JobTicket,
  results: readonly TaskResult[],
): Promise<WriteResult> {
  return traced('commit_job', ref.url, async (operation) => {
    const { job, request } = await resume(ref, ticket);
    const metadata = metadataFromJson(ticket.definition);
    if (!metadata)
      return recordResult(operation, job.skipped(ticket.skipped ?? 'exists', job.intent.base?.version ?? 0));

    const files = filesOf(job, ticket, results);
    const rejected = results.reduce((sum, result) => sum + result.rejected, 0);
    const result = await job.commit(changeFor(job, metadata, files, request), { rejected });
    return recordResult(operation, result, job.isRepeat);
  });
}

export async function abortJob(ref: TableRef, ticket: JobTicket): Promise<void> {
  await (await resume(ref, ticket)).job.transaction.abort();
}

async function resume(
  ref: TableRef,
  ticket: JobTicket,
  task: TaskOptions = {},
): Promise<{ job: Job; request: WriteRequest }> {
  const isTicket = isObject(ticket) && /^[0-9a-f-]{36}$/.test(ticket.id) && isObject(ticket.options);
  if (!isTicket) throw invalidOption('The job must be what beginJob() gave, whole.');

  // A ticket stored with journal format 1 has no base version.
  const { id: jobId, sortBy, base = { version: 0, tableId: '' } } = ticket;
  // A new table has no log yet, so only the ticket can say what it is to be.
  const protocol = ticket.protocol === 'delta' ? 'delta' : undefined;
  const spec: TableSpec = ticket.protocol ? { ...ref.spec, protocol, format: undefined } : ref.spec;
  const request = writeRequest(ref.url, { ...ticket.options, ...task });
  const intent = { ...request.job, jobId, base, sortBy, isDistributed: true };
  const job = await Job.resume({ ...ref, spec }, intent);
  if (ticket.url === urlInStore(job)) return { job, request };
  throw invalidOption(
    `Job ${jobId} was begun on ${quote(ticket.url)}, not on ${job.table.location.url}. Use that dataset.`,
  );
}

function urlInStore({ table: { location } }: Job): string {
  return location.storage.url(location.path);
}

/** The files to commit, provided that there is exactly one result of this job for each task. */
function filesOf(
  { transaction }: Job,
  { id, tasks }: JobTicket,
  results: readonly TaskResult[],
): StagedDataFile[] {
  if (!Array.isArray(results)) throw invalidOption('commitJob() takes a list of what writeTask() gave.');

  const counts = new Array<number>(tasks).fill(0);
  const files = results.flatMap((result: TaskResult, position) => {
    const isResult =
      isObject(result) && result.job === id && result.task in counts && Array.isArray(result.files);
    const accepted = isResult
      ? result.files.map(({ target, ...file }) => transaction.staging.accept({ ...file, path: target }))
      : [undefined];
    if (!accepted.every((file) => file !== undefined)) {
      throw invalidOption(`Result ${position} is not what writeTask() gave for job ${id}.`);
    }
    counts[result.task]++;
    return accepted;
  });

  const odd = counts.findIndex((count) => count !== 1);
  if (odd < 0) return files;
  throw invalidOption(
    `commitJob() got ${counts[odd]} results for task ${odd}. It takes exactly one for each task.`,
  );
}

/** JSON has no bigint and would turn a `Date` into a timestamp, so `replaceWhere` travels as its columns' text. */
function whereAsText(where: Where, partitions: readonly PartitionColumn[]): Where {
  const named = partitions.filter(({ name }) => Object.hasOwn(where, name));
  const asJson = Object.fromEntries(
    named.map(({ name, type }) => [name, asText(type, where[name])]),
  ) as Where;
  // A wrong condition should fail here, and not in every task.
  compileWhere(asJson, [], partitions, 'replaceWhere');
  return asJson;
}

function asText(type: DataType, given: unknown): unknown {
  const condition = meaningOf(given);
  if (Array.isArray(condition)) return condition.map((item) => asText(type, item));
  if (isRecord(condition)) {
    return Object.fromEntries(
      Object.entries(condition).map(([operator, item]) => [operator, asText(type, item)]),
    );
  }
  const datum = fromValue(type, condition);
  return datum === null || datum === undefined ? condition : toText(type, datum);
}

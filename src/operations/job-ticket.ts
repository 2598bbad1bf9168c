import { quote } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { invalidOption, isObject } from '../core/options.ts';
import { joinPath, nameOf, relativeTo } from '../core/path.ts';
import type { Where } from '../filter/where.ts';
import { isRecord } from '../schema/datum.ts';
import { toText } from '../schema/text.ts';
import type { DataType } from '../schema/types.ts';
import { fromValue } from '../schema/value.ts';
import { parsePartName } from '../table/file-names.ts';
import type { BaseVersion, Job, SkipReason } from '../table/hive/job.ts';
import { jobFolder } from '../table/hive/paths.ts';
import type { Definition, StoredDefinition } from '../table/metadata.ts';
import type { StagedPart } from '../writer/part-file.ts';
import type { Task } from '../writer/task.ts';
import type { JobOptions } from './write-options.ts';

/** A job that many machines write, from `beginJob`. It is plain JSON with no credentials. */
export interface JobTicket {
  /** The job's id, as `history` shows it. */
  readonly id: string;
  /** The dataset's URL in its store, which no mount changes. */
  readonly url: string;
  /** How many tasks write it. */
  readonly tasks: number;
  /** The options that it began with. */
  readonly options: JobOptions;
  /** The version of the dataset at which it began. */
  readonly base: BaseVersion;
  /** Why it is to be skipped, if it is. */
  readonly skipped?: SkipReason;
  /** What its files are like. A job that is to be skipped has none, and its tasks write nothing. */
  readonly definition?: StoredDefinition;
}

/** What one attempt at a task staged, from `writeTask`. It is plain JSON with no credentials. */
export interface TaskResult {
  /** The job's id. */
  readonly job: string;
  /** The task's number. */
  readonly task: number;
  /** The rows sent to `deadLetter`. */
  readonly rejected: number;
  /** The temp files, with paths relative to the dataset. */
  readonly files: readonly StagedPart[];
  /** Whether its source was a file with no bytes. */
  readonly sourceIsEmptyFile?: boolean;
}

/** A task's number has five digits in a file's name. */
export const MAX_TASKS = 100_000;

export function urlInStore({ storage, path }: Location): string {
  return storage.url(path);
}

export function checkTicket(ticket: JobTicket, root: Location): void {
  const isTicket = isObject(ticket) && /^[0-9a-f-]{36}$/.test(ticket.id) && isObject(ticket.options);
  if (!isTicket) throw invalidOption('The job must be what beginJob() gave, whole.');
  if (ticket.url !== urlInStore(root)) {
    throw invalidOption(
      `Job ${ticket.id} was begun on ${quote(ticket.url)}, not on ${root.url}. Use that dataset.`,
    );
  }
}

export function checkIndex({ tasks }: JobTicket, index: number): void {
  if (Number.isInteger(index) && index >= 0 && index < tasks) return;
  throw invalidOption(`The job has tasks 0 to ${tasks - 1}, and none numbered ${quote(index)}.`);
}

/** JSON has no bigint and would turn a `Date` into a timestamp, so `replaceWhere` travels as its columns' text. */
export function plainOptions(options: JobOptions, { partitions }: Definition): JobOptions {
  if (!options.replaceWhere) return options;
  const entries = partitions
    .filter(({ name }) => Object.hasOwn(options.replaceWhere as Where, name))
    .map(({ name, type }) => [name, asText(type, options.replaceWhere?.[name])]);
  return { ...options, replaceWhere: Object.fromEntries(entries) };
}

function asText(type: DataType, condition: unknown): unknown {
  if (Array.isArray(condition)) return condition.map((item) => asText(type, item));
  if (isRecord(condition)) {
    return Object.fromEntries(
      Object.entries(condition).map(([operator, item]) => [operator, asText(type, item)]),
    );
  }
  const datum = fromValue(type, condition);
  return datum === null || datum === undefined ? condition : toText(type, datum);
}

export function taskResult(
  { id, root }: Job,
  task: number,
  {
    files: staged = [],
    rejected = 0,
    sourceIsEmptyFile,
  }: Partial<Pick<Task, 'files' | 'rejected' | 'sourceIsEmptyFile'>> = {},
): TaskResult {
  const files = staged.map((file) => ({
    ...file,
    temp: relativeTo(root.path, file.temp),
    target: relativeTo(root.path, file.target),
  }));
  return { job: id, task, rejected, files, ...(sourceIsEmptyFile && { sourceIsEmptyFile }) };
}

/** The files to publish, provided that there is exactly one result of this job for each task. */
export function filesOf(job: Job, { tasks }: JobTicket, results: readonly TaskResult[]): StagedPart[] {
  if (!Array.isArray(results)) throw invalidOption('commitJob() takes a list of what writeTask() gave.');

  const counts = new Array<number>(tasks).fill(0);
  const files = results.flatMap((result: TaskResult, position) => {
    if (!isResultOf(job, result) || !(result.task in counts)) {
      throw invalidOption(`Result ${position} is not what writeTask() gave for job ${job.id}.`);
    }
    counts[result.task]++;
    return result.files;
  });

  const odd = counts.findIndex((count) => count !== 1);
  if (odd >= 0) {
    throw invalidOption(
      `commitJob() got ${counts[odd]} results for task ${odd}. It takes exactly one for each task.`,
    );
  }
  const inStore = (path: string): string => joinPath(job.root.path, path);
  return files.map((file) => ({ ...file, temp: inStore(file.temp), target: inStore(file.target) }));
}

/** Results pass through a queue, so their paths must be checked before anything is renamed by them. */
function isResultOf({ id, root }: Job, result: TaskResult): boolean {
  if (!isObject(result) || result.job !== id || !Array.isArray(result.files)) return false;
  const folder = relativeTo(root.path, jobFolder(root, id));
  return result.files.every(
    ({ temp, target }: StagedPart) =>
      temp === joinPath(folder, nameOf(temp)) &&
      parsePartName(nameOf(target))?.job === id &&
      target
        .split('/')
        .slice(0, -1)
        .every((segment) => segment.includes('=')),
  );
}

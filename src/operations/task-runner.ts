import type { BatchSource } from '../batch/source.ts';
import type { Job } from '../table/hive/job.ts';
import type { Blueprint } from '../writer/blueprint.ts';
import { DeadLetters } from '../writer/dead-letters.ts';
import { Task } from '../writer/task.ts';
import { limitsOf, type Progress, type WriteOptions } from './write-options.ts';

/** Reads a source into a task, by the options that the user gave. */
export function loadTask(
  job: Job,
  blueprint: Blueprint,
  source: BatchSource,
  options: WriteOptions,
  index?: number,
): Promise<Task> {
  const { deadLetter, replaceWhere, dryRun, signal } = options;
  return Task.load(job, blueprint, source, {
    ...limitsOf(options),
    replaceWhere,
    index,
    openDeadLetters:
      deadLetter &&
      (() =>
        new DeadLetters(
          job.root.url,
          deadLetter.to.writer({ mode: 'append', dryRun, signal }),
          deadLetter.maxRows,
        )),
    onBatch: (task) => report(options, 'reading', task),
  });
}

export function finishTask(task: Task, options: WriteOptions): Promise<void> {
  return task.finish(() => report(options, 'writing', task));
}

/** The error of an async `onProgress`, for each task. */
const rejections = new WeakMap<Task, { readonly error: unknown }>();

/** `onProgress` is not awaited. If it rejects, the next report throws the error, as if `onProgress` had. */
export function report(options: WriteOptions, phase: Progress['phase'], task: Task): void {
  const rejection = rejections.get(task);
  if (rejection) throw rejection.error;

  const result: unknown = options.onProgress?.({
    phase,
    rows: task.rows,
    files: task.files.length,
    bytes: task.bytes,
  });
  if (result !== undefined) Promise.resolve(result).catch((error) => rejections.set(task, { error }));
}

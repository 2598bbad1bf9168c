import type { Job } from '../commit/job.ts';
import type { BatchSource } from '../schema/source.ts';
import type { Blueprint } from '../write/blueprint.ts';
import { DeadLetters } from '../write/dead-letters.ts';
import { Task } from '../write/task.ts';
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

export function report(options: WriteOptions, phase: Progress['phase'], { rows, files, bytes }: Task): void {
  options.onProgress?.({ phase, rows, files: files.length, bytes });
}

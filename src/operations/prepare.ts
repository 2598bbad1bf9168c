import { quote, quoteAll } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { newJobId } from '../table/file-names.ts';
import type { BaseVersion, Job, Preflight, Proposal } from '../table/hive/job.ts';
import type { Definition } from '../table/metadata.ts';
import { type Blueprint, blueprintAfresh, blueprintBeside } from '../writer/blueprint.ts';
import type { StagedPart } from '../writer/part-file.ts';
import { hasSameFiles, reconcile } from '../writer/reconcile.ts';
import { replacementFor } from '../writer/replacement.ts';
import { adopt } from './adopt.ts';
import { sumOf } from './result.ts';
import type { Target } from './target.ts';
import { type JobOptions, modeOf, replacesData, type WriteOptions } from './write-options.ts';

export function newJob(root: Location, target: Target, options: WriteOptions, startedAt: number): Job {
  const { idempotencyKey, allowEmpty, dryRun, signal } = options;
  const { takeoverAfter } = target;
  return {
    root,
    id: newJobId(),
    startedAt,
    mode: modeOf(options),
    takeoverAfter,
    idempotencyKey,
    allowEmpty,
    dryRun,
    signal,
  };
}

/** The version at which a job that replaces data begins. Call it before anything is awaited. */
export async function baseOf(target: Target, options: JobOptions): Promise<BaseVersion | undefined> {
  if (!replacesData(options)) return undefined;
  const { version, dataset } = await target.readBaseVersion();
  return { version: options.ifUnchangedSince ?? version, dataset };
}

/** Settles what a job's files will be like, from its options and the dataset that is there. */
export async function blueprintFor(
  target: Target,
  job: Job,
  found: Preflight,
  options: JobOptions,
): Promise<Blueprint> {
  const overwrites = job.mode === 'overwrite';
  const needsNothing = overwrites && target.format !== undefined && target.partitionBy !== undefined;
  const existing =
    found.definition ?? (found.foreign && !needsNothing ? await adopt(target, job) : undefined);

  const blueprint =
    existing && !overwrites
      ? blueprintBeside(target, existing, job.root.url, options.mergeSchema ?? false)
      : blueprintAfresh(target, existing);
  checkPartitionModes(blueprint, options);
  return blueprint;
}

function checkPartitionModes({ partitions }: Blueprint, { mode, replaceWhere }: JobOptions): void {
  const names = partitions.map(({ name }) => name);
  if (names.length === 0 && (replaceWhere || mode === 'overwritePartitions')) {
    const what = replaceWhere ? 'replaceWhere' : "The mode 'overwritePartitions'";
    throw invalidOption(
      `${what} needs a partitioned dataset. Set partitionBy, or use the mode 'overwrite', which deletes all the old rows.`,
    );
  }

  const stranger = Object.keys(replaceWhere ?? {}).find((name) => !names.includes(name));
  if (stranger !== undefined) {
    throw invalidOption(
      `replaceWhere: there is no partition column ${quote(stranger)}. Use one of ${quoteAll(names)}.`,
    );
  }
}

/** What a job whose files are all staged asks the commit to do. */
export function propose(
  job: Job,
  own: Definition,
  files: readonly StagedPart[],
  options: JobOptions,
): Proposal {
  return {
    files,
    rows: sumOf(files, (file) => file.rows),
    replaces: replacementFor(job, own, files, options.replaceWhere),
    define(stored) {
      if (job.mode !== 'overwrite') return reconcile(own, stored, job.root.url, options.mergeSchema ?? false);
      // Emptying a dataset says nothing new about its columns, so they stay, unless its files are to change.
      return own.columns.length === 0 && stored && hasSameFiles(own, stored) ? stored : own;
    },
  };
}

// Merges a compaction's files, and commits those that no other job has replaced meanwhile.
//
// A merged file is of no use once one of its inputs has been replaced. The other inputs are then merged again, while the
// other merged files are kept. The inputs that are replaced first are usually a few that change all the time, so the second
// round merges the rest whole. Later rounds merge them in parts, so that the next change spoils only one part.

import { isDeepStrictEqual } from 'node:util';
import { bestEffort } from '../core/async.ts';
import { quote } from '../core/error.ts';
import type { DataFile } from '../files/scan-plan.ts';
import type { Where } from '../filter/where.ts';
import type { TableMetadata } from '../table/metadata/metadata.ts';
import type { Snapshot } from '../table/snapshot.ts';
import type { StagedDataFile } from '../table/transaction.ts';
import type { WriteLimits } from '../writer/file-set.ts';
import type { Job, WriteResult } from './job.ts';
import { rewriteGroups } from './rewrite.ts';

/** No file is copied more often than this. After the last round, a job commits what still stands. */
const MAX_ROUNDS = 4;

/** A group is split into this many parts for each file that it lost in one round. */
const PARTS_PER_LOSS = 4;

export interface Merge {
  /** The version that the groups are of, and the condition that chose its files. */
  readonly snapshot: Snapshot;
  readonly where: Where;
  readonly metadata: TableMetadata;
  readonly limits: WriteLimits;
  readonly groups: readonly DataFile[][];
  /** The groups among these files that are still worth merging. */
  regroup(files: readonly DataFile[]): DataFile[][];
  readonly warnings: readonly string[];
}

/** Staged files, and the stored ones whose rows they hold. */
interface MergedGroup {
  readonly inputs: readonly DataFile[];
  readonly staged: readonly StagedDataFile[];
}

export function mergeAndCommit(job: Job, merge: Merge): Promise<WriteResult> {
  const { snapshot, where, metadata, limits, groups, regroup } = merge;
  /** The files that are still as the job read them. */
  const live = new Set(groups.flat());
  /** The files that were gone when they were opened, with the error for each. */
  const missing = new Map<DataFile, Error>();
  const isLive = (file: DataFile): boolean => live.has(file);

  let { version } = snapshot;
  let waiting = groups;
  let merged: MergedGroup[] = [];
  let rounds = 0;
  let lastTask = 0;

  async function mergeWaiting(): Promise<void> {
    const fileGroups = waiting.map((files) => {
      const [{ partition, bucket }] = files;
      const task = rounds === 0 ? 0 : ++lastTask;
      return { destination: { partition, bucket, task, replaces: files[0] }, files };
    });
    const onMissing = (file: DataFile, error: Error): void => void missing.set(file, error);
    const staged = await rewriteGroups(job, snapshot, metadata, fileGroups, limits, { onMissing });

    merged = merged.concat(waiting.map((inputs, index) => ({ inputs, staged: staged[index] })));
    waiting = [];
    rounds++;
  }

  async function findReplaced(): Promise<void> {
    const latest = await job.snapshot(where);
    const byPath = new Map(latest.files.map((file) => [file.path, file]));
    version = latest.version;
    for (const file of live) {
      if (!isDeepStrictEqual(byPath.get(file.path), file)) live.delete(file);
      // The table still lists this file although it is gone, and a commit would hide that loss.
      else if (missing.has(file)) throw missing.get(file);
    }
  }

  async function catchUp(): Promise<void> {
    await findReplaced();
    const outdated = merged.filter(({ inputs }) => !inputs.every(isLive));
    merged = merged.filter(({ inputs }) => inputs.every(isLive));
    await bestEffort(job.transaction.staging.discard(outdated.flatMap(({ staged }) => staged)));
    if (rounds === MAX_ROUNDS) return;

    waiting = outdated.flatMap(({ inputs }) => {
      const left = inputs.filter(isLive);
      const parts = rounds === 1 ? 1 : PARTS_PER_LOSS * (inputs.length - left.length);
      return inParts(left, parts).flatMap(regroup);
    });
  }

  async function attempt(): Promise<WriteResult> {
    while (waiting.length > 0) {
      await mergeWaiting();
      // A first round seldom meets another job, so it is left to the commit to find out.
      if (missing.size > 0 || rounds > 1) await job.run(catchUp);
    }

    const files = merged.flatMap(({ inputs }) => inputs);
    const warnings = [...merge.warnings, ...reportLeftOut(groups.flat(), files, isLive)];
    if (files.length > 0) {
      const add = merged.flatMap(({ staged }) => staged);
      return job.commit({ add, metadata, remove: { files } }, { warnings });
    }
    await job.abort();
    return job.skipped('nothing-to-do', version, { warnings });
  }

  return job.outlastConflicts(catchUp, attempt);
}

/** Up to `count` runs of neighbouring files, which are long enough to be merged. */
function inParts(files: readonly DataFile[], count: number): DataFile[][] {
  const size = Math.max(2, Math.ceil(files.length / count));
  return Array.from({ length: Math.ceil(files.length / size) }, (_, part) =>
    files.slice(part * size, (part + 1) * size),
  );
}

function reportLeftOut(
  planned: readonly DataFile[],
  merged: readonly DataFile[],
  isLive: (file: DataFile) => boolean,
): string[] {
  const replaced = planned.find((file) => !isLive(file));
  if (!replaced) return [];
  return [
    `${planned.length - merged.length} of ${planned.length} files were not merged, since other jobs changed some ` +
      `meanwhile, such as ${quote(replaced.path)}. The next compaction takes those that still need it.`,
  ];
}

import { describePosition } from '../batch/batch.ts';
import { ignore } from '../core/async.ts';
import { LakesinkError } from '../core/error.ts';
import { BOOLEAN, checkOptions, OBJECT, type Rules, SIGNAL } from '../core/options.ts';
import { parentOf } from '../core/path.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import { scanPartitions } from '../scan/scan-files.ts';
import { STRING } from '../schema/types.ts';
import { abandon, commit } from '../table/hive/commit.ts';
import type { DataFile } from '../table/hive/data-files.ts';
import type { Job } from '../table/hive/job.ts';
import { settlePending } from '../table/hive/preflight.ts';
import { findDefinition, takeSnapshot } from '../table/hive/snapshot.ts';
import type { Definition } from '../table/metadata.ts';
import { loadEncoder } from '../workers/encoder.ts';
import { FileSet } from '../writer/file-set.ts';
import { TOO_LARGE } from '../writer/intake.ts';
import { adopt } from './adopt.ts';
import { bucketOf, planCompaction } from './compact-plan.ts';
import { newJob } from './prepare.ts';
import { resultOf, skipped, sumOf, type WriteResult } from './result.ts';
import type { Target } from './target.ts';
import { LIMIT_RULES, type LimitOptions, limitsOf, type WriteOptions } from './write-options.ts';

/** The options of `compact`. */
export interface CompactOptions
  extends Pick<LimitOptions, 'maxFileSize' | 'maxMemory'>,
    Pick<WriteOptions, 'dryRun' | 'signal'> {
  /** Conditions on partition columns. By default, every partition. */
  where?: Where;
}

const RULES: Rules<CompactOptions> = {
  where: OBJECT,
  maxFileSize: LIMIT_RULES.maxFileSize,
  maxMemory: LIMIT_RULES.maxMemory,
  dryRun: BOOLEAN,
  signal: SIGNAL,
};

export async function compact(target: Target, options: CompactOptions): Promise<WriteResult> {
  checkOptions('compact()', options, RULES);
  const startedAt = performance.now();
  const { where = {}, signal } = options;
  const limits = limitsOf(options);
  const folder = await target.locate();

  const described =
    (await findDefinition(folder)) ?? (await adopt(target, { mode: 'compact', root: folder, signal }));
  const snapshot = await takeSnapshot(folder, {
    filter: (stored = described) => stored && compileWhere(where, [], stored.partitions, 'where').branches,
    signal,
  });
  if (!snapshot.exists)
    throw new LakesinkError('NOT_FOUND', `There is no dataset at ${folder.url} to compact.`);

  const definition = snapshot.definition ?? described;
  const { groups, warnings } = definition
    ? planCompaction(target, snapshot, definition, limits.maxFileSize)
    : { groups: [], warnings: [] };
  // Files with no rows may be merged into none.
  const job: Job = {
    ...newJob(snapshot.root, target, options, startedAt),
    mode: 'compact',
    allowEmpty: true,
  };
  if (!definition || groups.length === 0) {
    // This may be the rerun of a compaction that died after its commit point.
    await settlePending(job);
    return { ...skipped(job, 'nothing-to-do', snapshot.version), warnings };
  }

  const files = new FileSet(job, definition.format, limits);
  try {
    await rewrite(job, asCopied(definition), groups, files);
  } catch (error) {
    await files.abort();
    await abandon(job).catch(ignore);
    throw error;
  }

  const outcome = await commit(job, {
    files: files.staged,
    rows: sumOf(files.staged, (file) => file.rows),
    replaces: { kind: 'files', paths: groups.flat().map((file) => file.path) },
    define: (stored) => stored ?? definition,
  });
  return resultOf(job, { ...outcome, warnings: [...warnings, ...outcome.warnings] }, files.staged);
}

/** CSV fields are copied as text, so that another tool's `1.10` stays `1.10`. But as text, `-1` is a formula. */
function asCopied(definition: Definition): Definition {
  const { format, columns } = definition;
  if (format.name !== 'csv' || format.csv.escapeFormulas) return definition;
  return { ...definition, columns: columns.map(({ name }) => ({ name, type: STRING })) };
}

async function rewrite(
  job: Job,
  definition: Definition,
  groups: readonly DataFile[][],
  files: FileSet,
): Promise<void> {
  const encoder = await loadEncoder({ schema: definition.columns, format: definition.format });
  // Some engines repeat the partition columns in their files.
  const demand = { columns: definition.columns, mayDrop: definition.partitions, signal: job.signal };

  for (const group of groups) {
    const output = files.addOutput({ folder: parentOf(group[0].path), task: 0, bucket: bucketOf(group[0]) });
    for await (const batch of scanPartitions(job.root, definition, [], group, demand)) {
      await files.add(encoder, batch, new Int32Array(batch.length).fill(output), (row) => {
        throw new LakesinkError(
          TOO_LARGE.code,
          `In ${describePosition(batch.positionOf(row))}: ${TOO_LARGE.reason}`,
        );
      });
    }
    if (files.hasOverflowed) await files.flush();
  }
  await files.flush();
}

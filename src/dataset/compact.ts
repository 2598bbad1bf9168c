import { abandon, commit } from '../commit/commit.ts';
import type { Job } from '../commit/job.ts';
import { settlePending } from '../commit/preflight.ts';
import { findDefinition, takeSnapshot } from '../commit/snapshot.ts';
import { ignore } from '../core/abort.ts';
import { LakesinkError } from '../core/error.ts';
import { BOOLEAN, checkOptions, OBJECT, type Rules, SIGNAL } from '../core/options.ts';
import { nameOf, parentOf } from '../core/path.ts';
import { loadFormat } from '../formats/index.ts';
import type { Definition } from '../layout/definition.ts';
import { parsePartName } from '../layout/file-name.ts';
import { compileWhere, type Where } from '../layout/where.ts';
import type { DataFile } from '../listing/data-files.ts';
import { describeDataset } from '../read/describe.ts';
import { scanPartitions } from '../read/scan-files.ts';
import { describePosition } from '../schema/batch.ts';
import { FileSet, TOO_LARGE } from '../write/file-set.ts';
import { branchKey } from '../write/replacement.ts';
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

/** A file above this share of `maxFileSize` is not worth rewriting. */
const SMALL = 0.75;

export async function compact(target: Target, options: CompactOptions): Promise<WriteResult> {
  checkOptions('compact()', options, RULES);
  const { where = {}, signal } = options;
  const limits = limitsOf(options);
  const folder = await target.locate();

  const described = (await findDefinition(folder)) ?? (await describeDataset(target, signal)).definition;
  const snapshot = await takeSnapshot(folder, {
    filter: (stored = described) => stored && compileWhere(where, [], stored.partitions, 'where').branches,
    signal,
  });
  if (!snapshot.exists)
    throw new LakesinkError('NOT_FOUND', `There is no dataset at ${folder.url} to compact.`);

  const definition = snapshot.definition ?? described;
  const groups = definition ? smallFilesByOutput(definition, snapshot.files, limits.maxFileSize) : [];
  // Files with no rows may be merged into none.
  const job: Job = { ...newJob(snapshot.root, target, options), mode: 'compact', allowEmpty: true };
  if (!definition || groups.length === 0) {
    // This may be the rerun of a compaction that died after its commit point.
    await settlePending(job);
    return skipped();
  }

  const files = new FileSet(job, definition.format, limits);
  try {
    await rewrite(job, definition, groups, files);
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
  return resultOf(job.root, outcome, files.staged);
}

function bucketOf({ path }: DataFile): number | undefined {
  return parsePartName(nameOf(path))?.bucket;
}

/** The small files that share a partition and a bucket with another. */
function smallFilesByOutput(
  definition: Definition,
  files: readonly DataFile[],
  maxFileSize: number,
): DataFile[][] {
  const groups = new Map<string, DataFile[]>();
  for (const file of files.filter(({ size }) => size < maxFileSize * SMALL)) {
    const key = `${bucketOf(file)} ${branchKey(definition, file.folders)}`;
    const group = groups.get(key) ?? [];
    group.push(file);
    groups.set(key, group);
  }
  return [...groups.values()].filter((group) => group.length > 1);
}

async function rewrite(
  job: Job,
  definition: Definition,
  groups: readonly DataFile[][],
  files: FileSet,
): Promise<void> {
  const format = await loadFormat(definition.format.name);
  const encoder = format.encoder(definition.columns, definition.format);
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

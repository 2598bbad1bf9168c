import type { Batch } from '../batch/batch.ts';
import { rowError } from '../batch/source.ts';
import { LakesinkError, quote } from '../core/error.ts';
import { BOOLEAN, type Rules, SIGNAL } from '../core/options.ts';
import { phase } from '../core/telemetry.ts';
import { MAX_BYTES_AHEAD } from '../files/read-ahead.ts';
import type { DataFile, ScanTask, ScanTasks } from '../files/scan-plan.ts';
import type { StoredGroup } from '../formats/format.ts';
import { partitionKey } from '../partition/values.ts';
import { type CopyTarget, type FileCopy, readOrCopy, type UnfilteredBatch } from '../scan/copy-files.ts';
import { type FileBatch, FileScan, type Projection, type ReadSettings } from '../scan/scan-files.ts';
import { STRING } from '../schema/types.ts';
import { COMMIT_RULES } from '../table/history.ts';
import type { TableMetadata, TableSpec } from '../table/metadata/metadata.ts';
import type { TableRef } from '../table/open.ts';
import type { StagedDataFile } from '../table/transaction.ts';
import { NO_OUTPUT, TOO_LARGE } from '../writer/encoding-queue.ts';
import type { Destination, FileEncoding, WriteLimits } from '../writer/file-set.ts';
import { loadFileEncoding } from '../writer/file-set.ts';
import { fileSetFor } from '../writer/sorted-file-set.ts';
import type { RoutedBatch } from '../writer/spilled-batches.ts';
import type { Job } from './job.ts';
import { LIMIT_RULES, type LimitOptions, type WriteOptions } from './options.ts';

/** The options of every job that rewrites files. */
export interface RewriteOptions
  extends Pick<LimitOptions, 'maxFileSize' | 'maxMemory'>,
    Pick<WriteOptions, 'userMetadata' | 'dryRun' | 'signal'> {}

export const REWRITE_RULES: Rules<RewriteOptions> = {
  maxFileSize: LIMIT_RULES.maxFileSize,
  maxMemory: LIMIT_RULES.maxMemory,
  ...COMMIT_RULES,
  dryRun: BOOLEAN,
  signal: SIGNAL,
};

/** A row group is large enough to be copied if it has this many bytes before compression, or this many rows. */
const MIN_COPIED_BYTES = 2 * 1024 * 1024;
const MIN_COPIED_ROWS = 50_000;

type Placement = Pick<DataFile, 'partition' | 'bucket'>;

/** Files of one partition and bucket, whose rows are written together. */
export interface FileGroup {
  readonly destination: Destination;
  readonly files: readonly DataFile[];
}

interface RewriteSettings extends Pick<ReadSettings, 'onMissing'> {
  /** The metadata by which the old files are read, if it differs from that of the new ones. */
  readonly from?: TableMetadata;
  /** The new name of each column of `from` that has one. */
  readonly renamed?: ReadonlyMap<string, string>;
  /** The columns that get Bloom filters, besides those that have them in an old file that we wrote. */
  readonly bloomFilters?: Iterable<string>;
  /** Makes the rows to write of each batch, which come in order. Their columns are those of `asCopied(metadata)`. */
  readonly transform?: (batch: FileBatch) => Batch | Promise<Batch>;
  /**
   * Rows to add, which have the columns of the metadata. Their outputs are indexes of groups. As far as memory allows,
   * they share a file with their group's copied rows.
   */
  readonly newRows?: AsyncIterable<RoutedBatch>;
}

/** Stages the rows of these files as new files. Those that share a partition and a bucket are merged. */
export async function rewriteFiles(
  job: Job,
  tasks: ScanTasks,
  metadata: TableMetadata,
  oldFiles: readonly DataFile[],
  limits: WriteLimits,
  /** `task` is the number in the new files' names. Each call of one job needs its own. */
  { task = 0, ...settings }: RewriteSettings & { readonly task?: number } = {},
): Promise<readonly StagedDataFile[]> {
  const groups = groupByOutput(settings.from ?? metadata, oldFiles).map((files) => {
    const [{ partition, bucket }] = files;
    return { destination: { partition, bucket, task, replaces: files[0] }, files };
  });
  return (await rewriteGroups(job, tasks, metadata, groups, limits, settings)).flat();
}

/** Stages the rows of each group as new files, and gives those by group. No two destinations may be the same. */
export function rewriteGroups(
  job: Job,
  tasks: ScanTasks,
  metadata: TableMetadata,
  groups: readonly FileGroup[],
  limits: WriteLimits,
  { from = metadata, renamed, bloomFilters = [], transform, newRows, onMissing }: RewriteSettings = {},
): Promise<(readonly StagedDataFile[])[]> {
  const { signal } = job.intent;
  const files = job.track(fileSetFor(metadata, job.transaction.staging, limits, signal));
  const outputOf = new Map(groups.flatMap((group, output) => group.files.map((file) => [file, output])));
  const oldFiles = [...outputOf.keys()];

  function add(encoding: FileEncoding, batch: Batch, rowOutputs: Int32Array): Promise<void> {
    job.noteProgress();
    return files.add(encoding, batch, rowOutputs, (row) => {
      throw rowError(TOO_LARGE, batch.positionOf(row));
    });
  }

  async function addNewRows(batches: AsyncIterable<RoutedBatch>): Promise<void> {
    let encoding: FileEncoding | undefined;
    for await (const batch of batches) {
      encoding ??= await loadFileEncoding(metadata);
      await add(encoding, batch, batch.outputs);
    }
  }

  async function copyGroups(): Promise<void> {
    const source = asCopied(from);
    const encoding = { ...(await loadFileEncoding(asCopied(metadata))), metadata };
    const projection = { columns: source.columns, mayDrop: droppableColumns(tasks, source), signal };
    const scan = new FileScan(tasks, source, [], projection);

    const target: CopyTarget = {
      schema: metadata.columns,
      format: metadata.format,
      takes: (group) => isWorthCopying(group, limits) && group.suits(target, files.bloomFilters),
    };

    async function* readTask(task: ScanTask): AsyncIterable<FileBatch | UnfilteredBatch | FileCopy> {
      const layout = await scan.layoutOf(task);
      for (const column of layout?.bloomFilters ?? []) files.bloomFilters.add(renamed?.get(column) ?? column);
      // The rows of a sorted table must all pass through the sort.
      if (!layout || transform || metadata.sortBy) return yield* scan.readTask(task);
      yield* readOrCopy(scan, task, layout.groups, target);
    }

    const unwritten: number[] = [];
    const bytesAhead = Math.min(MAX_BYTES_AHEAD, limits.maxMemory / 6);
    for await (const read of scan.readEach(oldFiles, readTask, { bytesAhead, onMissing })) {
      const output = outputOf.get(read.file) as number;
      if (output !== unwritten.at(-1)) {
        // Writing out every waiting row frees the spill file. The cost is that the new rows of later groups then
        // do not share a file with their copied rows.
        if (files.hasOverflowed) await files.flush();
        if (await files.finishIfLarge(unwritten)) unwritten.length = 0;
        unwritten.push(output);
      }

      if ('copy' in read) {
        job.noteProgress();
        await files.copy(encoding, output, read.copy);
      } else {
        const batch = transform ? await transform(read) : read;
        const outputs = new Int32Array(batch.length).fill(output);
        if ('deletedRows' in read) for (const row of read.deletedRows) outputs[row] = NO_OUTPUT;
        if (batch.length > 0) await add(encoding, batch, outputs);
      }
    }
  }

  async function rewrite(): Promise<(readonly StagedDataFile[])[]> {
    if (oldFiles.length > 0) job.transaction.checkRewrite(oldFiles);
    for (const { destination } of groups) files.addOutput(destination);
    for (const column of bloomFilters) files.bloomFilters.add(column);
    if (newRows) await addNewRows(newRows);
    if (oldFiles.length > 0) await copyGroups();
    await files.close();
    // From here on the transaction discards the files after a failure, so a long job need not keep the set's buffers.
    job.release(files);
    return groups.map((_, output) => files.stagedFor(output));
  }

  return job.run(() => phase('rewrite', rewrite));
}

/**
 * A small row group is encoded again, so that it merges with its neighbours. So is one that takes much of the memory, or
 * so much of a file that files would end well short of their limit.
 */
function isWorthCopying({ rowCount, size, uncompressedSize }: StoredGroup, limits: WriteLimits): boolean {
  const isLarge = uncompressedSize >= MIN_COPIED_BYTES || rowCount >= MIN_COPIED_ROWS;
  const fitsFile = size <= limits.maxFileSize / 8 && rowCount <= limits.maxRecordsPerFile / 8;
  return isLarge && fitsFile && size <= limits.maxMemory / 4;
}

/**
 * The columns that a rewrite may drop from a file although the schema lacks them, or nothing if it may drop any. Some
 * engines repeat the partition columns in their files. Unless the schema is binding, any other column may be data.
 */
export function droppableColumns(
  { matching }: ScanTasks,
  { partitions }: TableMetadata,
): Projection['mayDrop'] {
  return matching.isSchemaBinding ? undefined : partitions;
}

/** The files of each partition and bucket. */
export function groupByOutput(metadata: TableMetadata, files: readonly DataFile[]): DataFile[][] {
  const groups = new Map<string, DataFile[]>();
  for (const file of files) {
    const key = outputKey(metadata, file);
    const group = groups.get(key) ?? [];
    group.push(file);
    groups.set(key, group);
  }
  return [...groups.values()];
}

export function outputKey({ partitions }: TableMetadata, { partition, bucket }: Placement): string {
  return `${bucket} ${partitionKey(partitions, partition)}`;
}

/**
 * A column whose type a rewrite of this file could change, if it has one. CSV is copied as text, and a binding schema
 * states the types of its files. Other files are written anew in our types, which may not be what their writer meant.
 */
export function columnAtRisk(
  { types }: TableSpec,
  { matching }: ScanTasks,
  metadata: TableMetadata,
  file: DataFile,
): string | undefined {
  if (matching.isSchemaBinding || file.writer === 'lakesink' || metadata.format.name === 'csv')
    return undefined;
  return metadata.columns.find(({ name }) => !types.has(name))?.name;
}

/** Throws if rewriting one of these files could change a type. A compaction leaves such a file out instead. */
export function checkMayRewrite(
  { url, spec }: TableRef,
  tasks: ScanTasks,
  metadata: TableMetadata,
  files: readonly DataFile[],
): void {
  for (const file of files) {
    const column = columnAtRisk(spec, tasks, metadata, file);
    if (column === undefined) continue;
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `Another tool wrote ${quote(file.path)} in ${url}, and rewriting it could change its types. Nothing was ` +
        `changed. Declare every column in schema, such as ${quote(column)}.`,
      { file: `${url}/${file.path}`, column, option: 'schema' },
    );
  }
}

/**
 * CSV fields are copied as text, so that another tool's `1.10` stays `1.10`. That cannot be done with `escapeFormulas`,
 * under which the text `-1` would get an apostrophe.
 */
export function asCopied(metadata: TableMetadata): TableMetadata {
  const { format, columns } = metadata;
  if (format.name !== 'csv' || format.csv.escapeFormulas) return metadata;
  return { ...metadata, columns: columns.map(({ name }) => ({ name, type: STRING })) };
}

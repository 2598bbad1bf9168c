import { types } from 'node:util';
import { type Rows, rowSource } from '../batch/row-source.ts';
import { validatorOf } from '../batch/validate.ts';
import { quote } from '../core/error.ts';
import {
  BOOLEAN,
  checkOptions,
  invalidOption,
  OBJECT,
  type Rules,
  SIGNAL,
  TEXT,
  wholeNumber,
} from '../core/options.ts';
import type { Where } from '../filter/where.ts';
import { type AlterOptions, alter } from '../operations/alter.ts';
import { type CompactOptions, compact } from '../operations/compact.ts';
import type { DeleteOptions } from '../operations/delete.ts';
import { deleteRows } from '../operations/delete.ts';
import {
  abortJob,
  type BeginJobOptions,
  beginJob,
  commitJob,
  type JobTicket,
  type TaskResult,
  writeTask,
} from '../operations/distributed.ts';
import type { WriteResult } from '../operations/job.ts';
import type { NewFilesOptions } from '../operations/new-files.ts';
import { loadNewFiles } from '../operations/new-files.ts';
import type { TaskOptions, WriteOptions } from '../operations/options.ts';
import { listPartitions, type Partition } from '../scan/partitions.ts';
import { tableSource } from '../scan/scan-table.ts';
import { LONG } from '../schema/types.ts';
import { toValue } from '../schema/value.ts';
import type { OpenRows } from '../streaming/offsets.ts';
import { Sink, type SinkOptions } from '../streaming/sink.ts';
import { write } from '../streaming/write.ts';
import { Writer } from '../streaming/writer.ts';
import type { SchemaChanges } from '../table/alteration.ts';
import { openTable, type TableRef } from '../table/open.ts';
import type { HistoryEntry, RepairOptions, RepairReport } from '../table/table.ts';
import type {
  ConvertOptions,
  ConvertResult,
  RestoreOptions,
  RestoreResult,
  VacuumOptions,
  VacuumResult,
} from '../table/upkeep.ts';
import { type DatasetOptions, tableRef } from './dataset-options.ts';
import { DataFrame, frameOf, sourceOf } from './frame/data-frame.ts';
import { type SqlEngine, sqlFor } from './sql/index.ts';

/** What a job can write: an iterable, async iterable or stream of rows or of arrays of rows, or a `DataFrame`. */
export type Source<Row = object> = Rows<Row> | DataFrame<Row>;

/** The options of `read`. */
export interface ReadOptions {
  /** Conditions on partition columns choose the folders to list; others filter rows. */
  where?: Where;
  /** The columns to read, in this order. By default all, with partition columns last. */
  columns?: readonly string[];
  /** Adds a column of this name, with each row's file relative to the URL. */
  fileColumn?: string;
  /** Stop after this many rows. */
  limit?: number;
  /** For a Delta table: the version to read, or a time, which stands for the version that was then the newest. */
  asOf?: number | Date;
  /** Read every `long` as a `bigint`, and not only those past 2^53. */
  bigint?: boolean;
}

/** A dataset's own row type, so that a misspelt column does not compile; or if it names none, the source's. */
type Written<Row, Given> = [keyof Row] extends [never] ? Given : Row;

const VERSION_OR_TIME = {
  expected: "a version's number or a Date",
  accepts: (value: unknown): boolean =>
    types.isDate(value) ? !Number.isNaN(value.getTime()) : wholeNumber(0).accepts(value),
};

const READ_RULES: Rules<ReadOptions> = {
  where: OBJECT,
  columns: { expected: 'a list of column names', accepts: Array.isArray },
  fileColumn: TEXT,
  limit: wholeNumber(0),
  asOf: VERSION_OR_TIME,
  bigint: BOOLEAN,
};

const REPAIR_RULES: Rules<RepairOptions> = {
  olderThan: wholeNumber(0),
  forgetKeysOlderThan: wholeNumber(0),
  signal: SIGNAL,
};

const DRY_RUN_RULES: Rules<RestoreOptions & ConvertOptions> = { dryRun: BOOLEAN, signal: SIGNAL };

const VACUUM_RULES: Rules<VacuumOptions> = { olderThan: wholeNumber(0), force: BOOLEAN, ...DRY_RUN_RULES };

/** A folder of data files, or one file to read. `Row` types what is written. */
export class Dataset<Row extends object = object> {
  /** Where it is, with no secret and no final slash. */
  readonly url: string;
  readonly #ref: TableRef;

  /** @internal */
  constructor(ref: TableRef) {
    this.url = ref.url;
    this.#ref = ref;
  }

  /**
   * Writes a source as one atomic job. It is read with backpressure, and only a file may be read twice. If this
   * resolves, every row is in, once. If it rejects, nothing changed, unless the code is `COMMIT_UNKNOWN`.
   */
  write<Given extends object = Row>(
    source: Source<Written<Row, Given>>,
    options: WriteOptions<Written<Row, Given>> & NewFilesOptions = {},
  ): Promise<WriteResult> {
    if (options?.newFilesOnly || options?.changedFiles !== undefined) {
      const feed = source instanceof DataFrame ? DataFrame.feedOf(source) : undefined;
      return loadNewFiles(this.#ref, feed, options as WriteOptions, (frame, watch, loading) =>
        write(this.#ref, (...steps) => watch(rowsOf(frame)(...steps)), loading),
      );
    }
    return write(this.#ref, rowsOf(source), options as WriteOptions, Array.isArray(source));
  }

  /** The same job as `write`, for rows that are pushed. */
  writer(options: WriteOptions<Row> = {}): Writer<Row> {
    return new Writer(this.#ref, options as WriteOptions);
  }

  /** A `Writable` for endless input, which appends or upserts, and commits by rows, size or time. */
  sink(options: SinkOptions<Row> = {}): Sink {
    return new Sink(this.#ref, options as SinkOptions);
  }

  /** The rows of exactly one committed version, read lazily. `Out` types them. */
  read<Out = Record<string, unknown>>(options: ReadOptions = {}): DataFrame<Out> {
    checkOptions('read()', options, READ_RULES);
    const { bigint, ...selection } = options;
    return frameOf(tableSource(this.#ref, selection), { bigint });
  }

  /** The values, files and bytes of each partition that matches. */
  partitions(where?: Where): Promise<Partition[]> {
    return listPartitions(this.#ref, where);
  }

  /** A number that rises with each commit, for `ifUnchangedSince`. Before the first it is 0, or in Delta -1. */
  async version(): Promise<number> {
    return (await (await openTable(this.#ref)).state()).version;
  }

  /** The last 100 jobs, newest first. In a Delta table, those of other engines too. */
  async history(): Promise<HistoryEntry[]> {
    return (await openTable(this.#ref)).history();
  }

  /** The last committed offset of each stream: a `number`, or past 2^53 a `bigint`. */
  async offsets(): Promise<Record<string, number | bigint>> {
    const { offsets } = await (await openTable(this.#ref)).state();
    return Object.fromEntries(
      Array.from(offsets, ([stream, offset]) => [stream, toValue(LONG, offset) as number | bigint]),
    );
  }

  /** Removes the rows that `read({ where })` would give, in one atomic job. It is safe beside writers and readers. */
  delete(where: Where, options: DeleteOptions = {}): Promise<WriteResult> {
    return deleteRows(this.#ref, where, options);
  }

  /**
   * Adds, renames and drops columns, and changes their types, in one atomic job. Every value converts exactly, or
   * nothing changes.
   *
   * @example await orders.alter({ rename: { qty: 'quantity' }, types: { price: 'decimal(18,2)' } });
   */
  alter(changes: SchemaChanges, options: AlterOptions = {}): Promise<WriteResult> {
    return alter(this.#ref, changes, options);
  }

  /** Merges the small files of each partition, in one atomic job. It is safe beside writers and readers. */
  compact(options: CompactOptions = {}): Promise<WriteResult> {
    return compact(this.#ref, options);
  }

  /** Finishes or rolls back a job whose writer died, and sweeps leftovers. It is safe beside writers and readers. */
  async repair(options: RepairOptions = {}): Promise<RepairReport> {
    checkOptions('repair()', options, REPAIR_RULES);
    return (await openTable(this.#ref)).repair(options);
  }

  /** For a Delta table: deletes the files and log entries that have passed their retention, for good. */
  async vacuum(options: VacuumOptions = {}): Promise<VacuumResult> {
    checkOptions('vacuum()', options, VACUUM_RULES);
    return (await openTable(this.#ref)).vacuum(options);
  }

  /**
   * For a Delta table: a new commit that brings back the rows, schema, offsets, idempotency keys and loaded files of an earlier
   * version. A `Date` stands for the version that was then the newest.
   */
  async restore(version: number | Date, options: RestoreOptions = {}): Promise<RestoreResult> {
    if (!VERSION_OR_TIME.accepts(version))
      throw invalidOption(`restore() takes ${VERSION_OR_TIME.expected}, and was given ${quote(version)}.`);
    checkOptions('restore()', options, DRY_RUN_RULES);
    return (await openTable(this.#ref)).restore(version, options);
  }

  /**
   * Makes a Delta table of a Hive folder of Parquet files, in place, with its offsets, idempotency keys and loaded files. It copies
   * no data, and cannot be undone. If it is interrupted, call it again.
   */
  async convertToDelta(options: ConvertOptions = {}): Promise<ConvertResult> {
    checkOptions('convertToDelta()', options, DRY_RUN_RULES);
    const { convertToDelta } = await import('../operations/convert.ts');
    return convertToDelta(this.#ref, options);
  }

  /** The statement that reads this dataset right in another engine, with its types and CSV options. */
  sql(engine: SqlEngine): Promise<string> {
    return sqlFor(engine, this.#ref);
  }

  /** Begins one commit that many machines write. It needs a full schema, declared or stored, and stores nothing. */
  beginJob(options: BeginJobOptions): Promise<JobTicket> {
    return beginJob(this.#ref, options);
  }

  /** Stages one task's rows. A task may be run again: only the attempt whose result is committed counts. */
  async writeTask(
    job: JobTicket,
    index: number,
    source: Source<Row>,
    options: TaskOptions = {},
  ): Promise<TaskResult> {
    return writeTask(this.#ref, job, index, rowsOf(source)(undefined, validatorOf(options ?? {})), options);
  }

  /** Publishes exactly one result for each task. A second call reports the first one's outcome. */
  commitJob(job: JobTicket, results: readonly TaskResult[]): Promise<WriteResult> {
    return commitJob(this.#ref, job, results);
  }

  /** Discards what the job's tasks staged. It never deletes published files. */
  abortJob(job: JobTicket): Promise<void> {
    return abortJob(this.#ref, job);
  }
}

/** An array is copied, since its owner may empty it before the job reads it. */
function rowsOf(source: Source): OpenRows {
  return (keep, validate) => {
    if (source instanceof DataFrame) return sourceOf(keep ? source.filter(keep) : source, validate);
    return rowSource(Array.isArray(source) ? source.slice() : source, { keep, validate });
  };
}

/**
 * Names a folder of data files, or one file to read. It does no I/O until it is used.
 *
 * @param url A local path, `s3://`, `abfss://`, `memory://` or a mount.
 * @example
 * await dataset('s3://lake/sales', { partitionBy: day('soldAt') }).write(rows, { mode: 'append' });
 */
export function dataset<Row extends object = object>(
  url: string,
  options: DatasetOptions<NoInfer<Row>> = {},
): Dataset<Row> {
  return new Dataset(tableRef(url, options as DatasetOptions));
}

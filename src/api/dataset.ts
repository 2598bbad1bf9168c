import { validatorOf } from '../batch/validate.ts';
import { quote } from '../core/error.ts';
import { checkOptions, invalidOption, parseOptions } from '../core/options.ts';
import { traced } from '../core/telemetry.ts';
import type { Checked, KnownColumn } from '../filter/column-types.ts';
import type { Where } from '../filter/where.ts';
import { describeFolder } from '../operations/adopt.ts';
import { type AlterOptions, alter } from '../operations/alter.ts';
import { type CompactOptions, compact } from '../operations/compact.ts';
import { type DeleteOptions, deleteRows } from '../operations/delete.ts';
import { type Description, describe, offsetsOf } from '../operations/describe.ts';
import type { BeginJobOptions, JobTicket, TaskResult } from '../operations/distributed.ts';
import { abortJob, beginJob, commitJob, writeTask } from '../operations/distributed.ts';
import type { IncrementalOptions } from '../operations/incremental/options.ts';
import type { WriteResult } from '../operations/job.ts';
import type { NewFilesOptions } from '../operations/load/new-files.ts';
import { type MaintainResult, maintain } from '../operations/maintain.ts';
import { type JobOptions, type TaskOptions, WRITE_RULES, type WriteOptions } from '../operations/options.ts';
import { repair } from '../operations/repair.ts';
import { writeRequest } from '../operations/request.ts';
import { traceJob, traceUpkeep } from '../operations/trace-job.ts';
import type { Assignments } from '../operations/update/set-columns.ts';
import { type UpdateOptions, updateRows } from '../operations/update/update.ts';
import { changeFeed } from '../scan/changes/change-feed.ts';
import { listPartitions, type Partition } from '../scan/partitions.ts';
import { tableSource } from '../scan/scan-table.ts';
import { LetterWriter } from '../streaming/letter-writer.ts';
import { Sink, type SinkOptions } from '../streaming/sink.ts';
import { Writer } from '../streaming/writer.ts';
import type { HistoryEntry, HistoryOptions } from '../table/history.ts';
import type { SchemaChanges } from '../table/metadata/alteration.ts';
import { openTable, type TableRef } from '../table/open.ts';
import type {
  ConvertOptions,
  ConvertResult,
  MaintainOptions,
  RepairOptions,
  RepairReport,
  RestoreOptions,
  RestoreResult,
  VacuumOptions,
  VacuumResult,
} from '../table/upkeep.ts';
import type { DeadLetterWriter, OpenDeadLetters } from '../writer/dead-letters.ts';
import {
  CHANGES_RULES,
  HISTORY_RULES,
  MAINTAIN_RULES,
  READ_RULES,
  REPAIR_RULES,
  UPKEEP_COMMIT_RULES,
  VACUUM_RULES,
  VERSION_OR_TIME,
} from './call-rules.ts';
import type {
  ChangeColumns,
  ChangedRow,
  ChangesOptions,
  ChangesOptionsFor,
  Compatible,
  Distributable,
  JobRow,
  KeyColumn,
  ReadOptions,
  ReadOptionsFor,
  ResultRow,
  Source,
  SourceFor,
  TypedOnly,
  UpdateOptionsFor,
  ValuesOrFunction,
  WrittenRow,
} from './call-types.ts';
import { type DatasetOptions, tableRef } from './dataset-options.ts';
import { type DataFrame, frameOf } from './frame/data-frame.ts';
import type { ColumnPath } from './read-row.ts';
import { type SqlEngine, sqlFor } from './sql/index.ts';
import { type AnyWriteOptions, rowsOf, writeSource } from './write-source.ts';

/** A folder of data files, or one file to read. `Row` and `AsRead` are as in `dataset`. */
export class Dataset<Row extends object = object, AsRead extends object = never> {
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
   * A typed dataset also takes rows as its `read` gives them. In an upsert, a row may lack columns: see `missingColumns`.
   *
   * @example await orders.write(rows, { mode: 'upsert', key: 'id' });
   */
  write<Given extends object = Row, const Options = unknown>(
    source: Source<Row> | SourceFor<Row, AsRead, Given, Options>,
    options?: WriteOptions<WrittenRow<Row, Given>, Row | AsRead, KeyColumn<Row | AsRead, Options>> &
      NewFilesOptions &
      IncrementalOptions &
      Compatible<Options>,
  ): Promise<WriteResult>;
  write(source: Source, options: AnyWriteOptions = {}): Promise<WriteResult> {
    const operation = options?.mode === 'upsert' ? 'upsert' : 'write';
    return traceJob(operation, this.#ref, () => writeSource(this.#ref, source, options));
  }

  /** The same job as `write`, for rows that are pushed. */
  writer<const Options = unknown>(
    options?: WriteOptions<Row, Row | AsRead, KeyColumn<Row | AsRead, Options>> & Compatible<Options>,
  ): Writer<JobRow<Row, Options>>;
  writer(options: WriteOptions = {}): Writer {
    checkOptions('writer()', options, WRITE_RULES);
    return new Writer(this.#ref, writeRequest(this.url, options));
  }

  /** @internal */
  deadLetterWriter(job: Parameters<OpenDeadLetters>[0]): DeadLetterWriter {
    return new LetterWriter(this.#ref, job);
  }

  /** @internal A connector runs its own requests on the table. */
  static refOf(dataset: Dataset): TableRef {
    return dataset.#ref;
  }

  /** A `Writable` for endless input, which appends or upserts, and commits by rows, size or time. */
  sink<const Options = unknown>(
    options?: SinkOptions<Row, Row | AsRead, KeyColumn<Row | AsRead, Options>> &
      Compatible<Options, 'append'>,
  ): Sink<JobRow<Row, Options>>;
  sink(options: SinkOptions = {}): Sink {
    return new Sink(this.#ref, options);
  }

  /** The rows of exactly one committed version, read lazily. Their type follows from `Row` and from the options. */
  read<const Columns, const FileColumn, const Big>(
    ...options: TypedOnly<Row, ReadOptionsFor<Row | AsRead, Columns, FileColumn, Big>>
  ): DataFrame<ResultRow<Row, AsRead, Columns, FileColumn, Big>>;
  /** The rows of exactly one committed version, read lazily. `Out` types them, and is not checked. */
  read<Out = Record<string, unknown>, Path extends string = string>(
    options?: ReadOptions<Row | AsRead, Checked<Path, ColumnPath<Row | AsRead>>>,
  ): DataFrame<Out>;
  read(options: ReadOptions = {}): DataFrame<unknown> {
    checkOptions('read()', options, READ_RULES);
    const { bigint, ...selection } = options;
    return frameOf(tableSource(this.#ref, selection), bigint);
  }

  /**
   * For a Delta table: the rows that its commits removed and added, in commit order, and within a commit the removed ones
   * first. It needs no table property. A row that was only copied to another file is no change.
   *
   * @example for await (const row of orders.changes({ after: 12 })) console.log(row._change_type, row.id);
   */
  changes<const Columns, const Big>(
    ...options: TypedOnly<Row, ChangesOptionsFor<Row | AsRead, Columns, Big>>
  ): DataFrame<ChangedRow<Row, AsRead, Columns, Big>>;
  /** For a Delta table: the rows that its commits removed and added. `Out` types them, and is not checked. */
  changes<Out = Record<string, unknown>, Path extends string = string>(
    options?: ChangesOptions<Row | AsRead, Checked<Path, ColumnPath<Row | AsRead> | keyof ChangeColumns>>,
  ): DataFrame<Out & ChangeColumns>;
  changes(options: ChangesOptions = {}): DataFrame<unknown> {
    checkOptions('changes()', options, CHANGES_RULES);
    const { bigint, ...query } = options;
    return frameOf(changeFeed(this.#ref, query), bigint);
  }

  /** The values, files and bytes of each partition that matches. */
  partitions(where?: Where<Row | AsRead>): Promise<Partition[]> {
    return listPartitions(this.#ref, where as Where);
  }

  /** A number that rises with each commit, for `ifUnchangedSince`. Before the first it is 0, or in Delta -1. */
  async version(): Promise<number> {
    return (await (await openTable(this.#ref)).state()).version;
  }

  /** The last 100 jobs and those in progress, newest first. In a Delta table, those of other engines too. */
  async history(options: HistoryOptions = {}): Promise<HistoryEntry[]> {
    checkOptions('history()', options, HISTORY_RULES);
    return (await openTable(this.#ref)).history(options.limit);
  }

  /** The last committed offset of each stream: a `number`, or past 2^53 a `bigint`. */
  async offsets(): Promise<Record<string, number | bigint>> {
    return offsetsOf(await (await openTable(this.#ref)).state());
  }

  /** Its size and health, with advice on upkeep. It reads no rows, and needs only read access. */
  describe(): Promise<Description> {
    return traced('describe', this.url, () => describe(this.#ref));
  }

  /** Removes the rows that `read({ where })` would give, in one atomic job. It is safe beside writers and readers. */
  delete(where: Where<Row | AsRead>, options: DeleteOptions = {}): Promise<WriteResult> {
    return traceJob('delete', this.#ref, () => deleteRows(this.#ref, where as Where, options));
  }

  /**
   * Sets columns in the rows that `read({ where })` would give, in one atomic job. Other columns keep their exact values.
   * It is safe beside writers and readers: after a conflict a function sees the newer row, so it may run twice for one.
   *
   * @example await orders.update({ paid: false }, (row) => ({ total: row.total * 2 }));
   */
  update<const Options = unknown, Given = unknown>(
    where: Where<Row | AsRead>,
    set: Partial<Row> | ValuesOrFunction<Row, AsRead, Options, Given>,
    options?: UpdateOptionsFor<Options>,
  ): Promise<WriteResult>;
  update(where: Where, set: Assignments, options: UpdateOptions = {}): Promise<WriteResult> {
    return traceJob('update', this.#ref, () => updateRows(this.#ref, where, set, options));
  }

  /**
   * Adds, renames and drops columns, and changes their types, in one atomic job. Every value converts exactly, or
   * nothing changes. Text is parsed, anything but `binary` can become text, and a timestamp becomes a `date` only at
   * midnight UTC. Names are checked only when it runs, since `Row` may be the shape before or after the change.
   *
   * @example await orders.alter({ rename: { qty: 'quantity' }, types: { price: 'decimal(18,2)' } });
   */
  alter(changes: SchemaChanges, options: AlterOptions = {}): Promise<WriteResult> {
    return traceJob('alter', this.#ref, () => alter(this.#ref, changes, options));
  }

  /**
   * Merges the small files of each partition, in one atomic job. It is safe beside writers and readers. CSV fields are
   * copied as text. It fails rather than drop a column that the stored schema lacks, or delete a file that no job wrote.
   */
  compact(
    options: Omit<CompactOptions, 'where'> & {
      /** Conditions on partition columns, or a range of a time rule's source column. By default, every partition. */
      where?: Where<Row | AsRead>;
    } = {},
  ): Promise<WriteResult> {
    return traceJob('compact', this.#ref, () => compact(this.#ref, options as CompactOptions));
  }

  /**
   * All the upkeep that a dataset needs: it repairs, compacts, and deletes what has passed its retention. It is safe beside
   * writers and readers, and commits nothing to a healthy dataset. With `{ olderThan: 0, force: true }` it erases deleted rows.
   */
  async maintain(options: MaintainOptions = {}): Promise<MaintainResult> {
    const request = parseOptions('maintain()', options, MAINTAIN_RULES);
    return traceUpkeep('maintain', this.#ref, () => maintain(this.#ref, request));
  }

  /** Finishes or rolls back a job whose writer died, and sweeps leftovers. It is safe beside writers and readers. */
  async repair(options: RepairOptions = {}): Promise<RepairReport> {
    const request = parseOptions('repair()', options, REPAIR_RULES);
    return traced('repair', this.url, () => repair(this.#ref, request));
  }

  /** For a Delta table: deletes the files and log entries that have passed their retention, for good. */
  async vacuum(options: VacuumOptions = {}): Promise<VacuumResult> {
    const request = parseOptions('vacuum()', options, VACUUM_RULES);
    return traceUpkeep('vacuum', this.#ref, async () => (await openTable(this.#ref)).vacuum(request));
  }

  /**
   * For a Delta table: a new commit that brings back the rows, schema, offsets, idempotency keys and loaded files of an earlier
   * version. A `Date` stands for the version that was then the newest.
   */
  async restore(version: number | Date, options: RestoreOptions = {}): Promise<RestoreResult> {
    if (!VERSION_OR_TIME.accepts(version))
      throw invalidOption(`restore() takes ${VERSION_OR_TIME.expected}, and was given ${quote(version)}.`);
    checkOptions('restore()', options, UPKEEP_COMMIT_RULES);
    const { restore } = await import('../operations/restore.ts');
    return traceUpkeep('restore', this.#ref, () => restore(this.#ref, version, options));
  }

  /**
   * Makes a Delta table of a Hive folder of Parquet files, in place, with its offsets, idempotency keys and loaded files. It copies
   * no data, and cannot be undone. If it is interrupted, call it again.
   */
  async convertToDelta(options: ConvertOptions = {}): Promise<ConvertResult> {
    checkOptions('convertToDelta()', options, UPKEEP_COMMIT_RULES);
    const { convertFolder } = await import('../table/convert/convert.ts');
    const ref = this.#ref;
    return traceUpkeep('convert_to_delta', ref, () =>
      convertFolder(ref, options, (snapshot) => describeFolder(ref.spec, snapshot, options.signal)),
    );
  }

  /**
   * The statement that reads this dataset right in another engine, with its types and CSV options. It names the real
   * location, not a mount, and holds no credentials.
   */
  sql(engine: SqlEngine): Promise<string> {
    return sqlFor(engine, this.#ref);
  }

  /** Begins one commit that many machines write. It needs a full schema, declared or stored, and stores nothing. */
  beginJob<const Options = unknown>(
    options: JobOptions<Row | AsRead> & Pick<BeginJobOptions, 'tasks'> & Distributable<Options>,
  ): Promise<JobTicket>;
  beginJob(options: BeginJobOptions): Promise<JobTicket> {
    return traced('begin_job', this.url, () => beginJob(this.#ref, options));
  }

  /** Stages one task's rows. A task may be run again: only the attempt whose result is committed counts. */
  async writeTask<Given extends object = Row>(
    job: JobTicket,
    index: number,
    source: Source<Row> | SourceFor<Row, AsRead, Given>,
    options: TaskOptions = {},
  ): Promise<TaskResult> {
    return traced('write_task', this.url, () =>
      writeTask(this.#ref, job, index, rowsOf(source)(undefined, validatorOf(options ?? {})), options),
    );
  }

  /** Publishes exactly one result for each task. A second call reports the first one's outcome. */
  commitJob(job: JobTicket, results: readonly TaskResult[]): Promise<WriteResult> {
    return commitJob(this.#ref, job, results);
  }

  /** Discards what the job's tasks staged. It never deletes published files. */
  abortJob(job: JobTicket): Promise<void> {
    return traced('abort_job', this.url, () => abortJob(this.#ref, job));
  }
}

/**
 * Names a folder of data files, or one file to read. It does no I/O until it is used.
 *
 * @typeParam Row What is written. It types the rows that are read, and the names of columns in options.
 * @typeParam AsRead Columns as they are read, where `Row` cannot tell: that of a time rule, or one that `schema` or
 *   `unixTime` gives another type, as in `dataset<Order, { dt: string; total: string }>`.
 * @param url A local path, `s3://`, `abfss://`, `memory://` or a mount.
 * @example
 * await dataset('s3://lake/sales', { partitionBy: day('soldAt') }).write(rows, { mode: 'append' });
 */
export function dataset<Row extends object = object, AsRead extends object = never>(
  url: string,
  options?: NoInfer<DatasetOptions<Row, KnownColumn<Row | AsRead>>>,
): Dataset<Row, AsRead>;
/**
 * A dataset with a time rule whose name the compiler cannot know. Its options take any name for a column.
 * To have them checked, add the rule's column: `dataset<Order, { shipDay: string }>`.
 */
export function dataset<Row extends object>(
  url: string,
  options?: DatasetOptions<NoInfer<Row>>,
): Dataset<Row, Record<string, unknown>>;
export function dataset(url: string, options: DatasetOptions = {}): Dataset {
  return new Dataset(tableRef(url, options));
}

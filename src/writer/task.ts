import { setImmediate } from 'node:timers/promises';
import { type Batch, columnOf } from '../batch/batch.ts';
import { applyChecks, nullInDeclared, type RowChecks, recordOf } from '../batch/check-rows.ts';
import { typeMismatch } from '../batch/problems.ts';
import { type BatchSource, type Problem, rejectRow, type ScanRequest, WrongGuess } from '../batch/source.ts';
import { untilAborted } from '../core/async.ts';
import { hasCode, quoteAll } from '../core/error.ts';
import { countRetry, phase } from '../core/telemetry.ts';
import { isDivisible } from '../ingest/splits.ts';
import { innerRowsAdvice } from '../schema/column-names.ts';
import { withFieldsOf } from '../schema/merge.ts';
import { fromText } from '../schema/text.ts';
import { parseDate } from '../schema/time.ts';
import type { DataType, Field, Schema } from '../schema/types.ts';
import { DATE, sameType, TIMESTAMP, typesByName } from '../schema/types.ts';
import { type ColumnRules, columnRules, type Evolution, evolveMetadata } from '../table/metadata/evolve.ts';
import { allColumns, routingColumns, type TableMetadata } from '../table/metadata/metadata.ts';
import type { StagedDataFile, Staging } from '../table/transaction.ts';
import type { SplitJob } from '../workers/split-job.ts';
import type { DeadLetters } from './dead-letters.ts';
import { NO_OUTPUT, TOO_LARGE } from './encoding-queue.ts';
import type { Destination, FileEncoding, WriteLimits } from './file-set.ts';
import { type FileSet, loadFileEncoding } from './file-set.ts';
import { GrowingColumns, needsNewFiles } from './growing-columns.ts';
import { Router, type RouterOptions } from './router.ts';
import { fileSetFor, SortedFileSet } from './sorted-file-set.ts';
import { type RoutedSplit, type SplitConsumer, SplitThreads } from './split-threads.ts';

/** A task yields to the event loop this often. A source that never waits would otherwise block uploads and timers. */
const ROWS_BETWEEN_YIELDS = 1000;

/** A smaller batch counts as this many rows, since each batch has a fixed cost too. */
const MIN_ROWS_COUNTED = 100;

/** Takes a task's checked and routed rows in place of its files, for a job that learns only later which to write. */
export interface RowHolder {
  addOutput(destination: Destination): number;
  /** An entry for each row of the source's latest batch: `DELETION` if the row deletes its key, and otherwise 0. */
  readonly outputs: Int32Array;
  /** Whether this row of the source's batch may be null in a `not null` column, at least for now. */
  mayLack(batch: Batch, row: number, column: string): boolean;
  /** The batch has all of the metadata's columns. */
  hold(
    metadata: TableMetadata,
    batch: Batch,
    outputs: Int32Array,
    reject: (row: number, problem: Problem) => void,
  ): Promise<void>;
}

export interface TaskSettings extends WriteLimits, Omit<RouterOptions, 'addOutput'> {
  readonly evolution: Evolution;
  readonly staging: Staging;
  readonly signal?: AbortSignal;
  readonly holder?: RowHolder;
  /**
   * Whether the task goes on reading after its temp files have been swept, and fails only at `finish`. A job that records
   * its source needs every row, so that it can write them again.
   */
  readonly readsToEnd?: boolean;
  readonly openDeadLetters?: () => DeadLetters;
  readonly onProgress?: (phase: 'reading' | 'writing', task: Task) => void;
}

/** Turns one source into staged data files: it conforms each batch to the table's schema, routes it and encodes it. */
export class Task {
  /** The rows taken so far, without the rejected ones. */
  rows = 0;
  readonly deadLetters: DeadLetters | undefined;
  readonly #settings: TaskSettings;
  readonly #rules: ColumnRules;
  readonly #columns: GrowingColumns;
  readonly #request: ScanRequest;
  readonly #files: FileSet;
  #sourceSchema: Schema = [];
  #sourceWarnings: readonly string[] = [];
  #timeTypes: Map<string, DataType> | undefined;
  /** How to check and encode batches whose schema is `source`. It is replaced whenever the columns change. */
  #encoding: (FileEncoding & { readonly source: Schema; readonly job: SplitJob }) | undefined;
  #router: Router | undefined;
  /** The conflict that `readsToEnd` has put off, which `finish` throws. */
  #conflict: unknown;

  /** Reads the whole source, and again if types guessed from a sample prove wrong. If that fails, nothing stays staged. */
  static async load(source: BatchSource, settings: TaskSettings): Promise<Task> {
    for (let mayGuess = true; ; mayGuess = false) {
      const task = new Task(settings, mayGuess);
      try {
        await phase('stage', () => task.#read(source));
        return task;
      } catch (error) {
        await task.abort();
        if (!(mayGuess && error instanceof WrongGuess)) throw error;
        countRetry('inference');
      }
    }
  }

  private constructor(settings: TaskSettings, mayGuess: boolean) {
    const { evolution, staging, signal } = settings;
    const layout = evolveMetadata(evolution);
    const deadLetters = settings.openDeadLetters?.();
    this.#settings = settings;
    this.#rules = columnRules(evolution);
    this.#columns = new GrowingColumns(layout, this.#rules.types, evolution.policy === 'merge');
    this.deadLetters = deadLetters;
    this.#files = fileSetFor(layout, staging, settings, signal);
    this.#request = {
      types: this.#rules.types,
      closed: this.#rules.closed,
      stored: new Set(this.#rules.stored.map(({ name }) => name)),
      times: new Set(layout.partitions.flatMap(({ rule }) => rule?.source ?? [])),
      mayGuess,
      mergeSchema: evolution.policy === 'merge',
      mayWiden: (from, to) => this.#columns.mayWiden(from, to),
      reject: deadLetters && ((rejection) => deadLetters.add(rejection)),
      signal,
    };
  }

  /** The format, schema and partitioning of its files. */
  get metadata(): TableMetadata {
    if (this.#encoding && this.rows > 0) return this.#encoding.metadata;
    return evolveMetadata(this.#settings.evolution, {
      schema: this.#columns.written(this.#sourceSchema),
      hasRows: false,
    });
  }

  get rejected(): number {
    return this.deadLetters?.count ?? 0;
  }

  /** Warnings about likely mistakes. */
  get warnings(): string[] {
    const { firstReason } = this.deadLetters ?? {};
    if (this.rows === 0)
      return [...this.#sourceWarnings, ...(firstReason ? [`Every row was rejected. ${firstReason}`] : [])];

    const known = typesByName([...this.#sourceSchema, ...this.#rules.stored]);
    const lacking = [...this.#settings.evolution.spec.types.keys()].filter((name) => !known.has(name));
    if (lacking.length === 0) return [...this.#sourceWarnings];
    return [
      ...this.#sourceWarnings,
      `The source has no column ${quoteAll(lacking)}, which schema declares, so it is null. Check the spelling.${innerRowsAdvice(this.#sourceSchema, lacking).text}`,
    ];
  }

  get files(): readonly StagedDataFile[] {
    return this.#files.staged;
  }

  get bytes(): number {
    return this.#files.stagedBytes;
  }

  /** Stages the rows that still wait, and commits the dead letters, so that a committed job never lacks them. */
  finish(): Promise<void> {
    return phase('flush', async () => {
      if (this.#conflict) throw this.#conflict;
      await this.#files.close(() => this.#settings.onProgress?.('writing', this));
      await this.deadLetters?.commit();
    });
  }

  async abort(): Promise<void> {
    await Promise.allSettled([this.#files.abort(), this.deadLetters?.abort()]);
  }

  async #read(source: BatchSource): Promise<void> {
    const { signal, onProgress } = this.#settings;
    const scan = await untilAborted(source.scan(this.#request), signal);
    this.#sourceSchema = scan.schema;
    this.#sourceWarnings = scan.warnings ?? [];

    let rowsSinceYield = 0;
    for await (const batch of interruptible(this.#divide(scan.batches), signal)) {
      const isSplit = 'outputs' in batch;
      await (isSplit ? this.#addSplit(batch) : this.#addBatch(batch));
      await this.deadLetters?.drain();
      onProgress?.('reading', this);

      rowsSinceYield += Math.max(isSplit ? batch.outputs.length : batch.length, MIN_ROWS_COUNTED);
      if (rowsSinceYield < ROWS_BETWEEN_YIELDS) continue;
      rowsSinceYield = 0;
      await setImmediate();
    }
  }

  /** Lets other threads read splits of a source that allows it. A holder and a sort need the rows as batches. */
  #divide(batches: AsyncIterable<Batch>): AsyncIterable<Batch | RoutedSplit> {
    const { holder, maxMemory } = this.#settings;
    if (holder || this.#files instanceof SortedFileSet || !isDivisible(batches)) return batches;

    const consumer: SplitConsumer = {
      jobFor: (schema) =>
        schema === this.#encoding?.source && !this.#columns.isWaitingForAny(schema)
          ? this.#encoding.job
          : undefined,
      route: (keys) => this.#router?.tryRoute(keys),
      reserve: (bytes) => this.#files.reserveLookahead(bytes),
    };
    return batches.divide(new SplitThreads(consumer, maxMemory));
  }

  #addSplit(split: RoutedSplit): Promise<void> {
    this.rows += split.outputs.length;
    return this.#files.addEncoded(this.#encoding as FileEncoding, split, split.outputs);
  }

  async #addBatch(batch: Batch): Promise<void> {
    this.#sourceSchema = batch.schema;
    if (batch.length === 0) return;

    if (this.#columns.findFirstValues(batch) || batch.schema !== this.#encoding?.source) {
      const metadata = this.#columns.inStableOrder(this.#metadataFor(batch));
      if (this.#encoding && needsNewFiles(this.#encoding.metadata, metadata))
        await this.#stage(() => this.#files.flush());
      this.#encoding = {
        ...(await loadFileEncoding(metadata)),
        source: batch.schema,
        job: this.#jobFor(metadata),
      };
    }
    const { metadata, job } = this.#encoding;
    const { holder } = this.#settings;
    this.#router ??= new Router(metadata, {
      ...this.#settings,
      addOutput: (destination) => (holder ?? this.#files).addOutput(destination),
    });

    const outputs = holder?.outputs ?? new Int32Array(batch.length);
    const reject = (row: number, problem: Problem): void => {
      if (outputs[row] === NO_OUTPUT) return;
      outputs[row] = NO_OUTPUT;
      this.rows--;
      rejectRow(this.#request, { ...problem, position: batch.positionOf(row), record: recordOf(batch, row) });
    };

    this.rows += batch.length;
    const nullProblem = nullInDeclared(this.#request, batch);
    const whole = applyChecks(batch, job.checks, {
      onMismatch: (row, field, value, better) =>
        reject(row, typeMismatch(this.#request, field, value, better ?? typeInSource(batch, field, row))),
      onNull: (row, name) => !holder?.mayLack(batch, row, name) && reject(row, nullProblem(name)),
    });
    this.#router.route(whole, outputs, reject);
    if (holder) return holder.hold(metadata, whole, outputs, reject);

    const inFiles = {
      ...whole,
      schema: metadata.columns,
      columns: whole.columns.slice(0, metadata.columns.length),
    };
    const encoding = this.#encoding;
    await this.#stage(() => this.#files.add(encoding, inFiles, outputs, (row) => reject(row, TOO_LARGE)));
  }

  /** Runs a step that writes files. With `readsToEnd`, a conflict is kept for later, and further steps are skipped. */
  async #stage(step: () => Promise<void>): Promise<void> {
    if (this.#conflict) return;
    try {
      await step();
    } catch (error) {
      if (!this.#settings.readsToEnd || !hasCode(error, 'CONFLICT')) throw error;
      this.#conflict = error;
    }
  }

  #jobFor(metadata: TableMetadata): SplitJob {
    const { partitions, buckets, format } = metadata;
    const columns = allColumns(metadata).map((field) => this.#withInputType(field));
    const required = requiredColumns(metadata, this.#rules);
    const routing = new Set([...partitions.map(({ name }) => name), ...routingColumns(metadata)]);
    return {
      spec: { schema: metadata.columns, format },
      checks: { columns, times: this.#timeTypes ?? new Map(), required },
      layout: { partitions, buckets },
      routing: columns.filter(({ name }) => routing.has(name)),
    };
  }

  /** Adds what only this job knows of a column's type: whether it was declared, and whether it takes Unix times. */
  #withInputType(field: Field): Field {
    const type = withFieldsOf(this.#rules.types.get(field.name) ?? field.type, field.type);
    return sameType(type, field.type) ? { ...field, type } : field;
  }

  #metadataFor(batch: Batch): TableMetadata {
    const undeclared = [...(this.#request.times ?? [])].filter((name) => !this.#rules.types.has(name));
    this.#timeTypes ??= timeTypes(batch, undeclared);
    const schema = this.#columns
      .written(batch.schema)
      .map(({ name, type }) => ({ name, type: this.#timeTypes?.get(name) ?? type }));
    return evolveMetadata(this.#settings.evolution, { schema, hasRows: true });
  }
}

export function requiredColumns(
  { partitions }: TableMetadata,
  { notNull }: ColumnRules,
): RowChecks['required'] {
  return Array.from(notNull, (name) => {
    const partition = partitions.find((column) => column.name === name);
    return { name, source: partition?.rule?.source ?? name, isPartition: partition !== undefined };
  });
}

/** The source's own type, to suggest when a column's first value does not fit, since the rest are then unlikely to. */
function typeInSource(batch: Batch, { name, type }: Field, row: number): DataType | undefined {
  const column = columnOf(batch, name);
  return sameType(column.type, type) || column.hasValue(row) ? undefined : column.type;
}

/** JavaScript strings are parsed as ISO dates or times only in a column from which a time partition is derived. */
function timeTypes(batch: Batch, sources: Iterable<string>): Map<string, DataType> {
  const types = new Map<string, DataType>();
  for (const name of sources) {
    if (typesByName(batch.schema).get(name)?.kind !== 'string') continue;
    const column = columnOf(batch, name);
    const texts = Array.from({ length: batch.length }, (_, row) => String(column.get(row)));
    // Text that is no time at all will be a bad row, so it does not count.
    const times = texts.filter((text) => fromText(TIMESTAMP, text) !== undefined);
    const areDates = times.length > 0 && times.every((text) => parseDate(text) !== undefined);
    types.set(name, areDates ? DATE : TIMESTAMP);
  }
  return types;
}

/** Rejects with the signal's reason as soon as it fires, even while the source is waiting for something. */
function interruptible<Item>(
  batches: AsyncIterable<Item>,
  signal: AbortSignal | undefined,
): AsyncIterable<Item> {
  const iterator = batches[Symbol.asyncIterator]();
  return {
    [Symbol.asyncIterator]: () => ({
      next: () => untilAborted(iterator.next(), signal),
      return: iterator.return?.bind(iterator),
    }),
  };
}

import { setImmediate } from 'node:timers/promises';
import type { Batch } from '../batch/batch.ts';
import { toRows } from '../batch/to-rows.ts';
import { untilAborted } from '../core/async.ts';
import { quoteAll } from '../core/error.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import type { Encoder } from '../formats/format.ts';
import { type DataType, type Field, type Schema, typesByName } from '../schema/types.ts';
import type { Job } from '../table/hive/job.ts';
import type { Definition } from '../table/metadata.ts';
import { loadEncoder } from '../workers/encoder.ts';
import { allColumns, type Blueprint } from './blueprint.ts';
import type { DeadLetters } from './dead-letters.ts';
import { define, defineEmpty, keyColumns, timeTypes } from './define.ts';
import { FileSet, type WriteLimits } from './file-set.ts';
import { NO_OUTPUT, TOO_LARGE } from './intake.ts';
import type { StagedPart } from './part-file.ts';
import { Partitions } from './partitions.ts';
import { Router } from './router.ts';
import { conform, takeRows } from '../batch/batch.ts';
import {
  type BatchSource,
  misfit,
  type Problem,
  recordText,
  rejectRow,
  type ScanRequest,
  WrongGuess,
} from '../batch/source.ts';
import { typeToHold } from '../schema/infer.ts';

/** A source that never waits would otherwise starve uploads, timers and signal handlers. */
const ROWS_BETWEEN_BREATHS = 1000;

export interface TaskSettings extends WriteLimits {
  readonly maxPartitions: number;
  readonly replaceWhere?: Where;
  /** The task's number in a job of many. */
  readonly index?: number;
  readonly openDeadLetters?: () => DeadLetters;
  readonly onBatch?: (task: Task) => void;
}

/** How rows of one schema become files. */
interface Layout {
  readonly source: Schema;
  readonly definition: Definition;
  readonly input: Schema;
  readonly encoder: Encoder;
}

/** One source on its way into temp files: source → schema → layout → format → files. */
export class Task {
  rows = 0;
  /** The source had no bytes, as a file has none while it waits to be filled. */
  sourceIsEmptyFile = false;
  readonly #job: Job;
  readonly #blueprint: Blueprint;
  readonly #options: TaskSettings;
  readonly #request: ScanRequest;
  readonly #files: FileSet;
  readonly #deadLetters: DeadLetters | undefined;
  #sourceSchema: Schema = [];
  #sourceWarnings: readonly string[] = [];
  #timeTypes: Map<string, DataType> | undefined;
  #layout: Layout | undefined;
  #router: Router | undefined;

  /** Reads the whole source. If that fails, nothing stays staged. */
  static async load(
    job: Job,
    blueprint: Blueprint,
    source: BatchSource,
    options: TaskSettings,
  ): Promise<Task> {
    for (let mayGuess = true; ; mayGuess = false) {
      const task = new Task(job, blueprint, options, mayGuess);
      try {
        await task.#read(source);
        return task;
      } catch (error) {
        await task.abort();
        if (!(mayGuess && error instanceof WrongGuess)) throw error;
      }
    }
  }

  private constructor(job: Job, blueprint: Blueprint, options: TaskSettings, mayGuess: boolean) {
    const deadLetters = options.openDeadLetters?.();
    this.#job = job;
    this.#blueprint = blueprint;
    this.#options = options;
    this.#deadLetters = deadLetters;
    this.#files = new FileSet(job, blueprint.format, options);
    this.#request = {
      types: blueprint.types,
      closed: blueprint.closed,
      stored: new Set(blueprint.stored.map(({ name }) => name)),
      times: new Set(blueprint.partitions.flatMap(({ rule }) => rule?.source ?? [])),
      mayGuess,
      mayWiden: (from) => needsNoRewrite(blueprint, from),
      reject: deadLetters && ((rejection) => deadLetters.add(rejection)),
      signal: job.signal,
    };
  }

  get definition(): Definition {
    if (this.#layout && this.rows > 0) return this.#layout.definition;
    return defineEmpty(this.#blueprint, this.#sourceSchema);
  }

  get rejected(): number {
    return this.#deadLetters?.count ?? 0;
  }

  /** What is allowed, and yet more likely a mistake than not. */
  get warnings(): string[] {
    const { firstReason } = this.#deadLetters ?? {};
    if (this.rows === 0) return firstReason ? [`Every row was rejected. ${firstReason}`] : [];

    const known = typesByName([...this.#sourceSchema, ...this.#blueprint.stored]);
    const lacking = [...this.#blueprint.types.keys()].filter((name) => !known.has(name));
    if (lacking.length === 0) return [...this.#sourceWarnings];
    return [
      ...this.#sourceWarnings,
      `The source has no column ${quoteAll(lacking)}, which schema declares, so it is null. Check the spelling.`,
    ];
  }

  get files(): readonly StagedPart[] {
    return this.#files.staged;
  }

  get bytes(): number {
    return this.#files.stagedBytes;
  }

  /** Stages the rows that still wait, and commits the dead letters, which must never trail the job itself. */
  async finish(onFile: () => void): Promise<void> {
    await this.#files.flush(onFile);
    await this.#deadLetters?.commit();
  }

  async abort(): Promise<void> {
    await Promise.allSettled([this.#files.abort(), this.#deadLetters?.abort()]);
  }

  async #read(source: BatchSource): Promise<void> {
    const { signal } = this.#job;
    const scan = await untilAborted(source.scan(this.#request), signal);
    this.#sourceSchema = scan.schema;
    this.#sourceWarnings = scan.warnings ?? [];
    this.sourceIsEmptyFile = scan.isEmptyFile ?? false;

    let sinceBreath = 0;
    for await (const batch of interruptible(scan.batches, signal)) {
      this.#sourceSchema = batch.schema;
      if (batch.length > 0) await this.#add(batch);
      await this.#deadLetters?.drain();
      this.#options.onBatch?.(this);

      sinceBreath += Math.max(batch.length, 100);
      if (sinceBreath < ROWS_BETWEEN_BREATHS) continue;
      sinceBreath = 0;
      await setImmediate();
    }
  }

  async #add(batch: Batch): Promise<void> {
    if (batch.schema !== this.#layout?.source) this.#layout = await this.#layOut(batch);
    const { definition, input, encoder } = this.#layout;
    this.#router ??= this.#routerFor(definition);

    const outputs = new Int32Array(batch.length);
    const reject = (row: number, problem: Problem): void => {
      if (outputs[row] === NO_OUTPUT) return;
      outputs[row] = NO_OUTPUT;
      this.rows--;
      const record = recordText(toRows(takeRows(batch, [row]), false)[0]);
      rejectRow(this.#request, { ...problem, position: batch.positionOf(row), record });
    };

    this.rows += batch.length;
    const whole = conform(batch, input, (row, field, value) =>
      reject(row, misfit(this.#request, field, value, typeToHold(field, value))),
    );
    this.#router.route(whole, outputs, reject);

    const inFiles = {
      ...whole,
      schema: definition.columns,
      columns: whole.columns.slice(0, definition.columns.length),
    };
    await this.#files.add(encoder, inFiles, outputs, (row) => reject(row, TOO_LARGE));
  }

  async #layOut(batch: Batch): Promise<Layout> {
    this.#timeTypes ??= timeTypes(this.#blueprint, batch);
    const schema = batch.schema.map(({ name, type }) => ({ name, type: this.#timeTypes?.get(name) ?? type }));
    const definition = define(this.#blueprint, schema);
    const encoder = await loadEncoder({ schema: definition.columns, format: definition.format });
    return { source: batch.schema, definition, input: allColumns(definition), encoder };
  }

  #routerFor(definition: Definition): Router {
    const { maxPartitions, replaceWhere, index } = this.#options;
    const allowed =
      replaceWhere && compileWhere(replaceWhere, [], definition.partitions, 'replaceWhere').branches;
    return new Router(definition, {
      partitions: new Partitions(definition.partitions, { root: this.#job.root, maxPartitions, allowed }),
      task: index,
      addOutput: (destination) => this.#files.addOutput(destination),
    });
  }
}

/** Text does not say its type, and only JSON names its columns in each row. */
function needsNoRewrite(blueprint: Blueprint, column: Field | undefined): boolean {
  const format = blueprint.format.name;
  return column ? format !== 'parquet' && !keyColumns(blueprint).includes(column.name) : format === 'json';
}

/** Ends with the signal's reason even while the source is silent. */
function interruptible(batches: AsyncIterable<Batch>, signal: AbortSignal | undefined): AsyncIterable<Batch> {
  const iterator = batches[Symbol.asyncIterator]();
  return {
    [Symbol.asyncIterator]: () => ({
      next: () => untilAborted(iterator.next(), signal),
      return: iterator.return?.bind(iterator),
    }),
  };
}

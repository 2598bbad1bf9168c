import { fileOf } from '../batch/origins.ts';
import { describeRejection, type Rejection } from '../batch/source.ts';
import { type ErrorCode, LakesinkError, quote } from '../core/error.ts';
import { MAX_RECORD_BYTES } from '../schema/limits.ts';
import { STRING, typesByName } from '../schema/types.ts';
import type { Evolution } from '../table/metadata/evolve.ts';
import { allColumns } from '../table/metadata/metadata.ts';

/** A row of a dead-letter dataset. */
export interface DeadLetter {
  /** When it was rejected. */
  at: Date;
  /** The URL of the dataset that it was bound for. */
  dataset: string;
  /** Its row in the source, or its line in a file, counting from 1. */
  position: number;
  /** Where it was, what is wrong and the way out. */
  reason: string;
  /** The row as it came: the input's own text, or JSON. */
  record: string;
  /** The id of the job that rejected it. */
  job: string;
  /** The URL of the file that it came from, if any. */
  file: string | null;
  /** The column at fault, if one is. */
  column: string | null;
  /** The code of the error with which it would have failed the job. */
  code: ErrorCode;
  /** Set by a job that is safe to run again, and the same in each of its runs. */
  letterId?: string | null;
}

const REQUIRED_COLUMNS = ['at', 'dataset', 'position', 'reason', 'record'];

/** These are declared, since the first letters may have only nulls in them. */
const ADDED_COLUMNS = ['job', 'file', 'column', 'code'];

/** Declares the columns that a dead-letter dataset may lack, and refuses a dataset that holds something else. */
export function withDeadLetterColumns(evolution: Evolution): Evolution {
  const { url, current, spec } = evolution;
  const stored = typesByName(current?.columns.length ? allColumns(current) : []);
  const column = REQUIRED_COLUMNS.find((name) => !stored.has(name));
  if (stored.size > 0 && column !== undefined) {
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `${url} holds other data: it has no column ${quote(column)}. Give deadLetter a dataset of its own.`,
      { column, option: 'deadLetter' },
    );
  }

  const added = ADDED_COLUMNS.filter((name) => !stored.has(name)).map((name) => [name, STRING] as const);
  return { ...evolution, spec: { ...spec, types: new Map([...added, ...spec.types]) } };
}

export interface DeadLetterWriter {
  /** `rejections` has the facts behind each of the rows. */
  write(rows: DeadLetter[], rejections: readonly Rejection[]): Promise<void>;
  commit(): Promise<unknown>;
  abort(): Promise<void>;
}

/** Begins the job that writes another job's dead letters. It gets these settings of that job. */
export type OpenDeadLetters = (job: {
  dryRun?: boolean;
  signal?: AbortSignal;
  isEndless?: boolean;
}) => DeadLetterWriter;

/** A task's rejected rows, streamed into a job of their own. Rows that are added after its commit begin another. */
export class DeadLetters {
  count = 0;
  firstReason: string | undefined;
  readonly #url: string;
  readonly #job: string;
  readonly #open: () => DeadLetterWriter;
  readonly #maxRows: number;
  readonly #waiting: Rejection[] = [];
  #writer: DeadLetterWriter | undefined;

  constructor(url: string, job: string, open: () => DeadLetterWriter, maxRows = Number.POSITIVE_INFINITY) {
    this.#url = url;
    this.#job = job;
    this.#open = open;
    this.#maxRows = maxRows;
  }

  add(rejection: Rejection): void {
    // A row that a copy's source has removed became a dead letter when it was added.
    if (rejection.position.change?.isRemoval) return;

    const reason = describeRejection(rejection);
    this.firstReason ??= reason;
    if (++this.count > this.#maxRows) {
      throw new LakesinkError(
        'LIMIT_EXCEEDED',
        `More rows were rejected than deadLetter.maxRows allows (${this.#maxRows}), so nothing was written. ` +
          `Mend the source or raise the limit. ${reason}`,
        { option: 'deadLetter.maxRows' },
      );
    }
    if (Buffer.byteLength(rejection.record) > MAX_RECORD_BYTES) {
      throw new LakesinkError('LIMIT_EXCEEDED', `${reason} It is too large for a dead letter, too.`);
    }
    this.#waiting.push(rejection);
  }

  async drain(): Promise<void> {
    const rejections = this.#waiting.splice(0);
    const letters = rejections.map((rejection) => ({
      at: new Date(),
      dataset: this.#url,
      position: rejection.position.number,
      reason: describeRejection(rejection),
      record: rejection.record,
      job: this.#job,
      file: fileOf(rejection.position) ?? null,
      column: rejection.column?.toWellFormed() ?? null,
      code: rejection.code,
    }));
    if (letters.length === 0) return;
    this.#writer ??= this.#open();
    await this.#writer.write(letters, rejections).catch(this.#explain);
  }

  async commit(): Promise<void> {
    await this.drain();
    await this.#writer?.commit().catch(this.#explain);
    this.#writer = undefined;
  }

  async abort(): Promise<void> {
    await this.#writer?.abort();
  }

  /** Rethrows a failure of the dead letters as one of the main job, which has written nothing. */
  readonly #explain = (cause: unknown): never => {
    if (!(cause instanceof LakesinkError)) throw cause;
    // Even if the outcome of the dead letters is unknown, that of the job is not: it has not committed.
    const code = cause.code === 'COMMIT_UNKNOWN' ? 'STORAGE' : cause.code;
    const message = `Nothing was written to ${this.#url}, because its dead letters could not be. ${cause.message}`;
    throw new LakesinkError(code, message, {
      ...cause.details,
      retryable: cause.retryable || code !== cause.code,
      cause,
    });
  };
}

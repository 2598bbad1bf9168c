import { describeRejection, type Rejection } from '../batch/source.ts';
import { LakesinkError } from '../core/error.ts';
import { MAX_RECORD_BYTES } from '../schema/limits.ts';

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
}

export interface DeadLetterWriter {
  /** `rejections` has the facts behind each of the rows. */
  write(rows: DeadLetter[], rejections: readonly Rejection[]): Promise<void>;
  commit(): Promise<unknown>;
  abort(): Promise<void>;
}

/** A task's rejected rows, streamed into a job of their own. */
export class DeadLetters {
  count = 0;
  firstReason: string | undefined;
  readonly #url: string;
  readonly #writer: DeadLetterWriter;
  readonly #maxRows: number;
  readonly #waiting: Rejection[] = [];

  constructor(url: string, writer: DeadLetterWriter, maxRows = Number.POSITIVE_INFINITY) {
    this.#url = url;
    this.#writer = writer;
    this.#maxRows = maxRows;
  }

  add(rejection: Rejection): void {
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
    }));
    if (letters.length > 0) await this.#writer.write(letters, rejections).catch(this.#explain);
  }

  async commit(): Promise<void> {
    await this.drain();
    if (this.count > 0) await this.#writer.commit().catch(this.#explain);
  }

  abort(): Promise<void> {
    return this.#writer.abort();
  }

  /** Says that the job itself wrote nothing. */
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

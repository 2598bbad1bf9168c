// A write that must not end for a conflict, although its source is read only once.
//
// Its rows are recorded as the first job reads them. If that job cannot commit, a new one reads the recording.
// A job that fails with a conflict has committed nothing. So the new one doubles no row, and it takes the table as it is
// then: with its new columns, its new protocol, or offsets that a rival has moved.

import { hasCode, LakesinkError, messageOf } from '../core/error.ts';
import { countConflict } from '../core/telemetry.ts';
import type { WriteResult } from '../operations/job.ts';
import type { WriteRequest } from '../operations/request.ts';
import { type ExpectedState, type PreparedWrite, prepareWrite } from '../operations/write.ts';
import { pauseAfter, whatChanged } from '../table/commit/retry.ts';
import { offsetsAsValues } from '../table/markers.ts';
import { hasSameMetadata } from '../table/metadata/metadata.ts';
import { openTable, type TableRef } from '../table/open.ts';
import { KeptLetters } from './kept-letters.ts';
import { OffsetLog } from './offset-log.ts';
import { OffsetFilter, type OpenRows } from './offsets.ts';
import { RECORDED_OFFSETS, Recording } from './recording.ts';
import { warn } from './warnings.ts';

/** About a minute of attempts. Only a person may be able to end such a conflict, as with an interrupted conversion. */
const ATTEMPTS_BEFORE_WARNING = 100;

/** One write, which may take several jobs. `open` must give row objects, and the caller closes `source`. */
export class ReplayingWrite {
  readonly source: OffsetFilter;
  readonly #ref: TableRef;
  readonly #request: WriteRequest;
  readonly #recording: Recording;
  readonly #offsets: OffsetLog;
  readonly #letters = new KeptLetters();

  constructor(ref: TableRef, open: OpenRows, request: WriteRequest) {
    const { limits, deadLetters } = request;
    const recordingMemory = Math.floor(limits.maxMemory / 16);
    this.#ref = ref;
    this.#recording = new Recording({ ...limits, maxMemory: recordingMemory });
    this.#offsets = new OffsetLog(request);
    this.source = new OffsetFilter(ref, this.#recording.record(open), request, this.#offsets);
    this.#request = this.source.placingLetters({
      ...request,
      limits: { ...limits, maxMemory: limits.maxMemory - 2 * recordingMemory },
      deadLetters: deadLetters && { ...deadLetters, open: this.#letters.around(deadLetters.open) },
    });
  }

  /** Whether the temp folder has refused its recording, so that each further row takes memory. */
  get isOverfull(): boolean {
    return this.#recording.isOverfull;
  }

  /** Like `prepareWrite`. The commit that it gives runs as many further jobs as it takes. */
  async prepare(earlier?: ExpectedState): Promise<PreparedWrite> {
    try {
      const first = await this.#outlast(
        () => prepareWrite(this.#ref, this.source, this.#request, earlier),
        (error) => isConflict(error) && !this.#recording.hasBegun,
      );
      return {
        ...first,
        commit: () => this.#commit(first).finally(() => this.#clear()),
        abort: () => first.abort().finally(() => this.#clear()),
      };
    } catch (error) {
      await this.#clear();
      throw error;
    }
  }

  async #commit(first: PreparedWrite): Promise<WriteResult> {
    let job: PreparedWrite | undefined;

    const attempt = async (isFirst: boolean): Promise<WriteResult> => {
      job = undefined;
      job = isFirst ? first : await this.#prepareAgain();
      return job.commit();
    };
    const mayMend = async (error: unknown): Promise<boolean> => {
      const isMendable = isConflict(error) || (job !== undefined && (await this.#isSchemaRace(error, job)));
      if (isMendable) await this.#letters.commit();
      return isMendable;
    };

    const result = await this.#outlast(attempt, mayMend);
    // A stream that had only duplicates is not in the recording.
    return result.offsets
      ? { ...result, offsets: { ...offsetsAsValues(this.source.offsets), ...result.offsets } }
      : result;
  }

  #prepareAgain(): Promise<PreparedWrite> {
    const { stream } = this.#request;
    const reached = new Map<string, bigint>();
    for (const { name, expected } of this.source.markers)
      if (expected !== undefined) reached.set(name, expected);

    const request: WriteRequest = {
      ...this.#request,
      stream: stream && { ...stream, ...RECORDED_OFFSETS, reached, dropsLateRows: true },
      leftOut: { duplicates: this.source.duplicates, rejected: this.#letters.count },
    };
    const rows = this.#recording.replay(this.#offsets, (number) => this.#letters.has(number));
    return prepareWrite(this.#ref, new OffsetFilter(this.#ref, rows, request), request);
  }

  /** A rival that creates the table, or adds the same column with another type, makes a job's files mismatch. */
  async #isSchemaRace(error: unknown, { found }: PreparedWrite): Promise<boolean> {
    if (!hasCode(error, 'SCHEMA_MISMATCH')) return false;
    const { metadata } = await (await openTable(this.#ref)).state();
    return metadata !== undefined && !hasSameMetadata(found, metadata);
  }

  /** Runs `attempt` until it succeeds, or fails with an error that `mayMend` refuses. */
  async #outlast<Result>(
    attempt: (isFirst: boolean) => Promise<Result>,
    mayMend: (error: unknown) => boolean | Promise<boolean>,
  ): Promise<Result> {
    for (let attempts = 1; ; attempts++) {
      try {
        return await attempt(attempts === 1);
      } catch (error) {
        if (!(await mayMend(error))) throw error;
        if (attempts === ATTEMPTS_BEFORE_WARNING) {
          const message = `A job on ${this.#ref.url} has met ${attempts} conflicts, and goes on trying.`;
          warn('LAKESINK_CONFLICTS', `${message} The last: ${messageOf(error)}`);
        }
      }
      countConflict('restarted');
      await pauseAfter(attempts, this.#request.job.signal);
    }
  }

  async #clear(): Promise<void> {
    await Promise.allSettled([this.#recording.clear(), this.#offsets.clear(), this.#letters.abort()]);
  }
}

/** A conflict that is not retryable needs a person, as a stream that has gone back does. */
function isConflict(error: unknown): boolean {
  // Dead letters must be sifted again, which their own writer does.
  if (whatChanged(error)?.what === 'letters') return false;
  return (
    error instanceof LakesinkError && error.retryable && ['CONFLICT', 'DATASET_CHANGED'].includes(error.code)
  );
}

import type { Dataset } from '../../api/dataset.ts';
import { rowSource } from '../../batch/row-source.ts';
import type { Rejection } from '../../batch/source.ts';
import { LakesinkError } from '../../core/error.ts';
import type { WriteResult } from '../../operations/job.ts';
import type { WriteRequest } from '../../operations/request.ts';
import { traceJob } from '../../operations/trace-job.ts';
import { isFaultOfRows } from '../../operations/write.ts';
import { MAX_RECORD_BYTES } from '../../schema/limits.ts';
import type { OpenRows } from '../../streaming/offsets.ts';
import { write } from '../../streaming/write.ts';
import type { TableRef } from '../../table/open.ts';
import type { DeadLetter, OpenDeadLetters } from '../../writer/dead-letters.ts';
import { asDeadLetter, type HubEvent, type MappedEvent } from './events.ts';

export interface Destination {
  readonly ref: TableRef;
  readonly deadLetters: Dataset;
  readonly partition: string;
  readonly stream: string;
  /** The batch, as the host gave it. */
  readonly delivered: readonly HubEvent[];
  /** When the last of the events that had landed before this batch was enqueued, if that is known. */
  readonly storedTime: number | undefined;
  /** What the trigger's options ask of each job. */
  readonly request: WriteRequest;
  /** The last event that this trigger has landed, by stream. */
  readonly landed: Map<string, bigint>;
  /** Gets each commit that holds a new event. It never rejects. */
  onCommit(result: WriteResult): Promise<void>;
}

interface LandResult extends Pick<WriteResult, 'rows' | 'rejected' | 'warnings'> {
  /** The sequence number of each row that was dropped for being at or below the committed one. */
  readonly dropped: readonly number[];
}

/** Where a row came from. */
interface Origin {
  readonly event: MappedEvent;
  readonly index: number;
}

/** A user's error may quote any amount of data, and a dead letter must always fit its own dataset. */
const MAX_REASON_LENGTH = 4000;

/** Leaves room in a dead letter's row for its other columns. */
const MAX_BODY_BYTES = MAX_RECORD_BYTES - 64 * 1024;

/**
 * Appends events, in one commit if possible. Some data errors, such as too many partitions, fail the whole job on every
 * retry. The batch is then halved until the event is found, which is written as a dead letter. Any error that is not
 * the fault of the rows is rethrown, so that the host retries the batch.
 */
export async function land(destination: Destination, events: readonly MappedEvent[]): Promise<LandResult> {
  try {
    return await append(destination, events);
  } catch (error) {
    if (!isFaultOfRows(error)) throw error;
    if (events.length === 1)
      return append(destination, [
        asDeadLetter(events[0], error.message, { code: error.code, column: error.details.column }),
      ]);
  }

  const middle = events.length >> 1;
  const first = await land(destination, events.slice(0, middle));
  const second = await land(destination, events.slice(middle));
  return {
    rows: first.rows + second.rows,
    rejected: first.rejected + second.rejected,
    dropped: [...first.dropped, ...second.dropped],
    warnings: [...first.warnings, ...second.warnings],
  };
}

async function append(destination: Destination, events: readonly MappedEvent[]): Promise<LandResult> {
  const origins = new Map<object, Origin>();
  for (const event of events) {
    for (const [index, row] of event.rows.entries()) origins.set(row, { event, index });
  }
  if (origins.size === 0) return { rows: 0, rejected: 0, dropped: [], warnings: [] };

  const { ref, stream, landed } = destination;
  const rows = [...origins.keys()];
  const of = (row: object): number => (origins.get(row) as Origin).event.sequenceNumber;
  const timeAt = (offset: bigint): number | undefined => latestTime(destination, Number(offset));
  const last = landed.get(stream);
  const reached = new Map(last === undefined ? [] : [[stream, last]]);
  const letters = deadLettersByEvent(destination, [...origins.values()]);
  const request = {
    ...destination.request,
    // The host would retry a batch that failed on a late event for ever, so the trigger warns of those instead.
    stream: { stream, of, reached, timeAt, dropsLateRows: true },
    deadLetters: letters,
  };
  const open: OpenRows = (keep, validate) => rowSource(rows, { keep, validate });
  const result = await traceJob(request.operation, ref, () => write(ref, open, request)).catch(
    (error: unknown) => {
      throw withEvent(error, destination, [...origins.values()]);
    },
  );
  landed.set(stream, BigInt(of(rows[rows.length - 1])));
  if (result.duplicates < rows.length) await destination.onCommit(result);
  return {
    rows: result.rows,
    rejected: result.rejected,
    // The offsets of a job never fall, so the rows that it dropped are its first.
    dropped: rows.slice(0, result.duplicates).map(of),
    // A job of duplicates warns of them, which the trigger does in its own words.
    warnings: result.skipped ? [] : result.warnings.map(letters.withEventReason),
  };
}

/** A row that would erase a value holds its partition until `missingColumns` is set, so the error names its event. */
function withEvent(error: unknown, { partition }: Destination, origins: readonly Origin[]): unknown {
  if (!(error instanceof LakesinkError)) return error;
  const { code, details, suggestions } = error;
  const wouldErase = suggestions.some(({ option }) => option === 'missingColumns');
  if (!wouldErase || details.position === undefined) return error;

  const { event } = origins[details.position - 1];
  const message = `The batch fails at event ${event.sequenceNumber} of ${partition}. ${error.message}`;
  return new LakesinkError(code, message, { ...details, suggestions, cause: error });
}

/** When the last of the events up to this number was enqueued. It never falls, even if the hub's clock steps back. */
function latestTime({ delivered, storedTime }: Destination, last: number): number | undefined {
  let latest = storedTime ?? 0;
  for (const { sequenceNumber, enqueuedTime } of delivered.map(({ info }) => info)) {
    if (sequenceNumber > last) continue;
    if (!enqueuedTime) return undefined;
    latest = Math.max(latest, enqueuedTime.getTime());
  }
  return latest;
}

interface EventLetters {
  readonly open: OpenDeadLetters;
  /** A job's warning may quote the reason of its first dead letter. This puts in the reason that was stored. */
  withEventReason(warning: string): string;
}

/** Wraps the dead-letter dataset so that each letter names its event instead of its row in the batch. */
function deadLettersByEvent(
  { deadLetters, partition }: Destination,
  origins: readonly Origin[],
): EventLetters {
  const copiedLength = new Map<MappedEvent, number>();
  let firstReason: { byRow: string; byEvent: string } | undefined;

  /** Copying a large event for each of many bad rows could take gigabytes, so past a limit only the row is kept. */
  function recordFor(event: MappedEvent, letter: DeadLetter): string {
    const copied = copiedLength.get(event) ?? 0;
    copiedLength.set(event, copied + event.record.length);
    return copied < MAX_RECORD_BYTES ? event.record : letter.record;
  }

  function withEventPosition(letter: DeadLetter, { reason }: Rejection): DeadLetter {
    const { event, index } = origins[letter.position - 1];
    const row = event.rows.length > 1 ? `, row ${index + 1} of ${event.rows.length}` : '';
    const problem = reason.slice(0, MAX_REASON_LENGTH);
    const whole = recordFor(event, letter);
    const record = truncateBody(whole);
    const note = record.length < whole.length ? ' Only the start of the body fits in record.' : '';
    return {
      ...letter,
      position: event.sequenceNumber,
      reason: `In event ${event.sequenceNumber} of ${partition}${row}: ${problem}${note}`.toWellFormed(),
      record: record.toWellFormed(),
      column: letter.column?.slice(0, MAX_REASON_LENGTH).toWellFormed() ?? null,
    };
  }

  return {
    open(job) {
      const writer = deadLetters.deadLetterWriter(job);
      firstReason = undefined;
      return {
        write(letters, rejections) {
          const stored = letters.map((letter, index) => withEventPosition(letter, rejections[index]));
          firstReason ??= { byRow: letters[0].reason, byEvent: stored[0].reason };
          return writer.write(stored, rejections);
        },
        commit: () => writer.commit(),
        abort: () => writer.abort(),
      };
    },
    withEventReason: (warning) =>
      firstReason ? warning.split(firstReason.byRow).join(firstReason.byEvent) : warning,
  };
}

function truncateBody(text: string): string {
  if (Buffer.byteLength(text) <= MAX_BODY_BYTES) return text;
  return Buffer.from(text).toString('utf8', 0, MAX_BODY_BYTES);
}

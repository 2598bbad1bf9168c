import type { Dataset } from '../../api/dataset.ts';
import { type ErrorCode, LakesinkError } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import type { WriteResult } from '../../operations/result.ts';
import type { DeadLetterOptions } from '../../operations/write-options.ts';
import { MAX_RECORD_BYTES } from '../../schema/limits.ts';
import type { DeadLetter } from '../../writer/dead-letters.ts';
import type { EventInfo } from './events.ts';
import { type MappedEvent, unusable } from './events.ts';

export interface Destination {
  readonly dataset: Dataset;
  readonly deadLetters: Dataset;
  readonly partition: string;
  readonly stream: string;
}

type Tally = Pick<WriteResult, 'rows' | 'rejected' | 'duplicates' | 'warnings'>;

/** Where a row came from. */
interface Origin {
  readonly event: MappedEvent;
  readonly index: number;
}

/** Any other failure is the store's or ours, and must hold the partition. */
const FAULTS_OF_DATA: readonly ErrorCode[] = ['INVALID_DATA', 'SCHEMA_MISMATCH', 'LIMIT_EXCEEDED'];

/** A user's error may quote any amount of data, and a dead letter must always fit its own dataset. */
const MAX_REASON_LENGTH = 4000;

/** Leaves room in a dead letter's row for its other columns. */
const MAX_BODY_BYTES = MAX_RECORD_BYTES - 64 * 1024;

/**
 * Appends events, as one commit if it can. Some faults fail a whole job, such as too many partitions, and would
 * fail every retry. So the batch is halved until the event is found, which then lands as a dead letter. If the
 * fault is not the event's, that write fails too.
 */
export async function land(destination: Destination, events: readonly MappedEvent[]): Promise<Tally> {
  try {
    return await append(destination, events);
  } catch (error) {
    if (!(error instanceof LakesinkError && FAULTS_OF_DATA.includes(error.code))) throw error;
    if (events.length === 1) return append(destination, [unusable(events[0], error.message)]);
  }

  const middle = events.length >> 1;
  const first = await land(destination, events.slice(0, middle));
  const second = await land(destination, events.slice(middle));
  return {
    rows: first.rows + second.rows,
    rejected: first.rejected + second.rejected,
    duplicates: first.duplicates + second.duplicates,
    warnings: [...first.warnings, ...second.warnings],
  };
}

async function append(destination: Destination, events: readonly MappedEvent[]): Promise<Tally> {
  const origins = new Map<object, Origin>();
  for (const event of events) {
    for (const [index, row] of event.rows.entries()) origins.set(row, { event, index });
  }
  if (origins.size === 0) return { rows: 0, rejected: 0, duplicates: 0, warnings: [] };

  return destination.dataset.write([...origins.keys()], {
    mode: 'append',
    offsets: { stream: destination.stream, of: (row) => (origins.get(row) as Origin).event.sequenceNumber },
    deadLetter: { to: byEvent(destination, [...origins.values()]) },
  });
}

/** The dead letters, naming events. A row's number in a batch would mean nothing to whoever reads them. */
function byEvent(
  { deadLetters, partition }: Destination,
  origins: readonly Origin[],
): DeadLetterOptions['to'] {
  const copiedLength = new Map<MappedEvent, number>();

  /** A large event may have many bad rows, and a copy of it for each would take gigabytes. Later ones hold the row. */
  function recordFor(event: MappedEvent, letter: DeadLetter): string {
    const copied = copiedLength.get(event) ?? 0;
    copiedLength.set(event, copied + event.record.length);
    return copied < MAX_RECORD_BYTES ? event.record : letter.record;
  }

  function readdress(letter: DeadLetter): DeadLetter {
    const { event, index } = origins[letter.position - 1];
    const row = event.rows.length > 1 ? `, row ${index + 1} of ${event.rows.length}` : '';
    const problem = letter.reason.replace(/^In row \d+: /, '').slice(0, MAX_REASON_LENGTH);
    const whole = recordFor(event, letter);
    const record = cutToFit(whole);
    const note = record.length < whole.length ? ' Only the start of the body fits in record.' : '';
    return {
      ...letter,
      position: event.sequenceNumber,
      reason: `In event ${event.sequenceNumber} of ${partition}${row}: ${problem}${note}`.toWellFormed(),
      record: record.toWellFormed(),
    };
  }

  return {
    url: deadLetters.url,
    writer(options) {
      const writer = deadLetters.writer(options);
      return {
        write: (letters) => writer.write(letters.map(readdress)),
        commit: () => writer.commit(),
        abort: () => writer.abort(),
      };
    },
  };
}

function cutToFit(text: string): string {
  if (Buffer.byteLength(text) <= MAX_BODY_BYTES) return text;
  return Buffer.from(text).toString('utf8', 0, MAX_BODY_BYTES);
}

const MINUTE = 60_000;
/** How far the hub's clock may run ahead of a writer's. */
const CLOCK_SKEW = 5 * MINUTE;

/**
 * A recreated hub numbers its events from 0 again, and they would be dropped as redelivered. Only its time tells a
 * new event from the old one with the same number.
 */
export async function refuseRecreatedHub(
  destination: Destination,
  events: readonly EventInfo[],
): Promise<void> {
  const { dataset, stream, partition } = destination;
  if (!events[0]?.enqueuedTime) return;
  const start = events[0].sequenceNumber === 0 ? events[0].enqueuedTime.getTime() : undefined;

  const committed = (await dataset.offsets())[stream];
  if (committed === undefined) {
    if (start !== undefined) await markStart(destination, start, false);
    return;
  }

  const repeat = events.findLast(({ sequenceNumber }) => sequenceNumber <= committed);
  if (!repeat) return;
  const isNewStart = start !== undefined && !(await isKnownStart(destination, start));
  if (!isNewStart && !(await isAfterLastAppend(destination, repeat))) return;

  throw invalidOption(
    `${partition} has an event ${isNewStart ? 0 : repeat.sequenceNumber} that ${dataset.url} does not know, ` +
      `although it has landed up to event ${committed}. If the hub was recreated, raise epoch. ` +
      'If it is being replayed, land it in a new dataset.',
  );
}

/** A stream that begins with event 0 leaves its time behind as a key. */
function markStart(
  { dataset, stream }: Destination,
  time: number,
  dryRun: boolean,
): Promise<{ status: string }> {
  const idempotencyKey = `${stream} began in minute ${Math.floor(time / MINUTE)}`;
  return dataset.write([], { mode: 'append', idempotencyKey, dryRun });
}

async function isKnownStart(destination: Destination, time: number): Promise<boolean> {
  // The slack is for a user's test that stamps each delivery with the current time.
  for (const when of [time, time - MINUTE]) {
    if ((await markStart(destination, when, true)).status === 'skipped') return true;
  }
  return false;
}

/** With an old checkpoint the host never delivers event 0. But no event has landed before the hub took it. */
async function isAfterLastAppend({ dataset }: Destination, { enqueuedTime }: EventInfo): Promise<boolean> {
  const appends = (await dataset.history()).filter(
    (job) => job.mode === 'append' && job.outcome === 'committed',
  );
  const earliest = Number(enqueuedTime) - CLOCK_SKEW;
  return appends.length > 0 && appends.every(({ time }) => time.getTime() < earliest);
}

// What a batch's sequence numbers say, beside the committed one: that events are missing, that they came again, or that
// the hub was recreated. A recreated hub numbers its events from 0, so only their enqueued times show that they are new.

import { counted } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { MINUTE } from '../../table/commit/store.ts';
import { keyDigest } from '../../table/markers.ts';
import { openTable, type TableRef } from '../../table/open.ts';
import type { EventInfo, HubEvent } from './events.ts';

/** The events of one call, and the stream that they go to. */
interface HubBatch {
  readonly ref: TableRef;
  readonly partition: string;
  readonly stream: string;
  readonly delivered: readonly HubEvent[];
  /** When the last of the events that had landed before this batch was enqueued, if that is known. */
  readonly storedTime: number | undefined;
}

/** Consecutive sequence numbers that the host did not deliver. */
interface Gap {
  readonly first: number;
  readonly last: number;
  /** False if these may be events for which `map` made no row, on another instance or before a restart. */
  readonly isCertain: boolean;
}

/** How far a stream had come before a batch. */
interface Position {
  /** The stored offset, which is that of the last event that gave a row or a dead letter. */
  readonly committed: number | undefined;
  /** The last event that this trigger has handled, whether or not it gave a row. */
  readonly handled: number | undefined;
  readonly mayDropEvents: boolean;
}

/** The gaps before and inside a batch. There is none before a stream's first event, or among redelivered events. */
function findGaps(events: readonly HubEvent[], { committed, handled, mayDropEvents }: Position): Gap[] {
  const handledTheLast = handled !== undefined && handled >= (committed ?? handled);
  let reached = handledTheLast ? handled : committed;

  const gaps: Gap[] = [];
  for (const [index, { info }] of events.entries()) {
    const { sequenceNumber } = info;
    if (reached !== undefined && sequenceNumber > reached + 1) {
      const isCertain = index > 0 || handledTheLast || !mayDropEvents;
      gaps.push({ first: reached + 1, last: sequenceNumber - 1, isCertain });
    }
    reached = Math.max(reached ?? sequenceNumber, sequenceNumber);
  }
  return gaps;
}

/** A compacted hub has a gap after most events, so only a few are named. */
const GAPS_NAMED = 5;

/** Such as `3, 7 to 9`. */
function describeGaps(gaps: readonly Gap[]): string {
  const named = gaps
    .slice(0, GAPS_NAMED)
    .map(({ first, last }) => (first === last ? `${first}` : `${first} to ${last}`))
    .join(', ');
  return gaps.length > GAPS_NAMED ? `${named} and ${gaps.length - GAPS_NAMED} more` : named;
}

export function reportGaps(
  context: Pick<Console, 'log' | 'warn'>,
  partition: string,
  events: readonly HubEvent[],
  position: Position,
): void {
  const gaps = findGaps(events, position);
  const certain = gaps.filter(({ isCertain }) => isCertain);
  const possible = gaps.filter(({ isCertain }) => !isCertain);
  if (certain.length > 0) {
    context.warn(
      `${partition}: there is a gap in the sequence numbers, at ${describeGaps(certain)}. The host did not deliver ` +
        "those events. Check the hub's retention, and that no other function uses this consumer group.",
    );
  }
  if (possible.length > 0) {
    context.log(
      `${partition}: no row has landed for sequence numbers ${describeGaps(possible)}. Either map made none of ` +
        'those events before this instance took the partition, or the host did not deliver them.',
    );
  }
}

/** Only the last committed number is stored, so a late event looks the same as a redelivered one. */
export function describeDropped(numbers: readonly number[]): string {
  const sorted = numbers.toSorted((a, b) => a - b);
  const [first, last] = [sorted[0], sorted.at(-1)];
  const events =
    first === last
      ? `event ${first}, because its number is`
      : `events ${first} to ${last}, because their numbers are`;
  return (
    `dropped ${counted(numbers.length, 'row')} of ${events} at or below the committed one. ` +
    'This is normal when the host redelivers events, and needs no action. ' +
    'But an event that comes late, from inside a gap, has not landed. ' +
    'Change epoch only for a recreated hub: on the same hub, it makes redelivered events land twice.'
  );
}

/** When the last of the events up to this number was enqueued. It never falls, even if the hub's clock steps back. */
export function latestTime({ delivered, storedTime }: HubBatch, last: number): number | undefined {
  let latest = storedTime ?? 0;
  for (const { sequenceNumber, enqueuedTime } of delivered.map(({ info }) => info)) {
    if (sequenceNumber > last) continue;
    if (!enqueuedTime) return undefined;
    latest = Math.max(latest, enqueuedTime.getTime());
  }
  return latest;
}

/** How far the hub's clock may run ahead of a writer's. */
const CLOCK_SKEW = 5 * MINUTE;

/** Throws if an event at or below the committed number is new, since it would be dropped as a duplicate. */
export async function refuseRecreatedHub(batch: HubBatch, committed: number): Promise<void> {
  const { ref, partition, delivered, storedTime } = batch;
  const events = delivered
    .map(({ info }) => info)
    .filter(({ sequenceNumber, enqueuedTime }) => sequenceNumber <= committed && enqueuedTime);
  if (events.length === 0) return;

  const unknown =
    storedTime === undefined
      ? await findNewWithoutStoredTime(batch, events)
      : events.find(({ enqueuedTime }) => Number(enqueuedTime) > storedTime);
  if (!unknown) return;

  throw invalidOption(
    `${partition} has an event ${unknown.sequenceNumber} that ${ref.url} does not know, although it has landed up ` +
      `to event ${committed}: it was enqueued at another time, ${unknown.enqueuedTime?.toISOString()}. ` +
      'If the hub was recreated, raise epoch. If it is being replayed, land it in a new dataset.',
    { suggestions: [{ option: 'epoch' }] },
  );
}

/** A stream whose last commit was by lakesink 0.2 has no stored time, so other signs must do. */
async function findNewWithoutStoredTime(
  batch: HubBatch,
  events: readonly EventInfo[],
): Promise<EventInfo | undefined> {
  const [first] = events;
  if (first.sequenceNumber === 0 && !(await isKnownStart(batch, first))) return first;
  const last = events[events.length - 1];
  return (await isAfterLastAppend(batch, last)) ? last : undefined;
}

/** Such a stream has the minute of its event 0 as an idempotency key. The next minute counts as the same start. */
async function isKnownStart({ ref, stream }: HubBatch, { enqueuedTime }: EventInfo): Promise<boolean> {
  const minute = Math.floor(Number(enqueuedTime) / MINUTE);
  const keys = [minute, minute - 1].map((stored) => keyDigest(`${stream} began in minute ${stored}`));
  const { markers } = await (await openTable(ref)).state();
  return (await markers.get('key', keys)).some((value) => value !== undefined);
}

async function isAfterLastAppend({ ref }: HubBatch, { enqueuedTime }: EventInfo): Promise<boolean> {
  const appends = (await (await openTable(ref)).history()).filter(
    (job) => (job.mode === 'append' || job.mode === 'upsert') && job.outcome === 'committed',
  );
  const earliest = Number(enqueuedTime) - CLOCK_SKEW;
  return appends.length > 0 && appends.every(({ time }) => time.getTime() < earliest);
}

import { invalidOption } from '../../core/options.ts';
import type { EventInfo } from './delivery.ts';
import type { Destination } from './land.ts';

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

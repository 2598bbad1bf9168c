import { invalidOption } from '../../core/options.ts';
import type { EventInfo } from './delivery.ts';
import type { Destination } from './land.ts';

const MINUTE = 60_000;

/**
 * A recreated hub numbers its events from 0 again, and they would all be dropped as redelivered. Only its time
 * tells the new event 0 from the old, so a stream that begins with one leaves that time behind as a key.
 */
export async function refuseRecreatedHub(
  { dataset, stream, partition }: Destination,
  first: EventInfo | undefined,
): Promise<void> {
  if (first?.sequenceNumber !== 0 || !first.enqueuedTime) return;

  const minute = Math.floor(first.enqueuedTime.getTime() / MINUTE);
  const mark = (when: number, dryRun: boolean): Promise<{ status: string }> =>
    dataset.write([], { mode: 'append', idempotencyKey: `${stream} began in minute ${when}`, dryRun });

  const committed = (await dataset.offsets())[stream];
  if (committed === undefined) {
    await mark(minute, false);
    return;
  }

  // The slack is for a user's test that stamps each delivery with the current time.
  for (const when of [minute, minute - 1]) {
    if ((await mark(when, true)).status === 'skipped') return;
  }
  throw invalidOption(
    `${partition} begins with an event 0 that ${dataset.url} does not know, although it has landed up to event ` +
      `${committed}. If the hub was recreated, raise epoch. If it is being replayed, land it in a new dataset.`,
  );
}

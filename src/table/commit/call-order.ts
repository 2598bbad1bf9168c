// The one queue that this process keeps for each table. It is process-wide because two `Dataset` objects, or two
// URLs, may name the same table. The queue has independent lanes, and a call waits only for earlier calls in its own:
// one for commits, one for jobs that change rows, one for writes with offsets, and one for look-ups of base versions.

import { ignore, untilAborted } from '../../core/async.ts';
import { waiting } from '../../core/telemetry.ts';
import { type Identity, storeKeyOf } from '../../locate/stores.ts';

/** Holds the look-ups of base versions that are under way. They run at once, and `openTable` waits for them. */
export const VERSION_LANE = 'version';

/**
 * A lane, or one part of a lane, such as one stream's. Calls in different parts run at once. A call that names no part
 * waits for those in every part, and they wait for it.
 */
type Lane = string | readonly [lane: string, part: string | undefined];

/** The last call in each part of a lane, if that is under way. */
type LastCalls = Map<string | undefined, Promise<unknown>>;

/** For each store, the lanes that have a call under way. */
const busyLanes = new WeakMap<object, Map<string, LastCalls>>();

function lanesOf(table: Identity): Map<string, LastCalls> {
  const lanes = busyLanes.get(storeKeyOf(table)) ?? new Map<string, LastCalls>();
  busyLanes.set(storeKeyOf(table), lanes);
  return lanes;
}

/** Runs `work` after the earlier calls in the lane. It is given the failure of a call just before, if one failed. */
export async function inCallOrder<Result>(
  table: Identity,
  lane: Lane,
  signal: AbortSignal | undefined,
  work: (earlierFailure?: { cause: unknown }) => Promise<Result>,
): Promise<Result> {
  const [name, part] = typeof lane === 'string' ? [lane] : lane;
  const lanes = lanesOf(table);
  const key = JSON.stringify([table.name, name]);
  const lastCalls: LastCalls = lanes.get(key) ?? new Map();
  lanes.set(key, lastCalls);

  const parts = part === undefined ? [...lastCalls.keys()] : [part, undefined];
  const ahead = parts.flatMap((part) => lastCalls.get(part) ?? []);
  const mustWait = ahead.length > 0 && lane !== VERSION_LANE;
  const earlier = Promise.allSettled(ahead).then((outcomes) => {
    const failed = outcomes.find((outcome) => outcome.status === 'rejected');
    return failed && { cause: failed.reason };
  });

  const call = earlier
    .then((failure) => {
      signal?.throwIfAborted();
      return work(failure);
    })
    .finally(() => {
      if (lastCalls.get(part) !== call) return;
      lastCalls.delete(part);
      if (lastCalls.size === 0) lanes.delete(key);
    });
  call.catch(ignore);
  lastCalls.set(part, call);

  // A cancelled caller leaves at once. Its call keeps its place, or the next would overtake those before it.
  const untilTurn = (): Promise<unknown> => untilAborted(earlier, signal);
  await (mustWait ? waiting('queue', untilTurn) : untilTurn());
  return call;
}

/** Resolves when the calls that are in the lane now have ended. */
export async function untilLaneIsEmpty(table: Identity, lane: string): Promise<void> {
  const lastCalls = lanesOf(table).get(JSON.stringify([table.name, lane]));
  await Promise.allSettled(lastCalls?.values() ?? []);
}

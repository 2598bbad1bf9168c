import { setTimeout as sleep } from 'node:timers/promises';
import type { ByteRange, Storage } from '../../src/core/storage.ts';
import { collect, interceptedStore } from './intercepted-store.ts';

export interface Traffic {
  /** How many requests were waited for in a row. */
  rounds: number;
  /** The requests that have begun and not ended. */
  running: number;
  /** The paths that were read, and how many bytes of each. */
  readonly reads: { path: string; bytes: number }[];
  mostBytesInFlight: number;
}

/**
 * Answers requests in rounds. A round lasts `roundMs`, and then until this thread has nothing left to do, so the rounds
 * count the requests in a row and not the time spent computing. A call on several files is one request.
 */
export function slowStore(store: Storage, roundMs: number): { storage: Storage; traffic: Traffic } {
  const traffic: Traffic = { rounds: 0, running: 0, reads: [], mostBytesInFlight: 0 };
  let round: Promise<void> | undefined;
  let bytesInFlight = 0;

  async function request<Result>(effect: () => Promise<Result>): Promise<Result> {
    traffic.running++;
    round ??= sleep(roundMs)
      .then(untilIdle)
      .then(() => {
        traffic.rounds++;
        round = undefined;
        bytesInFlight = 0;
      });
    const answered = round;
    try {
      return await effect();
    } finally {
      await answered;
      traffic.running--;
    }
  }

  async function* read(path: string, range?: ByteRange): AsyncGenerator<Uint8Array> {
    yield* await request(async () => {
      const chunks = await collect(store.read(path, range));
      const bytes = chunks.reduce((sum, { length }) => sum + length, 0);
      traffic.reads.push({ path, bytes });
      bytesInFlight += bytes;
      traffic.mostBytesInFlight = Math.max(traffic.mostBytesInFlight, bytesInFlight);
      return chunks;
    });
  }

  return { storage: { ...interceptedStore(store, request), read }, traffic };
}

async function untilIdle(): Promise<void> {
  for (;;) {
    const before = performance.eventLoopUtilization();
    await sleep(2);
    if (performance.eventLoopUtilization(before).utilization < 0.5) return;
  }
}

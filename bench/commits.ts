import { setTimeout as sleep } from 'node:timers/promises';
import { MemoryStorage } from '../adapters/memory/storage.ts';
import { dataset } from '../src/index.ts';
import { interceptedStore } from '../test/support/intercepted-store.ts';

const APPENDERS = 32;
const REQUEST_MS = 20;
/** Longer than any wait that could pass, so that an appender that starves shows in the result. */
const RUN_MS = 40_000;

export interface CommitFigures {
  readonly commitsPerSecond: number;
  /** The longest that one call of `write` took. */
  readonly worstWaitMs: number;
}

/** A request takes effect half way through its time. A call on several files sends theirs side by side. */
async function request<Result>(effect: () => Promise<Result>): Promise<Result> {
  await sleep(REQUEST_MS / 2);
  return effect().finally(() => sleep(REQUEST_MS / 2));
}

/** Runs independent appenders, each committing one row after another, and checks that every row is in once. */
export async function measureCommits(format: 'json' | 'delta'): Promise<CommitFigures> {
  const store = new MemoryStorage();
  const waits: number[] = [];
  const start = performance.now();

  async function keepAppending(appender: number): Promise<void> {
    // Each appender has its own connection, so they meet only in the store, as separate machines do.
    const events = dataset('events', { storage: interceptedStore(store, request), format });
    for (let n = 0; performance.now() - start < RUN_MS; n++) {
      const calledAt = performance.now();
      await events.write([{ id: `${appender}-${n}` }], { mode: 'append' });
      waits.push(performance.now() - calledAt);
    }
  }

  await Promise.all(Array.from({ length: APPENDERS }, (_, appender) => keepAppending(appender)));
  const seconds = (performance.now() - start) / 1000;

  const rows = await dataset('events', { storage: store }).read().collect();
  if (rows.length !== waits.length || new Set(rows.map(({ id }) => id)).size !== waits.length) {
    throw new Error(`${waits.length} commits of one row each left ${rows.length} rows.`);
  }
  return { commitsPerSecond: waits.length / seconds, worstWaitMs: Math.max(...waits) };
}

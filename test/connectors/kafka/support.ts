import { onTestFinished, vi } from 'vitest';
import { MemoryStorage } from '../../../adapters/memory/storage.ts';
import { consume } from '../../../src/connectors/kafka/index.ts';
import { dataset, LakesinkError } from '../../../src/index.ts';
import { interceptedStore } from '../../support/intercepted-store.ts';

export const schema = { id: 'int' };

export const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
export const rowsOf = (from, to) => range(from, to).map((id) => ({ id }));
export const sortedIds = (rows) => rows.map(({ id }) => Number(id)).sort((a, b) => a - b);
export const idsIn = async (table) => sortedIds(await table.read().collect());

export const until = (condition, timeout = 100_000) => vi.waitUntil(condition, { timeout, interval: 5 });

/** Runs `consume` until `stop`, or until the test ends. `reach` waits for the stored offsets of `topic/partition`s. */
export function start(kafka, table, options = {}) {
  const stopper = new AbortController();
  const letters = dataset('letters', { storage: new MemoryStorage() });
  const commits = [];
  const offsets = {};
  const done = consume(kafka, table, {
    groupId: 'lake',
    topics: ['t'],
    deadLetter: { to: letters },
    commitEvery: { ms: 5 },
    signal: stopper.signal,
    ...options,
    onCommit(result) {
      commits.push(result);
      for (const [stream, offset] of Object.entries(result.offsets))
        offsets[/^kafka\/(.*)@/.exec(stream)[1]] = offset;
      return options.onCommit?.(result);
    },
  });
  done.catch(() => {});

  function stop() {
    stopper.abort();
    return done;
  }
  onTestFinished(() => stop().catch(() => {}));

  const hasReached = (wanted) => Object.entries(wanted).every(([name, offset]) => offsets[name] >= offset);
  const reach = (wanted) => Promise.race([done, until(() => hasReached(wanted))]);
  return { done, stop, reach, commits, letters };
}

/** The messages of the process's warnings with these codes, which are not printed, until the test ends. */
export function warningsOf(...codes) {
  const messages = [];
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation((message, options) => {
    if (codes.includes(options?.code)) messages.push(message);
  });
  onTestFinished(() => spy.mockRestore());
  return messages;
}

/** A store in memory. While `isDown`, each request fails, even one that has had its effect, and counts in `failures`. */
export function flakyStore() {
  const state = { isDown: false, failures: 0, afterRequest: () => {} };
  state.storage = interceptedStore(new MemoryStorage(), async (effect) => {
    const wasDown = state.isDown;
    const result = wasDown ? undefined : await effect();
    state.afterRequest();
    if (!wasDown && !state.isDown) return result;
    state.failures++;
    throw new LakesinkError('STORAGE', 'The store is down.', { retryable: true });
  });
  return state;
}

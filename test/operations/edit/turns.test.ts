import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { MemoryStorage } from '../../../adapters/memory/storage.ts';
import { dataset } from '../../../src/index.ts';
import { generate } from '../../support/rows.ts';

const UPSERT = { mode: 'upsert', key: 'id' };
const LARGE = 5000;

function deferred() {
  const made = {};
  made.promise = new Promise((resolve) => {
    made.resolve = resolve;
  });
  return made;
}

/** A table of one row, whose data file can be read only once `gate` has resolved. */
async function gatedTable(gate) {
  const storage = new MemoryStorage('turns');
  const table = dataset('data', { storage, format: 'delta' });
  await table.write([{ id: 0, n: 0 }]);

  const searching = deferred();
  const state = { hasSearched: false, searching: searching.promise };
  const read = storage.read.bind(storage);
  storage.read = async function* (path, range) {
    if (path.endsWith('.parquet')) {
      state.hasSearched = true;
      searching.resolve();
      await gate;
    }
    yield* read(path, range);
  };
  state.upsert = (rows, options) =>
    table.write(
      generate(rows, (id) => ({ id, n: 1 })),
      { ...UPSERT, ...options },
    );
  return state;
}

test('a fourth large job waits its turn, while a small one and one with its own budget go on', async () => {
  const gate = deferred();
  const [a, b, c, waiter, cancelled] = await Promise.all(
    Array.from({ length: 5 }, () => gatedTable(gate.promise)),
  );
  const running = [a, b, c].map(({ upsert }) => upsert(LARGE));
  await Promise.all([a, b, c].map(({ searching }) => searching));

  const stop = new AbortController();
  const waiting = waiter.upsert(LARGE);
  const failure = cancelled.upsert(LARGE, { signal: stop.signal }).catch((error) => error);

  expect(await (await gatedTable()).upsert(10)).toMatchObject({ updated: 1, inserted: 9 });
  const own = await (await gatedTable()).upsert(LARGE, { maxMemory: 32 * 2 ** 20 });
  expect(own).toMatchObject({ updated: 1, inserted: LARGE - 1 });
  expect([waiter.hasSearched, cancelled.hasSearched]).toEqual([false, false]);

  stop.abort();
  expect(await failure).toMatchObject({ name: 'AbortError' });
  gate.resolve();
  for (const result of await Promise.all([...running, waiting]))
    expect(result).toMatchObject({ updated: 1, inserted: LARGE - 1 });
});

test('large updates whose functions await other large jobs all end', async () => {
  const entered = [deferred(), deferred(), deferred()];

  const updates = entered.map(async ({ resolve }) => {
    const table = dataset('data', { storage: new MemoryStorage() });
    await table.write([{ id: 0, n: 0, noise: randomBytes(300_000) }]);
    const other = await gatedTable();

    await table.update({ id: 0 }, async () => {
      resolve();
      await Promise.all(entered.map(({ promise }) => promise));
      return { n: (await other.upsert(LARGE)).inserted };
    });
    return table.read().select('n').collect();
  });
  expect(await Promise.all(updates)).toEqual(entered.map(() => [{ n: LARGE - 1 }]));
});

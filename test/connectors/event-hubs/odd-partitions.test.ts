import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { eventHubTrigger } from '../../../src/connectors/event-hubs/trigger.ts';
import { dataset, fs } from '../../../src/index.ts';
import { hubBatch } from '../../support/connectors.ts';
import { duckdb } from '../../support/duckdb.ts';
import { eachAdapter, quickStores, stores } from '../../support/stores.ts';
import { tempFolder } from '../../support/temp.ts';

const ways = {
  async trigger(events, to, rows) {
    const { handler } = eventHubTrigger(events, {
      connection: 'HUB',
      eventHubName: 'hub',
      deadLetter: { to },
    });
    await handler(...hubBatch(1, rows));
  },
  write: (events, to, rows) => events.write(rows, { mode: 'append', deadLetter: { to } }),
};

const byId = (a, b) => a.id - b.id;

describe.for(eachAdapter)('on $name', (store) => {
  const isAzure = ['azurite', 'dfs'].includes(store.name);

  async function setUp(partitionBy) {
    const { url, options } = await store.fresh();
    const schema = { id: 'int', ...Object.fromEntries(partitionBy.map((name) => [name, 'string'])) };
    const events = dataset(`${url}/events`, { ...options, schema, partitionBy });
    const dead = dataset(`${url}/dead`, options);
    return {
      events,
      dead,
      options,
      landed: async () => (await events.read().collect()).sort(byId),
      letters: async () => (await dead.read().collect()).sort((a, b) => a.position - b.position),
    };
  }

  // Both ways ask the store in the same manner, so one is enough on a server.
  const waysHere = stores.includes(store) ? ways : { write: ways.write };

  describe.skipIf(store.skip).each(Object.entries(waysHere))('by %s', (_, send) => {
    test('only the characters that the store refuses make bad rows', async () => {
      const { events, dead, landed, letters } = await setUp(['v']);
      const values = ['\ud800', '\uffff', 'O\u0092Brien', '\ue000', '\ufffd', 'Zoë 東京 😀'];
      const rows = values.map((v, index) => ({ id: index + 1, v }));
      await send(events, dead, rows);

      const refused = isAzure ? 5 : 1;
      expect(await landed()).toEqual(rows.slice(refused));
      expect((await letters()).map(({ record }) => JSON.parse(record).id)).toEqual(
        rows.slice(0, refused).map(({ id }) => id),
      );
    });

    test.skipIf(store.name === 'memory')('a path too long for the store makes a bad row', async () => {
      const columns = [...'abcdefghijklmnopq'];
      const rowOf = (id, value) => ({ id, ...Object.fromEntries(columns.map((name) => [name, value])) });
      const { events, dead, landed, letters } = await setUp(columns);
      await send(events, dead, [rowOf(1, 'x'.repeat(250)), rowOf(2, 'x')]);

      expect(await landed()).toEqual([rowOf(2, 'x')]);
      expect(await letters()).toMatchObject([{ position: 1, reason: expect.stringContaining('at most') }]);
    });

    test.skipIf(!isAzure)('a path too deep for the store makes a bad row', async () => {
      const columns = Array.from({ length: 60 }, (_, index) => `c${index}`);
      const { events, dead, letters } = await setUp(columns);
      await send(events, dead, [{ id: 1, ...Object.fromEntries(columns.map((name) => [name, 'x'])) }]);
      expect(await letters()).toMatchObject([{ reason: expect.stringContaining('61 levels') }]);
    });

    // Each value makes a folder and a file.
    test.runIf(quickStores.includes(store))(
      'any value is a bad row, or reads back here and in DuckDB and can be replaced',
      async () => {
        const character = fc.oneof(
          fc.string({ unit: 'binary', minLength: 1, maxLength: 1 }),
          fc.string({ unit: 'binary-ascii', minLength: 1, maxLength: 1 }),
          fc.constantFrom(...'. %+&/\\\u0085\u00a0\u2028\ufeff\ufdd0\ufffe\udc00', '%41', 'é'.repeat(60)),
        );
        const value = fc.string({ unit: character, minLength: 1, maxLength: 3 });
        const odd = fc.sample(fc.record({ a: value, b: value }), { seed: 11, numRuns: 40 });
        const rows = [...odd, { a: '\ud800', b: 'b' }].map((row, index) => ({ id: index + 1, ...row }));

        const { events, dead, options, landed, letters } = await setUp(['a', 'b']);
        await send(events, dead, rows);
        const rejected = new Set((await letters()).map(({ position }) => position));
        const good = rows.filter(({ id }) => !rejected.has(id));
        expect(good.length).toBeGreaterThan(10);
        expect(await landed()).toEqual(good);

        await events.write(good, { mode: 'overwritePartitions' });
        const copy = `${tempFolder()}/events`;
        await fs.cp(events.url, copy, { ...options, recursive: true });
        // As hex, because DuckDB's client drops a byte order mark at the start of a string.
        const hex = (text) => Buffer.from(text).toString('hex').toUpperCase();
        const files = `read_parquet('${copy}/**/*.parquet', hive_types_autocast = false)`;
        expect(await duckdb(`SELECT id, hex(a) AS a, hex(b) AS b FROM ${files} ORDER BY id`)).toEqual(
          good.map(({ id, a, b }) => ({ id, a: hex(a), b: hex(b) })),
        );
      },
    );
  });

  test.skipIf(store.skip || !isAzure)(
    'with no deadLetter, the error names the row and the character',
    async () => {
      const { events } = await setUp(['v']);
      await expect(events.write([{ id: 1, v: 'O\u0092Brien' }])).rejects.toMatchObject({
        code: 'INVALID_DATA',
        message: expect.stringMatching(/^In row 1: .* column 'v' .* U\+0092/),
      });
    },
  );
});

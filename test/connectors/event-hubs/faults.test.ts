// Only an event's own fault makes it a dead letter. Any other holds the partition.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { MemoryStorage } from '../../../adapters/memory/storage.ts';
import { eventHubTrigger } from '../../../src/connectors/event-hubs/trigger.ts';
import { dataset, LakesinkError } from '../../../src/index.ts';
import { hubBatch } from '../../support/connectors.ts';
import { duckdb } from '../../support/duckdb.ts';
import { FORMATS, fresh, judged } from '../../support/formats.ts';
import { interceptedStore } from '../../support/intercepted-store.ts';
import { tempFolder } from '../../support/temp.ts';

const schema = { id: 'int', kind: 'string' };
const UPSERT = { mode: 'upsert', key: 'id' };

function triggerFor(table, options = UPSERT) {
  const dead = dataset(`${tempFolder()}/dead`);
  const hub = { connection: 'HUB', eventHubName: 'hub', deadLetter: { to: dead } };
  const { handler } = eventHubTrigger(table, { ...hub, ...options });
  const deliver = (...batch) => handler(...hubBatch(...batch));

  async function expectHeld(code, ...batch) {
    const before = await table.offsets();
    await expect(deliver(...batch)).rejects.toMatchObject({ code });
    expect(await table.offsets()).toEqual(before);
    await expect(dead.read().count()).rejects.toMatchObject({ code: 'NOT_FOUND' });
  }
  return { handler, deliver, dead, expectHeld };
}

async function filled(format) {
  const table = fresh(format, { schema });
  const { files } = await table.write([1, 2].map((id) => ({ id, kind: 'old' })));
  return { table, path: `${table.url}/${files[0].path}` };
}

test.each(FORMATS)('a damaged file of a %s table holds an upsert until it is restored', async (format) => {
  const { table, path } = await filled(format);
  const { deliver, expectHeld } = triggerFor(table);
  const events = [1, 3].map((id) => ({ id, kind: 'new' }));
  const sound = readFileSync(path);

  writeFileSync(
    path,
    Buffer.from(sound)
      .fill('"', sound.length - 4)
      .fill(',', sound.length - 1),
  );
  await expectHeld('CORRUPT', 5, events);
  writeFileSync(path, sound.subarray(0, -5));
  await expectHeld('CORRUPT', 5, events);

  writeFileSync(path, sound);
  await deliver(5, events);
  expect((await judged(table, format)).map(({ kind }) => kind)).toEqual(['new', 'old', 'new']);
});

test('a batch that fails after its dead letters have committed does not repeat them', async () => {
  const dead = dataset('dead', { storage: new MemoryStorage() });
  let mayFail = true;
  const storage = interceptedStore(new MemoryStorage(), async (effect) => {
    if (mayFail && (await dead.version()) > 0) throw new LakesinkError('ACCESS_DENIED', 'The host is gone.');
    return effect();
  });
  const table = dataset('table', { storage, format: 'delta', schema });
  const deliver = (...batch) => triggerFor(table, { deadLetter: { to: dead } }).deliver(...batch);

  await expect(deliver(5, [{ id: 1 }, { id: 'x' }])).rejects.toThrow('The host is gone');
  mayFail = false;
  await deliver(5, [{ id: 1 }, { id: 'x' }, { id: 'x' }]);

  expect(await table.read().count()).toBe(1);
  expect((await dead.read().collect()).map(({ position }) => position).sort()).toEqual([6, 7]);
});

describe("a fault that has the code of an event's", () => {
  test('a stored file of other types', async () => {
    const { table, path } = await filled('parquet');
    await duckdb(`COPY (SELECT 1 AS id, [1] AS kind UNION ALL SELECT 2, [2]) TO '${path}'`);
    await triggerFor(table).expectHeld('SCHEMA_MISMATCH', 5, [{ id: 1, kind: 'new' }]);
  });

  test("another tool's file, which needs a schema to be rewritten", async () => {
    const { table, path } = await filled('parquet');
    await duckdb(`COPY (FROM '${path}') TO '${table.url}/theirs.parquet'`);
    rmSync(path);
    await triggerFor(dataset(table.url)).expectHeld('SCHEMA_MISMATCH', 5, [{ id: 1, kind: 'new' }]);
  });

  test('a stray file', async () => {
    const { table } = await filled('parquet');
    writeFileSync(`${table.url}/notes.txt`, 'Hello');
    await triggerFor(table).expectHeld('CORRUPT', 5, [{ id: 1, kind: 'new' }]);
  });

  test.each(['parquet', 'delta'])(
    'a column that was added to the %s table and not declared',
    async (format) => {
      const { table } = await filled(format);
      await dataset(table.url).write([{ id: 1, kind: 'old', unit: 'm' }], { ...UPSERT, mergeSchema: true });
      await triggerFor(table).expectHeld('SCHEMA_MISMATCH', 5, [{ id: 1, kind: 'new' }]);
    },
  );
});

test('a damaged table that map reads holds the partition', async () => {
  const { table: kinds, path } = await filled('delta');
  writeFileSync(path, 'PAR1');
  const map = async ({ id }) => (await kinds.read({ where: { id } }).collect())[0];
  await triggerFor(fresh('delta', { schema }), { map }).expectHeld('CORRUPT', 5, [{ id: 1 }]);
});

test('a number that the host rounded holds the partition, and lands whole once it comes as bytes', async () => {
  const table = fresh('delta', { schema: { id: 'long' } });
  const { handler, deliver } = triggerFor(table, {});
  const body = '{"id":9007199254740993}';
  await expect(handler([JSON.parse(body)], hubBatch(5, [body])[1])).rejects.toThrow("dataType 'binary'");

  await deliver(5, [body]);
  expect(await table.read().collect()).toEqual([{ id: 9007199254740993n }]);
});

test.each(['parquet', 'delta'])(
  'an event that fails a whole upsert into %s is a dead letter',
  async (format) => {
    const table = fresh(format, { schema, partitionBy: 'kind' });
    const { deliver, dead } = triggerFor(table, { ...UPSERT, within: { kind: 'a' } });
    await deliver(
      1,
      [1, 2, 3].map((id) => ({ id, kind: id === 2 ? 'b' : 'a' })),
    );

    expect((await judged(table, format)).map(({ id }) => id)).toEqual([1, 3]);
    expect(await dead.read().collect()).toMatchObject([{ position: 2, code: 'INVALID_DATA' }]);
  },
);

test.each([{}, UPSERT])(
  'an event whose new column no file can hold is a dead letter, with %j',
  async (options) => {
    const { table } = await filled('delta');
    const { deliver, dead } = triggerFor(table, { ...options, mergeSchema: true });
    await deliver(1, [
      { id: 4, kind: 'a', 'a b': 1 },
      { id: 5, kind: 'a' },
    ]);

    expect((await judged(table, 'delta')).map(({ id }) => id)).toEqual([1, 2, 5]);
    expect(await dead.read().count()).toBe(1);
  },
);

import { finished } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { day } from '../../src/index.ts';
import { inEachFormat } from '../support/changing.ts';
import { onDisk } from '../support/protocols.ts';
import { expectFailure, generate, idsOf, rowsById } from '../support/rows.ts';
import { filesBelow } from '../support/temp.ts';

const ORDERS = [
  { id: 1, total: 1.5, note: 'a', country: 'UK' },
  { id: 2, total: 2.5, note: null, country: 'UK' },
  { id: 3, total: 3.5, note: 'c', country: 'DE' },
];

async function orders(table, settings = {}) {
  const data = await table.fresh({ partitionBy: 'country', ...settings });
  await data.write(ORDERS);
  return data;
}

describe.each(inEachFormat)('in $name', (table) => {
  test('an object sets its columns in the rows that match, which may move to another partition', async () => {
    const data = await orders(table);
    const result = await data.update({ country: 'UK', total: { lt: 2 } }, { country: 'GB', note: null });
    expect(result).toMatchObject({ status: 'committed', inserted: 0, updated: 1, deleted: 0 });
    expect(await rowsById(data)).toEqual([{ ...ORDERS[0], country: 'GB', note: null }, ORDERS[1], ORDERS[2]]);

    const judged = (await table.judge(data.url)).map(({ id, country }) => `${id} ${country}`);
    expect(judged.sort()).toEqual(['1 GB', '2 UK', '3 DE']);
  });

  test.each(
    Object.entries({
      delete: (data) => data.delete({ id: 3 }),
      upsert: (data) => data.write([ORDERS[2]], { mode: 'upsert', key: 'id' }),
    }),
  )(
    'a function that awaits a job of the kind %s on the same table fails, and does not hang',
    async (_, job) => {
      const data = await orders(table);
      const updating = data.update({ id: 1 }, async () => ({ total: (await job(data)).version }));
      await expectFailure(updating, 'INVALID_OPTION', 'make them after the update');
      expect(await rowsById(data)).toEqual(ORDERS);
      expect(await data.history()).toHaveLength(1);
    },
  );

  test('a function may leave a job for later, and write to a sink of the same table', async () => {
    const data = await orders(table);
    const sink = data.sink({ mode: 'upsert', key: 'id', missingColumns: 'keep', commitEvery: { rows: 1 } });
    const later = [];
    const updating = data.update({ id: 1 }, async () => {
      later.push(updating.then(() => data.delete({ id: 3 })));
      await new Promise((taken) => sink.write({ id: 2, total: 9 }, taken));
      return { total: 0 };
    });
    await updating;
    await Promise.all([...later, finished(sink.end())]);
    expect((await rowsById(data)).map(({ total }) => total)).toEqual([0, 9]);
  });

  test('a function, which may be async, sees each matching row as read gives it', async () => {
    const data = await orders(table);
    const seen = [];
    await data.update({ note: { ne: null } }, async (row) => {
      seen.push(row);
      return row.id === 1 ? { total: row.total * 2 } : {};
    });
    expect(seen.sort((a, b) => a.id - b.id)).toEqual([ORDERS[0], ORDERS[2]]);
    expect(await rowsById(data)).toEqual([{ ...ORDERS[0], total: 3 }, ORDERS[1], ORDERS[2]]);
  });
});

describe.each(onDisk)('on $name', (table) => {
  test('rows need no key, and an empty condition matches all', async () => {
    const data = await table.fresh();
    await data.write([{ n: 1 }, { n: 1 }]);
    expect(await data.update({}, ({ n }) => ({ n: n + 1 }))).toMatchObject({ updated: 2, rows: 2 });
    expect(await data.read().collect()).toEqual([{ n: 2 }, { n: 2 }]);
  });

  test('values that a Date or a number cannot hold stay exact, also if the function hands them back', async () => {
    const schema = { at: 'timestamp', big: 'long', log: 'array<timestamp>' };
    const at = '2024-03-01T12:00:00.123456Z';
    const data = await table.fresh({ schema });
    await data.write([{ n: 0, at, big: 2n ** 62n + 1n, log: [at] }]);
    const [before] = await table.judge(data.url);

    await data.update({}, { n: 1 });
    await data.update({}, (row) => ({ ...row, n: row.n + 1 }));
    expect(await table.judge(data.url)).toEqual([{ ...before, n: '2' }]);
    expect(await data.read({ where: { at } }).count()).toBe(1);
  });

  test('a value that the function changes in place is stored', async () => {
    const data = await table.fresh();
    await data.write([{ tags: ['a'], at: new Date(0) }]);
    await data.update({}, (row) => {
      row.tags.push('b');
      row.at.setTime(5);
      return row;
    });
    expect(await data.read().collect()).toEqual([{ tags: ['a', 'b'], at: new Date(5) }]);
  });

  test('a struct is replaced whole', async () => {
    const data = await table.fresh();
    await data.write([{ to: { city: 'Oslo', zip: 'N' } }]);
    await data.update({}, { to: { city: 'Rome' } });
    expect(await data.read().collect()).toEqual([{ to: { city: 'Rome', zip: null } }]);
  });

  test('a time rule is computed again, and its column cannot be set', async () => {
    const data = await table.fresh({ partitionBy: day('at', { as: 'dt' }) });
    await data.write([{ at: new Date('2024-03-01') }]);
    await data.update({ dt: '2024-03-01' }, (row) => ({ ...row, at: new Date('2024-03-05') }));
    expect(await data.partitions()).toMatchObject([{ values: { dt: '2024-03-05' } }]);
    await expectFailure(data.update({}, { dt: '2024-03-09' }), 'INVALID_OPTION', "computed from 'at'");
  });

  test('with bigint, the function gets each long as one', async () => {
    const data = await orders(table);
    await data.update({ id: 3 }, ({ id }) => ({ id: id + 1n }), { bigint: true });
    expect(await idsOf(data)).toEqual([1, 2, 4]);
  });

  test('an idempotencyKey applies it once', async () => {
    const data = await orders(table);
    const raise = () =>
      data.update({ id: 1 }, ({ total }) => ({ total: total + 1 }), { idempotencyKey: 'k' });
    expect(await raise()).toMatchObject({ updated: 1 });
    expect(await raise()).toMatchObject({ skipped: 'key', updated: 0 });
    expect((await rowsById(data))[0].total).toBe(2.5);
  });

  test('bad input, a dry run and a condition that matches nothing change nothing', async () => {
    const data = await orders(table, { schema: { total: 'double not null' } });
    const before = filesBelow(data.url);
    const cases = [
      [{ note: undefined }, 'INVALID_OPTION', "'note' is set to undefined"],
      [() => ({ note: undefined }), 'INVALID_OPTION', "'note' is set to undefined"],
      [{}, 'INVALID_OPTION', 'needs the columns to set'],
      [undefined, 'INVALID_OPTION', 'needs the columns to set'],
      [() => undefined, 'INVALID_OPTION', 'must give an object'],
      [{ Note: 'x' }, 'INVALID_OPTION', "no column 'Note'"],
      [() => ({ Note: 'x' }), 'INVALID_OPTION', "no column 'Note'"],
      [{ id: 'x' }, 'SCHEMA_MISMATCH', "column 'id'"],
      [({ id }) => ({ id: id === 3 ? 0.5 : id }), 'SCHEMA_MISMATCH', "column 'id'"],
      [{ total: null }, 'SCHEMA_MISMATCH', "'total'"],
    ];
    for (const [set, code, text] of cases) await expectFailure(data.update({}, set), code, text);
    await expectFailure(data.update({ id: undefined }, { note: 'x' }), 'INVALID_OPTION', 'undefined');
    await expectFailure((await table.fresh()).update({}, { note: 'x' }), 'NOT_FOUND');

    const own = new Error('From the function');
    await expect(data.update({}, () => Promise.reject(own))).rejects.toBe(own);
    expect(await data.update({ id: 9 }, { note: 'x' })).toMatchObject({
      skipped: 'nothing-to-do',
      updated: 0,
    });
    expect(await data.update({}, { note: 'x' }, { dryRun: true })).toMatchObject({
      status: 'dry-run',
      updated: 3,
    });
    expect(filesBelow(data.url)).toEqual(before);
  });

  test('rows far past the memory budget all change', async () => {
    const data = await table.fresh({ partitionBy: 'k' });
    await data.write(generate(20_000, (id) => ({ id, text: `${id}`.padEnd(100), k: id % 2 })));
    await data.update({ id: { gte: 10 } }, ({ id }) => ({ k: id % 3 }), { maxMemory: 256 * 1024 });
    const isRight = ({ id, text, k }) => Number(text) === id && k === id % (id < 10 ? 2 : 3);
    expect([await data.read().count(), await data.read().filter(isRight).count()]).toEqual([20_000, 20_000]);
  });
});

// What `missingColumns` makes of rows that lack columns. `missing-columns.test.ts` has the ways in which a source can lack one.
import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset, day } from '../../../src/index.ts';
import { inEachFormat } from '../../support/changing.ts';
import { onOneProtocol } from '../../support/protocols.ts';
import { expectFailure, generate, rowsById } from '../../support/rows.ts';
import { filesBelow, tempFolder } from '../../support/temp.ts';

const UPSERT = { mode: 'upsert', key: 'id', deleteWhen: { op: 'd' } };
const KEEP = { ...UPSERT, missingColumns: 'keep' };
const STORED = [1, 2, 3].map((id) => ({ id, qty: 1, note: 'kept', k: 'a' }));

async function filled(table, settings = {}) {
  const data = await table.fresh({ partitionBy: 'k', ...settings });
  await data.write(STORED);
  return data;
}

describe.each(inEachFormat)('in $name', (table) => {
  test.each([
    ['keep', 'kept'],
    ['null', null],
  ])(
    "under '%s', a column that is absent or undefined is %s, and a null clears",
    async (missingColumns, note) => {
      const data = await filled(table);
      const changes = [
        { id: 1, qty: 2, k: 'a' },
        { id: 2, qty: 2, note: undefined, k: 'b' },
        { id: 3, qty: 2, note: null, k: 'a' },
        { id: 4, qty: 2, k: 'a' },
      ];
      expect(await data.write(changes, { ...UPSERT, missingColumns })).toMatchObject({
        inserted: 1,
        updated: 3,
      });
      expect(await rowsById(data)).toEqual(
        changes.map((row) => ({ ...row, note: row.id < 3 ? note : null })),
      );
      const judged = (await table.judge(data.url)).sort((a, b) => a.id - b.id);
      expect(judged.map((row) => row.note)).toEqual([note, note, null, null]);
    },
  );
});

describe.each(onOneProtocol)('on $name', (table) => {
  test('a CSV file keeps the columns that it lacks, and clears with an empty field', async () => {
    const data = await filled(table);
    await data.write(createDataFrame(Buffer.from('id,qty\n1,5\n2,\n'), { format: 'csv' }), KEEP);
    expect(await rowsById(data)).toEqual([{ ...STORED[0], qty: 5 }, { ...STORED[1], qty: null }, STORED[2]]);
  });

  test.each([
    ['stored', {}],
    ['declared', { schema: { note: 'string' } }],
  ])('with neither choice, a row that would erase a %s column fails the job', async (_, settings) => {
    const data = await filled(table, settings);
    const before = filesBelow(data.url);
    const to = dataset(tempFolder());
    const changes = [STORED[0], { id: 'bad' }, { id: 2, qty: 2, k: 'a' }];

    const refused = data.write(changes, { ...UPSERT, deadLetter: { to } });
    const error = await expectFailure(refused, 'SCHEMA_MISMATCH', 'row 3', "'note'", "'keep'", "'null'");
    expect(error.details).toMatchObject({ position: 3, column: 'note' });
    expect([filesBelow(data.url), filesBelow(to.url)]).toEqual([before, []]);
  });

  test('with neither choice, a row may lack a column in which its key has no value', async () => {
    const data = await filled(table);
    const partial = [1, 2, 4].map((id) => ({ id, qty: 2, k: 'a' }));
    await data.write([{ ...STORED[0], note: null }], UPSERT);
    await data.write([{ id: 2, op: 'd' }, ...partial], UPSERT);
    expect((await rowsById(data)).map(({ note }) => note)).toEqual([null, null, 'kept', null]);
  });

  test("with neither choice, a row may not erase the value of the same job's earlier row", async () => {
    const data = await table.fresh();
    const refused = data.write([{ id: 1, note: 'new' }, { id: 1 }], UPSERT);
    await expectFailure(refused, 'SCHEMA_MISMATCH', 'row 2', "'note'");
  });

  test("a key's rows apply in order, and after a delete a missing column is null", async () => {
    const changes = [
      { id: 1, qty: 2 },
      { id: 2, op: 'd' },
      { id: 1, k: 'b' },
      { id: 2, qty: 7 },
      { id: 1, qty: 3 },
      { id: 2, k: 'b' },
    ];
    for (const jobs of [[changes], changes.map((change) => [change])]) {
      const data = await filled(table);
      for (const job of jobs) await data.write(job, KEEP);
      expect(await rowsById(data)).toEqual([
        { id: 1, qty: 3, note: 'kept', k: 'b' },
        { id: 2, qty: 7, note: null, k: 'b' },
        STORED[2],
      ]);
    }
  });

  test('a partial row that loses to a newer one is dropped whole, with a warning', async () => {
    const data = await filled(table);
    const changes = [
      { id: 1, qty: 5 },
      { id: 1, qty: 3, note: 'late' },
      { id: 2, qty: 0, note: 'late' },
    ];
    const { warnings, unchanged } = await data.write(changes, { ...KEEP, latestBy: 'qty' });
    expect(warnings).toContainEqual(expect.stringContaining('2 rows that lack columns were dropped whole'));
    expect(unchanged).toBe(1);
    expect(await rowsById(data)).toEqual([{ ...STORED[0], qty: 5 }, STORED[1], STORED[2]]);
  });

  test.each([UPSERT, KEEP])('a struct is one value, and is replaced whole: %o', async (options) => {
    const data = await table.fresh();
    await data.write([{ id: 1, to: { city: 'Oslo', zip: 'N' } }]);
    await data.write([{ id: 1, to: { city: 'Rome' } }], options);
    expect(await rowsById(data)).toEqual([{ id: 1, to: { city: 'Rome', zip: null } }]);
  });

  test('a kept value stays exact, and a kept time keeps the row in its partition', async () => {
    const at = '2024-03-01T12:00:00.123456Z';
    const data = await table.fresh({ partitionBy: day('at', { as: 'dt' }), schema: { at: 'timestamp' } });
    await data.write([{ id: 1, qty: 1, at, to: { lines: [1, null] } }]);
    await data.write([{ id: 1, qty: 2 }], KEEP);
    expect(await rowsById(data, { where: { at } })).toMatchObject([
      { qty: 2, to: { lines: [1, null] }, dt: '2024-03-01' },
    ]);
  });

  test('a new time moves the row, also if an earlier row of the job gave its partition', async () => {
    const data = await table.fresh({ partitionBy: day('at', { as: 'dt' }) });
    const whole = { id: 1, qty: 1, at: new Date('2024-03-01'), dt: '2024-03-01' };
    await data.write([whole, { id: 1, at: new Date('2024-03-05') }], KEEP);
    expect(await rowsById(data)).toMatchObject([{ qty: 1, dt: '2024-03-05' }]);
  });

  test('a row must give the columns of within', async () => {
    const data = await filled(table);
    const refused = data.write([{ id: 1, qty: 2 }], { ...KEEP, within: { k: 'a' } });
    await expectFailure(refused, 'INVALID_DATA', "no column 'k'", 'within');
  });

  test('a row that lacks a not null column is a bad row only if its key has no value to keep', async () => {
    const data = await filled(table, { schema: { note: 'string not null' } });
    const changes = [1, 4].map((id) => ({ id, qty: 2 }));
    await expectFailure(data.write(changes, KEEP), 'SCHEMA_MISMATCH', 'row 2', "'note'");

    const to = dataset(tempFolder());
    expect(await data.write(changes, { ...KEEP, deadLetter: { to } })).toMatchObject({
      rows: 1,
      rejected: 1,
    });
    expect(await to.read().collect()).toMatchObject([{ position: 2, column: 'note' }]);
    expect(await rowsById(data)).toEqual([{ ...STORED[0], qty: 2 }, STORED[1], STORED[2]]);
  });

  test('partial rows far past the memory budget keep their values', async () => {
    const data = await table.fresh();
    await data.write(generate(10_000, (id) => ({ id, a: 0, b: 0, note: `${id}`.padEnd(100) })));
    const changes = generate(20_000, (at) => ({ id: at % 10_000, [at < 10_000 ? 'a' : 'b']: at }));
    await data.write(changes, { ...KEEP, maxMemory: 256 * 1024 });
    const isRight = ({ id, a, b, note }) => a === id && b === id + 10_000 && Number(note) === id;
    expect([await data.read().count(), await data.read().filter(isRight).count()]).toEqual([10_000, 10_000]);
  });
});

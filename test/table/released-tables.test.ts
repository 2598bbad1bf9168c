// Tables that 0.2.0 wrote. The README and the program beside them say how.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { MemoryStorage } from '../../adapters/memory/storage.ts';
import { dataset, fs } from '../../src/index.ts';
import { judgeDelta } from '../support/delta-judge.ts';
import { duckdb } from '../support/duckdb.ts';
import { idsOf, rowsById } from '../support/rows.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';

const FIXTURES = join(import.meta.dirname, '../fixtures/release-0.2.0');
const AS_READ = JSON.parse(readFileSync(join(FIXTURES, 'as-read.json'), 'utf8'));

function openCopy(name) {
  const folder = tempFolder();
  cpSync(join(FIXTURES, name), folder, { recursive: true });
  return dataset(folder);
}

const asJson = (value) => JSON.parse(JSON.stringify(value));

/** The ids that a reader finds which shares no code with ours. */
async function judgedIds({ url }, name) {
  const rows = name.startsWith('plain')
    ? await duckdb(`SELECT id FROM read_parquet('${url}/**/*.parquet', hive_partitioning = false)`)
    : await judgeDelta(url);
  return rows.map(({ id }) => Number(id)).sort((a, b) => a - b);
}

const [MORNING, EVENING] = [new Date('2025-03-01T09:30:00.250Z'), new Date('2025-03-01T18:00:00Z')];
const order = (id, city, slot, rev = 1, note = null) => ({
  id,
  rev,
  quantity: id,
  total: `${id}.500`,
  note,
  city,
  slot,
});

const ROWS = [
  order(1, '東京', EVENING, 2),
  order(4, null, EVENING),
  order(5, '東京', EVENING),
  order(6, 'München', MORNING),
  order(7, 'München', MORNING, 2, 'changed'),
];

const UPSERT = { mode: 'upsert', key: 'id', latestBy: 'rev' };
const INBOX = 'memory://inbox-of-0.2.0';

// The file that the tables have loaded, with its size and time.
beforeAll(async () => {
  const slot = MORNING.toISOString();
  const text = `id,rev,qty,total,city,slot\n6,1,6,6.50,München,${slot}\n0,1,0,tbd,München,${slot}\n`;
  vi.setSystemTime('2025-03-02T00:00:00Z');
  await fs.put(`${INBOX}/orders.csv`, text).finally(() => vi.useRealTimers());
});

describe.each(['plain', 'delta', 'converted'])('the %s table of 0.2.0', (name) => {
  test('gives its rows, types, partitions, history, old versions and offsets', async () => {
    const orders = openCopy(name);
    expect(await rowsById(orders)).toEqual(ROWS);
    expect(await idsOf(orders, { where: { city: 'München', slot: MORNING } })).toEqual([6, 7]);
    expect((await orders.read().schema()).map(({ name, type }) => `${name} ${type}`).sort()).toEqual([
      'city string',
      'id long',
      'note string',
      'quantity int',
      'rev int',
      'slot timestamp',
      'total decimal(12,3)',
    ]);
    expect(await orders.partitions()).toHaveLength(3);
    expect(await orders.offsets()).toEqual({ 'hub/0': 9007199254740993n });

    const history = await orders.history();
    expect(asJson(history)).toMatchObject(AS_READ[name].history);
    for (const [asOf, rows] of Object.entries(AS_READ[name].rows)) {
      const { time } = history.find(({ version }) => version === Number(asOf));
      expect(asJson(await rowsById(orders, { asOf: Number(asOf) }))).toEqual(rows);
      expect(asJson(await rowsById(orders, { asOf: time }))).toEqual(rows);
    }
  });

  test("takes today's operations, and its keys, offsets and loaded files stop repeats before and after", async () => {
    const orders = openCopy(name);
    async function expectNoRepeats() {
      const again = [order(5, '東京', EVENING)];
      for (const idempotencyKey of ['first', 'last']) {
        expect(await orders.write(again, { mode: 'append', idempotencyKey })).toMatchObject({
          skipped: 'key',
        });
      }
      const offsets = { stream: 'hub/0', of: () => 9007199254740993n };
      expect(await orders.write(again, { mode: 'append', offsets })).toMatchObject({
        rows: 0,
        duplicates: 1,
      });
      const inbox = dataset(INBOX, { files: '*.csv' }).read();
      expect(await orders.write(inbox, { mode: 'append', newFilesOnly: true })).toMatchObject({
        status: 'skipped',
        warnings: [],
      });
    }
    await expectNoRepeats();

    if (name !== 'plain') {
      await orders.alter({
        properties: { 'delta.enableDeletionVectors': 'true', 'delta.checkpointInterval': '2' },
      });
    }
    await orders.write([order(8, 'München', MORNING)], { mode: 'append' });
    await orders.write(
      [
        { id: 6, rev: 2, note: 'partial' },
        { id: 5, rev: 2, op: 'd' },
      ],
      {
        ...UPSERT,
        missingColumns: 'keep',
        deleteWhen: { op: 'd' },
      },
    );
    await orders.update({ id: 4 }, { city: 'Zürich' });
    await orders.delete({ id: 7 });
    await orders.compact();
    expect(await judgedIds(orders, name)).toEqual([1, 4, 6, 8]);

    await orders.maintain({ olderThan: 0, force: true });
    expect(await rowsById(dataset(orders.url))).toEqual([
      order(1, '東京', EVENING, 2),
      order(4, 'Zürich', EVENING),
      order(6, 'München', MORNING, 2, 'partial'),
      order(8, 'München', MORNING),
    ]);
    await expectNoRepeats();
  });
});

test('the plain folder of 0.2.0 becomes a Delta table, with its markers', async () => {
  const orders = openCopy('plain');
  await orders.convertToDelta();

  expect(await rowsById(orders)).toEqual(ROWS);
  expect(await orders.offsets()).toEqual({ 'hub/0': 9007199254740993n });
  expect(await orders.write(ROWS, { mode: 'append', idempotencyKey: 'last' })).toMatchObject({
    skipped: 'key',
  });
});

test('the Delta table of 0.2.0 gives its changes, and goes back to before its checkpoint', async () => {
  const orders = openCopy('delta');
  const changes = await orders.changes({ after: 2, until: 4 }).collect();
  expect(changes.map((row) => `${row._commit_version} ${row._change_type} ${row.id}`).sort()).toEqual([
    '3 delete 1',
    '3 delete 2',
    '3 insert 1',
    '3 insert 7',
    '4 delete 3',
  ]);

  await orders.restore(0);
  expect(asJson(await rowsById(orders))).toEqual(AS_READ.delta.rows[0]);
  expect(await orders.offsets()).toEqual({});
});

test.each(['plain-rejected', 'delta-rejected'])('the dead letters of 0.2.0 in %s take more', async (name) => {
  const to = openCopy(name);
  // The tables have one name, so the second job is taken for a rerun, and finds its letter stored.
  for (const storage of [new MemoryStorage(), new MemoryStorage()]) {
    const table = dataset('t', { storage, schema: { n: 'int' } });
    await table.write([{ n: 1 }, { n: 'x' }], { deadLetter: { to }, idempotencyKey: 'k' });
  }

  const letters = await to.read().collect();
  expect(letters.sort((a, b) => b.column.localeCompare(a.column))).toMatchObject([
    { column: 'total', file: `${INBOX}/orders.csv`, position: 3, record: expect.stringContaining('tbd') },
    { column: 'n', record: '{"n":"x"}' },
  ]);
});

test.each(['plain-killed', 'delta-killed'])(
  'the killed job of 0.2.0 in %s is hidden, and can run again',
  async (name) => {
    const data = openCopy(name);
    expect(await idsOf(data)).toEqual([1, 2]);

    const rows = [
      { id: 3, k: 'a' },
      { id: 4, k: 'b' },
    ];
    expect(await data.write(rows, { mode: 'append', idempotencyKey: 'killed' })).toMatchObject({ rows: 2 });
    await data.repair({ olderThan: 0 });

    expect(await judgedIds(data, name)).toEqual([1, 2, 3, 4]);
    expect(filesBelow(data.url).filter((path) => path.endsWith('.tmp'))).toEqual([]);
  },
);

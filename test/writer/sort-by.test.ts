// `sortBy`: each job writes a partition's rows in order. DuckDB says what order the files have, and should have.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dataset } from 'lakesink';
import { describe, expect, test } from 'vitest';
import { duckdb } from '../support/duckdb.ts';
import { onDisk } from '../support/protocols.ts';
import { expectFailure, generate, idsOf } from '../support/rows.ts';
import { seeded } from '../support/seeded.ts';
import { tempFolder } from '../support/temp.ts';
import { setProperties } from '../table/delta/upkeep/support.ts';

const APPEND = { mode: 'append' };

/** Rows whose ids are the multiples of 7 modulo `count`, which must not be one. */
const shuffled = (count, first = 0) =>
  [...generate(count, (index) => first + ((index * 7) % count))].map((id) => ({
    id,
    k: id % 2 ? 'a' : 'b',
    n: -id,
  }));

/** The values of one column in the files that a job wrote, in the order of the files' names and of their rows. */
async function written(table, { files }, column = 'id', reader = 'parquet') {
  const paths = files.map(({ path }) => `'${table.url}/${path}'`);
  return (await duckdb(`SELECT ${column}::INT AS value FROM read_${reader}([${paths}])`)).map(
    ({ value }) => value,
  );
}

const ascending = (values) => values.toSorted((a, b) => a - b);

describe.each(onDisk)('$name', (place) => {
  test('the order is stored, and every job that writes files follows it', async () => {
    const { url } = await place.fresh({ sortBy: 'n' }).then(async (created) => {
      const result = await created.write(shuffled(30));
      expect(await written(created, result, 'n')).toEqual([...generate(30, (index) => index - 29)]);
      return created;
    });
    const table = dataset(url);

    async function distributed() {
      const job = await table.beginJob({ ...APPEND, tasks: 1 });
      return table.commitJob(job, [await table.writeTask(job, 0, shuffled(10, 60))]);
    }
    const jobs = [
      () => table.write(shuffled(30, 30), APPEND),
      distributed,
      () => table.write(shuffled(20, 55), { mode: 'upsert', key: 'id' }),
      () => table.update({ id: { lt: 10 } }, ({ id }) => ({ n: 1000 * (id % 3) })),
      () => table.write(shuffled(10, 100), APPEND).then(() => table.compact()),
      ...(place.hasFeatures ? [] : [() => table.delete({ id: 3 })]),
      () => place.alter(table, { types: { n: 'double' } }),
      () => table.write(shuffled(30), { mode: 'overwrite' }),
    ];
    for (const job of jobs) {
      const result = await job();
      expect(result.files.length, String(job)).toBeGreaterThan(0);
      for (const file of result.files) {
        const values = await written(table, { files: [file] }, 'n');
        expect(values, String(job)).toEqual(ascending(values));
      }
    }
  });

  test('alter sets, renames and removes it, and no other job may', async () => {
    const table = await place.fresh();
    await table.write(shuffled(10));
    const sorted = dataset(table.url, { sortBy: 'id' });
    const advice = "alter({ sortBy: [ 'id' ] })";
    await expectFailure(sorted.write(shuffled(10), APPEND), 'SCHEMA_MISMATCH', advice);
    await expectFailure(sorted.compact(), 'SCHEMA_MISMATCH', advice);

    const running = table.writer(APPEND);
    await running.write(shuffled(10, 10));
    expect(await sorted.alter({ sortBy: 'id' })).toMatchObject({ status: 'committed', files: [] });
    expect(await sorted.alter({ sortBy: ['id'] })).toMatchObject({ status: 'skipped' });
    await running.commit();
    expect(await written(table, await sorted.compact())).toEqual([...generate(20, (id) => id)]);
    expect((await table.describe()).sortBy).toEqual(['id']);

    await expectFailure(table.alter({ drop: ['id'] }), 'INVALID_OPTION', 'is in sortBy');
    await place.alter(table, { rename: { id: 'key' } });
    const rows = [{ key: 2 }, { key: 1 }];
    expect(await written(table, await table.write(rows, APPEND), 'key')).toEqual([1, 2]);
    await table.alter({ sortBy: [] });
    expect(await written(table, await table.write(rows, APPEND), 'key')).toEqual([2, 1]);
  });

  test('a feed may begin with deletions that have only their keys', async () => {
    const table = await place.fresh({ sortBy: 'n' });
    const feed = { mode: 'upsert', key: 'id', latestBy: 'rev', deleteWhen: { op: 'd' } };
    const deletions = [...generate(20_000, (id) => ({ id: 100 + id, rev: 1, op: 'd' }))];
    await table.write(deletions.slice(0, 1), feed);
    const rows = [10, 9].map((n) => ({ id: n, rev: 1, n }));
    expect(await written(table, await table.write([...deletions, ...rows], feed), 'n')).toEqual([9, 10]);
  });

  test('a first job with no rows stores it too', async () => {
    const table = await place.fresh({ sortBy: 'id' });
    await table.write([]);
    const result = await dataset(table.url).write([{ id: 2 }, { id: 1 }], APPEND);
    expect(await written(table, result)).toEqual([1, 2]);
  });
});

test.each([
  ['in memory', undefined],
  ['in several passes over spilled runs', 600_000],
])('partitions and their files are sorted %s, and equal rows keep their order', async (_how, maxMemory) => {
  const random = seeded(5);
  const table = dataset(tempFolder(), { partitionBy: 'k', sortBy: ['word', 'n'] });
  const words = [null, '', 'a', 'a\0', 'ab', 'b', 'é', '\u{ffff}', '😀'];
  const rows = generate(30_000, (id) => ({ id, k: random(3), word: words[random(9)], n: random(200) - 100 }));
  const result = await table.write(rows, { maxMemory, maxRecordsPerFile: 4000 });

  const expected = await duckdb(
    `SELECT id::INT AS id FROM '${table.url}/*/*.parquet' ORDER BY k, word NULLS FIRST, n, id`,
  );
  expect([result.files.length, expected.length]).toEqual([9, 30_000]);
  expect(await written(table, result)).toEqual(expected.map(({ id }) => id));
});

test.each([
  ['int', [-10, -2, 3, 20]],
  ['long', [-(2n ** 62n), -1, 2 ** 32, 2n ** 62n]],
  ['double', [-1e300, -0.5, 1e-9, 20]],
  ['decimal(30,2)', ['-10.00', '-9.50', '0.01', '100000000000000000000.00']],
  ['boolean', [false, true]],
  ['date', ['1969-12-31', '2024-02-29']],
  ['timestamp', ['1960-01-01T00:00:00Z', '2024-01-01T00:00:00Z', '2024-01-01T00:00:00.5Z']],
])('%s sorts by value, also when CSV is copied as text', async (type, values) => {
  const rows = [null, ...values].map((value, id) => ({ id, value }));
  for (const format of ['parquet', 'csv', 'json']) {
    const table = dataset(tempFolder(), { format, sortBy: 'value', schema: { id: 'long', value: type } });
    for (const row of rows.toReversed()) await table.write([row], APPEND);
    expect(await written(table, await table.compact(), 'id', format)).toEqual([...rows.keys()]);
  }
});

test('a large file, which other threads would read, is sorted too', async () => {
  const file = join(tempFolder(), 'in.csv');
  const padding = 'x'.repeat(200);
  writeFileSync(
    file,
    `id,text\n${shuffled(60_000)
      .map(({ id }) => `${id},${padding}\n`)
      .join('')}`,
  );
  const table = dataset(tempFolder(), { sortBy: 'id' });
  expect(await written(table, await table.write(dataset(file).read()))).toEqual([
    ...generate(60_000, (id) => id),
  ]);
});

test('it survives a conversion, and a Delta table whose column another engine dropped stays writable', async () => {
  const table = dataset(tempFolder(), { sortBy: 'id' });
  await table.write(shuffled(3));
  await table.convertToDelta();
  expect(await written(table, await table.write(shuffled(3, 3).reverse(), APPEND))).toEqual([3, 4, 5]);

  setProperties(table.url, { 'lakesink.sortBy': '["gone","n"]' });
  expect(await written(table, await dataset(table.url).write(shuffled(3, 6), APPEND))).toEqual([8, 7, 6]);
  expect(await idsOf(table)).toHaveLength(9);
});

test.each([
  ['nope', "there is no column 'nope'"],
  ['k', 'is a partition column'],
  ['tags', 'has no order'],
])('sortBy %s is refused', async (sortBy, text) => {
  const rows = [{ id: 1, k: 'a', tags: ['x'] }];
  const url = `memory://sort-by/${sortBy}`;
  await expectFailure(dataset(url, { partitionBy: 'k', sortBy }).write(rows), 'INVALID_OPTION', text);
  await dataset(url, { partitionBy: 'k' }).write(rows);
  await expectFailure(dataset(url).alter({ sortBy }), 'INVALID_OPTION', text);
  expect(() => dataset(url, { sortBy: [sortBy, sortBy] })).toThrow('different');
});

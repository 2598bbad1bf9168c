import { copyFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dataset, day, fs } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { expectFailure, generate, idsOf, rowsById } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

const fresh = (options = {}) => dataset(`memory://compact/${crypto.randomUUID()}`, options);

test('500 one-row appends become one file', async () => {
  const data = fresh();
  for (let id = 0; id < 500; id++) await data.write([{ id }], { mode: 'append' });
  const result = await data.compact();

  expect(result).toMatchObject({ status: 'committed', rows: 500, files: [{ rows: 500 }] });
  expect(result.replaced).toHaveLength(500);
  expect(await idsOf(data)).toEqual([...generate(500, (id) => id)]);
  expect((await data.history())[0]).toMatchObject({ mode: 'compact', outcome: 'committed' });
  expect(await data.compact()).toMatchObject({ status: 'skipped' });
});

test.each(['parquet', 'csv', 'json'])(
  'in %s it keeps to its partitions, buckets and memory',
  async (format) => {
    const data = dataset(tempFolder(), { format, partitionBy: 'k', bucketBy: { count: 3, columns: 'id' } });
    await data.write(
      generate(9000, (id) => ({ id, k: id % 3 })),
      { maxRecordsPerFile: 300 },
    );
    await data.write([{ id: 9000, k: 0, added: 'later' }], { mode: 'append', mergeSchema: true });
    const rows = await rowsById(data);
    const placement = () =>
      duckdb(`SELECT id, regexp_extract(filename, '_(\\d{5})\\.', 1) AS bucket
            FROM read_${format}('${data.url}/*/*.${format}', filename = true, union_by_name = true) ORDER BY id`);
    const before = await placement();

    await data.compact({ where: { k: [0, 1] }, maxMemory: 20_000 });
    expect((await data.partitions()).map(({ files }) => files)).toEqual([3, 3, 12]);
    expect(await rowsById(data)).toEqual(rows);
    expect(await placement()).toEqual(before);
  },
);

test.each(['parquet', 'delta'])(
  "in %s where takes a range of a time rule's source, and no other column",
  async (format) => {
    const data = fresh({ format, partitionBy: day('ts') });
    await data.write(
      generate(6, (id) => ({ id, ts: new Date(Date.UTC(2024, 2, 1, 12 * id)) })),
      { maxRecordsPerFile: 1 },
    );

    await data.compact({ where: { ts: { lt: new Date('2024-03-03') } } });
    expect((await data.partitions()).map(({ files }) => files)).toEqual([1, 1, 2]);
    await expectFailure(data.compact({ where: { id: 1 } }), 'INVALID_OPTION', "'id'");
  },
);

test('a row is rewritten only a few times as its partition grows', async () => {
  const data = fresh({ format: 'csv' });
  const text = 'x'.repeat(70_000);
  let copies = 0;
  for (let id = 0; id < 64; id++) {
    await data.write([{ id, text }], { mode: 'append' });
    copies += (await data.compact()).rows;
  }

  expect(copies / 64).toBeLessThan(8);
  expect((await data.describe()).files).toBeLessThan(6);
  expect(await idsOf(data)).toHaveLength(64);
});

test('files that are large enough stay', async () => {
  const data = fresh({ format: 'csv' });
  const { files } = await data.write(generate(1000, (id) => ({ id })));
  for (const id of [1000, 1001]) await data.write([{ id }], { mode: 'append' });

  expect(await data.compact({ maxFileSize: files[0].bytes })).toMatchObject({ rows: 2 });
});

test.each([
  ['csv', 'id,secret\n7,kept\n'],
  ['json', '{"id":7,"secret":"kept"}\n'],
  ['parquet', undefined],
])("in %s it refuses to drop a column that another tool's file added", async (format, text) => {
  const data = dataset(tempFolder(), { format, schema: { id: 'long' } });
  await data.write([{ id: 1 }]);
  const file = join(data.url, `part-0.${format}`);
  if (text) writeFileSync(file, text);
  else await duckdb(`COPY (SELECT 7::BIGINT AS id, 'kept' AS secret) TO '${file}'`);

  await expectFailure(data.compact(), 'SCHEMA_MISMATCH', "'secret'");
});

test("another tool's Parquet is merged only once its types are declared", async () => {
  const url = tempFolder();
  await duckdb(`COPY (SELECT '10:00' AS opens) TO '${url}/data_0.parquet'`);
  copyFileSync(join(url, 'data_0.parquet'), join(url, 'data_1.parquet'));
  const summary = () =>
    duckdb(`SELECT count(*)::INT AS rows, count(DISTINCT filename)::INT AS files, min(typeof(opens)) AS type
            FROM read_parquet('${url}/*.parquet', filename = true)`);

  expect(await dataset(url).compact()).toMatchObject({ warnings: [expect.stringContaining("'opens'")] });
  expect(await summary()).toEqual([{ rows: 2, files: 2, type: 'VARCHAR' }]);
  await dataset(url, { schema: { opens: 'string' } }).compact();
  expect(await summary()).toEqual([{ rows: 2, files: 1, type: 'VARCHAR' }]);
});

test("our files are merged beside another tool's", async () => {
  const data = fresh();
  await fs.put(`${data.url}/part-0.json`, '{"id":1}\n');
  for (const id of [2, 3]) await data.write([{ id }], { mode: 'append' });

  expect(await data.compact()).toMatchObject({ rows: 2, warnings: [expect.stringContaining('part-0.json')] });
  expect(await idsOf(data)).toEqual([1, 2, 3]);
});

test("another tool's CSV keeps its spellings", async () => {
  const data = fresh();
  await fs.put(`${data.url}/part-0.csv`, 'version,at,note\n1.10,2024-03-01 10:00:00,""\n');
  await fs.put(`${data.url}/part-1.csv`, 'version,at,note\n2,,\n');
  const rows = await data.read().collect();
  const { files } = await data.compact();

  expect(await fs.head(`${data.url}/${files[0].path}`)).toBe(
    'version,at,note\n1.10,2024-03-01 10:00:00,""\n2,,\n',
  );
  expect(await data.read().collect()).toEqual(rows);
});

test('it refuses to delete files that no job wrote', async () => {
  const loose = fresh();
  for (const name of ['jan', 'feb']) await fs.put(`${loose.url}/${name}.csv`, 'id\n1\n');
  await expectFailure(loose.compact(), 'UNSAFE_OVERWRITE', 'jan.csv');

  const data = fresh({ format: 'csv', partitionBy: 'k' });
  await data.write([{ id: 1, k: 'a' }]);
  await fs.put(`${data.url}/k=a/backup/part-0.csv`, 'id\n1\n');
  await expectFailure(data.compact(), 'CORRUPT', 'backup');
});

test('a bucketed folder with no journal stays bucketed', async () => {
  const url = tempFolder();
  const data = dataset(url, { bucketBy: { count: 2, columns: 'id' } });
  await data.write([{ id: 1 }, { id: 1 }], { maxRecordsPerFile: 1 });
  rmSync(join(url, '_lakesink'), { recursive: true });

  await expectFailure(dataset(url).compact(), 'INVALID_OPTION', 'bucketBy');
  await data.compact();
  const { files } = await dataset(url).write([{ id: 1 }], { mode: 'append' });
  expect(files[0].path).toMatch(/_0000[01]\.c000/);
});

test('a missing dataset is not found', async () => {
  await expectFailure(fresh().compact(), 'NOT_FOUND');
});

test("one partition of another tool's folder is compacted under the metadata of the whole folder", async () => {
  const url = tempFolder();
  await dataset(url, { format: 'csv' }).write([]);
  for (const [path, id] of [
    ['k=a/part-0.csv', 1],
    ['k=a/part-1.csv', 2],
    ['k=b/part-0.csv', 3],
  ]) {
    await fs.put(`${url}/${path}`, `id\n${id}\n`);
  }

  expect(await dataset(`${url}/k=a`).compact()).toMatchObject({ rows: 2 });
  expect(await rowsById(dataset(url))).toEqual([
    { id: 1, k: 'a' },
    { id: 2, k: 'a' },
    { id: 3, k: 'b' },
  ]);
});

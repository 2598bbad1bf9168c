import { copyFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { duckdb } from '../../support/duckdb.ts';
import { fixture } from '../../support/folders.ts';
import { tempFolder } from '../../support/temp.ts';

const PROLEPTIC = [{ key: 'org.apache.spark.version', value: '3.1.0' }];
const OLD_TIME = new Date('0001-01-01T00:00:00Z');

const footerKeys = (url, { files: [{ path }] }) =>
  duckdb(
    `SELECT decode(key) AS key, decode(value) AS value FROM parquet_kv_metadata('${url}/${path}')
     WHERE decode(key) LIKE '%spark%'`,
  );

describe.each(['parquet', 'delta'])('the footer of a file in the format %s', (format) => {
  test.each([
    ['date', '0001-01-01'],
    ['timestamp', OLD_TIME],
    ['timestamp_ntz', '1850-01-01T00:00:00'],
    ['array<struct<at:timestamp>>', [{ at: OLD_TIME }]],
    ['map<date,int>', { '1582-10-10': 1 }],
  ])('tells Spark the calendar of a %s', async (type, v) => {
    const url = tempFolder();
    const written = await dataset(url, { format, schema: { v: type } }).write([{ v }]);

    expect(await footerKeys(url, written)).toEqual(PROLEPTIC);
    expect(await dataset(url).read().collect()).toHaveLength(1);
  });

  test('keeps the calendar through a rewrite', async () => {
    const url = tempFolder();
    const data = dataset(url, { format, schema: { day: 'date' } });
    await data.write([{ day: '0001-01-01' }]);
    await data.write([{ day: '2024-01-01' }], { mode: 'append' });

    expect(await footerKeys(url, await data.compact())).toEqual(PROLEPTIC);
  });

  test('does not name Spark if the file has no dates or times', async () => {
    const url = tempFolder();
    expect(await footerKeys(url, await dataset(url, { format }).write([{ id: 1 }]))).toEqual([]);
  });
});

test('an old INT96 has its calendar too, and reads back', async () => {
  const url = tempFolder();
  copyFileSync(fixture('parquet/nested-int96.parquet'), `${url}/part-0.parquet`);
  const row = { id: 2, at: OLD_TIME, deep: { list: [OLD_TIME] } };

  expect(await footerKeys(url, await dataset(url).write([row], { mode: 'append' }))).toEqual(PROLEPTIC);
  expect(
    await dataset(url)
      .read({ where: { id: 2 } })
      .collect(),
  ).toMatchObject([row]);
});

test("a folder of such files with no journal is adopted as ours, not as Spark's", async () => {
  const [first, second] = [tempFolder(), tempFolder()];
  const [{ path }] = (await dataset(first).write([{ at: OLD_TIME }])).files;
  copyFileSync(`${first}/${path}`, `${second}/${path}`);
  await dataset(second).write([{ at: OLD_TIME }], { mode: 'append' });

  expect(await dataset(second).compact()).toMatchObject({ rows: 2 });
  expect(await dataset(second).read().collect()).toEqual([{ at: OLD_TIME }, { at: OLD_TIME }]);
});

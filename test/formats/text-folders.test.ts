import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/temp.ts';
import { folderWith, typesOf } from './text-support.ts';

const sparkName = (task) => `part-0000${task}-0e60d6c3-b93d-4fef-992c-813f7e8f0afd-c000.csv`;
const read = (files, options = {}) => dataset(folderWith(files), options).read().collect();

test.each(['csv', 'json'])("Spark's %s needs no options", async (format) => {
  const frame = dataset(
    fileURLToPath(new URL(`../fixtures/spark/written/${format}`, import.meta.url)),
  ).read();
  const notes = new Map((await frame.collect()).map(({ id, note }) => [String(id), note]));

  expect(await typesOf(frame)).toMatchObject({
    id: 'long',
    ratio: 'double',
    paid: 'boolean',
    due: 'date',
    at: 'timestamp',
  });
  expect(Object.fromEntries(notes)).toEqual({
    1: 'plain',
    2: 'said "thanks", twice',
    3: '',
    5: 'C:\\temp, größe',
    '9007199254740993': null,
  });
});

test.each(['FORMAT csv', "FORMAT csv, DELIMITER '|', COMPRESSION gzip", 'FORMAT json'])(
  "DuckDB's %s needs none",
  async (options) => {
    const folder = `${tempFolder()}/out`;
    const row = `'say "hi", \\\\' AS s, '007' AS z, 1.5::DOUBLE AS d, TIMESTAMPTZ '2024-01-02 03:04:05.12+00' AS t`;
    await duckdb(`COPY (SELECT ${row}) TO '${folder}' (${options}, PER_THREAD_OUTPUT)`);

    const expected = { s: 'say "hi", \\\\', z: '007', d: 1.5, t: new Date('2024-01-02T03:04:05.120Z') };
    expect(await dataset(folder).read().collect()).toEqual([expected]);
  },
);

test.each([
  ['doubled quotes under the names of Spark', [sparkName(0), sparkName(1)], '"x""y"'],
  ['backslashes under other names', ['a.csv', 'b.csv'], '"x\\"y"'],
])('any file may show the dialect: %s', async (_, [first, second], field) => {
  const rows = await read({ [first]: 'n,s\n1,plain\n', [second]: `n,s\n2,${field}\n` });
  expect(rows).toEqual([
    { n: 1, s: 'plain' },
    { n: 2, s: 'x"y' },
  ]);
});

test('types come from every file, empty files are passed over, and a row of nulls is a row', async () => {
  const rows = await read({ 'a.csv': '', 'b.csv': 'n;s\n1;x\n;\n', 'c.csv': 'n;s\n1.5;y\n\n' });
  expect(rows).toEqual([
    { n: 1, s: 'x' },
    { n: null, s: null },
    { n: 1.5, s: 'y' },
  ]);
});

test('files that begin differently need the header option', async () => {
  const headless = { [sparkName(0)]: 'x,1\n', [sparkName(1)]: 'y,2\n' };
  await expect(read(headless)).rejects.toThrow(/header: false/);
  await expect(read({ [sparkName(0)]: 'x,1\ny,2\n' })).rejects.toThrow(/header: false/);
  expect(await read(headless, { csv: { header: false } })).toEqual([
    { _c0: 'x', _c1: 1 },
    { _c0: 'y', _c1: 2 },
  ]);

  const reordered = { 'a.csv': 'a,b\n1,2\n', 'b.csv': 'b,a\n4,3\n' };
  expect(await read(reordered, { csv: { header: true } })).toEqual([
    { a: 1, b: 2 },
    { a: 3, b: 4 },
  ]);
});

test('a stray file in a dataset is not read as nulls', async () => {
  const folder = tempFolder();
  await dataset(folder, { format: 'csv' }).write([{ a: 1 }]);
  await duckdb(`COPY (SELECT 1 AS other) TO '${folder}/stray.csv'`);
  await expect(dataset(folder).read().collect()).rejects.toThrow(/stray.csv.*'other'/);
});

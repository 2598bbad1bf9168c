import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { createDataFrame, dataset, day, fs, hour, month, year } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { expectFailure, generate, idsOf, rowsById } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

const fresh = (options = {}) => dataset(`memory://types/${crypto.randomUUID()}`, options);
const typesOf = async (data) =>
  Object.fromEntries((await data.read().schema()).map(({ name, type }) => [name, type]));

afterEach(() => vi.unstubAllEnvs());

describe('inference', () => {
  test('gives each kind of value its type', async () => {
    const data = fresh();
    await data.write([
      {
        a: 1,
        b: 1,
        c: '007',
        d: true,
        e: new Date(5),
        f: null,
        g: new Uint8Array(1),
        h: [1],
        i: { x: 1 },
        j: new Map([['k', 1n]]),
      },
      { b: 2.5, h: [null, 0.5], i: { y: 'z' }, k: 10n ** 30n },
    ]);
    expect(await typesOf(data)).toEqual({
      a: 'long',
      b: 'double',
      c: 'string',
      d: 'boolean',
      e: 'timestamp',
      f: 'string',
      g: 'binary',
      h: 'array<double>',
      i: 'struct<x:long,y:string>',
      j: 'map<string,long>',
      k: 'decimal(38,0)',
    });
  });

  const lateChange = (last) =>
    generate(10_002, (id) => ({ id, n: 1, empty: null, ...(id === 10_001 && last) }));

  test('reads the whole of an array', async () => {
    const data = fresh();
    await data.write([...lateChange({ n: 1.5, extra: 1 })]);
    expect(await typesOf(data)).toMatchObject({ n: 'double', extra: 'long' });
  });

  test.each([
    ['csv', { n: 1.5 }],
    ['csv', { empty: 7, extra: true }],
    ['json', { n: 1.5, empty: [1], extra: true }],
    ['parquet', { empty: 'text' }],
  ])("in %s a stream's columns widen for a late %j", async (format, last) => {
    const data = fresh({ format });
    await data.write(lateChange(last));
    const rows = await rowsById(data);
    expect(rows[10_001]).toMatchObject(last);
    expect(rows[10_000]).toMatchObject({ n: 1, empty: null });
  });

  test.each([
    ['parquet', { n: 1.5 }, "schema: { n: 'double' }"],
    ['parquet', { empty: 7 }, "schema: { empty: 'long' }"],
    ['csv', { n: '007' }, "schema: { n: 'long' }"],
  ])('in %s a late %j fails, naming the row and the fix', async (format, last, fix) => {
    await expectFailure(fresh({ format }).write(lateChange(last)), 'SCHEMA_MISMATCH', 'row 10002', fix);
  });

  test('a long that a double would round blocks widening', async () => {
    const rows = generate(10_002, (id) => ({ n: id === 10_001 ? 0.5 : 2n ** 53n + 1n }));
    await expectFailure(fresh({ format: 'csv' }).write(rows), 'SCHEMA_MISMATCH', 'row 10002');
  });

  test('Dates at local midnight ask for a type', async () => {
    vi.stubEnv('TZ', 'Asia/Tokyo');
    const rows = [{ due: new Date(2024, 2, 1) }];
    await expectFailure(fresh().write(rows), 'SCHEMA_MISMATCH', "'due'", "'date'", "'timestamp'");

    const data = fresh({ schema: { due: 'date' } });
    await data.write(rows);
    expect(await data.read().collect()).toEqual([{ due: '2024-03-01' }]);
  });

  test('an invalid Date does not hide that the others are at local midnight', async () => {
    vi.stubEnv('TZ', 'Asia/Tokyo');
    const rows = [{ due: new Date(2024, 2, 1) }, { due: new Date(Number.NaN) }];
    await expectFailure(fresh().write(rows), 'SCHEMA_MISMATCH', 'local midnight');
  });
});

describe('a declared type', () => {
  test("date takes a timestamp_ntz only at its own midnight, whatever the process's zone", async () => {
    vi.stubEnv('TZ', 'Asia/Tokyo');
    const times = fresh({ schema: { v: 'timestamp_ntz' } });
    await times.write([{ v: '2024-03-01 00:00' }, { v: '2024-03-01 15:00' }]);
    const days = fresh({ schema: { v: 'date' } });
    await expectFailure(days.write(times.read()), 'SCHEMA_MISMATCH', 'row 2', 'time of day');
  });

  test('timestamp refuses a Date that was read with microseconds and then made invalid', async () => {
    const times = fresh({ schema: { v: 'timestamp' } });
    await times.write([{ v: '2024-03-01T00:00:00.000001Z' }]);
    const [{ v }] = await times.read().collect();
    v.setTime(Number.NaN);
    const copy = fresh({ schema: { v: 'timestamp' } });
    await expectFailure(copy.write(generate(1, () => ({ v }))), 'SCHEMA_MISMATCH', 'not a valid time');
  });

  test.each([
    ['long', '9007199254740993', 9_007_199_254_740_993n],
    ['long', 5n, 5],
    ['int', '-12', -12],
    ['float', 0.1, Math.fround(0.1)],
    ['decimal(5,2)', 1.5, '1.50'],
    ['decimal(5,2)', '1e2', '100.00'],
    ['date', new Date('2024-02-29'), '2024-02-29'],
    ['timestamp', '2024-01-02 03:04:05', new Date('2024-01-02T03:04:05Z')],
    ['timestamp', '2024-01-02T03:04:05+05:30', new Date('2024-01-01T21:34:05Z')],
    ['struct<`a b`:int>', {}, { 'a b': null }],
  ])('%s takes %o', async (type, value, expected) => {
    const data = fresh({ schema: { v: type } });
    await data.write([{ v: value }]);
    expect(await data.read().collect()).toEqual([{ v: expected }]);
  });

  test.each([
    ['int', 2 ** 31],
    ['int', 1.5],
    ['long', 2n ** 63n],
    ['long', 'twelve'],
    ['long', ''],
    ['float', 1e40],
    ['double', 2n ** 53n + 1n],
    ['double', '1.5'],
    ['decimal(5,2)', '1.234'],
    ['decimal(5,2)', 1000],
    ['decimal(5,2)', 0.1 + 0.2],
    ['date', '2023-02-29'],
    ['date', new Date('2024-03-01T12:34:56Z')],
    ['timestamp', new Date(Number.NaN)],
    ['string', 5],
    ['string', 'half a pair \ud800'],
    ['string', () => 1],
    ['boolean', 1],
    ['array<int>', [1, 'x']],
    ['struct<a:int>', { a: 1, b: 2 }],
  ])('%s refuses %o, since nothing is rounded, cut or dropped', async (type, value) => {
    await expectFailure(
      fresh({ schema: { v: type } }).write([{ v: null }, { v: value }]),
      'SCHEMA_MISMATCH',
      'row 2',
      "'v'",
      type,
    );
  });

  test('keeps microseconds through a copy, a map and a compaction', async () => {
    const first = fresh({ schema: { at: 'timestamp' } });
    await first.write([{ at: '1969-12-31T23:59:59.999999Z' }]);
    const copy = dataset(tempFolder());
    await copy.write(first.read());
    await copy.write(
      first.read().map((row) => ({ ...row })),
      { mode: 'append' },
    );
    await copy.compact();
    expect(await duckdb(`SELECT epoch_us("at") AS us FROM '${copy.url}/*.parquet'`)).toEqual([
      { us: '-1' },
      { us: '-1' },
    ]);
  });
});

describe.each(['parquet', 'csv', 'json'])('an append in %s', (format) => {
  test('is checked against the stored schema', async () => {
    const data = fresh({ format, partitionBy: 'k' });
    await data.write([
      { id: 1, v: null, k: 'a' },
      { id: 2, v: 'x', k: 'b' },
    ]);

    await expectFailure(
      data.write([{ id: 3, v: 1.5, k: 'a' }], { mode: 'append' }),
      'SCHEMA_MISMATCH',
      'row 1',
      "'v'",
      '1.5',
    );
    await expectFailure(
      data.write([{ id: 3, w: 1, k: 'a' }], { mode: 'append' }),
      'SCHEMA_MISMATCH',
      "'w'",
      'mergeSchema',
    );
    await data.write([{ id: 3 }], { mode: 'append' });
    expect((await rowsById(data)).at(-1)).toEqual({ id: 3, v: null, k: null });
  });

  test('adds columns with mergeSchema, also beside a rival', async () => {
    const data = fresh({ format });
    await data.write([{ id: 1 }]);
    const slow = data.writer({ mode: 'append' });
    await slow.write({ id: 3 });
    await data.write([{ extra: 'x', id: 2 }], { mode: 'append', mergeSchema: true });
    await slow.commit();
    expect(await rowsById(data)).toEqual([
      { id: 1, extra: null },
      { id: 2, extra: 'x' },
      { id: 3, extra: null },
    ]);
  });

  test('fails if a rival gave a column another type meanwhile', async () => {
    const data = fresh({ format });
    const slow = data.writer({ mode: 'append' });
    await slow.write({ id: 'text' });
    await data.write([{ id: 1 }], { mode: 'append' });
    await expectFailure(slow.commit(), 'SCHEMA_MISMATCH', "'id'");
    expect(await idsOf(data)).toEqual([1]);
  });

  test('takes columns named like properties of Object', async () => {
    const row = JSON.parse('{"__proto__":"a","constructor":"b","toString":{"__proto__":1}}');
    const data = fresh({ format, partitionBy: 'constructor' });
    await data.write([row]);
    await data.write([JSON.parse('{"__proto__":"c"}')], { mode: 'append' });
    expect((await data.read().collect()).map((found) => JSON.stringify(found))).toEqual([
      '{"__proto__":"c","toString":null,"constructor":null}',
      '{"__proto__":"a","toString":{"__proto__":1},"constructor":"b"}',
    ]);
  });
});

test('an append to CSV keeps the stored column order', async () => {
  const data = dataset(tempFolder(), { format: 'csv' });
  await data.write([{ a: 1, b: 2 }]);
  const { files } = await data.write([{ b: 4, a: 3 }], { mode: 'append' });
  expect(readFileSync(join(data.url, files[0].path), 'utf8')).toBe('a,b\n3,4\n');
});

test('null, a missing key and the empty string share the null folder', async () => {
  const data = fresh({ partitionBy: 'k' });
  const { files } = await data.write([
    { id: 1, k: null },
    { id: 2 },
    { id: 3, k: '' },
    { id: 4, k: '__HIVE_DEFAULT_PARTITION__' },
  ]);
  expect(files.map(({ rows }) => rows)).toEqual([1, 3]);
  expect((await rowsById(data)).map(({ k }) => k)).toEqual([null, null, null, '__HIVE_DEFAULT_PARTITION__']);
});

describe('a time rule', () => {
  const at = new Date('2024-03-01T23:30Z');

  test.each([
    [year('at'), 'at_year=2024'],
    [month('at'), 'at_month=2024-03'],
    [day('at'), 'at_day=2024-03-01'],
    [hour('at'), 'at_hour=2024-03-01-23'],
    [day('at', { as: 'dt', timeZone: 'Europe/Berlin' }), 'dt=2024-03-02'],
    [hour('at', { timeZone: 'Asia/Kolkata' }), 'at_hour=2024-03-02-05'],
  ])('%j gives %s in any process zone', async (rule, folder) => {
    for (const zone of ['America/Los_Angeles', 'Asia/Tokyo']) {
      vi.stubEnv('TZ', zone);
      const data = fresh({ partitionBy: rule });
      await data.write([{ at }]);
      expect((await fs.ls(data.url))[0].name).toBe(`${folder}/`);
      expect(await data.read().collect()).toMatchObject([{ at }]);
    }
  });

  test('follows a change of summer time to the microsecond', async () => {
    const data = fresh({ partitionBy: hour('at', { as: 'h', timeZone: 'Europe/Berlin' }) });
    await data.write([
      { at: '2024-03-31T00:59:59.999999Z' },
      { at: '2024-03-31T01:00Z' },
      { at: '1969-12-31T22:59:59.999999Z' },
      { at: null },
    ]);
    expect((await data.partitions()).map(({ values }) => values.h)).toEqual([
      null,
      '1969-12-31-23',
      '2024-03-31-01',
      '2024-03-31-03',
    ]);
  });

  test('reads strings as dates or timestamps, and refuses other types', async () => {
    const data = fresh({ partitionBy: [year('a'), month('b')] });
    await data.write([{ a: '2024-03-01', b: '2024-03-01T10:00Z' }]);
    expect(await typesOf(data)).toEqual({ a: 'date', b: 'timestamp', a_year: 'int', b_month: 'string' });

    await expectFailure(
      fresh({ partitionBy: day('a') }).write([{ a: 'soon' }]),
      'SCHEMA_MISMATCH',
      'row 1',
      'soon',
    );
    await expectFailure(fresh({ partitionBy: day('a') }).write([{ a: 5 }]), 'INVALID_OPTION', 'long');
  });

  test("lets a dataset's own rows be written back, and refuses a value that contradicts it", async () => {
    const data = fresh({ partitionBy: day('at') });
    await data.write([{ id: 1, at }]);
    await data.write(data.read(), { mode: 'overwrite' });
    await data.write(await data.read().collect(), { mode: 'append' });
    expect(await rowsById(data)).toEqual(Array(2).fill({ id: 1, at, at_day: '2024-03-01' }));

    await expectFailure(
      data.write([{ id: 2, at, at_day: '1999-01-01' }], { mode: 'append' }),
      'SCHEMA_MISMATCH',
      'row 1',
      "'at_day'",
    );
  });
});

test('a declared column that a file lacks is null, with a warning', async () => {
  const data = fresh({ schema: { totl: 'double' } });
  const { warnings } = await data.write(createDataFrame(Buffer.from('id,total\n1,5\n'), { format: 'csv' }));
  expect(warnings).toEqual([expect.stringContaining("'totl'")]);
  expect(await data.read().collect()).toEqual([{ id: 1, total: 5, totl: null }]);
});

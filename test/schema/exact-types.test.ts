import { join } from 'node:path';
import { Temporal } from '@js-temporal/polyfill';
import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset, day, hour } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { expectFailure } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

const fresh = (options = {}) => dataset(`memory://exact-types/${crypto.randomUUID()}`, options);
const parsed = (text, format = 'csv') => createDataFrame(Buffer.from(text), { format });
const APPEND = { mode: 'append' };

/** The ways in which one value of column `ts` can arrive. */
const SOURCES = {
  objects: (ts) => [{ id: 1, ts }],
  'a filtered frame': (ts) => createDataFrame([{ id: 1, ts }]).filter(() => true),
  CSV: (ts) => parsed(`id,ts\n1,${ts}\n`),
  JSON: (ts) => parsed(JSON.stringify({ id: 1, ts }), 'json'),
};

describe.each(Object.entries(SOURCES))('from %s', (_, sourceOf) => {
  test.each([
    ['seconds', 1_709_256_011.25],
    ['millis', 1_709_256_011_250],
    ['micros', 1_709_256_011_250_000],
  ])('unixTime reads %s, also in an append', async (unit, number) => {
    const data = fresh({ unixTime: { ts: unit }, partitionBy: day('ts') });
    await data.write(sourceOf(number));
    await data.write(sourceOf(number), APPEND);
    await data.write(sourceOf('2024-03-01T01:20:11.250Z'), APPEND);

    const row = { id: 1, ts: new Date(1_709_256_011_250), ts_day: '2024-03-01' };
    expect(await dataset(data.url).read().collect()).toEqual([row, row, row]);
    expect(await data.read().collect()).toEqual([row, row, row]);
  });

  test('unixTime reads days as a date, also under a time rule', async () => {
    const data = dataset(join(tempFolder(), 'days'), { unixTime: { ts: 'days' }, partitionBy: day('ts') });
    await data.write(sourceOf(19_783));
    for (const ts of [-1, 0, '2024-03-02']) await data.write(sourceOf(ts), APPEND);

    const stored = await duckdb(
      `SELECT typeof(ts) AS type, ts::VARCHAR AS ts, ts_day::VARCHAR AS day FROM '${data.url}/*/*.parquet' ORDER BY 2`,
    );
    const dates = ['1969-12-31', '1970-01-01', '2024-03-01', '2024-03-02'];
    expect(stored).toEqual(dates.map((ts) => ({ type: 'DATE', ts, day: ts })));
  });

  test('days must be whole and in range, and a number in a date column asks for them', async () => {
    const data = fresh({ unixTime: { ts: 'days' } });
    await expectFailure(data.write(sourceOf(19_783.5)), 'SCHEMA_MISMATCH', 'whole number of days');
    await expectFailure(data.write(sourceOf(1_709_256_011)), 'SCHEMA_MISMATCH', '9999 as days');
    const declared = fresh({ schema: { ts: 'date' } });
    await expectFailure(declared.write(sourceOf(19_783)), 'SCHEMA_MISMATCH', "unixTime: { ts: 'days' }");
  });

  test('numbers under a time rule ask for unixTime, and a wrong unit is named', async () => {
    await expect(fresh({ partitionBy: day('ts') }).write(sourceOf(1_709_256_011))).rejects.toThrow(
      "unixTime: { ts: 'seconds' }",
    );
    const data = fresh({ unixTime: { ts: 'seconds' } });
    await expectFailure(data.write(sourceOf(1_709_256_011_250)), 'SCHEMA_MISMATCH', '9999 as seconds');
  });

  describe('digits below the microsecond', () => {
    const TICKS = '2024-03-01 01:20:11.3733338';

    test('are dropped by a declared timestamp, and not by a stored one', async () => {
      const data = dataset(tempFolder(), { schema: { ts: 'timestamp' } });
      await data.write(sourceOf(TICKS));
      await expect(dataset(data.url).write(sourceOf(TICKS), APPEND)).rejects.toThrow(
        "schema: { ts: 'timestamp' }",
      );
      await data.write(sourceOf(TICKS), APPEND);
      expect(await duckdb(`SELECT epoch_us(ts)::VARCHAR AS us FROM '${data.url}/*.parquet'`)).toEqual(
        Array(2).fill({ us: '1709256011373333' }),
      );
    });

    test('are kept by a declared string, which a time rule reads', async () => {
      const data = fresh({
        schema: { ts: 'string' },
        partitionBy: day('ts', { timeZone: 'America/New_York' }),
      });
      await data.write(sourceOf(TICKS));
      expect(await data.read().collect()).toEqual([{ id: 1, ts: TICKS, ts_day: '2024-02-29' }]);
      await expectFailure(data.write(sourceOf('soon'), APPEND), 'SCHEMA_MISMATCH', "'soon'", 'ISO');
    });

    test('are an error that names both ways if nothing is declared', async () => {
      const writing = fresh({ partitionBy: day('ts') }).write(sourceOf(TICKS));
      await expectFailure(writing, 'SCHEMA_MISMATCH', "{ ts: 'timestamp' } to drop", "'string' to keep");
    });
  });

  test('a time with no zone stays on its wall clock, and one with a zone does not fit', async () => {
    const data = fresh({
      schema: { ts: 'timestamp_ntz' },
      partitionBy: hour('ts', { timeZone: 'Asia/Tokyo' }),
    });
    await data.write(sourceOf('2024-03-01 23:30:00'));
    expect(await data.read({ where: { ts: { gte: '2024-03-01 23:00' } } }).collect()).toEqual([
      { id: 1, ts: new Date('2024-03-01T23:30Z'), ts_hour: '2024-03-01-23' },
    ]);
    await expectFailure(
      data.write(sourceOf('2024-03-01T23:30:00+01:00'), APPEND),
      'SCHEMA_MISMATCH',
      'time zone',
    );
  });
});

test('an instant with nanoseconds needs a declared type', async () => {
  const rows = [{ ts: Temporal.Instant.from('2024-03-01T00:00:00.123456789Z') }];
  await expectFailure(fresh().write(rows), 'SCHEMA_MISMATCH', 'to drop', 'to keep');
  expect(await createDataFrame(rows, { schema: { ts: 'string' } }).collect()).toEqual([
    { ts: '2024-03-01T00:00:00.123456789Z' },
  ]);
});

test.each(['csv', 'json', 'parquet'])(
  'unixTime reads the numbers in a dataset or a file of %s',
  async (format) => {
    const data = fresh({ format });
    await data.write([{ ts: -1 }]);
    const times = dataset(data.url, { unixTime: { ts: 'seconds' } });
    expect(await times.read().collect()).toEqual([{ ts: new Date(-1000) }]);

    const file = join(tempFolder(), `theirs.${format}`);
    await duckdb(`COPY (SELECT 5::BIGINT AS ts) TO '${file}'`);
    expect(
      await dataset(file, { unixTime: { ts: 'millis' } })
        .read()
        .collect(),
    ).toEqual([{ ts: new Date(5) }]);

    const days = { unixTime: { ts: 'days' } };
    expect(await dataset(data.url, days).read().collect()).toEqual([{ ts: '1969-12-31' }]);
    const where = { ts: { gte: '1970-01-06' } };
    expect(await dataset(file, days).read({ where }).collect()).toEqual([{ ts: '1970-01-06' }]);
    const copy = fresh({ ...days, format: 'delta' });
    await copy.write(dataset(file).read());
    expect(await dataset(copy.url).read().collect()).toEqual([{ ts: '1970-01-06' }]);
  },
);

test('unixTime refuses an unknown unit, and a column of another declared type', () => {
  expect(() => fresh({ unixTime: { ts: 'ms' } })).toThrow("'millis'");
  expect(() => fresh({ unixTime: { ts: 'millis' }, schema: { ts: 'long' } })).toThrow('Remove one');
  expect(() => fresh({ unixTime: { ts: 'days' }, schema: { ts: 'timestamp' } })).toThrow('a date, and');
  expect(() => fresh({ unixTime: { ts: 'millis' }, schema: { ts: 'date' } })).toThrow('a timestamp, and');
});

describe('not null', () => {
  const schema = { id: 'long not null', k: 'string NOT NULL', point: 'struct<x:int not null>' };

  test('is stored, and makes a bad row of a null or a missing value', async () => {
    const data = fresh({ schema, partitionBy: 'k' });
    await data.write([{ id: 1, k: 'a' }]);
    expect(await dataset(data.url).read().schema()).toEqual([
      { name: 'id', type: 'long not null' },
      { name: 'point', type: 'struct<x:int not null>' },
      { name: 'k', type: 'string not null' },
    ]);

    const rows = [
      { id: null, k: 'a' },
      { k: 'a' },
      { id: 2, k: '' },
      { id: 3, k: 'a', point: {} },
      { id: 4, k: 'a' },
    ];
    const result = await dataset(data.url).write(rows, { ...APPEND, deadLetter: { to: fresh() } });
    expect(result).toMatchObject({ rows: 1, rejected: 4 });
    await expectFailure(
      dataset(data.url).write(parsed('k\na\n'), APPEND),
      'SCHEMA_MISMATCH',
      "'id'",
      'not null',
    );
  });

  test('on a dataset with rows binds the job, and is not stored', async () => {
    const { url } = fresh();
    await dataset(url).write([{ id: null, n: 1 }]);
    const strict = dataset(url, { schema: { id: 'string not null', added: 'int not null' } });
    const options = { ...APPEND, mergeSchema: true };
    await expectFailure(strict.write([{ id: 'a' }], options), 'SCHEMA_MISMATCH', "'added'");
    await strict.write([{ id: 'a', added: 1 }], options);

    expect((await dataset(url).read().schema()).map(({ type }) => type)).toEqual(['string', 'long', 'int']);
    expect(await strict.read().count()).toBe(2);
  });

  test('refuses the commit of a job that began before it was declared', async () => {
    const { url } = fresh();
    const loose = dataset(url, { schema: { id: 'long' } });
    const job = await loose.beginJob({ tasks: 1, ...APPEND });
    const staged = await loose.writeTask(job, 0, [{ id: null }]);
    await dataset(url, { schema: { id: 'long not null' } }).write([{ id: 1 }]);
    await expectFailure(loose.commitJob(job, [staged]), 'CONFLICT', 'not null');
  });

  test('holds in the tasks of a shared job, as unixTime does, and in a frame', async () => {
    const data = fresh({ schema: { id: 'long not null' }, unixTime: { ts: 'millis' } });
    const job = JSON.parse(JSON.stringify(await data.beginJob({ tasks: 1 })));
    await expectFailure(dataset(data.url).writeTask(job, 0, [{ id: null }]), 'SCHEMA_MISMATCH', 'not null');
    await data.commitJob(job, [await data.writeTask(job, 0, [{ id: 1, ts: 5 }])]);
    expect(await data.read().collect()).toEqual([{ id: 1, ts: new Date(5) }]);

    const frame = createDataFrame([{ id: 1 }, { id: null }], { schema: { id: 'int not null' } });
    await expectFailure(frame.collect(), 'SCHEMA_MISMATCH', 'row 2', 'not null');
  });
});

test.each([
  ['string', '😀'.slice(0, 1), 'half of an emoji'],
  ['byte', 128, 'outside the range -128 to 127'],
  ['short', 1.5, 'not a whole number'],
  ['decimal(4,2)', '1.234', 'after the point: 3, where 2 fit'],
  ['decimal(4,2)', 123, 'before the point: 3, where 2 fit'],
  ['float', 1e39, 'out of range'],
  ['date', '2023-02-29', 'no real day'],
  ['date', new Date('2024-03-01T01:02:03Z'), 'time of day'],
  ['timestamp', new Date(Number.NaN), 'not a valid time'],
  ['json', { n: Number.NaN }, 'NaN'],
  ['struct<a:array<struct<b:byte>>>', { a: [{ b: 1 }, { b: 300 }] }, "At 'a[1].b', 300 is outside"],
  ['struct<a:int>', { a: 1, z: 2 }, "no field 'z'"],
  ['map<int,int>', { one: 1 }, "key 'one' is not int"],
])('the message for %s says why %j does not fit', async (type, value, reason) => {
  await expectFailure(fresh({ schema: { v: type } }).write([{ v: value }]), 'SCHEMA_MISMATCH', reason);
});

test('the message names a nested field of a file too', async () => {
  const data = fresh({ schema: { v: 'struct<at:date,n:byte>' } });
  const source = parsed('{"v":{"at":"2024-03-01","n":300}}', 'json');
  await expectFailure(data.write(source), 'SCHEMA_MISMATCH', "At 'n', 300 is outside");
});

test("an append keeps the narrow and zoneless types of another tool's files", async () => {
  const folder = tempFolder();
  await duckdb(
    `COPY (SELECT 1::TINYINT AS b, 2::SMALLINT AS s, TIMESTAMP '2024-03-01 10:00' AS ts, MAP {1: 'a'} AS m)
     TO '${join(folder, 'theirs.parquet')}'`,
  );
  await dataset(folder).write([{ b: -128, s: 300, ts: '2024-03-02 11:00', m: new Map([[2, 'b']]) }], APPEND);

  const types = "concat_ws(' ', typeof(b), typeof(s), typeof(ts), typeof(m), ts) AS found";
  expect(
    await duckdb(
      `SELECT ${types} FROM read_parquet('${folder}/*.parquet', union_by_name = true) ORDER BY ts`,
    ),
  ).toEqual(
    ['2024-03-01 10:00:00', '2024-03-02 11:00:00'].map((ts) => ({
      found: `TINYINT SMALLINT TIMESTAMP MAP(INTEGER, VARCHAR) ${ts}`,
    })),
  );
});

test('a json column is copied to and from a string column as its text', async () => {
  const [documents, texts, again] = ['json', 'string', 'json'].map((doc) => fresh({ schema: { doc } }));
  await documents.write([{ doc: { n: 2n ** 60n } }, { doc: 'text' }]);
  await texts.write(documents.read());
  await again.write(texts.read());
  expect(await texts.read().collect()).toEqual([{ doc: '{"n":1152921504606846976}' }, { doc: '"text"' }]);
  expect(await again.read().collect()).toEqual(await documents.read().collect());
});

describe('a json field in a nested column that is converted', () => {
  const DOC = '{"n":0.12345678901234567890123}';
  const shapes = [
    ['struct<doc:T,n:N>', `{'doc': '${DOC}', 'n': 1::BIGINT}`, 'v.doc'],
    ['array<struct<doc:T,n:N>>', `[{'doc': '${DOC}', 'n': 1::BIGINT}]`, 'v[1].doc'],
    ['map<string,struct<doc:T,n:N>>', `MAP {7: {'doc': '${DOC}', 'n': 1::BIGINT}}`, "v['7'].doc"],
  ];

  test.each(shapes)('keeps its text in %s', async (shape, value, path) => {
    const folder = tempFolder();
    await duckdb(`COPY (SELECT ${value} AS v) TO '${join(folder, 'theirs.parquet')}'`);

    let source = dataset(join(folder, 'theirs.parquet'));
    for (const [text, number] of [
      ['json', 'int'],
      ['json', 'short'],
      ['string', 'byte'],
    ]) {
      const url = join(folder, number);
      const copy = dataset(url, { schema: { v: shape.replace('T', text).replace('N', number) } });
      await copy.write(source.read());
      expect(await duckdb(`SELECT ${path}::VARCHAR AS doc FROM '${url}/*.parquet'`)).toEqual([{ doc: DOC }]);
      source = copy;
    }
  });
});

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Column } from '../../../src/batch/column.ts';
import { toRows } from '../../../src/batch/to-rows.ts';
import { ByteBuffer } from '../../../src/core/byte-buffer.ts';
import { parquet } from '../../../src/formats/parquet/format.ts';
import { dataset } from '../../../src/index.ts';
import { parseType } from '../../../src/schema/parse-type.ts';
import { duckdb } from '../../support/duckdb.ts';
import { sharedFile, sharedIsMissing } from '../../support/shared.ts';
import { tempFolder } from '../../support/temp.ts';

const FORMAT = { name: 'parquet', compression: 'snappy' };

const read = (url, schema = {}, query = {}) => dataset(url, { schema }).read(query).collect();
const field = (name, type, more = {}) => ({ name, type: parseType(type), ...more });
const struct = (name, fields, more = {}) => ({ name, type: { kind: 'struct', fields }, ...more });

/** A folder with a file from DuckDB for each query. */
async function folderOf(...queries) {
  const folder = tempFolder();
  for (const [index, query] of queries.entries())
    await duckdb(`COPY (${query}) TO '${folder}/part-${index}.parquet'`);
  return folder;
}

/** Table protocols hand the format fields with ids and physical names, which no option sets. */
async function decode(url, columns, more = {}) {
  const bytes = readFileSync(url);
  const file = {
    url,
    size: bytes.length,
    async *read(range) {
      yield bytes.subarray(range?.start, range?.end);
    },
  };
  const rows = [];
  for await (const batch of parquet.decode(file, { csv: {}, schema: columns, columns, ...more })) {
    rows.push(...toRows(batch, false));
  }
  return rows;
}

async function decodeValue(value, type) {
  const [{ v }] = await decode(`${await folderOf(`SELECT ${value} AS v`)}/part-0.parquet`, [
    field('v', type),
  ]);
  return v;
}

function packRow(encoder, schema, datums) {
  const columns = schema.map(({ type }) => new Column(type, 1));
  for (const [index, datum] of datums.entries()) columns[index].set(0, datum);
  const packed = new ByteBuffer();
  encoder.encodeRows({ columns, length: 1 }, packed, new Uint32Array(1));
  return packed.contents();
}

async function encode(schema, datums) {
  const encoder = parquet.encoder(schema, FORMAT);
  const file = encoder.startFile();
  const path = join(tempFolder(), 'file.parquet');
  const group = await file.write(packRow(encoder, schema, datums), 1);
  writeFileSync(path, Buffer.concat([...group, ...(await file.end())]));
  return { path, statistics: file.statistics() };
}

describe('physical names and field ids', () => {
  const a = field('a', 'int', { physicalName: 'c3', fieldId: 3 });
  const b = field('b', 'array<string>', { physicalName: 'c4', fieldId: 4 });
  const id = field('id', 'decimal(4,1)', { physicalName: 'c1', fieldId: 1 });
  const schema = [id, struct('s', [a, b], { physicalName: 'c2', fieldId: 2 })];
  const written = () => encode(schema, ['1.5', [7, ['x']]]);

  test('are written, and find the fields again', async () => {
    const { path, statistics } = await written();
    expect(
      await duckdb(`SELECT name FROM parquet_schema('${path}') WHERE name = 'c' || field_id`),
    ).toHaveLength(4);
    expect(statistics.map((column) => column.path)).toEqual([['c1'], ['c2', 'c3']]);
    expect(await decode(path, schema)).toEqual([{ id: '1.5', s: { a: 7, b: ['x'] } }]);
  });

  test('ids count for more than names, if asked', async () => {
    const swapped = [
      struct('c1', [field('c4', 'int', { fieldId: 3 }), field('c3', 'int', { fieldId: 9 })], { fieldId: 2 }),
    ];
    expect(await decode((await written()).path, swapped, { matchFields: 'byId' })).toEqual([
      { c1: { c4: 7, c3: null } },
    ]);
  });

  test('a file with no ids is refused, and not read as nulls', async () => {
    const path = `${await folderOf('SELECT 1.5 AS c1')}/part-0.parquet`;
    await expect(decode(path, [id], { matchFields: 'byId' })).rejects.toThrow('have no ids');
  });
});

describe('some fields of a struct', () => {
  const file = async () =>
    `${await folderOf('SELECT [{a: 1, bad: INTERVAL 1 DAY}, NULL] AS v UNION ALL SELECT []')}/part-0.parquet`;

  test('are read without decoding the others', async () => {
    expect(await decode(await file(), [field('v', 'array<struct<a:int>>')])).toEqual([
      { v: [{ a: 1 }, null] },
      { v: [] },
    ]);
  });

  test('are null if the file has none of them, in structs that are not', async () => {
    expect(await decode(await file(), [field('v', 'array<struct<z:int>>')])).toEqual([
      { v: [{ z: null }, null] },
      { v: [] },
    ]);
  });

  test('are not enough for a rewrite', async () => {
    await expect(decode(await file(), [field('v', 'array<struct<a:int>>')], { mayDrop: [] })).rejects.toThrow(
      "its field 'bad' is not in the dataset's schema",
    );
  });
});

test.each([
  ['(-128)::TINYINT', 'short', -128],
  ['300::SMALLINT', 'long', 300],
  ['7::TINYINT', 'double', 7],
  ['0.1::FLOAT', 'double', Math.fround(0.1)],
  ['-5', 'decimal(12,2)', '-5.00'],
  ['9223372036854775807', 'decimal(21,1)', '9223372036854775807.0'],
  ['1.5::DECIMAL(4,1)', 'decimal(30,3)', '1.500'],
  ["DATE '1969-12-31'", 'timestamp_ntz', new Date('1969-12-31')],
  ['1152921504606846976::DOUBLE', 'long', 2n ** 60n],
  [
    "[{a: MAP {1::TINYINT: DATE '2024-01-01'}}]",
    'array<struct<a:map<long,timestamp_ntz>>>',
    [{ a: { 1: new Date('2024-01-01') } }],
  ],
  ["TIMESTAMP_NS '1969-12-31 23:59:59.999999999'", 'string', '1969-12-31T23:59:59.999999999'],
  ["TIMESTAMP_NS '1969-12-31 23:59:59.999000001'", 'timestamp', new Date(-1)],
])('%s reads as a stored %s', async (value, type, expected) => {
  expect(await decodeValue(value, type)).toEqual(expected);
});

test.each([
  ['9007199254740993', 'double'],
  ['16777217', 'float'],
  ['0.123456789012::DOUBLE', 'float'],
  ['1.5::DOUBLE', 'long'],
  ['128', 'byte'],
  ['1.25', 'decimal(9,1)'],
  ['0.12345678901234567891', 'double'],
  ["'{'", 'json'],
  ['true', 'int'],
])('%s does not read as %s', async (value, type) => {
  await expect(decodeValue(value, type)).rejects.toMatchObject({
    code: 'SCHEMA_MISMATCH',
    details: { column: 'v' },
  });
});

describe('a column whose files disagree', () => {
  const folder = (long) =>
    folderOf(
      `SELECT * FROM (VALUES (1, [1, 2]), (2, [3, ${long}::BIGINT])) t(id, v)`,
      'SELECT 3 AS id, [0.5::DOUBLE] AS v',
    );

  test('is settled by a declared type', async () => {
    expect((await read(await folder(4), { v: 'array<double>' })).map(({ v }) => v)).toEqual([
      [1, 2],
      [3, 4],
      [0.5],
    ]);
  });

  test('fails on a value that would change, with its place', async () => {
    await expect(read(await folder('9007199254740993'), { v: 'array<double>' })).rejects.toThrow(
      /column 'v' of .*part-0.parquet: row 2 has the long '9007199254740993'/,
    );
  });

  test('fails only the reads that use it', async () => {
    const url = await folder(4);
    expect(await read(url, {}, { columns: ['id'] })).toHaveLength(3);
    expect(await dataset(url).read().count()).toBe(3);
    await expect(read(url, {}, { columns: ['id'], where: { v: null } })).rejects.toThrow(
      'no type holds both',
    );
  });
});

describe.skipIf(sharedIsMissing)('public and reported files', () => {
  test('long, then double', async () => {
    const url = sharedFile('inputs/long-then-double');
    const expected = await duckdb(
      `SELECT v FROM read_parquet('${url}/*/*', union_by_name = true) ORDER BY d`,
    );
    expect(await read(url, { v: 'double' }, { columns: ['v'] })).toEqual(expected);
  });

  test('an unknown logical type is its physical type', async () => {
    const [row] = await read(sharedFile('data/parquet-testing/unknown-logical-type.parquet'));
    expect(Buffer.from(row['column with unknown type']).toString()).toBe('unknown string 1');
  });

  test('nanoseconds fail with both ways out, which work', async () => {
    const url = sharedFile('inputs/nanoseconds.parquet');
    const { message } = await read(url).catch((error) => error);
    expect(message).toMatch(/declare timestamp\w* to drop .* or string to keep/);
    const texts = (await read(url, { ts: 'string' })).map((row) => row.ts);
    expect(texts).toContain(/: (\S+) is finer/.exec(message)[1]);
    const times = (await read(url, { ts: 'timestamp' })).map((row) => row.ts);
    expect(times).toEqual(texts.map((text) => new Date(`${text.slice(0, 23)}Z`)));
  });
});

test('DuckDB reads the narrow, local, JSON and required types', async () => {
  const schema = [
    field('b', 'byte', { notNull: true }),
    field('t', 'timestamp_ntz'),
    field('j', 'json'),
    field('m', 'map<date,struct<s:short not null,n:int>>', { notNull: true }),
  ];
  const map = new Map([
    [1, [-300, null]],
    [2, null],
  ]);
  const { path } = await encode(schema, [-128, 1n, '[1]', map]);
  expect(
    await duckdb(`SELECT typeof(COLUMNS(*)) || ' ' || COLUMNS(*)::VARCHAR AS "\\0" FROM '${path}'`),
  ).toEqual([
    {
      b: 'TINYINT -128',
      t: 'TIMESTAMP 1970-01-01 00:00:00.000001',
      j: 'VARCHAR [1]',
      m: "MAP(DATE, STRUCT(s SMALLINT, n INTEGER)) {1970-01-02={'s': -300, 'n': NULL}, 1970-01-03=NULL}",
    },
  ]);
  const required = await duckdb(
    `SELECT name FROM parquet_schema('${path}') WHERE repetition_type = 'REQUIRED' AND name != 'schema'`,
  );
  expect(required.map(({ name }) => name)).toEqual(['b', 'm', 'key', 's']);
  expect(await decode(path, schema)).toMatchObject([
    { b: -128, j: [1], m: { '1970-01-02': { s: -300 }, '1970-01-03': null } },
  ]);
});

test('a null never reaches a required field', async () => {
  await expect(encode([field('v', 'int', { notNull: true })], [null])).rejects.toThrow('not null');
  await expect(encode([field('v', 'struct<a:int not null>')], [[null]])).rejects.toThrow('not null');
});

test('a copy keeps lists that span pages and blocks, with and without nulls', async () => {
  const source = await folderOf(`
    SELECT i, if(i % 11 = 0, NULL, [(x / 3)::FLOAT FOR x IN range(i * 7 % 900)]) AS floats,
      [nullif(x - 5, i) FOR x IN range(if(i = 3, 200000, i % 9))] AS longs,
      [{k: md5(i || '-' || x), more: [x::DOUBLE FOR y IN range(x % 3)]} FOR x IN range(i % 200)] AS structs
    FROM range(1000) t(i)`);
  const [copy, again] = [tempFolder(), tempFolder()];
  await dataset(copy).write(dataset(source).read());
  await dataset(again).write(dataset(copy).read());
  const digests = (url) => duckdb(`SELECT md5(t::VARCHAR) AS digest FROM '${url}/*.parquet' t ORDER BY i`);
  expect(await digests(again)).toEqual(await digests(source));
});

test('float statistics count NaNs, and file_offset is 0', async () => {
  const { path } = await encode([field('v', 'array<double>')], [[Number.NaN, 1, Number.NaN, null]]);
  // In Thrift: field 3 is one null, field 9 two NaNs, and the struct ends.
  expect(readFileSync(path).toString('hex')).toContain('3602660400');
  expect(await duckdb(`SELECT file_offset::INT AS at FROM parquet_metadata('${path}')`)).toEqual([{ at: 0 }]);
});

test('a file ends before its footer grows too large', async () => {
  const names = Array.from({ length: 100 }, (_, index) => `${index}`.padEnd(10_000, 'x'));
  const schema = Object.fromEntries(names.map((name) => [name, 'int']));
  const data = dataset(tempFolder(), { schema: { ...schema, text: 'string' } });
  const rows = Array.from({ length: 80 }, () => ({ text: 'x'.repeat(1024 * 1024) }));
  await data.write(rows, { maxMemory: 8 * 1024 * 1024 });
  const [{ files }] = await duckdb(`SELECT count(*)::INT AS files FROM glob('${data.url}/*.parquet')`);
  expect(files).toBeGreaterThan(1);
  expect(await data.read().count()).toBe(80);
});

import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { isFullRun } from '../support/full-run.ts';
import { rowsById } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

const awkward = fc.constantFrom(...'",\n\r\t\\ \'=%/0a.é東', '😀', 'NULL', '\ufeff');
const text = fc.oneof(
  fc.string({ unit: awkward, maxLength: 8 }),
  fc.string({ unit: 'grapheme', maxLength: 5 }),
);
const long = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
const instant = fc.date({ min: new Date('0001-01-01'), max: new Date('9999-12-31'), noInvalidDate: true });
const date = instant.map((value) => value.toISOString().slice(0, 10));
const nullable = (values) => fc.option(values, { freq: 6 });
const plain = { noNullPrototype: true };

const keyed = (keys, values) => fc.dictionary(keys, nullable(values), { maxKeys: 2, ...plain });
// JSON has no negative zero.
const json = fc.oneof(text, fc.jsonValue({ maxDepth: 2 })).map((value) => JSON.parse(JSON.stringify(value)));

function decimal(precision, scale) {
  const most = 10n ** BigInt(precision) - 1n;
  return fc.bigInt({ min: -most, max: most }).map((unscaled) => {
    const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
    return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  });
}

const COLUMNS = {
  text: ['string', text],
  flag: ['boolean', fc.boolean()],
  bytes: ['binary', fc.uint8Array({ maxLength: 6 })],
  tiny: ['byte', fc.integer({ min: -128, max: 127 })],
  narrow: ['short', fc.integer({ min: -32_768, max: 32_767 })],
  small: ['int', fc.integer()],
  big: ['long', long],
  single: ['float', fc.float()],
  ratio: ['double', fc.double()],
  price: ['decimal(9,2)', decimal(9, 2)],
  total: ['decimal(38,10)', decimal(38, 10)],
  due: ['date', date],
  at: ['timestamp', instant],
  local: ['timestamp_ntz', instant],
  doc: ['json', json],
  docs: ['array<json>', fc.array(json, { maxLength: 2 })],
  byNumber: ['map<long,short>', keyed(long.map(String), fc.integer({ min: -9, max: 9 }))],
  byDay: ['map<date,timestamp_ntz>', keyed(date, instant)],
  byFlag: ['map<boolean,json>', keyed(fc.constantFrom('true', 'false'), json)],
  required: ['struct<n:byte not null>', fc.record({ n: fc.nat(9) }, plain)],
  tags: ['array<string>', fc.array(nullable(text), { maxLength: 3 })],
  point: [
    'struct<n:long,at:timestamp,xs:array<double>>',
    fc.record(
      { n: nullable(long), at: nullable(instant), xs: fc.array(fc.double(), { maxLength: 2 }) },
      plain,
    ),
  ],
  counts: [
    'map<string,decimal(9,2)>',
    fc.dictionary(text, nullable(decimal(9, 2)), { maxKeys: 2, ...plain }),
  ],
  key: ['string', text.filter((value) => value !== '' && Buffer.byteLength(value) < 60)],
  shard: ['int', fc.integer({ min: -1, max: 1 })],
};

const mapColumns = (pick) =>
  Object.fromEntries(Object.entries(COLUMNS).map(([name, spec]) => [name, pick(spec)]));
const schema = { id: 'int not null', ...mapColumns(([type]) => type) };
const rowsOfEveryType = fc
  .array(
    fc.record(
      mapColumns(([, values]) => nullable(values)),
      plain,
    ),
    { minLength: 1, maxLength: 40, size: 'max' },
  )
  .map((rows) => rows.map((row, id) => ({ id, ...row })));

const FORMATS = [
  { format: 'csv' },
  { format: 'csv', compression: 'gzip', csv: { dialect: 'spark', delimiter: ';' } },
  { format: 'json' },
  { format: 'json', compression: 'gzip' },
  { format: 'parquet' },
  { format: 'parquet', compression: 'zstd' },
];

describe.each(FORMATS)('%j', (options) => {
  test('rows of every type read back the same, under any limits', async () => {
    const limits = fc.record(
      {
        maxMemory: fc.integer({ min: 1, max: 20_000 }),
        maxRecordsPerFile: fc.integer({ min: 1, max: 10 }),
        maxFileSize: fc.integer({ min: 1, max: 5000 }),
      },
      { requiredKeys: [] },
    );
    const partitionBy = fc.constantFrom(
      [],
      ['shard'],
      ['key', 'shard'],
      ['due'],
      ['ratio', 'flag'],
      ['at'],
      ['price'],
      ['tiny', 'narrow'],
      ['local'],
    );

    const property = fc.asyncProperty(
      rowsOfEveryType,
      limits,
      partitionBy,
      async (rows, limits, partitionBy) => {
        const data = dataset(`memory://round-trip/${crypto.randomUUID()}`, {
          ...options,
          schema,
          partitionBy,
        });
        const result = await data.write(rows, limits);

        expect(result.rows).toBe(rows.length);
        expect(await rowsById(dataset(data.url), { bigint: true })).toEqual(rows);
      },
    );
    await fc.assert(property, { seed: 20_261, numRuns: isFullRun ? 30 : 5 });
  });

  test('rows that spill many times keep their order within each file', async () => {
    const shape = fc.record({
      partitions: fc.integer({ min: 1, max: 30 }),
      maxMemory: fc.integer({ min: 10_000, max: 600_000 }),
      maxRecordsPerFile: fc.option(fc.integer({ min: 200, max: 5000 }), { nil: undefined }),
      skew: fc.boolean(),
    });

    const property = fc.asyncProperty(shape, async ({ partitions, skew, ...limits }) => {
      const rows = Array.from({ length: 12_000 }, (_, id) => ({
        id,
        note: 'x'.repeat((id * 7) % 50),
        k: skew && id % 10 > 0 ? 0 : (id * 31 + (id >> 4)) % partitions,
      }));
      const data = dataset(`memory://round-trip/${crypto.randomUUID()}`, { ...options, partitionBy: 'k' });
      const { files } = await data.write(rows, limits);

      const byPartition = (a, b) => a.k - b.k;
      expect(JSON.stringify((await data.read().collect()).sort(byPartition))).toBe(
        JSON.stringify(rows.toSorted(byPartition)),
      );
      const sizes = [...new Set(rows.map(({ k }) => k))].map((k) => rows.filter((row) => row.k === k).length);
      const needed = sizes.reduce(
        (sum, size) => sum + Math.ceil(size / (limits.maxRecordsPerFile ?? size)),
        0,
      );
      expect(files).toHaveLength(needed);
    });
    await fc.assert(property, { seed: 7, numRuns: 5 });
  });
});

test.each(['csv', 'json', 'parquet'])('DuckDB reads the same values from %s', async (format) => {
  const scalars = ['text', 'flag', 'small', 'big', 'ratio', 'price', 'total', 'due', 'at', 'key', 'shard'];
  const others = ['tiny', 'narrow', 'local', 'doc', 'docs', 'byNumber', 'byDay', 'byFlag', 'required'];
  const rows = fc
    .sample(rowsOfEveryType, { seed: 3, numRuns: 4 })
    .flat()
    .map((row, id) => ({ ...row, id, key: row.key === 'NULL' ? null : row.key }));
  const data = dataset(join(tempFolder(), 'data'), { format, schema, partitionBy: ['key', 'shard'] });
  await data.write(rows);

  const source = (await data.sql('duckdb')).replace(/;\s*$/, '');
  const found = await duckdb(
    `SELECT text, flag, small, big::VARCHAR AS big, ratio::VARCHAR AS ratio, price::VARCHAR AS price,
       total::VARCHAR AS total, due::VARCHAR AS due, epoch_ms("at") AS "at", key, shard,
       tiny, narrow, epoch_ms(local) AS local, doc, to_json(docs) AS docs, to_json(byNumber) AS byNumber,
       to_json(map(map_keys(byDay), [epoch_ms(t) FOR t IN map_values(byDay)])) AS byDay,
       to_json(byFlag) AS byFlag, to_json(required) AS required
     FROM (${source}) ORDER BY id`,
  );

  const spelled = {
    nan: Number.NaN,
    '-nan': Number.NaN,
    inf: Number.POSITIVE_INFINITY,
    '-inf': Number.NEGATIVE_INFINITY,
  };
  const parseMap = (text, parse) =>
    JSON.parse(text, (key, value) => (key === '' || value === null ? value : parse(value)));
  const parsed = found.map((row) => ({
    ...row,
    big: row.big && BigInt(row.big),
    ratio: row.ratio && (spelled[row.ratio] ?? Number(row.ratio)),
    at: row.at && new Date(Number(row.at)),
    local: row.local && new Date(Number(row.local)),
    doc: JSON.parse(row.doc),
    docs: JSON.parse(row.docs)?.map((doc) => JSON.parse(doc)) ?? null,
    byNumber: JSON.parse(row.byNumber),
    byDay: parseMap(row.byDay, (millis) => new Date(millis)),
    byFlag: parseMap(row.byFlag, JSON.parse),
    required: JSON.parse(row.required),
  }));
  expect(parsed).toEqual(
    rows.map((row) => Object.fromEntries([...scalars, ...others].map((name) => [name, row[name]]))),
  );
});

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ValueArray } from '../../src/formats/parquet/write/leaf-values.ts';
import { dataset } from '../../src/index.ts';
import { withKernels } from '../../src/kernels/kernels.ts';
import { duckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/temp.ts';
import { bothWays, expectSameOrNothing } from './both-ways.ts';
import { damages } from './fuzzing.ts';

/** Each type's values in SQL, from a number `n`. */
const VALUES = {
  string: `repeat('é', n % 5 * 40) || n`,
  binary: `encode(n::VARCHAR) || '\\xFF'::BLOB`,
  boolean: 'n % 3 = 0',
  int: '(n * 1000003 % 99991 - 500)::INT',
  long: 'n * 123456789012 - 5',
  float: '(n / 8)::FLOAT',
  double: 'n / 7',
  date: `DATE '1969-12-20' + n::INT`,
  timestamp: 'to_timestamp(n * 1000.5)',
  timestamp_ntz: 'make_timestamp(n * 1234567)',
};

/** For each type, a column of unique values, and one with runs, repeats and nulls. */
async function duckdbFile(kinds, rows, options) {
  const path = join(tempFolder(), 'file.parquet');
  const columns = kinds.flatMap((kind) => [
    { name: `unique_${kind}`, type: { kind }, sql: VALUES[kind].replaceAll(/\bn\b/g, 'range') },
    { name: `few_${kind}`, type: { kind }, sql: VALUES[kind] },
  ]);
  await duckdb(`COPY (SELECT ${columns.map(({ name, sql }) => `${sql} AS ${name}`)}
                      FROM (SELECT range, nullif(if(range % 64 < 40, range % 4, range // 64 % 4), 2) AS n FROM range(${rows})))
                TO '${path}' (${options})`);
  return { path, fields: columns.map(({ name, type }) => ({ name, type })), bytes: readFileSync(path) };
}

const FOLDER = { name: 'folder', type: { kind: 'string' } };
const DAY = { name: 'day', type: { kind: 'date' } };
const ADDED = { name: 'added', type: { kind: 'long' } };

/** Copies a file from a partitioned folder to a table that has one more column, and other partitions. */
function copyBothWays({ fields, bytes }, { required = [], rowGroups, target = fields } = {}) {
  const routing = [target[1], DAY];
  const schema = [ADDED, ...target.filter((field) => !routing.includes(field)), FOLDER];
  const job = {
    spec: { schema, format: { name: 'parquet' } },
    checks: { columns: [...schema, ...routing], times: new Map(), required },
    layout: { partitions: routing },
    routing,
  };
  const plan = {
    kind: 'file',
    format: 'parquet',
    request: { csv: {}, schema: fields, columns: fields, rowGroups },
    size: bytes.length,
    ranges: [{ start: 0, length: bytes.length }],
    partitions: [FOLDER, DAY],
    values: ['größe', 20_000],
  };
  return bothWays(job, plan, bytes);
}

async function expectTaken(rows, ...copy) {
  const { kernel, javaScript } = await copyBothWays(...copy);
  expect(javaScript.ends).toHaveLength(rows);
  expect(kernel).toEqual(javaScript);
}

test.each(['PARQUET_VERSION v1', 'PARQUET_VERSION v2, COMPRESSION zstd'])(
  "DuckDB's file with %s is taken, whole and by row groups",
  async (options) => {
    const file = await duckdbFile(Object.keys(VALUES), 2100, `${options}, ROW_GROUP_SIZE 2048`);
    await expectTaken(2100, file);
    await expectTaken(52, file, { rowGroups: [1] });
  },
);

test('our own file is taken, with required columns and several pages in a chunk', async () => {
  const { path, fields } = await duckdbFile(['long', 'boolean'], 21_000, 'PARQUET_VERSION v1');
  const folder = tempFolder();
  const { files } = await dataset(folder, { schema: { unique_long: 'long not null' } }).write(
    dataset(path).read(),
  );
  await expectTaken(21_000, { fields, bytes: readFileSync(join(folder, files[0].path)) });
});

test('rows that fail a check or need converting are left to JavaScript', async () => {
  const file = await duckdbFile(['int', 'string'], 50, 'PARQUET_VERSION v1');
  const neither = { kernel: undefined, javaScript: undefined };
  const required = (name) => ({ required: [{ name, source: name }] });
  await expectTaken(50, file, required('unique_int'));
  expect(await copyBothWays(file, required('few_string'))).toEqual(neither);
  expect(await copyBothWays(file, required('added'))).toEqual(neither);

  const changed = (index, change) => ({
    target: file.fields.with(index, { ...file.fields[index], ...change }),
  });
  expect(await copyBothWays(file, changed(2, { maxLength: 5 }))).toEqual(neither);
  expect(await copyBothWays(file, changed(0, { type: { kind: 'long' } }))).toMatchObject({
    kernel: undefined,
    javaScript: { lines: 0 },
  });
});

test('strings that share prefixes are left to JavaScript, since their pages do not bound their size', async () => {
  const bytes = readFileSync(new URL('../fixtures/parquet/pages-delta.parquet', import.meta.url));
  const withString = (name) => ({
    bytes,
    fields: [
      { name, type: { kind: 'string' } },
      { name: 'flag', type: { kind: 'boolean' } },
    ],
  });
  const { kernel, javaScript } = await copyBothWays(withString('text'));
  expect(kernel).toBeUndefined();
  await expectTaken(javaScript.ends.length, withString('note'));
});

test.each([3, 5])('%i uses of a value of 1 GiB have their true size', (count) => {
  const slices = Array.from({ length: count }, () => [0, 2 ** 30]).flat();
  const size = withKernels(
    (kernels) => new ValueArray(kernels, kernels.placeWords(slices), count, 0).plainSize,
  );
  expect(size).toBe(count * (4 + 2 ** 30));
});

test('a damaged file gives the same, or is left to JavaScript', async () => {
  // These have no checksums or compression, so the damage reaches the values. JavaScript may change the bits of a float's NaN.
  const files = [];
  for (const kinds of [['string'], ['boolean', 'int'], ['date', 'timestamp'], ['long', 'binary', 'double']]) {
    for (const version of ['v1', 'v2'])
      files.push(
        await duckdbFile(
          kinds,
          kinds.includes('string') ? 12 : 70,
          `PARQUET_VERSION ${version}, COMPRESSION uncompressed`,
        ),
      );
  }
  await expectSameOrNothing(
    1000,
    (index, damage) => copyBothWays({ ...files[index], bytes: damage(files[index].bytes) }),
    fc.nat(files.length - 1),
    damages({ keepsLength: true }),
  );
});

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/temp.ts';

const DIGITS = '0.12345678901234567890123';
const DOC = `{"n":${DIGITS}}`;

/** Stores a value of DuckDB's as type `from`, and copies that to a column of type `to`. */
async function copy(value, from, to, { isStored = false } = {}) {
  const folder = tempFolder();
  const [theirs, url] = [join(folder, 'theirs.parquet'), join(folder, 'copy')];
  await duckdb(`COPY (SELECT ${value} AS v) TO '${theirs}'`);
  const source = dataset(join(folder, 'source'), { schema: { v: from } });
  await source.write(dataset(theirs).read());

  const declared = dataset(url, { schema: { v: to } });
  if (isStored) await declared.write([]);
  await (isStored ? dataset(url) : declared).write(source.read(), { mode: 'append' });
  return url;
}

test.each([
  ['struct<a:json>', 'map<string,json>', `{'a': '${DOC}'}`, "v['a']", DOC],
  ['struct<a:string>', 'map<string,json>', `{'a': '${DOC}'}`, "v['a']", DOC],
  ['map<string,json>', 'struct<a:json,b:int>', `MAP {'a': '${DOC}'}`, 'v.a', DOC],
  ['map<string,string>', 'struct<a:json>', `MAP {'a': '${DOC}'}`, 'v.a', DOC],
  ['struct<a:json,b:string>', 'json', `{'a': '${DOC}', 'b': 'x'}`, 'v', `{"a":${DOC},"b":"x"}`],
  ['array<json>', 'string', `['${DOC}', NULL]`, 'v', `[${DOC},null]`],
  ['map<int,long>', 'json', 'MAP {2: 9007199254740993, 1: NULL}', 'v', '{"2":9007199254740993,"1":null}'],
  [
    'array<timestamp>',
    'json',
    "[TIMESTAMPTZ '2024-03-01 00:00:00.000001Z']",
    'v',
    '["2024-03-01T00:00:00.000001Z"]',
  ],
  ['json', 'struct<a:json>', `'{"a": ${DOC}, "b": null}'`, 'v.a', DOC],
  ['json', 'map<string,string>', `'{"a": ${DOC}, "b": "],:"}'`, "v['a'] || v['b']", `${DOC}],:`],
  ['json', 'array<array<decimal(38,23)>>', `' [[], null, [${DIGITS}]] '`, 'v', `[[], NULL, [${DIGITS}]]`],
  ['json', 'array<long>', "'[9007199254740993.0]'", 'v[1]', '9007199254740993'],
  ['json', 'decimal(38,23)', `'${DIGITS}'`, 'v', DIGITS],
  ['json', 'array<int>', "'null'", 'v', null],
])('%s is copied exactly to %s', async (from, to, value, path, text) => {
  const url = await copy(value, from, to);
  expect(await duckdb(`SELECT (${path})::VARCHAR AS text FROM '${url}/*.parquet'`)).toEqual([{ text }]);
});

test.each([
  ['struct<a:string>', 'map<string,json>', "{'a': 'not JSON'}"],
  ['struct<a:int>', 'map<int,int>', "{'a': 1}"],
  ['map<string,int>', 'struct<a:int>', "MAP {'a': 1, 'b': 2}"],
  ['array<double>', 'json', "['NaN'::DOUBLE]"],
  ['json', 'array<long>', "'[1.00000000000000000001]'"],
  ['json', 'struct<n:double>', `'${DOC}'`],
  ['json', 'map<string,int>', `'{"a":1,"a":2}'`],
  ['json', 'array<int>', "'{}'"],
])('%s does not fit a stored %s if it is %s', async (from, to, value) => {
  await expect(copy(value, from, to, { isStored: true })).rejects.toMatchObject({
    code: 'SCHEMA_MISMATCH',
    message: expect.stringContaining(`which is ${to}`),
  });
});

test.each([
  ['json', 'struct<a:json,b:json>', { a: '123', b: { c: [1] } }],
  ['json', 'map<string,array<long>>', { a: [1, null], b: null }],
  ['struct<a:json,b:json>', 'json', { a: '123', b: { c: [1] } }],
])('alter from %s to %s keeps the value', async (from, to, v) => {
  const url = tempFolder();
  await dataset(url, { schema: { v: from } }).write([{ v }]);
  await dataset(url).alter({ types: { v: to } });
  expect(await dataset(url).read().collect()).toEqual([{ v }]);
});

import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { tempFolder } from '../support/temp.ts';
import { useEngines } from './engines.ts';

const engines = useEngines();

const FLAT = { id: 'int not null', tiny: 'byte', narrow: 'short', local: 'timestamp_ntz', doc: 'json' };
const MAPS = { byNumber: 'map<int,short>', byName: 'map<string,json>' };

const ROWS = [
  { id: 1, tiny: -128, narrow: 32_767, local: '1969-12-31T23:59:59.999999', doc: { a: [1, 'é"'] } },
  { id: 2, tiny: 127, narrow: -32_768, local: '2024-03-10T02:30:00.000000', doc: 'text' },
  { id: 3, tiny: null, narrow: null, local: null, doc: null },
].map((row) => ({
  ...row,
  byNumber: row.doc && { [-row.id]: row.narrow },
  byName: row.doc && { k: row.doc },
}));

/** The judges print any time with a Z, and see `json` as its text. */
const SEEN = ROWS.map((row) => ({
  ...row,
  local: row.local && `${row.local}Z`,
  doc: row.doc && JSON.stringify(row.doc),
  byName: row.doc && { k: JSON.stringify(row.doc) },
}));

const only = (names, rows) => rows.map((row) => Object.fromEntries(names.map((name) => [name, row[name]])));

async function written(names, options) {
  const [schema] = only(names, [{ ...FLAT, ...MAPS }]);
  const data = dataset(`${tempFolder()}/typed`, { schema, ...options });
  await data.write(only(names, ROWS));
  return data;
}

const inSpark = async (data, columns = '*') =>
  engines.spark(await data.sql('spark'), `SELECT ${columns} FROM ${basename(data.url)} ORDER BY id`);

test('pyarrow and Spark read narrow integers, zoneless times, json and typed keys from Parquet', async () => {
  const { url } = await written(Object.keys({ ...FLAT, ...MAPS }), {});
  expect(await engines.pyarrow(url)).toEqual(SEEN);
  expect(await engines.spark(`SELECT * FROM parquet.\`${url}\` ORDER BY id`)).toEqual(SEEN);

  const types = "concat_ws(' ', typeof(tiny), typeof(narrow), typeof(local), typeof(doc), typeof(byNumber))";
  expect(await engines.spark(`SELECT DISTINCT ${types} AS types FROM parquet.\`${url}\``)).toEqual([
    { types: 'tinyint smallint timestamp_ntz string map<int,smallint>' },
  ]);
});

test.each(['parquet', 'json', 'csv'])('Spark reads them from %s, also as partitions', async (format) => {
  const names = Object.keys(format === 'csv' ? FLAT : { ...FLAT, ...MAPS });
  for (const partitionBy of [[], ['tiny', 'narrow', 'local']]) {
    expect(await inSpark(await written(names, { format, partitionBy }))).toEqual(only(names, SEEN));
  }
});

test("their buckets are Spark's", async () => {
  const columns = ['tiny', 'narrow', 'local', 'doc'];
  const data = await written(Object.keys(FLAT), { bucketBy: { count: 97, columns } });
  const inName = "int(regexp_extract(input_file_name(), '_([0-9]{5})[.]', 1))";
  expect(await inSpark(data, `pmod(hash(${columns}), 97) = ${inName} AS agrees`)).toEqual(
    ROWS.map(() => ({ agrees: true })),
  );
});

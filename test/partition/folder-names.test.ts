import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { folderWith, recorded } from '../support/folders.ts';
import { tempFolder } from '../support/temp.ts';

/** Where we differ from Spark on purpose: Azure and Windows drop a final dot or space. */
const OURS = new Map([
  ['v=..', 'v=.%2E'],
  ['v=dot.', 'v=dot%2E'],
  ['v= padded ', 'v= padded%20'],
]);

function parse({ type, value }) {
  if (value === null || value === '') return null;
  if (type === 'double') return Number(value);
  if (type === 'long') return BigInt(value);
  if (type === 'timestamp') return new Date(value);
  if (type.startsWith('decimal')) return Number(value).toFixed(2);
  return type === 'boolean' ? value === 'true' : value;
}

const partitionFolders = (folder) => readdirSync(folder).filter((name) => name.startsWith('v='));

test.each(recorded('spark/partition-folders.json'))('$type $value is named as in Spark', async (spark) => {
  const folder = tempFolder();
  const options = { format: 'json', partitionBy: 'v', schema: { v: spark.type } };
  await dataset(folder, options).write([{ n: 1, v: spark.value === '' ? '' : parse(spark) }]);
  expect(partitionFolders(folder)).toEqual([OURS.get(spark.folder) ?? spark.folder]);

  const sparks = folderWith({ [`${spark.folder}/part-0.json`]: '{"n":1}\n' });
  for (const source of [dataset(folder), dataset(sparks, options)]) {
    const rows = await source.read({ where: { v: spark.value }, bigint: true }).collect();
    expect(rows).toEqual([{ n: 1n, v: parse(spark) }]);
  }
});

test.each([
  ['a<b>c|d', 'v=a%3Cb%3Ec%7Cd'],
  ['__HIVE_DEFAULT_PARTITION__', 'v=%5F_HIVE_DEFAULT_PARTITION__'],
  ['../x', 'v=..%2Fx'],
])('%s gets a name that is legal everywhere, and reads back', async (v, name) => {
  const folder = tempFolder();
  await dataset(folder, { partitionBy: 'v' }).write([{ n: 1, v }]);
  expect(partitionFolders(folder)).toEqual([name]);
  expect(await dataset(folder).read().collect()).toEqual([{ n: 1, v }]);
});

test("a value that ends like Hadoop's folder marker is read and overwritten, and a marker is not read", async () => {
  const folder = folderWith({ 'v=b_$folder$': '' });
  const table = dataset(folder, { partitionBy: 'v' });
  const v = 'a_$folder$';
  await table.write([{ n: 1, v }], { mode: 'append' });
  await table.write([{ n: 2, v }], { mode: 'overwrite' });

  expect(await table.read().collect()).toEqual([{ n: 2, v }]);
  expect(await table.read({ where: { v } }).collect()).toEqual([{ n: 2, v }]);

  const foreign = folderWith({ [`v=${v}/x.json`]: '{"n":3}\n', 'v=b_$folder$': '' });
  expect(await dataset(foreign, { files: '**' }).read().collect()).toEqual([{ n: 3, v }]);
});

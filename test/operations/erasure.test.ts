// After a delete and a forced `maintain`, no byte in a dataset's folder, and no name in it, shows the person.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { locate } from '../../src/locate/locate.ts';
import { duckdb } from '../support/duckdb.ts';
import { generate, idsOf } from '../support/rows.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';
import { age, intercepted, isCommit } from '../table/delta/upkeep/support.ts';
import { FEED, VECTORS } from '../table/delta/writing-support.ts';

const AT_ONCE = { olderThan: 0, force: true };
const APPEND = { mode: 'append' };

/** It sorts last, so it is in the statistics of each file that holds it. */
const SECRET = 'zz-erase-me';
const person = (id) => ({ id, email: id === 7 ? SECRET : `user-${id}`, town: id % 2 ? 'Oslo' : 'Bergen' });
const OTHERS = [...generate(200, (id) => id)].filter((id) => id !== 7);

const delta = (properties = {}) => ({ format: 'delta', properties });

/** The files that show the person. Checkpoints are compressed, so DuckDB decodes every Parquet file too. */
async function traces(folder) {
  const found = [];
  for (const path of filesBelow(folder)) {
    const file = join(folder, path);
    const bytes = readFileSync(file);
    const isParquet = bytes.subarray(-4).toString() === 'PAR1';
    const rows = isParquet
      ? await duckdb(`SELECT t::VARCHAR FROM read_parquet('${file}', hive_partitioning = false) t`)
      : [];
    if ([path, bytes, JSON.stringify(rows)].some((held) => held.includes(SECRET))) found.push(path);
  }
  return found;
}

async function peopleTable(options) {
  const folder = join(tempFolder(), 'people');
  const people = dataset(folder, { compression: 'none', ...options });
  await people.write(generate(200, person));
  return { folder, people };
}

/** Runs a job in a process that dies at its first call that matches, after which none of its calls takes effect. */
async function killed(folder, matches, job) {
  const { storage, path } = await locate(folder, {});
  let isDead = false;
  const dying = intercepted(storage, (method, argument) => {
    isDead ||= matches(method, argument);
    if (isDead) throw new Error('killed');
  });
  await expect(job(dataset(path, { storage: dying, takeoverAfter: 1 }))).rejects.toThrow();
}

describe.each([
  ['a plain folder', {}],
  ['a folder of CSV files', { format: 'csv', partitionBy: 'town' }],
  ['a Delta table', delta()],
  ['a Delta table with a checkpoint at each commit', delta({ 'delta.checkpointInterval': '1' })],
  ['a Delta table with deletion vectors', delta(VECTORS)],
  ['a Delta table with a change feed', delta(FEED)],
  ['a Delta table with both', delta({ ...VECTORS, ...FEED })],
])('in %s', (_name, options) => {
  async function expectErased(folder, people) {
    expect((await people.delete({ email: SECRET })).deleted).toBe(1);
    const { left, warnings } = await people.maintain(AT_ONCE);
    expect(await traces(folder)).toEqual([]);
    expect([left.filter(({ path }) => path !== '_lakesink/journal'), warnings]).toEqual([[], []]);
    expect(await idsOf(dataset(folder))).toEqual(OTHERS);
  }

  test('nothing is left of a person whose row was changed', async () => {
    const { folder, people } = await peopleTable(options);
    await people.write([{ ...person(7), town: 'Bergen' }], { mode: 'upsert', key: 'email' });
    expect(await traces(folder)).not.toEqual([]);
    await expectErased(folder, people);
  });

  test('nothing is left of a person whom a change feed deleted, in a table that is keyed and sorted by e-mail', async () => {
    const { folder, people } = await peopleTable({ ...options, sortBy: 'email' });
    const feed = { mode: 'upsert', key: 'email', latestBy: 'id', deleteWhen: { op: 'd' } };
    await people.write([{ ...person(7), op: 'd' }], feed);
    await people.maintain(AT_ONCE);
    expect([await traces(folder), await idsOf(dataset(folder))]).toEqual([[], OTHERS]);
  });

  test('nothing is left after a job was killed with the person in its temp files', async () => {
    const { folder, people } = await peopleTable(options);
    await killed(
      folder,
      (method) => method === 'publish',
      (dying) => dying.write([person(7)], APPEND),
    );
    expect(await traces(folder)).toContainEqual(expect.stringMatching(/^_lakesink\/jobs\//));
    await expectErased(folder, people);
  });
});

test.each(['1', '100'])(
  'nothing is left of a partition value, with a checkpoint every %s commits',
  async (every) => {
    const folder = join(tempFolder(), 'people');
    const people = dataset(folder, { ...delta({ 'delta.checkpointInterval': every }), partitionBy: 'email' });
    await people.write([6, 7].map(person));
    await people.delete({ email: SECRET });
    const { left } = await people.maintain(AT_ONCE);
    expect([left, await traces(folder), await idsOf(dataset(folder))]).toEqual([[], [], [6]]);
  },
);

test('the result names the journal of a converted folder, which still holds a partition value', async () => {
  const folder = join(tempFolder(), 'people');
  const people = dataset(folder, { partitionBy: 'email' });
  await people.write([6, 7].map(person));
  await people.convertToDelta();
  await people.delete({ email: SECRET });

  const { left } = await people.maintain(AT_ONCE);
  expect(left.map(({ path }) => path)).toEqual(['_lakesink/journal']);
  expect(new Set((await traces(folder)).map(dirname))).toEqual(new Set(['_lakesink/journal']));
});

test('a maintain that was killed at any of its deletes is finished by the next', async () => {
  for (const fatal of [/\.parquet$/, /\.json$/]) {
    const { folder, people } = await peopleTable(delta(VECTORS));
    await people.delete({ email: SECRET });
    const isFatal = (method, paths) => method === 'remove' && paths.some((path) => fatal.test(path));
    await killed(folder, isFatal, (dying) => dying.maintain(AT_ONCE));
    await people.maintain(AT_ONCE);
    expect(await traces(folder)).toEqual([]);
  }
});

test('a job that was killed in its commit leaves only a data file, which the result names', async () => {
  const { folder, people } = await peopleTable(delta());
  await killed(folder, isCommit, (dying) => dying.write([person(7)], APPEND));
  // On a local disk, such a job may also leave the commit that it was putting.
  writeFileSync(join(folder, '_delta_log/_aside-0123456789abcdef'), JSON.stringify(person(7)));
  await people.delete({ email: SECRET });

  const { left } = await people.maintain(AT_ONCE);
  expect(left).toHaveLength(1);
  expect(await traces(folder)).toEqual([left[0].path]);
});

test('a plain vacuum takes the person out of a short log once its retention has passed', async () => {
  const { folder, people } = await peopleTable(delta());
  await people.delete({ email: SECRET });
  await people.vacuum(AT_ONCE);
  expect(await traces(folder)).toContain('_delta_log/00000000000000000000.json');

  age(folder, 31);
  await people.vacuum();
  expect([await traces(folder), await idsOf(dataset(folder))]).toEqual([[], OTHERS]);
});

test("under column mapping, a dropped column's values go with a forced maintain, which rewrites no file twice", async () => {
  const { folder, people } = await peopleTable(delta({ 'delta.columnMapping.mode': 'name' }));
  await people.alter({ drop: ['email'] });
  await people.maintain();
  expect(await traces(folder)).not.toEqual([]);

  expect((await people.maintain(AT_ONCE)).left).toEqual([]);
  expect([await traces(folder), await people.read().count()]).toEqual([[], 200]);
  expect((await people.maintain(AT_ONCE)).compacted.replaced).toEqual([]);
});

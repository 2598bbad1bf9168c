import { readFileSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { onDisk } from '../../support/protocols.ts';
import { generate, idsOf, rowsById } from '../../support/rows.ts';
import { filesBelow } from '../../support/temp.ts';

const FEED = { mode: 'upsert', key: 'id', latestBy: 'rev', deleteWhen: { op: 'd' } };
const row = (id, rev) => ({ id, rev, n: 0 });
const deletion = (id, rev) => ({ id, rev, op: 'd' });
const deleteFiles = ({ url }) => filesBelow(url).filter((path) => path.startsWith('_lakesink/deletes/'));

/** Key 1 has a row, and key 2 was deleted at revision 5. */
async function withDelete(table) {
  const data = await table.fresh();
  await data.write([row(1, 1), row(2, 1)], FEED);
  await data.write([deletion(2, 5)], FEED);
  return data;
}

async function remembers(data, late = row(2, 4), options = FEED) {
  return (await data.write([late], { ...options, dryRun: true })).inserted === 0;
}

describe.each(onDisk)('on $name', (table) => {
  test('an older row loses to a delete, and one that is as new or newer wins', async () => {
    const data = await withDelete(table);
    expect(await data.write([row(2, 4)], FEED)).toMatchObject({ inserted: 0, unchanged: 1 });
    expect(await table.judge(data.url)).toHaveLength(1);
    expect([await remembers(data, row(2, 5)), await remembers(data, row(2, 6))]).toEqual([false, false]);
  });

  test('a job that only remembers commits, also as the first of its table', async () => {
    const data = await table.fresh();
    const before = await data.version();
    const result = await data.write([deletion(2, 5)], FEED);
    expect(result).toMatchObject({ status: 'committed', version: before + 1, deleted: 0, unchanged: 1 });
    await data.write([row(1, 4), row(2, 4)], FEED);
    expect(await idsOf(data)).toEqual([1]);
  });

  test('it binds each upsert with the same key and latestBy, and no other', async () => {
    const data = await withDelete(table);
    const late = row(2, 4);
    expect(await remembers(data, late, { ...FEED, deleteWhen: undefined })).toBe(true);
    for (const other of [{ latestBy: undefined }, { latestBy: 'n' }, { key: ['id', 'n'] }])
      expect(await remembers(data, late, { ...FEED, ...other })).toBe(false);
  });

  test('nothing is remembered without latestBy, by delete(), or by a dry run', async () => {
    const data = await table.fresh();
    await data.write([row(1, 1), row(2, 1), row(3, 1)]);
    await data.write([deletion(1, 5)], { ...FEED, latestBy: undefined });
    await data.delete({ id: 2 });
    await data.write([deletion(4, 5)], { ...FEED, dryRun: true });
    expect(deleteFiles(data)).toEqual([]);
    expect(await data.write([row(1, 0), row(2, 0), row(4, 0)], FEED)).toMatchObject({ inserted: 3 });
  });

  test('a key that another job has given a row is judged by that row', async () => {
    const data = await withDelete(table);
    await data.write([row(2, 1)], { mode: 'append' });
    expect(await data.write([row(2, 2)], FEED)).toMatchObject({ updated: 1 });
  });

  test("a key's greatest delete counts, before and after its deletes are merged", async () => {
    const data = await withDelete(table);
    await data.write([row(2, 1)], { mode: 'append' });
    await data.write([deletion(2, 2)], FEED);
    expect(await remembers(data)).toBe(true);

    await data.write([deletion(3, 1)], FEED);
    expect([await remembers(data), await remembers(data, row(2, 5))]).toEqual([true, false]);
  });

  test('a list in latestBy orders rows and deletes by one column after the other', async () => {
    const data = await table.fresh();
    const options = { ...FEED, latestBy: ['rev', 'n'] };
    const change = (id, rev, n, op = undefined) => ({ id, rev, n, op });
    await data.write([change(1, 2, 9), change(2, 2, 9), change(3, 2, 9, 'd'), change(4, 2, 9, 'd')], options);
    await data.write([change(1, 1, 99), change(2, 2, 10), change(3, 2, 8), change(4, 10, -1)], options);
    expect((await rowsById(data)).map(Object.values)).toEqual([
      [1, 2, 9],
      [2, 2, 10],
      [4, 10, -1],
    ]);
  });

  test('keys are stored only as hashes, which a feed of newer rows does not read', async () => {
    const data = await table.fresh();
    await data.write([row('bob', 1), deletion('ann@example.com', 5)], FEED);
    const contents = filesBelow(data.url).map((path) => readFileSync(`${data.url}/${path}`, 'latin1'));
    expect(contents.join()).not.toContain('ann@example.com');

    const buckets = deleteFiles(data).filter((path) => /-\d+$/.test(path));
    expect(buckets).not.toEqual([]);
    for (const path of buckets) rmSync(`${data.url}/${path}`);
    expect(await data.write([row('cy', 6)], FEED)).toMatchObject({ inserted: 1 });
    await expect(data.write([row('ann@example.com', 4)], FEED)).rejects.toMatchObject({ code: 'CORRUPT' });
  });

  test('deletes survive upkeep, and an alter that renames and converts their columns', async () => {
    const data = await withDelete(table);
    await data.maintain({ olderThan: 0, force: true });
    await table.alter(data, { rename: { id: 'code', rev: 'at' }, types: { id: 'string', rev: 'double' } });
    const options = { ...FEED, key: 'code', latestBy: 'at' };
    expect(await remembers(data, { code: '2', at: 4.5, n: 0 }, options)).toBe(true);
    expect(await remembers(data, { code: '2', at: 10, n: 0 }, options)).toBe(false);
  });

  test('an overwrite ends them, and so does repair once they are old enough', async () => {
    const overwritten = await withDelete(table);
    await overwritten.write([row(1, 1)], { mode: 'overwrite' });
    expect(await remembers(overwritten)).toBe(false);

    const data = await withDelete(table);
    await data.repair({ olderThan: 0, forgetKeysOlderThan: 0, forgetDeletesOlderThan: '1h' });
    expect(await remembers(data)).toBe(true);
    await data.repair({ forgetDeletesOlderThan: 0 });
    expect(await remembers(data)).toBe(false);
  });

  test('the deletes of many jobs, far past the memory budget, all count', async () => {
    const data = await table.fresh();
    const options = { ...FEED, maxMemory: 256 * 1024 };
    for (let job = 0; job < 4; job++)
      await data.write(
        generate(2000, (at) => deletion(at * 4 + job, 5)),
        options,
      );
    await data.write(
      generate(8000, (id) => row(id, id % 1000 === 1 ? 6 : 4)),
      options,
    );
    expect(await idsOf(data)).toEqual([...generate(8, (at) => at * 1000 + 1)]);
  });
});

test('deletes survive convertToDelta, and go back with a restore', async () => {
  const { url } = await withDelete(onDisk[0]);
  const data = dataset(url);
  await data.convertToDelta();
  const converted = await data.version();
  await data.write([deletion(3, 5)], FEED);
  const afterDelete = await data.version();
  const known = async () => [await remembers(data), await remembers(data, row(3, 4))];
  expect(await known()).toEqual([true, true]);

  await data.restore(converted);
  expect(await known()).toEqual([true, false]);
  await data.write([row(1, 1)], { mode: 'overwrite' });
  await data.restore(afterDelete);
  expect(await known()).toEqual([true, true]);
});

// A rewrite takes the row groups that it does not change as bytes.

import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { actionsOf, commitsOf } from '../support/delta-judge.ts';
import { duckdb } from '../support/duckdb.ts';
import { onDisk, rewriting } from '../support/protocols.ts';
import { tempFolder } from '../support/temp.ts';

const ROWS = 1150;
const MIB = 2 ** 20;

/** With this budget an upsert makes row groups of 3 MB. With the default it would encode all of the rows as one. */
const SMALL_GROUPS = { maxMemory: 32 * MIB };
const UPSERT = { mode: 'upsert', key: 'key' };

const rowOf = (id) => ({
  id,
  key: `key-${(id * 7919) % ROWS}`,
  part: 'a',
  price: id % 9 === 0 ? null : id + 0.5,
  point: { tags: [id], x: -1 - id },
  text: `${id}`.padEnd(10_000),
});
const rows = Array.from({ length: ROWS }, (_, id) => rowOf(id));
const pathsOf = (url, { files }) => files.map(({ path }) => `${url}/${path}`);

/** Each row group's count of rows, and the bytes of its chunks and Bloom filters. */
async function rowGroupsOf(path) {
  const file = readFileSync(path);
  const groups = await duckdb(
    `SELECT any_value(row_group_num_rows)::INT AS rows,
       min(coalesce(dictionary_page_offset, data_page_offset))::INT AS start,
       max(bloom_filter_offset + bloom_filter_length)::INT AS end
     FROM parquet_metadata('${path}') GROUP BY row_group_id ORDER BY row_group_id`,
  );
  return groups.map(({ rows, start, end }) => ({
    rows,
    start,
    bytes: file.toString('latin1', start, end ?? start + 1),
  }));
}

/** The indexes of the row groups in `before` that the files have, byte for byte. */
async function copiedOf(before, paths) {
  const after = (await Promise.all(paths.map(rowGroupsOf))).flat();
  return [...before.keys()].filter((index) => after.some(({ bytes }) => bytes === before[index].bytes));
}

const idsIn = async (paths) =>
  (await duckdb(`SELECT id::INT AS id FROM read_parquet(${JSON.stringify(paths)})`)).map(({ id }) => id);

describe.each(rewriting(onDisk))('$name', (protocol) => {
  async function written(settings = {}, source = rows) {
    const { url, options } = await protocol.place();
    const table = dataset(url, { ...options, ...settings });
    const [path] = pathsOf(url, await table.write(source, { ...UPSERT, ...SMALL_GROUPS }));
    const before = await rowGroupsOf(path);
    expect(before.length).toBeGreaterThan(3);
    return { url, table, path, before };
  }

  test('a delete copies the other row groups, and keeps the order of the rows', async () => {
    const { url, table, before } = await written();
    const gone = [before[0].rows, ROWS - 1];
    const paths = pathsOf(url, await table.delete({ id: gone }));

    expect(await copiedOf(before, paths)).toEqual([0, 2]);
    const kept = rows.filter(({ id }) => !gone.includes(id));
    expect(await idsIn(paths)).toEqual(kept.map(({ id }) => id));
    expect(await table.read().collect()).toEqual(kept);
    const { key } = rowOf(600);
    expect(await duckdb(`SELECT id::INT AS id FROM '${paths[0]}' WHERE key = '${key}'`)).toEqual([
      { id: 600 },
    ]);
    expect(await table.read({ where: { key } }).collect()).toEqual([rowOf(600)]);
  });

  test('a deleted row is in no page, bound or Bloom filter of the new file', async () => {
    const source = rows.map((row) => (row.id === 600 ? { ...row, key: 'zoe@example.com' } : row));
    const { url, table, path, before } = await written({ compression: 'none' }, source);
    async function tracesIn(file) {
      const probe = `parquet_bloom_probe('${file}', 'key', 'zoe@example.com')`;
      const groups = await duckdb(`FROM ${probe} WHERE NOT bloom_filter_excludes`);
      return [readFileSync(file).includes('zoe@'), groups.length];
    }

    expect(await tracesIn(path)).toEqual([true, 1]);
    const paths = pathsOf(url, await table.delete({ id: 600 }));
    expect(await copiedOf(before, paths)).toContain(0);
    expect(await tracesIn(paths[0])).toEqual([false, 0]);
  });

  test('upserts of one row leave no trail of small row groups', async () => {
    const { url, table, before } = await written();
    let paths = [];
    for (const id of [600, 601, 602, 603])
      paths = pathsOf(url, await table.write([{ ...rowOf(id), price: -1.5 }], UPSERT));

    expect(await copiedOf(before, paths)).toEqual(expect.arrayContaining([0, 2, 3]));
    expect((await rowGroupsOf(paths[0])).length).toBeLessThanOrEqual(before.length + 1);
    expect(await table.read({ where: { price: -1.5 } }).count()).toBe(4);
    expect((await idsIn(paths)).sort((a, b) => a - b)).toEqual(rows.map(({ id }) => id));
  });

  test('a compaction copies large row groups, and keeps to maxFileSize', async () => {
    const { url, table, before } = await written({ compression: 'none' });
    const more = rows.slice(0, 700).map(({ id }) => rowOf(ROWS + id));
    await table.write(more, { mode: 'append' });
    expect(await copiedOf(before, pathsOf(url, await table.compact()))).toEqual(
      expect.arrayContaining([0, 1, 2]),
    );

    const result = await table.delete({ id: 0 }, { maxFileSize: 6 * MIB });
    expect(Math.max(...pathsOf(url, result).map((path) => statSync(path).size))).toBeLessThanOrEqual(6 * MIB);
    expect(await idsIn(pathsOf(url, result))).toHaveLength(ROWS + more.length - 1);
  });

  test('each partition gets one file, however few may be open at once', async () => {
    const source = ['a', 'b', 'c'].flatMap((part) => rows.map((row) => ({ ...row, part })));
    const { url, options } = await protocol.place();
    const table = dataset(url, { ...options, partitionBy: ['part'] });
    const key = ['part', 'id'];
    await table.write(source, { mode: 'upsert', key, ...SMALL_GROUPS });

    const changes = source.filter(({ id }) => id === 600).map((row) => ({ ...row, price: -1.5 }));
    const result = await table.write(changes, { mode: 'upsert', key });
    const again = await table.delete({ id: 5 }, { maxMemory: 7 * MIB });
    expect([result.files.length, again.files.length]).toEqual([3, 3]);
    for (const path of pathsOf(url, again)) expect(new Set(await idsIn([path])).size).toBe(ROWS - 1);
    expect(await table.read({ where: { price: -1.5 } }).count()).toBe(3);
  });

  test('row groups that lack a new column, or a filter for the key, are encoded again', async () => {
    const { url, table, before } = await written();
    const byId = pathsOf(
      url,
      await table.write([{ ...rowOf(5), price: 0 }], { mode: 'upsert', key: 'id', ...SMALL_GROUPS }),
    );
    expect(await copiedOf(before, byId)).toEqual([]);

    await table.alter({ add: { note: 'string' } });
    const [path] = pathsOf(url, await table.delete({ id: 5 }));
    expect(await duckdb(`SELECT count(*)::INT AS n FROM '${path}' WHERE note IS NULL`)).toEqual([
      { n: ROWS - 1 },
    ]);
  });

  test('a damaged page is not copied', async () => {
    const { table, path, before } = await written();
    const at = before[2].start + before[2].bytes.length - 5000;
    writeFileSync(path, readFileSync(path).fill(0xff, at, at + 8));
    await expect(table.delete({ id: 0 })).rejects.toMatchObject({
      code: 'CORRUPT',
      message: expect.stringMatching(/checksum/),
    });
  });
});

test("a Delta file's statistics cover the copied rows, and not the deleted ones", async () => {
  const url = tempFolder();
  const table = dataset(url, { format: 'delta' });
  await table.write(rows, { ...UPSERT, ...SMALL_GROUPS });
  const [path] = pathsOf(url, await table.delete({ id: 0 }));
  expect((await rowGroupsOf(path)).length).toBeGreaterThan(3);

  const [{ stats }] = actionsOf(commitsOf(url).at(-1), 'add');
  expect(JSON.parse(stats)).toMatchObject({
    numRecords: ROWS - 1,
    minValues: { id: 1, key: 'key-1', price: 1.5, point: { x: -ROWS } },
    maxValues: { id: ROWS - 1, key: 'key-999', price: ROWS - 0.5, point: { x: -2 } },
    nullCount: { id: 0, price: rows.slice(1).filter(({ price }) => price === null).length },
  });
});

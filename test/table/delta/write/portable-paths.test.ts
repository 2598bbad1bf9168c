// Paths that every engine spells alike. `npm run test:engines` has Spark's classes and delta-rs judge them.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { locate } from '../../../../src/locate/locate.ts';
import { actionsOf, commitsOf, judgeDelta } from '../../../support/delta-judge.ts';
import { expectFailure, idsOf, rowsById } from '../../../support/rows.ts';
import { eachAdapter } from '../../../support/stores.ts';
import { addFile, newTable as loggedTable } from '../reading-support.ts';
import * as upkeep from '../upkeep/support.ts';
import { newTable } from '../writing-support.ts';

const { APPEND, appendAtOldPaths, commitNext, dataFiles, liveAdds, oddPaths } = upkeep;

const AT_ONCE = { olderThan: 0, force: true };
const RUN_COMPACT = expect.stringMatching(/Spark's VACUUM.*Run compact/);
const SPARK_NAME = upkeep.sparkName();
const rowsOf = (...values) => values.map((k, id) => ({ id, k }));

async function judged({ url }) {
  const found = (await judgeDelta(url)).map((row) => ({ ...row, id: Number(row.id) }));
  return found.sort((a, b) => a.id - b.id);
}

test('any value gives a portable path, and folder names that a disk can hold', async () => {
  const texts = fc.sample(fc.string({ unit: 'binary', minLength: 1, maxLength: 60 }), {
    seed: 1,
    numRuns: 40,
  });
  const ascii = Array.from({ length: 127 }, (_, code) => String.fromCharCode(code + 1)).join('');
  const values = [
    'München',
    '東京',
    ...ascii.match(/.{1,16}/gs),
    ...texts.filter((text) => !text.includes('\0')),
  ];
  const rows = values.map((value, id) => ({ id, Städte: value }));
  const table = newTable({ partitionBy: 'Städte' });
  await table.write(rows);

  expect(oddPaths(table.url)).toEqual([]);
  expect(dataFiles(table.url)).toContainEqual(expect.stringMatching(/^St%C3%A4dte=M%C3%BCnchen\//));
  expect(await rowsById(table)).toEqual(rows);
  expect(await judged(table)).toEqual(rows);
});

describe.each(eachAdapter)('on $name', (store) => {
  test.skipIf(store.skip)('long values keep folders of their own, also from many machines', async () => {
    const { url, options } = await store.fresh();
    const table = dataset(url, { ...options, format: 'delta', partitionBy: 'k' });
    const rows = rowsOf(`${'東'.repeat(400)}a`, `${'東'.repeat(400)}b`, 'x'.repeat(300), 'München', null);
    await table.write(rows.slice(0, 1));
    const job = await table.beginJob({ ...APPEND, tasks: 1 });
    const task = JSON.parse(JSON.stringify(await table.writeTask(job, 0, rows.slice(1))));
    await table.commitJob(job, [task]);

    expect(await rowsById(table)).toEqual(rows);
    expect(new Set((await table.partitions()).map(({ path }) => path)).size).toBe(5);
  });

  test.skipIf(store.skip)('a conversion copies a file to a portable path', async () => {
    const { url, options } = await store.fresh();
    const table = dataset(url, { ...options, partitionBy: 'k' });
    await table.write(rowsOf('München'));
    await table.convertToDelta();
    expect((await table.vacuum(AT_ONCE)).files).toMatchObject([
      { path: expect.stringMatching(/^k=München/) },
    ]);
    expect(await table.partitions()).toMatchObject([{ path: 'k=M%C3%BCnchen' }]);
    expect(await rowsById(table)).toEqual(rowsOf('München'));
  });
});

test("a task's report is refused if its partition is not that of its folder", async () => {
  const table = newTable({ partitionBy: 'k', schema: { id: 'long', k: 'string' } });
  const job = await table.beginJob({ tasks: 1 });
  const task = await table.writeTask(job, 0, rowsOf('x'.repeat(300)));
  const files = task.files.map((file) => ({ ...file, partition: { k: 'y' } }));
  await expectFailure(table.commitJob(job, [{ ...task, files }]), 'INVALID_OPTION', 'not what writeTask');
});

describe('in a table that 0.2.0 wrote', () => {
  const ROWS = rowsOf('Paris', 'München', 'Köln', 'Köln');

  async function oldTable() {
    const table = newTable({ partitionBy: 'k' });
    await table.write(ROWS.slice(0, 1));
    await appendAtOldPaths(table, ROWS.slice(1));
    expect(oddPaths(table.url)).toHaveLength(3);
    return dataset(table.url);
  }

  test.each([
    ['a lone file, and merges small ones', {}, 2],
    ['large files', { maxFileSize: 1 }, 3],
  ])('compact moves %s, and changes no data', async (_case, options, fileCount) => {
    const table = await oldTable();
    const planned = await table.compact({ ...options, dryRun: true });
    expect(planned).toMatchObject({ status: 'dry-run', rows: 3, version: 1 });
    expect(dataFiles(table.url)).toHaveLength(4);

    const result = await table.compact(options);
    expect(result).toMatchObject({ status: 'committed', rows: 3, version: await table.version() });
    expect([result.skipped, result.files.length, result.replaced]).toEqual([
      undefined,
      fileCount,
      planned.replaced,
    ]);
    expect(oddPaths(table.url)).toEqual([]);
    const actions = commitsOf(table.url).slice(2).flat();
    expect(
      [...actionsOf(actions, 'add'), ...actionsOf(actions, 'remove')].filter((file) => file.dataChange),
    ).toEqual([]);

    expect(await table.vacuum(AT_ONCE)).toMatchObject({ files: { length: 3 }, warnings: [] });
    expect(await judged(table)).toEqual(ROWS);
    expect(await table.compact(options)).toMatchObject({ skipped: 'nothing-to-do' });
  });

  test('compact moves only the files that where selects', async () => {
    const table = await oldTable();
    await table.compact({ where: { k: 'München' } });
    expect(oddPaths(table.url)).toHaveLength(2);
  });

  test('a vacuum and a checkpoint say to run compact', async () => {
    const table = await oldTable();
    expect((await table.vacuum({ dryRun: true })).warnings).toEqual([RUN_COMPACT]);
    upkeep.setProperties(table.url, { 'delta.checkpointInterval': '1' });
    expect((await table.write(rowsOf('x'), APPEND)).warnings).toEqual([RUN_COMPACT]);
    await table.compact();
    expect((await table.write(rowsOf('x'), APPEND)).warnings).toEqual([]);
  });

  test('restore brings back copies', async () => {
    const table = await oldTable();
    await table.write(rowsOf('x'), upkeep.OVERWRITE);
    expect(await table.restore(1)).toMatchObject({ addedFiles: 4 });
    expect(oddPaths(table.url)).toEqual([]);
    await table.vacuum(AT_ONCE);
    expect(await rowsById(table)).toEqual(ROWS);
  });

  test('a move does not bring back the rows that another job deletes meanwhile', async () => {
    const table = await oldTable();
    const { storage, path } = await locate(table.url, {});
    const racing = upkeep.justBefore(storage, upkeep.isCommit, () => table.delete({ k: 'München' }));
    const { replaced } = await dataset(path, { storage: racing }).compact({ maxFileSize: 1 });
    expect([replaced.length, oddPaths(table.url), await idsOf(table)]).toEqual([2, [], [0, 2, 3]]);
  });

  test('a moved file keeps its statistics and row ids', async () => {
    const table = newTable({ partitionBy: 'k' });
    await table.write(ROWS.slice(0, 1));
    const writerFeatures = ['rowTracking', 'domainMetadata'];
    commitNext(table.url, { protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures } });
    upkeep.setProperties(table.url, { 'delta.enableRowTracking': 'true' });
    await appendAtOldPaths(table, ROWS.slice(1));
    const kept = () =>
      liveAdds(table.url)
        .map((add) => [add.baseRowId, add.defaultRowCommitVersion, add.stats])
        .sort();
    const before = kept();

    await dataset(table.url).compact({ maxFileSize: 1 });
    expect([oddPaths(table.url), kept()]).toEqual([[], before]);
  });
});

test.each([
  ['k=München/SPARK', 'k=München/SPARK', 'skipped'],
  ['k=a b/SPARK', 'k=a%20b/SPARK', 'skipped'],
  ['k=München/SPARK', 'k=M%C3%BCnchen/SPARK', 'committed'],
  ['k=a*b/SPARK', 'k=a%2Ab/SPARK', 'committed'],
  ['k=a:b/SPARK', 'k=a%3Ab/SPARK', 'committed'],
  ['k=a b/data_0.parquet', 'k=a%20b/data_0.parquet', 'committed'],
  ['März.parquet', 'M%C3%A4rz.parquet', 'committed'],
])('for the file %s, logged as %s, compact is %s', async (path, uri, status) => {
  const folder = loggedTable({ id: 'integer' });
  const [stored, logged] = [path, uri].map((text) => text.replace('SPARK', SPARK_NAME));
  commitNext(folder, await addFile(folder, stored, 'SELECT 1 AS id', { path: logged }));
  expect(await dataset(folder).compact()).toMatchObject({ status });
  expect(await dataset(folder).vacuum(AT_ONCE)).toMatchObject({ warnings: [] });
  expect(await idsOf(dataset(folder))).toEqual([1]);
});

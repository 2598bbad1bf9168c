import { existsSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { locate } from '../../../../src/locate/locate.ts';
import { judgeDelta } from '../../../support/delta-judge.ts';
import { expectFailure, idsOf } from '../../../support/rows.ts';
import { eachAdapter } from '../../../support/stores.ts';
import { filesBelow, tempFolder } from '../../../support/temp.ts';
import { addFile, copyOf, logFile, newTable, protocol, remove } from '../reading-support.ts';
import * as upkeep from './support.ts';

const { APPEND, age, commitNext, DAY, dataFiles, localTable, logNames, OVERWRITE, rows, touch } = upkeep;

const AT_ONCE = { olderThan: 0, force: true };
const pathsOf = ({ files }) => files.map(({ path }) => path);

describe.each(eachAdapter)('on $name', (store) => {
  test.skipIf(store.skip)('removed files go only after the retention, or by force', async () => {
    const { url, options } = await store.fresh();
    const table = dataset(url, { ...options, format: 'delta', partitionBy: 'k' });
    const first = await table.write(rows(1, 2));
    await table.write(rows(3), OVERWRITE);

    expect(await table.vacuum()).toEqual({
      status: 'vacuumed',
      files: [],
      bytes: 0,
      logFiles: [],
      sweptJobs: [],
      warnings: [],
    });
    await expectFailure(table.vacuum({ olderThan: DAY }), 'INVALID_OPTION', '168 hours', 'force');
    const planned = await table.vacuum({ ...AT_ONCE, dryRun: true });
    expect([pathsOf(planned), planned.bytes]).toEqual([pathsOf(first), first.bytes]);
    expect(await idsOf(table, { asOf: 0 })).toEqual([1, 2]);

    expect(await table.vacuum(AT_ONCE)).toEqual({ ...planned, status: 'vacuumed' });
    expect(await idsOf(table)).toEqual([3]);
    await expectFailure(idsOf(table, { asOf: 0 }), 'NOT_FOUND');
  });

  test.skipIf(store.skip)('repair sweeps temp files, and forgets keys but not offsets', async () => {
    const { url, options } = await store.fresh();
    const table = dataset(url, { ...options, format: 'delta' });
    const keyed = { ...APPEND, idempotencyKey: 'x' };
    await table.write(rows(1), { ...upkeep.withOffsets('s'), ...keyed });
    const job = await table.beginJob({ ...APPEND, tasks: 1 });
    const task = await table.writeTask(job, 0, rows(9));

    expect(await table.repair({ forgetKeysOlderThan: DAY })).toMatchObject({ sweptJobs: [], expiredKeys: 0 });
    expect(await table.write(rows(2), keyed)).toMatchObject({ skipped: 'key' });
    const report = await table.repair({ olderThan: 0, forgetKeysOlderThan: 0 });
    expect(report).toMatchObject({ sweptJobs: [expect.any(String)], expiredKeys: 1 });

    await expectFailure(table.commitJob(job, [task]), 'CONFLICT');
    await table.write(rows(2), keyed);
    expect([await idsOf(table), await table.offsets()]).toEqual([[1, 2], { s: 1 }]);
  });
});

test('an old file that was removed today is kept', async () => {
  const { folder, table } = await localTable();
  age(folder, 20);
  await table.write(rows(3), OVERWRITE);
  expect(pathsOf(await table.vacuum())).toEqual([]);

  age(folder, 8);
  expect(pathsOf(await table.vacuum())).toHaveLength(2);
  expect(await judgeDelta(folder)).toHaveLength(1);
});

test("the store's clock counts, and not that of the writer who removed the file", async () => {
  const folder = newTable({ id: 'long' });
  commitNext(folder, await addFile(folder, 'a.parquet', 'SELECT 1::bigint AS id'));
  age(folder, 20);
  commitNext(folder, remove('a.parquet', { deletionTimestamp: Date.now() - 100 * DAY }));
  expect(pathsOf(await dataset(folder).vacuum())).toEqual([]);
});

test("a longer olderThan holds for a file whose tombstone has left the table's checkpoint", async () => {
  const folder = newTable({ id: 'long' }, { configuration: { 'delta.checkpointInterval': '3' } });
  commitNext(folder, await addFile(folder, 'a.parquet', 'SELECT 1::bigint AS id'));
  commitNext(folder, remove('a.parquet', { deletionTimestamp: Date.now() - 10 * DAY }));
  age(folder, 10);
  age(folder, 99, ['a.parquet']);
  await dataset(folder).write([{ id: 2 }], APPEND);

  expect(pathsOf(await dataset(folder).vacuum({ olderThan: 20 * DAY }))).toEqual([]);
  expect(pathsOf(await dataset(folder).vacuum())).toEqual(['a.parquet']);
});

test("files that the log never named stay 7 days, and others' files for ever", async () => {
  const { folder, table } = await localTable({ 'delta.deletedFileRetentionDuration': 'interval 1 hour' });
  const id = crypto.randomUUID();
  const orphans = [
    `0-${id}-0.parquet`,
    `20240301_101500_00007_abcde_${id}`,
    `_change_data/cdc-00000-${id}.c000.snappy.parquet`,
    `deletion_vector_${id}.bin`,
    `k=z/part-00000-${id}-c000.zstd.parquet`,
    `k=z/part-00000-${id}.c000.1a2b3c4d.snappy.parquet`,
  ];
  const others = [
    'archive/2019.parquet',
    'archive/12.parquet',
    'archive/data_0.parquet',
    'archive/part-0.parquet',
    `archive/${id}.parquet`,
    `k=a/part-00000-${id}-c000.snappy copy.parquet`,
    'deletion_vector_notes.bin',
    'notes.txt',
    `_hidden/${upkeep.sparkName()}`,
    `.${upkeep.sparkName()}`,
    'inner/_delta_log/0.json',
    `inner/${upkeep.sparkName()}`,
  ];
  for (const path of [...orphans, ...others]) touch(folder, path);

  age(folder, 6);
  expect(pathsOf(await table.vacuum(AT_ONCE))).toEqual([]);
  age(folder, 8);
  expect(pathsOf(await table.vacuum())).toEqual(orphans);
  expect(dataFiles(folder)).toEqual(expect.arrayContaining(others));
  expect([existsSync(join(folder, 'k=z')), await idsOf(table)]).toEqual([false, [1, 2]]);
});

test("a removed file of any name goes, even if only a cleaned log's first checkpoint remembers it", async () => {
  const folder = newTable({ id: 'long' }, { configuration: { 'delta.checkpointInterval': '3' } });
  commitNext(folder, await addFile(folder, '2019.parquet', 'SELECT 1::bigint AS id'));
  await dataset(folder).write([{ id: 2 }], OVERWRITE);
  await dataset(folder).write([{ id: 3 }], APPEND);
  upkeep.setProperties(folder, { 'delta.deletedFileRetentionDuration': 'interval 0 seconds' });
  for (const id of [4, 5]) await dataset(folder).write([{ id }], APPEND);
  for (const version of [0, 1, 2]) rmSync(logFile(folder, version));
  touch(folder, '2020.parquet');
  age(folder, 8);
  expect(pathsOf(await dataset(folder).vacuum())).toEqual(['2019.parquet']);
});

test("a dead job's temp files go after 7 days, whatever olderThan says", async () => {
  const { folder, table } = await localTable();
  const job = await table.beginJob({ ...APPEND, tasks: 1 });
  await table.writeTask(job, 0, rows(9));
  const temps = () => filesBelow(folder).filter((path) => path.startsWith('_lakesink/jobs/'));

  age(folder, 6);
  expect(await table.vacuum(AT_ONCE)).toMatchObject({ sweptJobs: [] });
  age(folder, 8, [...temps(), dirname(temps()[0])]);
  const { sweptJobs } = await table.vacuum({ dryRun: true });
  expect([sweptJobs.length, temps().length]).toEqual([1, 1]);
  expect(await table.vacuum()).toMatchObject({ sweptJobs });
  expect(temps()).toEqual([]);
});

test('a change file goes when the commit that names it has passed the retention', async () => {
  const { folder, table } = await localTable();
  const path = `_change_data/cdc-00000-${crypto.randomUUID()}.c000.snappy.parquet`;
  touch(folder, path);
  age(folder, 20);
  commitNext(folder, { cdc: { path, partitionValues: { k: 'z' }, size: 1, dataChange: false } });
  expect(pathsOf(await table.vacuum())).toEqual([]);

  age(folder, 2);
  expect(pathsOf(await table.vacuum({ olderThan: '3d', force: true }))).toEqual([]);
  expect(pathsOf(await table.vacuum({ olderThan: '1d', force: true }))).toEqual([path]);
});

test('the files of a job that is about to commit survive', async () => {
  const { folder, table } = await localTable();
  const { storage, path } = await locate(folder, {});
  const racing = upkeep.justBefore(storage, upkeep.isCommit, () => table.vacuum(AT_ONCE));
  await dataset(path, { storage: racing }).write(rows(3), APPEND);
  expect(await idsOf(table)).toEqual([1, 2, 3]);
});

test('it deletes nothing outside the root or behind a link, nor a live file under another path', async () => {
  const folder = newTable({ id: 'long' });
  const outside = tempFolder();
  const name = upkeep.sparkName();
  for (const path of ['a.parquet', 'b.parquet', upkeep.sparkName()]) touch(outside, path);
  symlinkSync(outside, join(folder, 'linked'));
  const { add } = await addFile(folder, `real/${name}`, 'SELECT 1::bigint AS id');
  symlinkSync(join(folder, 'real'), join(folder, 'alias'));
  const removes = [remove('linked/a.parquet'), remove(`file://${outside}/b.parquet`)];
  commitNext(folder, { add: { ...add, path: `alias/${name}` } }, ...removes);
  age(folder, 9);
  age(outside, 9);

  expect(pathsOf(await dataset(folder).vacuum())).toEqual([]);
  expect([filesBelow(outside).length, await idsOf(dataset(folder))]).toEqual([3, [1]]);
});

test('a file that a restore has brought back meanwhile is spared', async () => {
  const { folder, table } = await localTable();
  await table.write(rows(3), OVERWRITE);
  const { storage, path } = await locate(folder, {});
  const isAnnouncement = (method, target) => method === 'put' && target.includes('/vacuums/');
  const racing = upkeep.justBefore(storage, isAnnouncement, () => table.restore(0));

  expect(pathsOf(await dataset(path, { storage: racing }).vacuum(AT_ONCE))).toEqual([]);
  expect(await idsOf(table)).toEqual([1, 2]);
});

test.each([
  [{ 'delta.deletedFileRetentionDuration': 'interval 2 months' }, "'interval 2 months'"],
  [{ 'delta.logRetentionDuration': '-1 days' }, 'delta.logRetentionDuration'],
])('a retention that is no length of time is refused: %o', async (properties, named) => {
  const { table } = await localTable(properties);
  await expectFailure(table.vacuum(), 'CORRUPT', named);
});

test('a retention may have several units', async () => {
  const { table } = await localTable({ 'delta.deletedFileRetentionDuration': 'INTERVAL 1 Week 12 hours' });
  await expectFailure(table.vacuum({ olderThan: 7 * DAY }), 'INVALID_OPTION', '180 hours');
});

test('an unknown writer feature, a Hive folder and a missing table are refused', async () => {
  const folder = newTable({ id: 'long' });
  commitNext(folder, { protocol: { ...protocol('x').protocol, readerFeatures: [] } });
  await expectFailure(dataset(folder).vacuum(), 'UNSUPPORTED', "'x'");

  const plain = dataset(join(tempFolder(), 'plain'));
  await expectFailure(plain.vacuum(), 'NOT_FOUND');
  await plain.write(rows(1));
  await expectFailure(plain.vacuum(), 'INVALID_OPTION', 'convertToDelta');
});

describe('the log', () => {
  /** Versions 0 to 7, with checkpoints at 3 and 6. Those up to `lastOld` are 40 days old. */
  async function agedTable(lastOld, properties = {}) {
    const { folder, table } = await localTable({ 'delta.checkpointInterval': '3', ...properties });
    for (let id = 3; id <= 8; id++) await table.write(rows(id), APPEND);
    const isOld = (path) => Number(/^_delta_log\/(\d+)/.exec(path)?.[1]) <= lastOld;
    age(folder, 40, filesBelow(folder).filter(isOld));
    return { folder, table };
  }

  test('begins with the version that was the newest at the cut-off, whatever olderThan says', async () => {
    const { folder, table } = await agedTable(5);
    const planned = await table.vacuum({ ...AT_ONCE, dryRun: true });
    expect(planned.logFiles).toHaveLength(6);
    expect((await table.vacuum(AT_ONCE)).logFiles).toEqual(planned.logFiles);

    expect(logNames(folder).slice(0, 3)).toEqual(['5.checkpoint.parquet', '5.json', '6.checkpoint.parquet']);
    expect(await idsOf(table, { asOf: 5 })).toEqual([1, 2, 3, 4, 5, 6]);
    expect(await table.write(rows(9), APPEND)).toMatchObject({ version: 8 });
  });

  test('hides what an interrupted clean-up has left, where a stalled writer may put a version again', async () => {
    const { folder, table } = await agedTable(5);
    const { storage, path } = await locate(folder, {});
    const isCleanUp = (method, paths) => method === 'remove' && paths[0].includes('_delta_log');
    const failing = upkeep.justBefore(storage, isCleanUp, () => Promise.reject(new Error('unplugged')));
    await expect(dataset(path, { storage: failing }).vacuum()).rejects.toThrow('unplugged');

    await expectFailure(idsOf(table, { asOf: 2 }), 'NOT_FOUND', 'versions 5 to 7');
    await expectFailure(table.restore(2), 'NOT_FOUND', 'versions 5 to 7');

    age(folder, 40);
    await table.vacuum();
    expect(filesBelow(folder).filter((name) => name.includes('_lakesink_start'))).toEqual([
      '_delta_log/_lakesink_start.00000000000000000007',
    ]);
  });

  test("begins after the files that another engine's interrupted clean-up has deleted", async () => {
    const { folder, table } = await agedTable(1);
    const timeOfVersion1 = new Date(Date.now() - 39 * DAY);
    rmSync(logFile(folder, 1));

    for (const asOf of [1, 2]) await expectFailure(idsOf(table, { asOf }), 'NOT_FOUND', 'versions 3 to 7');
    await expectFailure(idsOf(table, { asOf: timeOfVersion1 }), 'NOT_FOUND', 'begins with version 3');
  });

  test.each([
    ['only its first version is from before the cut-off', 0, {}],
    ['its retention is longer', 7, { 'delta.logRetentionDuration': 'interval 60 days' }],
    ['clean-up is off', 7, { 'delta.enableExpiredLogCleanup': 'false' }],
  ])('stays whole if %s', async (_case, lastOld, properties) => {
    const { folder, table } = await agedTable(lastOld, properties);
    const before = logNames(folder);
    await table.vacuum(AT_ONCE);
    expect(logNames(folder)).toEqual(before);
  });

  test('begins with a new checkpoint if the one that it would begin with is damaged', async () => {
    const { folder, table } = await agedTable(6);
    const before = await idsOf(table);
    writeFileSync(logFile(folder, 6, 'checkpoint.parquet'), 'cut short');
    await table.vacuum();
    expect(logNames(folder)[0]).toBe('6.checkpoint.parquet');
    expect(await idsOf(dataset(folder))).toEqual(before);
  });

  test('stays whole, with a warning, if the version that it would begin with is damaged', async () => {
    const { folder, table } = await agedTable(5);
    writeFileSync(logFile(folder, 4), 'cut short');
    age(folder, 40, [relative(folder, logFile(folder, 4))]);
    expect(await table.vacuum()).toMatchObject({
      logFiles: [],
      warnings: [expect.stringContaining('Version 5')],
    });
    expect(logNames(folder)[0]).toBe('0.json');
  });

  test('is read again by a reader whose checkpoint a clean-up has just replaced', async () => {
    const { folder, table } = await localTable({ 'delta.checkpointInterval': '1' });
    await table.write(rows(3), OVERWRITE);
    await table.vacuum(AT_ONCE);
    const { storage, path } = await locate(folder, {});
    let cleanUp = () => table.maintain(AT_ONCE);
    async function* read(file, range) {
      const meanwhile = file.endsWith('checkpoint.parquet') ? cleanUp : undefined;
      if (meanwhile) cleanUp = undefined;
      await meanwhile?.();
      yield* storage.read(file, range);
    }
    const racing = new Proxy(
      upkeep.intercepted(storage, () => {}),
      {
        get: (target, name) => (name === 'read' ? read : target[name]),
      },
    );
    expect(await idsOf(dataset(path, { storage: racing }))).toEqual([3]);
    expect(cleanUp).toBeUndefined();
  });

  test('stays whole behind a link', async () => {
    const { folder, table } = await agedTable(5);
    const elsewhere = join(tempFolder(), 'log');
    renameSync(join(folder, '_delta_log'), elsewhere);
    symlinkSync(elsewhere, join(folder, '_delta_log'));
    expect((await table.vacuum()).logFiles).toEqual([]);
  });
});

test.each(upkeep.maintainable.filter(({ rowsFile }) => rowsFile))(
  '$name keeps its rows when everything else has expired',
  async ({ name }) => {
    const folder = copyOf(name);
    const before = await dataset(folder).read().collect();
    const orphan = upkeep.sparkName();
    touch(folder, orphan);
    age(folder, 400);
    expect(pathsOf(await dataset(folder).vacuum(AT_ONCE))).toContain(orphan);
    expect(await dataset(folder).read().collect()).toEqual(before);
  },
);

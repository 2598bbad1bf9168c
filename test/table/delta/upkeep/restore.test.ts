import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { locate } from '../../../../src/locate/locate.ts';
import { cli } from '../../../support/cli.ts';
import { actionsOf, commitsOf, judgeDelta } from '../../../support/delta-judge.ts';
import { expectFailure, idsOf, rowsById } from '../../../support/rows.ts';
import { stores } from '../../../support/stores.ts';
import { tempFolder } from '../../../support/temp.ts';
import { copyOf, newTable, sharedTables } from '../reading-support.ts';
import * as upkeep from './support.ts';

const { APPEND, commitNext, DAY, isCommit, justBefore, localTable, OVERWRITE, rows, withOffsets } = upkeep;

const lastActions = (folder, kind) => actionsOf(commitsOf(folder).at(-1), kind);

describe.each(stores)('on $name', (store) => {
  test.skipIf(store.skip)(
    'rows, schema, offsets and keys go back, so that the corrected load lands',
    async () => {
      const { url, options } = await store.fresh();
      const table = dataset(url, { ...options, format: 'delta', partitionBy: 'k' });
      const load = { ...withOffsets('s'), idempotencyKey: 'x' };
      await table.write(rows(1, 2), withOffsets('s'));
      await table.write([{ ...rows(3)[0], wrong: true }], { ...load, mergeSchema: true });
      await table.write(rows(4), withOffsets('t'));
      await table.compact();

      const planned = await table.restore(0, { dryRun: true });
      expect(planned).toEqual({
        status: 'dry-run',
        version: 3,
        restoredVersion: 0,
        addedFiles: 2,
        removedFiles: 2,
        streams: [
          { stream: 's', from: 3, to: 2 },
          { stream: 't', from: 4, to: undefined },
        ],
        warnings: [],
      });
      expect(await table.restore(0)).toEqual({ ...planned, status: 'committed', version: 4 });
      expect([await rowsById(table), await table.offsets()]).toEqual([rows(1, 2), { s: 2 }]);
      expect(await table.restore(0)).toMatchObject({ status: 'skipped', version: 4 });
      expect(await table.write(rows(3), load)).toMatchObject({ rows: 1 });

      await table.restore(3);
      expect([await idsOf(table), await table.offsets()]).toEqual([[1, 2, 3, 4], { s: 3, t: 4 }]);
      expect((await table.history())[0]).toMatchObject({ operation: 'RESTORE' });
    },
  );
});

test("a Date names the version of that time, and others' txn actions and properties stay", async () => {
  const { folder, table } = await localTable();
  upkeep.age(folder, 2);
  await table.write(rows(3), OVERWRITE);
  upkeep.setProperties(folder, { owner: 'me' });
  commitNext(folder, { txn: { appId: 'spark', version: 1 } });

  expect(await table.restore(new Date(Date.now() - DAY))).toMatchObject({ restoredVersion: 0 });
  expect([lastActions(folder, 'txn'), lastActions(folder, 'metaData')]).toEqual([[], []]);
  expect((await judgeDelta(folder)).map(({ id }) => Number(id)).sort()).toEqual([1, 2]);
});

test('it refuses a version whose files are gone, one that never was, and a Hive folder', async () => {
  const { table } = await localTable();
  await table.write(rows(3), OVERWRITE);
  await table.vacuum({ olderThan: 0, force: true });
  await expectFailure(table.restore(0), 'NOT_FOUND', '.parquet', 'Nothing was changed');
  await expectFailure(table.restore(5), 'NOT_FOUND', 'no version 5');
  for (const bad of [undefined, -1, '0', new Date(Number.NaN)])
    await expectFailure(table.restore(bad), 'INVALID_OPTION');
  expect((await table.history())[0]).toMatchObject({ version: 2, operation: 'VACUUM START' });

  const plain = dataset(join(tempFolder(), 'plain'));
  await plain.write(rows(1));
  await expectFailure(plain.restore(0), 'INVALID_OPTION', 'convertToDelta');
});

test('maxColumnId never falls, so a later column does not show the values of an undone one', async () => {
  const folder = join(tempFolder(), 'table');
  const table = dataset(folder, { format: 'delta' });
  await table.write([{ 'the id': 1 }]);
  await table.write([{ 'the id': 2, note: 'undone' }], { ...APPEND, mergeSchema: true });
  await table.restore(0);

  expect(lastActions(folder, 'metaData')[0].configuration['delta.columnMapping.maxColumnId']).toBe('2');
  expect(lastActions(folder, 'protocol')).toEqual([]);
  expect(await table.read().collect()).toEqual([{ 'the id': 1 }]);
});

test('appendOnly and a CHECK constraint are refused by name', async () => {
  const { folder, table } = await localTable();
  await table.write(rows(3), APPEND);
  upkeep.setProperties(folder, { 'delta.appendOnly': 'true' });
  await expectFailure(table.restore(0), 'INVALID_OPTION', 'delta.appendOnly');

  commitNext(folder, { protocol: { minReaderVersion: 1, minWriterVersion: 3 } });
  upkeep.setProperties(folder, { 'delta.appendOnly': 'false', 'delta.constraints.c': 'id > 2' });
  await expectFailure(table.restore(0), 'UNSUPPORTED', 'checkConstraints');
});

test('restored rows keep their row ids, and the high-water mark stays', async () => {
  const folder = newTable({ id: 'long' }, { configuration: { 'delta.enableRowTracking': 'true' } });
  const writerFeatures = ['rowTracking', 'domainMetadata'];
  commitNext(folder, { protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures } });
  const table = dataset(folder);
  await table.write([{ id: 1 }, { id: 2 }], APPEND);
  await table.write([{ id: 3 }], OVERWRITE);
  await table.restore(2);

  expect(lastActions(folder, 'add')).toMatchObject([{ baseRowId: 0, defaultRowCommitVersion: 2 }]);
  expect(lastActions(folder, 'remove')).toMatchObject([{ baseRowId: 2 }]);
  await table.write([{ id: 4 }], APPEND);
  expect(lastActions(folder, 'add')).toMatchObject([{ baseRowId: 3 }]);
});

describe.skipIf(sharedTables.length === 0)("in other engines' tables", () => {
  test.each([
    ['spark-dv-partitioned-checkpoint', 5],
    ['dbr-dv-checkpoints', 1],
    ['spark-type-widening', 0],
    ['spark-ict-cdf', 1],
  ])('%s goes back to version %i and forth again', async (name, version) => {
    const table = dataset(copyOf(name));
    const latest = await table.version();
    for (const asOf of [version, latest]) {
      expect(await table.restore(asOf)).toMatchObject({ status: 'committed' });
      expect(await table.read().collect()).toEqual(await table.read({ asOf }).collect());
    }
  });
});

describe('beside a rival', () => {
  async function racing(rival) {
    const { folder, table } = await localTable();
    await table.write(rows(3, 4), APPEND);
    const { storage, path } = await locate(folder, {});
    return { table, restorer: dataset(path, { storage: justBefore(storage, isCommit, () => rival(table)) }) };
  }

  test('it does not undo rows that were committed after it began', async () => {
    const { table, restorer } = await racing((other) => other.write(rows(5), APPEND));
    expect(await expectFailure(restorer.restore(0), 'CONFLICT')).toMatchObject({ retryable: true });
    expect(await idsOf(table)).toEqual([1, 2, 3, 4, 5]);
  });

  test('it removes the files that a compaction made meanwhile', async () => {
    const { table, restorer } = await racing((other) => other.compact());
    await restorer.restore(0);
    expect(await idsOf(table)).toEqual([1, 2]);
  });

  const AT_ONCE = { olderThan: 0, force: true };

  test('it fails if a whole vacuum runs between its check of the files and its commit', async () => {
    const { table, restorer } = await racing((other) => other.vacuum(AT_ONCE));
    await table.write(rows(9), OVERWRITE);
    await expectFailure(restorer.restore(0), 'NOT_FOUND', 'is gone');
    expect(await idsOf(table)).toEqual([9]);
  });

  /** A table whose version 0 has been overwritten, and a vacuum of it to which `mishap` happens at its first delete. */
  async function vacuumWith(mishap) {
    const { folder, table } = await localTable();
    await table.write(rows(9), OVERWRITE);
    const { storage, path } = await locate(folder, {});
    const isDelete = (method, paths) => method === 'remove' && paths[0].endsWith('.parquet');
    const vacuumer = dataset(path, { storage: justBefore(storage, isDelete, () => mishap(table)) });
    return { table, vacuuming: vacuumer.vacuum(AT_ONCE), lists: join(folder, '_lakesink/vacuums') };
  }

  test('it refuses the files that a stalled vacuum has yet to delete', async () => {
    const { table, vacuuming, lists } = await vacuumWith((other) =>
      expectFailure(other.restore(0), 'NOT_FOUND', 'a vacuum is deleting'),
    );
    expect((await vacuuming).files).not.toEqual([]);
    expect([await idsOf(table), readdirSync(lists)]).toEqual([[9], []]);
  });

  test('the next vacuum removes the list of one that failed', async () => {
    const { table, vacuuming, lists } = await vacuumWith(() => Promise.reject(new Error('unplugged')));
    await expect(vacuuming).rejects.toThrow('unplugged');
    await table.vacuum();
    expect(readdirSync(lists)).toHaveLength(1);
    await table.vacuum(AT_ONCE);
    expect(readdirSync(lists)).toEqual([]);
  });

  test('a list that a dead vacuum left half written stops neither it nor a vacuum', async () => {
    const { folder, table } = await localTable();
    await table.write(rows(9), OVERWRITE);
    upkeep.touch(folder, '_lakesink/vacuums/_aside-0123456789abcdef');
    await table.restore(0);
    await table.vacuum(AT_ONCE);
    expect(await idsOf(table)).toEqual([1, 2]);
  });

  test('it works after a vacuum that stored its list but got no reply', async () => {
    const { folder, table } = await localTable();
    await table.write(rows(9), OVERWRITE);
    const { storage, path } = await locate(folder, {});
    const losingReply = upkeep.intercepted(storage, async (method, file) => {
      if (method !== 'put' || !file.includes('_lakesink/vacuums/')) return;
      await storage.put(file, Buffer.from(JSON.stringify(upkeep.dataFiles(folder))));
      throw new Error('unplugged');
    });
    await expect(dataset(path, { storage: losingReply }).vacuum(AT_ONCE)).rejects.toThrow('unplugged');
    await table.restore(0);
    expect(await idsOf(table)).toEqual([1, 2]);
  });

  test('it works again once the list of a failed vacuum is deleted, as its error says', async () => {
    const { table, vacuuming, lists } = await vacuumWith(() => Promise.reject(new Error('unplugged')));
    await expect(vacuuming).rejects.toThrow('unplugged');
    const list = join(lists, readdirSync(lists)[0]);
    await expectFailure(table.restore(0), 'NOT_FOUND', `delete ${list}`);

    rmSync(list);
    await table.restore(0);
    expect(await idsOf(table)).toEqual([1, 2]);
  });
});

test('the commands convert, restore and vacuum', async () => {
  const folder = join(tempFolder(), 'table');
  const table = dataset(folder);
  const json = async (...args) => JSON.parse((await cli([...args, '--json'])).stdout);
  await table.write(rows(1, 2), withOffsets('s'));

  expect(await json('convert', folder, '--dry-run')).toMatchObject({ status: 'dry-run', rows: 2 });
  expect((await cli(['convert', folder])).stderr).toBe('Converted 2 rows in 1 file to a Delta table.\n');
  const { files } = await table.write(rows(3), withOffsets('s'));

  expect(await json('restore', folder, '0', '--dry-run')).toMatchObject({ status: 'dry-run', version: 1 });
  expect((await cli(['restore', folder, '0'])).stderr).toBe(
    "Restored version 0 as version 2: 0 files back, 1 file out.\nStream 's': offset 3 to 2.\n",
  );

  const atOnce = ['vacuum', folder, '--older-than', '0'];
  expect(await cli(atOnce)).toMatchObject({ stderr: expect.stringContaining('--force') });
  expect((await cli([...atOnce, '--force', '--dry-run'])).stdout).toContain(files[0].path);
  expect(await json(...atOnce, '--force')).toMatchObject({
    status: 'vacuumed',
    files: [{ path: files[0].path }],
  });
});

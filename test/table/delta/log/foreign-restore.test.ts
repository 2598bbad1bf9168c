// Another engine's RESTORE takes back rows, and leaves our keys, offsets and loaded files.
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { actionsOf, commitsOf } from '../../../support/delta-judge.ts';
import { expectFailure, idsOf } from '../../../support/rows.ts';
import { tempFolder } from '../../../support/temp.ts';
import { APPEND, commitNext, keepOnlyCheckpoint, localTable, rows, withOffsets } from '../upkeep/support.ts';

/** Commits what Spark's RESTORE does. By a time, it names no version. */
function restoreAsSpark(folder, version, operationParameters = { version: String(version) }) {
  function liveAfter(commits) {
    const live = new Map();
    for (const commit of commits) {
      for (const { path } of actionsOf(commit, 'remove')) live.delete(path);
      for (const add of actionsOf(commit, 'add')) live.set(add.path, add);
    }
    return live;
  }
  const commits = commitsOf(folder);
  const [now, then] = [liveAfter(commits), liveAfter(commits.slice(0, version + 1))];
  commitNext(
    folder,
    { commitInfo: { operation: 'RESTORE', operationParameters, engineInfo: 'Apache-Spark/3.5.0' } },
    ...[...now.keys()]
      .filter((path) => !then.has(path))
      .map((path) => ({ remove: { path, dataChange: true } })),
    ...[...then.values()].filter(({ path }) => !now.has(path)).map((add) => ({ add })),
  );
}

const keyed = (idempotencyKey) => ({ ...APPEND, idempotencyKey });

test.for([
  ['a version', undefined],
  ['a time', { version: null, timestamp: '2025-01-31 10:00:00.0' }],
])('a key whose rows were restored away, to %s, fails until our restore', async ([, parameters]) => {
  const { folder, table } = await localTable();
  await table.write(rows(3), keyed('good'));
  await table.write(rows(4), keyed('bad'));
  restoreAsSpark(folder, 1, parameters);

  expect(await table.write(rows(3), keyed('good'))).toMatchObject({ skipped: 'key' });
  await expectFailure(table.write(rows(5), keyed('bad')), 'CONFLICT', 'RESTORE', 'restore(3)');

  expect(await table.restore(3)).toMatchObject({ status: 'committed', addedFiles: 0, removedFiles: 0 });
  await table.write(rows(5), keyed('bad'));
  expect(await idsOf(table)).toEqual([1, 2, 3, 5]);
});

test('it is still known after other jobs, a checkpoint and a clean-up of the log', async () => {
  const { folder, table } = await localTable({ 'delta.checkpointInterval': '5' });
  await table.write(rows(3), keyed('bad'));
  restoreAsSpark(folder, 1);
  await table.write(rows(4), keyed('other'));
  await table.write(rows(5), APPEND);
  keepOnlyCheckpoint(folder, 5);

  await expectFailure(dataset(folder).write(rows(6), keyed('bad')), 'CONFLICT', 'restore(5)');
  await dataset(folder).restore(5);
  await dataset(folder).write(rows(6), keyed('bad'));
  expect(await dataset(folder).write(rows(4), keyed('other'))).toMatchObject({ skipped: 'key' });
  expect(await idsOf(dataset(folder))).toEqual([1, 2, 4, 5, 6]);
});

test('a stream neither drops the undone rows as duplicates nor goes on past them', async () => {
  const { folder, table } = await localTable();
  await table.write(rows(3), withOffsets('s'));
  await table.write(rows(4), withOffsets('s'));
  restoreAsSpark(folder, 1);

  for (const id of [4, 5]) await expectFailure(table.write(rows(id), withOffsets('s')), 'CONFLICT', "'s'");
  expect((await table.restore(3)).streams).toEqual([{ stream: 's', from: 4, to: 3 }]);
  await table.write(rows(3, 4, 5), withOffsets('s'));
  expect(await idsOf(table)).toEqual([1, 2, 3, 4, 5]);
});

test('a job fails if the RESTORE comes while it runs', async () => {
  const { folder, table } = await localTable();
  await table.write(rows(3), withOffsets('s'));
  function* source() {
    yield* rows(4);
    restoreAsSpark(folder, 0);
  }
  await expectFailure(table.write(source(), withOffsets('s')), 'CONFLICT', 'RESTORE');
});

test('a file whose rows were restored away is not taken for loaded', async () => {
  const { folder, table } = await localTable();
  const landing = tempFolder();
  writeFileSync(`${landing}/a.csv`, 'id,k\n3,x\n');
  const load = () =>
    table.write(dataset(landing, { files: '*.csv' }).read(), { ...APPEND, newFilesOnly: true });
  await load();
  restoreAsSpark(folder, 0);

  await expectFailure(load(), 'CONFLICT', 'loaded files', 'restore(2)');
  await table.restore(0);
  await load();
  expect(await idsOf(table)).toEqual([1, 2, 3]);
});

test('a RESTORE that brings rows back does not let their key land twice', async () => {
  const { folder, table } = await localTable();
  await table.write(rows(3), keyed('x'));
  await table.restore(0);
  restoreAsSpark(folder, 1);

  await expectFailure(table.write(rows(3), keyed('x')), 'CONFLICT', 'RESTORE');
  await table.restore(3);
  expect(await table.write(rows(3), keyed('x'))).toMatchObject({ skipped: 'key' });
});

test('a RESTORE that brings rows back is noticed after checkpoints have left out every marker', async () => {
  const { folder, table } = await localTable({ 'delta.checkpointInterval': '1' });
  await table.write(rows(3), keyed('x'));
  await table.restore(1);
  await dataset(folder).write(rows(4), APPEND);
  restoreAsSpark(folder, 2);

  await expectFailure(dataset(folder).write(rows(3), keyed('x')), 'CONFLICT', 'RESTORE');
  await dataset(folder).restore(5);
  expect(await dataset(folder).write(rows(3), keyed('x'))).toMatchObject({ skipped: 'key' });
  expect(await idsOf(table)).toEqual([1, 2, 3]);
});

test.for(['theirs', 'ours'])(
  'a second restore, %s, that takes the first back needs no mending',
  async (whose) => {
    const { folder, table } = await localTable();
    await table.write(rows(3), keyed('x'));
    restoreAsSpark(folder, 0);
    await table.write(rows(4), APPEND);
    if (whose === 'ours') await table.restore(1);
    else restoreAsSpark(folder, 1);

    expect(await table.write(rows(3), keyed('x'))).toMatchObject({ skipped: 'key' });
    await table.write(rows(5), APPEND);
    expect(await table.write(rows(3), keyed('x'))).toMatchObject({ skipped: 'key' });
  },
);

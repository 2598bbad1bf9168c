// A writer that stalls just before its commit can put a version that a clean-up of the log has deleted meanwhile.
import { existsSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { locate } from '../../../../src/locate/locate.ts';
import { expectFailure, idsOf } from '../../../support/rows.ts';
import { tempFolder } from '../../../support/temp.ts';
import { logFile } from '../reading-support.ts';
import { APPEND, age, intercepted, isCommit, justBefore, localTable, rows } from './support.ts';

const KEYED = { ...APPEND, idempotencyKey: 'load' };
const CHECKPOINT = '_delta_log/00000000000000000003.checkpoint.parquet';

/** A table at version 1, whose version 3 will have a checkpoint. */
const shortLived = () =>
  localTable({ 'delta.logRetentionDuration': 'interval 0 seconds', 'delta.checkpointInterval': '3' });

const unableToClean = (storage) =>
  intercepted(storage, (method, paths) => {
    if (method === 'remove' && paths[0].includes('_delta_log')) throw new Error('unplugged');
  });

const deleting = (versions) => (folder) => {
  for (const version of versions) rmSync(logFile(folder, version));
};

/** It leaves the checkpoint newer than any commit, so that only its start file tells which are false. */
async function interruptedVacuum(folder) {
  const { storage, path } = await locate(folder, {});
  await expect(dataset(path, { storage: unableToClean(storage) }).vacuum()).rejects.toThrow('unplugged');
  rmSync(logFile(folder, 2));
  age(folder, -1, [CHECKPOINT]);
}

const OURS = ['an interrupted clean-up of ours', interruptedVacuum];
const WHOLE = ["another engine's clean-up", deleting([0, 1, 2])];
const PARTIAL = ["another engine's interrupted clean-up", deleting([2])];

/**
 * The real version 2 adds the row 3. The writer that this gives last read version 1, and has put its row 10 as version
 * 2. By default it cannot take that file back, as if it had died.
 */
async function putAgain(folder, cleanUp, wrap = unableToClean) {
  const { storage, path } = await locate(folder, {});
  const stalling = justBefore(wrap(storage), isCommit, async () => {
    for (const id of [3, 4]) await dataset(folder).write(rows(id), APPEND);
    age(folder, 0.001, [CHECKPOINT]);
    await cleanUp(folder);
  });
  const stalled = dataset(path, { storage: stalling });
  await expectFailure(stalled.write(rows(10), KEYED), 'COMMIT_UNKNOWN', 'cleaned');
  return stalled;
}

describe.each([OURS, WHOLE, PARTIAL])('after %s, the version', (_, cleanUp) => {
  test('does not use up its key', async () => {
    const { folder, table } = await shortLived();
    const stalled = await putAgain(folder, cleanUp);
    expect(await stalled.write(rows(10), KEYED)).toMatchObject({ status: 'committed' });
    expect(await idsOf(table)).toEqual([1, 2, 3, 4, 10]);
  });

  test('does not let an overwrite pass over the real one', async () => {
    const { folder, table } = await shortLived();
    const job = await table.beginJob({ mode: 'overwritePartitions', tasks: 1 });
    const results = [await table.writeTask(job, 0, rows(5))];
    await putAgain(folder, cleanUp);
    await expectFailure(dataset(folder).commitJob(job, results), 'CONFLICT', 'no longer tells');
    expect(await idsOf(table)).toEqual([1, 2, 3, 4]);
  });
});

test.each([WHOLE, PARTIAL])('after %s, a writer that lives deletes its version', async (_, cleanUp) => {
  const { folder } = await shortLived();
  await putAgain(folder, cleanUp, (storage) => storage);
  expect(existsSync(logFile(folder, 2))).toBe(false);
});

test.each([OURS, WHOLE])('after %s, no copy takes its rows, and history lacks it', async (_, cleanUp) => {
  const { folder, table } = await shortLived();
  const copy = dataset(tempFolder(), { format: 'delta' });
  const catchUp = () => copy.write(table.read(), { ...APPEND, incremental: { name: 'copy' } });
  await catchUp();
  await putAgain(folder, cleanUp);

  await expectFailure(catchUp(), 'NOT_FOUND');
  expect(await idsOf(copy)).toEqual([1, 2]);
  expect((await table.history()).map(({ version }) => version)).toEqual([3]);
});

test('a table that was copied with its checkpoint first keeps its changes and its history', async () => {
  const { folder, table } = await shortLived();
  for (const id of [3, 4]) await table.write(rows(id), APPEND);
  age(folder, 1, [CHECKPOINT]);

  const copied = dataset(folder);
  expect(await copied.changes().count()).toBe(4);
  expect(await copied.changes({ after: 1 }).count()).toBe(2);
  expect(await copied.history()).toHaveLength(4);
});

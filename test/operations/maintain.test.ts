import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { everywhere } from '../support/protocols.ts';
import { expectFailure, idsOf } from '../support/rows.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';
import * as upkeep from '../table/delta/upkeep/support.ts';

const { APPEND, age, localTable, logNames, OVERWRITE, rows } = upkeep;
const AT_ONCE = { olderThan: 0, force: true };
const NOTHING_DELETED = { files: [], bytes: 0, logFiles: [], sweptJobs: [], left: [], warnings: [] };

describe.each(everywhere)('$name', (place) => {
  test.skipIf(place.skip)('it merges small files, and then finds nothing to do', async () => {
    const table = await place.fresh();
    for (const id of [1, 2, 3]) await table.write([{ id }], APPEND);
    const before = await table.version();

    expect(await table.maintain({ dryRun: true })).toMatchObject({
      status: 'dry-run',
      compacted: { rows: 3 },
    });
    expect(await table.version()).toBe(before);
    expect(await table.maintain()).toMatchObject({ ...NOTHING_DELETED, compacted: { status: 'committed' } });
    expect(await table.maintain()).toMatchObject({ ...NOTHING_DELETED, compacted: { status: 'skipped' } });
    expect([await table.version(), await idsOf(table)]).toEqual([before + 1, [1, 2, 3]]);
  });

  test.skipIf(place.skip)('a short olderThan is refused before anything changes', async () => {
    const table = await place.fresh();
    for (const id of [1, 2]) await table.write([{ id }], APPEND);
    const before = await table.version();

    await expectFailure(table.maintain({ olderThan: '1h' }), 'INVALID_OPTION', '168 hours', 'force');
    await expect(table.maintain({ signal: AbortSignal.abort(new Error('stop')) })).rejects.toThrow('stop');
    expect(await table.version()).toBe(before);
  });

  test.skipIf(place.skip)('by force it makes a running job fail, which commits nothing', async () => {
    const table = await place.fresh();
    await table.write([{ id: 1 }]);
    const job = await table.beginJob({ ...APPEND, tasks: 1 });
    const task = await table.writeTask(job, 0, [{ id: 2 }]);

    expect(await table.maintain()).toMatchObject({ sweptJobs: [] });
    const { sweptJobs } = await table.maintain({ ...AT_ONCE, dryRun: true });
    expect(sweptJobs).toHaveLength(1);
    expect(await table.maintain(AT_ONCE)).toMatchObject({ sweptJobs });
    await expectFailure(table.commitJob(job, [task]), 'CONFLICT');
    expect(await idsOf(table)).toEqual([1]);
  });

  test.skipIf(place.skip)(
    'by force it keeps offsets and keys, and a second run commits nothing',
    async () => {
      const table = await place.fresh();
      const once = { ...upkeep.withOffsets('s'), idempotencyKey: 'load' };
      await table.write(rows(1, 2), once);
      await table.delete({ id: 2 });
      await table.maintain(AT_ONCE);
      const version = await table.version();

      expect(await table.maintain(AT_ONCE)).toMatchObject(NOTHING_DELETED);
      expect([await table.version(), await table.offsets()]).toEqual([version, { s: 2 }]);
      expect(await table.write(rows(3), once)).toMatchObject({ skipped: 'key' });
    },
  );

  test.skipIf(place.skip)('a missing dataset is not found', async () => {
    await expectFailure((await place.fresh()).maintain(), 'NOT_FOUND');
  });
});

describe('a Delta table', () => {
  test('loses its replaced files after 7 days, and its log after 30', async () => {
    const { folder, table } = await localTable();
    await table.write(rows(3), OVERWRITE);

    age(folder, 8);
    expect(await table.maintain()).toMatchObject({ files: { length: 2 }, logFiles: [] });
    age(folder, 31);
    expect((await table.maintain()).logFiles).toHaveLength(2);
    expect(logNames(folder).slice(0, 2)).toEqual(['2.checkpoint.parquet', '2.json']);
    expect(await idsOf(dataset(folder))).toEqual([3]);
  });

  test("needs force for an age below its log's retention, and keeps the version that was then the newest", async () => {
    const { folder, table } = await localTable();
    await table.write(rows(3), OVERWRITE);
    age(folder, 20);
    await table.write(rows(4), OVERWRITE);

    await expectFailure(table.maintain({ olderThan: '10d' }), 'INVALID_OPTION', '720 hours', 'its log');
    await table.maintain({ olderThan: '10d', force: true });
    expect(await idsOf(table, { asOf: 1 })).toEqual([3]);
    await expectFailure(idsOf(table, { asOf: 0 }), 'NOT_FOUND');
  });

  test('keeps the commits since the last one that changed rows, by which a copy knows that it is up to date', async () => {
    const { folder, table } = await localTable();
    await table.write(rows(3, 4), APPEND);
    await table.maintain(AT_ONCE);
    const commits = () => logNames(folder).filter((name) => name.endsWith('.json'));
    expect(commits()).toEqual(['2.json', '3.json']);

    await table.alter({ properties: { owner: 'shop' } });
    await table.maintain(AT_ONCE);
    expect(commits()).toEqual(['2.json', '3.json', '4.json']);
    await expectFailure(idsOf(table, { asOf: 3 }), 'NOT_FOUND', 'versions 4 to 4');

    await table.write([{ id: 5, k: 'z' }], APPEND);
    await table.write([{ id: 6, k: 'y' }], APPEND);
    await table.maintain(AT_ONCE);
    expect(commits()).toEqual(['6.json']);
  });

  test('lists what it had to leave', async () => {
    const { folder, table } = await localTable({ 'delta.enableExpiredLogCleanup': 'false' });
    const unnamed = upkeep.sparkName();
    upkeep.touch(folder, unnamed);

    expect((await table.maintain()).left).toEqual([]);
    expect((await table.maintain(AT_ONCE)).left).toEqual([
      { path: unnamed, reason: expect.stringContaining('7 days') },
      { path: '_delta_log', reason: expect.stringContaining('enableExpiredLogCleanup') },
    ]);
    expect(filesBelow(folder)).toContain(unnamed);
  });

  test('that cannot be compacted is still cleaned', async () => {
    const { folder, table } = await localTable();
    await table.write(rows(3), OVERWRITE);
    upkeep.commitNext(folder, { protocol: { minReaderVersion: 1, minWriterVersion: 3 } });
    upkeep.setProperties(folder, { 'delta.constraints.positive': 'id > 0' });

    expect(await table.maintain(AT_ONCE)).toMatchObject({
      files: { length: 2 },
      warnings: [expect.stringContaining('checkConstraints')],
    });
  });

  test("still notices another engine's RESTORE once the log before it is gone", async () => {
    const { folder, table } = await localTable();
    const before = new Set(upkeep.liveAdds(folder).map(({ path }) => path));
    await table.write([{ id: 3, k: 'z' }], upkeep.withOffsets('s'));
    const { path } = upkeep.liveAdds(folder).find((add) => !before.has(add.path));
    const commitInfo = { operation: 'RESTORE', operationParameters: { version: '0' } };
    upkeep.commitNext(folder, { commitInfo }, { remove: { path, dataChange: true } });
    rmSync(join(folder, path));
    age(folder, 40);

    expect((await table.vacuum()).logFiles).toHaveLength(2);
    await expectFailure(dataset(folder).write(rows(3), upkeep.withOffsets('s')), 'CONFLICT', 'RESTORE');
  });
});

test("another tool's folder is left as it is if it needs nothing", async () => {
  const folder = join(tempFolder(), 'theirs');
  mkdirSync(folder);
  writeFileSync(join(folder, 'part-0.csv'), 'id\n1\n');
  expect(await dataset(folder).maintain(AT_ONCE)).toMatchObject(NOTHING_DELETED);
  expect(filesBelow(folder)).toEqual(['part-0.csv']);
});

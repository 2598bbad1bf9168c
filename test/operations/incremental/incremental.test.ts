import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset } from '../../../src/index.ts';
import { beforeCommits } from '../../support/changing.ts';
import { onDisk } from '../../support/protocols.ts';
import { expectFailure, generate, idsOf, rowsById } from '../../support/rows.ts';
import { tempFolder } from '../../support/temp.ts';
import { watchedStore } from '../../support/watched-store.ts';
import { APPEND, newTable } from '../../table/delta/writing-support.ts';

const BY_ID = { mode: 'upsert', key: 'id' };
const appending = (deletes = undefined) => ({ ...APPEND, incremental: { name: 'copy', deletes } });
const upserting = (deletes = undefined) => ({ ...BY_ID, incremental: { name: 'copy', deletes } });
const AFRESH = { mode: 'overwrite', incremental: { name: 'copy' } };
const ERASE = { olderThan: 0, force: true };

const rowsOf = (...ids) => ids.map((id) => ({ id, v: `v${id}` }));

describe.each(onDisk)('into $name', (protocol) => {
  /** A source with three rows, and a target that has copied them. */
  async function copied(options, frameOf = (source) => source.read()) {
    const source = newTable();
    await source.write(rowsOf(1, 2, 3));
    const target = await protocol.fresh();
    const run = (given = options) => target.write(frameOf(source), given);
    await run();
    return { source, target, run };
  }

  test('each run takes the rows that are new, and a compaction is no change', async () => {
    const { source, target, run } = await copied(appending());
    await source.write(rowsOf(3, 4), APPEND);
    expect(await run({ ...appending(), dryRun: true })).toMatchObject({ status: 'dry-run', rows: 2 });
    expect(await run()).toMatchObject({ status: 'committed', rows: 2, offsets: { copy: 1 } });

    const version = await target.version();
    expect((await source.compact()).status).toBe('committed');
    expect(await run()).toMatchObject({ skipped: 'nothing-to-do', version, offsets: { copy: 1 } });
    expect(await target.version()).toBe(version);
    expect(await target.offsets()).toEqual({ copy: 1 });
    expect((await protocol.judge(target.url)).map(({ id }) => Number(id)).sort()).toEqual([1, 2, 3, 3, 4]);
  });

  test('a restore that takes one column away and brings another back is no rename', async () => {
    const { source, target, run } = await copied(upserting('apply'));
    const merging = { ...upserting('apply'), mergeSchema: true };
    await source.write([{ id: 4, v: 'v4', a: 'A' }], { ...APPEND, mergeSchema: true });
    await source.restore(0);
    await source.write([{ id: 5, v: 'v5', b: 'B' }], { ...APPEND, mergeSchema: true });
    await run(merging);

    await source.restore(1);
    await run(merging);
    const rows = await protocol.judge(target.url);
    expect(rows.map(({ id, a, b }) => `${id} ${a} ${b}`).sort()).toEqual([
      '1 null null',
      '2 null null',
      '3 null null',
      '4 A null',
    ]);
  });

  test('removals pass through every step, and through validate', async () => {
    const validate = { '~standard': { version: 1, vendor: 'test', validate: (value) => ({ value }) } };
    const { source, target, run } = await copied({ ...upserting('apply'), validate }, (source) =>
      source
        .read({ where: { id: { lt: 9 } }, columns: ['v', 'id'] })
        .map(async (row) => ({ ...row, a: 1, b: 2 }))
        .filter(({ v }) => v !== 'hidden')
        .drop('a')
        .rename({ v: 'w' })
        .map((row) => ({ ...row }))
        .repartition(2)
        .select('id', 'w'),
    );
    await source.update({ id: 1 }, { v: 'hidden' });
    await source.update({ id: 2 }, { v: 'new' });
    await source.update({ id: 3 }, { id: 9 });
    await source.write(rowsOf(4), APPEND);

    expect(await run()).toMatchObject({ inserted: 1, updated: 1, deleted: 2 });
    expect(await rowsById(target)).toEqual([
      { id: 2, w: 'new' },
      { id: 4, w: 'v4' },
    ]);
  });

  test('a removed row fails an append, unless it is skipped or was never copied', async () => {
    const { source, target, run } = await copied(appending(), (source) =>
      source.read().filter(({ id }) => id > 1),
    );
    await source.delete({ id: 1 });
    await run();
    await source.delete({ id: 2 });
    await source.write(rowsOf(4), APPEND);

    await expectFailure(run(), 'INVALID_DATA', 'Version 2 of the source', "'apply'", "'skip'");
    await run(appending('skip'));
    await source.update({ id: 4 }, { v: 'new' });
    await expectFailure(run(appending('skip')), 'INVALID_DATA', 'Version 4 of the source changed rows');
    expect(await idsOf(target)).toEqual([2, 3, 4]);
  });

  test.each([{}, { latestBy: 'id' }])(
    'a removed row fails an upsert with %j, unless its key comes again',
    async (more) => {
      const { source, target, run } = await copied({ ...upserting(), ...more });
      await source.update({ id: 1 }, { v: 'new' });
      await source.delete({ id: 2 });
      await expectFailure(run(), 'INVALID_DATA', 'Version 2 of the source', '{ id: 2 }', "'apply'", "'skip'");

      await source.write([{ id: 2, v: 'back' }], APPEND);
      expect(await run()).toMatchObject({ inserted: 0, updated: 2, deleted: 0 });
      await source.delete({ id: 3 });
      await source.update({ id: 1 }, { v: 'newer' });
      await run({ ...upserting('skip'), ...more });
      expect((await rowsById(target)).map(({ v }) => v)).toEqual(['newer', 'back', 'v3']);
    },
  );

  test("under 'apply' a key with two rows fails the job, however the runs are cut", async () => {
    const { source, target, run } = await copied(upserting('apply'));
    const failure = (...parts) =>
      expectFailure(run(), 'INVALID_DATA', '{ id: 1 } has more than one row', ...parts);
    await source.write([{ id: 1, v: 'second' }], APPEND);
    await failure('at version 1', 'set latestBy', "'overwrite', no key");
    await expectFailure(
      (await protocol.fresh()).write(source.read(), upserting('apply')),
      'INVALID_DATA',
      'unique',
    );

    await run(AFRESH);
    await source.delete({ v: 'v1' });
    await failure('at version 2');
    await run(AFRESH);
    expect(await rowsById(target)).toEqual([{ id: 1, v: 'second' }, ...rowsOf(2, 3)]);
  });

  test.each([undefined, 'skip', 'apply'])(
    'with deletes: %s, an update keeps the values that only the target has',
    async (deletes) => {
      const { source, target, run } = await copied(upserting(deletes));
      await target.alter({ add: { note: 'string' } });
      await target.update({ id: 1 }, { note: 'mine' });
      await source.update({ id: 1 }, { v: 'new' });
      await source.update({ id: 1 }, { v: 'newer' });

      await expectFailure(run(), 'SCHEMA_MISMATCH', 'would be erased');
      await run({ ...upserting(deletes), missingColumns: 'keep' });
      expect((await rowsById(target))[0]).toEqual({ id: 1, v: 'newer', note: 'mine' });
    },
  );

  test("a first run under 'apply' replaces the rows that the target has", async () => {
    const { source, target } = await copied(APPEND);
    expect(await target.write(source.read(), upserting('apply'))).toMatchObject({ updated: 3 });
  });

  test('a bad row is a dead letter once, and not again when it is removed', async () => {
    const deadLetter = { to: dataset(tempFolder()) };
    const { source, target, run } = await copied({ ...upserting(), deadLetter }, (source) =>
      source.read().map(({ id, v }) => ({ id: v === 'bad' ? 'none' : id, v })),
    );
    await source.write([{ id: 4, v: 'bad' }], APPEND);
    expect((await run()).rejected).toBe(1);
    await source.update({ id: 4 }, { v: 'good' });
    expect((await run()).rejected).toBe(0);
    expect(await deadLetter.to.read().count()).toBe(1);
    expect(await idsOf(target)).toEqual([1, 2, 3, 4]);
  });

  test('a run whose rival has taken its changes starts again, and finds none', async () => {
    const { source, target, run } = await copied(upserting('apply'));
    await source.write(rowsOf(4), APPEND);
    const { data } = beforeCommits(target, () => run());
    expect(await data.write(source.read(), upserting('apply'))).toMatchObject({ skipped: 'nothing-to-do' });
    expect(await idsOf(target)).toEqual([1, 2, 3, 4]);
  });

  test('an overwrite sets its own position and clears the others, but no offset', async () => {
    const { source, target, run } = await copied(appending());
    const other = { ...APPEND, incremental: { name: 'other' } };
    await run(other);
    await target.write(rowsOf(7), { ...APPEND, offsets: { stream: 'feed', of: ({ id }) => id } });
    await source.delete({ id: 1 });

    await run(AFRESH);
    expect(await target.offsets()).toEqual({ copy: 1, feed: 7 });
    expect((await run()).skipped).toBe('nothing-to-do');
    await target.write(rowsOf(9), { mode: 'overwrite' });
    expect(await target.offsets()).toEqual({ feed: 7 });
    await run(other);
    expect(await idsOf(target)).toEqual([2, 3, 9]);
  });

  test('another table under the same name is refused, and so is a stream of offsets', async () => {
    const { source, target, run } = await copied(appending());
    rmSync(source.url, { recursive: true });
    await source.write(rowsOf(5));
    await expectFailure(run(), 'INVALID_OPTION', 'another table', "'overwrite'");

    await run(AFRESH);
    await target.write(rowsOf(1), { ...APPEND, offsets: { stream: 'copy', of: ({ id }) => id } });
    await source.write(rowsOf(6), APPEND);
    await expectFailure(run(), 'INVALID_OPTION', 'another job uses the same name');
  });

  test('a copy whose first rows are all filtered out still follows its source', async () => {
    for (const options of [appending(), upserting('apply')]) {
      const { source, target, run } = await copied(options, (source) =>
        source
          .read()
          .filter(({ id }) => id > 3)
          .map((row) => ({ ...row })),
      );
      await source.write(rowsOf(4), APPEND);
      await run();
      expect(await rowsById(target)).toEqual(rowsOf(4));
    }
  });
});

describe('a source that changes in other ways', () => {
  async function copied(read = {}, options = upserting('apply')) {
    const [source, target] = [newTable(), newTable()];
    await source.write(rowsOf(1, 2));
    const run = (given = options) => target.write(source.read(read), given);
    await run();
    return { source, target, run };
  }

  test.each(['vacuum', 'maintain'])(
    'history that %s has deleted fails the job, and an overwrite mends it',
    async (call) => {
      const { source, target, run } = await copied();
      await source.delete({ id: 1 });
      await source[call](ERASE);
      await expectFailure(run(), 'NOT_FOUND', 'stands at version 0', 'is gone', "'overwrite'");
      await run(AFRESH);
      expect(await idsOf(target)).toEqual([2]);
    },
  );

  test('a copy that has caught up outlasts an erasure, also if where ruled out the last commits', async () => {
    const { source, target, run } = await copied({ where: { id: { lt: 5 } } });
    await source.write(rowsOf(8), APPEND);
    expect(await run()).toMatchObject({ rows: 0, offsets: { copy: 1 } });
    await source.maintain(ERASE);
    expect(await source.changes({ after: 1 }).count()).toBe(0);
    await source.write([{ id: 3, added: true }], { ...APPEND, mergeSchema: true });
    await run({ ...upserting('apply'), mergeSchema: true });
    expect(await idsOf(target)).toEqual([1, 2, 3]);
  });

  test.each([{ add: { note: 'string' } }, { properties: { owner: 'sales' } }])(
    'a copy that has run since alter(%j) outlasts an erasure',
    async (change) => {
      const { source, target, run } = await copied({}, { ...upserting('apply'), mergeSchema: true });
      await source.alter(change);
      expect(await run()).toMatchObject({ rows: 0, offsets: { copy: 1 } });
      expect((await run()).skipped).toBe('nothing-to-do');
      await source.maintain(ERASE);
      await source.write(rowsOf(3), APPEND);
      await run();
      expect(await idsOf(target)).toEqual([1, 2, 3]);
    },
  );

  test.each([{ add: { note: 'string' } }, { properties: { 'delta.columnMapping.mode': 'name' } }])(
    'a copy that has not run since alter(%j) outlasts an erasure too',
    async (change) => {
      const { source, target, run } = await copied({}, appending());
      await source.alter(change);
      expect((await source.history())[0].mode).toBe('alter');
      await source.maintain(ERASE);
      await source.write(rowsOf(3), APPEND);
      await run({ ...appending(), mergeSchema: true });
      expect(await rowsById(target)).toMatchObject(rowsOf(1, 2, 3));
    },
  );

  test('a copy that has run since a commit that changed no row outlasts an erasure that takes that commit', async () => {
    const { source, target, run } = await copied();
    await source.write([{ id: 9, op: 'd' }], { ...BY_ID, latestBy: 'id', deleteWhen: { op: 'd' } });
    await source.repair({ forgetDeletesOlderThan: 0 });
    await run();
    await source.compact();
    await source.alter({ comment: 'later' });
    await source.maintain(ERASE);
    await source.write(rowsOf(3), APPEND);
    await run();
    expect(await idsOf(target)).toEqual([1, 2, 3]);
  });

  test('a drop that rewrote no file still fails the job after an erasure', async () => {
    const { source, run } = await copied();
    await source.alter({ properties: { 'delta.columnMapping.mode': 'name' }, drop: ['v'] });
    await source.maintain(ERASE);
    await expectFailure(run(), 'NOT_FOUND', "'overwrite'");
  });

  test('an upsert that picks among the rows of a key is told to start afresh under a new name', async () => {
    const options = { ...upserting(), latestBy: 'id' };
    const { source, target, run } = await copied({}, options);
    await source.write([{ id: 1, v: 'second' }], APPEND);
    await source.maintain(ERASE);
    await expectFailure(run(), 'NOT_FOUND', 'may still hold rows that the source has deleted', 'a new name');
    await run({ ...options, incremental: { name: 'again' } });
    expect(await idsOf(target)).toEqual([1, 2]);
  });

  test('a bad row that the source has since removed fails the job, which says how to get past it', async () => {
    const { source, target, run } = await copied();
    await source.write([{ id: null, v: 'bad' }, ...rowsOf(3)], APPEND);
    await source.delete({ v: 'bad' });
    await expectFailure(
      run(),
      'INVALID_DATA',
      "'id' has no value",
      'even after you correct it',
      "'overwrite'",
    );
    await run(AFRESH);
    expect(await idsOf(target)).toEqual([1, 2, 3]);
  });

  test("an append under 'skip' does not take again the rows that a restore brings back", async () => {
    const { source, target, run } = await copied({}, appending('skip'));
    await source.delete({ id: 1 });
    await run();
    await source.restore(0);
    await expectFailure(run(), 'INVALID_DATA', 'Version 2 of the source restored rows', "'upsert'");
    await run(upserting('skip'));
    expect(await idsOf(target)).toEqual([1, 2]);
  });

  describe.each([
    ['where', (source) => source.read({ where: { v: ['v1', 'v2'] } })],
    ['filter', (source) => source.read().filter(({ v }) => v.startsWith('v'))],
  ])("an append under 'skip' with a %s", (_, frameOf) => {
    const FEATURES = { 'delta.enableDeletionVectors': 'true', 'delta.enableChangeDataFeed': 'true' };

    test.each([{}, { partitionBy: 'v' }, { properties: FEATURES }])(
      'lets a row enter it or be deleted, but not leave it by an update, in a table with %j',
      async (options) => {
        const [source, target] = [dataset(tempFolder(), { format: 'delta', ...options }), newTable()];
        const run = () => target.write(frameOf(source), appending('skip'));
        await source.write([...rowsOf(1), { id: 2, v: 'out' }, { id: 3, v: 'out' }]);
        await run();
        await source.update({ id: 2 }, { v: 'v2' });
        await source.delete({ id: 1 });
        await run();

        await source.update({ id: 2 }, { v: 'out' });
        await source.update({ id: 2 }, { v: 'v2' });
        await expectFailure(run(), 'INVALID_DATA', 'Version 3 of the source changed rows', "'upsert'");
        expect(await idsOf(target)).toEqual([1, 2]);
      },
    );
  });

  test("under 'skip' the files that were trimmed are not needed", async () => {
    const { source, target, run } = await copied({}, appending('skip'));
    await source.write(rowsOf(3), APPEND);
    await source.delete({ id: [1, 2] });
    await source.vacuum(ERASE);
    await run();
    expect(await idsOf(target)).toEqual([1, 2, 3]);
  });

  test('a column that was dropped fails the job, unless columns leaves it out', async () => {
    const { source, target, run } = await copied();
    await source.alter({ drop: ['v'] });
    await expectFailure(run(), 'SCHEMA_MISMATCH', "dropped 'v'", "'overwrite'");
    await target.write(source.read({ columns: ['id'] }), upserting('apply'));
    expect(await rowsById(target)).toEqual(rowsOf(1, 2));
  });

  test('so does a new column that has the name of a renamed one, since no changed row tells of it', async () => {
    const { source, run } = await copied({ columns: ['id', 'v'] });
    await source.alter({ properties: { 'delta.columnMapping.mode': 'name' }, rename: { v: 'old' } });
    await source.alter({ add: { v: 'string' } });
    await expectFailure(run(), 'SCHEMA_MISMATCH', "another column 'v'", "'overwrite'");
  });

  test('the position goes back with a restore of the target', async () => {
    const { source, target, run } = await copied({}, appending());
    await source.write(rowsOf(3), APPEND);
    await run();
    await target.restore(0);
    await run();
    expect(await idsOf(target)).toEqual([1, 2, 3]);
  });

  test('the position survives convertToDelta', async () => {
    const [source, target] = [newTable(), dataset(tempFolder())];
    await source.write(rowsOf(1));
    await target.write(source.read(), appending());
    await target.convertToDelta();
    await source.write(rowsOf(2), APPEND);
    await target.write(source.read(), appending());
    expect(await idsOf(target)).toEqual([1, 2]);
  });

  test('a commit that is larger than the budget is compared and joined in shards', async () => {
    const [source, target] = [newTable(), newTable()];
    const run = () =>
      target.write(
        source.read().map((row) => ({ ...row })),
        { ...upserting('apply'), maxMemory: 1 << 20 },
      );
    await source.write(generate(20_000, (id) => ({ id, v: 0 })));
    await run();
    await source.write(
      generate(20_000, (at) => ({ id: at + 100, v: at % 2 })),
      { mode: 'overwrite' },
    );

    expect(await run()).toMatchObject({ inserted: 100, updated: 9950, deleted: 100 });
    expect(await rowsById(target)).toEqual(await rowsById(source));
  });
});

test("a run with nothing new reads no data file and stores nothing, and an append's files are read once", async () => {
  const { storage, requests } = watchedStore();
  const run = () =>
    dataset('target', { storage, format: 'delta' }).write(
      dataset('source', { storage }).read(),
      upserting('apply'),
    );
  const ofSource = () => requests.filter(({ path }) => /^source\/.*\.parquet$/.test(path));
  const source = dataset('source', { storage, format: 'delta' });
  await source.write(rowsOf(1));
  await run();

  const { files } = await source.write(rowsOf(2), APPEND);
  await source.compact();
  requests.length = 0;
  await run();
  expect(ofSource()).toEqual([{ method: 'read', path: `source/${files[0].path}` }]);

  requests.length = 0;
  await run();
  expect(
    requests.filter(({ method, path }) => !/^(?:read|list|stat)$/.test(method) || /\.parquet$/.test(path)),
  ).toEqual([]);
});

describe('is refused', () => {
  const deadLetter = { to: dataset('memory://incremental-refused/rejects') };

  test.each([
    [{ incremental: 'copy' }, "such as { name: 'orders' }"],
    [{ ...APPEND, incremental: {} }, 'name'],
    [{ incremental: { name: 'copy' } }, "Set mode to 'append' or 'upsert'"],
    [{ ...appending(), mode: 'overwritePartitions' }, "Set mode to 'append' or 'upsert'"],
    [appending('apply'), "Set mode to 'upsert'"],
    [{ ...appending(), newFilesOnly: true }, 'cannot go with newFilesOnly'],
    [{ ...appending(), offsets: { stream: 's', of: () => 1 } }, 'cannot go with offsets'],
    [{ ...upserting(), missingRows: 'delete' }, 'missingRows cannot go with incremental'],
    [{ ...upserting('apply'), latestBy: 'id' }, 'cannot go with latestBy'],
    [{ ...upserting('apply'), existingRows: 'skip' }, 'cannot go with existingRows'],
    [{ ...upserting('apply'), deadLetter }, 'cannot go with deadLetter'],
  ])('with the options %j', async (options, reason) => {
    await expectFailure(newTable().write(newTable().read(), options), 'INVALID_OPTION', reason);
  });

  test('with a source that has no history to follow', async () => {
    const [source, folder, target] = [newTable(), dataset(tempFolder()), newTable()];
    await Promise.all([source.write(rowsOf(1)), folder.write(rowsOf(1))]);
    const refusal = (rows, reason) =>
      expectFailure(target.write(rows, appending()), 'INVALID_OPTION', reason);

    await refusal(folder.read(), 'convertToDelta');
    for (const read of [{ limit: 0 }, { asOf: 0 }, { fileColumn: 'file' }])
      await refusal(source.read(read).select('id'), `cannot go with ${Object.keys(read)}`);
    for (const rows of [
      rowsOf(1),
      createDataFrame(rowsOf(1)),
      source.read().union(source.read()),
      source.changes(),
    ])
      await refusal(rows, 'read() of a Delta table');

    await expectFailure(source.write(source.read(), appending()), 'INVALID_OPTION', 'both are');
    for (const missing of [newTable(), dataset(`${tempFolder()}/none`)])
      await expectFailure(target.write(missing.read(), appending()), 'NOT_FOUND', 'There is no dataset');
    expect(await target.version()).toBe(-1);
  });
});

test("starting afresh keeps a Delta table's columns and types, until schema and alter change them", async () => {
  const source = newTable();
  const target = newTable();
  await source.write([{ id: 1, due: 'infinity', town: 'Oslo' }]);
  await dataset(target.url, { format: 'delta', schema: { due: 'date' } }).write([
    { id: 1, due: '2025-03-01', city: 'Oslo' },
  ]);
  for (const frame of [source.read(), source.read().map((row) => row)])
    await expect(target.write(frame, AFRESH)).rejects.toThrow(/which is date.* declare .*schema/);
  const mixed = [{ due: '2025-03-01' }, { due: [1] }];
  await expect(target.write(mixed, { mode: 'overwrite' })).rejects.toThrow('another type in schema');

  await dataset(target.url, { schema: { due: 'string' } }).write(source.read(), AFRESH);
  expect(await target.read().collect()).toEqual([{ id: 1, due: 'infinity', city: null, town: 'Oslo' }]);
  await target.alter({ drop: ['city'] });
  await source.write([{ id: 2, rev: 1 }], { ...APPEND, mergeSchema: true });
  await target.write(source.read(), { ...upserting('apply'), mergeSchema: true });
  expect(await target.read({ where: { id: 2 } }).collect()).toEqual([
    { id: 2, due: null, town: null, rev: 1 },
  ]);
});

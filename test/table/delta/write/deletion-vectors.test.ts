import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { locate } from '../../../../src/locate/locate.ts';
import { deletedIndexes, vectorFileOf } from '../../../support/deletion-vectors.ts';
import { actionsOf, commitsOf, judgeDelta } from '../../../support/delta-judge.ts';
import { expectFailure, generate, idsOf, rowsById } from '../../../support/rows.ts';
import { logFile } from '../reading-support.ts';
import {
  dataFiles,
  intercepted,
  isCommit,
  justBefore,
  keepOnlyCheckpoint,
  setProperties,
} from '../upkeep/support.ts';
import { APPEND, FEED, last, newTable, tableWith, VECTORS } from '../writing-support.ts';

const UPSERT = { mode: 'upsert', key: 'id' };
const AT_ONCE = { olderThan: 0, force: true };

const rowsOf = (v, ...ids) => ids.map((id) => ({ id, v }));
const vectorFiles = ({ url }) => dataFiles(url).filter((path) => path.endsWith('.bin'));
const indexesOf = ({ url }, { deletionVector: vector }) =>
  deletedIndexes(vector, readFileSync(`${url}/${vectorFileOf(vector)}`));

async function sixRows() {
  const data = newTable({ properties: VECTORS, schema: { id: 'int', v: 'string' } });
  await data.write(rowsOf('old', 0, 1, 2, 3, 4, 5));
  return data;
}

async function expectRows(data, rows) {
  expect(await rowsById(dataset(data.url))).toEqual(rows);
  expect((await judgeDelta(data.url)).sort((a, b) => a.id - b.id)).toEqual(rows);
}

/** The table as a machine sees it whose first put of a commit comes just after `rival`. */
async function racing(data, rival) {
  const { storage, path } = await locate(data.url, {});
  return dataset(path, { storage: justBefore(storage, isCommit, rival) });
}

test('an upsert, an update and a delete each add to the vector, and write only their new rows', async () => {
  const data = await sixRows();
  const [original] = last(data, 'add');
  const jobs = [
    [() => data.write(rowsOf('new', 1), UPSERT), [1], [1]],
    [() => data.update({ id: 4 }, { v: 'set' }), [1], [1, 4]],
    [() => data.delete({ id: [0, 5] }), [], [0, 1, 4, 5]],
  ];

  let before = original;
  for (const [job, rowsOfFiles, deleted] of jobs) {
    const { files, replaced } = await job();
    expect([files.map(({ rows }) => rows), replaced]).toEqual([rowsOfFiles, []]);

    const again = last(data, 'add').find(({ path }) => path === original.path);
    expect(indexesOf(data, again)).toEqual(deleted);
    expect(again).toMatchObject({ size: original.size, dataChange: true });
    expect(last(data, 'remove').map(({ path, deletionVector }) => [path, deletionVector])).toEqual([
      [original.path, before.deletionVector],
    ]);
    before = again;
  }
  await expectRows(data, [...rowsOf('new', 1), ...rowsOf('old', 2, 3), ...rowsOf('set', 4)]);
  expect(await data.read().count()).toBe(4);
  expect((await data.history())[0]).toMatchObject({ mode: 'delete', deleted: 2, files: 0 });
  expect(last(data, 'commitInfo')[0].operationMetrics).toMatchObject({
    numCopiedRows: '0',
    numRemovedFiles: '0',
    numDeletionVectorsUpdated: '1',
  });
});

test('a file that has no row left is removed', async () => {
  const data = await sixRows();
  await data.delete({ id: { lt: 4 } });
  expect((await data.delete({ id: { gte: 4 } })).replaced).toHaveLength(1);
  expect(last(data, 'add')).toEqual([]);
  expect(last(data, 'remove')).toMatchObject([{ deletionVector: { cardinality: 4 } }]);
  await expectRows(data, []);
});

test('vectors take each form of container, and those of one commit share a file', async () => {
  const isGone = (id) => id === 7 || (id >= 70_000 && id < 140_000) || (id >= 200_000 && id % 3 === 0);
  const data = newTable({ properties: VECTORS, schema: { id: 'int', isGone: 'boolean' } });
  const rows = generate(280_000, (id) => ({ id, isGone: isGone(id) }));
  await data.write(rows, { maxRecordsPerFile: 270_000 });
  await data.delete({ isGone: true });

  const gone = [...generate(280_000, (id) => id)].filter(isGone);
  const [first, second] = last(data, 'add').sort((a, b) => b.size - a.size);
  const deleted = [...indexesOf(data, first), ...indexesOf(data, second).map((index) => index + 270_000)];
  expect(deleted.join()).toBe(gone.join());
  expect(await data.read({ where: { isGone: true } }).count()).toBe(0);
  expect(await data.read({ where: { isGone: false } }).count()).toBe(280_000 - gone.length);

  const [file, ...others] = vectorFiles(data);
  expect(others).toEqual([]);
  expect(statSync(`${data.url}/${file}`).size).toBeLessThan(21_000);
});

describe('the statistics of a file with a vector', () => {
  test('keep every digit, and say that the bounds are no longer tight', async () => {
    const schema = { id: 'long', tightBounds: 'string' };
    const data = newTable({ properties: VECTORS, schema });
    const text = '","tightBounds":true},{[\\';
    await data.write([1n, 2n, 9007199254740993n].map((id) => ({ id, tightBounds: text })));
    const [{ stats }] = last(data, 'add');

    for (const id of [1, 2]) {
      await data.delete({ id });
      expect(last(data, 'add')[0].stats).toBe(`${stats.slice(0, -1)},"tightBounds":false}`);
    }
    expect(stats).toContain('9007199254740993');
  });

  test('get the row count from the file if the log has none', async () => {
    const data = await sixRows();
    const actions = commitsOf(data.url)[0].map(({ add, ...rest }) =>
      add ? { add: { ...add, stats: undefined } } : rest,
    );
    writeFileSync(logFile(data.url, 0), actions.map((action) => JSON.stringify(action)).join('\n'));

    await dataset(data.url).delete({ id: 2 });
    expect(last(data, 'add')[0].stats).toBe('{"numRecords":6,"tightBounds":false}');
    await expectRows(data, rowsOf('old', 0, 1, 3, 4, 5));
  });
});

test('none is written unless the table has both the feature and the property', async () => {
  const turnedOff = await sixRows();
  await turnedOff.delete({ id: 0 });
  setProperties(turnedOff.url, { 'delta.enableDeletionVectors': 'false' });
  const withoutFeature = tableWith({ configuration: VECTORS });
  await withoutFeature.write(
    [1, 2, 3, 4, 5].map((id) => ({ id })),
    APPEND,
  );

  for (const data of [dataset(turnedOff.url), withoutFeature]) {
    await data.delete({ id: 1 });
    expect(last(data, 'add').map(({ deletionVector }) => deletionVector)).toEqual([undefined]);
    expect(await idsOf(data)).toEqual([2, 3, 4, 5]);
  }
});

test('a checkpoint keeps the vectors, and a vacuum deletes only the replaced ones', async () => {
  const data = await sixRows();
  setProperties(data.url, { 'delta.checkpointInterval': '1' });
  await data.delete({ id: 0 });
  const [old] = vectorFiles(data);
  const { version } = await data.delete({ id: 1 });
  keepOnlyCheckpoint(data.url, version);

  const fresh = dataset(data.url);
  expect((await fresh.vacuum()).files).toEqual([]);
  expect((await fresh.vacuum(AT_ONCE)).files.map(({ path }) => path)).toEqual([old]);
  expect(await idsOf(dataset(data.url))).toEqual([2, 3, 4, 5]);
});

test('a compaction applies the vectors, and a restore brings back an earlier one', async () => {
  const data = await sixRows();
  await data.delete({ id: 0 });
  await data.write(rowsOf('new', 1), UPSERT);
  await data.compact();
  expect(last(data, 'add').map(({ deletionVector }) => deletionVector)).toEqual([undefined]);
  await expectRows(data, [...rowsOf('new', 1), ...rowsOf('old', 2, 3, 4, 5)]);

  await data.restore(1);
  await data.vacuum(AT_ONCE);
  expect(dataFiles(data.url)).toHaveLength(2);
  await expectRows(data, rowsOf('old', 1, 2, 3, 4, 5));
  await expectFailure(data.restore(2), 'NOT_FOUND', 'vacuum');
});

test('a dry run stores no vector', async () => {
  const data = await sixRows();
  expect(await data.delete({ id: 1 }, { dryRun: true })).toMatchObject({ status: 'dry-run', deleted: 1 });
  expect(vectorFiles(data)).toEqual([]);
});

describe('beside a rival', () => {
  test('that changes other rows of the file, an update keeps its work', async () => {
    const data = await sixRows();
    const slow = await racing(data, () => data.write(rowsOf('theirs', 2), UPSERT));
    const seen = [];
    await slow.update({ id: 4 }, ({ id }) => ({ v: `call ${seen.push(id)}` }));

    expect(seen).toEqual([4]);
    await expectRows(data, [
      ...rowsOf('old', 0, 1),
      ...rowsOf('theirs', 2),
      ...rowsOf('old', 3),
      ...rowsOf('call 1', 4),
      ...rowsOf('old', 5),
    ]);
    // The vector of the attempt that lost is gone.
    expect(vectorFiles(data)).toHaveLength(2);
  });

  test.each([
    ['an upsert', (data) => data.write(rowsOf('ours', 4), UPSERT), rowsOf('ours', 4)],
    ['a delete', (data) => data.delete({ id: 4 }), []],
  ])(
    'that keeps changing other rows, %s reads the file and writes its own only once',
    async (_name, job, ours) => {
      const data = await sixRows();
      const [{ path: original }] = last(data, 'add');
      await dataset(data.url).alter({ properties: FEED });

      const waiting = [0, 1, 2];
      const attemptsWithWork = new Set();
      const { storage, path } = await locate(data.url, {});
      const contested = intercepted(storage, async (method, file) => {
        if (isCommit(method, file) && waiting.length > 0)
          await data.write(rowsOf('theirs', waiting.shift()), UPSERT);
      });
      const watched = new Proxy(contested, {
        get: (target, method) =>
          method === 'read' || method === 'stage'
            ? (file, ...more) => {
                if (method === 'stage' || file.endsWith(original)) attemptsWithWork.add(3 - waiting.length);
                return target[method](file, ...more);
              }
            : target[method],
      });
      const { version } = await job(dataset(path, { storage: watched }));

      expect([version, [...attemptsWithWork]]).toEqual([5, [0]]);
      await expectRows(data, [
        ...rowsOf('theirs', 0, 1, 2),
        ...rowsOf('old', 3),
        ...ours,
        ...rowsOf('old', 5),
      ]);
    },
  );

  test('that deletes all the other rows, the file is removed', async () => {
    const data = await sixRows();
    const slow = await racing(data, () => data.delete({ id: { lt: 5 } }));
    expect(await slow.delete({ id: 5 })).toMatchObject({ deleted: 1 });
    expect(last(data, 'add')).toEqual([]);
    await expectRows(data, []);
  });

  test('that deletes the same row, an update does not bring it back', async () => {
    const data = await sixRows();
    const slow = await racing(data, () => data.delete({ id: 4 }));
    expect(await slow.update({ id: [3, 4] }, { v: 'set' })).toMatchObject({ updated: 1 });
    await expectRows(data, [...rowsOf('old', 0, 1, 2), ...rowsOf('set', 3), ...rowsOf('old', 5)]);
  });

  test('that deletes the stored row which had won, an upsert inserts its own', async () => {
    const data = await sixRows();
    const slow = await racing(data, () => data.delete({ id: 4 }));
    const result = await slow.write(rowsOf('new', 4, 6), { ...UPSERT, existingRows: 'skip' });
    expect(result).toMatchObject({ inserted: 2 });
    expect(await rowsById(data, { where: { v: 'new' } })).toEqual(rowsOf('new', 4, 6));
  });

  test('whose restore brings a row back into the file, a delete finds it', async () => {
    const data = await sixRows();
    await data.delete({ id: 4 });
    const slow = await racing(data, () => data.restore(0));
    expect(await slow.delete({ id: [3, 4] })).toMatchObject({ deleted: 2 });
    await expectRows(data, rowsOf('old', 0, 1, 2, 5));
  });

  test('that turns vectors off, a delete rewrites the file', async () => {
    const data = await sixRows();
    const slow = await racing(data, () =>
      setProperties(data.url, { 'delta.enableDeletionVectors': 'false' }),
    );
    await slow.delete({ id: 0 });
    expect(actionsOf(commitsOf(data.url).flat(), 'add').filter((add) => add.deletionVector)).toEqual([]);
    expect(vectorFiles(data)).toEqual([]);
    await expectRows(data, rowsOf('old', 1, 2, 3, 4, 5));
  });
});

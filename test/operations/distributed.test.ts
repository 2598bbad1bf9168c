import { describe, expect, test } from 'vitest';
import { dataset, day } from '../../src/index.ts';
import { leftovers } from '../support/connectors.ts';
import { duckdb } from '../support/duckdb.ts';
import { eachAdapter, storeNamed } from '../support/stores.ts';

const layout = { schema: { id: 'long', k: 'string' }, partitionBy: 'k' };
const overTheWire = (value) => JSON.parse(JSON.stringify(value));
const rowsIn = (k, ...ids) => ids.map((id) => ({ id, k }));

/** `driver` knows the layout. Each task runs on a dataset that knows only the URL, as another machine would. */
async function setUp(store, settings = layout) {
  const folder = await store.fresh();
  const elsewhere = () => dataset(folder.url, folder.options);
  return {
    folder,
    driver: dataset(folder.url, { ...settings, ...folder.options }),
    task: async (job, ...rest) => overTheWire(await elsewhere().writeTask(overTheWire(job), ...rest)),
    commit: (job, results) => elsewhere().commitJob(overTheWire(job), results),
    ids: async () => (await elsewhere().read().collect()).map(({ id }) => id).sort((a, b) => a - b),
  };
}

for (const store of eachAdapter) {
  describe.skipIf(store.skip)(store.name, () => {
    test('only the attempts that are named are published, in one commit, however often it is called', async () => {
      const { driver, task, commit, ids, folder } = await setUp(store);
      await driver.write(rowsIn('old', 0));
      const job = await driver.beginJob({ tasks: 3, mode: 'overwrite' });

      await task(job, 0, [...rowsIn('a', 91), ...rowsIn('lost', 92)]);
      const results = await Promise.all([
        task(job, 2, []),
        task(job, 0, rowsIn('a', 1, 2)),
        task(job, 1, [...rowsIn('a', 3), ...rowsIn('9:30 é/50%', 4)]),
      ]);
      await task(job, 1, rowsIn('a', 93));
      expect(await ids()).toEqual([0]);
      expect(JSON.stringify([job, results])).not.toMatch(/secret|AccountKey|127\.0\.0\.1/i);

      const outcomes = await Promise.all([commit(job, results), commit(job, results)]);
      outcomes.push(await commit(job, results));
      expect(outcomes).toMatchObject(Array(3).fill({ status: 'committed', rows: 4 }));
      expect(await ids()).toEqual([1, 2, 3, 4]);
      expect(await driver.history()).toHaveLength(2);
      expect(await leftovers(folder)).toEqual([]);
    });

    test('a task, an abort or another commit that comes after the commit changes nothing', async () => {
      const { driver, task, commit, ids, folder } = await setUp(store);
      const job = await driver.beginJob({ tasks: 1 });
      await commit(job, [await task(job, 0, rowsIn('a', 1))]);

      const late = await task(job, 0, rowsIn('a', 91, 92));
      expect(await leftovers(folder)).toEqual([]);
      expect(await commit(job, [late])).toMatchObject({ status: 'committed' });
      await driver.abortJob(job);
      expect(await ids()).toEqual([1]);
    });

    test('an aborted job leaves nothing, and cannot be committed', async () => {
      const { driver, task, commit, ids, folder } = await setUp(store);
      await driver.write(rowsIn('a', 0));
      const job = await driver.beginJob({ tasks: 1, mode: 'overwrite' });
      const result = await task(job, 0, rowsIn('a', 1));
      expect(await leftovers(folder)).not.toEqual([]);

      await driver.abortJob(job);
      await driver.abortJob(job);
      expect(await leftovers(folder)).toEqual([]);
      await expect(commit(job, [result])).rejects.toMatchObject({ code: 'CONFLICT' });
      expect(await ids()).toEqual([0]);
    });

    test("a task that fails takes its own files away, and leaves the other tasks'", async () => {
      const { driver, task, commit, ids, folder } = await setUp(store);
      const job = await driver.beginJob({ tasks: 2, maxRecordsPerFile: 3000 });
      const first = await task(job, 0, rowsIn('a', 1));
      const before = await leftovers(folder);

      function* failing() {
        for (let id = 0; id < 20_000; id++) yield { id, k: 'a' };
        throw new Error('the source broke');
      }
      await expect(task(job, 1, failing())).rejects.toThrow('the source broke');
      expect(await leftovers(folder)).toEqual(before);

      await commit(job, [first, await task(job, 1, rowsIn('a', 2))]);
      expect(await ids()).toEqual([1, 2]);
    });
  });
}

describe('on any store', () => {
  const local = storeNamed('local');

  test('each task writes its own file in a folder, and DuckDB reads them all', async () => {
    const { driver, task, commit } = await setUp(local);
    const job = await driver.beginJob({ tasks: 2 });
    const { files } = await commit(job, [
      await task(job, 0, rowsIn('a', 1)),
      await task(job, 1, rowsIn('a', 2)),
    ]);

    expect(files.map(({ path }) => path)).toEqual(
      [0, 1].map((index) => `k=a/part-0000${index}-${job.id}.c000.snappy.parquet`),
    );
    expect(await duckdb(`SELECT id::int AS id, k FROM '${driver.url}/**/*.parquet' ORDER BY id`)).toEqual(
      rowsIn('a', 1, 2),
    );
  });

  test('wrong results are refused, and the job can still be committed', async () => {
    const { driver, task, commit, ids } = await setUp(local);
    const [job, other] = [await driver.beginJob({ tasks: 2 }), await driver.beginJob({ tasks: 2 })];
    const [first, second] = [await task(job, 0, rowsIn('a', 1)), await task(job, 1, rowsIn('a', 2))];
    const moved = {
      ...second,
      files: second.files.map((file) => ({ ...file, target: `../${file.target}` })),
    };
    const foreign = await task(other, 1, []);

    for (const results of [
      [first],
      [first, first],
      [first, second, second],
      [first, foreign],
      [first, moved],
      [first, null],
      {},
    ]) {
      await expect(commit(job, results)).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    }
    await commit(job, [second, first]);
    expect(await ids()).toEqual([1, 2]);
  });

  test('a wrong call is refused before any task runs', async () => {
    const { driver, task, folder } = await setUp(local);
    await expect(dataset(folder.url).beginJob({ tasks: 1 })).rejects.toThrow('schema');
    for (const options of [
      {},
      { tasks: 0 },
      { tasks: 1, dryRun: true },
      { tasks: 1, replaceWhere: { id: 1 } },
    ]) {
      await expect(driver.beginJob(options)).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    }

    const job = await driver.beginJob({ tasks: 2 });
    await expect(task(job, 2, [])).rejects.toThrow('tasks 0 to 1');
    await expect(task(job.id, 0, [])).rejects.toThrow('beginJob()');
    await expect(task(job, 0, [{ id: 1, stray: 1 }])).rejects.toMatchObject({ code: 'SCHEMA_MISMATCH' });
  });

  test('another dataset refuses the job', async () => {
    const [ours, theirs] = [await setUp(local), await setUp(local)];
    await theirs.driver.write(rowsIn('a', 0));
    const job = await ours.driver.beginJob({ tasks: 1, mode: 'overwrite', allowEmpty: true });
    const result = await ours.task(job, 0, []);

    await expect(theirs.task(job, 0, rowsIn('a', 1))).rejects.toThrow('was begun on');
    await expect(theirs.commit(job, [result])).rejects.toThrow('was begun on');
    expect(await theirs.ids()).toEqual([0]);
  });

  test('the mode is checked at the start, and again at the commit', async () => {
    const { driver, task, commit, ids, folder } = await setUp(local);
    const job = await driver.beginJob({ tasks: 1 });
    const result = await task(job, 0, rowsIn('a', 1));
    await driver.write(rowsIn('a', 0));

    await expect(driver.beginJob({ tasks: 1 })).rejects.toMatchObject({ code: 'ALREADY_EXISTS' });
    await expect(commit(job, [result])).rejects.toMatchObject({ code: 'ALREADY_EXISTS' });
    expect(await ids()).toEqual([0]);
    expect(await leftovers(folder)).toEqual([]);
  });

  test('of jobs with one idempotencyKey, the first to commit counts', async () => {
    const { driver, task, commit, ids, folder } = await setUp(local);
    const begin = () => driver.beginJob({ tasks: 1, mode: 'append', idempotencyKey: 'night' });
    const finish = async (job, id) => (await commit(job, [await task(job, 0, rowsIn('a', id))])).status;
    const [first, beside] = [await begin(), await begin()];

    expect([await finish(first, 1), await finish(beside, 2), await finish(await begin(), 3)]).toEqual([
      'committed',
      'skipped',
      'skipped',
    ]);
    expect(await ids()).toEqual([1]);
    expect(await leftovers(folder)).toEqual([]);
  });

  test('replaceWhere and overwritePartitions hold across tasks, and no rows empty nothing', async () => {
    const { driver, task, commit, ids } = await setUp(local, {
      schema: { id: 'long', at: 'timestamp' },
      partitionBy: day('at'),
    });
    const on = (date, id) => ({ id, at: new Date(`2025-03-0${date}T12:00Z`) });
    await driver.write([on(1, 1), on(2, 2), on(3, 3)]);

    const second = await driver.beginJob({ tasks: 1, replaceWhere: { at_day: new Date('2025-03-02') } });
    await expect(task(second, 0, [on(1, 91)])).rejects.toThrow('outside replaceWhere');
    await commit(second, [await task(second, 0, [on(2, 4)])]);
    expect(await ids()).toEqual([1, 3, 4]);

    const some = await driver.beginJob({ tasks: 2, mode: 'overwritePartitions' });
    await commit(some, [await task(some, 0, [on(1, 5)]), await task(some, 1, [on(3, 6)])]);
    const empty = await driver.beginJob({ tasks: 1, mode: 'overwrite' });
    await expect(commit(empty, [await task(empty, 0, [])])).rejects.toThrow('allowEmpty');
    expect(await ids()).toEqual([4, 5, 6]);
  });

  test("the commit counts all tasks' dead letters", async () => {
    const { driver, task, commit } = await setUp(local);
    const deadLetter = { to: dataset(`${driver.url}-dead`) };
    const job = await driver.beginJob({ tasks: 2 });
    const results = [
      await task(job, 0, rowsIn('a', 1, 'x'), { deadLetter }),
      await task(job, 1, rowsIn('a', 'y'), { deadLetter }),
    ];

    expect(await commit(job, results)).toMatchObject({ rows: 1, rejected: 2 });
    expect(await deadLetter.to.read().count()).toBe(2);
  });
});

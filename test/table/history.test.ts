import { mkdirSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { MemoryStorage } from '../../adapters/index.ts';
import { dataset } from '../../src/index.ts';
import { scripted } from '../simulation/script.ts';
import { interceptedStore } from '../support/intercepted-store.ts';
import { everywhere, onDisk } from '../support/protocols.ts';
import { tempFolder } from '../support/temp.ts';

const LAYOUT = { schema: { id: 'int', k: 'string', n: 'int' }, partitionBy: 'k' };
const APPEND = { mode: 'append' };
const BAD = { id: 'bad', k: 'a', n: 0 };

const rowsOf = (k, ...ids) => ids.map((id) => ({ id, k, n: 0 }));
const deadLetter = () => ({ to: dataset(`${tempFolder()}/dead`), maxRows: 10 });
const last = async (data) => (await data.history())[0];
const running = async (data) => (await data.history()).filter(({ outcome }) => outcome === 'running');

async function stage(data, rows, options = {}) {
  const job = await data.beginJob({ tasks: 1, mode: 'append' });
  return { job, task: await data.writeTask(job, 0, rows, options) };
}

describe.each(everywhere)('$name', (table) => {
  test.skipIf(table.skip)('a job is running from its first file until it ends', async () => {
    const data = await table.fresh(LAYOUT);
    const { job, task } = await stage(data, [...rowsOf('a', 1), BAD, ...rowsOf('b', 2)], {
      deadLetter: deadLetter(),
    });
    expect(await data.history()).toMatchObject([
      { job: job.id, outcome: 'running', phase: 'staging', mode: 'append', files: 2 },
    ]);

    await data.commitJob(job, [task]);
    const dropped = await stage(data, rowsOf('a', 3));
    expect((await data.history()).map(({ outcome }) => outcome)).toEqual(['running', 'committed']);

    await data.abortJob(dropped.job);
    expect(await data.history()).toMatchObject([{ job: job.id, outcome: 'committed', rows: 2, rejected: 1 }]);
  });
});

describe.each(['json', 'delta'])('a job of %s that has staged no file', (format) => {
  const ROW = { id: 1, k: 'a', n: 0 };

  test(
    'shows while it runs, and is active only while it takes rows',
    scripted(async ({ world, healthy, jobFiles }) => {
      const data = healthy.dataset({ ...LAYOUT, format, compression: 'none' });
      await data.write([ROW]);
      const writer = data.writer(APPEND);
      const idleSeconds = async () => (world.now - (await last(data)).lastActive) / 1000;

      await writer.write(ROW);
      await world.sleep(100_000);
      expect(await running(data)).toMatchObject([{ phase: 'staging', mode: 'append', files: 0 }]);
      expect(await idleSeconds()).toBeGreaterThan(60);

      await writer.write(Array(20_000).fill(ROW));
      await world.sleep(35_000);
      expect(await idleSeconds()).toBeLessThan(35);

      await writer.commit();
      await world.sleep(100_000);
      expect([await running(data), jobFiles()]).toEqual([[], []]);
    }),
  );

  test(
    'leaves nothing when it is aborted, or once repair has cleared it',
    scripted(async ({ world, store, healthy }) => {
      const data = healthy.dataset({ ...LAYOUT, format, compression: 'none' });
      const [aborted, stuck] = [data.writer(APPEND), data.writer(APPEND)];
      await Promise.all([aborted.write(ROW), stuck.write(ROW), world.sleep(5000)]);
      expect(store.paths()).toHaveLength(2);
      await aborted.abort();
      expect(store.paths()).toHaveLength(1);

      await data.write([ROW]);
      await data.repair({ olderThan: 0 });
      expect(await running(data)).toEqual([]);
      await stuck.abort();
    }),
  );
});

describe.each(onDisk)('$name', (table) => {
  test('each job has its rejected and deleted rows', async () => {
    const data = await table.fresh(LAYOUT);
    async function expectCounts(job, counts) {
      const before = await data.read().count();
      await job();
      const entry = await last(data);
      expect(entry).toMatchObject(counts);
      const added = entry.inserted ?? (['delete', 'compact', 'alter'].includes(entry.mode) ? 0 : entry.rows);
      expect(await table.judge(data.url)).toHaveLength(before + added - entry.deleted);
    }
    const write = (rows, options) => () => data.write(rows, { ...options, deadLetter: deadLetter() });

    await data.write([...rowsOf('a', 1, 2, 3), ...rowsOf('b', 4, 5), ...rowsOf('c', 6, 7)]);
    await expectCounts(write([...rowsOf('c', 8), BAD, BAD], APPEND), { rejected: 2, deleted: 0 });
    await expectCounts(write(rowsOf('a', 1, 2), { replaceWhere: { k: 'a' } }), { rejected: 0, deleted: 3 });
    await expectCounts(write(rowsOf('b', 4), { mode: 'overwritePartitions' }), { deleted: 2 });
    await expectCounts(() => data.compact(), { removed: true, deleted: 0 });
    await expectCounts(() => data.delete({ id: 7 }), { deleted: 1 });
    await expectCounts(
      write([...rowsOf('a', 1, 10, 11), { id: 2, k: 'a', n: -1 }, BAD], {
        mode: 'upsert',
        key: 'id',
        deleteWhen: { n: -1 },
      }),
      { inserted: 2, updated: 1, deleted: 1, rejected: 1 },
    );
    if (!table.hasFeatures)
      await expectCounts(() => data.alter({ types: { n: 'string' } }), { removed: true, deleted: 0 });
    await expectCounts(write(rowsOf('z', 1), { mode: 'overwrite' }), { deleted: 6 });
  });

  test('each kind of job has the rows of its result', async () => {
    const data = await table.fresh(LAYOUT);
    const upsert = { mode: 'upsert', key: 'id', deleteWhen: { n: -1 } };
    const jobs = [
      [4, () => data.write(rowsOf('a', 1, 2, 3, 4))],
      [2, () => data.write([...rowsOf('a', 5, 6), BAD], { ...APPEND, deadLetter: deadLetter() })],
      [6, () => data.compact()],
      [3, () => data.write([...rowsOf('a', 1, 1, 7), BAD], { ...upsert, deadLetter: deadLetter() })],
      [1, () => data.write([{ id: 2, k: 'a', n: -1 }], upsert)],
      [2, () => data.write(rowsOf('a', 3, 8), { mode: 'upsert', key: 'id', existingRows: 'skip' })],
      [undefined, () => data.update({ id: 3 }, { n: 1 })],
      [undefined, () => data.delete({ id: 4 })],
      [1, () => data.write(rowsOf('b', 9), { mode: 'overwritePartitions' })],
      [2, () => data.write(rowsOf('b', 9, 10), { replaceWhere: { k: 'b' } })],
      [1, () => data.write(rowsOf('c', 1), { mode: 'overwrite' })],
      ...(table.hasFeatures ? [] : [[1, () => data.alter({ types: { n: 'string' } })]]),
      [0, () => data.alter({ add: { note: 'string' } })],
    ];
    // What an update or a delete copies depends on the protocol.
    for (const [expected, job] of jobs) {
      const { jobId, rows } = await job();
      expect(await last(data)).toMatchObject({ job: jobId, rows });
      if (expected !== undefined) expect(rows).toBe(expected);
    }
  });

  test("a sink's rejected rows are in its job", async () => {
    const data = await table.fresh(LAYOUT);
    const sink = data.sink({ deadLetter: deadLetter() });
    sink.write([...rowsOf('a', 1), BAD]);
    await new Promise((resolve) => sink.end(resolve));
    expect(await last(data)).toMatchObject({ rows: 1, rejected: 1 });
  });

  test('a dead job shows when it was last active, below later jobs, until repair sweeps it', async () => {
    const data = await table.fresh(LAYOUT);
    const { job } = await stage(data, rowsOf('a', 1));
    const folder = `${data.url}/_lakesink/jobs/${job.id}`;
    const lastActive = new Date('2020-01-02T03:04:05Z');
    for (const name of readdirSync(folder)) utimesSync(`${folder}/${name}`, lastActive, lastActive);
    mkdirSync(`${data.url}/_lakesink/jobs/notes`);
    writeFileSync(`${data.url}/_lakesink/jobs/notes/todo.txt`, 'no job');
    const { jobId } = await data.write(rowsOf('a', 2));

    expect(await data.history()).toMatchObject([{ job: jobId }, { job: job.id, lastActive }]);
    await data.repair({ olderThan: 0 });
    expect(await running(data)).toEqual([]);
  });

  test('the temp files that a committed job left are no running job, even 100 jobs later', async () => {
    const { options } = await table.place();
    const storage = new MemoryStorage();
    const data = dataset('t', { ...options, ...LAYOUT, storage });
    const distributed = await stage(data, rowsOf('a', 1));
    await data.commitJob(distributed.job, [distributed.task]);
    await storage.put(`t/_lakesink/jobs/${distributed.job.id}/_append-late-0.tmp`, new Uint8Array(1));

    // As on S3, a temp file outlives its publication. And the writer never gets to remove it.
    const store = interceptedStore(storage, (effect) => effect());
    async function publish(files) {
      for (const { temp, target } of files) {
        for await (const bytes of storage.read(temp)) await storage.put(target, bytes);
      }
    }
    const remove = (paths) => storage.remove(paths.filter((path) => !path.includes('/jobs/')));
    const untidy = dataset('t', { ...options, storage: { ...store, publish, remove } });
    const { jobId } = await untidy.write(rowsOf('a', 2), APPEND);
    expect(await storage.stat(`t/_lakesink/jobs/${jobId}`)).toBeDefined();
    expect(await running(data)).toEqual([]);

    for (let id = 0; id < 101; id++) await data.write(rowsOf('b', id), APPEND);
    expect(await running(data)).toEqual([]);
  });

  test('history needs only to list and read', async () => {
    const { options } = await table.place();
    const storage = new MemoryStorage();
    const data = dataset('t', { ...options, ...LAYOUT, storage });
    await data.write(rowsOf('a', 1));
    await stage(data, rowsOf('a', 2));

    const { url, list, stat, read } = interceptedStore(storage, (effect) => effect());
    const changes = ['put', 'stage', 'publish', 'discard', 'remove', 'makeFolder', 'removeFolder'];
    const change = vi.fn();
    const readOnly = { uploadBuffer: 0, url, list, stat, read };
    for (const name of changes) readOnly[name] = change;
    expect(await dataset('t', { storage: readOnly }).history()).toHaveLength(2);
    expect(change).not.toHaveBeenCalled();
  });
});

describe('in a Hive folder', () => {
  test('a job that is publishing is shown once', async () => {
    const storage = new MemoryStorage();
    let seen = [];
    async function publish(files) {
      seen = await dataset('t', { storage }).history();
      await storage.publish(files);
    }
    const watched = { ...interceptedStore(storage, (effect) => effect()), publish };
    const { jobId } = await dataset('t', { ...LAYOUT, storage: watched }).write(rowsOf('a', 1, 2));
    expect(seen).toMatchObject([
      { job: jobId, outcome: 'running', phase: 'publishing', rows: 2, lastActive: expect.any(Date) },
    ]);
  });

  test('replaced CSV files are counted only if they are all the files of their jobs', async () => {
    const data = dataset(tempFolder(), { ...LAYOUT, format: 'csv' });
    await data.write([...rowsOf('a', 1, 2), ...rowsOf('b', 3)]);
    await data.write(rowsOf('a', 4, 5, 6), { mode: 'overwritePartitions' });
    expect((await last(data)).deleted).toBeUndefined();
    await data.write(rowsOf('a', 7), { mode: 'overwritePartitions' });
    expect((await last(data)).deleted).toBe(3);
  });

  test('a damaged file is replaced, and its rows stay unknown', async () => {
    const data = dataset(tempFolder(), LAYOUT);
    await data.write([...rowsOf('a', 1), ...rowsOf('b', 2)]);
    writeFileSync(`${data.url}/k=a/${readdirSync(`${data.url}/k=a`)[0]}`, 'damaged');
    await data.write(rowsOf('a', 3), { mode: 'overwritePartitions' });
    expect(await last(data)).toMatchObject({ outcome: 'committed', removed: true });
    expect((await last(data)).deleted).toBeUndefined();
  });
});

describe('in a Delta table', () => {
  test('a restore counts the rows of the files that it removes', async () => {
    const data = dataset(tempFolder(), { ...LAYOUT, format: 'delta' });
    await data.write(rowsOf('a', 1));
    await data.write([...rowsOf('a', 2, 3), ...rowsOf('b', 4)], APPEND);
    await data.restore(0);
    expect(await last(data)).toMatchObject({ operation: 'RESTORE', deleted: 3 });
  });

  test.each([
    ['DELETE', { numDeletedRows: '2' }, { deleted: 2 }],
    ['DELETE', { num_deleted_rows: 2 }, { deleted: 2 }],
    ['DELETE', { num_deleted_rows: 0 }, { deleted: undefined }],
    ['DELETE', null, { deleted: undefined }],
    ['UPDATE', { numUpdatedRows: '2' }, { updated: 2, deleted: 0 }],
    ['MERGE', { num_target_rows_inserted: 4, num_target_rows_deleted: 0 }, { inserted: 4, deleted: 0 }],
    ['CREATE OR REPLACE TABLE AS SELECT', {}, { deleted: 3 }],
  ])("another engine's %s with %j gives %o", async (operation, operationMetrics, counts) => {
    const data = dataset(tempFolder(), { format: 'delta' });
    const { files } = await data.write(rowsOf('a', 1, 2, 3));
    const actions = [
      { commitInfo: { operation, operationMetrics } },
      { remove: { path: files[0].path, dataChange: true } },
    ];
    const commit = `${data.url}/_delta_log/${'1'.padStart(20, '0')}.json`;
    writeFileSync(commit, actions.map((action) => JSON.stringify(action)).join('\n'));
    expect(await last(data)).toMatchObject({ ...counts, rejected: undefined });
    expect(await data.history({ limit: 1 })).toEqual([await last(data)]);
  });
});

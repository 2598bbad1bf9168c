import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { FlowProducer, Queue, QueueEvents } from 'bullmq';
import { Redis } from 'ioredis';
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { jobFlow, jobWorker } from '../../../src/connectors/bullmq.ts';
import { dataset, fs, LakesinkError } from '../../../src/index.ts';
import { gate } from '../../simulation/script.ts';
import { bundle } from '../../support/bundle.ts';
import { leftovers, startScript } from '../../support/connectors.ts';
import { duckdb } from '../../support/duckdb.ts';
import { emulator, isMissing } from '../../support/emulators.ts';
import { startFaultProxy } from '../../support/fault-proxy.ts';
import { freshBehindProxy } from '../../support/proxied.ts';
import { storeNamed } from '../../support/stores.ts';
import { tempFolder } from '../../support/temp.ts';

const layout = { schema: { id: 'long', k: 'string' }, partitionBy: 'k' };

const script = await bundle(new URL('./worker.ts', import.meta.url), { splitting: true });
afterAll(script.remove);

const beginsUpload = ({ method, query }) => method === 'POST' && query.has('uploads');
const isReceipt = ({ method, path }) => method === 'PUT' && path.endsWith('.tmp');

async function setUp(folder) {
  const connection = { url: (await emulator('redis')).REDIS_URL };
  const queueName = randomUUID();
  const target = dataset(folder.url, { ...layout, ...folder.options });
  const producer = new FlowProducer({ connection });
  const queue = new Queue(queueName, { connection });
  const events = new QueueEvents(queueName, { connection, lastEventId: '0-0' });
  onTestFinished(() => Promise.all([producer, queue, events].map((client) => client.close())));

  return {
    target,
    queue,
    events,
    ids: async () => (await target.read().collect()).map(({ id }) => id).sort(),

    async run(tasks, options) {
      const jobOptions = { attempts: 3, backoff: 0 };
      const { job } = await producer.add(await jobFlow(target, { queueName, tasks, jobOptions, ...options }));
      return job.waitUntilFinished(events);
    },

    work(rows, { on = target, ...options } = {}) {
      const worker = jobWorker(on, {
        queueName,
        rows,
        workerOptions: { connection, concurrency: 2, stalledInterval: 500 },
        ...options,
      });
      onTestFinished(() => worker.close());
      return worker;
    },

    /** Does at once what time does to the locks of workers that have died or stalled, so that others take over. */
    async expireLocks() {
      const redis = new Redis(connection.url);
      for (const { id } of await queue.getActive()) await redis.del(`${queue.toKey(id)}:lock`);
      await redis.quit();
    },

    startProcess(env, { hangsInCommit, maxStalledCount = 10 } = {}) {
      const workerOptions = { connection, lockDuration: 600_000, stalledInterval: 100, maxStalledCount };
      const order = JSON.stringify({ url: folder.url, queueName, workerOptions, hangsInCommit });
      return startScript([script.file, order], env, ['ignore', 'inherit', 'inherit', 'ipc']);
    },
  };
}

describe.skipIf(isMissing('redis') || storeNamed('minio').skip)('worker processes on MinIO', () => {
  test('a killed worker, a task run twice and a retried commit give one commit with every row once', async () => {
    const { direct, proxy } = await freshBehindProxy(storeNamed('minio'));
    const { run, startProcess, expireLocks, target } = await setUp(direct);
    const env = { ...direct.env, AWS_ENDPOINT_URL: proxy.origin };
    const tasks = [0, 1, 2, 3].map((index) => ({ first: index * 10_000, count: 10_000 }));
    const finished = run(tasks, {
      maxRecordsPerFile: 2500,
      maxMemory: 100_000,
      jobOptions: { attempts: 5, backoff: 0 },
    });

    const attempts = [];
    async function holdInMidTask() {
      const own = await startFaultProxy(direct.env.AWS_ENDPOINT_URL);
      const worker = startProcess({ ...env, AWS_ENDPOINT_URL: own.origin });
      const [{ index }] = await once(worker, 'message');
      attempts.push(index);

      // An upload that is begun and has no receipt yet is known to nobody, and is left to the bucket's lifecycle rule.
      // So further uploads are held back, and those under way get their receipts.
      await own.until(() => own.requests.some(beginsUpload));
      const begun = own.requests.filter(beginsUpload).length;
      const { promise, release } = gate();
      own.fault = (request) => (beginsUpload(request) ? promise : undefined);
      await own.until(() => own.requests.filter((sent) => isReceipt(sent) && sent.reply).length === begun);

      expect(await leftovers(direct)).toContainEqual(expect.stringMatching(`^upload .*part-0000${index}-`));
      return Object.assign(worker, { release });
    }
    const [killed, stalled] = await Promise.all([holdInMidTask(), holdInMidTask()]);
    const left = await leftovers(direct);
    const receipts = left.filter((name) => name.endsWith('.tmp'));
    expect(left.filter((name) => name.startsWith('upload '))).toHaveLength(receipts.length);
    killed.kill('SIGKILL');
    stalled.kill('SIGSTOP');
    await expireLocks();

    // The journal is out of reach until the commit has failed once.
    let hasCommitFailed = false;
    const beginsCommit = ({ method, path }) => method === 'PUT' && path.includes('_lakesink/journal/');
    proxy.fault = (request) => (!hasCommitFailed && beginsCommit(request) ? 'busy' : undefined);

    for (const worker of [startProcess(env), startProcess(env)]) {
      worker.on('message', ({ index, failed }) => {
        hasCommitFailed ||= failed === 'commit';
        if (index === undefined) return;
        attempts.push(index);
        worker.send('go on');
      });
    }

    expect(await finished).toMatchObject({ status: 'committed', rows: 40_000, warnings: [] });
    expect(await leftovers(direct)).toEqual([]);
    expect(hasCommitFailed).toBe(true);
    expect(attempts.length).toBeGreaterThanOrEqual(tasks.length + 2);

    // The stalled worker wakes after the commit, and finishes a task that another has done.
    stalled.kill('SIGCONT');
    stalled.release();
    stalled.send('go on');
    stalled.send('close');
    await once(stalled, 'exit');

    expect(await leftovers(direct)).toEqual([]);
    expect(await target.history()).toMatchObject([{ outcome: 'committed', rows: 40_000 }]);
    const copy = `${tempFolder()}/copy`;
    await fs.cp(direct.url, copy, { ...direct.options, recursive: true });
    const counts = 'count(*)::int AS rows, count(DISTINCT id)::int AS ids, max(id)::int AS last';
    expect(await duckdb(`SELECT ${counts} FROM '${copy}/**/*.parquet'`)).toEqual([
      { rows: 40_000, ids: 40_000, last: 39_999 },
    ]);
  });

  test('a commit whose worker dies too often leaves no temp files', async () => {
    const { direct: folder, proxy } = await freshBehindProxy(storeNamed('minio'));
    const { run, startProcess, expireLocks } = await setUp(folder);
    const failed = expect(run([{ first: 0, count: 10 }])).rejects.toThrow('stalled');

    const doomed = startProcess(folder.env, { hangsInCommit: true, maxStalledCount: 0 });
    doomed.on('message', ({ commit }) => (commit ? doomed.kill('SIGKILL') : doomed.send('go on')));
    await once(doomed, 'exit');
    expect(await leftovers(folder)).not.toEqual([]);

    await expireLocks();
    startProcess({ ...folder.env, AWS_ENDPOINT_URL: proxy.origin }, { maxStalledCount: 0 });
    await failed;
    await proxy.until(async () => (await leftovers(folder)).length === 0);
  });

  test('a worker that dies while it publishes fails the flow, and the old rows stay', async () => {
    const { direct, proxy } = await freshBehindProxy(storeNamed('minio'));
    const { run, startProcess, expireLocks, work, target, ids } = await setUp(direct);
    await target.write([{ id: 0, k: 'old' }]);
    const failed = expect(run([{ first: 1, count: 10 }], { mode: 'overwrite' })).rejects.toThrow(
      'rolled back',
    );

    const doomed = startProcess({ ...direct.env, AWS_ENDPOINT_URL: proxy.origin });
    doomed.on('message', () => doomed.send('go on'));
    const publishes = ({ method, query }) => method === 'POST' && query.has('uploadId');
    proxy.fault = (request) => (publishes(request) && request.path.includes('k=k1') ? 'hang' : undefined);
    const hasPublishedHalf = () => proxy.requests.some((request) => publishes(request) && request.reply);
    await proxy.until(hasPublishedHalf);
    doomed.kill('SIGKILL');
    await expireLocks();

    work(() => []);
    await failed;
    expect(await ids()).toEqual([0]);
    expect((await fs.ls(direct.url, direct.options)).map(({ name }) => name)).toEqual(['k=old/', '_SUCCESS']);
    // The plan of a job that was rolled back is kept for a second sweep.
    expect(await leftovers(direct)).toEqual([expect.stringMatching(/_plan$/)]);
  });

  test('a task that fails for good stops the flow, which cleans up once running tasks have ended', async () => {
    const folder = await storeNamed('minio').fresh();
    const { run, work, target, ids, queue, events } = await setUp(folder);
    await target.write([{ id: 0, k: 'old' }]);

    const calls = [];
    const commitWaits = new Promise((resolve) => {
      events.once('failed', () => events.once('waiting-children', resolve));
    });
    let whileSlow = [];
    work(async (name) => {
      calls.push(name);
      if (name === 'slow') {
        await commitWaits;
        whileSlow = [await queue.getFailedCount(), await queue.getWaitingCount()];
      }
      return [{ id: name === 'bad' ? 'x' : 1, k: name }];
    });

    const tasks = ['good', 'slow', 'bad', ...Array(20).fill('later')];
    await expect(run(tasks, { mode: 'overwrite' })).rejects.toThrow(
      /Task 2 failed.*'x' does not fit column 'id'/,
    );
    expect(calls.filter((name) => name !== 'later')).toEqual(['good', 'slow', 'bad']);
    expect(whileSlow).toEqual([1, 0]);
    expect(calls.length).toBeLessThan(tasks.length);
    expect(await leftovers(folder)).toEqual([]);
    expect(await ids()).toEqual([0]);
  });
});

describe.skipIf(isMissing('redis'))('a flow', () => {
  const local = () => storeNamed('local').fresh();
  const rowsOf = (id) => [{ id, k: 'a' }];
  const outage = () => new LakesinkError('STORAGE', 'The store is down.', { retryable: true });

  test("retries a source's own error, and sends bad rows to the dead letters", async () => {
    const { run, work, ids, target } = await setUp(await local());
    const rows = vi.fn(rowsOf).mockRejectedValueOnce(new Error('the database is busy'));
    work(rows, { deadLetter: { to: dataset(`${target.url}-dead`) } });

    expect(await run([1, 'x', 3])).toMatchObject({ rows: 2, rejected: 1 });
    expect(await ids()).toEqual([1, 3]);
    expect(rows).toHaveBeenCalledWith(3, { index: 2, signal: expect.any(AbortSignal) });
  });

  test.each(['parquet', 'delta'])('into %s outlasts an upsert, a new column and a vacuum', async (format) => {
    const folder = await local();
    const { run, work, ids, target } = await setUp({ ...folder, options: { ...folder.options, format } });
    await target.write([...rowsOf(1), ...rowsOf(2)]);
    work(async (id) => {
      await target.write([...rowsOf(2), ...rowsOf(3)], { mode: 'upsert', key: 'id' });
      await target.alter({ add: { note: 'string' } });
      await target.maintain({ olderThan: 0, force: true });
      return rowsOf(id);
    });

    expect(await run([4], { mode: 'append', jobOptions: { attempts: 1 } })).toMatchObject({ rows: 1 });
    expect(await ids()).toEqual([1, 2, 3, 4]);
  });

  test.each(['parquet', 'delta'])('into %s fails whole if its files were swept', async (format) => {
    const folder = await local();
    const { run, work, ids, target } = await setUp({ ...folder, options: { ...folder.options, format } });
    await target.write(rowsOf(1));
    const commitJob = target.commitJob.bind(target);
    vi.spyOn(target, 'commitJob').mockImplementationOnce(async (...given) => {
      await target.repair({ olderThan: 0 });
      return commitJob(...given);
    });
    work(rowsOf);

    await expect(run([2, 3], { mode: 'overwrite' })).rejects.toThrow(/none of its rows.*as a new job/i);
    expect(await ids()).toEqual([1]);
  });

  test('whose commit lost its answer is committed once', async () => {
    const { run, work, ids, target } = await setUp(await local());
    const commitJob = target.commitJob.bind(target);
    vi.spyOn(target, 'commitJob').mockImplementationOnce(async (...given) => {
      await commitJob(...given);
      throw new LakesinkError('COMMIT_UNKNOWN', 'No answer came.');
    });
    work(rowsOf);

    const jobOptions = { attempts: 2, backoff: 0, removeOnComplete: { count: 1 } };
    expect(await run([1, 2], { mode: 'append', jobOptions })).toMatchObject({ status: 'committed', rows: 2 });
    expect(await ids()).toEqual([1, 2]);
  });

  test('whose commit runs out of attempts leaves no temp files', async () => {
    const folder = await local();
    const { run, work, target } = await setUp(folder);
    const commitJob = vi.spyOn(target, 'commitJob').mockRejectedValue(outage());
    work(rowsOf);

    await expect(run([1, 2])).rejects.toThrow('The store is down.');
    expect(commitJob).toHaveBeenCalledTimes(3);
    expect(await leftovers(folder)).toEqual([]);
  });

  test('whose tasks all fail leaves no temp files', async () => {
    const folder = await local();
    const { run, work } = await setUp(folder);
    work(() => Promise.reject(new Error('no such table')));

    await expect(run([1, 2, 3])).rejects.toThrow('no such table');
    expect(await leftovers(folder)).toEqual([]);
  });

  test('that was committed before runs no task', async () => {
    const { run, work } = await setUp(await local());
    const rows = vi.fn(rowsOf);
    work(rows);
    const options = { mode: 'append', idempotencyKey: 'night' };

    expect(await run([1], options)).toMatchObject({ status: 'committed' });
    expect(await run([1], options)).toMatchObject({ status: 'skipped' });
    expect(rows).toHaveBeenCalledOnce();
  });

  test('never overwrites another dataset whose worker serves its queue', async () => {
    const { run, work } = await setUp(await local());
    const other = dataset((await local()).url, layout);
    await other.write(rowsOf(0));
    work(rowsOf, { on: other });

    await expect(run([1], { mode: 'overwrite' })).rejects.toThrow('was begun on');
    expect(await other.read().collect()).toEqual(rowsOf(0));
  });
});

test('wrong options are refused before Redis is asked', async () => {
  const target = dataset(`memory://${randomUUID()}/data`, layout);
  await expect(jobFlow(target, { queueName: 'q', tasks: 3 })).rejects.toThrow('one JSON value for each task');
  await expect(jobFlow(target, { queueName: 'q', tasks: [1], attempts: 3 })).rejects.toThrow(
    'Unknown option',
  );
  expect(() => jobWorker(target, { queueName: 'q', rows: () => [] })).toThrow('workerOptions');
});

test.each([{ to: Number.POSITIVE_INFINITY }, new Date(0), { ids: [1n] }, { ids: new Set([1]) }, undefined])(
  'a task that would reach its worker changed is refused: %o',
  async (task) => {
    const sales = dataset('memory://bullmq/tasks', { schema: { id: 'long' } });
    await expect(jobFlow(sales, { queueName: 'sales', tasks: [task] })).rejects.toThrow('one JSON value');
  },
);

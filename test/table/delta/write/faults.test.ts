// Lost replies, stalls and races, each placed by hand on the simulation's store. That store keeps files as text, which
// Parquet does not survive, so the judge is the log: which jobs it names, and whether their files are there.
import { beforeAll, expect, test } from 'vitest';
import { MemoryStorage } from '../../../../adapters/memory/storage.ts';
import { concatenate } from '../../../../src/core/location.ts';
import { dataset } from '../../../../src/index.ts';
import { APPEND, OVERWRITE, request, rows, scripted } from '../../../simulation/script.ts';
import { isData, ROOT } from '../../../simulation/store.ts';
import { DAY, SECOND } from '../../../simulation/world.ts';
import { expectFailure } from '../../../support/rows.ts';

const DELTA = { format: 'delta', schema: { id: 'string', k: 'string' } };
const commit = request('put', '.json');
const isCommit = (path) => /_delta_log\/\d{20}\.json$/.test(path);
const inLog = (version, suffix = 'json') =>
  `${ROOT}/_delta_log/${String(version).padStart(20, '0')}.${suffix}`;
const write = (machine, ids, options = APPEND) => machine.write(ids, options, DELTA);

function loggedFiles(store) {
  const lines = store.paths(isCommit).flatMap((path) => store.files.get(path).trim().split('\n'));
  return lines
    .flatMap((line) => JSON.parse(line).add ?? [])
    .map(({ path }) => `${ROOT}/${path}`)
    .sort();
}

/** The log names this many files, each once, and the store holds exactly those. */
function expectFiles(store, count) {
  expect(loggedFiles(store)).toHaveLength(count);
  expect(store.paths(isData)).toEqual(loggedFiles(store));
}

// Loading a module takes real time, which the simulated clock does not wait for.
beforeAll(async () => {
  const data = dataset('memory://writing-faults', DELTA);
  await data.write(rows('a/1'));
});

test.each([
  ['is repeated by the SDK', { repeat: true }],
  ['takes effect and fails', { fail: 'after' }],
  ['fails and takes effect late', { fail: 'before', landsAfter: 5 }],
  ['fails and takes effect after the retry', { fail: 'before', landsAfter: 5000 }],
])('a commit whose put %s is in once', (_, fate) =>
  scripted(async ({ world, store, machine, healthy }) => {
    await write(healthy, 'a/1');
    const unlucky = machine();
    unlucky.on(commit, fate);
    expect(await write(unlucky, 'a/2')).toMatchObject({ status: 'committed', version: 1 });
    await world.sleep(10 * SECOND);
    expectFiles(store, 2);
  })(),
);

test(
  'a lost reply is recognised although others have committed since',
  scripted(async ({ world, store, machine, healthy }) => {
    await write(healthy, 'a/1');
    const unlucky = machine();
    const sent = unlucky.on(commit, { fail: 'after', after: 5 * SECOND });
    const writing = write(unlucky, 'a/2', { ...APPEND, idempotencyKey: 'x' });
    await sent.then(() => world.sleep(10));
    await write(healthy, 'a/3');
    expect(await writing).toMatchObject({ status: 'committed', version: 1 });
    expectFiles(store, 3);
  }),
);

test(
  'a commit of unknown outcome keeps its files, and one that failed removes them',
  scripted(async ({ world, store, machine, healthy }) => {
    await write(healthy, 'a/1');
    const [cutOff, failing] = [machine(), machine()];
    cutOff.always(commit, { fail: 'before', landsAfter: 60 * SECOND });
    await expectFailure(write(cutOff, 'a/2'), 'COMMIT_UNKNOWN');
    await world.sleep(120 * SECOND);

    failing.on(request('publish', 'k=b'), { fail: 'after' });
    await expectFailure(write(failing, 'a/3 b/4'), 'STORAGE');
    expectFiles(store, 2);
  }),
);

test.each([
  ['an overwrite', OVERWRITE, { code: 'CONFLICT' }],
  ['a job with the same key', { ...APPEND, idempotencyKey: 'x' }, { skipped: 'key' }],
  ['a job with the same offset', { ...APPEND, offsets: { stream: 's', of: () => 1 } }, { duplicates: 1 }],
  ['a first write', {}, { code: 'ALREADY_EXISTS' }],
])('%s that loses its race adds nothing and leaves no file', (_, options, outcome) =>
  scripted(async ({ store, machine, healthy }) => {
    const slow = machine();
    const { reached, release } = slow.hold(commit);
    const writing = write(slow, 'a/1', options);
    await reached;
    await write(healthy, 'a/2', options);
    release();
    expect(await writing.catch((error) => error)).toMatchObject(outcome);
    expectFiles(store, 1);
  })(),
);

test.each([0, 1])('a writer that stalls past a clean-up does not believe in its version %i', (version) =>
  scripted(async ({ world, store, machine, healthy }) => {
    if (version > 0) await write(healthy, 'a/0');
    const stalled = machine();
    const { reached, release } = stalled.hold(commit);
    const writing = write(stalled, 'a/1');
    await reached;
    for (let next = version; next <= 2; next++) await write(healthy, `b/${next}`);
    store.put(inLog(2, 'checkpoint.parquet'), 'never read');
    await world.sleep(31 * DAY);
    for (const old of [0, 1]) store.remove(inLog(old));

    release();
    await expectFailure(writing, 'COMMIT_UNKNOWN', 'cleaned');
    expect(store.paths(isCommit)).toEqual([inLog(2)]);
  })(),
);

test(
  "nor does it if the store's clock gives its commit the time of the checkpoint",
  scripted(
    async ({ store, machine, healthy }) => {
      const stalled = machine();
      const { reached, release } = stalled.hold(commit);
      const writing = write(stalled, 'a/1');
      await reached;
      await write(healthy, 'b/1 b/2', { ...APPEND, maxRecordsPerFile: 1 });
      await healthy.dataset(DELTA).maintain({ olderThan: 0, force: true });
      expect(store.paths(isCommit)[0]).toBe(inLog(1));

      release();
      await expectFailure(writing, 'COMMIT_UNKNOWN', 'cleaned');
      expect(await healthy.dataset(DELTA).read().count()).toBe(2);
    },
    { clockTick: DAY },
  ),
);

test(
  'a writer that stalls while its table is deleted leaves no log with a gap',
  scripted(async ({ store, machine, healthy }) => {
    await write(healthy, 'a/1');
    const stalled = machine();
    const { reached, release } = stalled.hold(commit);
    const writing = write(stalled, 'a/2');
    await reached;
    for (const path of store.paths()) store.remove(path);
    release();
    await expectFailure(writing, 'COMMIT_UNKNOWN', 'deleted');
    expect(store.paths()).toEqual([]);
  }),
);

test(
  'a job older than 6 days cannot commit',
  scripted(async ({ world, store, healthy }) => {
    const data = healthy.dataset(DELTA);
    const job = await data.beginJob({ tasks: 1 });
    const result = await data.writeTask(job, 0, rows('a/1'));
    await world.sleep(6 * DAY);
    await expectFailure(data.commitJob(job, [result]), 'CONFLICT', '6 days');
    expect(store.paths()).toEqual([]);
  }),
);

test(
  'abortJob beside a commit deletes no file that it names',
  scripted(async ({ store, machine, healthy }) => {
    const data = healthy.dataset(DELTA);
    const job = await data.beginJob({ tasks: 1 });
    const result = await data.writeTask(job, 0, rows('a/1'));
    const slow = machine();
    const { reached, release } = slow.hold(commit);
    const committing = slow.dataset(DELTA).commitJob(job, [result]);
    await reached;
    await data.abortJob(job);
    release();
    await committing;
    expectFiles(store, 1);
  }),
);

test(
  'two calls of commitJob with different attempts commit one, and neither replaces its file',
  scripted(async ({ store, machine, healthy }) => {
    const data = healthy.dataset(DELTA);
    const job = await data.beginJob({ ...APPEND, tasks: 1 });
    const attempts = [await data.writeTask(job, 0, rows('a/1')), await data.writeTask(job, 0, rows('a/1'))];
    const results = await Promise.all(
      attempts.map((attempt) => machine().dataset(DELTA).commitJob(job, [attempt])),
    );
    expect(results).toMatchObject([{ version: 0 }, { version: 0 }]);
    expect([loggedFiles(store).length, store.paths(isData).length]).toEqual([1, 2]);
  }),
);

test(
  'a store that ignores put-if-absent is refused, also on a table that exists',
  scripted(async ({ store, machine, healthy }) => {
    await write(healthy, 'a/1');
    const careless = machine();
    const put = careless.put.bind(careless);
    careless.put = (path, bytes) => put(path, bytes, {});
    await expectFailure(write(careless, 'a/2'), 'UNSUPPORTED', 'conditional writes');
    expectFiles(store, 1);
  }),
);

test(
  '32 appenders at 20 ms a request make 15 commits a simulated second, and none waits 10 s',
  scripted(async ({ world, store, machine, healthy }) => {
    await write(healthy, 'a/0');
    // A checkpoint is Parquet too.
    store.put(
      inLog(0),
      store.files.get(inLog(0)).replace('"configuration":{', '$&"delta.checkpointInterval":"10000"'),
    );
    const start = world.now;
    const waits = [];
    async function append() {
      const appender = machine({ latency: 10 });
      const data = appender.dataset(DELTA);
      while (world.now - start < 4 * SECOND) {
        const before = world.now;
        await data.write(rows('a/1'), APPEND);
        waits.push(world.now - before);
      }
    }
    await Promise.all(Array.from({ length: 32 }, append));

    expect((waits.length * SECOND) / (world.now - start)).toBeGreaterThan(15);
    expect(Math.max(...waits)).toBeLessThan(10 * SECOND);
    expectFiles(store, waits.length + 1);
  }),
);

test.each([
  ['removes one of its files', (add) => [{ remove: { path: add.path, dataChange: true } }]],
  [
    'deletes rows from one of its files',
    (add) => [
      { remove: { path: add.path, dataChange: true } },
      {
        add: {
          ...add,
          deletionVector: {
            storageType: 'u',
            pathOrInlineDv: '0'.repeat(20),
            offset: 1,
            sizeInBytes: 34,
            cardinality: 1,
          },
        },
      },
    ],
  ],
])('a compaction commits nothing if another engine %s meanwhile', async (_, actions) => {
  const storage = new MemoryStorage('rival');
  const data = dataset(ROOT, { format: 'delta', storage });
  for (const id of [1, 2]) await data.write([{ id }], APPEND);
  const { add } = JSON.parse(
    (await concatenate(storage.read(inLog(1)))).toString().trim().split('\n').at(-1),
  );

  const publish = storage.publish.bind(storage);
  storage.publish = async (files) => {
    await storage.put(
      inLog(2),
      Buffer.from(
        actions(add)
          .map((action) => JSON.stringify(action))
          .join('\n'),
      ),
    );
    await publish(files);
  };
  expect(await data.compact()).toMatchObject({
    status: 'skipped',
    warnings: [expect.stringContaining(add.path)],
  });
  expect(await data.version()).toBe(2);
});

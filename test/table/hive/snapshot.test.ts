import { expect, test } from 'vitest';
import { MemoryStorage } from '../../../adapters/index.ts';
import { dataset, LakesinkError } from '../../../src/index.ts';
import { idsOf } from '../../simulation/oracle.ts';
import { APPEND, following, OVERWRITE, record, request, rows, scripted } from '../../simulation/script.ts';
import { isData } from '../../simulation/store.ts';
import { SECOND } from '../../simulation/world.ts';

/** A filter makes the reader list one partition at a time. */
const A_AND_B = { where: { k: ['a', 'b'] } };
const listing = (k) => request('list', `lake/k=${k}`);

test.each([
  ['before its commit point', record('committed'), 'a/1'],
  ['after its commit point', request('remove', 'k=a'), 'b/2'],
])('beside an overwrite that died %s, a reader sees one version and writes nothing', (_, death, version) =>
  scripted(async ({ machine, healthy, killedWrite, folder }) => {
    await healthy.write('a/1');
    await killedWrite(death, 'b/2', OVERWRITE);

    const reader = machine();
    expect([folder(), await reader.ids()]).toEqual(['a/1 b/2', version]);
    expect(reader.requests.filter(({ method }) => !['list', 'read', 'stat'].includes(method))).toEqual([]);
  })(),
);

test(
  'a job that commits during the listing is hidden whole',
  scripted(async ({ machine, healthy }) => {
    await healthy.write('a/1 b/2');
    const reader = machine();
    const { reached, release } = reader.hold(listing('b'));
    const reading = reader.ids(A_AND_B);
    await reached;
    await healthy.write('a/3 b/4');
    release();
    expect(await reading).toBe('a/1 b/2');
  }),
);

test(
  'an overwrite during the listing makes it start again',
  scripted(async ({ machine, healthy }) => {
    await healthy.write('a/1 b/2');
    const reader = machine();
    const { reached, release } = reader.hold(listing('b'));
    const reading = reader.ids(A_AND_B);
    await reached;
    await healthy.write('b/3', { mode: 'overwritePartitions' });
    release();
    expect(await reading).toBe('a/1 b/3');
  }),
);

test(
  'a plan that has gone makes it start again',
  scripted(async ({ machine, healthy, killedWrite }) => {
    await healthy.write('a/1');
    await killedWrite(request('remove', 'k=a'), 'b/2', OVERWRITE);
    const reader = machine();
    const { reached, release } = reader.hold(request('read', '_plan'));
    const reading = reader.ids();
    await reached;
    await healthy.write('c/3');
    release();
    expect(await reading).toBe('b/2 c/3');
  }),
);

test(
  'endless overwrites end in DATASET_CHANGED',
  scripted(async ({ machine, healthy }) => {
    await healthy.write('a/0');
    const reader = machine();
    reader.always(({ method, path }) => method === 'list' && isData(path), { after: 500 });
    let isReading = true;
    const reading = reader.ids().catch((error) => error);
    reading.then(() => {
      isReading = false;
    });

    while (isReading) await machine({ latency: 5 }).write('a/1', OVERWRITE);
    expect(await reading).toMatchObject({ code: 'DATASET_CHANGED', retryable: true });
  }),
);

test(
  'appenders cannot outrun a long listing',
  scripted(async ({ machine, healthy, appendMany }) => {
    await healthy.write('a/1 b/2');
    const reader = machine();
    const { reached, release } = reader.hold(listing('b'));
    const reading = reader.ids(A_AND_B);
    await reached;
    await healthy.write('a/3 b/4');
    await appendMany(110);
    release();
    expect(await reading).toBe('a/1 b/2');
  }),
);

test(
  'a reader that was outrun all the same starts again',
  scripted(async ({ machine, healthy, appendMany, world }) => {
    await healthy.write('a/1 b/2');
    const reader = machine();
    const holds = [
      reader.hold(listing('b')),
      reader.hold(following(listing('a'), request('list', 'journal'))),
    ];
    const reading = reader.ids(A_AND_B);
    await world.sleep(5 * SECOND);
    await healthy.write('a/3 b/4');
    await appendMany(101);
    for (const { release } of holds) release();
    expect(await reading).toBe('a/1 a/3 b/2 b/4');
  }),
);

test(
  'a dataset that is deleted and made again during the listing makes it start again',
  scripted(async ({ machine, healthy, store }) => {
    await healthy.write('a/1 b/2');
    const reader = machine();
    const { reached, release } = reader.hold(listing('b'));
    const reading = reader.ids(A_AND_B);
    await reached;
    for (const path of store.paths()) store.remove(path);
    await healthy.write('a/3 b/4');
    release();
    expect(await reading).toBe('a/3 b/4');
  }),
);

test(
  'a file that is gone when it is opened is DATASET_CHANGED',
  scripted(async ({ machine, healthy }) => {
    await healthy.write('a/1 b/2');
    const reader = machine();
    const { reached, release } = reader.hold(request('read', 'k=b'));
    const reading = reader.ids();
    await reached;
    await healthy.write('c/3', OVERWRITE);
    release();
    await expect(reading).rejects.toMatchObject({ code: 'DATASET_CHANGED' });
  }),
);

test(
  'what other tools add and delete counts',
  scripted(async ({ healthy, store }) => {
    await healthy.write('a/1 b/2');
    store.remove(store.paths(isData)[0]);
    store.put('lake/k=c/data_0.json', '{"id":"3"}\n');
    expect(await healthy.ids()).toBe('b/2 c/3');
  }),
);

const idsIn = async (reader, path) => {
  const rows = await reader.dataset({ partitionBy: undefined }, path).read().collect();
  return rows.map(({ id }) => id);
};

test(
  'a reader of one partition folder finds the journal above it',
  scripted(async ({ healthy, killedWrite }) => {
    await healthy.write('a/1');
    await killedWrite(record('committed'), 'a/2');
    expect(await idsIn(healthy, 'lake/k=a')).toEqual(['1']);
  }),
);

test(
  'a reader of one partition folder finds a journal that began during its listing',
  scripted(async ({ machine, store, killedWrite }) => {
    store.put('lake/k=a/data_0.json', '{"id":"1"}\n');
    const reader = machine();
    const { reached, release } = reader.hold(({ method, path }) => method === 'list' && path === 'lake/k=a');
    const reading = idsIn(reader, 'lake/k=a');
    await reached;
    await killedWrite(record('committed'), 'a/2', APPEND);
    release();
    expect(await reading).toEqual(['1']);
  }),
);

test(
  'a first write that was killed leaves no dataset, and does not block its rerun',
  scripted(async ({ healthy, killedWrite, folder }) => {
    await killedWrite(record('committed'), 'a/1', {});
    await expect(healthy.ids()).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await healthy.write('a/1', {});
    expect(folder()).toBe('a/1');
  }),
);

test.each([
  ['before its commit point', record('committed'), 'a/1 a/3'],
  ['after its commit point', request('remove', 'k=a'), 'a/3 b/2'],
])('a reader of several datasets sees one version of each, if an overwrite died %s', (_, death, version) =>
  scripted(async ({ machine, healthy, world }) => {
    await healthy.dataset({}, 'all/year=1').write(rows('a/1'));
    await healthy.dataset({}, 'all/year=2').write(rows('a/3'));
    const victim = machine();
    victim.on(death, { die: 'before' });
    victim
      .dataset({}, 'all/year=1')
      .write(rows('b/2'), OVERWRITE)
      .catch(() => {});
    await victim.death;
    await world.sleep(10);

    const all = healthy.dataset({ partitionBy: undefined, schema: { id: 'string' } }, 'all');
    expect(idsOf(await all.read().collect())).toBe(version);
    expect(idsOf(await all.read({ where: { year: [1, 2], k: ['a', 'b'] } }).collect())).toBe(version);
  })(),
);

test('a partition folder whose journal may not be listed is refused, unless it is read as plain files', async () => {
  const storage = new MemoryStorage();
  await dataset('lake', { storage, partitionBy: 'k' }).write(rows('a/1 b/2'));
  await storage.put('theirs/k=a/part-0.csv', Buffer.from('id\n3\n'));
  const list = storage.list.bind(storage);
  storage.list = async function* (path, options) {
    if (!path.includes('/k=a')) throw new LakesinkError('ACCESS_DENIED', 'No.');
    yield* list(path, options);
  };

  await expect(dataset('lake/k=a', { storage }).read().count()).rejects.toMatchObject({
    code: 'ACCESS_DENIED',
    message: expect.stringMatching(/lake\/_lakesink\/journal cannot be listed.*set files/),
  });
  expect(await dataset('lake/k=a', { storage, files: '**' }).read().collect()).toEqual([{ id: '1' }]);
  expect(await dataset('theirs/k=a', { storage }).read().collect()).toEqual([{ id: 3 }]);
});

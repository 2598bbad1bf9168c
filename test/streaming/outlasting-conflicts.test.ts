import { rmSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { LocalStorage, MemoryStorage } from '../../adapters/index.ts';
import { dataset, LakesinkError } from '../../src/index.ts';
import { interceptedStore } from '../support/intercepted-store.ts';
import { onDisk } from '../support/protocols.ts';
import { expectFailure } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

const APPEND = { mode: 'append' };
const UPSERT = { mode: 'upsert', key: 'id', missingColumns: 'keep' };
const offsets = { stream: (row) => `part/${row.id % 2}`, of: (row) => row.id };
const withIds = (...ids) => ids.map((id) => ({ id, qty: id }));
const byId = (rows) => rows.toSorted((a, b) => Number(a.id) - Number(b.id));
const idsIn = (rows) => byId(rows).map(({ id }) => Number(id));

/** Has `rival` act after the sink's job has taken these rows, and before it commits. Gives the job's result. */
async function overtaken(table, options, rows, rival) {
  const sink = table.sink(options);
  const results = [];
  sink.on('commit', (result) => results.push(result));
  await promisify(sink.write).call(sink, rows);
  await rival(dataset(table.url));
  await sink.flush();
  await promisify(sink.end).call(sink);
  expect(results).toHaveLength(1);
  return results[0];
}

describe.each(onDisk)('in $name', (place) => {
  async function filled(options = {}) {
    const table = await place.fresh(options);
    await table.write([{ id: 0, qty: 0, old: 'x' }]);
    return dataset(table.url);
  }

  describe.each([APPEND, UPSERT])('a sink in the mode $mode', (mode) => {
    test.each([
      ['a new column', (table) => table.alter({ add: { note: 'string' } })],
      ['a dropped column that its rows lack', (table) => place.alter(table, { drop: ['old'] })],
      ['a renamed column that its rows lack', (table) => place.alter(table, { rename: { old: 'older' } })],
      ['a wider type', (table) => place.alter(table, { types: { qty: 'double' } })],
      ['an overwrite', (table) => table.write([{ id: 0, qty: 0, note: 'n' }], { mode: 'overwrite' })],
    ])('outlasts %s', async (_, rival) => {
      const table = await filled();
      expect(await overtaken(table, { ...mode, offsets }, withIds(1, 2, 3), rival)).toMatchObject({
        rows: 3,
      });

      const rows = byId(await place.judge(table.url));
      expect(rows.map(({ id, qty }) => [Number(id), Number(qty)])).toEqual(
        [0, 1, 2, 3].map((id) => [id, id]),
      );
      expect(await table.offsets()).toEqual({ 'part/0': 2, 'part/1': 3 });
    });

    test('takes a column that was added while its job was open, and still rejects any other', async () => {
      const table = await filled();
      const to = dataset(`${tempFolder()}/rejected`);
      const sink = table.sink({ ...mode, deadLetter: { to } });
      await promisify(sink.write).call(sink, withIds(1));
      await promisify(sink.write).call(sink, { id: 2, other: 'x' });
      await table.alter({ add: { note: 'string' } });
      await promisify(sink.end).call(sink, { id: 3, note: 'new' });

      expect(byId(await place.judge(table.url)).map(({ note }) => note)).toEqual([null, null, 'new']);
      expect(await to.read({ columns: ['column'] }).collect()).toEqual([{ column: 'other' }]);
    });

    test('outlasts an erasure', async () => {
      const table = await filled();
      await overtaken(table, mode, withIds(1), async (rival) => {
        await rival.delete({ id: 0 });
        await rival.maintain({ olderThan: 0, force: true });
      });
      expect(idsIn(await table.read().collect())).toEqual([1]);
    });

    test('outlasts a rival that adds the same column with a wider type', async () => {
      const table = await filled();
      await overtaken(table, { ...mode, mergeSchema: true }, [{ id: 1, price: 2 }], (rival) =>
        rival.write([{ id: 2, price: 0.5 }], { ...APPEND, mergeSchema: true }),
      );
      expect(byId(await place.judge(table.url)).map(({ price }) => price)).toEqual([null, 2, 0.5]);
    });

    test('outlasts a rival that creates the table', async () => {
      const table = await place.fresh();
      const { options } = await place.place();
      await overtaken(table, mode, withIds(1), () =>
        dataset(table.url, options).write([{ id: 2, qty: 0.5 }]),
      );
      expect(byId(await place.judge(table.url)).map(({ qty }) => qty)).toEqual([1, 0.5]);
    });

    test('drops the rows that a rival has written to its streams, and rejects each bad row once', async () => {
      const table = await filled();
      const to = dataset(`${tempFolder()}/rejected`);
      await table.write(withIds(1), { ...APPEND, offsets });
      const rows = [...withIds(1, 2, 3, 4, 5), { id: 7, qty: 'many' }];

      const result = await overtaken(table, { ...mode, offsets, deadLetter: { to } }, rows, (rival) =>
        rival.write(withIds(2, 3), { ...APPEND, offsets }),
      );
      expect(result).toMatchObject({ rows: 2, duplicates: 3, rejected: 1 });
      expect(result.offsets).toEqual({ 'part/0': 4, 'part/1': 7 });
      expect(idsIn(await place.judge(table.url))).toEqual([0, 1, 2, 3, 4, 5]);
      expect(await to.read({ columns: ['position'] }).collect()).toEqual([{ position: 6 }]);
      expect((await table.history())[0]).toMatchObject({ rejected: 1 });
    });

    test('commits nothing if a rival has written all of its rows', async () => {
      const table = await filled();
      const result = await overtaken(table, { ...mode, offsets }, withIds(1, 2), (rival) =>
        rival.write(withIds(1, 2, 4), { ...APPEND, offsets }),
      );
      expect(result).toMatchObject({
        status: 'skipped',
        duplicates: 2,
        offsets: { 'part/0': 4, 'part/1': 1 },
      });
      expect(idsIn(await place.judge(table.url))).toEqual([0, 1, 2, 4]);
    });

    test('fails if its rows no longer fit the table', async () => {
      const table = await filled();
      const renaming = overtaken(table, mode, withIds(1), (rival) =>
        place.alter(rival, { rename: { qty: 'count' } }),
      );
      await expectFailure(renaming, 'SCHEMA_MISMATCH', "'qty'");
      expect(idsIn(await place.judge(table.url))).toEqual([0]);
    });
  });

  test('an upserting sink keeps its deletions and partial rows for the next job', async () => {
    const table = await filled();
    await table.write(withIds(1), APPEND);
    const rows = [{ id: 0, qty: 7 }, { id: 1, op: 'd' }, { op: 'c' }];
    const to = dataset(`${tempFolder()}/rejected`);
    await overtaken(table, { ...UPSERT, deleteWhen: { op: 'd' }, deadLetter: { to } }, rows, (rival) =>
      place.alter(rival, { types: { qty: 'double' } }),
    );
    expect(await table.read().collect()).toEqual([{ id: 0, qty: 7, old: 'x' }]);
    expect(await to.read({ columns: ['position'] }).collect()).toEqual([{ position: 3 }]);
  });

  test('a job that has spilled outlasts the loss of its temp files', async () => {
    const table = await filled();
    const rows = Array.from({ length: 20_000 }, (_, id) => ({ id: id + 1, old: `row ${id}` }));
    const options = { offsets, maxMemory: 1024 * 1024, maxRecordsPerFile: 5000 };
    let swept = false;
    function onProgress({ phase }) {
      if (phase !== 'committing' || swept) return;
      rmSync(`${table.url}/_lakesink/jobs`, { recursive: true });
      swept = true;
    }

    await overtaken(table, { ...options, onProgress }, rows, () => {});
    expect(swept).toBe(true);
    const stored = byId(await place.judge(table.url)).slice(1);
    expect(stored.map(({ id, old }) => ({ id: Number(id), old }))).toEqual(rows);
  });

  test.each([1_000_000, 15_000])(
    'a job outlasts a forced sweep while it has a file open, of %s rows',
    async (maxRecordsPerFile) => {
      const table = await filled();
      const rows = Array.from({ length: 20_000 }, (_, id) => ({ id: id + 1, old: crypto.randomUUID() }));
      const sink = table.sink({ maxMemory: 1024 * 1024, maxRecordsPerFile });
      await promisify(sink.write).call(sink, rows.slice(0, 10_000));
      const { sweptJobs } = await table.maintain({ olderThan: 0, force: true });
      expect(sweptJobs).toHaveLength(1);

      sink.write(rows.slice(10_000));
      await sink.flush();
      sink.destroy();
      expect(idsIn(await place.judge(table.url)).slice(1)).toEqual(idsIn(rows));
    },
  );

  test('eight upserting sinks share one partition', async () => {
    const table = await filled();
    const sinks = Array.from({ length: 8 }, async (_, writer) => {
      // A store of its own keeps each out of this process's queue, as if it ran elsewhere.
      const storage = interceptedStore(new LocalStorage(dirname(table.url)), (effect) => effect());
      const options = { ...UPSERT, latestBy: 'qty', commitEvery: { rows: 2 } };
      const rows = [1, 2].flatMap((round) => [
        { id: 0, qty: 10 * round + writer },
        { id: 10 * round + writer, qty: 1 },
      ]);
      await pipeline(rows, dataset(basename(table.url), { storage }).sink(options));
    });
    await Promise.all(sinks);

    const stored = byId(await place.judge(table.url));
    expect(stored.map(({ qty }) => Number(qty))).toEqual([27, ...Array(16).fill(1)]);
  });

  test('the dead letters of a sink outlast a change to their own dataset', async () => {
    const table = await filled();
    const to = dataset(`${tempFolder()}/rejected`);
    await table.write([{ id: 'first' }], { ...APPEND, deadLetter: { to } });
    await to.alter({ add: { seen: 'boolean' } });

    const sink = table.sink({ deadLetter: { to } });
    await promisify(sink.write).call(sink, Array(5000).fill({ id: 'bad' }));
    await to.alter({ drop: ['seen'] });
    await promisify(sink.end).call(sink);
    expect(await to.read().count()).toBe(5001);
  });

  test('a sink that is never idle sees a column that was added', async () => {
    const table = await filled();
    const sink = table.sink({ commitEvery: { rows: 1 } });
    await promisify(sink.write).call(sink, withIds(1, 2));
    await table.alter({ add: { note: 'string' } });
    await promisify(sink.end).call(sink, [...withIds(3, 4), { id: 5, note: 'new' }]);
    expect(idsIn(await table.read({ where: { note: 'new' } }).collect())).toEqual([5]);
  });
});

test.each([APPEND, UPSERT])('a sink in the mode $mode outlasts convertToDelta', async (mode) => {
  const table = dataset(`${tempFolder()}/data`);
  await table.write(withIds(0));
  await overtaken(table, { ...mode, offsets }, withIds(1, 2), (rival) => rival.convertToDelta());
  expect(idsIn(await table.read().collect())).toEqual([0, 1, 2]);
  expect((await table.history())[0]).toMatchObject({ engine: 'lakesink', mode: mode.mode });
});

test('a sink outlasts a rival that gives a CSV column another place', async () => {
  const table = dataset(`${tempFolder()}/data`, { format: 'csv' });
  await table.write([{ id: 0 }]);
  await overtaken(table, { mergeSchema: true }, [{ id: 1, b: 'b' }], (rival) =>
    rival.write([{ id: 2, a: 'a' }], { ...APPEND, mergeSchema: true }),
  );
  expect(byId(await table.read().collect()).slice(1)).toEqual([
    { id: 1, a: null, b: 'b' },
    { id: 2, a: 'a', b: null },
  ]);
});

test('a sink does not go on past a restore that came during its job', async () => {
  const table = dataset(`${tempFolder()}/data`, { format: 'delta' });
  for (const id of [2, 4]) await table.write(withIds(id), { ...APPEND, offsets });
  await expectFailure(
    overtaken(table, { offsets }, withIds(6), (rival) => rival.restore(0)),
    'CONFLICT',
    'gone back',
  );
});

describe('on a store with faults', () => {
  test('a sink outlasts a takeover of its stalled commit', async () => {
    const storage = new MemoryStorage();
    const rival = dataset('data', { storage: interceptedStore(storage, (effect) => effect()) });
    const table = dataset('data', { storage, takeoverAfter: 1 });
    await table.write(withIds(0));

    const publish = storage.publish.bind(storage);
    storage.publish = async (files) => {
      storage.publish = publish;
      await rival.write(withIds(2), APPEND);
      return publish(files);
    };
    const sink = table.sink();
    await promisify(sink.end).call(sink, withIds(1));
    expect(idsIn(await table.read().collect())).toEqual([0, 1, 2]);
    expect((await table.history()).map(({ outcome }) => outcome)).toContain('aborted');
  });

  test('a sink begins its job again', async () => {
    let requests = 0;
    const storage = interceptedStore(new MemoryStorage(), async (effect) => {
      if (++requests <= 3) throw new LakesinkError('DATASET_CHANGED', 'It changed.', { retryable: true });
      return effect();
    });
    const table = dataset('data', { storage });
    const sink = table.sink();
    await promisify(sink.end).call(sink, withIds(1));
    expect(await table.read().collect()).toEqual(withIds(1));
  });

  test('a sink that keeps trying ends with its signal', async () => {
    const aborter = new AbortController();
    let requests = 0;
    const storage = interceptedStore(new MemoryStorage(), async () => {
      if (++requests === 5) aborter.abort(new Error('Stop.'));
      throw new LakesinkError('CONFLICT', 'It is busy.', { retryable: true });
    });
    const sink = dataset('data', { storage }).sink({ signal: aborter.signal });
    sink.write(withIds(1));
    await expect(sink.flush()).rejects.toThrow('Stop.');
  });
});

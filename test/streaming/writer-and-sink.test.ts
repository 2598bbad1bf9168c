import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { finished, pipeline } from 'node:stream/promises';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { MemoryStorage } from '../../adapters/index.ts';
import { createDataFrame, dataset, LakesinkError } from '../../src/index.ts';
import { expectFailure, generate, idsOf } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

const fresh = (options = {}) => dataset(`memory://streams/${crypto.randomUUID()}`, options);
const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);
const events = (first, last) => range(first, last).map((id) => ({ id }));
const offsets = { stream: 'hub/0', of: (row) => row.id };
const exactlyOnce = { mode: 'append', offsets };

/** A store whose next commit waits in its publish step until `release`, which may also fail it. */
function pausing() {
  const storage = new MemoryStorage();
  const publish = storage.publish.bind(storage);
  const gate = { storage };
  const released = new Promise((resolve, reject) => {
    gate.release = (error) => (error ? reject(error) : resolve());
  });
  gate.reached = new Promise((resolve) => {
    storage.publish = (files) => {
      storage.publish = publish;
      resolve();
      return released.then(() => publish(files));
    };
  });
  return gate;
}

describe('writer', () => {
  test('takes rows, arrays and iterables, and shows nothing before the commit', async () => {
    const data = fresh();
    const writer = data.writer();
    await writer.write({ id: 1 });
    await writer.write(events(2, 3));
    await writer.write(Readable.from(events(4, 5)));
    await expectFailure(data.read().count(), 'NOT_FOUND');

    expect(await writer.commit()).toMatchObject({ status: 'committed', rows: 5 });
    expect(await idsOf(data)).toEqual(range(1, 5));
    await expectFailure(writer.write({ id: 6 }), 'INVALID_OPTION', 'committed');
  });

  test('aborts on disposal, leaving nothing', async () => {
    const url = join(tempFolder(), 'data');
    const writer = dataset(url).writer({ maxMemory: 10_000, maxRecordsPerFile: 5000 });
    await writer.write(events(1, 15_000));
    await vi.waitFor(() => expect(existsSync(url)).toBe(true), { timeout: 30_000 });
    await writer[Symbol.asyncDispose]();

    expect(existsSync(url)).toBe(false);
    await expectFailure(writer.commit(), 'INVALID_OPTION', 'aborted');
  });

  test('cannot commit after a failed write', async () => {
    const writer = fresh({ schema: { id: 'int' } }).writer();
    await expectFailure(writer.write([...events(1, 10_000), { id: 'x' }]), 'SCHEMA_MISMATCH', 'row 10001');
    await expectFailure(writer.commit(), 'SCHEMA_MISMATCH');
  });

  test('commits the whole of a source that it is still reading, or none if that fails', async () => {
    const failure = new Error('connection reset');
    async function* slowly(error = undefined) {
      for (const id of range(1, 3)) yield setImmediate({ id });
      if (error) throw error;
    }
    const outcomesOf = (source) => {
      const writer = fresh().writer();
      return Promise.allSettled([writer.write(source), writer.commit()]);
    };

    expect(await outcomesOf(slowly())).toMatchObject([{ status: 'fulfilled' }, { value: { rows: 3 } }]);
    expect(await outcomesOf(slowly(failure))).toMatchObject([{ reason: failure }, { reason: failure }]);
  });

  test('lets go of a silent source when it is aborted', async () => {
    const writer = fresh().writer();
    const silent = new Readable({ objectMode: true, read: () => void writer.abort() });
    await expect(writer.write(silent)).rejects.toMatchObject({ name: 'AbortError' });
    expect(silent.destroyed).toBe(true);
  });

  test('refuses a source that was used before', async () => {
    const rows = events(1, 2).values();
    const writer = fresh().writer();
    await writer.write(rows);
    await expectFailure(writer.write(rows), 'INVALID_OPTION', 'used before');
    await writer.abort();
  });

  test('drops its rows if the job is skipped', async () => {
    const data = fresh();
    await data.write(events(1, 1));
    const writer = data.writer({ mode: 'ignore' });
    await writer.write(events(2, 3));
    expect(await writer.commit()).toMatchObject({ status: 'skipped' });
  });
});

describe('offsets', () => {
  test('give each row once, whatever the batches, also after compaction and an overwrite', async () => {
    const data = fresh();
    await data.write(events(1, 3), exactlyOnce);
    expect(await data.write(events(2, 5), exactlyOnce)).toMatchObject({ rows: 2, duplicates: 2 });
    await data.compact();
    await data.write(data.read(), { mode: 'overwrite' });
    expect(await data.write(createDataFrame(events(1, 5)), exactlyOnce)).toMatchObject({
      rows: 0,
      duplicates: 5,
    });

    expect(await idsOf(data)).toEqual(range(1, 5));
    expect(await data.offsets()).toEqual({ 'hub/0': 5 });
  });

  test('may repeat within a job and pass 2^53, but not fall or be inexact', async () => {
    const data = fresh();
    await data.write([{ id: 2n ** 60n }, { id: 2n ** 60n }], exactlyOnce);
    expect(await data.offsets()).toEqual({ 'hub/0': 2n ** 60n });

    await expectFailure(fresh().write([{ id: 2 }, { id: 1 }], exactlyOnce), 'INVALID_DATA', 'row 2', 'falls');
    await expectFailure(fresh().write([{ id: 2 ** 60 }], exactlyOnce), 'INVALID_DATA', 'bigint');
    await expectFailure(fresh().write([], { offsets }), 'INVALID_OPTION', 'append');
  });

  test('commit in call order, and a failure fails the jobs behind it', async () => {
    const data = fresh({ schema: { id: 'long', n: 'int' } });
    const jobs = [events(1, 2), events(3, 4), [{ id: 5, n: 'x' }], events(6, 7)].map((rows) =>
      data.write(rows, exactlyOnce),
    );
    const outcomes = await Promise.allSettled(jobs);

    expect(outcomes.map(({ reason }) => reason?.code)).toEqual([
      undefined,
      undefined,
      'SCHEMA_MISMATCH',
      'CONFLICT',
    ]);
    await data.write(events(5, 7), exactlyOnce);
    expect(await idsOf(data)).toEqual(range(1, 7));
  });

  test('are not overtaken when a job between them is cancelled', async () => {
    const { storage, reached, release } = pausing();
    const data = dataset('data', { storage });
    const running = [data.write(events(1, 1), exactlyOnce), data.write(events(2, 2), exactlyOnce)];
    await reached;
    const signal = AbortSignal.abort();
    await expect(data.write(events(3, 3), { ...exactlyOnce, signal })).rejects.toBe(signal.reason);

    const behind = data.write(events(4, 4), exactlyOnce);
    release();
    await expectFailure(behind, 'CONFLICT', 'earlier write');
    await Promise.all(running);
    expect(await idsOf(data)).toEqual([1, 2]);
  });

  test('that a rival moved are applied again to an array, and fail a stream', async () => {
    const storage = new MemoryStorage();
    const stage = storage.stage.bind(storage);
    // To this process a proxy is another store, as a rival's would be.
    const rival = dataset('data', {
      storage: new Proxy(storage, {
        get: (target, name) => (name === 'stage' ? stage : (target[name]?.bind?.(target) ?? target[name])),
      }),
    });
    const data = dataset('data', { storage });

    function overtakenBy(rows) {
      storage.stage = (temp, target) => {
        storage.stage = stage;
        const file = stage(temp, target);
        return {
          write: (chunk) => file.write(chunk),
          close: () => rival.write(rows, exactlyOnce).then(() => file.close()),
          abort: () => file.abort(),
        };
      };
    }

    overtakenBy(events(1, 2));
    expect(await data.write(events(1, 3), exactlyOnce)).toMatchObject({ rows: 1, duplicates: 2 });
    overtakenBy(events(4, 4));
    await expectFailure(data.write(events(4, 5).values(), exactlyOnce), 'CONFLICT', 'hub/0');
    expect(await idsOf(data)).toEqual(range(1, 4));
  });
});

describe('sink', () => {
  async function drain(data, chunks, options) {
    const sink = data.sink(options);
    const commits = [];
    sink.on('commit', (result) => commits.push(result.rows));
    await pipeline(Readable.from(chunks), sink);
    return commits;
  }

  test('commits by rows, also within an array', async () => {
    const data = fresh();
    expect(await drain(data, [{ id: 1 }, events(2, 9), { id: 10 }], { commitEvery: { rows: 4 } })).toEqual([
      4, 4, 2,
    ]);
    expect(await idsOf(data)).toEqual(range(1, 10));
  });

  test('commits by size', async () => {
    const rows = generate(10, (id) => ({ id, text: 'x'.repeat(1000) }));
    expect(await drain(fresh(), rows, { commitEvery: { bytes: 5000 } })).toEqual([5, 5]);
  });

  test('commits by time when the input has gone quiet', async () => {
    const data = fresh();
    const sink = data.sink({ commitEvery: { ms: 20 } });
    sink.write({ id: 1 });
    await once(sink, 'commit');
    expect(await idsOf(data)).toEqual([1]);
    await finished(sink.end());
  });

  test('with no rows commits nothing', async () => {
    expect(await drain(fresh(), [])).toEqual([]);
  });

  test('takes rows during a commit, by its types, and then holds the source back', async () => {
    const { storage, reached, release } = pausing();
    const data = dataset('data', { storage });
    let taken = 0;
    const rows = generate(1000, (id) => ({ id: taken++, ratio: id === 0 ? 0.5 : 1 }));
    const draining = drain(data, rows, { commitEvery: { rows: 100 } });

    await reached;
    await vi.waitFor(() => expect(taken).toBeGreaterThanOrEqual(200), { timeout: 30_000 });
    expect(taken).toBeLessThan(300);
    release();
    expect(await draining).toEqual(Array(10).fill(100));
  });

  test('commits nothing after a commit that failed', async () => {
    const { storage, reached, release } = pausing();
    const data = dataset('data', { storage });
    const draining = drain(data, events(1, 10), { commitEvery: { rows: 3 }, offsets });
    await reached;
    release(new LakesinkError('ACCESS_DENIED', 'The role was removed.'));
    await expectFailure(draining, 'ACCESS_DENIED');

    expect(await data.offsets()).toEqual({});
    await drain(data, events(1, 10), { offsets });
    expect(await idsOf(data)).toEqual(range(1, 10));
  });

  test.each([1, 2, 100])(
    'drops redelivered rows, and never parts those of one offset, by %i',
    async (rows) => {
      const data = fresh();
      const chunks = [[1], [2, 2, 2], [3], [2, 2, 2], [3], [3, 4], [4], [9], [4, 9, 10]];
      await drain(
        data,
        chunks.map((ids) => ids.map((id) => ({ id }))),
        { commitEvery: { rows }, offsets },
      );
      expect(await idsOf(data)).toEqual([1, 2, 2, 2, 3, 4, 9, 10]);
    },
  );

  test('does not take a new row for a redelivery', async () => {
    const failing = (rows, ...parts) =>
      expectFailure(drain(fresh(), rows, { offsets }), 'INVALID_DATA', "'hub/0'", ...parts);

    await failing([{ id: 1 }, { id: 1, part: 2 }], 'Offset 1', 'one array');
    await failing([{ id: 1 }, { id: 100 }, { id: 2 }], 'Offset 2', 'after 100');
    await failing([{ id: 1 }, { id: 100 }, { id: 1 }, { id: 2 }], 'Offset 2');
    await failing([{ id: 100 }, { id: 1 }], 'Offset 1');
  });

  test('follows a schema that another writer has grown', async () => {
    const data = fresh();
    const sink = data.sink({ commitEvery: { rows: 1 } });
    sink.write({ id: 1 });
    await once(sink, 'commit');
    await data.write([{ id: 2, note: 'b' }], { mode: 'append', mergeSchema: true });
    await finished(sink.end({ id: 3, note: 'c' }));
    expect(await idsOf(data, { where: { note: 'c' } })).toEqual([3]);
  });

  test("fails with its signal's reason, early or late, and with a listener's error", async () => {
    const reason = new Error('shutting down');
    await expect(finished(fresh().sink({ signal: AbortSignal.abort(reason) }))).rejects.toBe(reason);

    const aborter = new AbortController();
    const cancelled = fresh().sink({ signal: aborter.signal });
    cancelled.write({ id: 1 }, () => aborter.abort(reason));
    await expect(finished(cancelled)).rejects.toBe(reason);

    const watched = fresh().sink();
    watched.on('commit', () => {
      throw reason;
    });
    await expect(finished(watched.end({ id: 1 }))).rejects.toBe(reason);
  });

  test('whose source fails keeps what was committed, and no temp files', async () => {
    const storage = new MemoryStorage();
    const data = dataset('data', { storage });
    const sink = data.sink({ commitEvery: { rows: 20_000 }, maxMemory: 20_000 });
    const failure = new Error('connection reset');
    async function* rows() {
      const committed = once(sink, 'commit');
      yield events(1, 35_000);
      await committed;
      throw failure;
    }
    const closed = new Promise((resolve) => sink.on('close', resolve));
    await expect(pipeline(rows, sink)).rejects.toBe(failure);
    await closed;

    expect(await data.read().count()).toBe(20_000);
    expect(await storage.stat('data/_lakesink/jobs')).toBeUndefined();
  });
});

describe('a DataFrame that is given to a writer', () => {
  const schema = { n: 'int', day: 'date', price: 'decimal(6,2)', tags: 'map<string,int>', none: 'short' };
  const row = { n: 1, day: '2024-01-31', price: '9.50', tags: { a: 1 }, none: null };

  async function written(...sources) {
    const target = fresh();
    const writer = target.writer();
    for (const source of sources) await writer.write(source);
    await writer.commit();
    const columns = await target.read().schema();
    return [Object.fromEntries(columns.map(({ name, type }) => [name, type])), await target.read().collect()];
  }

  async function frame() {
    const source = fresh({ schema });
    await source.write([row]);
    return source.read();
  }

  test('keeps its types', async () => {
    expect(await written(await frame(), row, await frame())).toEqual([schema, [row, row, row]]);
  });

  test('loses a type that does not hold the rows before or after it', async () => {
    const [before, after] = [
      { ...row, day: 'soon' },
      { ...row, n: 0.5 },
    ];
    const [types, rows] = await written(before, await frame(), after);
    expect([types.day, types.n, rows]).toEqual(['string', 'double', [before, row, after]]);
    expect((await written(await frame(), after))[0]).toEqual({ ...schema, n: 'double' });
  });
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { MemoryStorage } from '../../adapters/memory/storage.ts';
import { createDataFrame, dataset, LakesinkError } from '../../src/index.ts';
import { isFullRun } from '../support/full-run.ts';
import { interceptedStore } from '../support/intercepted-store.ts';
import { onDisk } from '../support/protocols.ts';
import { tempFolder } from '../support/temp.ts';

const schema = { id: 'int', n: 'int' };
const good = (id) => ({ id, n: id });
const bad = (id) => ({ id, n: 'x' });
const offsets = { stream: 's', of: ({ id }) => id };

const inMemory = (name, options) => dataset(name, { storage: new MemoryStorage(), ...options });
const recordsIn = async (letters) => (await letters.read().collect()).map(({ record }) => record).sort();
const recordsOf = (...rows) => rows.map((row) => JSON.stringify(row)).sort();

/** A table, and `crash`, which runs a job whose store fails from the moment at which its dead letters have committed. */
function setUp(letters = inMemory('letters'), tableOptions = { schema }) {
  let isDown = async () => false;
  const storage = interceptedStore(new MemoryStorage(), async (effect) => {
    if (await isDown()) throw new LakesinkError('ACCESS_DENIED', 'The process is gone.');
    return effect();
  });
  const table = dataset('table', { storage, format: 'delta', ...tableOptions });

  async function crash(job) {
    const version = await letters.version();
    isDown = async () => (await letters.version()) > version;
    await expect(job()).rejects.toThrow('The process is gone');
    isDown = async () => false;
  }
  return { table, letters, crash, options: { mode: 'append', deadLetter: { to: letters } } };
}

describe.each(onDisk)('in $name, a letter is stored once', (protocol) => {
  test('by a job with a key that runs again, and twins stay two', async () => {
    const { table, letters, crash, options } = setUp(await protocol.fresh());
    const job = () => table.write([bad(1), good(2), bad(1)], { ...options, idempotencyKey: 'k' });
    await crash(job);

    expect(await job()).toMatchObject({ rows: 1, rejected: 2 });
    expect((await protocol.judge(letters.url)).map(({ record }) => record)).toEqual(
      recordsOf(bad(1), bad(1)),
    );
  });

  test('by two sinks that both looked before either committed', async () => {
    const { letters, options } = setUp(await protocol.fresh());
    // Each has a table of its own under the same name, so that neither finds the rows to be duplicates.
    const sinks = [
      [bad(1), bad(2)],
      [bad(2), good(3), bad(4)],
    ].map((rows) => {
      const sink = inMemory('table', { schema }).sink({ ...options, offsets });
      return sink.end(rows);
    });
    await Promise.all(sinks.map((sink) => finished(sink)));

    expect(await recordsIn(letters)).toEqual(recordsOf(bad(1), bad(2), bad(4)));
  });
});

test.each([{}, { mode: 'upsert', key: 'id' }])(
  'offsets may come again in other batches, with %j',
  async (more) => {
    const { table, letters, crash, options } = setUp();
    const write = (rows) => table.write(rows, { ...options, ...more, offsets });
    await crash(() => write([good(1), bad(2), bad(2), good(3), bad(4)]));
    await write([good(1)]);
    await write([good(1), bad(2), bad(2)]);
    await write([good(3), bad(4), bad(5)]);

    expect(await recordsIn(letters)).toEqual(recordsOf(bad(2), bad(2), bad(4), bad(5)));
  },
);

test.each([
  [
    'parses them',
    (rows) => createDataFrame(Buffer.from(recordsOf(...rows).join('\n')), { format: 'json', schema }),
  ],
  ['rejects them itself', (rows) => createDataFrame(rows, { schema })],
  [
    'leaves them to the table, and drops others',
    (rows) =>
      createDataFrame([good(-1), ...rows].map(({ id, n }) => ({ id, n: `${n}` }))).filter(({ id }) => id > 0),
  ],
  [
    'is a union',
    ([first, ...rest]) => createDataFrame([first], { schema }).union(createDataFrame(rest, { schema })),
  ],
])('offsets with bad rows may come again in a DataFrame that %s', async (_, frameOf) => {
  const { table, letters, crash, options } = setUp();
  const write = (rows) => table.write(frameOf(rows), { ...options, offsets });
  await crash(() => write([good(1), bad(2), bad(2), good(3), bad(4)]));
  await write([good(1), bad(2), bad(2), good(3)]);
  await write([good(3), bad(4), bad(5), good(6)]);
  await write([good(1), bad(2), bad(2), good(3), bad(4), bad(5), good(6)]);

  expect(await recordsIn(letters)).toEqual(recordsOf(bad(2), bad(2), bad(4), bad(5)));
  expect(await table.read().count()).toBe(3);
});

test.each([
  ['a bad row, whose offset is that of its batch', JSON.stringify(bad(0)), (batch) => () => batch],
  ['a malformed line, whose offset is that of its batch', 'oops', (batch) => () => batch],
  ['a malformed line, which has no offset', 'oops', () => offsets.of],
])("each of a DataFrame's writes keeps its own letter for %s", async (_, line, offsetIn) => {
  const { table, letters, crash, options } = setUp();
  function write(batch) {
    const frame = createDataFrame(Buffer.from(`${JSON.stringify(good(batch))}\n${line}`), {
      format: 'json',
      schema,
    });
    return table.write(frame, { ...options, offsets: { stream: 's', of: offsetIn(batch) } });
  }
  await crash(() => write(1));
  for (const batch of [1, 2, 2, 3]) await write(batch);

  expect(await recordsIn(letters)).toEqual([line, line, line]);
});

test("a DataFrame's dead letters do not disturb offsets that are counted", async () => {
  const { table, letters, options } = setUp();
  function write(count) {
    let next = 0;
    const rows = Array.from({ length: count }, (_, id) => ({ id, n: id < 3 ? 'x' : '1' }));
    return table.write(
      createDataFrame(rows).map((row) => row),
      { ...options, offsets: { stream: 's', of: () => next++ } },
    );
  }
  await write(5000);
  await write(5010);

  expect(await table.read().count()).toBe(5007);
  expect(await letters.read().count()).toBe(3);
});

describe.runIf(isFullRun)('a row that is rejected long after it was read', () => {
  const schema = { id: 'int not null', n: 'int not null' };
  const later = Array.from({ length: 70_000 }, (_, index) => good(index + 3));

  test('by an upsert is stored once, although the next run starts elsewhere', async () => {
    const { table, letters, crash, options } = setUp(undefined, { schema });
    const upsert = { ...options, mode: 'upsert', key: 'id', offsets, maxMemory: 4 * 1024 * 1024 };
    await crash(() => table.write([good(1), { id: 2 }, ...later], upsert));
    await table.write([good(1)], upsert);
    await table.write([{ id: 2 }, good(3)], upsert);

    expect(await letters.read().count()).toBe(1);
  });

  test("by a sink's second job has the id that any other run gives it", async () => {
    const { table, letters, options } = setUp(undefined, {});
    const text = ({ id }) => ({ id, n: `${id}` });
    await table.write([text(good(0))]);
    const sink = table.sink({ ...options, offsets, commitEvery: { rows: 100_000 } });
    await new Promise((resolve) => sink.write([text(good(1)), bad(2), ...later.map(text)], resolve));
    await table.alter({ types: { id: 'int', n: 'int' } });
    await finished(sink.end());
    expect(await letters.read().count()).toBe(1);

    await inMemory('table', { schema }).write([bad(2)], { ...options, offsets });
    expect(await letters.read().count()).toBe(1);
  });
});

test('newFilesOnly may find other files in its next run, also through a map', async () => {
  for (const step of [(rows) => rows, (rows) => rows.map((row) => ({ ...row }))]) {
    const { table, letters, crash, options } = setUp();
    const inbox = tempFolder();
    const put = (name, rows) => writeFileSync(join(inbox, name), `${recordsOf(...rows).join('\n')}\n`);
    const source = () => step(dataset(inbox, { schema: { id: 'int', n: 'string' } }).read());
    const job = () => table.write(source(), { ...options, newFilesOnly: true });
    put('b.jsonl', [good(1), bad(2)]);
    await crash(job);
    put('a.jsonl', [good(1), bad(2)]);
    await job();

    const files = (await letters.read().collect()).map(({ file }) => file.slice(-7));
    expect(files.sort()).toEqual(['a.jsonl', 'b.jsonl']);
  }
});

test("a file's lines with offsets are stored once", async () => {
  const { table, letters, crash, options } = setUp();
  const file = join(tempFolder(), 'in.csv');
  writeFileSync(file, 'id,n\n1,1\n2,x\n');
  const job = () => table.write(dataset(file).read(), { ...options, offsets });
  await crash(job);
  await job();

  expect(await letters.read().count()).toBe(1);
});

test("a file's bad line is stored once, although the file grows and is written again", async () => {
  const { table, letters, options } = setUp();
  const file = join(tempFolder(), 'in.csv');
  for (const text of ['id,n\n1,1\n2,x\n3,3\n', 'id,n\n1,1\n2,x\n3,3\n4,x\n5,5\n']) {
    writeFileSync(file, text);
    await table.write(dataset(file, { schema }).read(), { ...options, offsets });
  }

  expect(await recordsIn(letters)).toEqual(['2,x', '4,x']);
});

test('so is a bad row that map makes of a line', async () => {
  const { table, letters, options } = setUp();
  const file = join(tempFolder(), 'in.csv');
  for (const text of ['id\n1\n2\n3\n', 'id\n1\n2\n3\n4\n5\n']) {
    writeFileSync(file, text);
    const rows = dataset(file).read();
    await table.write(
      rows.map(({ id }) => (id % 2 === 0 ? bad(id) : good(id))),
      { ...options, offsets },
    );
  }

  expect(await recordsIn(letters)).toEqual(recordsOf(bad(2), bad(4)));
});

test.each(['csv', 'json'])(
  'letters in %s that have no ids yet are joined by one that has',
  async (format) => {
    const { table, letters, crash, options } = setUp(inMemory('letters', { format }));
    await table.write([good(1), bad(2)], options);
    const job = () => table.write([good(3), bad(4)], { ...options, idempotencyKey: 'k' });
    await crash(job);
    await job();
    await table.write([good(5), bad(6)], options);

    expect(await recordsIn(letters)).toEqual(recordsOf(bad(2), bad(4), bad(6)));
  },
);

test('an incremental copy that runs again stores its letters once', async () => {
  const { table, letters, crash, options } = setUp();
  const source = inMemory('source', { format: 'delta', schema: { id: 'int', n: 'string' } });
  const job = () => table.write(source.read(), { ...options, incremental: { name: 'copy' } });
  for (const count of [1, 2]) {
    await source.write([{ id: 1, n: '1' }, bad(2)], { mode: 'append' });
    await crash(job);
    await job();
    expect(await letters.read().count()).toBe(count);
  }
});

test('each task of a job stores its own letters, however often it runs', async () => {
  const { table, letters, options } = setUp();
  const job = await table.beginJob({ tasks: 2, idempotencyKey: 'k' });
  for (const task of [0, 1, 0])
    await table.writeTask(job, task, [bad(1)], { deadLetter: options.deadLetter });

  expect(await letters.read().count()).toBe(2);
});

describe('no letter is lost', () => {
  test('if the next run rejects an earlier row, or another row at the same offset', async () => {
    const { table, letters, crash, options } = setUp();
    const write = (rows) => table.write(rows, { ...options, offsets });
    await crash(() => write([good(1), bad(2)]));
    await write([bad(1), { id: 2, n: 'y' }]);

    expect(await recordsIn(letters)).toEqual(recordsOf(bad(1), bad(2), { id: 2, n: 'y' }));
  });

  test('if the same row comes under another key or stream, with neither, or for another dataset', async () => {
    const { table, letters, options } = setUp();
    const jobs = [
      { idempotencyKey: 'a' },
      { idempotencyKey: 'b' },
      { offsets },
      { offsets: { ...offsets, stream: 't' } },
      {},
      {},
    ];
    for (const job of jobs) await table.write([good(0), bad(1)], { ...options, ...job });
    await inMemory('other', { schema }).write([good(0), bad(1)], { ...options, ...jobs[0] });

    expect(await letters.read().count()).toBe(jobs.length + 1);
  });

  test.each([
    ['deleted', (letters) => letters.delete({ position: 2 })],
    [
      'overwritten',
      (letters) =>
        letters.write(letters.read({ limit: 0 }).drop('letterId'), { mode: 'overwrite', allowEmpty: true }),
    ],
  ])('if it was %s before the next run', async (_, remove) => {
    const { table, letters, crash, options } = setUp();
    const job = () => table.write([good(1), bad(2)], { ...options, idempotencyKey: 'k' });
    await crash(job);
    await remove(letters);
    await job();

    expect(await recordsIn(letters)).toEqual(recordsOf(bad(2)));
  });
});

test('the letters of a folder are still known after its conversion to Delta', async () => {
  const { table, letters, crash, options } = setUp(dataset(tempFolder()));
  const job = () => table.write([good(1), bad(2)], { ...options, idempotencyKey: 'k' });
  await crash(job);
  await letters.convertToDelta();
  await job();

  expect(await letters.read().count()).toBe(1);
});

test.runIf(isFullRun)(
  'two rivals store each of 100,000 letters once',
  async () => {
    const { letters, options } = setUp(dataset(tempFolder()));
    const rows = Array.from({ length: 100_000 }, (_, id) => bad(id));
    const write = (part) => inMemory('table', { schema }).write(part, { ...options, offsets });
    await Promise.all([write(rows.slice(0, 70_000)), write(rows.slice(30_000))]);

    expect(await recordsIn(letters)).toEqual(recordsOf(...rows));
  },
  120_000,
);

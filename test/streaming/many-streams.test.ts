import { pipeline } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset } from '../../src/index.ts';
import { onDisk } from '../support/protocols.ts';
import { expectFailure } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

const offsets = { stream: (row) => `clicks/${row.partition}`, of: (row) => row.offset };
const append = { mode: 'append', offsets };
const upsert = { mode: 'upsert', key: ['partition', 'offset'], missingColumns: 'keep', offsets };
const named = (partition) => ({ mode: 'append', offsets: { ...offsets, stream: `clicks/${partition}` } });
const inMemory = (options = {}) => dataset(`memory://many-streams/${crypto.randomUUID()}`, options);

/** Such as `'a1 b7'`, for offset 1 of partition a and offset 7 of partition b. */
const clicks = (text) =>
  text.split(' ').map((word) => ({ partition: word[0], offset: Number(word.slice(1)) }));
const asText = (rows) =>
  rows
    .map(({ partition, offset }) => `${partition}${offset}`)
    .sort()
    .join(' ');

const WAYS = {
  'an array': (table, rows, options) => table.write(rows, options),
  'a frame': (table, rows, options) => table.write(createDataFrame(rows), options),
  'a writer': async (table, rows, options) => {
    const writer = table.writer(options);
    for (const row of rows) await writer.write(row);
    return writer.commit();
  },
  'a sink': async (table, rows, options) => {
    const results = [];
    await pipeline(
      rows,
      table.sink(options).on('commit', (result) => results.push(result)),
    );
    expect(results).toHaveLength(1);
    return results[0];
  },
};

describe.each(onDisk)('in $name', (place) => {
  describe.each([append, upsert])('an $mode', (options) => {
    test.each(Object.entries(WAYS))(
      'from %s moves many streams in one commit and one file',
      async (_, write) => {
        const table = await place.fresh();
        const first = await write(table, clicks('a1 b5 a2 c0'), options);
        expect(first.offsets).toEqual({ 'clicks/a': 2, 'clicks/b': 5, 'clicks/c': 0 });
        expect(first.files).toHaveLength(1);

        const second = await write(table, clicks('b5 a2 d1 a3'), options);
        expect(second).toMatchObject({ version: first.version + 1, rows: 2, duplicates: 2, warnings: [] });
        expect(second.offsets).toEqual({ 'clicks/a': 3, 'clicks/b': 5, 'clicks/d': 1 });

        const third = await write(table, clicks('a3 d1'), options);
        expect(third).toMatchObject({ status: 'skipped', skipped: 'nothing-to-do', rows: 0, duplicates: 2 });
        expect(third.offsets).toEqual({ 'clicks/a': 3, 'clicks/d': 1 });
        expect(third.warnings).toEqual([expect.stringMatching(/'clicks\/a' stands at 3.*made anew/)]);
        expect(third.inserted).toBe(options === upsert ? 0 : undefined);

        await expectFailure(write(table, clicks('a4 b4'), options), 'INVALID_DATA', "4 of stream 'clicks/b'");
        expect(await table.version()).toBe(second.version);
        expect(await table.offsets()).toEqual({ ...first.offsets, ...second.offsets });
        expect(asText(await place.judge(table.url))).toBe('a1 a2 a3 b5 c0 d1');
      },
    );
  });

  test('a job with no rows, or only duplicates, leaves its idempotency key unused', async () => {
    const table = await place.fresh({ schema: { partition: 'string', offset: 'long' } });
    const idempotencyKey = 'batch';
    await table.write([], { ...append, idempotencyKey });
    await table.write(clicks('a1'), append);
    for (const options of [append, upsert]) {
      await table.write([], { ...options, idempotencyKey });
      await table.write(clicks('a1'), { ...options, idempotencyKey });
    }

    expect(await table.write(clicks('a2'), { ...append, idempotencyKey })).toMatchObject({ rows: 1 });
    expect(await table.write(clicks('a3'), { ...append, idempotencyKey })).toMatchObject({ skipped: 'key' });
  });

  test('a stream may have any name', async () => {
    const table = await place.fresh();
    const names = ['__proto__', 'constructor', 'a:b', '東京 /"'];
    const rows = names.map((name) => ({ name }));
    const options = { mode: 'append', offsets: { stream: (row) => row.name, of: () => 1 } };
    expect(Object.keys((await table.write(rows, options)).offsets)).toEqual(names);
    expect(await dataset(table.url).write(rows, options)).toMatchObject({ duplicates: 4 });
  });
});

test('a result has offsets only with the option, and those of a named stream also with no rows', async () => {
  const table = inMemory();
  expect(await table.write(clicks('a1'))).not.toHaveProperty('offsets');
  await table.write(clicks('a2'), append);
  expect((await table.write([], named('a'))).offsets).toEqual({ 'clicks/a': 2 });
  expect((await table.write([], append)).offsets).toEqual({});
});

test('an offset may be digits, which are compared as a number', async () => {
  const table = inMemory();
  const at = (...digits) => digits.map((offset) => ({ partition: 'a', offset }));
  expect((await table.write(at('9', '010'), append)).offsets).toEqual({ 'clicks/a': 10 });
  const result = await table.write(at('10', '9007199254740993'), append);
  expect(result).toMatchObject({ duplicates: 1, offsets: { 'clicks/a': 9007199254740993n } });

  await expectFailure(table.write(at(`${2n ** 63n}`), append), 'INVALID_DATA', '64 bits');
  for (const text of ['', ' 1', '1.0', '1e3', '0x10', '0/16B3748'])
    await expectFailure(table.write(at(text), append), 'INVALID_DATA', 'row 1', 'digits');
});

test.each(Object.entries(WAYS))('a stream that %s cannot name is refused, with its row', async (_, write) => {
  for (const wrong of [undefined, 0, '', Promise.resolve('a')]) {
    const stream = (row) => (row.offset === 2 ? wrong : 'a');
    const options = { mode: 'append', offsets: { ...offsets, stream } };
    await expectFailure(write(inMemory(), clicks('a1 a2'), options), 'INVALID_DATA', 'row 2: offsets.stream');
  }
});

test('a stream for every row is refused before the source ends', async () => {
  function* endless() {
    for (let offset = 0; ; offset++) yield { partition: offset, offset };
  }
  await expectFailure(inMemory().write(endless(), append), 'LIMIT_EXCEEDED', "'clicks/10000'");
});

describe('call order', () => {
  test('holds between jobs that name a stream and jobs that have a function', async () => {
    const table = inMemory();
    async function* slowly(rows) {
      await table.version();
      yield* rows;
    }
    await Promise.all([
      table.write(slowly(clicks('a1')), named('a')),
      table.write(slowly(clicks('b1')), named('b')),
      table.write(slowly(clicks('a2 b2')), append),
      table.write(clicks('b3'), named('b')),
      table.write(clicks('a3 b4'), append),
    ]);
    expect(asText(await table.read().collect())).toBe('a1 a2 a3 b1 b2 b3 b4');
  });

  test('lets a failure fail the jobs behind it that may have its stream', async () => {
    const table = inMemory({ schema: { partition: 'string', offset: 'byte' } });
    const outcomes = await Promise.allSettled([
      table.write(clicks('a1000'), named('a')),
      table.write(clicks('b1'), named('b')),
      table.write(clicks('a1 b2'), append),
      table.write(clicks('b3'), named('b')),
    ]);
    const codes = outcomes.map(({ reason }) => reason?.code);
    expect(codes).toEqual(['SCHEMA_MISMATCH', undefined, 'CONFLICT', 'CONFLICT']);
    expect(await table.offsets()).toEqual({ 'clicks/b': 1 });
  });
});

describe('an offset that its stream skipped', () => {
  test('fails a write through any Dataset, after a write or a sink', async () => {
    const table = inMemory();
    await table.write(clicks('a1 a3'), append);
    await pipeline(clicks('a5'), table.sink(append));
    await expectFailure(dataset(table.url).write(clicks('a2'), named('a')), 'INVALID_DATA', 'after 3');
    await expectFailure(table.write(clicks('a3 a4 a6'), append), 'INVALID_DATA', 'after 5');
    expect(await table.write(clicks('a1 a3 a5 a6'), append)).toMatchObject({ rows: 1, duplicates: 3 });
  });

  test('does not count if its job was a dry run, or a restore took it back', async () => {
    const table = dataset(`${tempFolder()}/clicks`, { format: 'delta' });
    const { version } = await table.write(clicks('a1'), append);
    await table.write(clicks('a3'), append);
    await table.restore(version);
    await table.write(clicks('a2 a3'), append);
    await table.write(clicks('a9'), { ...append, dryRun: true });
    await table.write(clicks('a4 a5'), append);
    expect(await table.write(clicks('a2 a3 a4'), append)).toMatchObject({ duplicates: 3 });
  });

  test('is forgotten after 100 later gaps, or those of many other streams', async () => {
    const table = inMemory();
    const even = (partition, count) =>
      Array.from({ length: count }, (_, at) => ({ partition, offset: 2 * at }));
    await table.write(even('a', 102), append);
    await expectFailure(table.write(clicks('a3'), append), 'INVALID_DATA');
    expect(await table.write(clicks('a1'), append)).toMatchObject({ duplicates: 1 });

    await table.write(
      Array.from({ length: 500 }, (_, partition) => even(`${partition}`, 100)).flat(),
      append,
    );
    expect(await table.write(clicks('a3'), append)).toMatchObject({ duplicates: 1 });
  });
});

describe('a sink', () => {
  test.each([1, 2, 3])(
    'never parts the rows of one offset, with other streams between, by %i',
    async (rows) => {
      const table = inMemory();
      const chunks = ['b1 b2', 'a1 b3 b1 a1 b4 a1', 'a2', 'a1 b4 a1 a1', 'b5 a2 a3'].map(clicks);
      let duplicates = 0;
      const sink = table.sink({ ...append, commitEvery: { rows } });
      await pipeline(
        chunks,
        sink.on('commit', (result) => (duplicates += result.duplicates)),
      );
      expect(asText(await table.read().collect())).toBe('a1 a1 a1 a2 a3 b1 b2 b3 b4 b5');
      expect(duplicates).toBe(6);
    },
  );

  test('stops if a stream of an earlier job has gone back', async () => {
    const table = inMemory({ format: 'delta' });
    const sink = table.sink(append);
    for (const text of ['a1 b1', 'a2']) {
      sink.write(clicks(text));
      await sink.flush();
    }
    await table.restore(0);
    sink.write(clicks('b2'));
    await expectFailure(sink.flush(), 'CONFLICT', "'clicks/a'", 'gone back');
  });
});

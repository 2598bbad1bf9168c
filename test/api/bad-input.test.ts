import { getEventListeners } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { dataset, day } from '../../src/index.ts';
import { expectFailure, generate, idsOf, rowsById } from '../support/rows.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';

const missing = () => join(tempFolder(), 'data');

test.each([
  [{ partitionby: 'k' }, /Unknown option 'partitionby'.*partitionBy/],
  [{ format: 'orc' }, /format must be one of/],
  [{ partitionBy: ['k', 'k'] }, /twice/],
  [{ partitionBy: '_k' }, /start with _/],
  [{ partitionBy: ['ts', day('ts')] }, /both 'ts'/],
  [{ schema: { v: 'varchar' } }, /'v'.*'varchar' is not a type/],
  [{ schema: { v: 'decimal(40,2)' } }, /p from 1 to 38/],
  [{ schema: { v: `${'array<'.repeat(33)}int${'>'.repeat(33)}` } }, /at most 32/],
  [{ bucketBy: { count: 0, columns: 'k' } }, /count must be/],
  [{ csv: { delimiter: '"' } }, /delimiter must be/],
  [{ csv: { sep: ';' } }, /Unknown option 'sep' in csv/],
])('dataset() refuses %j', (options, message) => {
  expect(() => dataset('out', options)).toThrow(
    expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringMatching(message) }),
  );
});

test('a time rule refuses an unknown zone', () => {
  expect(() => day('ts', { timeZone: 'Mars/Olympus' })).toThrow(/timeZone/);
});

function cyclic() {
  const value = {};
  value.self = value;
  return value;
}

test.each([
  ['an unknown option', {}, [{ v: 1 }], { maxRows: 1 }, 'INVALID_OPTION', "'maxRows'"],
  ['an unknown mode', {}, [{ v: 1 }], { mode: 'upsert' }, 'INVALID_OPTION', "'upsert'"],
  [
    'a codec of another format',
    { format: 'csv', compression: 'snappy' },
    [{ v: 1 }],
    {},
    'INVALID_OPTION',
    'gzip',
  ],
  ['CSV options without CSV', { csv: { header: true } }, [{ v: 1 }], {}, 'INVALID_OPTION', "format to 'csv'"],
  [
    'an option for reading',
    { format: 'csv', csv: { decimalSeparator: ',' } },
    [{ v: 1 }],
    {},
    'INVALID_OPTION',
    'reading',
  ],
  [
    'a misspelt partition column',
    { partitionBy: 'year' },
    [{ Year: 1, v: 1 }],
    {},
    'INVALID_OPTION',
    "'Year'",
  ],
  ['only partition columns', { partitionBy: 'k' }, [{ k: 1 }], {}, 'INVALID_OPTION', 'No column is left'],
  [
    'a nested partition column',
    { partitionBy: 'k' },
    [{ k: [1], v: 1 }],
    {},
    'INVALID_OPTION',
    'array<long>',
  ],
  ['names that differ by case', {}, [{ id: 1, ID: 2 }], {}, 'SCHEMA_MISMATCH', "'ID'"],
  [
    'a folder name that is too long',
    { partitionBy: 'k' },
    [{ k: 'é'.repeat(130), v: 1 }],
    {},
    'LIMIT_EXCEEDED',
    '255 bytes',
  ],
  ['a dataset in place of its rows', {}, dataset('in.csv'), {}, 'INVALID_OPTION', '.read()'],
  ['a promise', {}, Promise.resolve([]), {}, 'INVALID_OPTION', 'Await'],
  ['one row in place of a list', {}, { v: 1 }, {}, 'INVALID_OPTION', 'array'],
  ['bytes', {}, Readable.from([Buffer.from('a,b\n')]), {}, 'INVALID_OPTION', 'createDataFrame'],
  ['tuples', {}, [[1, 'a']], {}, 'INVALID_DATA', 'createDataFrame'],
  ['a null row', {}, [{ v: 1 }, null], {}, 'INVALID_DATA', 'row 2'],
  ['a Map as a row', {}, [{ v: 1 }, new Map([['v', 2]])], {}, 'INVALID_DATA', 'row 2'],
  ['a value that holds itself', {}, [{ v: cyclic() }], {}, 'LIMIT_EXCEEDED', "'v'"],
  [
    'too many columns',
    {},
    [Object.fromEntries(generate(10_001, (n) => [`c${n}`, 1]))],
    {},
    'LIMIT_EXCEEDED',
    '10000',
  ],
  ['a huge row', {}, [{ v: 'x'.repeat(33 * 2 ** 20) }], {}, 'LIMIT_EXCEEDED', 'row 1'],
])('%s is refused, and nothing is left', async (_, settings, rows, options, code, part) => {
  const url = missing();
  await expectFailure(dataset(url, settings).write(rows, options), code, part);
  expect(existsSync(url)).toBe(false);
});

test('too many partitions fail at once, naming the column', async () => {
  const endless = generate(Number.POSITIVE_INFINITY, (id) => ({
    id,
    country: id % 3,
    email: `${id}@example.com`,
  }));
  await expectFailure(
    dataset(missing(), { partitionBy: ['country', 'email'] }).write(endless),
    'LIMIT_EXCEEDED',
    "'email'",
    'row 10001',
    'maxPartitions',
  );
  expect(endless.next().done).toBe(true);
});

describe('a source', () => {
  const rows = [{ id: 1 }, { id: 2 }, { id: 3 }];
  async function* later(items) {
    yield* items;
  }

  test.each([
    ['a set', () => new Set(rows)],
    ['an async generator of pages', () => later([rows.slice(0, 2), [], rows.slice(2)])],
    ['a Node stream', () => Readable.from(rows)],
    ['a web stream', () => Readable.toWeb(Readable.from(rows))],
    ['objects with no prototype', () => rows.map((row) => Object.assign(Object.create(null), row))],
  ])('may be %s', async (_, source) => {
    const data = dataset(missing());
    await data.write(source());
    expect(await rowsById(data)).toEqual(rows);
  });

  test('may be instances of a class, whose getters count if they name a column', async () => {
    class Order {
      id = 1;
      get total() {
        return 5;
      }
    }
    const data = dataset(missing(), { schema: { id: 'int', total: 'int' } });
    await data.write([new Order()]);
    expect(await rowsById(data)).toEqual([{ id: 1, total: 5 }]);
  });

  test('may reuse one row object, and what is in it', async () => {
    const row = { id: 0, at: new Date(0), tags: [0] };
    const data = dataset(missing());
    await data.write(
      generate(12_000, (id) => {
        row.at.setTime(id);
        row.tags[0] = id;
        return Object.assign(row, { id });
      }),
    );
    expect(
      (await rowsById(data)).filter(
        ({ id, at, tags }, index) => id === index && +at === id && tags[0] === id,
      ),
    ).toHaveLength(12_000);
  });

  test('that gives its rows once cannot be used twice', async () => {
    const data = dataset(missing());
    for (const source of [later(rows), Readable.from(rows)]) {
      await data.write(source, { mode: 'overwrite' });
      await expectFailure(
        data.write(source, { mode: 'overwrite', allowEmpty: true }),
        'INVALID_OPTION',
        'used before',
      );
    }
    expect(await idsOf(data)).toEqual([1, 2, 3]);
  });

  test('that fails before it is read passes its error through', async () => {
    const failure = new Error('no such table');
    const stream = new Readable({ objectMode: true, read() {} }).destroy(failure);
    await expect(dataset(missing()).write(stream)).rejects.toBe(failure);
  });

  test.each([
    [{}, 'ALREADY_EXISTS'],
    [{ mode: 'add' }, 'INVALID_OPTION'],
    [{ mode: 'append', newFilesOnly: true }, 'INVALID_OPTION'],
    [{ mode: 'append', changedFiles: 'skip' }, 'INVALID_OPTION'],
    [{ mode: 'append', incremental: { name: 'copy' } }, 'INVALID_OPTION'],
  ])('is closed when a job with %j fails before reading it', async (options, code) => {
    const data = dataset(missing());
    await data.write(rows);
    const stream = Readable.from(rows);
    await expectFailure(data.write(stream, options), code);
    expect(stream.destroyed).toBe(true);
  });
});

describe('a signal', () => {
  async function cancel(makeRows) {
    const data = dataset(missing(), { partitionBy: 'k' });
    await data.write([{ id: 0, k: 0 }]);
    const before = filesBelow(data.url);
    const aborter = new AbortController();
    const reason = new Error('shutting down');
    const rows = makeRows(() => aborter.abort(reason));

    await expect(
      data.write(rows, { mode: 'overwrite', signal: aborter.signal, maxMemory: 100_000 }),
    ).rejects.toBe(reason);
    expect(filesBelow(data.url)).toEqual(before);
  }

  test('stops a source that never waits', () =>
    cancel((abort) =>
      generate(Number.POSITIVE_INFINITY, (id) => {
        if (id === 30_000) setTimeout(abort);
        return { id, k: id % 2 };
      }),
    ));

  test('stops a source that has gone silent', () =>
    cancel(async function* (abort) {
      yield { id: 1, k: 1 };
      setTimeout(abort);
      await new Promise(() => {});
    }));

  test('keeps no listener after the job', async () => {
    const { signal } = new AbortController();
    await dataset(missing()).write([{ id: 1 }], { signal });
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });
});

test('an inspected dataset shows its URL and no options', () => {
  const data = dataset('s3://lake/x', {
    s3: { credentials: { accessKeyId: 'id', secretAccessKey: 'hush' } },
  });
  expect(inspect(data, { depth: null, showHidden: true })).toBe("Dataset { url: 's3://lake/x' }");
});

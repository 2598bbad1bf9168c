import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { LocalStorage } from '../../adapters/local/storage.ts';
import { dataset, day } from '../../src/index.ts';
import { beforeCommits } from '../support/changing.ts';
import { duckdb } from '../support/duckdb.ts';
import { FORMATS, fresh, judged, typesOf } from '../support/formats.ts';
import { isFullRun } from '../support/full-run.ts';
import { everywhere, rewriting } from '../support/protocols.ts';
import { expectFailure, idsOf, rowsById } from '../support/rows.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';

const APPEND = { mode: 'append' };
const row = (id) => ({ id, qty: id, ssn: `s${id}`, price: id + 0.25, k: `k${id % 2}` });
const ALL = {
  add: { unit: 'string' },
  rename: { qty: 'n' },
  drop: ['ssn'],
  types: { price: 'decimal(9,2)' },
};

async function orders(format, options = { partitionBy: 'k' }) {
  const data = fresh(format, options);
  await data.write([row(1), row(2)]);
  return data;
}

describe.each(rewriting(everywhere))('$name', (table) => {
  test.skipIf(table.skip)('all four changes are one commit, which a dry run foretells', async () => {
    const data = await table.fresh({ partitionBy: 'k' });
    const { version } = await data.write([row(1), row(2)]);
    expect(await data.alter(ALL, { dryRun: true })).toMatchObject({ status: 'dry-run', rows: 2, version });
    expect(await rowsById(data)).toEqual([row(1), row(2)]);

    expect(await data.alter(ALL)).toMatchObject({ status: 'committed', rows: 2, version: version + 1 });
    expect(Object.keys(await typesOf(data))).toEqual(['id', 'n', 'price', 'unit', 'k']);
    expect((await rowsById(data))[0]).toEqual({ id: 1, n: 1, price: '1.25', unit: null, k: 'k1' });
    expect((await data.history())[0].mode).toBe('alter');
  });
});

describe.each(FORMATS)('%s', (format) => {
  test('another engine reads the result, and old values never come back', async () => {
    const data = await orders(format);
    await data.alter(ALL);
    expect((await judged(data, format))[1]).toEqual({ id: '2', n: '2', price: '2.25', unit: null, k: 'k0' });

    expect(await data.alter({ add: { ssn: 'string', qty: 'long' } })).toMatchObject({
      files: [],
      replaced: [],
    });
    expect((await rowsById(data))[0]).toMatchObject({ n: 1, qty: null, ssn: null });
    expect(await data.alter({ types: { qty: 'long' } })).toMatchObject({ skipped: 'nothing-to-do' });
  });

  test.each([
    ['long', 2n ** 53n + 1n, 'double', undefined],
    ['long', 2 ** 31, 'int', undefined],
    ['long', 7, 'string', '7'],
    ['long', 7, 'decimal(4,1)', '7.0'],
    ['double', 2, 'long', 2],
    ['double', 1.125, 'decimal(9,2)', undefined],
    ['double', 0.1, 'float', undefined],
    ['decimal(30,20)', '0.10000000000000000001', 'double', undefined],
    ['string', '2024-03-01', 'date', '2024-03-01'],
    ['string', 'soon', 'date', undefined],
    ['string', '2024-03-01T00:00:00.0000001Z', 'timestamp', undefined],
    ['date', '2024-03-01', 'timestamp', new Date('2024-03-01')],
    ['timestamp', new Date('2024-03-01'), 'date', '2024-03-01'],
    ['timestamp', new Date('2024-03-01T01:00Z'), 'date', undefined],
    ['array<struct<a:long>>', [{ a: 1 }], 'array<struct<a:string,b:int>>', [{ b: null, a: '1' }]],
    ['struct<a:long,b:long>', { a: 1, b: 2 }, 'struct<a:long>', undefined],
    ['string', '{"a":[0.5]}', 'map<string,array<float>>', { a: [0.5] }],
    ['string', '{"16777217":1}', 'map<float,long>', undefined],
  ])('%s %o to %s gives %o', async (from, v, to, expected) => {
    const { url } = fresh(format);
    await dataset(url, { format, schema: { v: from } }).write([{ id: 1 }, { id: 2, v }]);
    const data = dataset(url);
    const before = filesBelow(url);
    const altering = data.alter({ types: { v: to } });

    if (expected === undefined) {
      const error = await expectFailure(altering, 'SCHEMA_MISMATCH', "column 'v'", to, 'part-');
      expect(error.details.position).toBe(format === 'csv' ? 3 : 2);
      expect(filesBelow(url)).toEqual(before);
    } else {
      await altering;
      expect((await rowsById(data)).map((row) => row.v)).toEqual([null, expected]);
    }
    expect((await typesOf(data)).v).toBe(expected === undefined ? from : to);
  });

  test('files that are appended meanwhile are covered', async () => {
    const data = await orders(format);
    const slow = beforeCommits(data, (file) => file === 1 && data.write([row(3)], APPEND));
    await slow.data.alter({ rename: { qty: 'n' } });

    expect((await judged(data, format)).map(({ n }) => n)).toEqual(['1', '2', '3']);
  });

  test('an append that wins the race to commit is covered too', async () => {
    const data = await orders(format);
    const storage = new LocalStorage();
    const put = storage.put.bind(storage);
    let rival = null;
    storage.put = async (path, ...rest) => {
      if (/journal|_delta_log/.test(path)) rival ??= await data.write([row(3)], APPEND);
      return put(path, ...rest);
    };

    const { version } = await dataset(data.url.slice(1), { storage }).alter({ rename: { qty: 'n' } });
    expect(version).toBe(rival.version + 1);
    expect((await judged(data, format)).map(({ n }) => n)).toEqual(['1', '2', '3']);
  });

  test('a column that is added meanwhile stays', async () => {
    const data = await orders(format);
    const grow = () => data.write([{ ...row(3), note: 'x' }], { ...APPEND, mergeSchema: true });
    await beforeCommits(data, (file) => file === 1 && grow()).data.alter({ drop: ['ssn'] });
    expect((await rowsById(data))[2]).toEqual({ id: 3, qty: 3, price: 3.25, note: 'x', k: 'k1' });
  });

  test.each([{ rename: { id: 'qty', qty: 'id' } }, { drop: ['ssn'] }, { types: { qty: 'double' } }])(
    'a job that was staged before %j fails',
    async (changes) => {
      const data = await orders(format);
      const writer = data.writer({ ...APPEND, mergeSchema: true });
      await writer.write([row(3)]);
      const job = await data.beginJob({ tasks: 1, ...APPEND });
      const task = await data.writeTask(job, 0, [row(4)]);

      await data.alter(changes);
      await expectFailure(writer.commit(), 'CONFLICT');
      await expectFailure(data.commitJob(job, [task]), 'CONFLICT');
      expect(await idsOf(data)).toEqual([1, 2]);
    },
  );

  test('a job that was staged before a column was added commits', async () => {
    const data = await orders(format);
    const writer = data.writer(APPEND);
    await writer.write([row(3)]);
    await data.alter({ add: { unit: 'string' } });
    await writer.commit();
    expect((await rowsById(data))[2]).toEqual({ ...row(3), unit: null });
  });

  test("a time rule follows its source's new name", async () => {
    const { url } = fresh(format);
    await dataset(url, { format, partitionBy: day('at') }).write([{ id: 1, at: new Date('2024-03-01') }]);
    const data = dataset(url);
    await expectFailure(data.alter({ drop: ['at'] }), 'INVALID_OPTION', 'folder or bucket');

    await data.alter({ rename: { at: 'soldAt' } });
    await data.write([{ id: 2, soldAt: new Date('2024-03-02') }], APPEND);
    expect(await idsOf(data, { where: { at_day: '2024-03-02' } })).toEqual([2]);
  });
});

describe('in a Delta table', () => {
  /** Has `rival` commit just before each of the alter's first attempts. */
  function losing(data, attempts, rival) {
    const storage = new LocalStorage();
    const put = storage.put.bind(storage);
    let lost = 0;
    storage.put = async (path, ...rest) => {
      if (/_delta_log/.test(path) && lost < attempts) await rival(++lost);
      return put(path, ...rest);
    };
    return dataset(data.url.slice(1), { storage }).alter({ types: { qty: 'string' } });
  }

  test('an alter that loses races to appends keeps its job and its files', async () => {
    const data = await orders('delta', {});
    const { files } = await losing(data, 2, (lost) => data.write([row(2 + lost)], APPEND));
    expect(files.map(({ rows }) => rows)).toEqual([2, 1, 1]);
    expect((await judged(data, 'delta')).map(({ qty }) => qty)).toEqual(['1', '2', '3', '4']);
  });

  test.runIf(isFullRun)(
    'an alter that loses every race names the way out, and changes nothing',
    async () => {
      const data = await orders('delta', {});
      let appended = 0;
      const altering = losing(data, Number.POSITIVE_INFINITY, () =>
        data.write([row(2 + ++appended)], APPEND),
      );
      await expectFailure(altering, 'CONFLICT', 'Nothing was changed', 'Stop the other writers');

      const all = Array.from({ length: 2 + appended }, (_, index) => row(index + 1));
      expect(await rowsById(data)).toEqual(all);
      const files = filesBelow(data.url).filter((path) => /^part-|\/jobs\//.test(path));
      expect(files).toHaveLength(1 + appended);
    },
    300_000,
  );

  test('a row that a deletion vector takes from a rewritten file stays deleted', async () => {
    const data = fresh('delta', { properties: { 'delta.enableDeletionVectors': 'true' } });
    await data.write(Array.from({ length: 10 }, (_, id) => row(id)));
    await losing(data, 1, async () => expect((await data.delete({ id: 3 })).files).toEqual([]));
    expect(await idsOf(data)).toEqual([0, 1, 2, 4, 5, 6, 7, 8, 9]);
  });
});

test.each([
  [{}, 'needs a column'],
  [{ drop: ['SSN'] }, "no column 'SSN'"],
  [{ drop: 'ssn' }, 'a list'],
  [{ drop: ['id', 'qty', 'ssn', 'price'] }, 'no column'],
  [{ add: { qty: 'long' } }, 'exists already'],
  [{ add: { u: 'long not null' } }, 'not null'],
  [{ add: { ssn: 'long' }, drop: ['ssn'] }, 'second one'],
  [{ rename: { qty: 'id' } }, 'twice'],
  [{ rename: { k: 'key' } }, 'folder or bucket'],
  [{ types: { k: 'long' } }, 'folder or bucket'],
  [{ types: { qty: 'number' } }, 'not a type'],
])('%j is refused', async (changes, reason) => {
  const data = await orders('parquet');
  await expectFailure(data.alter(changes), 'INVALID_OPTION', reason);
  expect(await data.version()).toBe(1);
});

test('a missing dataset is not made', async () => {
  const folder = tempFolder();
  await expectFailure(dataset(`${folder}/typo`).alter({ add: { a: 'long' } }), 'NOT_FOUND');
  expect(filesBelow(folder)).toEqual([]);
});

test('a bucket column may be renamed, and its rows keep their buckets', async () => {
  const { url } = await orders('parquet', { bucketBy: { count: 4, columns: 'id' } });
  const data = dataset(url);
  await expectFailure(data.alter({ types: { id: 'int' } }), 'INVALID_OPTION', 'folder or bucket');

  const bucketsOf = ({ files }) => files.map(({ path }) => /_(\d{5})\./.exec(path)[1]).sort();
  const altered = await data.alter({ rename: { id: 'key' } });
  expect(bucketsOf(await data.write([{ key: 1 }, { key: 2 }], APPEND))).toEqual(bucketsOf(altered));
});

test('only the files that must change are rewritten', async () => {
  const parquet = await orders('parquet');
  await parquet.write([{ ...row(3), note: 'x' }], { ...APPEND, mergeSchema: true });
  expect((await parquet.alter({ rename: { note: 'text' } })).replaced).toHaveLength(1);

  for (const format of ['csv', 'json']) {
    const data = await orders(format);
    expect((await data.alter({ types: { qty: 'double' } })).replaced).toEqual([]);
    expect((await judged(data, format)).map(({ qty }) => qty)).toEqual([1, 2]);
  }
});

test("another tool's CSV keeps its spellings and its digits", async () => {
  const url = tempFolder();
  mkdirSync(`${url}/k=01`);
  writeFileSync(`${url}/k=01/part-00000.csv`, 'a,b,c\n1.10,0.12345678901234567891,x\n');
  const { files } = await dataset(url).alter({ drop: ['c'], types: { b: 'decimal(22,20)' } });

  expect(files[0].path).toMatch(/^k=01\//);
  expect(readFileSync(`${url}/${files[0].path}`, 'utf8')).toBe('a,b\n1.10,0.12345678901234567891\n');
});

test("another tool's Parquet is rewritten only under a full schema", async () => {
  const url = tempFolder();
  await duckdb(`COPY (SELECT 1 AS id, 'x' AS v) TO '${url}/part-00000.parquet'`);
  await expectFailure(dataset(url).alter({ drop: ['v'] }), 'SCHEMA_MISMATCH', 'Declare every column');

  await dataset(url, { schema: { id: 'int', v: 'string' } }).alter({ drop: ['v'] });
  expect(await duckdb(`FROM '${url}/*.parquet'`)).toEqual([{ id: 1 }]);
});

test('an alter of a Delta table, which has no lock, outlasts an append during each of many rounds', async () => {
  const data = await orders('delta', {});
  const storage = new LocalStorage();
  const stage = storage.stage.bind(storage);
  let id = 2;
  storage.stage = (...paths) => {
    const file = stage(...paths);
    const close = file.close.bind(file);
    file.close = async () => {
      if (id < 16) await data.write([row(++id)], APPEND);
      return close();
    };
    return file;
  };

  await dataset(data.url.slice(1), { storage }).alter({ rename: { qty: 'n' } });
  expect((await rowsById(data)).map(({ n }) => n)).toEqual(Array.from({ length: 16 }, (_, at) => at + 1));
});

import { describe, expect, test, vi } from 'vitest';
import { MemoryStorage } from '../../../adapters/index.ts';
import { dataset, fs } from '../../../src/index.ts';
import { APPEND, beforeFirst, code, commitOf, contentsOf, idsAt, row, tableAt } from './support.ts';

async function withTable(format = 'delta') {
  const options = { storage: new MemoryStorage() };
  return { options, storage: options.storage, table: await tableAt('from', format, options) };
}

/** Gives the table a checkpoint at version 5 and a commit after it, and deletes the commits before. */
async function cleanLog(table, options) {
  const first = (await fs.head(commitOf('from', 0), options)).trim().split('\n');
  const { metaData } = first.map((line) => JSON.parse(line)).find((action) => action.metaData);
  const configuration = { 'delta.checkpointInterval': '5' };
  await fs.put(commitOf('from', 4), JSON.stringify({ metaData: { ...metaData, configuration } }), options);
  await table.write([row(0, 'b')], APPEND);
  await table.delete({ k: 'b' });
  for (const version of [0, 1, 2, 3, 4]) await fs.rm(commitOf('from', version), options);
}

/**
 * Reads `url` after each single file that `call` shows or removes, which is what an interruption there would leave.
 * Gives the different results in the order in which they first came.
 */
async function statesDuring(storage, url, call, order = (files) => files) {
  const states = new Set();
  async function look() {
    // A folder with nothing but a copy's temp files is as empty as one that was just made.
    const names = Object.keys(await contentsOf(url, { storage }).catch(() => ({})));
    if (names.every((name) => name.startsWith('_copy-'))) return;
    states.add(await idsAt(url, { storage }).catch(() => 'unreadable'));
  }
  const [put, publish, remove] = ['put', 'publish', 'remove'].map((name) => storage[name].bind(storage));
  const oneByOne = (change) => async (files) => {
    for (const file of order(files)) await change([file]).then(look);
  };

  vi.spyOn(storage, 'put').mockImplementation((...args) => put(...args).finally(look));
  vi.spyOn(storage, 'publish').mockImplementation(oneByOne(publish));
  vi.spyOn(storage, 'remove').mockImplementation(oneByOne(remove));
  await call();
  vi.restoreAllMocks();
  return [...states];
}

describe.each([
  ['in order', (files) => files],
  ['in reverse', (files) => files.toReversed()],
])('if a store works through its files %s', (_, order) => {
  test.each(['whole', 'cleaned', 'foreign'])(
    'a Delta table with a %s log has its rows or cannot be read, while it is copied, moved or removed',
    async (log) => {
      const { options, storage, table } = await withTable();
      if (log === 'cleaned') await cleanLog(table, options);
      if (log === 'foreign') await fs.rm('from/_lakesink', true, options);
      const during = (url, call) => statesDuring(storage, url, call, order);

      expect(await during('to', () => fs.cp('from', 'to', true, options))).toEqual(['unreadable', '1,3']);
      expect(await during('from', () => fs.mv('from', 'moved', true, options))).toEqual([
        '1,3',
        'unreadable',
      ]);
      expect((await during('to', () => fs.rm('to', true, options))).filter((ids) => ids !== '1,3')).toEqual([
        'unreadable',
      ]);
      expect(await fs.ls('/', options)).toMatchObject([{ name: 'moved/' }]);
    },
  );

  test('a new copy of a plain dataset has all its rows or cannot be read', async () => {
    const { options, storage } = await withTable('parquet');
    const states = await statesDuring(storage, 'to', () => fs.cp('from', 'to', true, options), order);
    expect(states).toEqual(['unreadable', '1,3']);
  });

  test('an earlier copy of a plain dataset has whole jobs or cannot be read', async () => {
    const { options, storage, table } = await withTable('parquet');
    await fs.cp('from', 'to', true, options);
    await table.write([row(4), row(5, 'b')], APPEND);
    const copy = () => statesDuring(storage, 'to', () => fs.cp('from', 'to', true, options), order);

    expect(await copy()).toEqual(['1,3', 'unreadable', '1,3,4,5']);
    expect(await copy()).toEqual(['1,3,4,5']);
  });

  test('an earlier copy stays readable, and goes through the versions of its source', async () => {
    const { options, storage, table } = await withTable();
    await fs.cp('from', 'to', true, options);
    await table.write([row(4)], APPEND);
    await table.delete({ id: 1 });

    const states = await statesDuring(storage, 'to', () => fs.cp('from', 'to', true, options), order);
    expect(states).toEqual(['1,3', '1,3,4', '3,4']);
  });
});

test.each(['delta', 'parquet'])(
  'an interrupted copy of %s says so, until it is run again',
  async (format) => {
    const { options, storage } = await withTable(format);
    beforeFirst(storage, 'publish', () => Promise.reject(new Error('outage')));
    await expect(fs.cp('from', 'to', true, options)).rejects.toThrow('outage');

    await expect(idsAt('to', options)).rejects.toThrow('has not finished');
    await expect(dataset('to', options).write([row(4)], APPEND)).rejects.toThrow('has not finished');
    await fs.cp('from', 'to', true, options);
    expect(await contentsOf('to', options)).toEqual(await contentsOf('from', options));
  },
);

test.each([
  ['its rows', 'publish', () => true],
  ['its last record', 'put', (path, _bytes, options) => path.endsWith('.state') && !options?.ifAbsent],
])('bringing a plain copy up to date can be resumed, if it stopped before %s', async (_, method, matches) => {
  const { options, storage, table } = await withTable('parquet');
  await fs.cp('from', 'to', true, options);
  await table.write([row(4)], APPEND);
  beforeFirst(storage, method, () => Promise.reject(new Error('outage')), matches);
  await expect(fs.cp('from', 'to', true, options)).rejects.toThrow('outage');

  await table.write([row(5)], APPEND);
  await fs.cp('from', 'to', true, options);
  expect(await contentsOf('to', options)).toEqual(await contentsOf('from', options));
});

describe('a copy of a Delta table that was interrupted', () => {
  async function interrupted() {
    const made = await withTable();
    const isFirstCommit = (files) => files.some(({ target }) => target === commitOf('to', 0));
    beforeFirst(made.storage, 'publish', () => Promise.reject(new Error('outage')), isFirstCommit);
    await expect(fs.cp('from', 'to', true, made.options)).rejects.toThrow('outage');
    return made;
  }

  test('is finished by running it again, also after the source has grown', async () => {
    const { options, table } = await interrupted();
    expect(await fs.head(commitOf('to', 0), options)).toMatch(/copying this table from .*from.*run it again/);
    await table.write([row(4)], APPEND);
    await fs.cp('from', 'to', true, options);

    expect(await contentsOf('to', options)).toEqual(await contentsOf('from', options));
  });

  test('takes no write and no other table, and is not copied on', async () => {
    const { options } = await interrupted();
    await tableAt('other', 'delta', options);

    const writing = dataset('to', { ...options, format: 'delta' }).write([row(4)], APPEND);
    await expect(writing).rejects.toMatchObject({
      code: 'CORRUPT',
      message: expect.stringContaining('0.json'),
    });
    await expect(fs.cp('other', 'to', true, options)).rejects.toMatchObject(code('UNSAFE_OVERWRITE'));
    await expect(fs.cp('to', 'next', true, options)).rejects.toThrow(/has not finished/);
  });
});

test('a move that was interrupted as it removed its source cannot spoil the target', async () => {
  const { options, storage } = await withTable();
  const isInSource = (paths) => paths.some((path) => path.startsWith('from/'));
  beforeFirst(storage, 'remove', () => Promise.reject(new Error('outage')), isInSource);
  await expect(fs.mv('from', 'to', true, options)).rejects.toThrow('outage');

  await expect(fs.mv('from', 'to', true, options)).rejects.toThrow(/has not finished/);
  expect(await idsAt('to', options)).toBe('1,3');
});

describe('a writer at the source', () => {
  test.each([
    ['commits', ({ table }) => table.write([row(4)], APPEND)],
    ['deletes a file', async ({ options }) => fs.rm((await fs.ls('from/k=b', options))[0].path, options)],
  ])('that %s while a Delta table is read stops the copy', async (_, change) => {
    const made = await withTable();
    const { options, storage } = made;
    await fs.rm('from/_lakesink', true, options);
    const read = storage.read.bind(storage);
    let changed: Promise<unknown> | undefined;
    vi.spyOn(storage, 'read').mockImplementation(async function* (path, range) {
      if (path.startsWith('from/k=')) {
        changed ??= change(made);
        await changed;
      }
      yield* read(path, range);
    });

    await expect(fs.cp('from', 'to', true, options)).rejects.toMatchObject(code('DATASET_CHANGED'));
    expect(await fs.ls('/', options)).toMatchObject([{ name: 'from/' }]);
  });

  test('that commits just before a move removes the table keeps its rows', async () => {
    const { options, storage, table } = await withTable();
    beforeFirst(
      storage,
      'put',
      () => table.write([row(4)], APPEND),
      (path) => path === commitOf('from', 4),
    );

    await expect(fs.mv('from', 'to', true, options)).rejects.toMatchObject(code('CONFLICT'));
    await fs.mv('from', 'to', true, options);
    expect(await idsAt('to', options)).toBe('1,3,4');
  });

  test('cannot commit once a move has begun to remove the table', async () => {
    const { options, storage, table } = await withTable();
    const writing = vi.fn(() => expect(table.write([row(4)], APPEND)).rejects.toThrow(commitOf('from', 4)));
    beforeFirst(storage, 'remove', writing, (paths) => paths.includes(commitOf('from', 0)));

    await fs.mv('from', 'to', true, options);
    expect(writing).toHaveResolved();
  });
});

describe('a writer at the target keeps its commit', () => {
  test.each(['delta', 'parquet'])('if it makes a table there first, in the format %s', async (format) => {
    const { options, storage } = await withTable();
    const write = () => dataset('to', { ...options, format }).write([row(9)]);
    beforeFirst(storage, 'put', write, (path) => path === commitOf('to', 0));

    await expect(fs.cp('from', 'to', true, options)).rejects.toMatchObject(code('CONFLICT'));
    expect(await idsAt('to', options)).toBe('9');
  });

  test('if it commits to an earlier copy', async () => {
    const { options, storage, table } = await withTable();
    await fs.cp('from', 'to', true, options);
    await table.write([row(4)], APPEND);
    await table.write([row(5)], APPEND);
    beforeFirst(storage, 'publish', () => dataset('to', options).write([row(9)], APPEND));

    await expect(fs.cp('from', 'to', true, options)).rejects.toMatchObject(code('CONFLICT'));
    expect(await idsAt('to', options)).toBe('1,3,9');
  });
});

test('of two copies of Delta tables to one folder, one is made whole and the other fails', async () => {
  const { options } = await withTable();
  await tableAt('other', 'delta', options, 10);
  const outcomes = await Promise.allSettled(['from', 'other'].map((url) => fs.cp(url, 'to', true, options)));

  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  expect(await idsAt('to', options)).toBe(outcomes[0].status === 'fulfilled' ? '1,3' : '11,13');
});

test("a plain folder's journal and keys are copied after its rows", async () => {
  const { options, storage, table } = await withTable('parquet');
  await table.write([row(4)], { ...APPEND, idempotencyKey: 'key' });
  const check = vi.fn(async () => {
    const names = Object.keys(await contentsOf('to', options));
    expect(names.filter((name) => name.startsWith('k='))).toHaveLength(3);
    expect(names.filter((name) => name.startsWith('_lakesink'))).toEqual([
      '_lakesink/journal/_00000000000000000000.state',
    ]);
  });
  beforeFirst(storage, 'publish', check, (files) => files.some(({ target }) => target.includes('_lakesink')));

  await fs.cp('from', 'to', true, options);
  expect(check).toHaveResolved();
});

test('a Delta table can be moved off a full disk', async () => {
  const { options, storage } = await withTable();
  const full = new Error('the disk is full', { cause: Object.assign(new Error(), { code: 'ENOSPC' }) });
  beforeFirst(
    storage,
    'put',
    () => Promise.reject(full),
    (path) => path.startsWith('from/'),
  );

  await fs.mv('from', 'to', true, options);
  expect(await fs.ls('/', options)).toMatchObject([{ name: 'to/' }]);
});

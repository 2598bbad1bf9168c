import { readFileSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { expectFailure } from '../../support/rows.ts';
import { sharedIsMissing } from '../../support/shared.ts';
import { tempFolder } from '../../support/temp.ts';
import { watchedStore } from '../../support/watched-store.ts';
import {
  addFile,
  commit,
  newTable as handWritten,
  logFile,
  remove,
  sharedTable,
  sharedTables,
} from '../../table/delta/reading-support.ts';
import { APPEND, newTable } from '../../table/delta/writing-support.ts';

const UPSERT = { mode: 'upsert', key: 'id' };
const OVERWRITE = { mode: 'overwrite' };
const MAPPED = { properties: { 'delta.columnMapping.mode': 'name' } };

/** Each change as its version, its type and its values. */
async function changesOf(table, options = undefined) {
  const rows = await table.changes(options).collect();
  return rows.map(({ _commit_version, _change_type, _commit_timestamp, ...row }) =>
    [_commit_version, _change_type, ...Object.values(row).map(String)].join(' '),
  );
}

async function orders() {
  const table = newTable({ partitionBy: 'shop' });
  await table.write([1, 2, 3].map((id) => ({ id, total: 10 * id, shop: 'a' })));
  await table.write([{ id: 4, total: 40, shop: 'b' }], APPEND);
  await table.write([{ id: 2, total: 21, shop: 'a' }], UPSERT);
  await table.delete({ id: 1 });
  return table;
}

test('gives what each commit removed and then what it added, and no row that was only copied', async () => {
  const table = await orders();
  await table.write([{ id: 5, total: 50, shop: 'b' }], APPEND);
  expect((await table.compact()).status).toBe('committed');
  await table.restore(2);

  expect(await changesOf(table)).toEqual([
    ...['0 insert 1 10 a', '0 insert 2 20 a', '0 insert 3 30 a', '1 insert 4 40 b'],
    ...['2 delete 2 20 a', '2 insert 2 21 a', '3 delete 1 10 a', '4 insert 5 50 b'],
    ...['6 delete 5 50 b', '6 insert 1 10 a'],
  ]);
  expect(await table.changes().count()).toBe(10);
});

test('takes versions and the times that history shows', async () => {
  const table = await orders();
  const times = (await table.history()).map(({ time }) => time).reverse();
  const expected = ['2 delete 2 20 a', '2 insert 2 21 a'];

  expect(await changesOf(table, { after: 1, until: 2 })).toEqual(expected);
  expect(await changesOf(table, { after: times[1], until: times[2] })).toEqual(expected);
  expect(await changesOf(table, { after: 3 })).toEqual([]);
  expect(await changesOf(table, { after: new Date(0) })).toEqual(await changesOf(table, { after: -1 }));
  for await (const row of table.changes({ after: 0 }))
    expect(row._commit_timestamp).toEqual(times[row._commit_version]);
});

test('where judges each row alone, and columns keeps the three that describe a change', async () => {
  const table = await orders();
  expect(await changesOf(table, { where: { shop: 'b' } })).toEqual(['1 insert 4 40 b']);
  expect(await changesOf(table, { after: 1, where: { total: { gt: 20 } } })).toEqual(['2 insert 2 21 a']);
  expect(await table.changes({ where: { _change_type: 'delete', id: 1 }, columns: ['total'] }).count()).toBe(
    1,
  );
  expect(await changesOf(table, { after: 1, columns: ['id'] })).toEqual([
    '2 delete 2',
    '2 insert 2',
    '3 delete 1',
  ]);
  expect(await changesOf(table, { after: 2, columns: ['_change_type'] })).toEqual(['3 delete']);

  expect(await table.changes({ columns: ['_commit_version', 'shop'] }).schema()).toEqual([
    { name: '_commit_version', type: 'long' },
    { name: 'shop', type: 'string' },
    { name: '_change_type', type: 'string' },
    { name: '_commit_timestamp', type: 'timestamp' },
  ]);
});

test('a row counts as many times as it occurs', async () => {
  const table = newTable();
  await table.write([...'aaabcc'].map((v) => ({ v })));
  await table.write(
    [...'abbbcc'].map((v) => ({ v })),
    OVERWRITE,
  );
  expect(await changesOf(table, { after: 0 })).toEqual([
    '1 delete a',
    '1 delete a',
    '1 insert b',
    '1 insert b',
  ]);
});

test.each([
  ['double', Number.NaN, 0],
  ['double', 0, -0],
  ['string', '', null],
  ['array<string>', ['ab', 'c'], ['a', 'bc']],
  ['array<int>', [], [null]],
  ['struct<a:string,b:string>', { a: null, b: null }, null],
  ['map<string,long>', { a: 1 }, { a: 2 }],
  ['long', 2n ** 62n, 2n ** 62n + 1n],
])('a %s of %o equals itself, and differs from %o', async (type, first, second) => {
  const table = newTable({ schema: { id: 'int', v: type } });
  await table.write([1, 2].map((id) => ({ id, v: first })));
  await table.write(
    [
      { id: 2, v: second },
      { id: 1, v: first },
    ],
    OVERWRITE,
  );
  expect(await changesOf(table, { after: 0, columns: ['id'] })).toEqual(['1 delete 2', '1 insert 2']);
});

test("an append's files are read once, and a compaction's never", async () => {
  const { storage, requests } = watchedStore();
  const table = dataset('t', { storage, format: 'delta' });
  await table.write([{ id: 1 }]);
  const { files } = await table.write([{ id: 2 }], APPEND);
  await table.compact();

  requests.length = 0;
  expect(await changesOf(table, { after: 0 })).toEqual(['1 insert 2']);
  expect(requests.filter(({ path }) => path.endsWith('.parquet'))).toEqual([
    { method: 'read', path: `t/${files[0].path}` },
  ]);
});

describe('columns that change', () => {
  test('an added column is null in older rows, and a new partitioning is no change', async () => {
    const table = newTable({ partitionBy: 'shop' });
    await table.write([
      { id: 1, shop: 'a' },
      { id: 2, shop: 'b' },
    ]);
    await dataset(table.url, { partitionBy: 'id' }).write(
      [
        { id: 1, shop: 'a' },
        { id: 2, shop: 'b', note: 'x' },
      ],
      OVERWRITE,
    );

    const columns = ['id', 'shop', 'note'];
    expect(await changesOf(dataset(table.url), { after: 0, columns })).toEqual([
      '1 delete 2 b null',
      '1 insert 2 b x',
    ]);
    expect(await changesOf(dataset(table.url), { columns, where: { id: 1, shop: 'a' } })).toEqual([
      '0 insert 1 a null',
    ]);
  });

  test('under column mapping, older rows have the new names', async () => {
    const table = newTable({ ...MAPPED, partitionBy: 'shop' });
    await table.write([{ id: 1, old: 'x', shop: 'a' }]);
    await table.alter({ rename: { id: 'key', shop: 'store' }, drop: ['old'] });
    expect(
      await table
        .changes({ where: { store: 'a' } })
        .drop('_commit_timestamp')
        .collect(),
    ).toEqual([{ key: 1, store: 'a', _change_type: 'insert', _commit_version: 0 }]);
  });

  test.each([
    ['always had', MAPPED],
    ['later got', {}],
  ])('a restored column is refused in a table that %s column mapping', async (_, options) => {
    const table = newTable(options);
    await table.write([{ id: 1, v: 'x' }]);
    await table.alter(MAPPED);
    const { version: dropped } = await table.alter({ drop: ['v'] });
    const { version } = await table.restore(0);
    await table.write([{ id: 2, v: 'y' }], APPEND);

    // The value 'x' returns although no row changes, so no list of changed rows could show it.
    const reason = `Version ${version} of ${table.url} brought back 'v'`;
    for (const after of [undefined, dropped])
      await expectFailure(changesOf(table, { after }), 'SCHEMA_MISMATCH', reason);
    expect(await changesOf(table, { columns: ['id'] })).toEqual(['0 insert 1', `${version + 1} insert 2`]);
    expect(await changesOf(table, { after: version })).toEqual([`${version + 1} insert 2 y`]);
  });

  test('rows from before column mapping keep the values of partition columns that were renamed since', async () => {
    const table = newTable({ partitionBy: ['a', 'b'] });
    await table.write([{ id: 1, a: 'x', b: 'y' }]);
    await table.alter(MAPPED);
    await table.alter({ rename: { a: 'b', b: 'c' } });

    const changes = table.changes({ where: { c: 'y' } });
    expect(await changes.collect()).toMatchObject([{ id: 1, b: 'x', c: 'y' }]);
  });

  test.each([
    [{ rename: { v: 'w' } }, "has a column 'w' in place of 'v'"],
    [{ types: { v: 'long' } }, "changed the type of 'v', which was string"],
  ])('%j is refused inside a range, unless that column is left out', async (alteration, reason) => {
    const table = newTable();
    await table.write([{ id: 1, v: '7' }]);
    await table.alter(alteration);

    await expectFailure(
      changesOf(table),
      'SCHEMA_MISMATCH',
      `Version 1 of ${table.url} ${reason}`,
      'until 0 and after 1',
    );
    expect(await changesOf(table, { until: 0 })).toEqual(['0 insert 1 7']);
    expect(await changesOf(table, { columns: ['id'] })).toEqual(['0 insert 1']);
  });
});

describe('the logs of other writers', () => {
  test('a tombstone needs no size or partition values', async () => {
    const folder = handWritten({ id: 'integer', k: 'string' }, { partitionColumns: ['k'] });
    commit(folder, 1, await addFile(folder, 'a.parquet', 'SELECT 1 AS id', { partitionValues: { k: 'x' } }));
    commit(folder, 2, remove('a.parquet'));
    expect(await changesOf(dataset(folder))).toEqual(['1 insert 1 x', '2 delete 1 x']);
  });

  test('where finds a deleted row that lies outside the bounds of the rows that its file has left', async () => {
    const table = newTable({ properties: { 'delta.enableDeletionVectors': 'true' } });
    await table.write(Array.from({ length: 100 }, (_, id) => ({ id })));
    await table.delete({ id: 0 });

    const lines = readFileSync(logFile(table.url, 1), 'utf8').trim().split('\n');
    const { add } = lines.map((line) => JSON.parse(line)).find((action) => action.add);
    expect(add.deletionVector).toBeDefined();
    const stats = JSON.stringify({ ...JSON.parse(add.stats), minValues: { id: 1 }, tightBounds: true });
    commit(table.url, 1, remove(add.path), { add: { ...add, stats } });

    expect(await changesOf(dataset(table.url), { after: 0, where: { id: 0 } })).toEqual(['1 delete 0']);
  });

  test("change files take the place of a commit's other files, which may be gone", async () => {
    const folder = handWritten({ id: 'integer' });
    const rows = "VALUES (2, 'update_postimage'), (1, 'update_preimage'), (3, 'insert'), (4, 'delete')";
    const { add } = await addFile(folder, '_change_data/c.parquet', `FROM (${rows}) t(id, _change_type)`);
    commit(folder, 1, { add: { ...add, path: 'gone.parquet' } }, { cdc: { ...add, dataChange: false } });
    expect(await changesOf(dataset(folder))).toEqual([
      '1 delete 4',
      '1 update_preimage 1',
      '1 insert 3',
      '1 update_postimage 2',
    ]);
  });

  test('a change file with an unknown type is damage', async () => {
    const folder = handWritten({ id: 'integer' });
    const { add } = await addFile(folder, 'c.parquet', "SELECT 1 AS id, 'moved' AS _change_type");
    commit(folder, 1, { cdc: add });
    await expectFailure(changesOf(dataset(folder)), 'CORRUPT', "change type 'moved'");
  });
});

test('what cannot be read is refused, with the way out', async () => {
  const folder = dataset(tempFolder());
  await folder.write([{ id: 1 }]);
  await expectFailure(changesOf(folder), 'INVALID_OPTION', 'convertToDelta');
  await expectFailure(changesOf(newTable()), 'NOT_FOUND', 'There is no dataset');

  const table = newTable({ properties: { 'delta.checkpointInterval': 2 } });
  for (const id of [0, 1, 2, 3]) await table.write([{ id }], APPEND);
  await expectFailure(changesOf(table, { after: 9 }), 'NOT_FOUND', 'Its newest is 3');
  await expectFailure(changesOf(table, { after: 2, until: 1 }), 'INVALID_OPTION', 'Swap them');
  expect(() => table.changes({ after: '2' })).toThrow("a version's number or a Date");

  for (const version of [0, 1]) rmSync(logFile(table.url, version));
  await expectFailure(
    changesOf(table, { after: 0 }),
    'NOT_FOUND',
    'no longer holds version 1',
    'set after to 1',
  );
  expect(await changesOf(table, { after: 1 })).toEqual(['2 insert 2', '3 insert 3']);

  const audit = newTable();
  await audit.write(table.changes({ after: 2 }));
  await expectFailure(changesOf(audit), 'SCHEMA_MISMATCH', "a column '_change_type' of its own");
});

describe.skipIf(sharedIsMissing)('the tables in ../shared/delta', () => {
  const spelt = (row) => JSON.stringify(row, (_, value) => (typeof value === 'bigint' ? `${value}` : value));
  const withHistory = sharedTables.filter(({ rowsByVersion = {} }) => Object.keys(rowsByVersion).length > 1);

  test.each(withHistory)("$name: its changes lead from each version's rows to the next's", async (about) => {
    expect.hasAssertions();
    const table = dataset(sharedTable(about.name));
    const versions = Object.keys(about.rowsByVersion).map(Number);
    for (const [index, until] of versions.slice(1).entries()) {
      const after = versions[index];
      const [before, now] = [table.read({ asOf: after }), table.read({ asOf: until })];
      if (spelt(await before.schema()) !== spelt(await now.schema())) continue;

      const rows = (await before.collect()).map(spelt);
      for await (const { _change_type, _commit_version, _commit_timestamp, ...row } of table.changes({
        after,
        until,
      })) {
        if (/insert|postimage/.test(_change_type)) rows.push(spelt(row));
        else expect(rows.splice(rows.indexOf(spelt(row)), 1)).toEqual([spelt(row)]);
      }
      expect(rows.sort()).toEqual((await now.collect()).map(spelt).sort());
    }
  });
});

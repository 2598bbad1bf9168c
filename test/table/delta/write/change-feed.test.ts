import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { locate } from '../../../../src/locate/locate.ts';
import { judgeFeed } from '../../../support/delta-judge.ts';
import { duckdb } from '../../../support/duckdb.ts';
import { expectFailure } from '../../../support/rows.ts';
import { dataFiles, isCommit, justBefore } from '../upkeep/support.ts';
import { APPEND, FEED, last, newTable, VECTORS } from '../writing-support.ts';

const UPSERT = { mode: 'upsert', key: 'id' };

const changeFiles = ({ url }) => dataFiles(url).filter((path) => path.startsWith('_change_data/'));

describe.each([
  ['alone', {}, 'v'],
  ['beside vectors', VECTORS, 'v'],
  ['under column mapping', VECTORS, 'the value'],
])('the change feed %s', (_name, more, column) => {
  const row = (id, k, value) => ({ id, k, [column]: value });

  async function fourRows(properties = { ...FEED, ...more }) {
    const schema = { id: 'int', k: 'string', [column]: 'string' };
    const data = newTable({ properties, schema, partitionBy: 'k' });
    await data.write([row(1, 'a b', 'old'), row(2, 'a b', 'old'), row(3, 'a b', 'old'), row(4, null, 'old')]);
    return data;
  }

  async function feedOf({ url }, job) {
    const rows = await judgeFeed(url, (await job).version);
    return rows.map((row) => `${row.id} ${row._change_type} ${row.k} ${row[column]}`).sort();
  }

  async function racing(data, rival) {
    const { storage, path } = await locate(data.url, {});
    return dataset(path, { storage: justBefore(storage, isCommit, rival) });
  }

  test('has each kind of change of an upsert, and no copied row', async () => {
    const data = await fourRows();
    const source = [
      row(1, '50%', 'moved'),
      { id: 2, k: 'a b', op: 'd' },
      row(4, null, 'new'),
      row(5, null, 'new'),
    ];
    expect(await feedOf(data, data.write(source, { ...UPSERT, deleteWhen: { op: 'd' } }))).toEqual([
      '1 update_postimage 50% moved',
      '1 update_preimage a b old',
      '2 delete a b old',
      '4 update_postimage null new',
      '4 update_preimage null old',
      '5 insert null new',
    ]);
    for (const file of last(data, 'cdc')) {
      expect(file).toMatchObject({
        dataChange: false,
        path: expect.stringMatching(/^_change_data\/k=.*\/cdc-/),
      });
    }
  });

  test('has the kept values of a partial row, one update for a doubled key, and no row that lost', async () => {
    const data = await fourRows();
    await data.write([row(1, 'a b', 'old')], APPEND);
    const source = [row(2, 'a b', 'first'), row(2, 'a b', 'second'), { id: 1, k: 'c' }];
    expect(await feedOf(data, data.write(source, { ...UPSERT, missingColumns: 'keep' }))).toEqual([
      '1 delete a b old',
      '1 update_postimage c old',
      '1 update_preimage a b old',
      '2 update_postimage a b second',
      '2 update_preimage a b old',
    ]);
  });

  test("has only what differs under missingRows: 'delete'", async () => {
    const data = await fourRows();
    const source = [row(1, 'a b', 'old'), row(2, 'a b', 'new')];
    expect(await feedOf(data, data.write(source, { ...UPSERT, missingRows: 'delete' }))).toEqual([
      '2 update_postimage a b new',
      '2 update_preimage a b old',
      '3 delete a b old',
      '4 delete null old',
    ]);
  });

  test('has the rows of an update and of a delete, and each only once', async () => {
    const data = await fourRows();
    expect(await feedOf(data, data.update({ id: 2 }, { [column]: 'set' }))).toEqual([
      '2 update_postimage a b set',
      '2 update_preimage a b old',
    ]);
    expect(await feedOf(data, data.delete({ id: 1 }))).toEqual(['1 delete a b old']);
    expect(await feedOf(data, data.delete({ k: 'a b' }))).toEqual(['2 delete a b set', '3 delete a b old']);
  });

  test('needs no change file for a job that only inserts, drops whole files or compacts', async () => {
    const data = await fourRows();
    expect(await feedOf(data, data.write([row(5, null, 'new')], UPSERT))).toEqual(['5 insert null new']);
    expect(await feedOf(data, data.compact())).toEqual([]);
    expect(await feedOf(data, data.delete({ k: null }))).toEqual(['4 delete null old', '5 delete null new']);
    await data.delete({ id: 1 }, { dryRun: true });
    expect(changeFiles(data)).toEqual([]);
  });

  test('has the net change of a restore', async () => {
    const data = await fourRows();
    await data.delete({ id: 1 });
    await data.write([row(2, 'a b', 'new'), row(5, 'c', 'new')], UPSERT);
    expect(await feedOf(data, data.restore(1))).toEqual([
      '2 delete a b new',
      '2 insert a b old',
      '5 delete c new',
    ]);
    expect(await feedOf(data, data.restore(0))).toEqual(['1 insert a b old']);

    const { version } = await data.write([row(6, null, 'new')], APPEND);
    await data.compact();
    expect(await feedOf(data, data.restore(version))).toEqual([]);
  });

  test("has only the last attempt of a job that caught up, and leaves no other attempt's files", async () => {
    const data = await fourRows();
    const slow = await racing(data, () =>
      data.write([row(1, 'a b', 'theirs'), row(5, 'c', 'theirs')], UPSERT),
    );
    expect(
      await feedOf(
        data,
        slow.write(
          [1, 4, 5].map((id) => row(id, 'c', 'ours')),
          UPSERT,
        ),
      ),
    ).toEqual([
      '1 update_postimage c ours',
      '1 update_preimage a b theirs',
      '4 update_postimage c ours',
      '4 update_preimage null old',
      '5 update_postimage c ours',
      '5 update_preimage c theirs',
    ]);
    expect(changeFiles(data)).toHaveLength(2 + last(data, 'cdc').length);
  });

  test('has the rows of a job that began before it was turned on', async () => {
    const data = await fourRows(more);
    const slow = await racing(data, () => data.alter({ properties: FEED }));
    expect(await feedOf(data, slow.delete({ id: 1 }))).toEqual(['1 delete a b old']);
  });
});

test("a mapped change file has the table's field ids, and none for the kind", async () => {
  const data = newTable({ properties: FEED });
  await data.write([1, 2].map((id) => ({ 'the id': id })));
  await data.delete({ 'the id': 1 });

  const [{ path }] = last(data, 'cdc');
  const fields = await duckdb(`SELECT name, field_id FROM parquet_schema('${data.url}/${path}') OFFSET 1`);
  expect(fields).toEqual([
    { name: expect.stringMatching(/^col-/), field_id: '1' },
    { name: '_change_type', field_id: null },
  ]);
});

test('an alter that would rewrite files is refused, even if there are none', async () => {
  const data = newTable({ properties: FEED, schema: { id: 'int', v: 'int' } });
  await data.write([]);
  await expectFailure(data.alter({ types: { v: 'string' } }), 'UNSUPPORTED', 'changeDataFeed');
});

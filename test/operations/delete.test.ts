import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset, day } from '../../src/index.ts';
import { beforeCommits, inEachFormat } from '../support/changing.ts';
import { duckdb } from '../support/duckdb.ts';
import { everywhere, onDisk } from '../support/protocols.ts';
import { expectFailure, generate, idsOf, rowsById } from '../support/rows.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';

const CUSTOMERS = ['ann', null, 'bob', '', 'é'];
const row = (id) => ({ id, customer: CUSTOMERS[id % 5], k: id < 10 ? 'a' : 'b' });

async function filled(table) {
  const data = await table.fresh({ partitionBy: 'k' });
  await data.write(generate(20, row));
  return data;
}

describe.each(everywhere)('on $name', (table) => {
  test.skipIf(table.skip || table.hasFeatures)(
    'a delete rewrites only the files that hold a match',
    async () => {
      const data = await filled(table);
      const result = await data.delete({ id: [1, 2] });
      expect(result).toMatchObject({ status: 'committed', inserted: 0, updated: 0, deleted: 2, rows: 8 });
      expect(result.replaced).toHaveLength(1);
      expect(await data.read().count()).toBe(18);
      expect((await data.history())[0].mode).toBe('delete');
    },
  );
});

describe.each(inEachFormat)('in $name', (table) => {
  test.each([
    [{ customer: 'ann' }, ({ customer }) => customer === 'ann'],
    [{ customer: [null, 'é', ''] }, ({ customer }) => customer !== 'ann' && customer !== 'bob'],
    [
      { customer: { ne: 'ann' }, k: 'b' },
      ({ customer, k }) => k === 'b' && ![null, 'ann'].includes(customer),
    ],
    [{ customer: { gt: 'ann', lte: 'bob' } }, ({ customer }) => customer === 'bob'],
    [{ k: 'a' }, ({ k }) => k === 'a'],
    [{ id: { gte: 0 } }, () => true],
  ])('deleting %o removes what read gives', async (where, matches) => {
    const data = await filled(table);
    const all = [...generate(20, row)];
    expect(await rowsById(data, { where })).toEqual(all.filter(matches));
    expect((await data.delete(where)).deleted).toBe(all.filter(matches).length);
    expect(await rowsById(data)).toEqual(all.filter((stored) => !matches(stored)));
  });
});

describe.each(onDisk)('on $name', (table) => {
  test('bad input, a dry run and a condition that matches nothing change nothing', async () => {
    const data = await filled(table);
    const before = filesBelow(data.url);
    await expectFailure(data.delete({}), 'INVALID_OPTION', 'needs a condition');
    await expectFailure(data.delete(), 'INVALID_OPTION', 'where must be an object');
    await expectFailure(data.delete({ id: undefined }), 'INVALID_OPTION', 'undefined');
    await expectFailure(data.delete({ ID: 1 }), 'INVALID_OPTION', "no column 'ID'");
    await expectFailure((await table.fresh()).delete({ id: 1 }), 'NOT_FOUND');
    expect(await data.delete({ id: 99 })).toMatchObject({ skipped: 'nothing-to-do', deleted: 0 });
    expect(await data.delete({ customer: 'ann' }, { dryRun: true })).toMatchObject({
      status: 'dry-run',
      deleted: 4,
    });
    expect(filesBelow(data.url)).toEqual(before);
  });

  test('a time that falls inside a partition removes only its rows', async () => {
    const data = await table.fresh({ partitionBy: day('at') });
    await data.write(generate(4, (id) => ({ id, at: new Date(Date.UTC(2024, 0, 1, 12 * id)) })));
    await data.delete({ at: { lt: '2024-01-02T06:00:00Z' } });
    expect(await idsOf(data)).toEqual([3]);
  });

  test('it starts again after a rival has moved a matching row', async () => {
    const other = await filled(table);
    const rival = () => other.write([{ id: 11, customer: 'ann', k: 'c' }], { mode: 'upsert', key: 'id' });
    const { data } = beforeCommits(other, (file) => file === 1 && rival());
    expect((await data.delete({ customer: 'ann' })).deleted).toBe(5);
    expect(await other.read().count()).toBe(15);
  });

  test('it succeeds at once beside a sink that keeps committing to the same partition', async () => {
    const other = await filled(table);
    const sink = other.sink({ commitEvery: { rows: 1 } });
    let written = 0;
    function commitRow() {
      sink.write({ id: 100 + written++, customer: 'new', k: 'a' });
      return once(sink, 'commit');
    }

    await commitRow();
    const { data, stagedFiles } = beforeCommits(other, (file) => file === 1 && commitRow().then(commitRow));
    const { deleted } = await data.delete({ customer: 'ann' });
    await commitRow();
    await once(sink.end(), 'finish');
    expect([deleted, stagedFiles(), await other.read().count()]).toEqual([4, 2, 20]);
  });
});

describe('in a folder that another tool wrote', () => {
  test('CSV keeps its spelling and its folder', async () => {
    const folder = tempFolder();
    mkdirSync(`${folder}/month=06`);
    writeFileSync(`${folder}/month=06/part-00000.csv`, 'id,price\n1,1.10\n2,2.50\n3,3.00\n');
    await dataset(folder).delete({ price: 2.5 });
    const { files } = await dataset(folder).write([{ id: 3, price: 4.5, month: '06' }], {
      mode: 'upsert',
      key: 'id',
    });
    expect(files.map(({ path }) => path)).toEqual([expect.stringMatching(/^month=06\//)]);
    expect(readFileSync(`${folder}/${files[0].path}`, 'utf8').split('\n').sort()).toEqual([
      '',
      '1,1.10',
      '3,4.5',
      'id,price',
    ]);
  });

  test('Parquet is rewritten only once every column is declared, and is dropped whole without that', async () => {
    const folder = `${tempFolder()}/t`;
    await duckdb(
      `COPY (SELECT range AS id, range % 2 AS k FROM range(6)) TO '${folder}' (FORMAT parquet, PARTITION_BY k)`,
    );
    const before = filesBelow(folder);
    await expectFailure(dataset(folder).delete({ id: 0 }), 'SCHEMA_MISMATCH', 'Another tool', "'id'");
    await expectFailure(
      dataset(folder).write([{ id: 0, k: 0 }], { mode: 'upsert', key: 'id' }),
      'SCHEMA_MISMATCH',
      'Another tool',
    );
    expect(filesBelow(folder)).toEqual(before);

    await dataset(folder).delete({ k: 1 });
    await dataset(folder, { schema: { id: 'long' } }).delete({ id: 0 });
    expect(await idsOf(dataset(folder))).toEqual([2, 4]);
  });
});

// One pass through every operation, on each protocol and store. The details are tested beside each operation.
import { describe, expect, test } from 'vitest';
import { dataset, fs } from '../../src/index.ts';
import { onEveryStore } from '../support/protocols.ts';
import { expectFailure, idsOf, rowsById } from '../support/rows.ts';
import { everyStore } from '../support/stores.ts';

const APPEND = { mode: 'append' };
const row = (id, d, v = 'old') => ({ id, v, d });

describe.each(onEveryStore)('$name', (table) => {
  const it = test.skipIf(table.skip);

  it('appends at once, a compaction and each kind of overwrite leave the right rows', async () => {
    const data = await table.fresh({ partitionBy: 'd', schema: { id: 'long', v: 'string', d: 'long' } });
    await Promise.all([row(1, 1), row(2, 1), row(3, 2)].map((each) => data.write([each], APPEND)));
    await expectFailure(data.write([row(9, 1)]), 'ALREADY_EXISTS', data.url);

    await data.compact();
    expect(await data.partitions()).toMatchObject([{ files: 1 }, { files: 1 }]);
    await data.write([row(4, 2)], { mode: 'overwritePartitions' });
    expect(await idsOf(data)).toEqual([1, 2, 4]);
    await data.write([row(5, 1)], { replaceWhere: { d: 1 } });
    expect(await idsOf(data)).toEqual([4, 5]);

    const job = await data.beginJob({ mode: 'overwrite', tasks: 1 });
    await data.commitJob(job, [await data.writeTask(job, 0, [row(6, 3)])]);
    await data.repair({ olderThan: 0 });
    expect(await idsOf(data)).toEqual([6]);
    expect(await data.history()).toMatchObject(Array(7).fill({ outcome: 'committed' }));
  });

  it('an upsert, a delete and an alter change rows and columns', async () => {
    const data = await table.fresh({ partitionBy: 'd' });
    await data.write([row(1, 1), row(2, 1)]);

    const upsert = await data.write([row(2, 1, 'new'), row(3, 1)], { mode: 'upsert', key: 'id' });
    expect(upsert).toMatchObject({ inserted: 1, updated: 1 });
    expect(await data.delete({ id: 1 })).toMatchObject({ deleted: 1 });
    await table.alter(data, { rename: { v: 'note' } });
    expect(await rowsById(data)).toEqual([
      { id: 2, note: 'new', d: 1 },
      { id: 3, note: 'old', d: 1 },
    ]);
  });

  it('partial rows, a remembered delete, an update and a whole source change rows', async () => {
    const data = await table.fresh({ partitionBy: 'd' });
    const upsert = { mode: 'upsert', key: 'id' };
    const feed = { ...upsert, latestBy: 'd', missingColumns: 'keep', deleteWhen: { op: 'd' } };
    await data.write([row(1, 1), row(2, 1), { id: 3, d: 2, op: 'd' }], feed);
    expect(await data.write([{ id: 1, d: 2 }, row(3, 1)], feed)).toMatchObject({ updated: 1, unchanged: 1 });
    await data.update({ id: 2 }, ({ d }) => ({ d: d + 2 }));
    expect(await rowsById(data)).toEqual([row(1, 2), row(2, 3)]);

    expect(await data.repair({ forgetDeletesOlderThan: 0 })).toMatchObject({ expiredDeletes: 1 });
    await data.write([row(2, 3), row(3, 1)], { ...upsert, missingRows: 'delete' });
    expect(await rowsById(data)).toEqual([row(2, 3), row(3, 1)]);
  });

  it('a file, a key and an offset each land once', async () => {
    const { url, options, storeOptions } = await table.place();
    const data = dataset(`${url}/out`, options);
    await fs.put(`${url}/in/a.csv`, 'id\n1\n', storeOptions);
    const files = dataset(`${url}/in`, { ...storeOptions, files: '*.csv' });
    const load = () => data.write(files.read(), { ...APPEND, newFilesOnly: true });
    const offsets = { stream: 's', of: ({ id }) => id };

    for (const rows of [1, 0]) {
      expect(await load()).toMatchObject({ rows });
      expect(await data.write([{ id: 2 }], { ...APPEND, idempotencyKey: 'x' })).toMatchObject({ rows });
      expect(await data.write([{ id: 3 }], { ...APPEND, offsets })).toMatchObject({ rows });
    }
    expect(await idsOf(data)).toEqual([1, 2, 3]);
  });
});

describe.each(everyStore)('on $name', (store) => {
  test.skipIf(store.skip)('a folder becomes a Delta table, which is restored and vacuumed', async () => {
    const { url, options } = await store.fresh();
    const data = dataset(url, { ...options, partitionBy: 'd' });
    await data.write([row(1, 1)]);
    expect(await data.convertToDelta()).toMatchObject({ status: 'committed', rows: 1 });

    await data.write([row(2, 2)], { mode: 'overwrite' });
    expect(await idsOf(data, { asOf: 0 })).toEqual([1]);
    await data.restore(0);
    await data.vacuum({ olderThan: 0, force: true });
    expect(await idsOf(data)).toEqual([1]);

    const entries = await fs.ls(url, { ...options, recursive: true });
    expect(entries.filter(({ name }) => name.startsWith('part-'))).toHaveLength(1);
  });
});

// A compaction commits the files that no other job has replaced meanwhile.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { locate } from '../../src/locate/locate.ts';
import { onDisk } from '../support/protocols.ts';
import { generate } from '../support/rows.ts';
import { filesBelow } from '../support/temp.ts';
import { VECTORS } from '../table/delta/writing-support.ts';

const UPSERT = { mode: 'upsert', key: 'id' };

/** The table as another process has it, which awaits `rival(path)` before it closes each file that it stages. */
async function besideRival(url, rival) {
  const { storage, path } = await locate(url, {});
  function stage(temp, target) {
    const file = storage.stage(temp, target);
    const close = () => rival(target).then(() => file.close());
    return { write: (chunk) => file.write(chunk), abort: () => file.abort(), close };
  }
  const get = (_, name) => (name === 'stage' ? stage : (storage[name]?.bind?.(storage) ?? storage[name]));
  return dataset(path, { storage: new Proxy(storage, { get }) });
}

describe.each(onDisk)('$name', (place) => {
  /** A table with a file for each row, and a way to change a row that keeps a model in step. */
  async function tableOf(count, partitionOf) {
    const table = await place.fresh({ partitionBy: 'k' });
    const rows = [...generate(count, (id) => ({ id, rev: 0, k: partitionOf(id) }))];
    await table.write(rows, { maxRecordsPerFile: 1 });

    async function change(id) {
      rows[id].rev++;
      await table.write([rows[id]], UPSERT);
    }
    async function expectRightRows() {
      const asText = (some) => some.map(({ id, rev, k }) => `${id} ${rev} ${k}`).sort();
      expect(asText(await place.judge(table.url))).toEqual(asText(rows));
      expect(filesBelow(table.url).filter((path) => path.startsWith('_lakesink/jobs/'))).toEqual([]);
    }
    const fileCounts = async () => (await table.partitions()).map(({ files }) => files);
    return { table, change, expectRightRows, fileCounts };
  }

  test('a file that is changed all the time is left out, and other partitions are merged once', async () => {
    const { table, change, expectRightRows, fileCounts } = await tableOf(20, (id) =>
      id < 10 ? 'cold' : 'hot',
    );
    const staged = [];
    const compacting = await besideRival(table.url, async (path) => {
      staged.push(path.match(/k=(\w+)/)[1]);
      if (path.includes('k=hot')) await change(15);
    });

    const { status, rows, warnings } = await compacting.compact();
    expect([status, rows, warnings]).toEqual([
      'committed',
      19,
      [expect.stringMatching(/^1 of 20 files.*k=hot/)],
    ]);
    expect([await fileCounts(), staged.sort()]).toEqual([
      [1, 2],
      ['cold', 'hot', 'hot'],
    ]);
    await expectRightRows();
    expect((await table.history()).map(({ outcome }) => outcome)).not.toContain('aborted');
  });

  test('most files are merged although each round loses another', async () => {
    const { table, change, expectRightRows, fileCounts } = await tableOf(60, () => 'a');
    let changes = 0;
    const tasks = new Set();
    const compacting = await besideRival(table.url, async (path) => {
      // The first two rounds stage one file each, and the last two four.
      tasks.add(path);
      if ([1, 2, 3, 7].includes(tasks.size)) await change(changes++);
    });

    const { status, rows } = await compacting.compact();
    expect([status, changes]).toEqual(['committed', 4]);
    expect(rows).toBeGreaterThan(45);
    expect((await fileCounts())[0]).toBeLessThan(20);
    await expectRightRows();
  });

  test('it commits nothing if another compaction has done its work', async () => {
    const { table, expectRightRows, fileCounts } = await tableOf(4, () => 'a');
    const compacting = await besideRival(table.url, () => table.compact());

    expect(await compacting.compact()).toMatchObject({
      status: 'skipped',
      warnings: [expect.stringMatching(/^4 of 4 files/)],
    });
    expect(await fileCounts()).toEqual([1]);
    await expectRightRows();
  });

  test('a file that is replaced and deleted before it is read is left out', async () => {
    const { table, change, expectRightRows, fileCounts } = await tableOf(5, () => 'a');
    const { storage, path } = await locate(table.url, {});
    let rival = null;
    async function* read(file, range) {
      if (file.endsWith('.parquet')) {
        rival ??= change(2).then(
          () => place.name.startsWith('delta') && table.vacuum({ olderThan: 0, force: true }),
        );
        await rival;
      }
      yield* storage.read(file, range);
    }
    const get = (_, name) => (name === 'read' ? read : (storage[name]?.bind?.(storage) ?? storage[name]));

    const result = await dataset(path, { storage: new Proxy(storage, { get }) }).compact();
    expect([result.rows, await fileCounts()]).toEqual([4, [2]]);
    await expectRightRows();
  });
});

test('a file that a Delta table has lost fails the compaction', async () => {
  const table = await onDisk[1].fresh();
  const { files } = await table.write([{ id: 1 }, { id: 2 }, { id: 3 }], { maxRecordsPerFile: 1 });
  rmSync(join(table.url, files[0].path));

  await expect(table.compact()).rejects.toThrow(files[0].path);
  expect(await table.history()).toHaveLength(1);
});

test('a file that gains a deletion vector is left out, so that its row stays deleted', async () => {
  const table = await onDisk[1].fresh({ properties: VECTORS });
  await table.write(
    generate(6, (id) => ({ id })),
    { maxRecordsPerFile: 2 },
  );
  const compacting = await besideRival(table.url, () => table.delete({ id: 0 }));

  expect(await compacting.compact()).toMatchObject({ rows: 4, warnings: [expect.stringMatching(/^1 of 3/)] });
  expect((await onDisk[1].judge(table.url)).map(({ id }) => Number(id)).sort()).toEqual([1, 2, 3, 4, 5]);
});

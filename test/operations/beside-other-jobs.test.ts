// Upserts, updates and deletes while other jobs commit. Each rival is placed by an event, and none by time.
import { cpSync, symlinkSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LocalStorage } from '../../adapters/local/storage.ts';
import { MemoryStorage } from '../../adapters/memory/storage.ts';
import { createDataFrame, dataset } from '../../src/index.ts';
import { isFullRun } from '../support/full-run.ts';
import { onDisk } from '../support/protocols.ts';
import { expectFailure, rowsById } from '../support/rows.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';
import { VECTORS } from '../table/delta/writing-support.ts';

const SCHEMA = { id: 'long', v: 'long', k: 'string' };
const UPSERT = { mode: 'upsert', key: 'id' };
const APPEND = { mode: 'append' };

/** `rows('a1=10')` is a row in partition a, whose id is 1 and whose value is 10. */
const rows = (text) =>
  Array.from(text.matchAll(/(\w)(\d+)=(\d+)/g), ([, k, id, v]) => ({ id: Number(id), v: Number(v), k }));
const contentsOf = async (data) => (await rowsById(data)).map(({ id, v, k }) => `${k}${id}=${v}`).join(' ');
const plusOne = ({ v }) => ({ v: v + 1 });

/** Rows 1 and 2 share a file, row 3 has another in their partition, and rows 4 and 5 have one each in a second. */
async function filled(table) {
  const data = await table.fresh({ partitionBy: 'k', schema: SCHEMA });
  await data.write(rows('a1=10 a2=20 b4=40'));
  await data.write(rows('a3=30 b5=50'), APPEND);
  return data;
}

/**
 * The dataset as another machine sees it. `rival` is awaited once, before the first matching request, and may then
 * commit. `read` and `staged` list the data files that the machine has opened and written.
 */
function racing({ url }, method, rival) {
  const disk = new LocalStorage();
  const [read, staged] = [[], []];
  let rivalDone = null;
  function before(called) {
    if (called !== method) return;
    rivalDone ??= rival();
    return rivalDone;
  }

  const overrides = {
    async *read(path, range) {
      if (/\/part-[^/]*$/.test(path)) {
        await before('read');
        read.push(path);
      }
      yield* disk.read(path, range);
    },
    stage(temp, target) {
      const file = disk.stage(temp, target);
      staged.push(target);
      async function close() {
        await before('stage');
        return file.close();
      }
      return { write: (chunk) => file.write(chunk), abort: () => file.abort(), close };
    },
  };
  const storage = new Proxy(disk, {
    get: (_, name) => overrides[name] ?? disk[name]?.bind?.(disk) ?? disk[name],
  });
  return { slow: dataset(url.slice(1), { storage }), read, staged };
}

/** Each changes row 1, and so rewrites its file. */
const JOBS = {
  upsert: (data, options) => data.write(rows('a1=11'), { ...UPSERT, ...options }),
  update: (data, options) => data.update({ id: 1 }, plusOne, options),
  delete: (data, options) => data.delete({ id: 1 }, options),
};
const ROW_1_AFTER = { upsert: 'a1=11 ', update: 'a1=11 ', delete: '' };

const RIVALS_OF_ROW_1 = {
  changed: (data) => data.update({ id: 1 }, { v: 99 }),
  moved: (data) => data.update({ id: 1 }, { k: 'b' }),
  removed: (data) => data.delete({ id: 1 }),
  'given another key': (data) => data.update({ id: 1 }, { id: 9 }),
  'added again': (data) => data.write(rows('b1=99'), APPEND),
  overwritten: (data) => data.write(rows('c7=70'), { mode: 'overwrite' }),
};

async function changeOtherPartitionAndCompact(data) {
  await data.update({ id: 4 }, plusOne);
  await data.write(rows('b6=60'), APPEND);
  await data.delete({ id: 5 });
  await data.compact();
}

/** The job must fail, and leave the table as its rival did. */
async function expectLostUpdatePrevented(data, rival, start) {
  let left = '';
  const job = start(async () => {
    await rival(data);
    left = await contentsOf(data);
  });
  await expectFailure(job, 'CONFLICT');
  expect(await contentsOf(data)).toBe(left);
}

describe.each(onDisk)('in $name', (table) => {
  // A quick run gives each protocol one kind of job. An update and a delete find their rows in the same way.
  const jobs = Object.entries(JOBS).filter((_, index) => isFullRun || index === onDisk.indexOf(table));

  describe.each(jobs)('ifUnchangedSince in a job of the kind %s', (name, job) => {
    const timings = {
      'before it begins': async (data, rival) => {
        const ifUnchangedSince = await data.version();
        await rival();
        return job(data, { ifUnchangedSince });
      },
      'while it stages': async (data, rival) =>
        job(racing(data, 'stage', rival).slow, { ifUnchangedSince: await data.version() }),
    };

    describe.each(Object.entries(timings))('with a rival %s', (_, run) => {
      test.each(Object.entries(RIVALS_OF_ROW_1))('fails if its row was %s', async (_, rival) => {
        const data = await filled(table);
        await expectLostUpdatePrevented(data, rival, (meanwhile) => run(data, meanwhile));
      });

      test('minds neither other partitions nor a compaction', async () => {
        const data = await filled(table);
        await run(data, () => changeOtherPartitionAndCompact(data));
        expect(await contentsOf(data)).toBe(`${ROW_1_AFTER[name]}a2=20 a3=30 b4=41 b6=60`);
      });
    });
  });

  describe('a guarded upsert that inserts', () => {
    const RIVALS = {
      removed: RIVALS_OF_ROW_1.removed,
      'changed by an update': RIVALS_OF_ROW_1['given another key'],
      'changed by an upsert with another key': (data) => data.write(rows('a9=10'), { ...UPSERT, key: 'v' }),
    };

    test.each(Object.entries(RIVALS))('fails if its key was %s in another partition', async (_, rival) => {
      const data = await filled(table);
      const ifUnchangedSince = await data.version();
      await expectLostUpdatePrevented(data, rival, async (meanwhile) => {
        await meanwhile();
        return data.write(rows('c1=11'), { ...UPSERT, ifUnchangedSince });
      });
    });

    test('minds no append, upsert or compaction in other partitions', async () => {
      const data = await filled(table);
      const ifUnchangedSince = await data.version();
      await data.write(rows('b6=60'), APPEND);
      await data.write(rows('b4=41 b7=70'), UPSERT);
      await data.write(rows('b9=90'), { ...UPSERT, key: 'v' });
      await data.compact();
      expect(await data.write(rows('c8=80'), { ...UPSERT, ifUnchangedSince })).toMatchObject({ inserted: 1 });
    });
  });

  describe('an upsert of its own rows', () => {
    const one = (data, options) => data.read({ where: { id: 1 }, ...options });
    const fix = (row) => ({ ...row, ...plusOne(row) });
    const FRAMES = {
      map: (data) => one(data).map(fix),
      filter: (data) =>
        data
          .read()
          .filter(({ id }) => id === 1)
          .map(fix),
      'rename, drop and select': (data) =>
        one(data)
          .map((row) => ({ ...fix(row), x: 0 }))
          .rename({ x: 'y' })
          .drop('y')
          .select('id', 'v', 'k'),
      union: (data) => createDataFrame(rows('a1=0')).union(one(data).map(fix)),
    };
    const writeBack = (data, frame, rival) => {
      const { slow } = racing(data, 'stage', rival);
      return slow.write(frame(slow), UPSERT);
    };

    test.each(Object.entries(FRAMES))('is guarded through %s', async (_, frame) => {
      const data = await filled(table);
      await expectLostUpdatePrevented(data, RIVALS_OF_ROW_1.changed, (rival) =>
        writeBack(data, frame, rival),
      );
    });

    test.each(
      Object.entries({
        'another Dataset': (data) => dataset(data.url),
        'a file URL': (data) => dataset(`file://${data.url}/`),
      }),
    )('is guarded when it reads through %s', async (_, open) => {
      const data = await filled(table);
      const frame = () => one(open(data)).map(fix);
      await expectLostUpdatePrevented(data, RIVALS_OF_ROW_1.changed, (rival) =>
        writeBack(data, frame, rival),
      );
    });

    test('is guarded when it reads through a symbolic link', async () => {
      const data = await filled(table);
      const link = `${tempFolder()}/link`;
      symlinkSync(data.url, link);
      const asItWas = async (rival) => {
        const fixLate = async (row) => rival().then(() => fix(row));
        return data.write(one(dataset(link)).map(fixLate), UPSERT);
      };
      await expectLostUpdatePrevented(data, RIVALS_OF_ROW_1.changed, asItWas);
    });

    test('has no guard for the rows of a copy, or of the same path in another store', async () => {
      const { options } = await table.place();
      const open = () => dataset('lake', { ...options, storage: new MemoryStorage() });
      const [source, target] = [open(), open()];
      await source.write(rows('a1=10'));
      for (const _ of [1, 2]) await target.write(source.read(), UPSERT);
      expect(await contentsOf(target)).toBe('a1=10');

      const data = await filled(table);
      const copy = `${tempFolder()}/copy`;
      cpSync(data.url, copy, { recursive: true });
      await RIVALS_OF_ROW_1.changed(data);
      await data.write(dataset(copy).read(), UPSERT);
      expect(await contentsOf(data)).toContain('a1=10');
    });

    test('does not bring back a row that was erased', async () => {
      const data = await filled(table);
      await expectLostUpdatePrevented(data, RIVALS_OF_ROW_1.removed, (rival) =>
        writeBack(data, FRAMES.map, rival),
      );
    });

    test('minds neither other partitions nor a compaction', async () => {
      const data = await filled(table);
      await writeBack(data, FRAMES.map, () => changeOtherPartitionAndCompact(data));
      expect(await contentsOf(data)).toBe('a1=11 a2=20 a3=30 b4=41 b6=60');
    });

    test('is guarded from when it reads, and not from when its frame was made', async () => {
      const data = await filled(table);
      const frame = FRAMES.map(data);
      await data.write(frame, UPSERT);
      await data.write(frame, UPSERT);
      expect(await contentsOf(data)).toContain('a1=12');
    });

    test.runIf(table.name.startsWith('delta'))('is guarded at the version that asOf names', async () => {
      const data = await filled(table);
      const asOf = await data.version();
      await RIVALS_OF_ROW_1.changed(data);
      await expectFailure(data.write(one(data, { asOf }), UPSERT), 'CONFLICT');
      await data.write(one(data, { asOf }), { ...UPSERT, ifUnchangedSince: await data.version() });
      expect(await contentsOf(data)).toContain('a1=10');
    });

    test.runIf(table.name.startsWith('hive'))('is guarded when it reads one partition folder', async () => {
      const data = await filled(table);
      const frame = () => one(dataset(`${data.url}/k=a`)).map((row) => ({ ...fix(row), k: 'a' }));
      await expectLostUpdatePrevented(data, RIVALS_OF_ROW_1.changed, (rival) =>
        writeBack(data, frame, rival),
      );
    });

    test('has no guard for the rows of another table', async () => {
      const [data, other] = [await filled(table), await filled(table)];
      await writeBack(
        data,
        () => FRAMES.map(other),
        () => RIVALS_OF_ROW_1.changed(data),
      );
      expect(await contentsOf(data)).toContain('a1=11');
    });
  });

  test('an upsert under missingRows creates its table, and then minds only rivals inside within', async () => {
    const data = await table.fresh({ partitionBy: 'k', schema: SCHEMA });
    const options = { ...UPSERT, missingRows: 'delete', within: { k: 'a' } };
    await data.write(rows('a1=10 a2=20'), options);

    await racing(data, 'stage', () => data.write(rows('b4=40'), UPSERT)).slow.write(rows('a1=11'), options);
    expect(await contentsOf(data)).toBe('a1=11 b4=40');
    await expectLostUpdatePrevented(
      data,
      () => data.write(rows('a3=30'), APPEND),
      (rival) => racing(data, 'stage', rival).slow.write(rows('a1=12'), options),
    );
  });

  describe('a job with no guard', () => {
    test.each([
      ['upsert', 'changed', 'a1=11 ', { updated: 1 }],
      ['upsert', 'moved', 'a1=11 ', { updated: 1 }],
      ['upsert', 'removed', 'a1=11 ', { inserted: 1, updated: 0 }],
      ['update', 'changed', 'a1=100 ', { updated: 1 }],
      ['update', 'moved', 'b1=11 ', { updated: 1 }],
      ['update', 'removed', '', { updated: 0, skipped: 'nothing-to-do' }],
      ['delete', 'changed', '', { deleted: 1 }],
      ['delete', 'moved', '', { deleted: 1 }],
      ['delete', 'removed', '', { deleted: 0, skipped: 'nothing-to-do' }],
    ])('of the kind %s starts again if its row was %s', async (job, rival, row, result) => {
      const data = await filled(table);
      const { slow } = racing(data, 'stage', () => RIVALS_OF_ROW_1[rival](data));
      expect(await JOBS[job](slow)).toMatchObject(result);
      expect(await contentsOf(data)).toBe(`${row}a2=20 a3=30 b4=40 b5=50`);
    });

    test('finds a key that a rival has inserted in another partition', async () => {
      const data = await filled(table);
      const { slow } = racing(data, 'stage', () => data.write(rows('c6=1'), UPSERT));
      expect(await slow.write(rows('a6=2'), UPSERT)).toMatchObject({ inserted: 0, updated: 1 });
      expect(await contentsOf(data)).toBe('a1=10 a2=20 a3=30 b4=40 b5=50 a6=2');
    });

    test('finds a row that has come to match, and spares one that no longer does', async () => {
      const data = await filled(table);
      const { slow } = racing(data, 'stage', () => data.write(rows('a1=11 b4=10'), UPSERT));
      expect(await slow.delete({ v: 10 })).toMatchObject({ deleted: 1 });
      expect(await contentsOf(data)).toBe('a1=11 a2=20 a3=30 b5=50');
    });

    test('fills a partial row from what the rival left', async () => {
      const data = await filled(table);
      const { slow } = racing(data, 'stage', () => RIVALS_OF_ROW_1.changed(data));
      await slow.write([{ id: 1, k: 'c' }], { ...UPSERT, missingColumns: 'keep' });
      expect(await contentsOf(data)).toBe('c1=99 a2=20 a3=30 b4=40 b5=50');
    });

    test('does not insert a key that a rival has deleted at a later revision', async () => {
      const data = await filled(table);
      const feed = { ...UPSERT, latestBy: 'v', deleteWhen: { op: 'd' } };
      const { slow } = racing(data, 'stage', () => data.write([{ id: 6, v: 3, op: 'd' }], feed));
      expect(await slow.write(rows('a6=2'), feed)).toMatchObject({ inserted: 0, unchanged: 1 });
      expect(await contentsOf(data)).toBe('a1=10 a2=20 a3=30 b4=40 b5=50');
    });

    describe.each(jobs)('of the kind %s', (name, job) => {
      test('counts a plain append as coming later', async () => {
        const data = await filled(table);
        await job(racing(data, 'stage', () => RIVALS_OF_ROW_1['added again'](data)).slow);
        expect(await contentsOf(data)).toContain('b1=99');
      });

      test('keeps its work beside a rival in another file of its partition', async () => {
        const data = await filled(table);
        let readBefore = [];
        const { slow, read, staged } = racing(data, 'stage', async () => {
          readBefore = read.splice(0);
          await data.write(rows('a3=31'), UPSERT);
        });
        const { files } = await job(slow);
        expect(staged).toHaveLength(files.length + (table.hasFeatures ? 1 : 0));
        // The change file is staged after the rival has run, and needs the old row.
        if (!table.hasFeatures) expect(read.filter((path) => readBefore.includes(path))).toEqual([]);
        expect(await contentsOf(data)).toBe(`${ROW_1_AFTER[name]}a2=20 a3=31 b4=40 b5=50`);
      });

      test('keeps what a rival did to another row of its file', async () => {
        const data = await filled(table);
        await job(racing(data, 'stage', () => data.update({ id: 2 }, plusOne)).slow);
        expect(await contentsOf(data)).toBe(`${ROW_1_AFTER[name]}a2=21 a3=30 b4=40 b5=50`);
      });

      test('leaves no temp file if it is cancelled between two attempts', async () => {
        const data = await filled(table);
        const aborter = new AbortController();
        async function rival() {
          await data.update({ id: 1 }, plusOne);
          // The next random number is the length of the pause after the conflict.
          vi.spyOn(Math, 'random').mockImplementation(() => {
            aborter.abort(new Error('cancelled'));
            return 0;
          });
        }
        onTestFinished(() => vi.restoreAllMocks());
        const cancelled = job(racing(data, 'stage', rival).slow, { signal: aborter.signal });
        await expect(cancelled).rejects.toThrow('cancelled');
        expect(filesBelow(data.url).filter((path) => path.startsWith('_lakesink/jobs/'))).toEqual([]);
        expect(await contentsOf(data)).toBe('a1=11 a2=20 a3=30 b4=40 b5=50');
      });

      test('goes on when its file is compacted and deleted before it is read', async () => {
        const data = await filled(table);
        async function rival() {
          await data.compact();
          await data.maintain({ olderThan: 0, force: true });
        }
        await job(racing(data, 'read', rival).slow);
        expect(await contentsOf(data)).toBe(`${ROW_1_AFTER[name]}a2=20 a3=30 b4=40 b5=50`);
      });

      test('keeps the values of a column that a rival has added', async () => {
        const data = await filled(table);
        async function rival() {
          await data.alter({ add: { note: 'string' } });
          await data.update({ id: 2 }, { note: 'kept' });
        }
        await job(racing(data, 'stage', rival).slow);
        expect(await rowsById(data, { where: { id: 2 } })).toMatchObject([{ note: 'kept' }]);
        expect(await contentsOf(data)).toBe(`${ROW_1_AFTER[name]}a2=20 a3=30 b4=40 b5=50`);
      });
    });

    test.skipIf(table.hasFeatures)('redoes only the file that was replaced', async () => {
      const data = await filled(table);
      const { slow, staged } = racing(data, 'stage', () => data.update({ id: 4 }, { v: 99 }));
      const seen = [];
      await slow.update({ id: [1, 4] }, (row) => {
        seen.push(row.v);
        return plusOne(row);
      });
      expect(seen.sort()).toEqual([10, 40, 99]);
      expect(staged.map((path) => /k=(\w)/.exec(path)[1]).sort()).toEqual(['a', 'b', 'b']);
      expect(await contentsOf(data)).toBe('a1=11 a2=20 a3=30 b4=100 b5=50');
    });
  });
});

test('with deletion vectors, a job keeps its work beside a rival that changes another row of its file', async () => {
  const data = await filled({ fresh: (options) => onDisk[1].fresh({ ...options, properties: VECTORS }) });
  const { slow, staged } = racing(data, 'stage', () => data.update({ id: 2 }, plusOne));
  await JOBS.upsert(slow);
  expect(staged.filter((path) => path.endsWith('.parquet'))).toHaveLength(1);
  expect(await contentsOf(data)).toBe('a1=11 a2=21 a3=30 b4=40 b5=50');
});

import { cpSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { judgeDelta } from '../support/delta-judge.ts';
import { expectFailure, idsOf } from '../support/rows.ts';
import { stores } from '../support/stores.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';
import { touch } from './delta/upkeep/support.ts';

const APPEND = { mode: 'append' };
const DELTA = { format: 'delta' };
const PART = 'part-00000-0daeb48a-3b03-4c70-bd06-7e4998f5951d.c000.snappy.parquet';

async function pathsIn({ storage, path }, folder = '') {
  const paths = [];
  for await (const page of storage.list(path + folder, { recursive: true }))
    paths.push(...page.filter(({ isFolder }) => !isFolder).map((entry) => entry.path));
  return paths.sort();
}

describe.for(stores)('on $name', (store) => {
  test.skipIf(store.skip).for([
    ['a Delta job', DELTA, {}],
    ['a plain job', {}, DELTA],
  ])('%s fails if a first job of the other kind commits before it', async ([, loser, winner]) => {
    const { url, options } = await store.fresh();
    const slow = dataset(url, { ...options, ...loser });
    async function* rows() {
      yield { id: 1 };
      await dataset(url, { ...options, ...winner }).write([{ id: 2 }], APPEND);
    }

    await expectFailure(slow.write(rows(), APPEND), 'CONFLICT', 'Delta table');
    expect(await idsOf(dataset(url, options))).toEqual([2]);
  });

  test.skipIf(store.skip)(
    'a Delta table whose log was emptied takes no write, and keeps its files',
    async () => {
      const place = await store.fresh();
      const { url, options, storage } = place;
      await dataset(url, { ...options, ...DELTA }).write([{ id: 1 }]);
      await storage.remove(await pathsIn(place, '/_delta_log'));
      const before = await pathsIn(place);

      const table = dataset(url, { ...options, ...DELTA });
      await expectFailure(table.write([{ id: 2 }], APPEND), 'CORRUPT', '_delta_log', 'Restore');
      await expectFailure(table.read().collect(), 'CORRUPT');
      await expectFailure(table.vacuum({ olderThan: 0, force: true }), 'CORRUPT');
      await expectFailure(dataset(url, options).write([{ id: 2 }], APPEND), 'CONFLICT', "format 'delta'");
      await expectFailure(dataset(url, options).read().collect(), 'CONFLICT', "format 'delta'");
      expect(await pathsIn(place)).toEqual(before);
    },
  );
});

test("another engine's table is refused when only checksums are left of its log", async () => {
  const folder = tempFolder();
  for (const path of [PART, '_delta_log/00000000000000000000.crc']) touch(folder, path);
  await expectFailure(dataset(folder).write([{ id: 1 }], APPEND), 'CORRUPT', PART);
});

test('a converted folder whose log was deleted is not converted again, with its replaced files', async () => {
  const folder = tempFolder();
  await dataset(folder).write([{ id: 1 }]);
  await dataset(folder).convertToDelta();
  await dataset(folder).write([{ id: 2 }], { mode: 'overwrite' });
  rmSync(`${folder}/_delta_log`, { recursive: true });

  await expectFailure(dataset(folder).convertToDelta(), 'CONFLICT', 'Delta table');
  await expectFailure(dataset(folder, DELTA).read().collect(), 'CORRUPT');
});

describe('a part of a Delta table is not read as plain files', () => {
  /** Its partition folder holds a removed file beside the one that replaced it. */
  async function tableWithRemovedFile() {
    const folder = tempFolder();
    const table = dataset(folder, { ...DELTA, partitionBy: 'k' });
    await table.write([1, 2].map((id) => ({ id, k: 'a' })));
    await table.delete({ id: 1 });
    return folder;
  }

  async function expectRefused(url) {
    const calls = [
      () => dataset(url).read().collect(),
      () => dataset(url, { files: '**' }).read().collect(),
      () => dataset(url).sql('duckdb'),
    ];
    for (const call of calls) await expectFailure(call(), 'INVALID_OPTION', 'holds _delta_log');
  }

  test('in whichever folders its writer keeps them', async () => {
    const folder = await tableWithRemovedFile();
    await expectRefused(`${folder}/k=a`);
    for (const below of ['xy', 'ab/k=a', 'one/two/three']) {
      cpSync(`${folder}/k=a`, `${folder}/${below}`, { recursive: true });
      await expectRefused(`${folder}/${below}`);
      const matching = dataset(folder, { files: `${below}/*` }).read();
      await expectFailure(matching.collect(), 'INVALID_OPTION', 'holds _delta_log');
    }
  });

  test('through a symbolic link', async () => {
    const link = `${tempFolder()}/latest`;
    symlinkSync(`${await tableWithRemovedFile()}/k=a`, link);
    await expectRefused(link);
  });
});

describe('a job of many machines', () => {
  const schema = { id: 'int' };

  test('makes the kind of table that it was begun as', async () => {
    const folder = tempFolder();
    const begun = await dataset(folder, { ...DELTA, schema }).beginJob({ tasks: 1 });
    const job = JSON.parse(JSON.stringify(begun));
    await dataset(folder).commitJob(job, [await dataset(folder).writeTask(job, 0, [{ id: 1 }])]);
    expect(await judgeDelta(folder)).toEqual([{ id: 1 }]);
    expect(readdirSync(`${folder}/_delta_log`)).toEqual(['00000000000000000000.json']);
  });

  test('that began on a missing folder does not overwrite a Delta table that was made since', async () => {
    const folder = tempFolder();
    const job = await dataset(folder, { schema }).beginJob({ mode: 'overwrite', tasks: 1 });
    const results = [await dataset(folder).writeTask(job, 0, [{ id: 1 }])];
    await dataset(folder, { ...DELTA, schema }).write([{ id: 2 }]);

    await expectFailure(dataset(folder).commitJob(job, results), 'CONFLICT');
    expect(await judgeDelta(folder)).toEqual([{ id: 2 }]);
  });
});

describe.for([
  ['Iceberg', ['metadata/00000-5b2a.metadata.json', `data/k=a/${PART}`], ['', '/data', '/data/k=a']],
  ['Hudi', ['.hoodie/hoodie.properties', `k=a/${PART}`, `2024/01/${PART}`], ['', '/k=a', '/2024/01']],
])('a table of %s', ([name, paths, folders]) => {
  test.for(folders)('is refused by name at "%s"', async (below) => {
    const folder = tempFolder();
    for (const path of paths) touch(folder, path);

    for (const mode of ['overwrite', 'append']) {
      const writing = dataset(folder + below).write([{ id: 1 }], { mode });
      await expectFailure(writing, 'UNSAFE_OVERWRITE', name);
    }
    await expect(dataset(folder + below, DELTA).write([{ id: 1 }])).rejects.toThrow();
    await expect(dataset(folder + below).convertToDelta()).rejects.toThrow(name);
    expect(filesBelow(folder)).toEqual(paths.toSorted());
  });

  test('that has no rows yet does not become a Delta table', async () => {
    const folder = tempFolder();
    touch(folder, paths[0]);
    await expectFailure(dataset(folder, DELTA).write([{ id: 1 }]), 'INVALID_OPTION', name);
    expect(filesBelow(folder)).toEqual([paths[0]]);
  });

  test('is not read as plain files', async () => {
    const folder = tempFolder();
    for (const path of paths) touch(folder, path);
    await expectFailure(
      dataset(folder + folders[1])
        .read()
        .collect(),
      'INVALID_OPTION',
      name,
    );
    await expectFailure(dataset(folder, { files: '**/*.parquet' }).read().collect(), 'INVALID_OPTION', name);
  });
});

test('a folder named data beside one named metadata is a dataset like any other', async () => {
  const folder = tempFolder();
  touch(folder, 'metadata/columns.json');
  await dataset(`${folder}/data`).write([{ id: 1 }], { mode: 'overwrite' });
  expect(await idsOf(dataset(`${folder}/data`))).toEqual([1]);
});

import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { everywhere, onDisk } from '../support/protocols.ts';
import { expectFailure, generate } from '../support/rows.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';
import { watchedStore } from '../support/watched-store.ts';
import { APPEND, age, localTable, OVERWRITE, rows, withOffsets } from '../table/delta/upkeep/support.ts';

describe.each(everywhere)('$name', (place) => {
  test.skipIf(place.skip)(
    'it counts rows and files, and its advice ends with the call that it names',
    async () => {
      const table = await place.fresh({ partitionBy: 'k' });
      await expectFailure(table.describe(), 'NOT_FOUND');
      const { bytes, version } = await table.write(
        generate(13, (id) => ({ id, k: id === 0 ? 'alone' : 'many' })),
        { ...withOffsets('s'), maxRecordsPerFile: 1 },
      );

      expect(await table.describe()).toMatchObject({
        version,
        rows: 13,
        files: 13,
        smallFiles: 12,
        bytes,
        offsets: { s: 12 },
        advice: [expect.stringContaining('maintain()')],
      });
      await table.maintain();
      expect(await table.describe()).toMatchObject({ rows: 13, files: 2, smallFiles: 0, advice: [] });
    },
  );

  test.skipIf(place.skip)('history takes a limit', async () => {
    const table = await place.fresh();
    for (const id of [1, 2, 3]) await table.write([{ id }], APPEND);
    expect(await table.history({ limit: 2 })).toEqual((await table.history()).slice(0, 2));
    await expectFailure(table.history({ limit: 0 }), 'INVALID_OPTION', 'limit');
  });
});

test.each(onDisk)('$name: it names a job that has long been silent', async (place) => {
  const table = await place.fresh();
  await table.write([{ id: 1 }]);
  await table.writeTask(await table.beginJob({ ...APPEND, tasks: 1 }), 0, [{ id: 2 }]);
  expect((await table.describe()).advice).toEqual([]);

  const temp = filesBelow(table.url).find((path) => path.endsWith('.tmp'));
  age(table.url, 1, [temp, dirname(temp)]);
  expect((await table.describe()).advice).toEqual([expect.stringContaining('repair(')]);
});

test.each(['delta', 'csv'])('in %s it opens no data file, and writes nothing', async (format) => {
  const { storage, requests } = watchedStore();
  const table = dataset('table', { storage, format });
  await table.write([{ id: 1 }, { id: 2 }]);
  requests.length = 0;

  expect(await table.describe()).toMatchObject({ format, rows: format === 'csv' ? undefined : 2 });
  expect(requests.filter(({ path }) => path.includes('part-'))).toEqual([]);
  expect(requests.filter(({ method }) => !['list', 'stat', 'read'].includes(method))).toEqual([]);
});

test('it gives the properties of a Delta table, and tells when files have expired', async () => {
  const { folder, table } = await localTable({ owner: 'shop' });
  await table.write(rows(3), OVERWRITE);
  expect(await table.describe()).toMatchObject({ properties: { owner: 'shop' }, advice: [] });

  for (const days of [10, 40]) {
    age(folder, days);
    expect((await table.describe()).advice).toEqual([expect.stringContaining('retention')]);
    await table.maintain();
    expect((await table.describe()).advice).toEqual([]);
  }
});

test("it describes another tool's folder", async () => {
  const folder = tempFolder();
  await duckdb(
    `COPY (SELECT range AS id, id % 2 AS k FROM range(9)) TO '${folder}' (FORMAT parquet, PARTITION_BY k)`,
  );
  expect(await dataset(folder).describe()).toMatchObject({
    format: 'parquet',
    rows: 9,
    files: 2,
    advice: [],
  });
});

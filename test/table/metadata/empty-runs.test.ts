// A job whose source has no rows, and that removes none, leaves its idempotency key unused.
import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { everywhere, inMemory } from '../../support/protocols.ts';
import { tempFolder } from '../../support/temp.ts';

const layout = { schema: { id: 'int', day: 'string' }, partitionBy: 'day' };
const KEY = { idempotencyKey: 'load-1' };
const APPEND = { mode: 'append', ...KEY };
const ROWS = [{ id: 1, day: 'a' }];

function fileWith(name, text) {
  const path = `${tempFolder()}/${name}`;
  writeFileSync(path, text);
  return dataset(path).read();
}

async function expectLandsOnce(table, options) {
  expect(await table.write(ROWS, options)).toMatchObject({ status: 'committed', rows: 1 });
  expect(await table.write(ROWS, options)).toMatchObject({ skipped: 'key' });
}

async function commitInSteps(table, options, rows) {
  const job = await table.beginJob({ tasks: 1, ...options });
  const results = [await table.writeTask(job, 0, rows)];
  const commit = () => table.commitJob(job, results);
  return { ...(await commit()), again: commit };
}

for (const place of everywhere) {
  test.skipIf(place.skip)(`the real load follows an empty one in ${place.name}`, async () => {
    const table = await place.fresh(layout);
    await table.write([], APPEND);
    await expectLandsOnce(table, APPEND);
  });
}

describe.each(inMemory)('in $name', (place) => {
  test.each([
    { mode: 'error' },
    { mode: 'ignore' },
    { mode: 'overwrite' },
    { mode: 'overwrite', allowEmpty: true },
    { mode: 'overwritePartitions' },
    { replaceWhere: { day: 'a' }, allowEmpty: true },
    { mode: 'upsert', key: 'id' },
  ])('an empty run leaves the key of %j', async (mode) => {
    const table = await place.fresh(layout);
    if (mode.replaceWhere) await table.write([{ id: 0, day: 'other' }]);
    await table.write([], { ...mode, ...KEY });
    await expectLandsOnce(table, { ...mode, ...KEY });
    expect((await table.read().collect()).filter(({ id }) => id === 1)).toHaveLength(1);
  });

  test('so does a header alone, an empty file, a filter, a writer, and a job of many machines', async () => {
    const table = await place.fresh(layout);
    await table.write(fileWith('a.csv', 'id,day\n'), APPEND);
    await table.write(fileWith('a.csv', ''), APPEND);
    await table.write(fileWith('a.json', '[]'), APPEND);
    await table.write(
      fileWith('a.csv', 'id,day\n1,a\n').filter(() => false),
      APPEND,
    );
    await table.writer(APPEND).commit();
    const { version, again } = await commitInSteps(table, APPEND, []);
    await expectLandsOnce(table, APPEND);
    expect(await again()).toMatchObject({ status: 'committed', version });
  });

  test.each([
    ['an array', (table, options) => table.write([], options)],
    ['an empty file', (table, options) => table.write(fileWith('a.csv', ''), options)],
    ['a job of many machines', (table, options) => commitInSteps(table, options, [])],
  ])('%s that empties the table uses its key, so a rerun spares later rows', async (_, run) => {
    const table = await place.fresh(layout);
    const options = { mode: 'overwrite', allowEmpty: true, ...KEY };
    await table.write(ROWS);
    await run(table, options);
    await table.write(ROWS, { mode: 'append' });

    expect(await run(table, options)).toMatchObject({ skipped: 'key' });
    expect(await table.read().collect()).toHaveLength(1);
  });

  test('an upsert whose rows change nothing uses its key', async () => {
    const table = await place.fresh(layout);
    const options = { mode: 'upsert', key: 'id', deleteWhen: { op: 'd' }, ...KEY };
    const run = () => table.write([{ id: 1, op: 'd' }], options);
    expect(await run()).toMatchObject({ status: 'committed', deleted: 0 });
    await table.write(ROWS, { mode: 'append' });

    expect(await run()).toMatchObject({ skipped: 'key' });
    expect(await table.read().collect()).toHaveLength(1);
  });

  test('an overwrite whose every row was rejected leaves its key', async () => {
    const table = await place.fresh(layout);
    const deadLetter = { to: dataset(`${tempFolder()}/dead`), maxRows: 1 };
    const options = { mode: 'overwrite', allowEmpty: true, deadLetter, ...KEY };
    await table.write(ROWS);
    await table.write([{ id: 'x', day: 'a' }], options);
    await expectLandsOnce(table, options);
  });
});

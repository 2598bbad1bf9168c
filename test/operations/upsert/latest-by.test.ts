import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset, month } from '../../../src/index.ts';
import { onOneProtocol } from '../../support/protocols.ts';
import { expectFailure, rowsById } from '../../support/rows.ts';

const LATEST = { mode: 'upsert', key: 'id', latestBy: 'at' };

describe.each(onOneProtocol)('latestBy on $name', (table) => {
  describe.each([
    ['long', '9', '10'],
    ['timestamp', '2024-03-01T12:00:00Z', '2024-03-01T12:00:00.5Z'],
  ])('with text that holds a %s', (type, early, late) => {
    const newer = { id: 1, at: late, v: 'newer' };
    const older = { id: 1, at: early, v: 'older' };

    test('is refused for a new table, and right once the type is declared', async () => {
      const { url, options } = await table.place();
      const json = Buffer.from(JSON.stringify([{ ...newer, at: 'v10' }]));
      for (const source of [[newer, older], createDataFrame(json, { format: 'json' })]) {
        const refused = dataset(url, options).write(source, LATEST);
        await expectFailure(refused, 'INVALID_OPTION', "'at' is text", 'schema', "'long'", "'timestamp'");
      }
      await dataset(url, { ...options, schema: { at: type } }).write([newer, older], LATEST);
      expect(await table.judge(url)).toMatchObject([{ v: 'newer' }]);
    });

    test('is refused for a stored column, and right after alter', async () => {
      const data = await table.fresh();
      await data.write([newer]);
      for (const mergeSchema of [false, true]) {
        const refused = data.write([older], { ...LATEST, mergeSchema });
        await expectFailure(refused, 'INVALID_OPTION', 'alter({ types', "'long'", "'timestamp'");
      }
      await table.alter(data, { types: { at: type } });
      await data.write([older], LATEST);
      expect(await table.judge(data.url)).toMatchObject([{ v: 'newer' }]);
    });
  });

  test('takes text that the job declares', async () => {
    const data = await table.fresh({ schema: { at: 'string' } });
    await data.write([{ id: 1, at: '0/B' }], LATEST);
    await data.write([{ id: 1, at: '0/A' }], LATEST);
    expect(await rowsById(data)).toEqual([{ id: 1, at: '0/B' }]);
  });

  test("takes the text of a time rule's column", async () => {
    const data = await table.fresh({ partitionBy: month('ts', { as: 'at' }) });
    for (const day of ['2024-10-01', '2024-09-01']) await data.write([{ id: 1, ts: new Date(day) }], LATEST);
    expect(await rowsById(data)).toMatchObject([{ at: '2024-10' }]);
  });

  test('says of a column of nulls that it has no value', async () => {
    const data = await table.fresh();
    await expectFailure(data.write([{ id: 1, at: null }], LATEST), 'INVALID_DATA', "'at' has no value");
  });
});

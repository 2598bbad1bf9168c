// Dead letters suit a few bad rows. Where the fault is a column's, they would take the good rows too.
import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset } from '../../../src/index.ts';
import { onDisk } from '../../support/protocols.ts';
import { expectFailure } from '../../support/rows.ts';
import { tempFolder } from '../../support/temp.ts';

const APPEND = { mode: 'append' };
const ROWS = [null, 'AB1 2CD', 'EF3 4GH'].map((zip, id) => ({ id, zip }));
const parsed = (text, format) => createDataFrame(Buffer.from(text), { format });

const SOURCES = {
  rows: () => ROWS,
  CSV: () => parsed('id,zip\n0,\n1,AB1 2CD\n2,EF3 4GH\n', 'csv'),
  JSON: () => parsed(JSON.stringify(ROWS), 'json'),
  async Parquet() {
    const source = dataset(tempFolder());
    await source.write(ROWS);
    return source.read();
  },
};

async function expectAdvice(job, code, ...parts) {
  const { message, suggestions } = await expectFailure(job, code, ...parts);
  expect(message + JSON.stringify(suggestions)).not.toContain('deadLetter');
}

describe.each(onDisk)('on $name', (table) => {
  test.each(Object.keys(SOURCES))('a column of %s that cannot fit is told its type', async (name) => {
    const declared = await table.fresh({ schema: { zip: 'long' } });
    await expectAdvice(declared.write(await SOURCES[name]()), 'SCHEMA_MISMATCH', "schema: { zip: 'string' }");

    const data = await table.fresh();
    await data.write([{ id: 9, zip: 1234 }]);
    const advice = "alter({ types: { zip: 'string' } })";
    await expectAdvice(data.write(await SOURCES[name](), APPEND), 'SCHEMA_MISMATCH', advice);
    await table.alter(data, { types: { zip: 'string' } });
    expect((await data.write(await SOURCES[name](), APPEND)).rows).toBe(3);
  });

  test('times in a column of dates are told timestamp', async () => {
    const data = await table.fresh({ schema: { at: 'date' } });
    for (const source of [
      [{ at: new Date('2024-03-01T12:00:00Z') }],
      parsed('at\n2024-03-01 12:00:00\n', 'csv'),
    ])
      await expectAdvice(data.write(source), 'SCHEMA_MISMATCH', "{ at: 'timestamp' }");
  });

  test.each([
    ['key', { id: null, at: 1 }],
    ['latestBy', { id: 1, at: null }],
    ['latestBy', { id: 1, op: 'd' }],
  ])('a null in %s names that option: %o', async (option, row) => {
    const data = await table.fresh();
    await data.write([{ id: 1, at: 1 }]);
    const job = data.write([row], { mode: 'upsert', key: 'id', latestBy: 'at', deleteWhen: { op: 'd' } });
    await expectAdvice(job, 'INVALID_DATA', `set ${option} to a column that every row has`);
  });

  test('a not null column that no row has is told to check its name', async () => {
    const schema = { email: 'string not null' };
    const rows = [{ id: 1, emial: 'a' }];
    await expectAdvice((await table.fresh({ schema })).write(rows), 'SCHEMA_MISMATCH', "column's name");
    await expectAdvice(
      (await table.fresh()).write(createDataFrame(rows, { schema })),
      'SCHEMA_MISMATCH',
      "column's name",
    );
  });

  test('one bad value among good ones is still told of dead letters', async () => {
    const data = await table.fresh({ schema: { n: 'long not null' } });
    for (const source of [[{ n: 1 }, { n: 'x' }], [{ n: 1 }, { n: null }], parsed('n\n1\nx\n', 'csv')])
      await expectFailure(data.write(source), 'SCHEMA_MISMATCH', 'set deadLetter');
  });
});

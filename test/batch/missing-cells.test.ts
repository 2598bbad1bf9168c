import { expect, test } from 'vitest';
import { rowSource } from '../../src/batch/row-source.ts';
import { createDataFrame, dataset } from '../../src/index.ts';
import { SpilledBatches } from '../../src/writer/spilled-batches.ts';
import { expectFailure, rowsById } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

const UPSERT = { mode: 'upsert', key: 'id' };

async function filled(rows) {
  const data = dataset(tempFolder());
  await data.write(rows);
  return data;
}

test('a spilled batch keeps its missing cells apart from its nulls', async () => {
  const rows = [
    { id: 1, note: 'a', to: { zip: 'b' } },
    { id: 2, note: null, to: {} },
    { id: 3 },
    { id: 4, note: undefined, to: null },
  ];
  const spilled = new SpilledBatches({ maxMemory: 1024 * 1024 });
  for await (const batch of (await rowSource(rows).scan({})).batches)
    await spilled.add(batch, new Int32Array(rows.length), [...rows.keys()]);

  const [batch] = spilled.read();
  const missingIn = (row) =>
    batch.schema.filter((_, index) => batch.columns[index].missing?.[row] === 1).map(({ name }) => name);
  expect([...rows.keys()].map(missingIn)).toEqual([[], [], ['note', 'to'], ['note']]);
  await spilled.clear();
});

test.each([
  ['is undefined in every row', () => [{ id: 1, note: undefined }]],
  [
    'only rows that were filtered out have',
    () => createDataFrame([{ id: 1 }, { id: 2, note: 'new' }]).filter(({ id }) => id === 1),
  ],
])('an upsert does not erase a column that %s', async (_, source) => {
  const stored = [{ id: 1, note: 'kept' }];
  const data = await filled(stored);
  await expectFailure(data.write(source(), UPSERT), 'SCHEMA_MISMATCH', "no column 'note'");
  expect(await rowsById(data)).toEqual(stored);
});

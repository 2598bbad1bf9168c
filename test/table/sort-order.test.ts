// An overwrite sets a table's metadata anew, while `alter` may change `sortBy` as jobs run.
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { onDisk } from '../support/protocols.ts';
import { expectFailure } from '../support/rows.ts';

const ROWS = [{ id: 1, n: -1 }];
const OVERWRITE = { mode: 'overwrite' };

describe.each(onDisk)('$name', (place) => {
  async function orderAfterOverwrite(table, options, changes) {
    const running = dataset(table.url, options).writer(OVERWRITE);
    await running.write(ROWS);
    await table.alter(changes);
    await running.commit();
    return (await table.describe()).sortBy;
  }

  test('an overwrite leaves the order that was set while it ran', async () => {
    const table = await place.fresh();
    await table.write(ROWS);
    expect(await orderAfterOverwrite(table, {}, { sortBy: 'id' })).toEqual(['id']);
    expect(await orderAfterOverwrite(table, {}, { sortBy: [] })).toBeUndefined();

    const byNewColumn = orderAfterOverwrite(table, {}, { add: { at: 'date' }, sortBy: 'at' });
    await expectFailure(byNewColumn, 'CONFLICT', "sortBy [ 'at' ]");
  });

  test('an overwrite that was given an order sets it, whichever process commits', async () => {
    const table = await place.fresh();
    await table.write(ROWS);
    expect(await orderAfterOverwrite(table, { sortBy: 'n' }, { sortBy: 'id' })).toEqual(['n']);

    const sorted = dataset(table.url, { schema: { id: 'long', n: 'long' }, sortBy: 'id' });
    const job = await sorted.beginJob({ ...OVERWRITE, tasks: 1 });
    await table.commitJob(job, [await table.writeTask(job, 0, ROWS)]);
    expect((await table.describe()).sortBy).toEqual(['id']);
  });
});

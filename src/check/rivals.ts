// Writers on separate connections that change one table at the same moment.

import assert from 'node:assert/strict';
import type { Dataset } from '../api/dataset.ts';
import { mapInParallel } from '../core/async.ts';
import { hasCode } from '../core/error.ts';
import type { Check, Site } from './check.ts';
import { assertRows, newRows, openTable, type Row } from './rows.ts';

/** Each race gets one `Dataset` of a new table for each rival, and returns the rows that the table should then hold. */
type Race = (rivals: readonly Dataset<Row>[]) => Promise<Row[]>;

const ROUNDS = 3;

const RACES: Record<string, Race> = {
  async 'appends all land'(rivals) {
    const appended = await atOnce(rivals, async (rival, index) => {
      const batches = Array.from({ length: ROUNDS }, (_, round) => newRows(100 * index + 10 * round, 2));
      for (const batch of batches) await rival.write(batch, { mode: 'append' });
      return batches.flat();
    });
    return appended.flat();
  },

  async 'appends with one key land once'(rivals) {
    const rows = newRows(0, 2);
    await atOnce(rivals, (rival) => rival.write(rows, { mode: 'append', idempotencyKey: 'once' }));
    return rows;
  },

  async 'updates of one row lose no change'(rivals) {
    const [counter] = newRows(0, 1, '0');
    await rivals[0].write([counter]);

    const committed = await atOnce(rivals, (rival) =>
      commits(rival.update({ id: counter.id }, ({ note }) => ({ note: String(Number(note) + 1) }))),
    );
    const count = committed.filter(Boolean).length;
    assert.ok(count > 0, 'Every update failed with CONFLICT.');
    return [{ ...counter, note: String(count) }];
  },
};

export function rivalChecks({ connections }: Site): Check[] {
  return (['delta', 'parquet'] as const).flatMap((format) =>
    Object.entries(RACES).map(([name, race], index) => ({
      name: `in ${format === 'delta' ? 'a Delta table' : 'a plain folder'}, ${name}`,
      async run() {
        const path = `rivals-${format}-${index}`;
        const rows = await race(connections.map((storage) => openTable(storage, path, format)));
        await assertRows(openTable(connections[0], path, format), rows);
      },
    })),
  );
}

function atOnce<Result>(
  rivals: readonly Dataset<Row>[],
  work: (rival: Dataset<Row>, index: number) => Promise<Result>,
): Promise<Result[]> {
  return mapInParallel(rivals, rivals.length, work);
}

/** A job may give up after many conflicts. It has then changed nothing, which is no fault of the store. */
async function commits(job: Promise<unknown>): Promise<boolean> {
  try {
    await job;
    return true;
  } catch (error) {
    if (hasCode(error, 'CONFLICT')) return false;
    throw error;
  }
}

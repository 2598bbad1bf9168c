// Functions of updates that wait for jobs which are queued behind those updates.
import { finished } from 'node:stream/promises';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { onDisk } from '../../support/protocols.ts';
import { rowsById } from '../../support/rows.ts';

const SECONDS = 1000;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true, advanceTimeDelta: 2 });
});
afterEach(() => vi.useRealTimers());

const totalsOf = async (data) => (await rowsById(data)).map(({ total }) => total);

describe.each(onDisk)('in $name', (table) => {
  /** Each row has a file of its own. */
  async function twoRows() {
    const data = await table.fresh();
    await data.write(
      [1, 2].map((id) => ({ id, total: 0 })),
      { maxRecordsPerFile: 1 },
    );
    return data;
  }

  test('a function may await the flush of a sink that upserts into the same table', async () => {
    const data = await twoRows();
    const sink = data.sink({ mode: 'upsert', key: 'id', missingColumns: 'keep' });
    await data.update({ id: 1 }, async () => {
      vi.advanceTimersByTime(10 * SECONDS);
      sink.write({ id: 2, total: 2 });
      await sink.flush();
      return { total: 1 };
    });
    await finished(sink.end());
    expect(await totalsOf(data)).toEqual([1, 2]);
  });

  test("two functions may each change the other's table", async () => {
    const [a, b] = [await twoRows(), await twoRows()];
    let calls = 0;
    let onBothCalled = null;
    const bothCalled = new Promise((resolve) => {
      onBothCalled = resolve;
    });

    function updateBoth(own, other) {
      return own.update({ id: 1 }, async () => {
        if (++calls === 2) onBothCalled();
        await bothCalled;
        await other.update({ id: 2 }, { total: 2 });
        return { total: 1 };
      });
    }
    const updates = Promise.all([updateBoth(a, b), updateBoth(b, a)]);
    await bothCalled;
    vi.advanceTimersByTime(10 * SECONDS);
    await updates;
    expect([await totalsOf(a), await totalsOf(b)]).toEqual([
      [1, 2],
      [1, 2],
    ]);
  });

  test('an update that was overtaken loses no change to its own row', async () => {
    const data = await twoRows();
    const updating = data.update({ id: 1 }, async ({ total }) => {
      vi.advanceTimersByTime(10 * SECONDS);
      await later;
      return { total: total + 1 };
    });
    const later = data.update({ id: 1 }, { total: 10 });
    await updating;
    expect(await totalsOf(data)).toEqual([11, 0]);
  });

  test('an update keeps its place while each call of its function returns in time', async () => {
    const data = await twoRows();
    let calls = 0;
    const updating = data.update({ id: [1, 2] }, () => {
      calls++;
      vi.advanceTimersByTime(6 * SECONDS);
      return { total: 1 };
    });
    await Promise.all([updating, data.update({ total: 1 }, { total: 2 })]);
    expect([calls, await totalsOf(data)]).toEqual([2, [2, 2]]);
  });
});

import { describe, expect, test } from 'vitest';
import { APPEND, OVERWRITE, record, request, rows, scripted } from '../../simulation/script.ts';
import { DAY, MINUTE, SECOND } from '../../simulation/world.ts';
import { isFullRun } from '../../support/full-run.ts';

const REFRESH = { mode: 'overwritePartitions' };
const REPLACE_A = { replaceWhere: { k: 'a' } };

const spread = (count, prefix) => Array.from({ length: count }, (_, id) => `${prefix}${id}/${id}`).join(' ');

/** More than twice the records that the journal keeps. */
const COMMITS = isFullRun ? 500 : 220;

describe('an overwrite of one partition', () => {
  test.each([
    ['one other partition', () => 'z/0'],
    ['a new partition each', (index) => `z${index}/0`],
  ])(`succeeds after ${COMMITS} commits to %s`, (_, idsOf) =>
    scripted(async ({ healthy }) => {
      await healthy.write('a/1');
      const writer = healthy.dataset().writer(REPLACE_A);
      for (let index = 0; index < COMMITS; index++)
        await healthy.write(idsOf(index), index % 2 ? REFRESH : APPEND);

      await writer.write(rows('a/2'));
      expect(await writer.commit()).toMatchObject({ status: 'committed', version: COMMITS + 2 });
      expect(await healthy.ids({ where: { k: 'a' } })).toBe('a/2');
    })(),
  );

  test(
    'finds a change that has been archived, and records stay small',
    scripted(async ({ healthy, store }) => {
      await healthy.write('a/1');
      const writer = healthy.dataset().writer(REPLACE_A);
      await healthy.write('a/2');
      for (const prefix of ['x', 'y', 'z']) await healthy.write(spread(150, prefix));
      expect(JSON.stringify(store.head).length).toBeLessThan(2000);

      await writer.write(rows('a/3'));
      await expect(writer.commit()).rejects.toThrow('changed rows in lake/k=a');
    }),
  );

  test(
    'is a conflict once the archives that it needs have been swept',
    scripted(async ({ healthy, world }) => {
      const { version } = await healthy.write('a/1');
      await healthy.write(spread(150, 'z'));
      await world.sleep(31 * DAY);
      await healthy.write('z/0');

      const late = healthy.write('a/2', { ...REPLACE_A, ifUnchangedSince: version });
      await expect(late).rejects.toMatchObject({
        code: 'CONFLICT',
        message: expect.stringContaining('no longer tells'),
      });
      await healthy.write('a/2', REPLACE_A);
    }),
  );

  test(
    'begins at writer(), even if the store is slow to say which version that is',
    scripted(async ({ machine, healthy }) => {
      await healthy.write('a/1');
      const slow = machine();
      slow.on(request('list', 'journal'), { before: MINUTE });

      const writer = slow.dataset().writer(REPLACE_A);
      const seen = await slow.dataset().read().collect();
      await healthy.write('a/2');
      await writer.write(seen);
      await expect(writer.commit()).rejects.toMatchObject({ code: 'CONFLICT' });
    }),
  );

  test(
    'is no conflict with a job that was rolled back',
    scripted(async ({ healthy, killedWrite }) => {
      await healthy.write('a/1');
      const writer = healthy.dataset().writer(REPLACE_A);
      await killedWrite(record('committed'), 'a/2');
      await writer.write(rows('a/3'));
      await writer.commit();
      expect(await healthy.ids()).toBe('a/3');
    }),
  );
});

test(
  'a job with no rows that is taken over says so, and does not advise allowEmpty',
  scripted(async ({ machine, healthy }) => {
    const stalled = machine();
    const { reached, release } = stalled.hold(record('publishing'), 'after');
    const emptying = stalled.dataset().write([], OVERWRITE);
    emptying.catch(() => {});
    await reached;

    const listing = stalled.hold(({ method, path }) => method === 'list' && path === 'lake');
    release();
    await listing.reached;
    await healthy.write('a/1');
    listing.release();

    await expect(emptying).rejects.toMatchObject({
      code: 'CONFLICT',
      message: expect.stringContaining('rolled back'),
    });
    expect(await healthy.ids()).toBe('a/1');
  }),
);

describe('a read of other partitions', () => {
  const listingsOf = (reader, k) =>
    reader.requests.filter(({ method, path }) => method === 'list' && path === `lake/k=${k}`);

  test(
    'lists 1,000 of them once, while one more is refreshed each second',
    scripted(async ({ machine, healthy, world }) => {
      await healthy.write(`${spread(1000, 'p')} z/0`);
      let isReading = true;
      let refreshes = 0;
      const refreshing = (async () => {
        for (; isReading; refreshes++)
          await Promise.all([healthy.write('z/0', REFRESH), world.sleep(SECOND)]);
      })();

      const reader = machine({ latency: 100 });
      expect(
        await reader
          .dataset()
          .read({ where: { k: { ne: 'z' } } })
          .count(),
      ).toBe(1000);
      isReading = false;
      await refreshing;
      expect(refreshes).toBeGreaterThan(5);
      expect(listingsOf(reader, 'p0')).toHaveLength(1);
    }),
  );

  test(
    `does not start again after ${COMMITS} commits between two looks at the journal`,
    scripted(async ({ machine, healthy }) => {
      await healthy.write('a/1 z/0');
      const reader = machine();
      const listing = reader.hold(request('list', 'lake/k=a'));
      const reading = reader.ids({ where: { k: 'a' } });
      await listing.reached;

      const look = reader.hold(request('list', 'journal'));
      for (let index = 0; index < COMMITS; index++)
        await healthy.write(`z${index % (COMMITS / 2)}/0`, REFRESH);
      look.release();
      listing.release();
      expect(await reading).toBe('a/1');
      expect(listingsOf(reader, 'a')).toHaveLength(1);
    }),
  );
});

test(
  'each of many overwrites reads its base version at once, and can be cancelled meanwhile',
  scripted(async ({ machine, healthy, world }) => {
    await healthy.write('a/1');
    const slow = machine();
    slow.on(request('list', 'journal'), { before: MINUTE });

    const stuck = slow.dataset().writer({ replaceWhere: { k: 'b' } });
    const writer = slow.dataset().writer(REPLACE_A);
    await world.sleep(SECOND);
    await healthy.write('a/2');

    const start = world.now;
    await stuck.abort();
    expect(world.now).toBe(start);
    await writer.write(rows('a/3'));
    await expect(writer.commit()).rejects.toMatchObject({ code: 'CONFLICT' });
  }),
);

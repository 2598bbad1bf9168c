import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { isFullRun } from '../../support/full-run.ts';
import { clouds, freshBehindProxy } from '../../support/proxied.ts';
import { eachAdapter } from '../../support/stores.ts';

const layout = { format: 'csv', partitionBy: ['day', 'shop'] };
const numbers = (count) => Array.from({ length: count }, (_, index) => index);

/** Adds days as another tool would, which is cheaper than writing them. */
function addDays({ storage, path }, days) {
  const put = (day) => storage.put(`${path}/day=${day}/shop=0/part-0.csv`, Buffer.from(`id\n${day}\n`));
  return Promise.all(days.map(put));
}

for (const store of clouds.filter((cloud) => eachAdapter.includes(cloud))) {
  describe.skipIf(store.skip)(store.name, () => {
    test("an append of F small files costs at most 4F + 30 requests, whatever the dataset's size", async () => {
      // Heartbeats would add requests to a job that happens to be slow.
      vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
      onTestFinished(() => void vi.useRealTimers());

      // With short pages, a listing of the whole dataset would show in the count.
      const { url, options, proxy, direct } = await freshBehindProxy(store, { pageSize: 20 });
      const rows = (count) => numbers(count).map((day) => ({ id: day, day, shop: 0 }));
      await dataset(url, { ...layout, ...direct.options }).write(rows(12));

      const costOf = async (files) => {
        proxy.requests.length = 0;
        const result = await dataset(url, options).write(rows(files), { mode: 'append' });
        expect(result.files).toHaveLength(files);
        // A write that went around the proxy would meet any budget.
        expect(proxy.requests.length).toBeGreaterThan(files + 6);
        return proxy.requests.length;
      };

      expect(await costOf(1)).toBeLessThanOrEqual(4 * 1 + 30);
      const whenSmall = await costOf(12);
      expect(whenSmall).toBeLessThanOrEqual(4 * 12 + 30);

      await addDays(direct, numbers(isFullRun ? 112 : 72).slice(12));
      expect(await costOf(12)).toBeLessThanOrEqual(whenSmall + 2);
    });

    test('a filtered read lists and opens only the matching branch', async () => {
      const { url, options, path, proxy, direct } = await freshBehindProxy(store);
      const rows = numbers(9).map((id) => ({ id, day: id % 3, shop: Math.floor(id / 3) }));
      await dataset(url, { ...layout, ...direct.options }).write(rows);

      const found = await dataset(url, options)
        .read({ where: { day: 1, shop: 2 } })
        .collect();
      expect(found).toEqual([{ id: 7, day: 1, shop: 2 }]);

      const touched = proxy.requests.map((request) => request.query.get('prefix') ?? request.path);
      const folders = touched.map((name) => name.match(/day=\d+(\/shop=\d+)?/)?.[0]).filter(Boolean);
      expect([...new Set(folders)].sort()).toEqual(['day=1', 'day=1/shop=2']);

      const recursive = proxy.requests.filter(({ query }) => query.has('prefix') && !query.has('delimiter'));
      for (const { query } of recursive) {
        expect(query.get('prefix').slice(path.length)).toMatch(/^\/(_lakesink|day=1\/shop=2)\//);
      }
    });
  });
}

import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { MemoryStorage } from '../../../../adapters/memory/storage.ts';
import { listAll } from '../../../../src/core/location.ts';
import { dataset } from '../../../../src/index.ts';
import { clouds, freshBehindProxy, openUploads } from '../../../support/proxied.ts';
import { idsOf } from '../../../support/rows.ts';
import { slowStore } from '../../../support/slow-store.ts';
import { eachAdapter } from '../../../support/stores.ts';

const APPEND = { mode: 'append' };

const isDataUpload = ({ method, path }) => method === 'PUT' && path.endsWith('.parquet');

async function warmTable(store, settings = {}) {
  const { url, options, proxy, direct } = await freshBehindProxy(store);
  const table = dataset(url, { ...options, format: 'delta', ...settings });
  for (const id of [1, 2]) await table.write([{ id, text: '' }], APPEND);
  proxy.requests.length = 0;
  return { table, proxy, direct };
}

async function tempFilesOf({ storage, path }) {
  const entries = await listAll({ storage, path: `${path}/_lakesink/jobs` }, { recursive: true });
  return entries.filter(({ isFolder }) => !isFolder);
}

test('a warm one-row append waits for six requests in a row', async () => {
  const memory = new MemoryStorage();
  memory.putDataFile = (path, bytes) => memory.put(path, bytes);
  const { storage, traffic } = slowStore(memory);
  const table = dataset('events', { storage, format: 'delta' });
  for (const id of [1, 2]) await table.write([{ id }], APPEND);

  traffic.rounds = 0;
  await table.write([{ id: 3 }], APPEND);
  expect(traffic.rounds).toBe(6);
});

describe.each(clouds.filter((store) => eachAdapter.includes(store)))('on $name', (store) => {
  test.skipIf(store.skip)('a warm one-row append makes eight requests', async () => {
    const { table, proxy } = await warmTable(store);
    await table.write([{ id: 3, text: '' }], APPEND);

    expect(proxy.requests).toHaveLength(8);
    expect(proxy.requests.filter(isDataUpload)).toHaveLength(1);
    expect(await idsOf(table)).toEqual([1, 2, 3]);
  });

  test.skipIf(store.skip)('small and large files commit together, and leave no temp file', async () => {
    const { table, direct } = await warmTable(store, { partitionBy: 'id' });
    const sizes = [10, 1_500_000, 900_000, 900_000, 900_000, 900_000, 900_000];
    const rows = sizes.map((size, index) => ({
      id: index + 3,
      text: randomBytes(size * 0.8).toString('base64'),
    }));
    await table.write(rows, APPEND);

    const stored = await table.read({ where: { id: { gte: 3 } } }).collect();
    expect(stored.sort((a, b) => a.id - b.id)).toEqual(rows);
    expect(await tempFilesOf(direct)).toEqual([]);
    expect(await openUploads(direct)).toEqual([]);
  });

  test.skipIf(store.skip)('a refused upload commits nothing, and a lost reply commits once', async () => {
    const { table, proxy } = await warmTable(store);
    proxy.fault = (request) => (isDataUpload(request) ? { status: 403 } : undefined);
    await expect(table.write([{ id: 3, text: '' }], APPEND)).rejects.toMatchObject({ code: 'ACCESS_DENIED' });

    const faults = ['drop-reply'];
    proxy.fault = (request) => (isDataUpload(request) ? faults.shift() : undefined);
    await table.write([{ id: 4, text: '' }], APPEND);
    expect(faults).toEqual([]);
    expect(await idsOf(table)).toEqual([1, 2, 4]);
  });
});

import { describe, expect, test } from 'vitest';
import { listAll } from '../../../src/core/location.ts';
import { dataset } from '../../../src/index.ts';
import { isFullRun } from '../../support/full-run.ts';
import { clouds, freshBehindProxy, openUploads } from '../../support/proxied.ts';
import { eachAdapter, quickStores } from '../../support/stores.ts';

const layout = { format: 'csv', partitionBy: 'k', takeoverAfter: 1000 };
const oldRows = [{ id: 1, k: 'a' }];
const newRows = [
  { id: 2, k: 'a' },
  { id: 3, k: '9:30 é/50%' },
];
const rowsAfter = { append: [...oldRows, ...newRows], overwrite: newRows };

/** LAKESINK_FAULT_STRIDE=1 puts a fault on every request in turn, which takes minutes. */
const stride = Number(process.env.LAKESINK_FAULT_STRIDE ?? (isFullRun ? 11 : 19));
const sweepTimeout = 600_000;

async function withOldRows(store, tunables) {
  const folder = await freshBehindProxy(store, tunables);
  const direct = dataset(folder.url, { ...layout, ...folder.direct.options });
  await direct.write(oldRows);

  const read = async () => (await direct.read().collect()).sort((a, b) => a.id - b.id);
  const write = (mode) => dataset(folder.url, { ...layout, ...folder.options }).write(newRows, { mode });
  return { ...folder, read, write, repair: () => direct.repair({ olderThan: 0 }) };
}

/**
 * Two kinds of upload are left to the bucket's lifecycle rule, and neither holds a byte: one whose id was in a
 * lost reply, and one whose store went down before it took either the receipt or the abort.
 */
async function expectNoLeftovers({ direct, proxy }) {
  for (const { UploadId } of await openUploads(direct)) {
    const wasTold = proxy.requests.some(({ reply }) => reply?.body.includes(UploadId));
    const uses = proxy.requests.filter(
      ({ body, query }) => body.includes(UploadId) || query.get('uploadId') === UploadId,
    );

    expect(uses.filter(({ reply, query }) => reply || query.has('partNumber'))).toEqual([]);
    expect(
      uses.some(({ method }) => method === 'DELETE'),
      'an abort was tried',
    ).toBe(wasTold);
  }

  const files = await listAll(direct, { recursive: true });
  expect(files.map(({ path }) => path).filter((path) => path.endsWith('.tmp'))).toEqual([]);
}

/** Writes with `faultAt(first)` for each `first` in turn, until a write ends before its fault begins. */
async function sweep(store, mode, start, faultAt) {
  const outcomes = new Set();
  for (let first = start; ; first += stride) {
    const folder = await withOldRows(store, { maxAttempts: 1 });
    const { proxy } = folder;
    proxy.fault = () => faultAt(proxy.requests.length - 1 - first);
    const outcome = await folder.write(mode).then(
      ({ status }) => status,
      ({ code }) => code,
    );
    if (proxy.requests.length <= first) return outcomes;

    const allowed = {
      committed: [rowsAfter[mode]],
      STORAGE: [oldRows],
      COMMIT_UNKNOWN: [oldRows, rowsAfter[mode]],
    }[outcome];
    const place = `${outcome} after a fault from request ${first}`;
    const rows = await folder.read();
    expect(allowed, place).toContainEqual(rows);

    await folder.repair();
    expect(await folder.read(), place).toEqual(rows);
    await expectNoLeftovers(folder);
    outcomes.add(outcome);
  }
}

/** What a lost reply leaves differs by store. The other faults meet the retries that all stores share. */
const FAULTS = [
  ['drop-reply', 3, 'overwrite'],
  ['busy', 5, 'overwrite'],
  ['hang', 17, 'append'],
];

for (const store of clouds) {
  describe.skipIf(store.skip)(store.name, () => {
    test.each(quickStores.includes(store) ? FAULTS : FAULTS.slice(0, 1))(
      'with %s on one request in %i, an %s finishes with every row once',
      async (fault, period, mode) => {
        // Only a hang needs a short timeout, which a slow server would also trip.
        const folder = await withOldRows(store, fault === 'hang' ? { requestTimeout: 1000 } : {});
        const { proxy } = folder;
        proxy.fault = () => (proxy.requests.length % period === 0 ? fault : undefined);

        expect(await folder.write(mode)).toMatchObject({ status: 'committed', rows: 2, warnings: [] });
        expect(proxy.requests.length).toBeGreaterThan(period);
        expect(await folder.read()).toEqual(rowsAfter[mode]);
        await expectNoLeftovers(folder);
      },
    );

    test.runIf(eachAdapter.includes(store))(
      'when a reply is lost and not retried, an overwrite is whole or absent, as it says',
      async () => {
        const outcomes = await sweep(store, 'overwrite', 0, (since) =>
          since === 0 ? 'drop-reply' : undefined,
        );
        expect([...outcomes]).toEqual(expect.arrayContaining(['STORAGE', 'committed']));
      },
      sweepTimeout,
    );

    test.runIf(quickStores.includes(store))(
      'when the store goes down for good, an append is whole or absent, as it says',
      async () => {
        const outcomes = await sweep(store, 'append', 5 % stride, (since) =>
          since >= 0 ? 'busy' : undefined,
        );
        expect([...outcomes]).toContain('STORAGE');
      },
      sweepTimeout,
    );

    test('a write whose files cannot be published cleans up by itself', async () => {
      const folder = await withOldRows(store, { maxAttempts: 2 });
      const isPublish = ({ method, query, headers }) =>
        (method === 'POST' && query.has('uploadId')) ||
        headers['x-ms-copy-source'] ||
        headers['x-ms-rename-source'];
      folder.proxy.fault = (request) =>
        isPublish(request) && request.path.includes('k=9') ? 'busy' : undefined;

      await expect(folder.write('overwrite')).rejects.toMatchObject({ code: 'STORAGE', retryable: true });
      expect(await folder.read()).toEqual(oldRows);
      await expectNoLeftovers(folder);
    });
  });
}

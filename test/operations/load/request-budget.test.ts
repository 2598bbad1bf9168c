import { expect, test } from 'vitest';
import { listAll } from '../../../src/core/location.ts';
import { dataset } from '../../../src/index.ts';
import { isFullRun } from '../../support/full-run.ts';
import { watchedStore } from '../../support/watched-store.ts';

const NEW = { mode: 'append', newFilesOnly: true };

const LOADED = isFullRun ? 10_000 : 2000;

/** One file an hour, laid out as Firehose does. */
const hourly = (n) =>
  `${new Date(Date.UTC(2024, 0, 1, n)).toISOString().slice(0, 13).replace(/[-T]/g, '/')}/${n}.json`;

test.each([
  { format: 'parquet', files: '*.json', nameOf: (n) => `${n}.json`, runs: isFullRun ? 2000 : 200 },
  { format: 'delta', files: '*.json', nameOf: (n) => `${n}.json`, runs: 49 },
  { format: 'parquet', files: '*/*/*/*/*.json', nameOf: hourly, runs: 1 },
])(
  `with ${LOADED} files of $files loaded into $format in $runs runs, 5 more take at most 100 requests`,
  async ({ format, files, nameOf, runs }) => {
    const { storage, memory, requests, put } = watchedStore();
    const open = (url, options) => dataset(url, { ...options, storage });

    // The earlier runs each name their own files, since thousands of listings of the whole folder would be slow.
    const table = open('out', { format });
    for (let run = 0, next = 0; run < runs; run++) {
      const names = [];
      for (; next < (LOADED * (run + 1)) / runs; next++) names.push(nameOf(next));
      for (const name of names) await put(`in/${runs > 1 ? `${run}/` : ''}${name}`, '{"id":0}');
      await table.write(open(runs > 1 ? `in/${run}` : 'in', { files }).read(), NEW);
    }
    const fresh = [0, 1, 2, 3, 4].map((n) => `in/${runs > 1 ? 'new/' : ''}${nameOf(LOADED + n)}`);
    for (const path of fresh) await put(path, '{"id":1}');

    requests.length = 0;
    const result = await open('out').write(
      open('in', { files: runs > 1 ? `*/${files}` : files }).read(),
      NEW,
    );
    const opened = requests.filter(({ method, path }) => method === 'read' && path.startsWith('in/'));
    expect(result.rows).toBe(5);
    expect([...new Set(opened.map(({ path }) => path))].sort()).toEqual(fresh);
    expect(requests.length).toBeGreaterThan(20);
    expect(requests.length).toBeLessThanOrEqual(100);

    const segments = await listAll({ storage: memory, path: 'out/_lakesink/loaded' });
    expect(segments.length).toBeLessThanOrEqual(Math.log2(LOADED + 5) + 1);
  },
  120_000,
);

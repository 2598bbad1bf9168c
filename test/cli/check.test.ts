import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { concatenate, listAll } from '../../src/core/location.ts';
import { cli, startCli } from '../support/cli.ts';
import { dfsFixture } from '../support/dfs-server/fixture.ts';
import { sasFor } from '../support/dfs-server.ts';
import { isFullRun } from '../support/full-run.ts';
import { openUploads } from '../support/proxied.ts';
import { everyStore, storeNamed } from '../support/stores.ts';
import { tempFolder } from '../support/temp.ts';

/** How many of the questions about Azure each store skips. */
const SKIPPED = { local: 7, minio: 7, azurite: 3, dfs: 0 };

for (const store of everyStore.filter(({ name }) => name in SKIPPED)) {
  describe.skipIf(store.skip || !isFullRun)(store.name, () => {
    test('every check passes, and the neighbours stay as they were', { timeout: 600_000 }, async () => {
      const fresh = await store.fresh();
      const { url, env, storage, path } = fresh;
      const neighbour = `${path}/_lakesink-check-of-another/mine.txt`;
      await storage.put(neighbour, Buffer.from('keep'));
      const before = await listAll(fresh, { recursive: true });

      const { status, stdout } = await cli(['check', url, '--json'], { env });
      const { checks, ...counts } = JSON.parse(stdout);
      const skipped = SKIPPED[store.name];

      expect(checks.filter(({ outcome }) => outcome === 'failed')).toEqual([]);
      expect({ status, ...counts }).toEqual({
        status: 0,
        passed: checks.length - skipped,
        failed: 0,
        skipped,
      });
      expect(await listAll(fresh, { recursive: true })).toEqual(before);
      expect(String(await concatenate(storage.read(neighbour)))).toBe('keep');
      expect(await openUploads(fresh)).toEqual([]);
    });
  });
}

test('it reports each step, and removes the folders that it made and no other', async () => {
  const folder = tempFolder();
  mkdirSync(`${folder}/empty`);
  const { status, stdout, stderr } = await cli(['check', `${folder}/empty/new/scratch`, '--only', 'delta']);

  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
  expect(stderr).toContain('pass  delta: vacuum\n');
  expect(stderr).toMatch(/\n13 passed, 0 failed, 0 skipped.\n$/);
  expect(readdirSync(folder, { recursive: true })).toEqual(['empty']);
});

test('Ctrl-C removes the folder', async () => {
  const folder = tempFolder();
  writeFileSync(`${folder}/mine.txt`, 'keep');
  const { child, done } = startCli(['check', folder]);
  child.stderr.once('readable', () => child.kill('SIGINT'));

  expect(await done).toMatchObject({ status: 1, stderr: expect.stringContaining('lakesink: Interrupted.') });
  expect(readdirSync(folder)).toEqual(['mine.txt']);
});

test.runIf(isFullRun)(
  'an account that ignores put-if-absent fails, and its signature is not shown',
  async () => {
    const { server, items } = await dfsFixture();
    server.intercept = ({ api, headers }) => {
      if (api === 'blob') delete headers['if-none-match'];
    };
    const sas = sasFor('racwdlme');
    const env = {
      AZURE_STORAGE_CONNECTION_STRING: `BlobEndpoint=${server.endpoint};SharedAccessSignature=${sas}`,
    };
    const { status, stdout, stderr } = await cli(['check', `abfss://lake@${server.host}`, '--json'], { env });

    expect(status).toBe(1);
    expect(JSON.parse(stdout).checks).toContainEqual(
      expect.objectContaining({ name: 'exactly one racer wins a put if absent', outcome: 'failed' }),
    );
    expect(JSON.parse(stderr.trim().split('\n').at(-1))).toMatchObject({ code: 'STORAGE' });
    expect(stdout + stderr).not.toContain(/sig=(\w+)/.exec(sas)?.[1] ?? 'sig=');
    expect([...items.keys()]).toEqual([]);
  },
);

test.skipIf(storeNamed('minio').skip || !isFullRun)('a wrong bucket is named once', async () => {
  const { env } = await storeNamed('minio').fresh();
  expect(await cli(['check', 's3://laek/x'], { env })).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringMatching(/^lakesink: .*no bucket 'laek'.*\n$/),
  });
});

test('the folder is removed even if nobody reads the messages', async () => {
  const folder = tempFolder();
  const { status } = await cli(['check', folder, '--only', 'azure'], { shell: '"$@" 2>&1 | true' });

  expect(status).toBe(0);
  expect(readdirSync(folder)).toEqual([]);
});

import { inspect } from 'node:util';
import { BlobServiceClient, ContainerSASPermissions } from '@azure/storage-blob';
import { describe, expect, onTestFinished, test } from 'vitest';
import { concatenate, listAll } from '../../../src/core/location.ts';
import { dataset, fs } from '../../../src/index.ts';
import { sasFor } from '../../support/dfs-server.ts';
import { refusal } from '../../support/fault-proxy.ts';
import { isFullRun } from '../../support/full-run.ts';
import { freshBehindProxy } from '../../support/proxied.ts';
import { storeNamed } from '../../support/stores.ts';

const rows = [{ id: 1, k: 'a' }];

const withKey = ({ s3, adls }) => ({
  options: s3 ? { s3 } : { adls },
  secret: s3?.credentials.secretAccessKey ?? adls.connectionString.match(/AccountKey=([^;]+)/)[1],
});

const withSas =
  (makeSas) =>
  async ({ adls }) => {
    const sas = await makeSas(adls.connectionString);
    const endpoint = adls.connectionString.match(/BlobEndpoint=[^;]+/)[0];
    return {
      options: { adls: { ...adls, connectionString: `${endpoint};SharedAccessSignature=${sas}` } },
      secret: new URLSearchParams(sas).get('sig'),
    };
  };

async function azuriteSas(connectionString) {
  const container = BlobServiceClient.fromConnectionString(connectionString).getContainerClient('lake');
  const permissions = ContainerSASPermissions.parse('racwdl');
  const url = await container.generateSasUrl({ permissions, expiresOn: new Date(Date.now() + 3_600_000) });
  return new URL(url).search.slice(1);
}

const logins = [
  ['minio', 'key', withKey],
  ['azurite', 'key', withKey],
  ['azurite', 'SAS', withSas(azuriteSas)],
  ['dfs', 'key', withKey],
  ['dfs', 'SAS', withSas(() => sasFor('racwdlme'))],
].filter(([name]) => isFullRun || name !== 'azurite');

/** Neither the secret, in any spelling, nor a signature made with it. */
function expectNoSecret(value, secret, proxy) {
  const shown = inspect(value, { depth: null, showHidden: true, getters: true, maxStringLength: null });
  const text = shown + JSON.stringify(value);
  const signatures = proxy.requests.map(({ headers }) => headers.authorization?.slice(-40)).filter(Boolean);

  const spellings = [secret, encodeURIComponent(secret), ...signatures];
  expect(spellings.filter((spelling) => text.includes(spelling))).toEqual([]);
}

/** Real services quote the request in their messages. */
function quoting(status, code) {
  return ({ query, headers }) => {
    const request = [
      query,
      headers.authorization,
      headers['x-ms-rename-source'],
      headers['x-ms-copy-source'],
    ];
    return refusal(status, code, request.join(' ').replaceAll('&', '&amp;'));
  };
}

for (const [name, kind, logIn] of logins) {
  const store = storeNamed(name);

  describe.skipIf(store.skip)(`${name} with a ${kind}`, () => {
    test('results, mounts, inspected objects and stored files hold no secret', async () => {
      const { url, proxy, direct, ...folder } = await freshBehindProxy(store);
      const { options, secret } = await logIn(folder.options);
      await fs.mount(url, '/mnt/secrets', options);
      onTestFinished(() => fs.unmount('/mnt/secrets'));

      // Temp files, receipts and plans are gone by the end, so the bodies sent stand for them.
      const table = dataset(url, { ...options, format: 'csv', partitionBy: 'k' });
      const results = [await table.write(rows), await table.write(rows, { mode: 'overwrite' })];
      const sent = proxy.requests.map(({ body }) => String(body));
      const files = (await listAll(direct, { recursive: true })).filter(({ isFolder }) => !isFolder);
      const stored = await Promise.all(
        files.map(async ({ path }) => String(await concatenate(direct.storage.read(path)))),
      );
      expect(stored).toContain('id\n1\n');

      const frame = table.read();
      expect(await frame.collect()).toEqual(rows);
      const listings = [await fs.mounts(), await fs.ls('/mnt/secrets', { all: true, recursive: true })];
      const reports = [await table.history(), await table.partitions(), await table.repair()];
      expectNoSecret([results, sent, stored, listings, reports, table, frame, folder.storage], secret, proxy);
    });

    test('errors and their causes hold no secret', async () => {
      const { url, proxy, ...folder } = await freshBehindProxy(store, {
        maxAttempts: 1,
        requestTimeout: 500,
      });
      const { options, secret } = await logIn(folder.options);
      const table = dataset(url, { ...options, format: 'csv' });
      const isDataFile = ({ path }) => path.includes('/part-');
      const faults = [
        quoting(403, 'AuthenticationFailed'),
        quoting(400, 'InvalidArgument'),
        quoting(500, 'InternalError'),
        () => ({ status: 502, body: 'no XML' }),
        () => 'reset',
        () => 'hang',
      ];

      const errors = [];
      const record = (call) => call.catch((error) => errors.push(error));
      for (const fault of faults) {
        proxy.fault = fault;
        await Promise.all([table.write(rows), table.read().collect(), fs.ls(url, options)].map(record));
      }
      // A rename or a copy has the SAS in a header too.
      proxy.fault = (request) => (isDataFile(request) ? quoting(400, 'InvalidArgument')(request) : undefined);
      await record(table.write(rows));

      expect(errors.map(({ name }) => name)).toEqual(Array(3 * faults.length + 1).fill('LakesinkError'));
      expectNoSecret(errors, secret, proxy);
    });
  });
}

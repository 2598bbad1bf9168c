import http from 'node:http';
import https from 'node:https';
import { inspect } from 'node:util';
import { BlobServiceClient } from '@azure/storage-blob';
import { DataLakeServiceClient } from '@azure/storage-file-datalake';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { connect, withEnvironment } from '../../../adapters/adls/connect.ts';
import { openAdls } from '../../../adapters/adls/open.ts';
import { dataset } from '../../../src/index.ts';
import { dfsFixture, helpersFor, isRename } from '../../support/dfs-server/fixture.ts';
import { contributorToken, sasFor } from '../../support/dfs-server.ts';
import { refusal, startFaultProxy } from '../../support/fault-proxy.ts';

const host = 'acct.dfs.core.windows.net';
const container = 'lake';
const key = 'c2VjcmV0IGtleSAx';
const credential = {
  getToken: async () => ({ token: contributorToken, expiresOnTimestamp: Date.now() + 3_600_000 }),
};

// The real chain would look for this machine's identity.
vi.mock('@azure/identity', () => ({
  DefaultAzureCredential: class {
    getToken = credential.getToken;
  },
}));

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

/** Delivers every HTTPS request to a local server, and notes the host that it was meant for. */
async function localAzure(changes = {}) {
  const fixture = await dfsFixture();
  const { port } = new URL(fixture.server.endpoint);
  vi.stubEnv('AZURE_STORAGE_CONNECTION_STRING', undefined);
  vi.spyOn(https, 'request').mockImplementation(({ hostname, path, method, headers }, onResponse) =>
    http.request(
      { hostname: '127.0.0.1', port, path, method, headers: { ...headers, host: hostname }, ...changes },
      onResponse,
    ),
  );
  const hostsUsed = () =>
    new Set(fixture.server.requests.map(({ api, headers }) => `${api} ${headers.host}`));
  return { ...fixture, hostsUsed };
}

async function publishAndRead(storage, path = 'k=a%3Ab/part') {
  const { stage, text } = helpersFor(storage);
  await storage.publish([await stage(path)]);
  return text(path);
}

test.each(['parquet', 'delta'])(
  'OneLake takes a dataset in %s, although it refuses a look-up outside an item',
  async (format) => {
    const route = {};
    const { server, storage } = await localAzure(route);
    await storage.makeFolder('sales.Lakehouse/Files');
    const proxy = await startFaultProxy(server.endpoint);
    route.port = new URL(proxy.origin).port;
    proxy.fault = ({ path, query }) =>
      `${path}/${query.get('prefix')}`.includes('sales.Lakehouse')
        ? undefined
        : refusal(400, 'FriendlyNameSupportDisabled');
    const workspace = `abfss://lake@${format}-onelake.dfs.fabric.microsoft.com`;
    const open = (path, options) => dataset(`${workspace}/${path}`, { adls: { credential }, ...options });

    await open('sales.Lakehouse/Files/a/orders', { format }).write([{ id: 1 }]);
    expect(await open('sales.Lakehouse/Files/a/orders').read().collect()).toEqual([{ id: 1 }]);

    await storage.put('sales.Lakehouse/Files/in/orders.csv', Buffer.from('id\n2\n'));
    expect(await open('sales.Lakehouse/Files/in').read().collect()).toEqual([{ id: 2 }]);
    await expect(open('sales/Files/in').read().collect()).rejects.toThrow('FriendlyNameSupportDisabled');
  },
);

describe('signing in', () => {
  test.each([
    ['the default credential', {}],
    ['a credential', { credential }],
    ['a SAS', { sas: sasFor('racwdlm') }],
    ['a SAS as the portal shows it', { sas: `?${sasFor('racwdlm')}\n` }],
    ['a SAS URL', { sas: `https://acct.blob.core.windows.net/lake?${sasFor('racwdlm')}` }],
    ['a Data Lake client', { client: new DataLakeServiceClient(`https://${host}`, credential) }],
    ['a Blob client', { client: new BlobServiceClient('https://acct.blob.core.windows.net', credential) }],
  ])('with %s renames, sending each call to its own endpoint', async (_, options) => {
    const { server, hostsUsed } = await localAzure();
    const storage = await openAdls({ host, container }, options);

    expect(await publishAndRead(storage)).toBe('rows');
    expect(server.requests.some(isRename)).toBe(true);
    expect(hostsUsed()).toEqual(
      new Set(['dfs acct.dfs.core.windows.net', 'blob acct.blob.core.windows.net']),
    );
    expect(inspect(storage, { depth: null, showHidden: true })).not.toMatch(/sig=|token/i);
  });

  test('to a blob host finds the DFS endpoint too', async () => {
    const { hostsUsed } = await localAzure();
    const storage = await openAdls({ host: 'acct.blob.core.chinacloudapi.cn', container });

    await publishAndRead(storage);
    expect(hostsUsed()).toContain('dfs acct.dfs.core.chinacloudapi.cn');
    expect(storage.url('a')).toBe('wasbs://lake@acct.blob.core.chinacloudapi.cn/a');
  });

  test("to OneLake needs no probe, and leaves Fabric's own folders alone", async () => {
    const { server, items, storage: seed, hostsUsed } = await localAzure();
    await seed.makeFolder('sales.Lakehouse/Files');
    server.requests.length = 0;
    const storage = await openAdls({ host: 'westus-onelake.dfs.fabric.microsoft.com', container });

    await publishAndRead(storage, 'sales.Lakehouse/Files/k=1/part');
    await storage.remove(['sales.Lakehouse/Files/k=1/part']);
    await storage.removeFolder('sales.Lakehouse/Files/k=1');
    await storage.removeFolder('sales.Lakehouse/Files');

    expect([...items.keys()]).toEqual(['sales.Lakehouse', 'sales.Lakehouse/Files', '_job']);
    expect(server.requests.filter(({ path }) => path === '')).toEqual([]);
    expect(hostsUsed()).toEqual(
      new Set([
        'dfs westus-onelake.dfs.fabric.microsoft.com',
        'blob westus-onelake.blob.fabric.microsoft.com',
      ]),
    );
  });

  test.each(['acct.example.test', 'acct.dfs.core.windows.net.example.test', 'acct.web.core.windows.net'])(
    'by default is refused for %s',
    async (host) => {
      await expect(openAdls({ host, container })).rejects.toThrow(/identity is not sent to it/);
    },
  );

  test('that fails says how to sign in, and does not quote the credential', async () => {
    await localAzure();
    const failure = Object.assign(new Error(`AADSTS7000215: ${key} is invalid`), {
      name: 'AuthenticationError',
    });
    const storage = await openAdls(
      { host, container },
      { credential: { getToken: () => Promise.reject(failure) } },
    );
    const error = await storage.stat('a').catch((error) => error);

    expect(error).toMatchObject({
      code: 'ACCESS_DENIED',
      message: expect.stringMatching(/AADSTS7000215.*az login/),
    });
    expect(inspect(error, { depth: null })).not.toContain(key);
  });

  test('to an account that DNS does not know names the account', async () => {
    const notFound = Object.assign(new Error('getaddrinfo ENOTFOUND'), { code: 'ENOTFOUND' });
    await localAzure({
      hostname: 'localhost',
      lookup: (_name, _options, done) => setImmediate(done, notFound),
    });
    const storage = await openAdls({ host: 'typo.dfs.core.windows.net', container });

    await expect(storage.stat('a')).rejects.toMatchObject({
      code: 'STORAGE',
      message: expect.stringContaining("account 'typo' was not found"),
    });
  });
});

describe('AZURE_STORAGE_CONNECTION_STRING', () => {
  test.each([
    ['acct', `AccountName=acct;AccountKey=${key}\n`, 'https://acct.blob.core.windows.net/lake'],
    [
      'acct',
      `DefaultEndpointsProtocol=https;AccountName=acct;AccountKey=${key};EndpointSuffix=core.usgovcloudapi.net`,
      'https://acct.blob.core.usgovcloudapi.net/lake',
    ],
    [
      'acct',
      'BlobEndpoint=https://acct.blob.core.windows.net/;SharedAccessSignature=sig=a',
      'https://acct.blob.core.windows.net/lake?sig=a',
    ],
    [
      'acct',
      `"AccountName=acct;AccountKey=${key};EndpointSuffix=core.windows.net"`,
      'https://acct.blob.core.windows.net/lake',
    ],
    ['devstoreaccount1', 'UseDevelopmentStorage=true', 'http://127.0.0.1:10000/devstoreaccount1/lake'],
  ])('is used only for the account that it names (%#)', async (account, text, url) => {
    vi.stubEnv('AZURE_STORAGE_CONNECTION_STRING', text);
    const host = `${account}.dfs.core.windows.net`;

    expect((await connect({ host, container }, withEnvironment(host, {}))).blobs.url).toBe(url);
    expect(withEnvironment(`${account}2.dfs.core.windows.net`, {})).toEqual({});
    expect(withEnvironment(host, { credential })).toEqual({ credential });
  });

  test('gives the same store as the option', async () => {
    const { server, address, storage } = await dfsFixture();
    vi.stubEnv('AZURE_STORAGE_CONNECTION_STRING', server.connectionString);
    expect(await openAdls(address)).toBe(storage);
  });
});

test('the same address and options give the same store', async () => {
  const store = await openAdls({ host, container }, { credential, pageSize: 5 });

  expect(await openAdls({ host: host.toUpperCase(), container }, { pageSize: 5, credential })).toBe(store);
  expect(await openAdls({ host, container }, { credential, pageSize: 6 })).not.toBe(store);
  expect(await openAdls({ host, container: 'other' }, { credential, pageSize: 5 })).not.toBe(store);
});

test.each([
  [{ accountKey: key }, /Unknown option 'accountKey'/],
  [{ sas: `sig=${key}`, credential }, /credential and sas/],
  [{ sas: key }, /sas must be/],
  [{ credential: key }, /credential must be/],
  [{ connectionString: '' }, /connectionString must be/],
  [{ connectionString: `AccountName=other;AccountKey=${key}` }, /account 'other', but the URL names 'acct'/],
  [{ connectionString: `AccountName=other,AccountKey=${key}` }, /account 'other', but/],
  [{ connectionString: `AccountName=acct,AccountKey=${key}` }, /cannot be used/],
  [{ connectionString: `AccountName=acct;Key=${key}` }, /needs AccountName and AccountKey/],
  [{ connectionString: `BlobEndpoint=${key};SharedAccessSignature=sig=${key}` }, /cannot be used/],
  [{ client: new BlobServiceClient(`https://other.blob.core.windows.net?sig=${key}`) }, /account 'other'/],
  [
    { client: new BlobServiceClient(`https://${host}`).getContainerClient('lake') },
    /must be a DataLakeServiceClient/,
  ],
  [{ credential, maxAttempts: 0 }, /maxAttempts must be/],
])('a wrong option is refused, unshown (%#)', async (options, message) => {
  const error = await openAdls({ host, container }, options).catch((error) => error);

  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringMatching(message) });
  expect(inspect(error, { depth: null })).not.toContain(key);
});

test.each([
  { host: 'acct', container },
  { host: 'example.test/.dfs.core.windows.net', container },
  { host, container: '' },
  { host, container: '..' },
])('a wrong address is refused: $container@$host', async (address) => {
  await expect(openAdls(address, { credential })).rejects.toThrow(/The form is abfss:/);
});

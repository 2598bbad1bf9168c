import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { findProgram } from '../../infra/emulators/process.ts';
import { dataset, fs } from '../../src/index.ts';
import { hubBatch, invocation, leftovers } from '../support/connectors.ts';
import { duckdb } from '../support/duckdb.ts';
import { isFullRun } from '../support/full-run.ts';
import { freshBehindProxy } from '../support/proxied.ts';
import { storeNamed } from '../support/stores.ts';
import { tempFolder } from '../support/temp.ts';

const run = promisify(execFile);
const require = createRequire(import.meta.url);
const azurite = storeNamed('azurite');
const dfs = storeNamed('dfs');

/** Stands for the module through which an app registers with the Functions worker. */
const WORKER_API = `
  exports.functions = {};
  exports.setProgrammingModel = exports.log = () => {};
  exports.registerFunction = (metadata, handler) => { exports.functions[metadata.name] = { ...metadata, handler }; };
`;

let root = '';

beforeAll(async () => {
  root = mkdtempSync(join(tmpdir(), 'lakesink-test-'));
  await run(process.execPath, ['--import', 'tsx', 'infra/azure-functions/build.ts', join(root, 'app')]);
  mkdirSync(join(root, 'node_modules/@azure'), { recursive: true });
  writeFileSync(join(root, 'node_modules/@azure/functions-core.js'), WORKER_API);
});
afterAll(() => rmSync(root, { recursive: true, force: true }));
afterEach(() => vi.unstubAllEnvs());

/** Loads the built folder afresh, far from our node_modules, with a lake and an inbox on the store. */
async function startApp(store = dfs) {
  const { url, options, proxy, direct } = await freshBehindProxy(store);
  vi.stubEnv('AZURE_STORAGE_CONNECTION_STRING', options.adls.connectionString);
  vi.stubEnv('LAKE_URL', url);
  vi.stubEnv('INBOX_URL', `${url}/inbox`);

  const copy = mkdtempSync(join(root, 'instance-'));
  cpSync(join(root, 'app'), copy, { recursive: true });
  require(copy);
  const { functions } = require(join(root, 'node_modules/@azure/functions-core.js'));

  const readings = dataset(`${url}/readings`, direct.options);
  const subjectOf = (name) => `/blobServices/default/containers/inbox/blobs/${name}`;

  /** Hands one message to the queue's function, and gives what that logged and queued. */
  async function receive(message) {
    const context = invocation();
    await functions.landFile.handler(message, context);
    const [output] = Object.entries(functions.landFile.bindings).find(([, { type }]) => type === 'queue');
    const queued = JSON.parse(JSON.stringify(context.extraOutputs.get(output) ?? []));
    return { log: context.logs.join('\n'), queued };
  }

  return {
    ...functions,
    receive,
    folderRenamed: (from, to, time = Date.now() + 60_000) => ({
      eventType: 'Microsoft.Storage.DirectoryRenamed',
      eventTime: new Date(time).toISOString(),
      subject: subjectOf(to),
      data: {
        api: 'RenameDirectory',
        sourceUrl: `https://acct.dfs.core.windows.net/inbox/${encodeURI(from)}`,
        destinationUrl: `https://acct.dfs.core.windows.net/inbox/${encodeURI(to)}`,
      },
    }),
    /** Works through a message and all that it leads to, and gives the subjects of those that failed. */
    async drain(message) {
      const queue = [message];
      const failed = [];
      for (const next of queue) {
        await receive(next).then(
          ({ queued }) => queue.push(...queued),
          () => failed.push(next.subject),
        );
      }
      return failed;
    },
    url,
    proxy,
    direct,
    readings,
    ids: async () => (await readings.read().collect()).map(({ id }) => id).sort(),
    deadLetters: () => dataset(`${url}/dead-letters`, direct.options).read().collect(),
    upload: (name, text) => fs.put(`${url}/inbox/${name}`, text, { ...direct.options, overwrite: true }),
    async announce(name, data) {
      return (await receive({ subject: subjectOf(name), data })).log;
    },
  };
}

const reading = (id) => ({ id, device: '007', at: '2025-03-01T23:30:00Z', value: 1.5 });
const csvOf = (...ids) =>
  `id,device,at,value\n${ids.map((id) => `${Object.values(reading(id))}\n`).join('')}`;

test("the app's source compiles against the types of @azure/functions", async () => {
  await expect(run('npx', ['tsc', '--project', 'infra/azure-functions'])).resolves.toMatchObject({
    stdout: '',
  });
});

describe.skipIf(dfs.skip)('the built app', () => {
  test('is three files, and registers three functions', async () => {
    expect(readdirSync(join(root, 'app')).sort()).toEqual(['app.mjs', 'host.json', 'package.json']);

    const { landEvents, landFile, tidy } = await startApp();
    expect(Object.values(landEvents.bindings)).toMatchObject([
      { type: 'eventHubTrigger', cardinality: 'many', dataType: 'binary', connection: 'EventHub' },
    ]);
    expect(landEvents.retryOptions).toMatchObject({ retryStrategy: 'exponentialBackoff', maxRetryCount: -1 });
    expect(Object.values(landFile.bindings)).toMatchObject([
      { type: 'queueTrigger', queueName: 'arrivals' },
      { type: 'queue', queueName: 'arrivals' },
    ]);
    expect(Object.values(tidy.bindings)).toMatchObject([{ type: 'timerTrigger' }]);
  });

  test.skipIf(azurite.skip)('lands events once, and its timer merges their files', async () => {
    const { landEvents, tidy, deadLetters, readings, direct } = await startApp(azurite);
    await tidy.handler({}, invocation());

    await landEvents.handler(...hubBatch(1, [reading(1), 'oops', reading(3)]));
    await landEvents.handler(...hubBatch(2, ['oops', reading(3), reading(4), reading(5)]));
    await tidy.handler({}, invocation());
    await landEvents.handler(...hubBatch(5, [reading(5)]));

    const copy = `${tempFolder()}/readings`;
    await fs.cp(readings.url, copy, { ...direct.options, recursive: true });
    const columns =
      'list(id::int ORDER BY id) AS ids, count(DISTINCT filename)::int AS files, at_day::text AS day';
    expect(await duckdb(`SELECT ${columns} FROM '${copy}/**/*.parquet' GROUP BY at_day`)).toEqual([
      { ids: [1, 3, 4, 5], files: 1, day: '2025-03-01' },
    ]);
    expect(await deadLetters()).toMatchObject([{ position: 2, record: 'oops' }]);
  });

  test('lands a file once, and again only when its bytes are new', async () => {
    const { upload, announce, ids, readings, direct } = await startApp();
    const name = 'march/50% é.csv';
    await upload(name, csvOf(1, 2));
    await Promise.all([announce(name), announce(name)]);
    await upload(name, csvOf(1, 2));
    expect(await announce(name)).toContain('had landed before');
    expect(await ids()).toEqual([1, 2]);

    await upload(name, csvOf(3, 4));
    await announce(name);
    expect(await ids()).toEqual([1, 2, 3, 4]);
    expect(await readings.read({ columns: ['device'], limit: 1 }).collect()).toEqual([{ device: '007' }]);
    expect(await leftovers(direct)).toEqual([]);
  });

  test('does not land a file again when it is moved within the inbox', async () => {
    const { upload, announce, ids } = await startApp();
    async function move(from, to, contents) {
      await upload(to, contents);
      await announce(to, { sourceUrl: `https://acct.dfs.core.windows.net/inbox/${encodeURI(from)}` });
    }
    await upload('a b.csv', csvOf(1));
    await announce('a b.csv');
    await move('a b.csv', 'done/a.csv', csvOf(1));
    await move('done/a.csv', 'old/a.csv', csvOf(1));
    await move('unseen.csv', 'b.csv', csvOf(2));
    await move('c.csv.filepart', 'c.csv', csvOf(3));
    expect(await ids()).toEqual([1, 2, 3]);
  });

  test('lands Parquet and JSON Lines, keeps bad lines aside, and passes over other files', async () => {
    const { upload, announce, ids, deadLetters, url, direct } = await startApp();
    const parquet = dataset(`${url}/inbox`, {
      ...direct.options,
      compression: 'zstd',
      schema: { at: 'timestamp' },
    });
    const { files } = await parquet.write([reading(1)]);
    await announce(files[0].path);
    await upload('b.jsonl', `${JSON.stringify(reading(2))}\n{"id":\n`);
    await announce('b.jsonl');

    for (const name of ['c.csv.filepart', '_temporary/c.csv']) {
      await upload(name, csvOf(3));
      expect(await announce(name)).toContain('not a data file');
    }
    expect(await announce('gone.csv')).toContain('was gone');
    expect(await ids()).toEqual([1, 2]);
    expect(await deadLetters()).toMatchObject([{ position: 2, reason: expect.stringContaining('b.jsonl') }]);
  });

  test('commits nothing of a file that is replaced while it is read', async () => {
    const { upload, announce, ids, proxy, direct } = await startApp();
    await upload('a.csv', csvOf(1));
    proxy.fault = async ({ path }) => {
      if (path.endsWith('.tmp')) await upload('a.csv', csvOf(2, 3));
    };
    await expect(announce('a.csv')).rejects.toThrow('changed while it was read');
    expect(await leftovers(direct)).toEqual([]);

    proxy.fault = () => undefined;
    await announce('a.csv');
    expect(await ids()).toEqual([2, 3]);
  });
});

describe.for(isFullRun ? [azurite, dfs] : [dfs])('on $name', (store) => {
  /** Azurite ends a copy at once, so the proxy answers as Azure does while one is in this state. */
  const emptyCopy = (status) => (request) => {
    if (request.method !== 'HEAD' || !request.path.endsWith('/inbox/a.csv')) return undefined;
    const headers = { 'content-length': 0, 'last-modified': new Date(0).toUTCString() };
    return { status: 200, headers: { ...headers, 'x-ms-copy-status': status } };
  };

  test.skipIf(store.skip).each([
    ['pending', 'still being copied'],
    ['failed', 'Copy it again'],
    ['aborted', 'Copy it again'],
  ])('a copy that is %s keeps its message, and lands once it is whole', async (status, message) => {
    const { upload, announce, ids, proxy } = await startApp(store);
    await upload('a.csv', '');
    proxy.fault = emptyCopy(status);
    await expect(announce('a.csv', { api: 'CopyBlob' })).rejects.toThrow(message);

    proxy.fault = () => undefined;
    await upload('a.csv', csvOf(1, 2));
    await announce('a.csv', { api: 'CopyBlob' });
    expect(await ids()).toEqual([1, 2]);
  });

  test.skipIf(store.skip)('a file that is created and later flushed lands once', async () => {
    const { upload, announce, ids } = await startApp(store);
    await upload('a.parquet', '');
    expect(await announce('a.parquet')).toMatch(/^warning: .* is empty/);
    await upload('a.csv', '');
    expect(await announce('a.csv')).toMatch(/^warning: .* is empty/);

    await upload('a.csv', csvOf(1));
    await announce('a.csv', { api: 'FlushWithClose' });
    expect(await ids()).toEqual([1]);
  });

  test.skipIf(store.skip)(
    'a renamed folder lands each file once, despite a bad file and a redelivery',
    async () => {
      const { upload, drain, folderRenamed, ids } = await startApp(store);
      await upload('day/a.csv', csvOf(1));
      await upload('day/b.parquet', 'not Parquet');
      await upload('day/deep/er/50% é.csv', csvOf(2));
      await upload('day/z.csv', csvOf(3));
      await upload('day/_temporary/c.csv', csvOf(8));
      await upload('day 2/c.csv', csvOf(9));

      for (let delivery = 0; delivery < 2; delivery++) {
        expect(await drain(folderRenamed('_staging', 'day'))).toEqual([expect.stringMatching(/b\.parquet$/)]);
        expect(await ids()).toEqual([1, 2, 3]);
      }
      expect(await drain(folderRenamed('day', '_gone'))).toEqual([]);
      expect(await drain(folderRenamed('day', 'gone'))).toEqual([]);
    },
  );

  test.skipIf(store.skip)(
    'a folder that moves within the inbox lands only the files that had not',
    async () => {
      const { upload, announce, drain, folderRenamed, ids } = await startApp(store);
      await upload('new one/sub/50%20.csv', csvOf(1));
      await announce('new one/sub/50%20.csv');

      await upload('done/sub/50%20.csv', csvOf(1));
      await upload('done/unseen.csv', csvOf(2));
      await upload('done/added.csv', csvOf(3));
      await announce('done/added.csv');
      expect(await drain(folderRenamed('new one', 'done'))).toEqual([]);
      expect(await ids()).toEqual([1, 2, 3]);
    },
  );

  test.skipIf(store.skip)(
    'a file written after the rename lands once, though both messages race',
    async () => {
      const { upload, announce, receive, folderRenamed, ids } = await startApp(store);
      await upload('done/late.csv', csvOf(1));
      const { queued } = await receive(folderRenamed('new', 'done', Date.now() - 60_000));
      await Promise.all([receive(queued[0]), announce('done/late.csv')]);
      expect(await ids()).toEqual([1]);
    },
  );
});

test.skipIf(dfs.skip)('a large folder is queued in pages, each file once', async () => {
  const { upload, receive, folderRenamed } = await startApp(dfs);
  const names = Array.from({ length: 1005 }, (_, index) => `big/${index}.csv`);
  await Promise.all(names.map((name) => upload(name, '')));

  const first = await receive(folderRenamed('_big', 'big'));
  const second = await receive(first.queued.pop());
  expect([first.queued.length, second.queued.length]).toEqual([1000, 5]);
  const queued = [...first.queued, ...second.queued].map(({ subject }) => subject.split('/blobs/')[1]);
  expect(queued.sort()).toEqual(names.sort());
});

test('the subscription asks for the event that the app takes for a renamed folder', () => {
  const [types] = /includedEventTypes: \[[^\]]*/.exec(
    readFileSync('infra/azure-functions/main.bicep', 'utf8'),
  );
  expect(types).toContain("'Microsoft.Storage.DirectoryRenamed'");
});

test.skipIf(!findProgram('bicep'))(
  'main.bicep compiles with no warning and no key (needs bicep on PATH)',
  async () => {
    const { stdout, stderr } = await run('bicep', ['build', 'infra/azure-functions/main.bicep', '--stdout']);
    expect(stderr).not.toMatch(/: (Warning|Error) /);
    expect(stdout).not.toMatch(/listKeys|AccountKey|SharedAccess/i);

    const site = JSON.parse(stdout).resources.find(({ type }) => type === 'Microsoft.Web/sites');
    const source = readdirSync('infra/azure-functions/src').map((name) =>
      readFileSync(`infra/azure-functions/src/${name}`, 'utf8'),
    );
    const needed = Array.from(source.join().matchAll(/(?:setting\('|'%)(\w+)/g), ([, name]) => name);
    expect(needed).toContain('LAKE_URL');
    expect(site.properties.siteConfig.appSettings.map(({ name }) => name)).toEqual(
      expect.arrayContaining(needed),
    );
  },
);

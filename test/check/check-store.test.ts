import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MemoryStorage } from '../../adapters/index.ts';
import { checkStore } from '../../src/check/check-store.ts';
import { listAll } from '../../src/core/location.ts';
import { fs, LakesinkError } from '../../src/index.ts';
import { dfsFixture } from '../support/dfs-server/fixture.ts';
import { isFullRun } from '../support/full-run.ts';
import { interceptedStore } from '../support/intercepted-store.ts';
import { freshBehindProxy, openUploads } from '../support/proxied.ts';
import { expectFailure } from '../support/rows.ts';
import { storeNamed } from '../support/stores.ts';

/** Checks the store that a URL and its options name, as the command does through a mount. */
async function check(url, options, { only = undefined, signal = new AbortController().signal } = {}) {
  const point = `/mnt/${randomUUID()}`;
  await fs.mount(url, point, options);
  onTestFinished(() => fs.unmount(point));

  const results = [];
  await checkStore(point, { only, signal, onStart() {}, onResult: (result) => results.push(result) });
  return results;
}

const withOutcome = (results, wanted) => results.filter(({ outcome }) => outcome === wanted);
const contentsOf = (storage) => listAll({ storage, path: '', url: '' }, { recursive: true });

/** A store in memory, with the methods that `changes` gives in place of its own. */
function brokenStore(changes) {
  const store = new MemoryStorage(randomUUID());
  return { ...interceptedStore(store, (effect) => effect()), ...changes(store) };
}

describe('a store', () => {
  test.each(['contract', 'plain', 'rivals'].slice(isFullRun ? 0 : 2))('passes %s', async (only) => {
    const results = await check('scratch', { storage: new MemoryStorage(randomUUID()) }, { only });
    expect(results.length).toBeGreaterThan(6);
    expect(withOutcome(results, 'passed')).toEqual(results);
  });

  test('that ignores put-if-absent fails the contract, and is left empty', async () => {
    const storage = brokenStore((store) => ({ put: (path, bytes) => store.put(path, bytes) }));
    const results = await check('scratch', { storage }, { only: 'contract' });

    expect(withOutcome(results, 'failed').map(({ name }) => name)).toEqual([
      'put if absent changes nothing when the file exists',
      'exactly one racer wins a put if absent',
    ]);
    expect(await contentsOf(storage)).toEqual([]);
  });

  test("whose put-if-absent is not atomic fails the rivals' checks", async () => {
    const storage = brokenStore((store) => ({
      async put(path, bytes, options) {
        if (options?.ifAbsent && (await store.stat(path))) return false;
        // A rival that looks in this time finds the name free too.
        if (/_delta_log\/\d+\.json$/.test(path)) await sleep(20);
        return store.put(path, bytes);
      },
    }));
    expect(withOutcome(await check('scratch', { storage }, { only: 'rivals' }), 'failed')).toContainEqual(
      expect.objectContaining({ detail: expect.stringContaining('Rows at fault') }),
    );
  });

  test('that drops a commit fails that step, and the later ones are skipped', async () => {
    const storage = brokenStore((store) => ({
      put: async (path, ...rest) => path.endsWith('00001.json') || store.put(path, ...rest),
    }));
    const results = await check('scratch', { storage }, { only: 'delta' });

    expect(withOutcome(results, 'passed')).toMatchObject([{ name: 'create' }, { part: 'clean-up' }]);
    expect(withOutcome(results, 'failed')).toMatchObject([{ name: 'append, once for a repeated key' }]);
    expect(withOutcome(results, 'skipped')).toHaveLength(10);
    expect(await contentsOf(storage)).toEqual([]);
  });

  test('that stops answering fails once, and the other checks are skipped', async () => {
    const outage = new LakesinkError('STORAGE', 'No answer.', { retryable: true });
    const storage = brokenStore(() => ({ put: () => Promise.reject(outage) }));
    const results = await check('scratch', { storage }, { only: 'contract' });

    expect(withOutcome(results, 'failed')).toMatchObject([{ detail: 'No answer.' }]);
    expect(withOutcome(results, 'passed')).toMatchObject([{ part: 'clean-up' }]);
  });

  test('that keeps the folder fails, and the folder is named', async () => {
    const storage = brokenStore(() => ({ async removeFolder() {} }));
    expect(withOutcome(await check('scratch', { storage }, { only: 'azure' }), 'failed')).toMatchObject([
      { part: 'clean-up', name: expect.stringContaining('/_lakesink-check-') },
    ]);
  });

  test('passes with credentials that are limited to what lies below the URL', async () => {
    const storage = brokenStore((store) => ({
      async stat(path) {
        if (!path.startsWith('a/b/')) throw new LakesinkError('ACCESS_DENIED', 'Denied.');
        return store.stat(path);
      },
    }));
    expect(withOutcome(await check('a/b', { storage }, { only: 'contract' }), 'failed')).toEqual([]);
  });

  test('is not checked below a file', async () => {
    const storage = new MemoryStorage(randomUUID());
    await storage.put('file', Buffer.from('keep'));
    await expectFailure(check('file', { storage }), 'INVALID_OPTION', 'is a file');
    expect(await contentsOf(storage)).toMatchObject([{ path: 'file' }]);
  });
});

describe('the questions about Azure', () => {
  async function ask({ server, items }) {
    const adls = { connectionString: server.connectionString, maxAttempts: 1 };
    const results = await check(`abfss://lake@${server.host}/scratch`, { adls }, { only: 'azure' });
    expect([...items.keys()]).toEqual([]);
    return results.slice(0, -1).map(({ outcome, detail }) => `${outcome}: ${detail}`);
  }

  test('report what the account answered', async () => {
    const quirks = { createsParents: true, finalDot: 'stripped', existsStatus: 409, startFrom: 'fullPath' };
    expect(await ask(await dfsFixture({ quirks }))).toEqual([
      'passed: Refused with 409 PathAlreadyExists.',
      "passed: Accepted. The listing has 'a', 'a/b', 'a/b/file'.",
      'passed: Accepted. The listing has nothing.',
      "passed: Accepted. The listing has 'Inc', 'Inc/file'.",
      'passed: Refused with 501 NotImplemented.',
      'passed: Accepted. Commits rename their files.',
      "passed: Accepted. The listing has '2a', '2b', '3'.",
    ]);
  });

  test('pass with any answer that the adapter is ready for', async () => {
    const quirks = {
      createsParents: false,
      finalDot: 'refused',
      existsStatus: 412,
      startFrom: 'skipsMatches',
    };
    expect(await ask(await dfsFixture({ quirks }))).toEqual([
      'passed: Refused with 412 ConditionNotMet.',
      expect.stringMatching(/^passed: Refused with 404/),
      'passed: Accepted. The listing has nothing.',
      expect.stringMatching(/^passed: Refused with 400/),
      'passed: Refused with 501 NotImplemented.',
      'passed: Accepted. Commits rename their files.',
      "passed: Accepted. The listing has '3'.",
    ]);
  });

  test('fail with an answer that it is not ready for, or with none', async () => {
    const fixture = await dfsFixture();
    fixture.inject(({ method, path }) => method === 'PUT' && path.endsWith('/a/b/file'), {
      status: 409,
      code: 'NoParent',
    });
    fixture.inject(({ query }) => query.get('resource') === 'filesystem', {
      status: 503,
      code: 'ServerBusy',
    });

    expect((await ask(fixture)).filter((line) => !line.startsWith('passed'))).toEqual([
      'failed: Refused with 409 NoParent. lakesink expects a code for a missing path.',
      'failed: 503 ServerBusy',
    ]);
  });
});

describe.skipIf(storeNamed('minio').skip || !isFullRun)(
  'on S3, an interruption leaves no file and no unfinished upload',
  () => {
    const atPart = (only, number) => ({
      only,
      when: `part ${number} of an upload`,
      matches: ({ query }) => query.get('partNumber') === String(number),
      nth: 1,
    });
    const cases = [
      ...['contract', 'delta', 'plain'].flatMap((only) => [atPart(only, 1), atPart(only, 2)]),
      ...['contract', 'delta', 'plain', 'rivals'].flatMap((only) =>
        [20, 40, 70, 100].map((nth) => ({ only, when: `request ${nth}`, matches: () => true, nth })),
      ),
    ];

    test.each(cases)('in $only, at $when', async ({ only, matches, nth }) => {
      const { url, options, proxy, direct } = await freshBehindProxy(storeNamed('minio'));
      const aborter = new AbortController();
      let seen = 0;
      proxy.fault = (request) => {
        if (matches(request) && ++seen === nth) aborter.abort(new Error('Stop'));
      };

      await expect(check(url, options, { only, signal: aborter.signal })).rejects.toThrow('Stop');
      expect(await direct.storage.stat(direct.path)).toBeUndefined();
      expect(await openUploads(direct)).toEqual([]);
    });
  },
);

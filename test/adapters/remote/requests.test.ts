import { setImmediate as tick } from 'node:timers/promises';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { download, PIECE_SIZE } from '../../../adapters/remote/download.ts';
import { PART_SIZE, Parts, uploadBuffer } from '../../../adapters/remote/multipart.ts';
import { MAX_REQUESTS, Requests } from '../../../adapters/remote/requests.ts';
import { StoreCache } from '../../../adapters/remote/store-cache.ts';

const requests = (options) => new Requests(options, ({ status }) => ({ status }));

test.each([
  [503, 3],
  [429, 3],
  [403, 1],
])('status %i is tried %i times, and its error keeps nothing of the request', async (status, expected) => {
  let attempts = 0;
  const error = await requests({ maxAttempts: 3 })
    .run(async () => {
      attempts++;
      throw Object.assign(new Error('sig=hunter2'), { status, request: { url: '?sig=hunter2' } });
    })
    .catch((error) => error);

  expect([attempts, error.status]).toEqual([expected, status]);
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain('hunter2');
});

test('an attempt that ignores its signal still times out', async () => {
  const signals = [];
  const call = requests({ requestTimeout: 5, maxAttempts: 2 }).run(({ signal }) => {
    signals.push(signal);
    return new Promise(() => {});
  });

  await expect(call).rejects.toMatchObject({ code: 'ETIMEDOUT', transient: true });
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
});

test('requests run side by side, up to the limit', async () => {
  const limited = requests({});
  let [running, most] = [0, 0];
  const send = async () => {
    most = Math.max(most, ++running);
    await tick();
    running--;
  };
  await Promise.all(Array.from({ length: 100 }, () => limited.run(send)));

  expect(most).toBe(MAX_REQUESTS);
});

test('any chunks are cut into whole parts in order, within the upload buffer', async () => {
  const sizes = fc.array(fc.constantFrom(0, 1, PART_SIZE / 2, PART_SIZE - 1, PART_SIZE, 2 * PART_SIZE + 1), {
    maxLength: 4,
  });
  const property = fc.asyncProperty(sizes, async (lengths) => {
    const chunks = lengths.map((length, index) => Buffer.alloc(length, index));
    const sent = [];
    const parts = new Parts(async (part, index) => {
      await tick();
      sent[index] = part;
    });

    let written = 0;
    for (const chunk of chunks) {
      await parts.write(chunk);
      written += chunk.length;
      expect(written - sent.length * PART_SIZE).toBeLessThanOrEqual(uploadBuffer);
    }
    const size = await parts.end();

    expect([size, sent.at(-1).length === 0]).toEqual([written, written === 0]);
    expect(sent.slice(0, -1).every(({ length }) => length === PART_SIZE)).toBe(true);
    expect(Buffer.concat(sent).equals(Buffer.concat(chunks))).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

test('the cache keeps a store that is in use, and forgets idle ones and failures', async () => {
  const cache = new StoreCache();
  const get = (name) => cache.get([name], async () => ({}));
  const [busy, idle] = [await get('busy'), await get('idle')];
  for (let index = 0; index < 300; index++) await Promise.all([get(index), get('busy')]);
  await expect(cache.get(['broken'], () => Promise.reject(new Error('no')))).rejects.toThrow('no');

  expect(await get('busy')).toBe(busy);
  expect(await get('idle')).not.toBe(idle);
  expect(await get('broken')).toEqual({});
});

test('two parts are in flight at once, and abandoning waits for both after one fails', async () => {
  const ends = [];
  const parts = new Parts(() => new Promise((resolve, reject) => ends.push({ resolve, reject })));
  const writing = parts.write(Buffer.alloc(3 * PART_SIZE + 1));
  await tick();
  expect(ends).toHaveLength(2);

  ends[0].reject(new Error('refused'));
  await expect(writing).rejects.toThrow('refused');
  const abandoning = parts.abandon().then(() => 'ended');
  expect(await Promise.race([abandoning, tick('waiting')])).toBe('waiting');
  ends[1].resolve();
  await abandoning;
  expect(ends).toHaveLength(2);
});

test.each([
  { wanted: 1, fetched: 2, most: 1 },
  { wanted: 8, fetched: 12, most: 4 },
])('a download of $wanted pieces has up to $most in flight, and none once it is left', async (expected) => {
  const seen = { wanted: 0, fetched: 0, most: 0 };
  let running = 0;
  async function fetchPiece({ start }) {
    const index = seen.fetched++;
    seen.most = Math.max(seen.most, ++running);
    // Later pieces are slower, so that they are still in flight when the caller leaves.
    for (let turn = 0; turn < 2 ** index; turn++) await tick();
    running--;
    return { chunks: [Uint8Array.of(start / PIECE_SIZE)], fileSize: 20 * PIECE_SIZE, etag: 'a' };
  }

  for await (const [index] of download('file', undefined, undefined, fetchPiece)) {
    expect(index).toBe(seen.wanted);
    if (++seen.wanted === expected.wanted) break;
  }
  expect([seen, running]).toEqual([expected, 0]);
});

import { setImmediate as tick } from 'node:timers/promises';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_REQUESTS, Requests } from '../../../adapters/remote/requests.ts';
import { StoreCache } from '../../../adapters/remote/store-cache.ts';
import { PART_SIZE, Parts, uploadBuffer } from '../../../adapters/remote/upload.ts';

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
    const { part, index, size } = await parts.end();

    expect([index, size, part.length === 0]).toEqual([sent.length, written, written === 0]);
    expect(sent.every(({ length }) => length === PART_SIZE)).toBe(true);
    expect(Buffer.concat([...sent, part]).equals(Buffer.concat(chunks))).toBe(true);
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

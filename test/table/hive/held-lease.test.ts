import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { beforeCommits } from '../../support/changing.ts';
import { fresh, judged } from '../../support/formats.ts';
import { expectFailure } from '../../support/rows.ts';

const APPEND = { mode: 'append' };
const NARROW = { types: { qty: 'int' } };

function isLeaseHeld({ url }) {
  const journal = `${url}/_lakesink/journal`;
  const newest = readdirSync(journal).sort().at(-1);
  return 'pending' in JSON.parse(readFileSync(`${journal}/${newest}`, 'utf8'));
}

async function filled() {
  const data = fresh('parquet');
  await data.write([{ qty: 0 }]);
  return data;
}

const quantities = async (data) => (await judged(data, 'parquet')).map(({ qty }) => Number(qty)).sort();

test('an alter commits although another process appends during each of its rounds', async () => {
  const data = await filled();
  let appended = 0;
  let blocked = null;
  async function append() {
    if (!isLeaseHeld(data)) return data.write([{ qty: ++appended }], APPEND);
    const writer = data.writer(APPEND);
    await writer.write([{ qty: 9 }]);
    blocked = expectFailure(writer.commit(), 'CONFLICT', 'converted a column');
  }

  expect(await beforeCommits(data, append).data.alter(NARROW)).toMatchObject({ rows: 3, version: 4 });
  expect(blocked).not.toBeNull();
  await blocked;
  expect(await quantities(data)).toEqual([0, 1, 2]);
  expect((await data.history()).map(({ mode }) => mode)).toEqual(['alter', 'append', 'append', 'error']);
});

test('an alter that fails in its last round frees the lease', async () => {
  const data = await filled();
  const append = (file) => data.write([{ qty: file === 1 ? 1 : 2 ** 40 }], APPEND);

  await expectFailure(beforeCommits(data, append).data.alter(NARROW), 'SCHEMA_MISMATCH', 'does not convert');
  expect(isLeaseHeld(data)).toBe(false);
  expect(await quantities(data)).toEqual([0, 1, 2 ** 40]);
});

test('an alter whose lease is taken over keeps its work, and covers what came meanwhile', async () => {
  const data = await filled();
  const wasHeld = [];
  async function append(file) {
    wasHeld.push(isLeaseHeld(data));
    if (file <= 3) await dataset(data.url).write([{ qty: file }], APPEND);
  }

  const slow = beforeCommits(data, append, { takeoverAfter: 1 });
  expect(await slow.data.alter(NARROW)).toMatchObject({ rows: 4 });
  expect(wasHeld).toEqual([false, false, true, false]);
  expect(await quantities(data)).toEqual([0, 1, 2, 3]);
});

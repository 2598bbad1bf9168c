// Tests a job of your own with no cloud and no disk: node --test examples/unit-test.mjs
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { dataset } from 'lakesink';

/** The code under test. In production `url` is s3://… or abfss://…. */
function saveDay(url, day, sales) {
  const schema = { day: 'date', item: 'string', price: 'decimal(10,2)' };
  return dataset(url, { schema, partitionBy: 'day' }).write(sales, { replaceWhere: { day } });
}

/** Each name is a store of its own, which lasts as long as the process. */
const freshUrl = () => `memory://${randomUUID()}/sales`;

const tea = { day: '2025-03-01', item: 'tea', price: '3.50' };
const jam = { day: '2025-03-02', item: 'jam', price: '4.20' };

test('saving a day again replaces that day alone', async () => {
  const url = freshUrl();
  await saveDay(url, tea.day, [tea]);
  await saveDay(url, jam.day, [jam]);
  await saveDay(url, jam.day, [{ ...jam, price: '3.99' }]);

  assert.deepEqual(await dataset(url).read().collect(), [tea, { ...jam, price: '3.99' }]);
});

test('a bad price leaves the day as it was', async () => {
  const url = freshUrl();
  await saveDay(url, tea.day, [tea]);

  await assert.rejects(saveDay(url, tea.day, [{ ...tea, price: 'free' }]), { code: 'SCHEMA_MISMATCH' });
  assert.deepEqual(await dataset(url).read().collect(), [tea]);
});

import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test, vi } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { startScript } from '../../support/connectors.ts';
import { judgeDelta } from '../../support/delta-judge.ts';
import { emulator, isMissing } from '../../support/emulators.ts';
import { isFullRun } from '../../support/full-run.ts';
import { tempFolder } from '../../support/temp.ts';
import { connectProducer } from './clients.mjs';
import { ScriptedKafka } from './scripted-kafka.ts';
import { start } from './support.ts';

const [clicksCode, debeziumCode] = Array.from(
  readFileSync('docs/guides/kafka.md', 'utf8').matchAll(/^```js\n(.*?)^```/gms),
  ([, code]) => code,
);

const ada = { id: 1, name: 'Ada', born: 7305, notes: 'long text' };

/** Takes the dataset and the options from the guide's call of `consume`, and runs them against a scripted Kafka. */
async function followDebezium() {
  const lake = tempFolder();
  const source = debeziumCode
    .replace("import { Kafka } from 'kafkajs';", 'class Kafka {}')
    .replace("import { consume } from 'lakesink/kafka';", 'const consume = (...args) => args;')
    .replace('await consume(', 'export const [, table, options] = consume(')
    .replace("'lakesink'", JSON.stringify(resolve('src/index.ts')))
    .replace('process.env.LAKE_URL', JSON.stringify(lake));
  writeFileSync(join(lake, 'debezium.mjs'), source);
  const { table: customers, options } = await import(join(lake, 'debezium.mjs'));

  const kafka = new ScriptedKafka();
  return { kafka, customers, run: start(kafka, customers, { ...options, topics: ['t'] }) };
}

test("the map for Debezium follows deletes, tombstones, days and an unchanged value's placeholder", async () => {
  const { kafka, customers, run } = await followDebezium();
  kafka.send('t/0', [
    { op: 'r', before: null, after: ada },
    { op: 'c', before: null, after: { ...ada, id: 2 } },
  ]);
  await run.reach({ 't/0': 1 });
  kafka.send('t/0', [
    { op: 'u', before: null, after: { ...ada, name: 'Ada L', notes: '__debezium_unavailable_value' } },
    { op: 'd', before: { id: 2, name: '', born: null, notes: null }, after: null },
    null,
  ]);
  await run.reach({ 't/0': 4 });

  expect(await judgeDelta(customers.url)).toEqual([
    { id: '1', name: 'Ada L', born: '1990-01-01', notes: 'long text' },
  ]);
  expect(run.commits.map(({ rejected }) => rejected)).toEqual([0, 0]);
});

test('the table for Debezium gains the columns that its source gains, and no other', async () => {
  const { kafka, customers, run } = await followDebezium();
  for (const [offset, after] of [ada, { ...ada, tier: null }, { ...ada, tier: 3 }].entries()) {
    kafka.send('t/0', [{ op: 'u', before: null, after }]);
    await run.reach({ 't/0': offset });
  }

  expect(await customers.read().collect()).toEqual([{ ...ada, born: '1990-01-01', tier: 3 }]);
  expect(run.commits.flatMap(({ warnings }) => warnings)).toEqual([]);
});

test.each([
  ['an event with its schema', [{ schema: {}, payload: { op: 'c', after: ada } }], /schemas\.enable/],
  ['a truncate', [{ op: 't', before: null, after: null }], /truncated/],
  [
    'a key change that lacks a value',
    [
      { op: 'd', before: { id: 1 }, after: null },
      null,
      { op: 'c', before: null, after: { ...ada, id: 2, notes: '__debezium_unavailable_value' } },
    ],
    /Row 2 .* REPLICA IDENTITY FULL/,
  ],
])('the map for Debezium stops at %s, and leaves the table as it was', async (_, events, message) => {
  const { kafka, customers, run } = await followDebezium();
  kafka.send('t/0', [{ op: 'c', before: null, after: ada }]);
  await run.reach({ 't/0': 0 });
  kafka.send('t/0', events);

  await expect(run.done).rejects.toThrow(message);
  expect(await judgeDelta(customers.url)).toMatchObject([{ id: '1', notes: 'long text' }]);
  expect(await customers.offsets()).toEqual({ 'kafka/t/0@0': 0 });
});

// It waits for its group, and then for its first commit.
test.runIf(isFullRun && !isMissing('kafka'))(
  'the program lands events by hour, and drops repeats',
  async () => {
    const { KAFKA_BROKER } = await emulator('kafka');
    const folder = tempFolder();
    mkdirSync(join(folder, 'node_modules'));
    symlinkSync(resolve('.'), join(folder, 'node_modules/lakesink'));
    symlinkSync(resolve('node_modules/kafkajs'), join(folder, 'node_modules/kafkajs'));
    writeFileSync(join(folder, 'clicks.mjs'), clicksCode);

    const producer = await connectProducer(KAFKA_BROKER);
    const messages = [1, 2, 1].map((n, partition) => ({
      partition,
      value: JSON.stringify({ eventId: `e${n}`, at: `2025-03-01T0${n}:30:00Z`, url: '/' }),
    }));
    await producer.send({ topic: 'clicks', messages });
    await producer.disconnect();

    const child = startScript([join(folder, 'clicks.mjs')], { KAFKA_BROKER, LAKE_URL: folder });
    const clicks = dataset(join(folder, 'clicks'));
    await vi.waitFor(async () => expect(Object.keys(await clicks.offsets())).toHaveLength(3), {
      timeout: 100_000,
      interval: 500,
    });
    child.kill('SIGTERM');

    expect(await once(child, 'exit')).toEqual([0, null]);
    const rows = await judgeDelta(clicks.url);
    expect(rows.map(({ eventId }) => eventId).sort()).toEqual(['e1', 'e2']);
    expect(new Set(rows.map(({ at_hour }) => at_hour)).size).toBe(2);
  },
);

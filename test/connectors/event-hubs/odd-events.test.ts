import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { eventHubTrigger } from '../../../src/connectors/event-hubs/trigger.ts';
import { dataset, day } from '../../../src/index.ts';
import { hubBatch } from '../../support/connectors.ts';
import { isFullRun } from '../../support/full-run.ts';

const schema = {
  id: 'long',
  kind: 'string',
  at: 'timestamp',
  on: 'date',
  count: 'int',
  price: 'decimal(10,2)',
  value: 'double',
  list: 'array<long>',
  tags: 'map<string,string>',
  place: 'struct<x:float>',
};

function setUp(layout = {}, map = undefined) {
  const url = `memory://${randomUUID()}`;
  const events = dataset(`${url}/events`, { schema, ...layout });
  const dead = dataset(`${url}/dead`);
  const { handler } = eventHubTrigger(events, {
    connection: 'HUB',
    eventHubName: 'hub',
    deadLetter: { to: dead },
    map,
  });
  return { events, dead, deliver: (bodies) => handler(...hubBatch(1, bodies)) };
}

const oddText = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 4 }),
  fc.constantFrom('', ' ', '..', '\0', '\ud800', '\ufeffa', 'O\u0092Brien', 'x'.repeat(300), '1e999999999'),
  fc.constantFrom('0000-01-01', '0000-01-01T00:00:00Z', '9999-12-31T23:59:59Z', '+275760-09-13T00:00:00Z'),
);
const oddKey = fc.oneof(
  { weight: 6, arbitrary: fc.constantFrom(...Object.keys(schema).slice(1)) },
  {
    weight: 2,
    arbitrary: fc.constantFrom('ID', 'Kind', 'at_day', '__proto__', 'constructor', 'toJSON', 'then'),
  },
  { weight: 1, arbitrary: oddText },
);
const { json: oddJson } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 2 },
    oddText.map((text) => JSON.stringify(text)),
    fc.constantFrom(
      'null',
      'true',
      '1',
      '-0',
      '1.5',
      '1e999',
      '-1e999999999',
      '1e-999999999',
      '9'.repeat(400),
    ),
    fc.constantFrom('9223372036854775808', '9007199254740993', '2147483648', '3.5e38'),
    fc.constantFrom(40, 20_000).map((depth) => '['.repeat(depth) + ']'.repeat(depth)),
    fc.constantFrom(40, 20_000).map((depth) => `${'{"x":'.repeat(depth)}1${'}'.repeat(depth)}`),
    fc.array(tie('json'), { maxLength: 3 }).map((items) => `[${items}]`),
    fc.tuple(oddKey, tie('json')).map(([key, value]) => `{${JSON.stringify(key)}:${value}}`),
  ),
}));
const oddFields = fc
  .array(fc.tuple(oddKey, oddJson), { maxLength: 2 })
  .map((fields) => fields.map(([key, value]) => `,${JSON.stringify(key)}:${value}`).join(''));

test.each([
  ['no partitions', {}],
  ['text and numbers', { partitionBy: ['kind', 'value', 'price', 'on'] }],
  ['days in Tokyo', { partitionBy: day('at', { timeZone: 'Asia/Tokyo' }), format: 'json' }],
  ['days in New York', { partitionBy: day('at', { timeZone: 'America/New_York' }) }],
])('with %s, every event lands or is a dead letter, once', async (_, layout) => {
  const property = fc.asyncProperty(fc.array(oddFields, { maxLength: 12, size: 'max' }), async (odd) => {
    const { events, dead, deliver } = setUp(layout);
    const bodies = ['null', ...[...odd, ''].map((fields, index) => `{"id":${index + 2}${fields}}`)];
    await deliver(bodies);
    await deliver(bodies);

    const landed = (await events.read().collect()).map(({ id }) => id);
    const rejected = (await dead.read().collect()).map(({ position }) => position);
    expect([...landed, ...rejected].sort((a, b) => a - b)).toEqual(bodies.map((_, index) => index + 1));
    expect(landed).toContain(bodies.length);
  });
  await fc.assert(property, { seed: 11, numRuns: isFullRun ? 40 : 15 });
});

test.each([
  ['Asia/Tokyo', '9999-12-31T23:59:59Z'],
  ['America/New_York', '0000-01-01T00:00:00Z'],
])('a time whose day in %s is out of range is a dead letter', async (timeZone, at) => {
  const { events, dead, deliver } = setUp({ partitionBy: day('at', { timeZone }) });
  await deliver([
    { id: 1, at },
    { id: 2, at: '2025-03-01T12:00:00Z' },
  ]);
  expect(await events.read().collect()).toMatchObject([{ id: 2 }]);
  expect(await dead.read().collect()).toMatchObject([{ reason: expect.stringContaining('0000 to 9999') }]);
});

test('a body too large for a dead letter is kept in part, and its reason says so', async () => {
  const { events, dead, deliver } = setUp();
  await deliver([{ id: 1, kind: 'é'.repeat(17 * 2 ** 20) }, { id: 2 }]);
  expect(await events.read().collect()).toMatchObject([{ id: 2 }]);

  const [{ reason, record }] = await dead.read().collect();
  expect(reason).toContain('Only the start of the body');
  expect(record.slice(0, 18)).toBe('{"id":1,"kind":"éé');
});

test('a large event of many bad rows is not copied for each of them', async () => {
  const { dead, deliver } = setUp({}, ({ ids }) => ids.map((id) => ({ id })));
  const body = JSON.stringify({ ids: Array(5000).fill('x'), padding: ' '.repeat(2 ** 20) });
  await deliver([body]);

  const records = (await dead.read().collect()).map(({ record }) => (record === body ? 'body' : record));
  expect(records).toEqual([...Array(32).fill('body'), ...Array(4968).fill('{"id":"x"}')]);
});

test('a number that is spelt in many ways lands', async () => {
  const { events, deliver } = setUp();
  const zeros = Array.from({ length: 900 }, (_, index) => `0.${'0'.repeat(index + 1)}`);
  await deliver([`{"id":1,"list":[${zeros},${Array(200_000).fill(0)}]}`]);
  expect((await events.read().collect())[0].list).toHaveLength(200_900);
});

test('an event with more keys than a schema may have columns is a dead letter', async () => {
  const { events, dead, deliver } = setUp();
  const wide = Object.fromEntries(Array.from({ length: 10_001 }, (_, index) => [`k${index}`, 1]));
  await deliver([wide, { id: 2 }]);
  expect(await events.read().collect()).toMatchObject([{ id: 2 }]);
  expect(await dead.read().collect()).toMatchObject([{ position: 1 }]);
});

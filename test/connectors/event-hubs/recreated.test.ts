import { describe, expect, test } from 'vitest';
import { eventHubTrigger } from '../../../src/connectors/event-hubs/trigger.ts';
import { dataset } from '../../../src/index.ts';
import { hubBatch } from '../../support/connectors.ts';
import { everywhere, inMemory } from '../../support/protocols.ts';
import { tempFolder } from '../../support/temp.ts';

const STREAM = 'ns.servicebus.windows.net/hub/0@0';
const START = Date.parse('2025-03-01T09:00:00Z');
const schema = { id: 'int' };
const RAISE_EPOCH = { code: 'INVALID_OPTION', details: { option: 'epoch' } };

/** Delivers to a new instance events numbered from `first`, which were enqueued these milliseconds after `START`. */
function deliver(table, first, times, { partitionId = '0', ...options } = {}) {
  const bodies = times.map((time) => ({ id: time }));
  const [messages, context] = hubBatch(first, bodies, { partitionId });
  context.triggerMetadata.enqueuedTimeUtcArray = times.map((time) => new Date(START + time).toISOString());
  const hub = { connection: 'HUB', eventHubName: 'hub', deadLetter: { to: dataset(`${tempFolder()}/dead`) } };
  return eventHubTrigger(table, { ...hub, ...options }).handler(messages, context);
}

const idsOf = async (table) => (await table.read().collect()).map(({ id }) => id).sort((a, b) => a - b);

/** Commits as lakesink 0.2 does: the offset alone, and for event 0 its minute as a key. */
function landWithNoTime(table, number, id) {
  const idempotencyKey = number === 0 ? `${STREAM} began in minute ${START / 60_000}` : undefined;
  return table.write([{ id }], {
    mode: 'append',
    idempotencyKey,
    offsets: { stream: STREAM, of: () => number },
  });
}

for (const place of everywhere) {
  test.skipIf(place.skip)(`a recreated hub is held in ${place.name}, and a redelivery is not`, async () => {
    const table = await place.fresh({ schema });
    await deliver(table, 50, [10, 20]);
    await deliver(table, 7, [500], { partitionId: '1' });
    await deliver(table, 51, [20, 30]);
    await expect(deliver(table, 52, [31, 32])).rejects.toMatchObject(RAISE_EPOCH);
    expect(Object.values(await table.offsets())).toEqual([52, 7]);

    await deliver(table, 52, [31, 32], { epoch: 1 });
    expect(await idsOf(table)).toEqual([10, 20, 30, 31, 32, 500]);
  });
}

describe.each(inMemory)('in $name', (place) => {
  test('it is held also in the minute in which the old one began, and by an upsert', async () => {
    const table = await place.fresh({ schema });
    const upsert = { mode: 'upsert', key: 'id' };
    await deliver(table, 0, [1, 2], upsert);
    await deliver(table, 0, [1, 2], upsert);
    await expect(deliver(table, 0, [3], upsert)).rejects.toMatchObject(RAISE_EPOCH);
  });

  test("a hub's clock that steps back is no sign", async () => {
    const table = await place.fresh({ schema });
    await deliver(table, 1, [30, 20]);
    await deliver(table, 3, [10]);
    await deliver(table, 1, [30, 20, 10]);
    expect(await idsOf(table)).toEqual([10, 20, 30]);
  });

  test('the time is that of the last event that gave a row', async () => {
    const table = await place.fresh({ schema });
    await deliver(table, 1, [10, 90], { map: (body) => (body.id === 90 ? null : body) });
    await expect(deliver(table, 1, [50])).rejects.toMatchObject(RAISE_EPOCH);
  });

  test('a stream with no time goes on, is guarded as before, and gets a time', async () => {
    const table = await place.fresh({ schema });
    await landWithNoTime(table, 0, 1);
    await expect(deliver(table, 0, [3_600_000])).rejects.toMatchObject(RAISE_EPOCH);
    await expect(deliver(table, 0, [Date.now() - START + 3_600_000])).rejects.toMatchObject(RAISE_EPOCH);

    await deliver(table, 0, [1, 2]);
    await expect(deliver(table, 1, [3])).rejects.toMatchObject(RAISE_EPOCH);
    expect(await idsOf(table)).toEqual([1, 2]);
  });

  test('an offset that a writer with no times has moved gives no false alarm', async () => {
    const table = await place.fresh({ schema });
    await deliver(table, 1, [10]);
    await landWithNoTime(table, 2, 20);
    await deliver(table, 2, [20, 30]);
    expect(await idsOf(table)).toEqual([10, 20, 30]);
  });
});

test('the time survives convertToDelta, and goes back with a restore', async () => {
  const table = dataset(`${tempFolder()}/events`, { schema });
  await deliver(table, 1, [10]);
  await table.convertToDelta();
  await expect(deliver(table, 1, [11])).rejects.toMatchObject(RAISE_EPOCH);

  await deliver(table, 2, [20]);
  expect((await table.restore(0)).streams).toEqual([{ stream: STREAM, from: 2, to: 1 }]);
  await expect(deliver(table, 1, [11])).rejects.toMatchObject(RAISE_EPOCH);
  await deliver(table, 1, [10, 20]);
  expect(await idsOf(table)).toEqual([10, 20]);
});

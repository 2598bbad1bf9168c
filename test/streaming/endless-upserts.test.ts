import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { eventHubTrigger } from '../../src/connectors/event-hubs/trigger.ts';
import { dataset } from '../../src/index.ts';
import { hubBatch } from '../support/connectors.ts';
import { onDisk } from '../support/protocols.ts';
import { expectFailure } from '../support/rows.ts';

const schema = { id: 'long', lsn: 'long', seq: 'long', notes: 'string' };
const UPSERT = { mode: 'upsert', key: 'id' };
const inMemory = () => dataset(`memory://endless-upserts/${crypto.randomUUID()}`);
const byId = (rows) => rows.map(({ id, notes }) => [Number(id), notes]).sort();

function triggerOn(table, options) {
  return eventHubTrigger(table, {
    connection: 'HUB',
    eventHubName: 'hub',
    deadLetter: { to: inMemory() },
    ...options,
  });
}

/** Each makes a function that lands a batch of rows as a job of its own. */
const LANDERS = {
  'sink()': (table, options) => {
    const sink = table.sink(options);
    onTestFinished(() => sink.destroy());
    return (rows) => {
      sink.write(rows);
      return sink.flush();
    };
  },
  'eventHubTrigger()': (table, options) => {
    const { handler } = triggerOn(table, options);
    let next = 0;
    return async (rows) => {
      await handler(...hubBatch(next, rows));
      next += rows.length;
    };
  },
};

function processWarnings() {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return spy.mock.calls;
}

describe.each(Object.entries(LANDERS))('%s', (call, landerOf) => {
  test('warns at once if it upserts with no missingColumns', () => {
    const warnings = processWarnings();
    for (const options of [{}, { ...UPSERT, missingColumns: 'null' }, { ...UPSERT, existingRows: 'skip' }])
      landerOf(inMemory(), options);
    expect(warnings).toEqual([]);

    landerOf(inMemory(), UPSERT);
    const type = { type: 'LakesinkWarning', code: 'LAKESINK_MISSING_COLUMNS' };
    expect(warnings).toEqual([[expect.stringMatching(/missingColumns.*'keep'.*'null'/), type]]);
  });

  test.each([{ missingRows: 'delete' }, { ifUnchangedSince: 0 }])('refuses %o', (option) => {
    const [name] = Object.keys(option);
    expect(() => landerOf(inMemory(), { ...UPSERT, ...option })).toThrow(`${call} takes no ${name}`);
  });

  describe.each(onDisk)('in $name', (place) => {
    test.each([
      [{ missingColumns: 'keep' }, 'long'],
      [{ missingColumns: 'null' }, null],
      [{ existingRows: 'skip' }, 'long'],
    ])('takes %o', async (options, notes) => {
      const table = await place.fresh({ schema });
      const land = landerOf(table, { ...UPSERT, ...options });
      await land([{ id: 1, lsn: 1, notes: 'long' }]);
      await land([{ id: 1, lsn: 2 }, { id: 2 }]);
      expect(byId(await place.judge(table.url))).toEqual([
        [1, notes],
        [2, null],
      ]);
    });

    test('takes a list in latestBy', async () => {
      const table = await place.fresh({ schema });
      const land = landerOf(table, { ...UPSERT, latestBy: ['lsn', 'seq'], missingColumns: 'keep' });
      await land([{ id: 1, lsn: 5, seq: 2, notes: 'newest' }]);
      await land([
        { id: 1, lsn: 5, seq: 1, notes: 'older' },
        { id: 1, lsn: 4, seq: 9, notes: 'oldest' },
      ]);
      expect(byId(await place.judge(table.url))).toEqual([[1, 'newest']]);
    });

    test('with no missingColumns stops only where a value would be erased', async () => {
      processWarnings();
      const table = await place.fresh({ schema });
      const land = landerOf(table, UPSERT);
      await land([{ id: 1, notes: 'long' }, { id: 2 }]);
      await land([{ id: 2, lsn: 1 }, { id: 3 }]);

      await expect(land([{ id: 4 }, { id: 1, lsn: 2 }])).rejects.toThrow(
        /'notes'.*missingColumns.*'keep'.*'null'/,
      );
      expect(byId(await place.judge(table.url))).toEqual([
        [1, 'long'],
        [2, null],
        [3, null],
      ]);
    });
  });
});

test('the trigger names the event that would erase a value, and makes no dead letter of it', async () => {
  processWarnings();
  const table = dataset(inMemory().url, { schema });
  const to = inMemory();
  const { handler } = triggerOn(table, { ...UPSERT, deadLetter: { to } });
  await handler(...hubBatch(40, [{ id: 1, notes: 'long' }]));

  await expect(handler(...hubBatch(41, [{ id: 2 }, { id: 1 }]))).rejects.toThrow('event 42');
  expect(Object.values(await table.offsets())).toEqual([40]);
  await expectFailure(to.read().count(), 'NOT_FOUND');
});

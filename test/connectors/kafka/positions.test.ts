import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { MemoryStorage } from '../../../adapters/memory/storage.ts';
import { dataset } from '../../../src/index.ts';
import { isFullRun } from '../../support/full-run.ts';
import { ScriptedKafka } from './scripted-kafka.ts';
import { flakyStore, idsIn, range, rowsOf, schema, sortedIds, start, until, warningsOf } from './support.ts';

const newTable = (options) =>
  dataset('t', { storage: new MemoryStorage(), format: 'delta', schema, ...options });

/** A table that has landed messages 0 to 4 of t/0. */
async function landedFive(client, options) {
  const [kafka, table] = [new ScriptedKafka(client), newTable(options)];
  kafka.send('t/0', rowsOf(0, 5));
  const run = start(kafka, table);
  await run.reach({ 't/0': 4 });
  return { kafka, table, run };
}

describe.each(['kafkajs', 'confluent'])('with the events of %s', (client) => {
  test.each([0, 3, 8, 10])(
    "the dataset says where to resume, although the group's offset is %i",
    async (offset) => {
      const { kafka, table, run } = await landedFive(client);
      await run.stop();
      kafka.send('t/0', rowsOf(5, 10));
      kafka.committed['t/0'] = offset;
      await start(kafka, table, { groupId: 'another' }).reach({ 't/0': 9 });

      expect(await idsIn(table)).toEqual(range(0, 10));
    },
  );

  test('a rebalance commits what was read, and tells the group only of the partitions that stay', async () => {
    const [kafka, table] = [new ScriptedKafka(client), newTable()];
    kafka.send('t/0', rowsOf(0, 3));
    kafka.send('t/1', rowsOf(3, 6));
    const run = start(kafka, table, { commitEvery: {} });
    await until(() => kafka.consumers[0].resolved === 6);
    kafka.consumers[0].assign(['t/1']);
    await run.reach({ 't/0': 2, 't/1': 2 });
    await run.stop();

    expect(await idsIn(table)).toEqual(range(0, 6));
    expect(kafka.committed).toEqual({ 't/1': 3 });
  });

  test('a rebalance during a commit doubles none of the messages that came meanwhile', async () => {
    const [kafka, table] = [new ScriptedKafka(client), newTable()];
    kafka.send('t/0', rowsOf(0, 1));
    const run = start(kafka, table, {
      async onCommit() {
        if (run.commits.length > 1) return;
        kafka.send('t/0', rowsOf(1, 2));
        await until(() => kafka.consumers[0].resolved === 2);
        kafka.consumers[0].assign(['t/0']);
      },
    });
    await run.reach({ 't/0': 1 });
    kafka.send('t/0', rowsOf(2, 3));
    await run.reach({ 't/0': 2 });

    expect(await idsIn(table)).toEqual(range(0, 3));
  });
});

test('a late batch of a partition that has gone does not stop the others', async () => {
  const { kafka, table, run } = await landedFive();
  const [consumer] = kafka.consumers;
  await until(() => kafka.committed['t/0'] === 5);
  kafka.committed['t/0'] = 1;
  consumer.assign(['t/0']);
  await until(() => kafka.committed['t/0'] === 5);

  kafka.send('t/1', [{ id: 99 }]);
  const batch = { topic: 't', partition: 1, messages: kafka.log('t/1').messages };
  await consumer.runConfig.eachBatch({ batch, isStale: () => false });
  expect(consumer.isPaused).toBe(false);
  kafka.send('t/0', rowsOf(5, 7));
  await run.reach({ 't/0': 6 });

  expect(await idsIn(table)).toEqual(range(0, 7));
});

test('a seek that had no effect is not taken for a gap', async () => {
  const { kafka, table, run } = await landedFive('confluent');
  await until(() => kafka.committed['t/0'] === 5);
  kafka.committed['t/0'] = 8;
  kafka.consumers[0].seeksToLose = 2;
  kafka.consumers[0].assign(['t/0']);
  kafka.send('t/0', rowsOf(5, 20));
  await run.reach({ 't/0': 19 });

  expect(await idsIn(table)).toEqual(range(0, 20));
});

test.each(['parquet', 'delta'])(
  'two members that both hold the partitions land each message and dead letter once in %s',
  async (format) => {
    const [kafka, storage] = [new ScriptedKafka(), new MemoryStorage()];
    const to = dataset('letters', { storage, format });
    const map = (row) => (row.id % 10 === 0 ? [row, { id: 'x' }, { id: 'x' }] : row);
    warningsOf('LAKESINK_KAFKA');
    const runs = [4, 7].map((rows) =>
      start(kafka, newTable({ storage, format }), { commitEvery: { rows, ms: 20 }, deadLetter: { to }, map }),
    );
    kafka.send('t/0', rowsOf(0, 20));
    kafka.send('t/1', rowsOf(20, 40));
    await until(() => kafka.committed['t/0'] === 20 && kafka.committed['t/1'] === 20);
    await Promise.all(runs.map((run) => run.stop()));

    expect(await idsIn(newTable({ storage, format }))).toEqual(range(0, 40));
    const records = (await to.read().collect()).map(({ record }) => JSON.parse(record));
    expect(sortedIds(records)).toEqual([0, 0, 10, 10, 20, 20, 30, 30]);
  },
);

describe('after a restore it seeks back', () => {
  test.each(['t/0', 't/1'])('when the next message comes to %s', async (name) => {
    const { kafka, table, run } = await landedFive();
    await table.restore(0);
    kafka.send(name, rowsOf(5, 7));
    await until(async () => (await table.read().count()) >= 7);
    await run.stop();

    expect(await idsIn(table)).toEqual(range(0, 7));
  });

  test('also if that comes while a batch is on its way', async () => {
    const { kafka, table, run } = await landedFive();
    await run.stop();
    async function map(body) {
      if (body.id === 6 && (await table.read().count()) > 0) await table.restore(0);
      return body;
    }
    kafka.send('t/0', rowsOf(5, 7));
    await start(kafka, table, { map }).reach({ 't/0': 6 });

    expect(await idsIn(table)).toEqual(range(0, 7));
  });
});

describe('gaps', () => {
  test('of compaction and transactions are normal, also at the stored offset', async () => {
    const warnings = warningsOf('LAKESINK_EXPIRED', 'LAKESINK_RECREATED');
    const { kafka, table, run } = await landedFive();
    await run.stop();
    kafka.send('t/0', rowsOf(5, 9));
    kafka.compact('t/0', [4, 5, 7]);
    kafka.skip('t/0', 100);
    kafka.send('t/0', rowsOf(9, 10));
    const next = start(kafka, table);
    await next.reach({ 't/0': 109 });
    await next.stop();

    expect(await idsIn(table)).toEqual([0, 1, 2, 3, 4, 6, 8, 9]);
    expect(warnings).toEqual([]);
  });

  test.each(['stopped', 'running'])(
    'of messages that expired unread give a warning, if it was %s',
    async (state) => {
      const warnings = warningsOf('LAKESINK_EXPIRED', 'LAKESINK_RECREATED');
      const { kafka, table, run } = await landedFive();
      await until(() => kafka.committed['t/0'] === 5);
      if (state === 'stopped') await run.stop();
      kafka.send('t/0', rowsOf(5, 10));
      kafka.expire('t/0', 8);
      const next = state === 'stopped' ? start(kafka, table) : run;
      await next.reach({ 't/0': 9 });
      await next.stop();

      expect(await idsIn(table)).toEqual([0, 1, 2, 3, 4, 8, 9]);
      expect(warnings).toEqual([
        expect.stringContaining('Up to 3 of the messages of t/0, from offset 5 on, expired'),
      ]);
      expect(kafka.committed['t/0']).toBe(10);
    },
  );

  test('of messages that expired do not cost those that were read just before', async () => {
    warningsOf('LAKESINK_EXPIRED');
    const { kafka, table, run } = await landedFive();
    await run.stop();
    kafka.send('t/0', rowsOf(5, 7));
    const next = start(kafka, table, { commitEvery: { rows: 4 } });
    await until(() => kafka.consumers[1]?.resolved === 3);
    kafka.send('t/0', rowsOf(7, 13));
    kafka.expire('t/0', 9);
    await next.reach({ 't/0': 11 });

    expect(await idsIn(table)).toEqual([...range(0, 7), 9, 10, 11]);
  });

  test('of messages that had landed, or that precede the first run, give none', async () => {
    const warnings = warningsOf('LAKESINK_EXPIRED', 'LAKESINK_RECREATED');
    const { kafka, table, run } = await landedFive();
    await run.stop();
    kafka.send('t/0', rowsOf(5, 6));
    kafka.send('t/1', rowsOf(6, 10));
    kafka.expire('t/0', 5);
    kafka.expire('t/1', 3);
    const next = start(kafka, table);
    await next.reach({ 't/0': 5, 't/1': 3 });
    await next.stop();

    expect(await idsIn(table)).toEqual([0, 1, 2, 3, 4, 5, 9]);
    expect(warnings).toEqual([]);
  });
});

describe('a recreated topic', () => {
  const namesEpoch = (sign) => ({
    code: 'INVALID_OPTION',
    details: { option: 'epoch' },
    message: expect.stringMatching(sign),
  });

  test.each([
    ['parquet', 0, /next offset there is 0/],
    ['delta', 4, /next offset there is 4/],
    ['parquet', 5, /at offset 4, and now has one of/],
    ['delta', 9, /at offset 4, and now has one of/],
  ])('fails in %s with %i new messages, until its epoch is raised', async (format, count, sign) => {
    const { kafka, table, run } = await landedFive('kafkajs', { format });
    await run.stop();
    kafka.recreate('t/0');
    kafka.send('t/0', rowsOf(5, 5 + count));
    await expect(start(kafka, table).done).rejects.toMatchObject(namesEpoch(sign));
    expect(await idsIn(table)).toEqual(range(0, 5));

    kafka.send('t/0', [{ id: 5 + count }]);
    await start(kafka, table, { epoch: 1 }).reach({ 't/0': count });
    expect(await idsIn(table)).toEqual(range(0, 6 + count));
  });

  test('fails under a running consumer, which first lands what it had read', async () => {
    const [kafka, table] = [new ScriptedKafka(), newTable()];
    kafka.send('t/0', rowsOf(0, 5));
    const run = start(kafka, table, { commitEvery: {} });
    await until(() => kafka.consumers[0].resolved === 5);
    kafka.recreate('t/0');
    kafka.send('t/0', rowsOf(5, 7));

    await expect(run.done).rejects.toMatchObject(namesEpoch(/next offset there is 2/));
    expect(await idsIn(table)).toEqual(range(0, 5));
  });

  test.each(['kafkajs', 'confluent'])(
    'fails if it is filled past the position of %s between two fetches, and lands whole under a new epoch',
    async (client) => {
      warningsOf('LAKESINK_RECREATED');
      const { kafka, table, run } = await landedFive(client);
      kafka.recreate('t/0');
      kafka.send('t/0', rowsOf(5, 14));
      await expect(run.done).rejects.toMatchObject(namesEpoch(/at offset 4, and now has one of/));
      expect(await idsIn(table)).toEqual(range(0, 5));

      await start(kafka, table, { epoch: 1 }).reach({ 't/0': 8 });
      expect(await idsIn(table)).toEqual(range(0, 14));
    },
  );

  test('lands from its start, with a warning, if it replaces one of which nothing has landed yet', async () => {
    const warnings = warningsOf('LAKESINK_RECREATED');
    const [kafka, table] = [new ScriptedKafka(), newTable()];
    const run = start(kafka, table, { commitEvery: { rows: 9 } });
    kafka.send('t/1', rowsOf(0, 1));
    await until(() => kafka.consumers[0].resolved === 1);
    kafka.recreate('t/1');
    kafka.send('t/1', rowsOf(1, 10));
    await run.reach({ 't/1': 8 });

    expect(await idsIn(table)).toEqual(range(1, 10));
    expect(warnings).toEqual([expect.stringMatching(/t seems to have been recreated, so 9 messages/)]);
  });

  test('is not suspected because times are out of order, or in the future', async () => {
    const warnings = warningsOf('LAKESINK_RECREATED');
    const { kafka, table, run } = await landedFive();
    for (const [index, year] of [2020, 2200, 2024, 1999, 2025, 2020].entries()) {
      kafka.send('t/0', [{ id: 5 + index }], { timestamp: String(Date.UTC(year, 0, 1)) });
      await run.reach({ 't/0': 5 + index });
    }

    expect(await idsIn(table)).toEqual(range(0, 11));
    expect(warnings).toEqual([]);
  });

  describe('that has no message at the stored offset', () => {
    test.each([
      ['parquet', 'stopped'],
      ['delta', 'running'],
    ])('fails in %s if its messages were made after that was read, and it was %s', async (format, state) => {
      warningsOf('LAKESINK_RECREATED');
      const { kafka, table, run } = await landedFive('kafkajs', { format });
      if (state === 'stopped') await run.stop();
      const time = (await table.history())[0].time.getTime() + 1;
      await until(() => Date.now() > time);
      // Another writer's commit must not hide it.
      await table.write([{ id: -1 }], { mode: 'append' });
      kafka.recreate('t/0');
      kafka.send('t/0', rowsOf(5, 14), { timestamp: String(time) });
      kafka.compact('t/0', [4]);

      const { done } = state === 'stopped' ? start(kafka, table) : run;
      await expect(done).rejects.toMatchObject(namesEpoch(/offset 0 was made after that one was read/));
      expect(await idsIn(table)).toEqual(range(-1, 5));
    });

    // By their times, each could also be the old topic.
    test.each([
      ['are earlier than the stored one', { timestamp: '1000' }],
      ['are later, but were made before it was read', {}],
      ['are in the future', { timestamp: String(Date.UTC(2200, 0, 1)) }],
    ])('fails at every start if its messages %s, and lands whole under a new epoch', async (_, extras) => {
      const { kafka, table, run } = await landedFive();
      await run.stop();
      kafka.recreate('t/0');
      kafka.send('t/0', rowsOf(5, 14), extras);
      kafka.compact('t/0', [4]);

      const refusal = namesEpoch(/t\/0 has landed up to offset 4, but Kafka no longer has/);
      await expect(start(kafka, table).done).rejects.toMatchObject(refusal);
      await expect(start(kafka, table).done).rejects.toMatchObject(refusal);
      // As after a reset of the group to the earliest offset.
      kafka.committed['t/0'] = 0;
      await expect(start(kafka, table).done).rejects.toMatchObject(refusal);

      await start(kafka, table, { epoch: 1 }).reach({ 't/0': 8 });
      expect(await idsIn(table)).toEqual([...range(0, 9), ...range(10, 14)]);
    });

    test('is what a compacted one looks like to a new group, until that is given the offset in the error', async () => {
      const { kafka, table, run } = await landedFive();
      await run.stop();
      kafka.committed = {};
      kafka.send('t/0', rowsOf(5, 8));
      kafka.compact('t/0', [4]);
      const { message } = await start(kafka, table).done.catch((error) => error);

      kafka.committed['t/0'] = Number(/set its offset for this partition to (\d+)/.exec(message)[1]);
      await start(kafka, table).reach({ 't/0': 7 });
      expect(await idsIn(table)).toEqual(range(0, 8));
    });
  });

  describe.each(['kafkajs', 'confluent'])(
    'that is filled with old times past the position of %s',
    (client) => {
      function refill(kafka) {
        kafka.recreate('t/0');
        kafka.send('t/0', rowsOf(6, 15), { timestamp: '1000' });
      }

      test.each(['between two commits', 'during a commit'])('fails if that is %s', async (when) => {
        warningsOf('LAKESINK_RECREATED');
        const { kafka, table, run: first } = await landedFive(client);
        await first.stop();
        kafka.send('t/0', rowsOf(5, 6));
        const run = start(kafka, table, { onCommit: () => when === 'during a commit' && refill(kafka) });
        if (when === 'between two commits') {
          await until(() => kafka.committed['t/0'] === 6);
          refill(kafka);
        }

        await expect(run.done).rejects.toMatchObject(namesEpoch(/at offset 5, and now has one of/));
        expect(await idsIn(table)).toEqual(range(0, 6));
      });
    },
  );

  test('fails also if it has fewer partitions than the consumer was given', async () => {
    const warnings = warningsOf('LAKESINK_OUTAGE');
    const { kafka, run } = await landedFive();
    kafka.recreate('t/0');
    kafka.partitions = [0];
    kafka.consumers[0].assign(['t/0', 't/1']);
    await until(() => warnings.length > 0);
    kafka.consumers[0].assign(['t/0']);

    await expect(run.done).rejects.toMatchObject(namesEpoch(/next offset there is 0/));
  });

  test('has an epoch of its own, so that other topics do not land again', async () => {
    const { kafka, table, run } = await landedFive();
    await run.stop();
    kafka.send('t/0', rowsOf(5, 6));
    kafka.send('u/0', rowsOf(6, 7));
    await start(kafka, table, { topics: ['t', 'u'], epoch: { u: 1 } }).reach({ 't/0': 5, 'u/0': 0 });

    expect(await idsIn(table)).toEqual(range(0, 7));
    expect(await table.offsets()).toEqual({ 'kafka/t/0@0': 5, 'kafka/u/0@1': 0 });
  });
});

describe('an outage', () => {
  test('of the store pauses the client with two batches held, and loses nothing', async () => {
    const warnings = warningsOf('LAKESINK_OUTAGE');
    const [kafka, store] = [new ScriptedKafka(), flakyStore()];
    const table = newTable({ storage: store.storage });
    const run = start(kafka, table, { commitEvery: { rows: 30, ms: 50 } });
    kafka.send('t/0', rowsOf(0, 1));
    await run.reach({ 't/0': 0 });

    store.isDown = true;
    kafka.send('t/0', rowsOf(1, 100));
    kafka.send('t/1', rowsOf(100, 200));
    await until(() => kafka.consumers[0].isPaused && store.failures > 2);
    expect(kafka.consumers[0].resolved).toBeLessThanOrEqual(61);
    store.isDown = false;
    await run.reach({ 't/0': 99, 't/1': 99 });

    expect(await idsIn(table)).toEqual(range(0, 200));
    expect(warnings).toEqual([expect.stringContaining('The store is down')]);
  });

  // Each run waits for its pauses, so the quick run tries only some of the requests.
  test.each(['parquet', 'delta'])(
    'that begins at any request of a commit to %s doubles nothing',
    async (format) => {
      warningsOf('LAKESINK_OUTAGE');
      const [kafka, store] = [new ScriptedKafka(), flakyStore()];
      const table = newTable({ storage: store.storage, format, takeoverAfter: 1000 });
      const run = start(kafka, table);
      await until(() => kafka.consumers[0].runConfig);

      const steps = range(1, 25).filter((step) => isFullRun || step % 4 === 0);
      for (const [id, step] of steps.entries()) {
        let requests = 0;
        store.afterRequest = () => {
          requests++;
          store.isDown = requests >= step && requests < step + 2;
        };
        kafka.send('t/0', [{ id }]);
        await Promise.race([run.done, until(() => kafka.committed['t/0'] === id + 1)]);
      }
      await run.stop();
      Object.assign(store, { isDown: false, afterRequest: () => {} });

      expect(store.failures).toBeGreaterThan(0);
      expect(await idsIn(table)).toEqual(range(0, steps.length));
    },
  );

  test('that lasts past the signal is the error of consume, and the next run lands the rest', async () => {
    warningsOf('LAKESINK_OUTAGE');
    const store = flakyStore();
    const { kafka, table, run } = await landedFive('kafkajs', { storage: store.storage });
    store.isDown = true;
    kafka.send('t/0', rowsOf(5, 7));
    await until(() => store.failures > 0);
    await expect(run.stop()).rejects.toMatchObject({ code: 'STORAGE' });

    store.isDown = false;
    await start(kafka, table).reach({ 't/0': 6 });
    expect(await idsIn(table)).toEqual(range(0, 7));
  });

  test('of Kafka is waited out, and so is a restart of the client', async () => {
    const warnings = warningsOf('LAKESINK_OUTAGE');
    const { kafka, table, run } = await landedFive();
    const [consumer] = kafka.consumers;
    kafka.outage = new Error('No broker');
    consumer.emit('consumer.stop');
    consumer.emit('consumer.crash', { error: kafka.outage, restart: true });
    consumer.assign(['t/0']);
    await until(() => warnings.length > 0);
    kafka.outage = undefined;
    kafka.send('t/0', rowsOf(5, 7));
    await run.reach({ 't/0': 6 });

    expect(await idsIn(table)).toEqual(range(0, 7));
  });

  test('of Kafka is no error at the signal, since all that was read has landed', async () => {
    const warnings = warningsOf('LAKESINK_OUTAGE');
    const { kafka, run } = await landedFive();
    kafka.outage = new Error('No broker');
    kafka.consumers[0].assign(['t/0']);
    await until(() => warnings.length > 0);

    await expect(run.stop()).resolves.toBeUndefined();
  });

  test('of Kafka at the signal leaves what was read to the next run', async () => {
    const [kafka, table] = [new ScriptedKafka(), newTable()];
    kafka.send('t/0', rowsOf(0, 5));
    const run = start(kafka, table, { commitEvery: {} });
    await until(() => kafka.consumers[0].resolved === 5);
    kafka.outage = new Error('No broker');
    await expect(run.stop()).rejects.toThrow(/next run reads those messages again.*No broker/);

    kafka.outage = undefined;
    await start(kafka, table).reach({ 't/0': 4 });
    expect(await idsIn(table)).toEqual(range(0, 5));
  });

  const crash = (consumer) =>
    consumer.emit('consumer.crash', { error: new Error('No broker'), restart: true });

  test.each([
    ['joins', (consumer) => consumer.assign(['t/0'])],
    ['fails', crash],
  ])('at the signal leaves no consumer behind, if a restart of kafkajs then %s', async (_, endRestart) => {
    const { kafka, run } = await landedFive();
    const [consumer] = kafka.consumers;
    await until(() => kafka.committed['t/0'] === 5);
    crash(consumer);
    const done = run.stop();
    await setImmediate();
    await consumer.connect();
    endRestart(consumer);
    await done;

    expect(consumer.isConnected).toBe(false);
  });

  test('that kafkajs notices after the signal does not restart it', async () => {
    const { kafka, run } = await landedFive();
    const [consumer] = kafka.consumers;
    await run.stop();
    await consumer.connect();
    crash(consumer);
    await setImmediate();

    expect(consumer.isConnected).toBe(false);
  });

  test.each([{}, { mode: 'upsert', key: 'id', missingColumns: 'keep' }])(
    'that fails a commit after its dead letters does not repeat them, with %j',
    async (options) => {
      const warnings = warningsOf('LAKESINK_OUTAGE');
      const [kafka, store] = [new ScriptedKafka(), flakyStore()];
      const table = newTable({ storage: store.storage });
      const letters = dataset('letters', { storage: new MemoryStorage() });
      const deadLetterWriter = letters.deadLetterWriter.bind(letters);
      letters.deadLetterWriter = (job) => {
        const writer = deadLetterWriter(job);
        return {
          write: (...batch) => writer.write(...batch),
          abort: () => writer.abort(),
          async commit() {
            await writer.commit();
            store.isDown = warnings.length === 0;
          },
        };
      };
      kafka.send('t/0', [{ id: 0 }, 'not json', { id: 1 }]);
      const run = start(kafka, table, { ...options, deadLetter: { to: letters } });
      await until(() => warnings.length > 0);
      store.isDown = false;
      await run.reach({ 't/0': 2 });

      expect(await idsIn(table)).toEqual([0, 1]);
      expect(await letters.read().collect()).toMatchObject([{ position: 1 }]);
    },
  );

  test('at which the client gives up ends consume with its error', async () => {
    const { kafka, run } = await landedFive();
    kafka.consumers[0].emit('consumer.crash', { error: new Error('Not authorized'), restart: false });

    await expect(run.done).rejects.toThrow('Not authorized');
  });
});

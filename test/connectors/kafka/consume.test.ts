import { describe, expect, test } from 'vitest';
import { MemoryStorage } from '../../../adapters/memory/storage.ts';
import { consume } from '../../../src/connectors/kafka/index.ts';
import { dataset } from '../../../src/index.ts';
import { onDisk } from '../../support/protocols.ts';
import { ScriptedKafka } from './scripted-kafka.ts';
import { idsIn, range, rowsOf, schema, sortedIds, start, until, warningsOf } from './support.ts';

const newTable = (options) =>
  dataset('t', { storage: new MemoryStorage(), format: 'delta', schema, ...options });

test('a commit of messages has the userMetadata', async () => {
  const table = newTable();
  const kafka = new ScriptedKafka();
  const run = start(kafka, table, { userMetadata: 'release 7' });
  kafka.send('t/0', rowsOf(0, 1));
  await run.reach({ 't/0': 0 });
  await run.stop();
  expect((await table.history())[0]).toMatchObject({ rows: 1, userMetadata: 'release 7' });
});

describe.each(onDisk)('into $name', (protocol) => {
  test("all partitions of all topics share one commit and one file, and the group's offsets follow", async () => {
    const table = await protocol.fresh({ schema });
    const kafka = new ScriptedKafka();
    for (const [index, name] of ['a/0', 'a/1', 'b/0'].entries())
      kafka.send(name, rowsOf(5 * index, 5 * index + 5));

    const groupAtCommits = [];
    const onCommit = () => groupAtCommits.push({ ...kafka.committed });
    const run = start(kafka, table, { topics: ['a', 'b'], commitEvery: { rows: 15 }, onCommit });
    await run.reach({ 'b/0': 4 });
    await run.stop();

    expect(run.commits).toMatchObject([{ rows: 15, files: [{}] }]);
    expect(sortedIds(await protocol.judge(table.url))).toEqual(range(0, 15));
    expect(await table.offsets()).toEqual({ 'kafka/a/0@0': 4, 'kafka/a/1@0': 4, 'kafka/b/0@0': 4 });
    expect(groupAtCommits).toEqual([{}]);
    expect(kafka.committed).toEqual({ 'a/0': 5, 'a/1': 5, 'b/0': 5 });
  });

  test.each([{}, { mode: 'upsert', key: 'id', missingColumns: 'keep' }])(
    'messages that make no row still move the offset, with %j',
    async (options) => {
      const table = await protocol.fresh({ schema });
      const kafka = new ScriptedKafka();
      const run = start(kafka, table, { ...options, map: (body) => (body.id === 2 ? body : null) });
      kafka.send('t/0', rowsOf(0, 2));
      await run.reach({ 't/0': 1 });
      kafka.send('t/0', rowsOf(2, 5));
      await run.reach({ 't/0': 4 });

      expect(await idsIn(table)).toEqual([2]);
      expect(await table.offsets()).toEqual({ 'kafka/t/0@0': 4 });
    },
  );

  test('an upsert keeps missing columns, and a tombstone can delete its key', async () => {
    const table = await protocol.fresh({ schema: { id: 'int', name: 'string', city: 'string' } });
    const kafka = new ScriptedKafka();
    const map = (body, { key }) => ({ id: Number(key), ...body, gone: body === null });
    const run = start(kafka, table, {
      mode: 'upsert',
      key: 'id',
      missingColumns: 'keep',
      deleteWhen: { gone: true },
      map,
    });
    kafka.send('t/0', [
      { id: 1, name: 'Ada', city: 'Leeds' },
      { id: 2, name: 'Bo' },
    ]);
    await run.reach({ 't/0': 1 });
    kafka.send('t/0', [{ id: 1, city: 'York' }, null], { key: Buffer.from('2') });
    await run.reach({ 't/0': 3 });

    expect(await protocol.judge(table.url)).toEqual([{ id: 1, name: 'Ada', city: 'York' }]);
  });
});

test("map gets a message's key, headers, partition, offset and time, and its exact numbers", async () => {
  const table = newTable({ schema: { id: 'long' } });
  const kafka = new ScriptedKafka();
  const extras = { key: Buffer.from('k'), headers: { trace: Buffer.from('x') } };
  kafka.skip('t/1', 7);
  kafka.send('t/1', ['{"id":9007199254740993}'], { ...extras, timestamp: '1735689600123' });

  const infos = [];
  const map = (body, info) => infos.push(info) && [body, body];
  await start(kafka, table, { map }).reach({ 't/1': 7 });

  expect(infos).toEqual([{ topic: 't', partition: 1, offset: 7, time: new Date(1735689600123), ...extras }]);
  expect(await table.read().collect()).toEqual([{ id: 9007199254740993n }, { id: 9007199254740993n }]);
});

test('an empty key or body is not taken for none', async () => {
  const kafka = new ScriptedKafka();
  kafka.send('t/0', [{ id: 0 }, ''], { key: Buffer.alloc(0) });
  kafka.send('t/0', [null]);
  const seen = [];
  const map = async (body, { key }) => seen.push([body, key]) && null;
  warningsOf('LAKESINK_KAFKA');
  const run = start(kafka, newTable(), { map });
  await run.reach({ 't/0': 2 });

  expect(seen).toEqual([
    [{ id: 0 }, Buffer.alloc(0)],
    [null, null],
  ]);
  expect(await run.letters.read().collect()).toMatchObject([{ position: 1, record: '' }]);
});

test('bad messages and tombstones are dead letters that name their partition and offset', async () => {
  const warnings = warningsOf('LAKESINK_KAFKA');
  const table = newTable();
  const kafka = new ScriptedKafka();
  kafka.send('t/0', [{ id: 1 }, 'not json', null]);
  kafka.send('t/1', [Uint8Array.of(0xff), { id: 'x' }, { id: 2 }]);
  const run = start(kafka, table, { commitEvery: { rows: 6 } });
  await run.reach({ 't/0': 2, 't/1': 2 });

  expect(await idsIn(table)).toEqual([1, 2]);
  expect(await run.letters.read().collect()).toMatchObject([
    { position: 1, record: 'not json', reason: expect.stringMatching(/^In message 1 of t\/0: .*not JSON/) },
    { position: 2, record: 'null', reason: expect.stringMatching(/^In message 2 of t\/0: .*tombstone/) },
    { position: 0, record: '/w==', reason: expect.stringMatching(/^In message 0 of t\/1: .*base64/) },
    { position: 1, record: '{"id":"x"}', column: 'id' },
  ]);
  expect(warnings).toEqual([expect.stringMatching(/4 dead letters went to letters/)]);
});

test('mergeSchema adds a column, and maintain merges small files', async () => {
  const table = newTable();
  for (const id of range(0, 50)) await table.write([{ id }], { mode: 'append' });
  const kafka = new ScriptedKafka();
  kafka.send('t/0', [{ id: 50, note: 'new' }]);
  start(kafka, table, { mergeSchema: true, maintain: true });
  await until(() => kafka.committed['t/0'] === 1);

  const rows = await table.read({ fileColumn: 'file' }).collect();
  expect(sortedIds(rows)).toEqual(range(0, 51));
  expect(rows.find(({ id }) => id === 50).note).toBe('new');
  expect(new Set(rows.map(({ file }) => file)).size).toBe(1);
});

test('it commits at commitEvery.bytes, and commits the rest at the signal', async () => {
  const table = newTable();
  const kafka = new ScriptedKafka();
  kafka.send('t/0', [`{"id":0}${' '.repeat(2000)}`]);
  const run = start(kafka, table, { commitEvery: { bytes: 2000 } });
  await run.reach({ 't/0': 0 });
  kafka.send('t/0', rowsOf(1, 3));
  await until(() => kafka.consumers[0].resolved === 3);
  await run.stop();

  expect(run.commits.map(({ rows }) => rows)).toEqual([1, 2]);
  expect(kafka.committed).toEqual({ 't/0': 3 });
  expect(kafka.consumers[0].isConnected).toBe(false);
});

test('a failing onCommit, and a group that keeps refusing its offsets, are warnings', async () => {
  const warnings = warningsOf('LAKESINK_KAFKA');
  const table = newTable();
  const kafka = new ScriptedKafka();
  const run = start(kafka, table, {
    onCommit: ({ offsets }) => offsets['kafka/t/0@0'] === 0 && Promise.reject(new Error('Oops')),
  });
  kafka.consumers[0].refusal = new Error('Not authorized');
  for (const id of range(0, 4)) {
    kafka.send('t/0', [{ id }]);
    await run.reach({ 't/0': id });
  }
  await run.stop();

  expect(await idsIn(table)).toEqual(range(0, 4));
  expect(warnings).toEqual([
    expect.stringMatching(/onCommit failed: Oops/),
    expect.stringMatching(/lag.*Not authorized/),
  ]);
});

describe('the consumer reads committed messages from the earliest, and commits nothing by itself', () => {
  async function consumerOf(client, consumer) {
    const kafka = new ScriptedKafka(client);
    kafka.send('t/0', [{ id: 1 }]);
    await start(kafka, newTable(), { consumer }).reach({ 't/0': 0 });
    return kafka.consumers[0];
  }

  test('with kafkajs', async () => {
    expect(await consumerOf('kafkajs', { rackId: 'a', readUncommitted: true })).toMatchObject({
      config: { groupId: 'lake', rackId: 'a', readUncommitted: false },
      subscription: { fromBeginning: true },
      runConfig: { autoCommit: false },
    });
  });

  test("with Confluent's client", async () => {
    const { config } = await consumerOf('confluent', { 'client.rack': 'a', 'enable.auto.commit': true });
    expect(config).toMatchObject({
      'group.id': 'lake',
      'client.rack': 'a',
      'auto.offset.reset': 'earliest',
      'isolation.level': 'read_committed',
      'enable.auto.commit': false,
    });
  });
});

test.each([
  [{ groupId: undefined }, /groupId is required/],
  [{ topics: [] }, /topics must be a list/],
  [{ topics: [/t.*/] }, /topics must be a list/],
  [{ deadLetter: undefined }, /deadLetter is required/],
  [{ deadLetter: { to: newTable(), maxRows: 1 } }, /no deadLetter.maxRows/],
  [{ mode: 'upsert', key: 'id' }, /needs missingColumns/],
  [{ mode: 'upsert', key: 'id', missingRows: 'delete' }, /no missingRows/],
  [{ commitEvery: { ms: 0 } }, /ms must be/],
  [{ topics: ['a', 'b'], epoch: 1 }, /land all of them again.*\{ "a": 1 \}/],
  [{ epoch: { other: 1 } }, /epoch names 'other'/],
  [{ epoch: { t: -1 } }, /epoch must be/],
])('refuses wrong options before it makes a consumer: %#', async (options, message) => {
  const kafka = new ScriptedKafka();
  const { done } = start(kafka, newTable(), options);

  await expect(done).rejects.toMatchObject({
    code: 'INVALID_OPTION',
    message: expect.stringMatching(message),
  });
  expect(kafka.consumers).toEqual([]);
});

test('refuses a consumer in place of a Kafka, and a URL in place of a dataset', async () => {
  const kafka = new ScriptedKafka();
  await expect(consume(kafka.consumer({}), newTable(), {})).rejects.toThrow(/takes a Kafka first/);
  await expect(consume(kafka, 'out/t', {})).rejects.toThrow(/takes a dataset\(\) second/);
});

test('fails before it joins the group if the dataset has no schema, or Kafka does not know the topic', async () => {
  const kafka = new ScriptedKafka();
  await expect(start(kafka, newTable({ schema: undefined })).done).rejects.toThrow(/schema/);
  kafka.outage = new Error('Unknown topic');
  await expect(start(kafka, newTable()).done).rejects.toThrow('Unknown topic');

  expect(kafka.consumers.map(({ subscription }) => subscription)).toEqual([undefined, undefined]);
});

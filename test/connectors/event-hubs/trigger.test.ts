import { randomUUID } from 'node:crypto';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MemoryStorage } from '../../../adapters/index.ts';
import { eventHubTrigger } from '../../../src/connectors/event-hubs/trigger.ts';
import { dataset, LakesinkError } from '../../../src/index.ts';
import { hubBatch, invocation } from '../../support/connectors.ts';
import { duckdb } from '../../support/duckdb.ts';
import { refusal } from '../../support/fault-proxy.ts';
import { freshBehindProxy } from '../../support/proxied.ts';
import { storeNamed } from '../../support/stores.ts';
import { tempFolder } from '../../support/temp.ts';

const hub = { connection: 'HUB', eventHubName: 'hub' };
const STREAM = 'ns.servicebus.windows.net/hub/0@0';

function setUp({ url = `memory://${randomUUID()}`, layout = {}, ...options } = {}) {
  const events = dataset(`${url}/events`, { schema: { id: 'long', kind: 'string' }, ...layout });
  const dead = dataset(`${url}/dead`);
  const registration = eventHubTrigger(events, { ...hub, deadLetter: { to: dead }, ...options });
  return {
    events,
    dead,
    registration,
    deliver: (...batch) => registration.handler(...hubBatch(...batch)),
    ids: async () => (await events.read().collect()).map(({ id }) => id).sort((a, b) => a - b),
    letters: async () => (await dead.read().collect()).sort((a, b) => a.position - b.position),
  };
}

const withIds = (...ids) => ids.map((id) => ({ id }));

test('the registration asks for batches of bytes and an unlimited retry', () => {
  expect(setUp({ consumerGroup: 'lake' }).registration).toMatchObject({
    ...hub,
    consumerGroup: 'lake',
    cardinality: 'many',
    dataType: 'binary',
    retry: { maxRetryCount: -1 },
  });
});

test('a commit of events has the userMetadata', async () => {
  const { deliver, events } = setUp({ userMetadata: 'release 7' });
  await deliver(1, withIds(1));
  expect((await events.history())[0]).toMatchObject({ rows: 1, userMetadata: 'release 7' });
});

describe('onCommit', () => {
  test('gets each commit of new events, with its partition and invocation', async () => {
    const onCommit = vi.fn();
    const { registration, deliver, events } = setUp({ onCommit });
    const [messages, context] = hubBatch(1, [{ id: 1 }, 'not JSON'], { partitionId: '3' });
    await registration.handler(messages, context);
    const [{ job, version }] = await events.history();
    await deliver(1, [{ id: 1 }], { partitionId: '3' });

    expect(onCommit).toHaveBeenCalledOnce();
    const [result, source] = onCommit.mock.calls[0];
    expect(result).toMatchObject({ status: 'committed', jobId: job, version, rows: 1, rejected: 1 });
    expect(source.partitionId).toBe('3');
    expect(source.context).toBe(context);
    expect(await events.offsets()).toEqual({ [source.stream]: 2 });
  });

  test('that rejects is a warning, and neither loses nor doubles a row', async () => {
    const onCommit = () => Promise.reject(new LakesinkError('INVALID_DATA', 'no metrics today'));
    const { registration, ids, dead } = setUp({ onCommit });
    const [messages, context] = hubBatch(1, withIds(1, 2));
    await registration.handler(messages, context);

    expect(context.logs).toContainEqual(
      expect.stringMatching(/^warning: .*onCommit failed: no metrics today/),
    );
    expect(await ids()).toEqual([1, 2]);
    expect(await dead.version()).toBe(0);
  });
});

describe('a gap in sequence numbers', () => {
  const map = (body) => (body.id < 0 ? null : body);

  async function logsOf({ registration }, numbers, bodies = withIds(...numbers)) {
    const [messages, context] = hubBatch(0, bodies);
    context.triggerMetadata.sequenceNumberArray = numbers;
    await registration.handler(messages, context);
    return context.logs.filter((line) => line.includes('sequence numbers'));
  }
  const warning = (numbers) => [expect.stringMatching(new RegExp(`^warning: .*gap.* at ${numbers}\\. `))];

  test('is a warning, before a batch and inside it, and the batch lands', async () => {
    const url = `memory://${randomUUID()}`;
    const trigger = setUp({ url });
    expect(await logsOf(trigger, [5, 6])).toEqual([]);
    expect(await logsOf(trigger, [8, 9, 13])).toEqual(warning('7, 10 to 12'));
    expect(await logsOf(setUp({ url }), [8, 9, 13, 14])).toEqual([]);
    expect(await logsOf(setUp({ url }), [20])).toEqual(warning('15 to 19'));
    expect(await logsOf(trigger, [21])).toEqual([]);
    expect(await trigger.ids()).toEqual([5, 6, 8, 9, 13, 14, 20, 21]);
  });

  test('is not what dead letters leave', async () => {
    const url = `memory://${randomUUID()}`;
    await logsOf(setUp({ url }), [1, 2], [{ id: 1 }, 'not JSON']);
    expect(await logsOf(setUp({ url }), [3], [{ id: 'bad' }])).toEqual([]);
    expect(await logsOf(setUp({ url }), [4])).toEqual([]);
  });

  test('is not what map drops', async () => {
    const url = `memory://${randomUUID()}`;
    const trigger = setUp({ url, map });
    expect(await logsOf(trigger, [1, 2, 3, 4], withIds(1, -1, 3, -1))).toEqual([]);
    expect(await logsOf(trigger, [5], withIds(-1))).toEqual([]);
    expect(await logsOf(trigger, [7, 8], withIds(7, -1))).toEqual(warning('6'));

    // Another instance cannot know that event 8 was dropped.
    expect(await logsOf(setUp({ url, map }), [9])).toEqual([expect.stringMatching(/^information: .* 8\. /)]);
  });
});

describe('the log', () => {
  async function logsOf({ registration }, first, bodies) {
    const [messages, context] = hubBatch(first, bodies);
    await registration.handler(messages, context);
    return context.logs.join('\n');
  }

  test.each([{}, { mode: 'upsert', key: 'id' }])(
    'names a bad event as its dead letter does, with %j',
    async (options) => {
      const trigger = setUp(options);
      await trigger.deliver(22, withIds(22));
      const log = await logsOf(trigger, 22, withIds(22, 'bad'));

      const [{ reason }] = await trigger.letters();
      expect(reason).toMatch(/^In event 23 /);
      expect(log).toContain(`Every row was rejected. ${reason}`);
      expect(log).toContain(': 1 dead letter went to');
    },
  );

  test('does not say that a late event had landed', async () => {
    const trigger = setUp();
    expect(await logsOf(trigger, 1, withIds(1))).toContain(': 1 event gave 1 row in');
    await trigger.deliver(3, withIds(3));

    const log = await logsOf(trigger, 2, withIds(2));
    expect(log).toContain('dropped 1 row of event 2, because its number is at or below the committed one.');
    expect(log).not.toContain('landed before');
    expect(await trigger.ids()).toEqual([1, 3]);
  });
});

describe('exactly once', () => {
  test('events 1 to 3 and then 2 to 5 give five rows, also after compaction and on another instance', async () => {
    const url = `memory://${randomUUID()}`;
    const first = setUp({ url });
    await first.deliver(1, withIds(1, 2));
    await first.deliver(3, withIds(3));
    await first.events.compact();

    const [messages, context] = hubBatch(2, withIds(2, 3, 4, 5));
    await setUp({ url }).registration.handler(messages, context);

    expect(await first.ids()).toEqual([1, 2, 3, 4, 5]);
    expect(await first.events.offsets()).toEqual({ [STREAM]: 5 });
    expect(context.logs).toContainEqual(
      expect.stringMatching(
        /^warning: .*dropped 2 rows of events 2 to 3, because their numbers .* normal .*epoch only for a recreated hub/,
      ),
    );
  });

  test.each([0, 7])(
    'a recreated hub is held until epoch is raised, if the old one began at %i',
    async (first) => {
      const url = `memory://${randomUUID()}`;
      const { deliver, registration, ids } = setUp({ url });
      await deliver(first, withIds(1, 2));
      await deliver(first, withIds(1, 2));

      const [messages, context] = hubBatch(0, withIds(3, 4, 5));
      context.triggerMetadata.enqueuedTimeUtcArray.fill('2025-03-02T08:00:00');
      await expect(registration.handler(messages, context)).rejects.toThrow('raise epoch');
      await expect(registration.handler(messages, context)).rejects.toThrow('raise epoch');

      await setUp({ url, epoch: 1 }).registration.handler(messages, context);
      expect(await ids()).toEqual([1, 2, 3, 4, 5]);
    },
  );

  test('a recreated hub is held also when an old checkpoint hides its event 0', async () => {
    const { deliver, registration, ids } = setUp();
    await deliver(50, withIds(1, 2));

    const [messages, context] = hubBatch(51, withIds(3, 4));
    context.triggerMetadata.enqueuedTimeUtcArray.fill(new Date(Date.now() + 3_600_000).toISOString());
    await expect(registration.handler(messages, context)).rejects.toThrow(/event 51 .*raise epoch/);
    expect(await ids()).toEqual([1, 2]);
  });

  test('a single event lands as one of a batch does', async () => {
    const { registration, ids } = setUp();
    const deliver = (message, place) =>
      registration.handler(message, invocation({ partitionContext: { partitionId: '0' }, ...place }));
    await deliver({ id: 1 }, { sequenceNumber: '1' });
    await deliver(Buffer.from('{"id":2}'), { sequenceNumber: 2 });
    await deliver('{"id":3}', { sequenceNumberArray: [3] });
    await deliver(withIds(3, 4), { sequenceNumberArray: [3, 4] });
    expect(await ids()).toEqual([1, 2, 3, 4]);
  });

  test('two instances that both hold a partition land each event once', async () => {
    const url = tempFolder();
    const [one, other] = [setUp({ url }), setUp({ url: `${url}/.` })];
    await Promise.all([one.deliver(0, withIds(0, 1, 2)), other.deliver(0, withIds(0, 1, 2, 3))]);
    expect(await one.ids()).toEqual([0, 1, 2, 3]);
  });

  test('each partition, hub, namespace and epoch counts by itself, whatever the letter case', async () => {
    const url = `memory://${randomUUID()}`;
    const { deliver, ids } = setUp({ url });
    await Promise.all([
      deliver(0, withIds(1)),
      deliver(0, withIds(2), { partitionId: 1 }),
      deliver(0, withIds(3), { eventHubName: 'other' }),
      deliver(0, withIds(4), { fullyQualifiedNamespace: 'other' }),
      setUp({ url, epoch: 1 }).deliver(0, withIds(5)),
    ]);
    await deliver(0, withIds(1), { eventHubName: 'HUB' });
    expect(await ids()).toEqual([1, 2, 3, 4, 5]);
  });

  test.each([
    ['text', '6442450944'],
    ['a bigint', 6442450944n],
    ['a protobuf Long', { low: -2147483648, high: 1, unsigned: false }],
  ])('a sequence number may come as %s', async (_, number) => {
    const { registration, events } = setUp();
    const context = invocation({ partitionContext: { partitionId: '3' }, sequenceNumberArray: [number] });
    await registration.handler([{ id: 1 }], context);
    expect(await events.offsets()).toEqual({ 'hub/3@0': 6442450944 });
  });

  test.each([
    undefined,
    { sequenceNumberArray: [1] },
    { partitionContext: { partitionId: '0' }, sequenceNumberArray: [1, 2] },
    { partitionContext: { partitionId: '0' }, sequenceNumberArray: [null] },
  ])('metadata that cannot place the events is refused: %j', async (metadata) => {
    await expect(setUp().registration.handler([{ id: 1 }], invocation(metadata))).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining('triggerMetadata'),
    });
  });
});

describe('a bad event', () => {
  const deep = `{"id":${'['.repeat(100_000)}${']'.repeat(100_000)}}`;

  test.each([
    ['is not JSON', '{"id": 2', 'not JSON'],
    ['is empty', '', 'not JSON'],
    ['is a number', '7', 'not an object'],
    ['is null', 'null', 'not an object'],
    ['is a list', '[{"id":2}]', 'not an object'],
    ['has the wrong type', '{"id":"two"}', "column 'id'"],
    ['has a stray key', '{"id":2,"ID":2}', "column 'ID'"],
    ['has the key __proto__', '{"id":2,"__proto__":{"kind":"x"}}', '__proto__'],
    ['has half of a character', '{"id":2,"kind":"\\ud800"}', "column 'kind'"],
    ['is too large for a long', '{"id":9223372036854775808}', "column 'id'"],
    ['makes too long a folder name', JSON.stringify({ id: 2, kind: 'x'.repeat(300) }), 'folder name'],
    ['nests very deep', deep, "'id'"],
  ])('that %s is a dead letter, and the rest land', async (_, body, reason) => {
    const { deliver, ids, letters, events } = setUp({ layout: { partitionBy: 'kind' } });
    await deliver(40, [{ id: 1 }, body, { id: 3 }]);

    expect(await ids()).toEqual([1, 3]);
    const [letter, ...others] = await letters();
    expect(others).toEqual([]);
    expect(letter).toMatchObject({ position: 41, record: body, dataset: events.url });
    expect(letter.reason).toMatch(/^In event 41 of ns.servicebus.windows.net\/hub\/0: /);
    expect(letter.reason).toContain(reason);
  });

  test('that is not text is kept as base64, while a byte order mark is no fault', async () => {
    const { deliver, ids, letters } = setUp();
    await deliver(0, [Buffer.from('{"kind":"\xe9"}', 'latin1'), '\uFEFF{"id":1}']);
    expect(await ids()).toEqual([1]);
    expect(await letters()).toMatchObject([{ position: 0, record: 'eyJraW5kIjoi6SJ9' }]);
  });

  test('commits its offset when it is all of a batch, so a redelivery adds no dead letter', async () => {
    const { deliver, ids, letters, events } = setUp();
    await deliver(7, ['?', { id: 'x' }]);
    expect(await events.offsets()).toEqual({ [STREAM]: 8 });

    await deliver(7, ['?', { id: 'x' }, { id: 9 }, '!']);
    expect(await ids()).toEqual([9]);
    expect((await letters()).map(({ position }) => position)).toEqual([7, 8, 10]);
  });

  test('that would fail the whole job is found, and the rest land', async () => {
    const everyKind = Array.from({ length: 10_001 }, (_, kind) => ({ id: 0, kind: String(kind) }));
    const map = (body) => (body.id === 3 ? everyKind : body);
    const { deliver, ids, letters } = setUp({ layout: { partitionBy: 'kind' }, map });
    await deliver(1, withIds(1, 2, 3, 4));

    expect(await ids()).toEqual([1, 2, 4]);
    expect(await letters()).toMatchObject([
      { position: 3, reason: expect.stringContaining('10000 partitions') },
    ]);
  });
});

describe('map', () => {
  test('may make no row, or several, and may reuse its object', async () => {
    const reused = {};
    const map = async ({ ids }) => {
      if (ids?.length === 1) return Object.assign(reused, { id: ids[0] });
      return ids ? withIds(...ids) : null;
    };
    const { deliver, ids, letters } = setUp({ map });
    const bodies = [{ ids: [1] }, {}, { ids: [2, 'x', 3] }, { ids: [4] }, { ids: [] }];
    await deliver(0, bodies.slice(0, 3));
    await deliver(0, bodies);
    await deliver(5, [{}]);

    expect(await ids()).toEqual([1, 2, 3, 4]);
    expect(await letters()).toMatchObject([
      { position: 2, record: '{"ids":[2,"x",3]}', reason: expect.stringContaining(', row 2 of 3: ') },
    ]);
  });

  test.each([
    ['throws', () => JSON.parse('{'), 'no row could be made'],
    ['rejects', () => Promise.reject(new Error('half \ud800')), 'half \ufffd'],
    ['throws what cannot be printed', () => Promise.reject(Object.create(null)), 'made of it: {}'],
    ['throws a huge message', () => Promise.reject(new Error('x'.repeat(40e6))), 'xxx'],
    ['returns nothing', () => undefined, 'map gave undefined'],
    ['returns tuples', () => [[1, 'a']], 'map gave [ 1,'],
  ])('that %s makes a dead letter', async (_, fault, reason) => {
    const { deliver, ids, letters } = setUp({ map: (body) => (body.id === 2 ? fault() : body) });
    await deliver(1, withIds(1, 2, 3));
    expect(await ids()).toEqual([1, 3]);
    expect(await letters()).toMatchObject([{ position: 2, reason: expect.stringContaining(reason) }]);
  });

  test("is told the event's place and time, in any zone", async () => {
    vi.stubEnv('TZ', 'Asia/Tokyo');
    onTestFinished(() => vi.unstubAllEnvs());
    const map = vi.fn((body) => body);
    await setUp({ map }).deliver(5, withIds(1));

    expect(map).toHaveBeenCalledExactlyOnceWith(
      { id: 1 },
      {
        sequenceNumber: 5,
        partitionId: '0',
        enqueuedTime: new Date('2025-03-01T23:30:02.250Z'),
        properties: { source: 'test' },
      },
    );
  });
});

describe('numbers', () => {
  const schema = {
    id: 'long',
    total: 'decimal(20,2)',
    ratio: 'double',
    parts: 'array<map<string,decimal(20,2)>>',
  };

  test.each([
    ['as they come', '"total"', undefined],
    ['through map', '"sum"', ({ sum, ...rest }) => ({ ...rest, total: sum })],
  ])('keep every digit %s', async (_, key, map) => {
    const { deliver, events } = setUp({ url: tempFolder(), layout: { schema }, map });
    await deliver(0, [
      `{"id":9007199254740993,${key}:123456789012345678.91,"ratio":0.10000000000000001,"parts":[{"12345678901234567890":99999999999999999.99}]}`,
      '{"id":1.234567891234e18,"ratio":1e300}',
    ]);

    const columns = 'id, total::text AS total, ratio, parts::text AS parts';
    expect(await duckdb(`SELECT ${columns} FROM '${events.url}/*.parquet' ORDER BY 1`)).toEqual([
      {
        id: '9007199254740993',
        total: '123456789012345678.91',
        ratio: 0.1,
        parts: '[{12345678901234567890=99999999999999999.99}]',
      },
      { id: '1234567891234000000', total: null, ratio: 1e300, parts: null },
    ]);
  });

  test('that could only be guessed at are dead letters', async () => {
    const { registration, letters, ids } = setUp({ layout: { schema } });
    const twins = '{"total":123456789012345678.91,"parts":[{"a":123456789012345678.92}]}';
    await registration.handler(...hubBatch(0, [twins, '{"id":1.00000000000000001}']));

    expect(await ids()).toEqual([]);
    expect((await letters()).map(({ reason }) => reason)).toEqual([
      expect.stringContaining('cannot tell'),
      expect.stringContaining("column 'id'"),
    ]);
  });
});

describe('the schema', () => {
  test('must be declared or stored, and may gain a column later', async () => {
    const url = `memory://${randomUUID()}`;
    const { deliver, events, dead } = setUp({ url, layout: { schema: undefined } });
    await expect(deliver(0, withIds(1))).rejects.toThrow('needs a full schema');

    await events.write(withIds(0));
    await deliver(0, withIds(1));
    await dataset(events.url, { schema: { unit: 'string' } }).write([], {
      mode: 'append',
      mergeSchema: true,
    });
    await deliver(1, [{ id: 2, unit: 'm' }]);

    expect(await events.read().count()).toBe(3);
    await expect(dead.read().count()).rejects.toMatchObject({ code: 'NOT_FOUND' });
  });

  test('grows with mergeSchema, and still sends a value of the wrong type to the dead letters', async () => {
    const layout = { schema: { id: 'long', user: 'struct<name:string>' } };
    const { deliver, events, letters } = setUp({ layout, mergeSchema: true });
    await deliver(0, [{ id: 1, user: { name: 'a' }, unit: null }]);
    await deliver(1, [{ id: 2, user: { name: 'b', vip: true }, unit: 5 }]);
    await deliver(2, [{ id: 3, unit: 'm' }]);

    expect(await events.read().collect()).toEqual([
      { id: 1, user: { name: 'a', vip: null }, unit: null },
      { id: 2, user: { name: 'b', vip: true }, unit: 5 },
    ]);
    expect(await letters()).toMatchObject([{ position: 2 }]);
  });

  test("that no longer agrees with the dataset's holds the partition, and blames no event", async () => {
    const { deliver, events, dead } = setUp();
    await deliver(0, withIds(1));
    await dataset(events.url).write([{ id: 'text' }], { mode: 'overwrite' });

    await expect(deliver(1, withIds(2, 3))).rejects.toMatchObject({ code: 'SCHEMA_MISMATCH' });
    expect(await events.offsets()).toEqual({ [STREAM]: 0 });
    await expect(dead.read().count()).rejects.toMatchObject({ code: 'NOT_FOUND' });
  });
});

test.each([
  [{ deadLetter: undefined }, 'deadLetter is required'],
  [{ deadLetter: dataset('memory://x/dead') }, '{ to: dataset'],
  [{ deadLetter: { to: dataset('memory://x/dead'), maxRows: 1 } }, 'for ever'],
  [{ deadLetter: { to: dataset('memory://x/events/dead') } }, 'lies inside'],
  [{ connection: 'Endpoint=sb://x;SharedAccessKey=hush' }, /not a connection string\.$/],
  [{ epoch: -1 }, 'epoch'],
  [{ retry: {} }, 'Unknown option'],
])('wrong options are refused at start-up: %j', (options, message) => {
  expect(() => setUp({ url: 'memory://x', ...options })).toThrow(message);
});

test.each([new Error('down'), new LakesinkError('STORAGE', 'The disk is full.')])(
  'a store that takes no data files holds the partition, and blames no event: %s',
  async (error) => {
    const storage = new MemoryStorage();
    const dead = dataset(`memory://${randomUUID()}/dead`);
    const { deliver, ids } = setUp({ url: 'lake', layout: { storage }, deadLetter: { to: dead } });
    const stage = vi.spyOn(storage, 'stage').mockImplementation(() => {
      throw error;
    });
    await expect(deliver(1, withIds(1, 2))).rejects.toThrow(error.message);

    stage.mockRestore();
    await deliver(1, withIds(1, 2));
    expect(await ids()).toEqual([1, 2]);
    await expect(dead.read().count()).rejects.toMatchObject({ code: 'NOT_FOUND' });
  },
);

describe.skipIf(storeNamed('azurite').skip)('when storage', () => {
  const isTemp = ({ path, method }) => method === 'PUT' && /events\/_lakesink\/jobs.*\.tmp/.test(path);

  test.each([
    ['is down', () => 'busy', 'STORAGE'],
    ['is down for data files alone', (request) => (isTemp(request) ? 'busy' : undefined), 'STORAGE'],
    [
      'is down for dead letters alone',
      ({ path }) => (path.includes('/dead/') ? 'busy' : undefined),
      'STORAGE',
    ],
    ['denies access', () => refusal(403, 'AuthorizationPermissionMismatch'), 'ACCESS_DENIED'],
  ])('%s the handler throws, and its retry lands each event once', async (_, fault, code) => {
    const { url, options, proxy } = await freshBehindProxy(storeNamed('azurite'), { maxAttempts: 1 });
    const dead = dataset(`${url}/dead`, options);
    const { deliver, ids } = setUp({ url, layout: options, deadLetter: { to: dead } });
    await deliver(0, withIds(0));

    proxy.fault = fault;
    await expect(deliver(1, [{ id: 1 }, '?', { id: 3 }])).rejects.toMatchObject({ code });
    proxy.fault = () => undefined;
    await deliver(1, [{ id: 1 }, '?', { id: 3 }]);

    expect(await ids()).toEqual([0, 1, 3]);
    expect(await dead.read().collect()).toMatchObject([{ position: 2 }]);
  });
});

test('a dead letter has its job, column and code, and no file', async () => {
  const { deliver, letters } = setUp();
  await deliver(1, [{ id: 1 }, { id: 'x' }, '?']);

  const [misfit, malformed] = await letters();
  expect(misfit).toMatchObject({
    job: expect.stringMatching(/./),
    file: null,
    column: 'id',
    code: 'SCHEMA_MISMATCH',
  });
  expect(malformed).toMatchObject({ job: misfit.job, file: null, column: null, code: 'INVALID_DATA' });
});

test('a dead letter shows a thrown value as its toJSON does', async () => {
  class Session {
    token = 'hush';
    toJSON() {
      return { user: 'ann' };
    }
  }
  const { deliver, letters } = setUp({ map: () => Promise.reject(new Session()) });
  await deliver(1, withIds(1));

  const [{ reason }] = await letters();
  expect(reason).toContain('ann');
  expect(reason).not.toContain('hush');
});

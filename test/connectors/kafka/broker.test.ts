// Real clients against a broker, or against librdkafka's mock cluster where there is no Docker. The mock takes 3 seconds
// to form a group, and a session's length for each rebalance, so most of these are for the full run.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { startScript } from '../../support/connectors.ts';
import { emulator, isMissing } from '../../support/emulators.ts';
import { isFullRun } from '../../support/full-run.ts';
import { onDisk } from '../../support/protocols.ts';
import { clouds, freshBehindProxy } from '../../support/proxied.ts';
import { seeded } from '../../support/seeded.ts';
import { tempFolder } from '../../support/temp.ts';
import { CLIENTS, connectProducer, openClient } from './clients.mjs';
import { idsIn, range, schema, sortedIds, start, until } from './support.ts';

const PARTITIONS = 4;
const LONG = 900_000;

/** A new topic, whose name is also that of its group. `send` deals messages out to the partitions in turn. */
async function newTopic() {
  const { KAFKA_BROKER: broker } = await emulator('kafka');
  const topic = randomUUID();
  const producer = await connectProducer(broker);
  const admin = openClient('kafkajs', broker).kafka.admin();
  await admin.connect();
  onTestFinished(() => Promise.all([producer.disconnect(), admin.disconnect()]));

  async function send(from, to, more = {}) {
    for (let first = from; first < to; first += 1000) {
      const messages = range(first, Math.min(first + 1000, to)).map((id) => ({
        partition: id % PARTITIONS,
        key: String(id),
        headers: { source: 'test' },
        value: JSON.stringify({ id, ...more }),
      }));
      await producer.send({ topic, messages });
    }
  }

  async function groupOffsets() {
    const [{ partitions }] = await admin.fetchOffsets({ groupId: topic, topics: [topic] });
    return partitions.map(({ offset }) => Number(offset));
  }

  const lastOffsets = (count) =>
    Object.fromEntries(range(0, PARTITIONS).map((n) => [`${topic}/${n}`, count / PARTITIONS - 1]));
  return { broker, topic, send, groupOffsets, lastOffsets };
}

/** Starts a process of the group. What it prints gathers in `lines`. */
function startMember(settings) {
  const script = new URL('member.mjs', import.meta.url).pathname;
  const child = startScript([
    '--expose-gc',
    '--no-warnings',
    script,
    JSON.stringify({ lettersUrl: tempFolder(), ...settings }),
  ]);
  const lines = [];
  createInterface({ input: child.stdout }).on('line', (line) => lines.push(JSON.parse(line)));
  const closed = once(child, 'close');

  /** Gives its exit code and signal. */
  function end(signal) {
    child.kill(signal);
    return closed;
  }
  async function memory() {
    const before = lines.length;
    child.kill('SIGUSR2');
    return (await until(() => lines.slice(before).find((line) => line.memory))).memory;
  }
  return { lines, end, memory };
}

async function untilLanded(table, count) {
  const landed = async () =>
    Object.values(await table.offsets()).reduce((sum, offset) => sum + offset + 1, 0);
  while ((await landed()) < count) await sleep(200);
}

describe.skipIf(isMissing('kafka')).each(CLIENTS)('with %s', (client) => {
  test('it resumes from the dataset, waits for a commit, and commits the group afterwards', async () => {
    const { broker, topic, send, groupOffsets, lastOffsets } = await newTopic();
    const protocol = onDisk[1];
    const table = await protocol.fresh({ schema });
    await send(0, 40);
    const offsets = {
      stream: ({ id }) => `kafka/${topic}/${id % PARTITIONS}@0`,
      of: ({ id }) => Math.floor(id / PARTITIONS),
    };
    await table.write(
      range(0, 10).map((id) => ({ id })),
      { mode: 'append', offsets },
    );

    const { kafka, consumer } = openClient(client, broker);
    const infos = new Map();
    const run = start(kafka, table, {
      groupId: topic,
      topics: [topic],
      consumer,
      commitEvery: { rows: 20, ms: 200 },
      map: (body, info) => infos.set(body.id, info) && body,
      onCommit: () => run.commits.length === 1 && send(40, 2000),
    });
    await run.reach(lastOffsets(2000));
    await run.stop();

    expect(sortedIds(await protocol.judge(table.url))).toEqual(range(0, 2000));
    expect(await groupOffsets()).toEqual([500, 500, 500, 500]);
    expect(infos.get(13)).toEqual({
      topic,
      partition: 1,
      offset: 3,
      key: Buffer.from('13'),
      headers: { source: Buffer.from('test') },
      time: expect.any(Date),
    });
  });

  test.runIf(isFullRun)(
    'a commit that outlasts the session does not cost it its place in the group',
    async () => {
      const { broker, topic, send, groupOffsets, lastOffsets } = await newTopic();
      const table = await onDisk[1].fresh({ schema });
      await send(0, 4);
      const { kafka, consumer } = openClient(client, broker, 6000);

      let assignments = 0;
      const makeConsumer = kafka.consumer.bind(kafka);
      kafka.consumer = ({ rebalance_cb, ...config }) => {
        if (!rebalance_cb) {
          const made = makeConsumer(config);
          made.on('consumer.group_join', () => assignments++);
          return made;
        }
        return makeConsumer({
          ...config,
          rebalance_cb(event, partitions) {
            if (event.code === -175) assignments++;
            rebalance_cb(event, partitions);
          },
        });
      };
      const onCommit = () => run.commits.length === 1 && send(4, 4000).then(() => sleep(15_000));
      const run = start(kafka, table, {
        groupId: topic,
        topics: [topic],
        consumer,
        commitEvery: { rows: 500, ms: 200 },
        onCommit,
      });
      await run.reach(lastOffsets(4000));
      await run.stop();

      expect(assignments).toBe(1);
      expect(await groupOffsets()).toEqual([1000, 1000, 1000, 1000]);
      expect(await idsIn(table)).toEqual(range(0, 4000));
    },
  );

  test.runIf(isFullRun).each(onDisk)(
    'three processes, killed and started at random, land 100,000 messages once in $name',
    async (protocol) => {
      const [count, rounds] = [100_000, 10];
      const { broker, topic, send } = await newTopic();
      const { url, options } = await protocol.place();
      const table = dataset(url, options);
      const commitEvery = { rows: 1000, ms: 500 };
      const settings = {
        client,
        broker,
        topic,
        url,
        options: { ...options, takeoverAfter: '5s' },
        lettersUrl: tempFolder(),
        lettersOptions: { ...options, takeoverAfter: '5s' },
        sessionTimeout: 6000,
        commitEvery,
      };
      const random = seeded(29);
      await send(0, PARTITIONS);
      const members = range(0, 3).map(() => startMember(settings));
      const everyMember = [...members];

      for (const round of range(0, rounds)) {
        // A process is killed soon after the round's first commit, while the others of that round are under way.
        const commits = () => everyMember.flatMap(({ lines }) => lines).length;
        const before = commits();
        const sending = send(Math.max(PARTITIONS, (round * count) / rounds), ((round + 1) * count) / rounds);
        await until(() => commits() > before, LONG);
        await sleep(random(300));

        const index = random(members.length);
        expect(await members[index].end('SIGKILL')).toEqual([null, 'SIGKILL']);
        members[index] = startMember(settings);
        everyMember.push(members[index]);
        await sending;
        await untilLanded(table, (round * count) / rounds);
      }
      await untilLanded(table, count);
      await Promise.all(members.map((member) => member.end('SIGKILL')));
      await table.repair();

      expect(sortedIds(await protocol.judge(url))).toEqual(range(0, count));
      const letters = await dataset(settings.lettersUrl).read().collect();
      expect(sortedIds(letters.map(({ record }) => JSON.parse(record)))).toEqual(
        range(0, count / 1000).map((n) => n * 1000),
      );
      const commits = everyMember.flatMap(({ lines }) => lines);
      expect(Math.max(...commits.map(({ files }) => files))).toBe(1);
      expect(commits.some(({ offsets }) => Object.keys(offsets).length > 1)).toBe(true);
    },
    LONG,
  );

  const cloud = clouds.find(({ name }) => name === 'dfs');
  test.runIf(isFullRun && cloud)(
    'a store that is down for a minute loses nothing, and memory does not grow',
    async () => {
      const { broker, topic, send } = await newTopic();
      const { url, options, proxy, direct } = await freshBehindProxy(cloud);
      const table = dataset(url, direct.options);
      await send(0, 1000);
      const commitEvery = { rows: 5000, ms: 500 };
      const member = startMember({
        client,
        broker,
        topic,
        url,
        options: { ...options, format: 'delta' },
        commitEvery,
      });
      await until(() => member.lines.length > 0);

      proxy.fault = () => 'reset';
      const samples = [];
      for (const step of range(0, 6)) {
        await send(1000 + step * 16_500, 1000 + (step + 1) * 16_500, { text: 'x'.repeat(100) });
        await sleep(10_000);
        samples.push(await member.memory());
      }
      console.log(
        client,
        samples.map(({ held, rss }) => `${(held / 1e6).toFixed(1)}/${(rss / 1e6).toFixed(0)} MB`).join(', '),
      );
      proxy.fault = () => {};
      await untilLanded(table, 100_000);

      expect(await member.end('SIGTERM')).toEqual([0, null]);
      expect(samples[5].held - samples[1].held).toBeLessThan(3e6);
      expect(await idsIn(table)).toEqual(range(0, 100_000));
    },
    LONG,
  );
});

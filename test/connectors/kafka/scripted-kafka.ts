// A Kafka in memory, for what the mock cluster cannot do: compaction, retention, a recreated topic, and a rebalance or a
// failure at a chosen moment. Its consumers take the settings and give the events of either client.

import { setImmediate } from 'node:timers/promises';

const BATCH_SIZE = 3;

/** kafkajs commits this as the group's offset when its position is out of range. */
const EARLIEST = -2;

export class ScriptedKafka {
  /** The group's committed offsets, by `topic/partition`. */
  committed = {};
  consumers = [];
  /** Set it to an error to have the admin client fail. */
  outage;
  /** The numbers of each topic's partitions. */
  partitions = [0, 1];
  #logs = new Map();
  #time = Date.UTC(2025, 0, 1);

  /** `client` is `'kafkajs'` or `'confluent'`. */
  constructor(client = 'kafkajs') {
    if (client === 'kafkajs') this.logger = () => {};
  }

  log(name) {
    if (!this.#logs.has(name)) this.#logs.set(name, { messages: [], earliest: 0, end: 0 });
    return this.#logs.get(name);
  }

  /** A body that is not text, bytes or null is sent as JSON. */
  send(name, bodies, extras = {}) {
    const log = this.log(name);
    for (const body of bodies) {
      const isRaw = typeof body === 'string' || body instanceof Uint8Array;
      const value = body === null ? null : Buffer.from(isRaw ? body : JSON.stringify(body));
      log.messages.push({
        offset: String(log.end++),
        timestamp: String(++this.#time),
        key: null,
        value,
        ...extras,
      });
    }
    for (const consumer of this.consumers) consumer.poll();
  }

  /** As a transaction's marker or an aborted transaction does. */
  skip(name, count) {
    this.log(name).end += count;
  }

  compact(name, offsets) {
    const log = this.log(name);
    log.messages = log.messages.filter(({ offset }) => !offsets.includes(Number(offset)));
  }

  expire(name, earliest) {
    const log = this.log(name);
    log.messages = log.messages.filter(({ offset }) => Number(offset) >= earliest);
    log.earliest = earliest;
  }

  recreate(name) {
    this.#logs.delete(name);
    delete this.committed[name];
  }

  admin() {
    return {
      connect: async () => {},
      disconnect: async () => {},
      fetchTopicOffsets: async (topic) => {
        if (this.outage) throw this.outage;
        return this.partitions.map((partition) => {
          const { earliest, end } = this.log(`${topic}/${partition}`);
          return { partition, low: String(earliest), high: String(end) };
        });
      },
      fetchOffsets: async ({ topics }) => {
        if (this.outage) throw this.outage;
        const asked = this.logger ? topics.map((topic) => ({ topic, partitions: this.partitions })) : topics;
        return asked.map(({ topic, partitions }) => ({
          topic,
          partitions: partitions.map((partition) => ({
            partition,
            offset: String(this.committed[`${topic}/${partition}`] ?? -1),
          })),
        }));
      },
      fetchTopicOffsetsByTimestamp: async (topic, time) => {
        if (this.outage) throw this.outage;
        return this.partitions.map((partition) => {
          const { messages, end } = this.log(`${topic}/${partition}`);
          const found = messages.find(({ timestamp }) => Number(timestamp) >= time);
          return { partition, offset: found?.offset ?? String(end) };
        });
      },
    };
  }

  consumer(config) {
    const consumer = new ScriptedConsumer(this, config);
    this.consumers.push(consumer);
    return consumer;
  }
}

function parse(name) {
  const [topic, partition] = name.split('/');
  return { topic, partition: Number(partition) };
}

/** It is given every partition when it joins, even if another consumer has them. */
class ScriptedConsumer {
  isConnected = false;
  isPaused = false;
  /** How many messages it has handed over and seen resolved. */
  resolved = 0;
  /** How many of the next seeks have no effect. */
  seeksToLose = 0;
  /** Set it to an error to have the group's offsets refused. */
  refusal;
  #kafka;
  #listeners = {};
  #positions = new Map();
  #sought = new Set();
  #polls = Promise.resolve();
  #isPollDue = false;

  constructor(kafka, config) {
    this.#kafka = kafka;
    this.config = config;
  }

  /** A rebalance, after which each partition is read from the group's offset. */
  assign(names) {
    this.config.rebalance_cb?.({ code: -174 }, [...this.#positions.keys()].map(parse));
    this.#positions = new Map(names.map((name) => [name, this.#kafka.committed[name] ?? 0]));
    this.config.rebalance_cb?.({ code: -175 }, names.map(parse));

    const memberAssignment = {};
    for (const { topic, partition } of names.map(parse))
      memberAssignment[topic] = [...(memberAssignment[topic] ?? []), partition];
    this.emit('consumer.group_join', { memberAssignment });
    this.poll();
  }

  emit(event, payload) {
    for (const listener of this.#listeners[event] ?? []) listener({ payload });
  }

  /** It delivers one batch at a time. */
  poll() {
    if (this.#isPollDue) return;
    this.#isPollDue = true;
    this.#polls = this.#polls.then(async () => {
      await setImmediate();
      this.#isPollDue = false;
      for (const name of this.#positions.keys()) await this.#deliver(name);
    });
  }

  async #deliver(name) {
    if (!this.isConnected || this.isPaused || !this.#positions.has(name)) return;
    const log = this.#kafka.log(name);
    if (this.#positions.get(name) > log.end || this.#positions.get(name) < log.earliest) {
      this.#positions.set(name, log.earliest);
      if (this.#kafka.logger) this.#kafka.committed[name] = EARLIEST;
    }
    const from = this.#positions.get(name);
    const messages = log.messages.filter(({ offset }) => Number(offset) >= from).slice(0, BATCH_SIZE);
    if (messages.length === 0) return;

    // The position moves whether or not the batch is resolved, as that of Confluent's client can around a pause.
    this.#positions.set(name, Number(messages.at(-1).offset) + 1);
    this.#sought.delete(name);
    const resolveOffset = () => {
      this.resolved += messages.length;
    };
    await this.runConfig.eachBatch({
      batch: { ...parse(name), messages },
      isStale: () => this.#sought.has(name),
      resolveOffset,
    });
    this.poll();
  }

  on(event, listener) {
    if (!this.#kafka.logger) throw new Error('Not implemented');
    this.#listeners[event] = [...(this.#listeners[event] ?? []), listener];
  }

  async connect() {
    this.isConnected = true;
  }

  async disconnect() {
    this.isConnected = false;
  }

  async subscribe(subscription) {
    this.subscription = subscription;
  }

  async run(config) {
    this.runConfig = config;
    this.assign(this.subscription.topics.flatMap((topic) => [`${topic}/0`, `${topic}/1`]));
  }

  seek({ topic, partition, offset }) {
    const name = `${topic}/${partition}`;
    this.#sought.add(name);
    if (this.seeksToLose > 0) this.seeksToLose--;
    else if (this.#positions.has(name)) this.#positions.set(name, Number(offset));
    this.poll();
  }

  pause() {
    this.isPaused = true;
  }

  resume() {
    this.isPaused = false;
    this.poll();
  }

  async commitOffsets(offsets) {
    if (this.refusal) throw this.refusal;
    for (const { topic, partition, offset } of offsets)
      this.#kafka.committed[`${topic}/${partition}`] = Number(offset);
  }
}

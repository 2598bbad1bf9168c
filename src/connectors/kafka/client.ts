// What we use of kafkajs and of Confluent's client, typed by shape. The two differ only in how a consumer is set up, in
// how it reports its partitions, and in how its group's offsets are asked for.

import { setImmediate } from 'node:timers/promises';
import { bestEffort } from '../../core/async.ts';

/** A `Kafka` of kafkajs, or a `KafkaJS.Kafka` of `@confluentinc/kafka-javascript`. */
export interface KafkaClient {
  consumer(config: never): object;
  admin(): object;
}

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

export interface KafkaMessage {
  readonly offset: string;
  /** Milliseconds since 1970. It is empty or negative if the message has no time. */
  readonly timestamp: string;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers?: Readonly<Record<string, Buffer | Buffer[] | null>>;
}

export interface Delivery {
  readonly batch: TopicPartition & { readonly messages: readonly KafkaMessage[] };
  /** Whether a seek or a pause has overtaken the batch. */
  isStale(): boolean;
  resolveOffset(offset: string): void;
}

type PartitionOffset = TopicPartition & { readonly offset: string };

export interface Consumer {
  connect(): Promise<void>;
  disconnect(): Promise<void>;
  seek(to: PartitionOffset): void;
  pause(topics: { topic: string }[]): unknown;
  resume(topics: { topic: string }[]): void;
  commitOffsets(offsets: PartitionOffset[]): Promise<void>;
  subscribe(subscription: object): Promise<void>;
  run(config: object): Promise<void>;
}

interface KafkaJsConsumer extends Consumer {
  on<Payload>(event: string, listener: (event: { payload: Payload }) => void): unknown;
}

export interface Admin {
  connect(): Promise<void>;
  disconnect(): Promise<void>;
  fetchTopicOffsets(topic: string): Promise<{ partition: number; low: string; high: string }[]>;
  /** For each partition, the first offset whose message is at least this late, or else the partition's end. */
  fetchTopicOffsetsByTimestamp(topic: string, time: number): Promise<{ partition: number; offset: string }[]>;
  fetchOffsets(query: { groupId: string; topics: unknown[] }): Promise<TopicOffsets[]>;
}

/** A group's offsets in one topic. A partition that has none is left out, or has a negative one. */
interface TopicOffsets {
  readonly topic: string;
  readonly partitions: readonly { partition: number; offset: string }[];
}

export interface Membership {
  readonly groupId: string;
  readonly topics: readonly string[];
  /** The user's further settings for the consumer. */
  readonly settings: object;
}

export interface Listener {
  /** Gets all the partitions that the consumer now has. Each may be read from any offset next. */
  assigned(partitions: readonly TopicPartition[]): void;
  delivered(delivery: Delivery): Promise<void>;
  /** The client has given up. */
  failed(error: unknown): void;
}

/** A consumer and an admin that are not connected yet, and the calls that concern the consumer's group. */
export interface Member {
  readonly consumer: Consumer;
  readonly admin: Admin;
  /** It may give those of other partitions too. */
  groupOffsets(partitions: readonly TopicPartition[]): Promise<TopicOffsets[]>;
  join(): Promise<void>;
  leave(): Promise<void>;
}

/** Of the two, only kafkajs has a `logger` on its `Kafka`. Each refuses or ignores the other's settings. */
export function newMember(kafka: KafkaClient, membership: Membership, listener: Listener): Member {
  return ('logger' in kafka ? kafkaJsMember : confluentMember)(kafka, membership, listener);
}

/** A batch that we refuse must not move the client's position. */
function runConfig(listener: Listener): object {
  return {
    eachBatchAutoResolve: false,
    eachBatch: (delivery: Delivery) => listener.delivered(delivery),
  };
}

/** A paused kafkajs consumer sleeps this long before it notices a resume. Its own default is 5 seconds. */
const MAX_WAIT_MS = 500;

function kafkaJsMember(
  kafka: KafkaClient,
  { groupId, topics, settings }: Membership,
  listener: Listener,
): Member {
  const defaults = { maxWaitTimeInMs: MAX_WAIT_MS, allowAutoTopicCreation: false };
  const config = { ...defaults, ...settings, groupId, readUncommitted: false };
  const consumer = kafka.consumer(config as never) as KafkaJsConsumer;
  const admin = kafka.admin() as Admin;
  const leave = leaverOf(consumer);

  consumer.on<{ memberAssignment: Record<string, number[]> }>('consumer.group_join', ({ payload }) => {
    const byTopic = Object.entries(payload.memberAssignment);
    listener.assigned(
      byTopic.flatMap(([topic, numbers]) => numbers.map((partition) => ({ topic, partition }))),
    );
  });
  // It also stops before it restarts itself, and throws at any seek until it has.
  consumer.on('consumer.stop', () => listener.assigned([]));
  consumer.on<{ error: unknown; restart: boolean }>('consumer.crash', ({ payload }) => {
    if (!payload.restart) listener.failed(payload.error);
  });

  return {
    consumer,
    admin,
    groupOffsets: (partitions) => admin.fetchOffsets({ groupId, topics: topicsOf(partitions) }),
    async join() {
      await consumer.subscribe({ topics: [...topics], fromBeginning: true });
      await consumer.run({ ...runConfig(listener), autoCommit: false });
    },
    leave,
  };
}

/**
 * kafkajs restarts a consumer that has crashed. `disconnect` cancels only a restart that has not begun: any other would keep
 * the process alive, and take partitions that it never reads. So leaving waits until a restart has joined or failed.
 */
function leaverOf(consumer: KafkaJsConsumer): () => Promise<void> {
  let isRestarting = false;
  let hasLeft = false;
  let wake: (() => void) | undefined;

  consumer.on('consumer.group_join', () => {
    isRestarting = false;
    wake?.();
  });
  consumer.on<{ restart: boolean }>('consumer.crash', ({ payload }) => {
    isRestarting = payload.restart;
    wake?.();
    // The restart's timer is set just after this event.
    if (hasLeft) queueMicrotask(() => void bestEffort(consumer.disconnect()));
  });

  return async () => {
    hasLeft = true;
    if (isRestarting) {
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
      // It reports that it has joined just before it can be stopped.
      await setImmediate();
    }
    await consumer.disconnect();
  };
}

/** librdkafka's `ERR__ASSIGN_PARTITIONS`. Any other code revokes partitions. */
const ASSIGN_PARTITIONS = -175;

function confluentMember(
  kafka: KafkaClient,
  { groupId, topics, settings }: Membership,
  listener: Listener,
): Member {
  let assigned: readonly TopicPartition[] = [];

  /** A cooperative rebalance names only the partitions that come or go. */
  function rebalanced({ code }: { code: number }, changed: readonly TopicPartition[]): void {
    const others = assigned.filter((held) => !changed.some((one) => isSamePartition(one, held)));
    assigned = code === ASSIGN_PARTITIONS ? [...others, ...changed] : others;
    listener.assigned(assigned);
  }

  // librdkafka's own names override those in the `kafkaJS` block, which the user's `Kafka` may have too.
  const config = {
    'allow.auto.create.topics': false,
    ...settings,
    'group.id': groupId,
    'auto.offset.reset': 'earliest',
    'enable.auto.commit': false,
    'isolation.level': 'read_committed',
    rebalance_cb: rebalanced,
  };
  const consumer = kafka.consumer(config as never) as Consumer;
  const admin = kafka.admin() as Admin;

  return {
    consumer,
    admin,
    groupOffsets(partitions) {
      const asked = partitions.map(({ topic, partition }) => ({ topic, partitions: [partition] }));
      return admin.fetchOffsets({ groupId, topics: asked });
    },
    async join() {
      await consumer.subscribe({ topics: [...topics] });
      await consumer.run(runConfig(listener));
    },
    leave: () => consumer.disconnect(),
  };
}

export function isSamePartition(a: TopicPartition, b: TopicPartition): boolean {
  return a.topic === b.topic && a.partition === b.partition;
}

export function topicsOf(partitions: readonly TopicPartition[]): string[] {
  return [...new Set(partitions.map(({ topic }) => topic))];
}

export function timeOf({ timestamp }: KafkaMessage): number | undefined {
  const time = Number(timestamp);
  return time > 0 ? time : undefined;
}

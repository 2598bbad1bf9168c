import { bestEffort } from '../../core/async.ts';
import type { Admin, KafkaClient, TopicPartition } from './client.ts';
import { type Bounds, nameOf } from './positions.ts';

/** An offset for each of some partitions of one topic, by their numbers. */
export type PartitionOffsets = ReadonlyMap<number, number>;

interface Connection {
  readonly admin: Admin;
  readonly connected: Promise<void>;
  /** How many are under way. */
  questions: number;
}

/**
 * Asks Kafka about the offsets of topics. The admin client of kafkajs remembers a topic's partitions and their leaders
 * for five minutes, even after a broker has said that a leader has moved. So a failed question ends its admin client, and
 * the next question connects a new one.
 */
export class OffsetLookup {
  readonly #kafka: KafkaClient;
  #current: Connection | undefined;

  constructor(kafka: KafkaClient) {
    this.#kafka = kafka;
  }

  /** The offset that each partition's next message will get. */
  ends(topic: string): Promise<PartitionOffsets> {
    return this.#ask(async (admin) => {
      const found = await admin.fetchTopicOffsets(topic);
      return new Map(found.map(({ partition, high }) => [partition, Number(high)]));
    });
  }

  /** For each partition, the first offset whose message is at least this late, or else the partition's end. */
  offsetsAt(topic: string, time: number): Promise<PartitionOffsets> {
    return this.#ask(async (admin) => {
      const found = await admin.fetchTopicOffsetsByTimestamp(topic, time);
      return new Map(found.map(({ partition, offset }) => [partition, Number(offset)]));
    });
  }

  bounds(partitions: readonly TopicPartition[]): Promise<Bounds[]> {
    return this.#ask(async (admin) => {
      const byName = new Map<string, Bounds>();
      for (const topic of new Set(partitions.map(({ topic }) => topic))) {
        for (const { partition, low, high } of await admin.fetchTopicOffsets(topic))
          byName.set(nameOf({ topic, partition }), { earliest: Number(low), end: Number(high) });
      }

      return partitions.map((partition) => {
        const bounds = byName.get(nameOf(partition));
        if (!bounds) throw new Error(`Kafka gives no offsets for ${nameOf(partition)}.`);
        return bounds;
      });
    });
  }

  async disconnect(): Promise<void> {
    await this.#current?.admin.disconnect();
  }

  async #ask<Answer>(question: (admin: Admin) => Promise<Answer>): Promise<Answer> {
    if (!this.#current) {
      const admin = this.#kafka.admin() as Admin;
      this.#current = { admin, connected: admin.connect(), questions: 0 };
    }

    const current = this.#current;
    current.questions++;
    try {
      await current.connected;
      return await question(current.admin);
    } catch (error) {
      if (this.#current === current) this.#current = undefined;
      throw error;
    } finally {
      // A question that is still under way could connect it again.
      if (--current.questions === 0 && this.#current !== current)
        await bestEffort(current.admin.disconnect());
    }
  }
}

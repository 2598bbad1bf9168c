// The offsets that Kafka keeps for the group. They never say where to read. Lag monitors use them, and since Kafka deletes
// them with their topic, one that is still there shows that the topic has not been recreated.

import { messageOf } from '../../core/error.ts';
import { warn } from '../../streaming/warnings.ts';
import type { Member, TopicPartition } from './client.ts';
import { nameOf } from './positions.ts';
import type { Run } from './reader.ts';

/** They are refused during any rebalance, so only this many failures in a row are worth a warning. */
const REFUSALS_BEFORE_WARNING = 3;

export class GroupOffsets {
  readonly #member: Member;
  /** The names of the partitions that have had an offset at some time since reading started. */
  #known = new Set<string>();
  #refusals = 0;

  constructor(member: Member) {
    this.#member = member;
  }

  /** Call it before these partitions are read. */
  async start(partitions: readonly TopicPartition[]): Promise<void> {
    this.#known = await this.#withOffsets(partitions);
  }

  async has(partition: TopicPartition): Promise<boolean> {
    return (await this.#withOffsets([partition])).has(nameOf(partition));
  }

  /** The runs whose partitions have lost their offsets since reading started. */
  async lostAmong(runs: readonly Run[]): Promise<Run[]> {
    const present = await this.#withOffsets(runs.map(({ partition }) => partition));
    const isLost = (name: string): boolean => this.#known.has(name) && !present.has(name);
    return runs.filter(({ partition }) => isLost(nameOf(partition)));
  }

  /** Treats the partition as one that has never had an offset, so that it gets one again. */
  forget(partition: TopicPartition): void {
    this.#known.delete(nameOf(partition));
  }

  /** Commits the end of each run, and only warns if it cannot. */
  async commit(landed: readonly Run[]): Promise<void> {
    try {
      await this.#commit(landed);
    } catch (error) {
      if (++this.#refusals !== REFUSALS_BEFORE_WARNING) return;
      const effect = "Messages land, but the group's offsets are not committed, so its lag looks too high.";
      warn('LAKESINK_KAFKA', `${effect} The cause: ${messageOf(error)}`);
    }
  }

  /**
   * An offset in a recreated topic would make it pass for the old one. So a partition gets its first offset only when
   * messages of it have been checked and have landed, and one that has lost its offset gets no other.
   */
  async #commit(landed: readonly Run[]): Promise<void> {
    const present = await this.#withOffsets(landed.map(({ partition }) => partition));
    const offsets = landed.flatMap(({ partition, after, messages }) => {
      const name = nameOf(partition);
      const isFirst = messages.length > 0 && !this.#known.has(name);
      const last = messages.at(-1)?.offset ?? after;
      if (last === undefined || !(isFirst || present.has(name))) return [];
      return { topic: partition.topic, partition: partition.partition, offset: String(last + 1) };
    });
    if (offsets.length === 0) return;

    await this.#member.consumer.commitOffsets(offsets);
    for (const offset of offsets) this.#known.add(nameOf(offset));
    this.#refusals = 0;
  }

  /** An offset of 0 counts as none. We never commit it, and a group that is reset for a new topic has it. */
  async #withOffsets(partitions: readonly TopicPartition[]): Promise<Set<string>> {
    const names = new Set<string>();
    if (partitions.length === 0) return names;
    for (const { topic, partitions: offsets } of await this.#member.groupOffsets(partitions)) {
      for (const { partition, offset } of offsets)
        if (Number(offset) > 0) names.add(nameOf({ topic, partition }));
    }
    return names;
  }
}

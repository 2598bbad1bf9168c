// Finds a recreated topic that has passed our position, by the group's offsets and by asking Kafka for the first offset
// at or after a time. Neither client's consumer reports a topic's id. README.md in this folder has the reasoning.

import { counted } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { warn } from '../../streaming/warnings.ts';
import type { TableRef } from '../../table/open.ts';
import { type Admin, topicsOf } from './client.ts';
import type { GroupOffsets } from './group-offsets.ts';
import {
  boundsOf,
  type KafkaPartition,
  nameOf,
  type Position,
  recreated,
  storedReadTime,
} from './positions.ts';
import type { Run, Start } from './reader.ts';

/** An offset for each of some partitions of one topic, by their numbers. */
type Offsets = ReadonlyMap<number, number>;

/** No message before these offsets was as late as `time`. That stays true for as long as the topic is the same. */
interface Probe {
  readonly time: number;
  readonly offsets: Offsets;
}

export class TopicWatch {
  readonly #admin: Admin;
  readonly #group: GroupOffsets;
  readonly #ref: TableRef;
  /** By topic. One whose probe has failed has none until reading starts again. */
  readonly #probes = new Map<string, Probe>();
  /** By partition, the time of the last message that was read at offset 0. */
  readonly #firstTimes = new Map<string, number>();

  constructor(admin: Admin, group: GroupOffsets, ref: TableRef) {
    this.#admin = admin;
    this.#group = group;
    this.#ref = ref;
  }

  /** Call it before these partitions are read. */
  async start(starts: readonly Start[]): Promise<void> {
    await forEachTopic(starts, async (topic, ofTopic) => {
      const positions = ofTopic.map(({ stored }) => stored);
      this.#probes.set(topic, await this.#takeProbe(topic, positions));
    });
  }

  /**
   * Leaves out the runs that may hold messages of a recreated topic. Their partitions must be read again from the stored
   * message, which settles it. Throws if a topic is known to be recreated.
   */
  async trustedRuns(runs: readonly Run[]): Promise<Run[]> {
    const doubtful = new Set<Run>();
    const filled = runs.filter(({ messages }) => messages.length > 0);
    await forEachTopic(filled, async (topic, ofTopic) => {
      if (await this.#isSameTopic(topic, ofTopic)) return;
      for (const run of await this.#doubtfulRuns(topic, ofTopic)) doubtful.add(run);
    });

    const trusted = runs.filter((run) => !doubtful.has(run));
    for (const { partition, missing } of trusted) if (missing) await this.#checkMissing(partition, missing);
    return trusted;
  }

  /** The next probe is taken before the last one is checked, so that no moment is covered by neither. */
  async #isSameTopic(topic: string, runs: readonly Run[]): Promise<boolean> {
    const probe = this.#probes.get(topic);
    if (!probe) return false;
    const positions = runs.map(({ messages }) => messages.at(-1));
    const next = await this.#takeProbe(topic, positions);

    const isSame =
      (await this.#holds(topic, probe)) &&
      (await this.#hasSameFirstMessages(runs)) &&
      (await this.#keepsGroupOffsets(runs));
    if (isSame) this.#probes.set(topic, next);
    else this.#probes.delete(topic);
    return isSame;
  }

  /** kafkajs also erases the group's offset when messages expire under it, which says nothing about the topic. */
  async #keepsGroupOffsets(runs: readonly Run[]): Promise<boolean> {
    const lost = await this.#group.lostAmong(runs);
    const partitions = lost.map(({ partition }) => partition);
    const bounds = await boundsOf(this.#admin, partitions);

    for (const [index, { partition, after }] of lost.entries()) {
      const hasExpired = after !== undefined && after < bounds[index].earliest;
      if (!hasExpired) return false;
      this.#group.forget(partition);
    }
    return true;
  }

  /** A probe says nothing of a partition that was empty, so the first message that comes stands in for one. */
  async #hasSameFirstMessages(runs: readonly Run[]): Promise<boolean> {
    for (const { partition, messages } of runs) {
      const [{ offset, time }] = messages;
      if (offset > 0 || !time || this.#firstTimes.get(nameOf(partition)) === time) continue;
      const offsets = new Map([[partition.partition, 1]]);
      const isSame = await this.#holds(partition.topic, { time: time + 1, offsets });
      this.#firstTimes.set(nameOf(partition), time);
      if (!isSame) return false;
    }
    return true;
  }

  /** Its time is just after these messages, or now if that is earlier. */
  async #takeProbe(topic: string, positions: readonly (Position | undefined)[]): Promise<Probe> {
    const times = positions.flatMap((position) => position?.time ?? []);
    const time = times.length > 0 ? Math.min(Math.max(...times) + 1, Date.now()) : Date.now();
    // If no message is that late, Confluent's client gives an end that it fetches afterwards, when one may have come.
    const ends = await this.#ends(topic);
    const found = Array.from(await this.#offsetsAt(topic, time));
    return { time, offsets: new Map(found.map(([n, offset]) => [n, Math.min(offset, ends.get(n) ?? 0)])) };
  }

  async #holds(topic: string, { time, offsets }: Probe): Promise<boolean> {
    const found = await this.#offsetsAt(topic, time);
    return [...offsets].every(([partition, offset]) => (found.get(partition) ?? 0) >= offset);
  }

  /** A run that ends past its partition's end is wholly of the old topic, and this is its last chance to land. */
  async #doubtfulRuns(topic: string, runs: readonly Run[]): Promise<Run[]> {
    const ends = await this.#ends(topic);
    const doubtful = runs.filter(
      ({ partition, messages }) =>
        messages[messages.length - 1].offset < (ends.get(partition.partition) ?? 0),
    );
    const count = doubtful.reduce((sum, { messages }) => sum + messages.length, 0);
    if (count > 0) {
      warn(
        'LAKESINK_RECREATED',
        `The topic ${topic} seems to have been recreated, so ${counted(count, 'message')} will be read again before ` +
          'landing. Any that only the old topic had will not land.',
      );
    }
    return doubtful;
  }

  /** For a stored message that Kafka no longer has. Throws unless it is safe to pass over the messages before it. */
  async #checkMissing(partition: KafkaPartition, { offset, time = 0 }: Position): Promise<void> {
    const firstAfter = async (moment: number): Promise<number> =>
      (await this.#offsetsAt(partition.topic, moment + 1)).get(partition.partition) ?? 0;

    const oldest = await firstAfter(0);
    if (oldest > offset) return;

    // Producers set the times, so a later one proves nothing. But a message that was made after the stored one was read
    // cannot have come before it. A time in the future is a producer's mistake.
    const readAt = await storedReadTime(this.#ref, partition, offset);
    const isOldestNew = readAt !== undefined && (await firstAfter(Math.max(time, readAt))) === oldest;
    if (isOldestNew && (await firstAfter(Date.now())) > oldest) {
      throw recreated(
        partition,
        `has landed up to offset ${offset}, but its message at offset ${oldest} was made after that one was read`,
      );
    }

    if (await this.#group.has(partition)) return;
    throw invalidOption(
      `${nameOf(partition)} has landed up to offset ${offset}, but Kafka no longer has that message, nor an offset of ` +
        'this group there. So it may be a new topic, whose earlier messages would be lost. If it was recreated, raise its ' +
        'epoch, which lands it from its start. If it was only compacted, and the group is new or has long been idle, ' +
        `stop the group and set its offset for this partition to ${offset + 1}, as with kafka-consumer-groups --reset-offsets.`,
      { suggestions: [{ option: 'epoch' }] },
    );
  }

  async #ends(topic: string): Promise<Offsets> {
    const found = await this.#admin.fetchTopicOffsets(topic);
    return new Map(found.map(({ partition, high }) => [partition, Number(high)]));
  }

  async #offsetsAt(topic: string, time: number): Promise<Offsets> {
    const found = await this.#admin.fetchTopicOffsetsByTimestamp(topic, time);
    return new Map(found.map(({ partition, offset }) => [partition, Number(offset)]));
  }
}

/** The topics are visited at once. It settles only when all have been, so that a retry overlaps none. */
async function forEachTopic<Item extends Pick<Run, 'partition'>>(
  items: readonly Item[],
  visit: (topic: string, ofTopic: Item[]) => Promise<void>,
): Promise<void> {
  const topics = topicsOf(items.map(({ partition }) => partition));
  const visits = topics.map((topic) =>
    visit(
      topic,
      items.filter(({ partition }) => partition.topic === topic),
    ),
  );
  await Promise.allSettled(visits);
  await Promise.all(visits);
}

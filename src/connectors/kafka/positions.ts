// Where a partition stands in the dataset and in Kafka, and what the two say together: that its topic was recreated, or
// that messages expired before they were read.

import { invalidOption } from '../../core/options.ts';
import { positionOf, stampOf, timeInStamp } from '../../streaming/stamp.ts';
import type { Marker } from '../../table/markers.ts';
import { openTable, type TableRef } from '../../table/open.ts';
import type { Partition } from '../messages/map.ts';
import { type Admin, type TopicPartition, topicsOf } from './client.ts';

export interface KafkaPartition extends TopicPartition, Partition {}

export function nameOf({ topic, partition }: TopicPartition): string {
  return `${topic}/${partition}`;
}

/** The stream's name leaves out the group, so that a change of `groupId` doubles nothing. */
export function kafkaPartition({ topic, partition }: TopicPartition, epoch: number): KafkaPartition {
  const name = nameOf({ topic, partition });
  return {
    topic,
    partition,
    stream: `kafka/${name}@${epoch}`,
    describe: (offset) => `message ${offset} of ${name}`,
  };
}

/** Identifies one message of a partition. */
export interface Position {
  readonly offset: number;
  readonly time: number | undefined;
}

/** The last message of each partition that has landed, if any has. */
export async function storedPositions(
  ref: TableRef,
  partitions: readonly KafkaPartition[],
): Promise<(Position | undefined)[]> {
  const { markers } = await (await openTable(ref)).state();
  const positions: (Position | undefined)[] = [];
  for (const { stream } of partitions) {
    const { offset, time } = await positionOf(markers, stream);
    positions.push(offset === undefined ? undefined : { offset: Number(offset), time });
  }
  return positions;
}

/** A second stamp of a partition. It holds when its last message was read, by which time all that has landed was made. */
function readStampName({ stream }: KafkaPartition): string {
  return `${stream} read`;
}

export function readTimeMarkers(
  partition: KafkaPartition,
  offset: number,
  readAt: number | undefined,
): Marker[] {
  const next = stampOf(BigInt(offset), readAt);
  return next === undefined ? [] : [{ kind: 'stamp', name: readStampName(partition), next }];
}

/** When the message at this offset was read, if it is the last that has landed, and `consume` landed it. */
export async function storedReadTime(
  ref: TableRef,
  partition: KafkaPartition,
  offset: number,
): Promise<number | undefined> {
  const { markers } = await (await openTable(ref)).state();
  return timeInStamp(markers, readStampName(partition), BigInt(offset));
}

/** The offsets that Kafka holds of a partition: from `earliest`, and up to but not including `end`. */
export interface Bounds {
  readonly earliest: number;
  readonly end: number;
}

export async function boundsOf(admin: Admin, partitions: readonly TopicPartition[]): Promise<Bounds[]> {
  const byName = new Map<string, Bounds>();
  for (const topic of topicsOf(partitions)) {
    for (const { partition, low, high } of await admin.fetchTopicOffsets(topic))
      byName.set(nameOf({ topic, partition }), { earliest: Number(low), end: Number(high) });
  }

  return partitions.map((partition) => {
    const bounds = byName.get(nameOf(partition));
    if (!bounds) throw new Error(`Kafka gives no offsets for ${nameOf(partition)}.`);
    return bounds;
  });
}

/** Throws if the partition ends before a message that has landed. */
export function checkEnd(partition: TopicPartition, stored: Position | undefined, { end }: Bounds): void {
  if (stored && stored.offset >= end)
    throw recreated(
      partition,
      `has landed up to offset ${stored.offset}, but Kafka's next offset there is ${end}`,
    );
}

/** Throws if the message has the offset of a known one, and is not that message. */
export function checkSameMessage(
  partition: TopicPartition,
  known: Position,
  { offset, time }: Position,
): void {
  if (offset !== known.offset || !time || !known.time || time === known.time) return;
  const [before, now] = [known.time, time].map((ms) => new Date(ms).toJSON());
  throw recreated(
    partition,
    `had a message of ${before} at offset ${known.offset}, and now has one of ${now}`,
  );
}

export function recreated(partition: TopicPartition, sign: string): Error {
  return invalidOption(
    `${nameOf(partition)} ${sign}. Its new messages would be taken for those that have landed. If the topic was ` +
      'recreated, or this is another cluster, raise its epoch, which lands it from its start.',
    { suggestions: [{ option: 'epoch' }] },
  );
}

/** The offsets from `first`, and up to but not including `end`. */
export interface Gap {
  readonly first: number;
  readonly end: number;
}

/** The offsets that have no message, among these and since the one that they follow. */
export function gapsIn(after: number | undefined, messages: readonly Position[]): Gap[] {
  const gaps: Gap[] = [];
  let previous = after;
  for (const { offset } of messages) {
    if (previous !== undefined && offset > previous + 1) gaps.push({ first: previous + 1, end: offset });
    previous = offset;
  }
  return gaps;
}

/** Compaction and transactions leave gaps too, but only retention moves a partition's earliest offset past one. */
export function describeExpired(
  partition: TopicPartition,
  gaps: readonly Gap[],
  { earliest }: Bounds,
): string | undefined {
  const expired = gaps.filter(({ first }) => first < earliest);
  if (expired.length === 0) return undefined;
  const count = expired.reduce((sum, { first, end }) => sum + Math.min(end, earliest) - first, 0);
  return (
    `Up to ${count} of the messages of ${nameOf(partition)}, from offset ${expired[0].first} on, expired before they ` +
    "were read, and have not landed. Raise the topic's retention, or keep the consumer running."
  );
}

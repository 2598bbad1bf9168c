import type { CommitLimits } from '../../streaming/commit-every.ts';
import type { Consumer, Delivery, KafkaMessage } from './client.ts';
import { HeldMessage, payloadSize } from './held-message.ts';
import { checkSameMessage, type KafkaPartition, nameOf, type Position } from './positions.ts';

/** Messages of one partition, with none left out since the one at `after`, or since the partition's start. */
export interface Run {
  readonly partition: KafkaPartition;
  readonly after: number | undefined;
  readonly messages: HeldMessage[];
  /** The stored message, if reading started from it and Kafka no longer had it. */
  missing?: Position;
  /** When its last message was read. */
  readAt?: number;
}

export interface Start {
  readonly partition: KafkaPartition;
  readonly stored: Position | undefined;
  readonly earliest: number;
}

/** How far a partition has been read. */
interface Cursor {
  readonly earliest: number;
  /** The stored message, until the first batch has come. */
  expected: Position | undefined;
  last: Position | undefined;
  run: Run;
  /** Set until a batch shows that the seek has worked. `foundLater` is where the last attempt began instead. */
  seek?: { readonly offset: number; foundLater?: number };
}

/** Stands for a message's objects, so that many tiny messages fill a batch too. */
const BYTES_PER_MESSAGE = 200;

/**
 * How long the client may wait for room, in milliseconds. This is well below any session's timeout. It spares most pauses,
 * after which a client must fetch again what it had buffered.
 */
const MAX_WAIT = 2000;

/**
 * Gathers a consumer's messages until they are due to be committed. A client that waits for long loses its place in the
 * group. So when there is no room for a batch, it refuses that and pauses the client, and seeks when it resumes.
 */
export class Reader {
  /** The consumer's partitions. Each rebalance gives a new array. */
  assignment: readonly KafkaPartition[] = [];
  /** Whether it waits to be told where those partitions stand. */
  needsStart = false;
  readonly #consumer: Consumer;
  readonly #topics: { topic: string }[];
  readonly #limits: CommitLimits;
  readonly #cursors = new Map<string, Cursor>();
  #runs: Run[] = [];
  #count = 0;
  #bytes = 0;
  #timer: NodeJS.Timeout | undefined;
  #isLate = false;
  #isPaused = false;
  #isStopped = false;
  #wake: (() => void) | undefined;
  #wakeClient: (() => void) | undefined;

  constructor(consumer: Consumer, topics: readonly string[], limits: CommitLimits) {
    this.#consumer = consumer;
    this.#topics = topics.map((topic) => ({ topic }));
    this.#limits = limits;
  }

  /** Takes no more messages until `start`. Those that it has are still good, also of a partition that has gone. */
  assign(partitions: readonly KafkaPartition[]): void {
    this.assignment = [...partitions];
    this.needsStart = true;
    this.#cursors.clear();
    this.#wake?.();
  }

  /** Reads each partition on from its stored message. Call it only when all earlier runs have been committed. */
  start(starts: readonly Start[]): void {
    this.needsStart = false;
    for (const { partition, stored, earliest } of starts) {
      const run = this.#newRun(partition, stored);
      this.#cursors.set(nameOf(partition), { earliest, expected: stored, last: stored, run });
    }
    this.#resume();
  }

  stop(): void {
    this.#isStopped = true;
    this.#wake?.();
  }

  /** Throws if the topic was recreated. */
  async receive(delivery: Delivery): Promise<void> {
    if (this.#isFull && !this.#isPaused) await this.#briefWaitForRoom();

    const { batch } = delivery;
    const { messages } = batch;
    if (delivery.isStale() || messages.length === 0) return;

    const cursor = this.#cursors.get(nameOf(batch));
    // A fetch that began before a rebalance may bring a partition that has gone.
    if (!cursor && !this.needsStart) return;

    if (!cursor || this.#isPaused || this.#isFull || this.#isStopped) {
      this.#isPaused = true;
      this.#consumer.pause(this.#topics);
    } else if (this.#followsOn(cursor, Number(messages[0].offset))) {
      this.#add(cursor, messages);
      delivery.resolveOffset(messages[messages.length - 1].offset);
    }
  }

  /** Resolves when a limit is reached, the partitions have changed, or it has stopped. */
  async untilDue(): Promise<void> {
    while (!(this.#isFull || this.#isLate || this.needsStart || this.#isStopped)) {
      await new Promise<void>((wake) => {
        this.#wake = wake;
      });
    }
  }

  /** Hands over a run for each partition, which may be empty, and goes on reading. */
  take(): Run[] {
    const runs = this.#runs;
    this.#runs = [];
    this.#count = 0;
    this.#bytes = 0;
    this.#isLate = false;
    clearTimeout(this.#timer);
    this.#timer = undefined;

    for (const cursor of this.#cursors.values()) cursor.run = this.#newRun(cursor.run.partition, cursor.last);
    if (this.#isPaused) this.#resume();
    this.#wakeClient?.();
    return runs;
  }

  get #isFull(): boolean {
    return this.#count >= this.#limits.rows || this.#bytes >= this.#limits.bytes;
  }

  /** Both clients deliver one batch at a time, so there is only one to wake. */
  #briefWaitForRoom(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, MAX_WAIT);
      this.#wakeClient = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  #newRun(partition: KafkaPartition, last: Position | undefined): Run {
    const run = { partition, after: last?.offset, messages: [] };
    this.#runs.push(run);
    return run;
  }

  /** Each partition reads its last message again, which shows that the seek has worked and the topic is the same. */
  #resume(): void {
    if (this.#cursors.size === 0 || this.#isStopped) return;
    for (const cursor of this.#cursors.values()) {
      cursor.seek = { offset: Math.max(cursor.last?.offset ?? 0, cursor.earliest) };
      this.#seek(cursor.run.partition, cursor.seek.offset);
    }
    this.#isPaused = false;
    this.#consumer.resume(this.#topics);
  }

  #seek({ topic, partition }: KafkaPartition, offset: number): void {
    this.#consumer.seek({ topic, partition, offset: String(offset) });
  }

  /** Whether a batch that begins at `first` leaves nothing out. If not, it has the partition read again. */
  #followsOn(cursor: Cursor, first: number): boolean {
    const { seek, last } = cursor;

    // A client goes back by itself when its offset is out of range, as in a recreated topic.
    if (first < (seek?.offset ?? (last?.offset ?? -1) + 1)) {
      this.assign(this.assignment);
      return false;
    }

    // Either the seek has failed, which Confluent's client only logs, or the message is gone. A second seek tells which.
    if (seek && first > seek.offset && first !== seek.foundLater) {
      seek.foundLater = first;
      this.#seek(cursor.run.partition, seek.offset);
      return false;
    }

    cursor.seek = undefined;
    return true;
  }

  #add(cursor: Cursor, messages: readonly KafkaMessage[]): void {
    const { expected, last, run } = cursor;
    const held = HeldMessage.copyAll(run.partition, messages);
    if (last) checkSameMessage(run.partition, last, held[0]);
    if (expected && held[0].offset !== expected.offset) run.missing = expected;
    cursor.expected = undefined;

    const firstNew = held[0].offset === last?.offset ? 1 : 0;
    if (firstNew === held.length) return;
    for (let index = firstNew; index < held.length; index++) {
      run.messages.push(held[index]);
      this.#bytes += sizeOf(messages[index]);
    }
    this.#count += held.length - firstNew;
    const { offset, time } = held[held.length - 1];
    cursor.last = { offset, time };
    run.readAt = Date.now();

    this.#timer ??= setTimeout(() => {
      this.#isLate = true;
      this.#wake?.();
    }, this.#limits.ms);
    if (this.#isFull) this.#wake?.();
  }
}

function sizeOf(message: KafkaMessage): number {
  const { headers } = message;
  let bytes = BYTES_PER_MESSAGE + payloadSize(message);
  for (const name in headers) {
    for (const header of [headers[name]].flat()) bytes += name.length + (header?.length ?? 0);
  }
  return bytes;
}

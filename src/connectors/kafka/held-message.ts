import type { Message } from '../messages/map.ts';
import { type KafkaMessage, timeOf } from './client.ts';
import type { MessageInfo } from './options.ts';
import type { KafkaPartition, Position } from './positions.ts';

/** The size of a key or a body that is `null`. */
const ABSENT = -1;

/**
 * A message that waits for its commit. The client's own is half a dozen objects, which the garbage collector would copy
 * and trace meanwhile. This is one, and its key and body are in a buffer that it shares with its neighbours.
 */
export class HeldMessage implements Message, Position {
  readonly partition: KafkaPartition;
  readonly offset: number;
  readonly time: number | undefined;
  readonly #headers: KafkaMessage['headers'];
  readonly #bytes: Buffer;
  readonly #keyStart: number;
  readonly #keySize: number;
  readonly #bodySize: number;

  static copyAll(partition: KafkaPartition, messages: readonly KafkaMessage[]): HeldMessage[] {
    const bytes = Buffer.allocUnsafeSlow(messages.reduce((sum, message) => sum + payloadSize(message), 0));
    let start = 0;
    return messages.map((message) => {
      const held = new HeldMessage(partition, message, bytes, start);
      start += payloadSize(message);
      return held;
    });
  }

  private constructor(partition: KafkaPartition, message: KafkaMessage, bytes: Buffer, start: number) {
    const { offset, key, value, headers = {} } = message;
    if (key) bytes.set(key, start);
    if (value) bytes.set(value, start + (key?.length ?? 0));

    this.partition = partition;
    this.offset = Number(offset);
    this.time = timeOf(message);
    this.#headers = Object.keys(headers).length > 0 ? headers : undefined;
    this.#bytes = bytes;
    this.#keyStart = start;
    this.#keySize = key?.length ?? ABSENT;
    this.#bodySize = value?.length ?? ABSENT;
  }

  get body(): Buffer | null {
    return this.#slice(this.#keyStart + Math.max(this.#keySize, 0), this.#bodySize);
  }

  get info(): MessageInfo {
    return {
      topic: this.partition.topic,
      partition: this.partition.partition,
      offset: this.offset,
      key: this.#slice(this.#keyStart, this.#keySize),
      headers: this.#headers ?? {},
      time: this.time ? new Date(this.time) : undefined,
    };
  }

  #slice(start: number, size: number): Buffer | null {
    return size === ABSENT ? null : this.#bytes.subarray(start, start + size);
  }
}

export function payloadSize({ key, value }: KafkaMessage): number {
  return (key?.length ?? 0) + (value?.length ?? 0);
}

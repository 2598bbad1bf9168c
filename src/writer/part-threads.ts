import type { Batch } from '../batch/batch.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import type { EncodedRows } from '../formats/format.ts';
import type { FinishedPart, Offer, Part, Threads } from '../ingest/parts.ts';
import { MAX_ENCODED_BYTES } from '../ingest/parts.ts';
import type { Schema } from '../schema/types.ts';
import { fromCopy } from '../workers/column-copy.ts';
import type { EncodedPart, PartJob } from '../workers/encode-part.ts';
import { pool } from '../workers/pool.ts';

const MIB = 1024 * 1024;

/** Below this many bytes of input, starting a thread costs a job more than it saves. */
const MIN_INPUT_BYTES = 8 * MIB;

/** A job may start one thread for each this much of its budget. */
const BUDGET_PER_THREAD = 16 * MIB;

/** This is over twice a thread's queue of parts, so that the main thread has parts of its own while it waits. */
const PARTS_AHEAD_PER_THREAD = 14;

/** Smaller parts count as this size. */
const MIN_PART_BYTES = MIB / 4;

/** The encoded rows of a part, and the output of each. They last until the source is asked for more. */
export interface RoutedPart extends EncodedRows, FinishedPart {
  readonly outputs: Int32Array;
}

/** The side of a task that other threads' work depends on. */
export interface PartConsumer {
  /** The job for batches of this schema, if other threads can do it. It is a new object after any change. */
  jobFor(schema: Schema): PartJob | undefined;
  /** The output of each row, or nothing if one of them has none. */
  route(keys: Batch): Int32Array | undefined;
  /** Sets aside up to this much of the job's memory for parts, and returns how much. */
  reserve(bytes: number): number;
}

/** The shared memory that carries one part to a thread, and its rows back. */
interface Slot {
  input: Uint8Array;
  output: Uint8Array;
}

const NO_SLOT: Slot = { input: new Uint8Array(0), output: new Uint8Array(0) };

/** Has the pool's threads read and encode parts of one task's source. */
export class PartThreads implements Threads<RoutedPart> {
  readonly #consumer: PartConsumer;
  readonly #maxThreads: number;
  readonly #spare: Slot[] = [];
  /** The slot of the part that was claimed last, whose rows may still be in use. */
  #claimed: Slot | undefined;
  /** The memory of all slots, whether lent or spare. */
  #slotBytes = 0;
  #isLarge = false;
  /** The size of the last part that was offered. */
  #partBytes = MIN_PART_BYTES;
  /** Encoded bytes for each byte of input, as last measured. It starts at what is usual for Parquet. */
  #expansion = 4;

  constructor(consumer: PartConsumer, maxMemory: number) {
    this.#consumer = consumer;
    this.#maxThreads = Math.max(1, Math.floor(maxMemory / BUDGET_PER_THREAD));
  }

  get lookahead(): number {
    return this.#reserve().asRead;
  }

  /** Divides the memory that the job can spare. A part is held as it was read, and in a slot as it was sent and as rows. */
  #reserve(): { asRead: number; inSlots: number } {
    const ahead = Math.min(pool.size, this.#maxThreads) * PARTS_AHEAD_PER_THREAD * this.#partBytes;
    const copies = 2 + this.#expansion;
    const bytes = this.#consumer.reserve(ahead * copies);
    return { asRead: bytes / copies, inSlots: bytes - bytes / copies };
  }

  expect(bytes: number): void {
    this.#isLarge = bytes >= MIN_INPUT_BYTES;
    if (this.#isLarge) pool.grow(this.#maxThreads);
  }

  offer({ plan, chunks, schema }: Part): Offer<RoutedPart> | undefined {
    const job = this.#consumer.jobFor(schema);
    if (!job) return undefined;
    if (this.#isLarge) pool.grow(this.#maxThreads);
    if (!pool.hasCapacity) return undefined;

    const size = chunks.reduce((sum, { length }) => sum + length, 0);
    this.#partBytes = Math.max(size, MIN_PART_BYTES);
    const slot = this.#slotFor(size, plan);
    if (!slot) return undefined;

    const input = ByteBuffer.over(slot.input);
    input.length = 0;
    for (const chunk of chunks) input.append(chunk);
    const reply = pool.run('encodePart', { job, plan, size, ...slot }, size);

    return {
      cancel: () => void reply.then(() => this.#spare.push(slot)),
      claim: async () => {
        const part = await reply;
        this.#freeClaimed();
        this.#claimed = slot;
        if (!part || this.#consumer.jobFor(schema) !== job) return undefined;
        this.#expansion = part.bytes.length / size;
        return this.#route(job, part);
      },
    };
  }

  /** A source offers or claims a part only when it has been asked for more, so the rows of the last one are done with. */
  #freeClaimed(): void {
    if (this.#claimed) this.#spare.push(this.#claimed);
    this.#claimed = undefined;
  }

  /** Returns nothing if the job cannot spare the memory. */
  #slotFor(size: number, plan: Part['plan']): Slot | undefined {
    this.#freeClaimed();
    const { input, output } = this.#spare.at(-1) ?? NO_SLOT;
    // Text that has to be unescaped is copied to the room after the input.
    const inputBytes = capacityFor(input, plan.kind === 'records' ? size * 1.25 : size);
    const outputBytes = capacityFor(output, Math.min(size * this.#expansion, MAX_ENCODED_BYTES));
    const growth = inputBytes - input.length + outputBytes - output.length;
    if (growth > 0 && this.#slotBytes + growth > this.#reserve().inSlots) return undefined;

    this.#spare.pop();
    this.#slotBytes += growth;
    return { input: withCapacity(input, inputBytes), output: withCapacity(output, outputBytes) };
  }

  #route({ routing }: PartJob, part: EncodedPart): RoutedPart | undefined {
    const { lines, bytes, ends, keys, keyCount, keyColumns } = part;
    const outputByKey = this.#consumer.route({
      schema: routing,
      columns: keyColumns.map(fromCopy),
      length: keyCount,
      positionOf: (row) => ({ unit: 'row', number: row + 1 }),
    });
    if (!outputByKey) return undefined;

    const outputs = keys;
    for (let row = 0; row < keys.length; row++) outputs[row] = outputByKey[keys[row]];
    return { lines, bytes, ends, outputs };
  }
}

/** A new buffer is made somewhat larger than it must be, so that it serves the next parts too. */
function capacityFor(buffer: Uint8Array, size: number): number {
  return buffer.length >= size ? buffer.length : Math.ceil(size * 1.25);
}

function withCapacity(buffer: Uint8Array, capacity: number): Uint8Array {
  return buffer.length === capacity ? buffer : new Uint8Array(new SharedArrayBuffer(capacity));
}

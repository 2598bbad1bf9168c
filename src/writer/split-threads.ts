import type { Batch } from '../batch/batch.ts';
import { ignore } from '../core/async.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import { MIB } from '../core/units.ts';
import type { EncodedRows } from '../formats/format.ts';
import type { FinishedSplit, Offer, Split, Threads } from '../ingest/splits.ts';
import { MAX_ENCODED_BYTES } from '../ingest/splits.ts';
import type { Schema } from '../schema/types.ts';
import { fromCopy } from '../workers/column-copy.ts';
import { packSplit } from '../workers/pack-split.ts';
import { pool } from '../workers/pool.ts';
import type { EncodedSplit, SplitJob } from '../workers/split-job.ts';
import { sharedBytes } from './memory.ts';

/** Below this many bytes of input, starting a thread costs a job more than it saves. */
const MIN_INPUT_BYTES = 8 * MIB;

/** A job may start one thread per this many bytes of its budget. */
const BUDGET_PER_THREAD = 16 * MIB;

/** Splits are fetched this far ahead. It is over twice a thread's queue, so the main thread has some to read meanwhile. */
const SPLITS_AHEAD_PER_THREAD = 14;

/** When memory is reserved for splits, a smaller one counts as this size. */
const MIN_SPLIT_BYTES = MIB / 4;

/** The encoded bytes that are usual for each byte of text, and for each byte of a data file, which is compressed. */
const USUAL_EXPANSION = { records: 1, file: 4 };

/** The encoded rows of a split, and the output of each. They last until the source is asked for more. */
export interface RoutedSplit extends EncodedRows, FinishedSplit {
  readonly outputs: Int32Array;
}

/** What `SplitThreads` needs from the task that it works for. */
export interface SplitConsumer {
  /** What to do with rows of this schema, or nothing if they must come as batches. Any change gives a new object. */
  jobFor(schema: Schema): SplitJob | undefined;
  /** The output of each row, or nothing if one of them has none. */
  route(keys: Batch): Int32Array | undefined;
  /** Sets aside up to this much of the job's memory for splits, and returns how much. */
  reserve(bytes: number): number;
}

/** The shared memory that carries one split to a thread, and its rows back. */
interface Slot {
  input: Uint8Array;
  output: Uint8Array;
}

const NO_SLOT: Slot = { input: new Uint8Array(0), output: new Uint8Array(0) };

/** Has the pool's threads, or else this thread's kernel, read and encode splits of one task's source. */
export class SplitThreads implements Threads<RoutedSplit> {
  readonly #consumer: SplitConsumer;
  readonly #maxThreads: number;
  readonly #spare: Slot[] = [];
  /** The slot of the split that was claimed last, whose rows may still be in use. */
  #claimed: Slot | undefined;
  /** The rows of the last split that this thread's kernel has read. */
  readonly #ownRows = new ByteBuffer(0);
  /** The memory of all slots, whether lent or spare. */
  #slotBytes = 0;
  /** Whether the input is large enough to start threads for. */
  #isLarge = false;
  /** The size of the last split that was offered. */
  #splitBytes = MIN_SPLIT_BYTES;
  /** Encoded bytes for each byte of input, as last measured. */
  #measuredExpansion: number | undefined;
  #inputKind: Split['plan']['kind'] = 'file';

  constructor(consumer: SplitConsumer, maxMemory: number) {
    this.#consumer = consumer;
    this.#maxThreads = Math.max(1, Math.floor(maxMemory / BUDGET_PER_THREAD));
  }

  get lookahead(): number {
    return this.#reserve().asRead;
  }

  get #expansion(): number {
    return this.#measuredExpansion ?? USUAL_EXPANSION[this.#inputKind];
  }

  get #heldBytes(): number {
    return this.#slotBytes + this.#ownRows.bytes.length;
  }

  /** Divides the memory that the job can spare. A split is held three times: as read, and in a slot's input and output. */
  #reserve(): { asRead: number; inSlots: number } {
    const ahead = Math.min(pool.size, this.#maxThreads) * SPLITS_AHEAD_PER_THREAD * this.#splitBytes;
    const copies = 2 + this.#expansion;
    const bytes = this.#consumer.reserve(ahead * copies);
    return { asRead: bytes / copies, inSlots: bytes - bytes / copies };
  }

  expect(bytes: number): void {
    this.#isLarge = bytes >= MIN_INPUT_BYTES;
    if (this.#isLarge) pool.grow(this.#maxThreads);
  }

  offer(split: Split): Offer<RoutedSplit> | undefined {
    this.#inputKind = split.plan.kind;
    const job = this.#consumer.jobFor(split.schema);
    return job && (this.#offerToPool(job, split) ?? this.#offerToKernel(job, split));
  }

  /** A split that no other thread can take is still read faster by this thread's kernel than as batches. */
  #offerToKernel(job: SplitJob, { plan, chunks, schema }: Split): Offer<RoutedSplit> {
    return {
      cancel: ignore,
      claim: async () => {
        const split =
          this.#consumer.jobFor(schema) === job && (await packSplit(job, plan, chunks, this.#ownRows));
        return split ? this.#route(job, split) : undefined;
      },
    };
  }

  #offerToPool(job: SplitJob, { plan, chunks, schema }: Split): Offer<RoutedSplit> | undefined {
    if (this.#isLarge) pool.grow(this.#maxThreads);
    if (!pool.hasCapacity) return undefined;

    const size = chunks.reduce((sum, { length }) => sum + length, 0);
    this.#splitBytes = Math.max(size, MIN_SPLIT_BYTES);
    const slot = this.#slotFor(size, plan);
    if (!slot) return undefined;

    const input = ByteBuffer.over(slot.input);
    input.length = 0;
    for (const chunk of chunks) input.append(chunk);
    const reply = pool.run('encodeSplit', { job, plan, size, ...slot }, size);

    return {
      cancel: () => void reply.then(() => this.#spare.push(slot)),
      claim: async () => {
        const split = await reply;
        this.#freeClaimed();
        this.#claimed = slot;
        if (!split || this.#consumer.jobFor(schema) !== job) return undefined;
        this.#measuredExpansion = split.bytes.length / size;
        return this.#route(job, split);
      },
    };
  }

  /** A source offers or claims a split only when asked for more rows, so those of the last split are no longer in use. */
  #freeClaimed(): void {
    if (this.#claimed) this.#spare.push(this.#claimed);
    this.#claimed = undefined;
  }

  /** Returns nothing if the job cannot spare the memory. */
  #slotFor(size: number, plan: Split['plan']): Slot | undefined {
    this.#freeClaimed();
    const { input, output } = this.#spare.at(-1) ?? NO_SLOT;
    // Text that has to be unescaped is copied to the room after the input.
    const inputBytes = capacityFor(input, plan.kind === 'records' ? size * 1.25 : size);
    const outputBytes = capacityFor(output, Math.min(size * this.#expansion, MAX_ENCODED_BYTES));
    const growth = inputBytes - input.length + outputBytes - output.length;
    if (growth > 0 && this.#heldBytes + growth > this.#reserve().inSlots) return undefined;

    this.#spare.pop();
    this.#slotBytes += growth;
    return { input: withCapacity(input, inputBytes), output: withCapacity(output, outputBytes) };
  }

  #route({ routing }: SplitJob, split: EncodedSplit): RoutedSplit | undefined {
    const { lines, bytes, ends, keys, keyCount, keyColumns } = split;
    const outputByKey = this.#consumer.route({
      schema: routing,
      columns: keyColumns.map(fromCopy),
      length: keyCount,
      positionOf: (row) => ({ unit: 'row', number: row + 1 }),
    });
    if (!outputByKey) return undefined;

    // Each row's key is overwritten with its output, which saves an array.
    const outputs = keys;
    for (let row = 0; row < keys.length; row++) outputs[row] = outputByKey[keys[row]];
    return { lines, bytes, ends, outputs };
  }
}

/** A new buffer is made somewhat larger than it must be, so that it serves the next splits too. */
function capacityFor(buffer: Uint8Array, size: number): number {
  return buffer.length >= size ? buffer.length : Math.ceil(size * 1.25);
}

function withCapacity(buffer: Uint8Array, capacity: number): Uint8Array {
  return buffer.length === capacity ? buffer : sharedBytes(capacity);
}

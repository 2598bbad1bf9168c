import { ByteBuffer } from '../core/byte-buffer.ts';
import { SpillFile } from './spill.ts';

const LENGTH_BYTES = 4;
/** Before each spilled segment: where the queue's previous one starts, its own rows, its own bytes. */
const HEADER_BYTES = 16;
/** For each incoming row: its queue, its start and its end. */
const ENTRY_BYTES = 12;
const NOWHERE = -1;

/** Neighbouring rows of one queue: a length for each, then their bytes. */
interface Segment {
  readonly isSpilled: boolean;
  lengthsAt: number;
  bytesAt: number;
  rows: number;
  bytes: number;
}

/** The encoded rows that wait for one output, oldest first. Only `PartitionBuffer` changes it. */
export class Queue {
  /** The rows and bytes that can be taken now. */
  rows = 0;
  bytes = 0;
  /** The rows and bytes that have come in since the last sort. */
  incomingRows = 0;
  incomingBytes = 0;
  /** Spilled segments whose headers have been read, newest first. */
  located: Segment[] = [];
  /** The newest of the other spilled segments. They form a chain on disk, so memory does not grow with them. */
  lastSpilled = NOWHERE;
  inMemory: Segment | undefined;
}

/** Whole encoded rows. */
export interface Block {
  readonly bytes: Uint8Array;
  readonly rows: number;
}

/**
 * Sorts encoded rows into queues, in two buffers whatever the number of queues.
 *
 * Rows arrive in `incoming` in any order. `sort` moves them to the second buffer, queue by queue, where they can
 * be taken while `incoming` fills again. Before the next `sort`, `spill` must move what is left there to disk,
 * unless all of it belongs to the first queue.
 */
export class PartitionBuffer {
  readonly incoming = new ByteBuffer();
  readonly #entries = new ByteBuffer();
  readonly #sorted = new ByteBuffer();
  readonly #disk = new SpillFile();
  readonly #queues: Queue[] = [];

  /** The memory that incoming rows take. */
  get size(): number {
    return this.incoming.length + this.#entries.length;
  }

  /** Queues are numbered from 0 in the order that they are added. */
  addQueue(): Queue {
    const queue = new Queue();
    this.#queues.push(queue);
    return queue;
  }

  /** Assigns the row at these offsets of `incoming` to a queue. */
  assign(queueId: number, start: number, end: number): void {
    const queue = this.#queues[queueId];
    queue.incomingRows++;
    queue.incomingBytes += end - start;

    const entries = this.#entries;
    entries.reserve(ENTRY_BYTES);
    entries.view.setInt32(entries.length, queueId, true);
    entries.view.setInt32(entries.length + 4, start, true);
    entries.view.setInt32(entries.length + 8, end, true);
    entries.length += ENTRY_BYTES;
  }

  sort(): void {
    const { nextLength, nextByte } = this.#layOutSegments();
    const { view, length } = this.#entries;
    const sorted = this.#sorted;
    for (let at = 0; at < length; ) {
      const id = view.getInt32(at, true);
      const start = view.getInt32(at + 4, true);
      // Adjacent rows of one queue are copied together.
      let end = start;
      do {
        const rowEnd = view.getInt32(at + 8, true);
        sorted.view.setInt32(nextLength[id], rowEnd - end, true);
        nextLength[id] += LENGTH_BYTES;
        end = rowEnd;
        at += ENTRY_BYTES;
      } while (at < length && view.getInt32(at, true) === id && view.getInt32(at + 4, true) === end);
      sorted.writeSlice(nextByte[id], this.incoming, start, end);
      nextByte[id] += end - start;
    }
    this.incoming.length = 0;
    this.#entries.length = 0;
  }

  #layOutSegments(): { nextLength: Int32Array; nextByte: Int32Array } {
    const nextLength = new Int32Array(this.#queues.length);
    const nextByte = new Int32Array(this.#queues.length);
    const kept = this.#queues.at(0)?.inMemory;
    let size = 0;
    this.#queues.forEach((queue, id) => {
      const { incomingRows: rows, incomingBytes: bytes } = queue;
      const { rows: keptRows = 0, bytes: keptBytes = 0 } = queue.inMemory ?? {};
      if (keptRows + rows === 0) return;
      queue.inMemory = segmentAt(size, keptRows + rows, keptBytes + bytes, false);
      nextLength[id] = queue.inMemory.lengthsAt + keptRows * LENGTH_BYTES;
      nextByte[id] = queue.inMemory.bytesAt + keptBytes;
      size = nextByte[id] + bytes;

      queue.rows += rows;
      queue.bytes += bytes;
      queue.incomingRows = 0;
      queue.incomingBytes = 0;
    });

    // If the buffer grows, the rows that were kept are still in its old memory.
    const before = this.#sorted.bytes;
    this.#sorted.reserve(size);
    if (kept) copySegment(before, kept, this.#sorted.bytes, this.#queues[0].inMemory as Segment);
    return { nextLength, nextByte };
  }

  /** Moves a queue's oldest rows to `block`, as many as fit both limits, and with `atLeastOne` a first row that does not. */
  take(queue: Queue, limit: { rows: number; bytes: number; atLeastOne: boolean }, block: ByteBuffer): Block {
    let rows = 0;
    while (queue.rows > 0) {
      const segment = this.#oldest(queue);
      const taken = this.#rowsThatFit(
        segment,
        limit.rows - rows,
        limit.bytes - block.length,
        limit.atLeastOne && rows === 0,
      );
      block.reserve(taken.bytes);
      this.#read(segment, segment.bytesAt, taken.bytes, block);
      rows += taken.rows;
      consume(queue, segment, taken.rows, taken.bytes);
      if (segment.rows > 0) break;
    }
    return { bytes: block.contents(), rows };
  }

  #oldest(queue: Queue): Segment {
    if (queue.located.length === 0) this.#locateSpilled(queue);
    return queue.located.at(-1) ?? (queue.inMemory as Segment);
  }

  #locateSpilled(queue: Queue): void {
    const header = Buffer.allocUnsafe(HEADER_BYTES);
    while (queue.lastSpilled !== NOWHERE) {
      this.#disk.read(queue.lastSpilled, HEADER_BYTES, header);
      const rows = header.readInt32LE(8);
      const bytes = header.readInt32LE(12);
      queue.located.push(segmentAt(queue.lastSpilled, rows, bytes, true));
      queue.lastSpilled = header.readDoubleLE(0);
    }
  }

  #rowsThatFit(
    segment: Segment,
    maxRows: number,
    maxBytes: number,
    atLeastOne: boolean,
  ): { rows: number; bytes: number } {
    if (segment.rows <= maxRows && segment.bytes <= maxBytes)
      return { rows: segment.rows, bytes: segment.bytes };

    // No row is empty, so no more rows than bytes can fit.
    const candidates = Math.min(segment.rows, maxRows, Math.max(maxBytes, 1));
    const lengths = new ByteBuffer(candidates * LENGTH_BYTES);
    this.#read(segment, segment.lengthsAt, candidates * LENGTH_BYTES, lengths);

    let rows = 0;
    let bytes = 0;
    for (; rows < candidates; rows++) {
      const length = lengths.view.getInt32(rows * LENGTH_BYTES, true);
      if (bytes + length > maxBytes && !(atLeastOne && rows === 0)) break;
      bytes += length;
    }
    return { rows, bytes };
  }

  #read({ isSpilled }: Segment, position: number, length: number, into: ByteBuffer): void {
    if (isSpilled) this.#disk.read(position, length, into.bytes, into.length);
    else into.writeSlice(into.length, this.#sorted, position, position + length);
    into.length += length;
  }

  /** Moves the sorted rows that were not taken to disk. */
  async spill(): Promise<void> {
    if (this.#queues.every((queue) => queue.rows === (queue.inMemory?.rows ?? 0))) await this.#disk.clear();

    const { bytes: buffer } = this.#sorted;
    let size = 0;
    for (const queue of this.#queues) {
      if (!queue.inMemory) continue;
      const { lengthsAt, bytesAt, rows, bytes } = queue.inMemory;
      buffer.writeDoubleLE(queue.lastSpilled, size);
      buffer.writeInt32LE(rows, size + 8);
      buffer.writeInt32LE(bytes, size + 12);
      queue.lastSpilled = this.#disk.size + size;
      queue.inMemory = undefined;

      size = moveDown(buffer, lengthsAt, rows * LENGTH_BYTES, size + HEADER_BYTES);
      size = moveDown(buffer, bytesAt, bytes, size);
    }
    if (size > 0) await this.#disk.append(buffer.subarray(0, size));
  }

  close(): Promise<void> {
    return this.#disk.clear();
  }
}

function segmentAt(headerAt: number, rows: number, bytes: number, isSpilled: boolean): Segment {
  const lengthsAt = headerAt + HEADER_BYTES;
  return { isSpilled, lengthsAt, bytesAt: lengthsAt + rows * LENGTH_BYTES, rows, bytes };
}

/** Copies one segment's rows to the start of another. The two may overlap. */
function copySegment(source: Buffer, from: Segment, target: Buffer, to: Segment): void {
  source.copy(target, to.lengthsAt, from.lengthsAt, from.lengthsAt + from.rows * LENGTH_BYTES);
  source.copy(target, to.bytesAt, from.bytesAt, from.bytesAt + from.bytes);
}

function consume(queue: Queue, segment: Segment, rows: number, bytes: number): void {
  segment.lengthsAt += rows * LENGTH_BYTES;
  segment.bytesAt += bytes;
  segment.rows -= rows;
  segment.bytes -= bytes;
  queue.rows -= rows;
  queue.bytes -= bytes;
  if (segment.rows > 0) return;
  if (segment.isSpilled) queue.located.pop();
  else queue.inMemory = undefined;
}

/** Moves bytes towards the start of the buffer, over those of rows that were taken, and returns where they now end. */
function moveDown(buffer: Buffer, start: number, length: number, to: number): number {
  if (start !== to) buffer.copyWithin(to, start, start + length);
  return to + length;
}

// An external merge sort. A record is two 32-bit words, its size and the end of its key, then the key, then a value.

import { ByteBuffer } from '../core/byte-buffer.ts';
import { SpillLists } from './spill.ts';

const HEADER_BYTES = 8;

/** A spilled run is written and read in chunks of about this size. */
const CHUNK_BYTES = 64 * 1024;

/** The memory for a record's entry in the index by which a run is sorted. */
const INDEX_BYTES = 16;

/** Where a record lies. Both the object and the memory may be reused as soon as the next record is requested. */
export interface SortedRecord {
  readonly buffer: ByteBuffer;
  keyStart: number;
  keyEnd: number;
  end: number;
}

/** Sorts records by the bytes of their keys. Those with equal keys keep the order in which they came. */
export class ExternalSort {
  readonly #signal: AbortSignal | undefined;
  #run = new ByteBuffer();
  #starts: number[] = [];
  /** The sorted runs on disk, one to a list, numbered from 0. */
  #spilled = newRuns();
  #runCount = 0;
  #largestRecord = 0;

  constructor(signal: AbortSignal | undefined) {
    this.#signal = signal;
  }

  /** The memory that it needs for the records that have not been spilled. A buffer that doubles may be half empty. */
  get size(): number {
    return 2 * this.#run.length + INDEX_BYTES * this.#starts.length;
  }

  /** The value is a range of `values`. */
  add(key: ByteBuffer, values: ByteBuffer, start: number, end: number): void {
    const run = this.#run;
    const at = run.skip(HEADER_BYTES);
    run.appendSlice(key, 0, key.length);
    run.appendSlice(values, start, end);
    run.view.setInt32(at, run.length - at, true);
    run.view.setInt32(at + 4, HEADER_BYTES + key.length, true);
    this.#starts.push(at);
    this.#largestRecord = Math.max(this.#largestRecord, run.length - at);
  }

  /** Sorts the records that are in memory, and moves them to disk as one run. */
  async spill(): Promise<void> {
    await this.#writeRun(this.#spilled, this.#runCount++, this.#takeRun());
  }

  /** Every record, in order. It merges as many runs at once as `maxBytes` has room for, and at least two. */
  async sorted(maxBytes: number): Promise<Iterable<SortedRecord>> {
    if (this.#runCount === 0) return this.#takeRun();
    await this.spill();
    this.#run = new ByteBuffer();

    const width = Math.max(2, Math.floor(maxBytes / (2 * (CHUNK_BYTES + this.#largestRecord))));
    while (this.#runCount > width) await this.#mergeRuns(width);
    return mergedRuns(this.#spilled, 0, this.#runCount);
  }

  /** Discards every record, after which it can be used again. */
  clear(): Promise<void> {
    this.#run.length = 0;
    this.#starts = [];
    this.#runCount = 0;
    return this.#spilled.clear();
  }

  *#takeRun(): Iterable<SortedRecord> {
    const run = this.#run;
    const keyEndOf = (at: number): number => at + run.view.getInt32(at + 4, true);
    const starts = this.#starts.sort((a, b) =>
      run.compareSlice(a + HEADER_BYTES, keyEndOf(a), run, b + HEADER_BYTES, keyEndOf(b)),
    );

    const record = { buffer: run, keyStart: 0, keyEnd: 0, end: 0 };
    for (const at of starts) yield moveTo(record, at);
    run.length = 0;
    this.#starts = [];
  }

  /** Merges every `width` neighbouring runs into one. */
  async #mergeRuns(width: number): Promise<void> {
    const [runs, count] = [this.#spilled, this.#runCount];
    this.#spilled = newRuns();
    this.#runCount = 0;
    try {
      for (let first = 0; first < count; first += width) {
        const records = mergedRuns(runs, first, Math.min(first + width, count));
        await this.#writeRun(this.#spilled, this.#runCount++, records);
      }
    } finally {
      await runs.clear();
    }
  }

  async #writeRun(runs: SpillLists, run: number, records: Iterable<SortedRecord>): Promise<void> {
    for (const { buffer, keyStart, end } of records) {
      const start = keyStart - HEADER_BYTES;
      const chunk = runs.extend(run, end - start);
      chunk.appendSlice(buffer, start, end);
      if (chunk.length < CHUNK_BYTES) continue;
      this.#signal?.throwIfAborted();
      await runs.spillIfFull();
    }
    await runs.spillIfFull();
  }
}

function newRuns(): SpillLists {
  return new SpillLists({ maxMemory: 2 * CHUNK_BYTES });
}

function moveTo(record: SortedRecord, at: number): SortedRecord {
  const { view } = record.buffer;
  record.keyStart = at + HEADER_BYTES;
  record.keyEnd = at + view.getInt32(at + 4, true);
  record.end = at + view.getInt32(at, true);
  return record;
}

function* recordsOf(runs: SpillLists, run: number): Generator<SortedRecord> {
  for (const buffer of runs.read(run)) {
    const record = { buffer, keyStart: 0, keyEnd: 0, end: 0 };
    while (record.end < buffer.length) yield moveTo(record, record.end);
  }
}

/** The records of the runs from `first` up to but not including `end`, as a tree of two-way merges. */
function mergedRuns(runs: SpillLists, first: number, end: number): Generator<SortedRecord> {
  if (end - first === 1) return recordsOf(runs, first);
  const middle = (first + end) >> 1;
  return merged(mergedRuns(runs, first, middle), mergedRuns(runs, middle, end));
}

function* merged(earlier: Generator<SortedRecord>, later: Generator<SortedRecord>): Generator<SortedRecord> {
  let a: SortedRecord | undefined = earlier.next().value;
  let b: SortedRecord | undefined = later.next().value;
  for (;;) {
    if (a && (!b || a.buffer.compareSlice(a.keyStart, a.keyEnd, b.buffer, b.keyStart, b.keyEnd) <= 0)) {
      yield a;
      a = earlier.next().value;
    } else if (b) {
      yield b;
      b = later.next().value;
    } else {
      return;
    }
  }
}

import type { Batch } from '../batch/batch.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import { hasCode } from '../core/error.ts';
import type { WriteRequest } from '../operations/request.ts';
import { SpillLists } from '../writer/spill.ts';

export interface LoggedOffset {
  /** The row's place in the source. */
  readonly number: number;
  readonly stream: string;
  readonly offset: bigint;
  /** How many earlier rows have the same offset. */
  readonly index: number;
}

/** A row's number, its stream's number, its offset and its index. */
const ENTRY_BYTES = 20;

/** The entries are stored in pages, each for this many row numbers, so that a look-up reads only one page. */
const PAGE_ROWS = 2048;

/** A job that reads its rows only once rejects each within its batch, or the sample for its types. Both are smaller than this. */
const RECENT_PAGES = 32;

/** The stream and offset of each new row of a write, for the ids of its dead letters and for a replay of its rows. */
export class OffsetLog {
  readonly #entries: SpillLists;
  /** An upsert may reject any row at its end, and so may the replay of an endless job. Other jobs need no temp file. */
  readonly #keepsAll: boolean;
  readonly #pages: number[] = [];
  readonly #streams: string[] = [];
  readonly #streamNumbers = new Map<string, number>();
  readonly #chunk = new ByteBuffer();

  constructor({ limits, upsert, job }: WriteRequest) {
    this.#entries = new SpillLists({ ...limits, maxMemory: Math.floor(limits.maxMemory / 16) });
    this.#keepsAll = Boolean(upsert || job.isEndless);
  }

  /** The numbers must rise. */
  add(number: number, stream: string, offset: bigint, index: number): void {
    const page = Math.floor(number / PAGE_ROWS);
    if (page !== this.#pages.at(-1)) this.#beginPage(page);
    const streamNumber = this.#streamNumbers.get(stream) ?? this.#addStream(stream);

    const list = this.#entries.extend(page, ENTRY_BYTES);
    const at = list.skip(ENTRY_BYTES);
    list.view.setUint32(at, number, true);
    list.view.setUint32(at + 4, streamNumber, true);
    list.view.setBigInt64(at + 8, offset, true);
    list.view.setUint32(at + 16, index, true);
  }

  find(number: number): LoggedOffset | undefined {
    for (const { view, length } of this.#entries.read(Math.floor(number / PAGE_ROWS), this.#chunk)) {
      for (let at = 0; at < length; at += ENTRY_BYTES)
        if (view.getUint32(at, true) === number) return this.#entryAt(view, at);
    }
    return undefined;
  }

  *read(): Generator<LoggedOffset> {
    for (const page of this.#pages) {
      for (const { view, length } of this.#entries.read(page))
        for (let at = 0; at < length; at += ENTRY_BYTES) yield this.#entryAt(view, at);
    }
  }

  /** The same batches, between which the log keeps to its memory limit. */
  async *spillingBetween(batches: AsyncIterable<Batch>): AsyncIterable<Batch> {
    for await (const batch of batches) {
      try {
        if (this.#keepsAll) await this.#entries.spillIfFull();
      } catch (error) {
        // The job's rows need the temp folder too, and the code that spills them deals with a full one.
        if (!hasCode(error, 'STORAGE')) throw error;
      }
      yield batch;
    }
  }

  clear(): Promise<void> {
    this.#pages.length = 0;
    return this.#entries.clear();
  }

  #beginPage(page: number): void {
    this.#pages.push(page);
    if (!this.#keepsAll && this.#pages.length > RECENT_PAGES)
      this.#entries.delete(this.#pages.shift() as number);
  }

  #addStream(stream: string): number {
    this.#streamNumbers.set(stream, this.#streams.length);
    return this.#streams.push(stream) - 1;
  }

  #entryAt(view: DataView, at: number): LoggedOffset {
    return {
      number: view.getUint32(at, true),
      stream: this.#streams[view.getUint32(at + 4, true)],
      offset: view.getBigInt64(at + 8, true),
      index: view.getUint32(at + 16, true),
    };
  }
}

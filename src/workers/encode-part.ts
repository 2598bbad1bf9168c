// A worker thread's task for one part of a source: it reads, checks, groups and encodes the rows.

import { type Batch, columnOf } from '../batch/batch.ts';
import { applyChecks, type RowChecks } from '../batch/check-rows.ts';
import { Column } from '../batch/column.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import type { EncodedRows, Encoder, FileSpec } from '../formats/format.ts';
import type { FinishedPart, Part } from '../ingest/parts.ts';
import { MAX_ENCODED_BYTES } from '../ingest/parts.ts';
import { type KeyLayout, RowKeys } from '../partition/row-keys.ts';
import type { Schema } from '../schema/types.ts';
import { type ColumnCopy, toCopy } from './column-copy.ts';
import { giveUp, readFile, readRecords } from './read-part.ts';

/** What a job does with each row of its source. */
export interface PartJob {
  readonly spec: FileSpec;
  readonly checks: RowChecks;
  readonly layout: KeyLayout;
  /** The columns that decide a row's output. */
  readonly routing: Schema;
}

export interface PartTask {
  readonly job: PartJob;
  readonly plan: Part['plan'];
  /** Shared memory that starts with the part's `size` bytes. The task may use the rest. */
  readonly input: Uint8Array;
  readonly size: number;
  /** Shared memory for the encoded rows. If they outgrow it, they are copied back instead. */
  readonly output: Uint8Array;
}

export interface EncodedPart extends EncodedRows, FinishedPart {
  /** Each row's key, numbered from 0 in order of first appearance. Rows with one key have one output. */
  readonly keys: Int32Array;
  readonly keyCount: number;
  /** The routing columns, with a row for each key. */
  readonly keyColumns: readonly ColumnCopy[];
}

/** Returns nothing if the main thread must read the part, which then also reports what is wrong with it. */
export async function encodePart(task: PartTask, encoder: Encoder): Promise<EncodedPart | undefined> {
  const { job, plan, input, size, output } = task;
  const part = new PartEncoder(job, encoder, output);
  const bytes = ByteBuffer.over(input);
  bytes.length = size;

  try {
    if (plan.kind === 'records') return part.finish(readRecords(plan, bytes, (batch) => part.add(batch)));
    await readFile(plan, bytes.contents(), (batch) => part.add(batch));
    return part.finish(0);
  } catch {
    return undefined;
  }
}

class PartEncoder {
  readonly #job: PartJob;
  readonly #encoder: Encoder;
  readonly #rowKeys: RowKeys;
  readonly #keyColumns: readonly Column[];
  readonly #bytes: ByteBuffer;
  readonly #ends = new ByteBuffer();
  readonly #keys = new ByteBuffer();
  #keyCount = 0;

  constructor(job: PartJob, encoder: Encoder, output: Uint8Array) {
    this.#job = job;
    this.#encoder = encoder;
    this.#rowKeys = new RowKeys(job.layout);
    this.#keyColumns = job.routing.map(({ type }) => new Column(type, 0));
    this.#bytes = ByteBuffer.over(output);
    this.#bytes.length = 0;
  }

  add(batch: Batch): void {
    const { checks, spec } = this.#job;
    const { length } = batch;
    const whole = applyChecks(batch, checks, { onMismatch: giveUp, onNull: giveUp });
    this.#findKeys(whole, appendWords(this.#keys, length, Int32Array));

    const columns = whole.columns.slice(0, spec.schema.length);
    this.#encoder.encodeRows({ columns, length }, this.#bytes, appendWords(this.#ends, length, Uint32Array));
    if (this.#bytes.length > MAX_ENCODED_BYTES) giveUp();
  }

  finish(lines: number): EncodedPart {
    const rows = this.#keys.length / 4;
    return {
      lines,
      bytes: this.#bytes.contents(),
      ends: new Uint32Array(this.#ends.bytes.buffer, 0, rows),
      keys: new Int32Array(this.#keys.bytes.buffer, 0, rows),
      keyCount: this.#keyCount,
      keyColumns: this.#keyColumns.map(toCopy),
    };
  }

  #findKeys(batch: Batch, keys: Int32Array): void {
    const rowKeys = this.#rowKeys;
    const sources = this.#job.routing.map(({ name }) => columnOf(batch, name));
    rowKeys.start(batch);
    for (let row = 0; row < batch.length; row++) {
      keys[row] = rowKeys.keyOf(row);
      if (keys[row] === this.#keyCount) this.#addKey(sources, row);
    }
  }

  #addKey(sources: readonly Column[], row: number): void {
    const key = this.#keyCount++;
    this.#keyColumns.forEach((column, index) => {
      column.reserve(key + 1);
      column.set(key, sources[index].get(row));
    });
  }
}

/** Adds room for `count` 32-bit words, and returns a view of it. */
function appendWords<Words>(
  buffer: ByteBuffer,
  count: number,
  View: new (buffer: ArrayBufferLike, offset: number, length: number) => Words,
): Words {
  const start = buffer.length;
  buffer.reserve(4 * count);
  buffer.length += 4 * count;
  return new View(buffer.bytes.buffer, start, count);
}

import { BATCH_BYTES, type Batch, columnOf } from '../batch/batch.ts';
import { Column } from '../batch/column.ts';
import { appendSortKey, appendWord } from '../batch/ordered-bytes.ts';
import { ignore } from '../core/async.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import type { EncodedRows } from '../formats/format.ts';
import { findColumn } from '../schema/column-names.ts';
import { MAX_RECORD_BYTES } from '../schema/limits.ts';
import { fromText } from '../schema/text.ts';
import { isText } from '../schema/types.ts';
import type { FileLayout, TableMetadata } from '../table/metadata/metadata.ts';
import type { Staging } from '../table/transaction.ts';
import { NO_OUTPUT } from './encoding-queue.ts';
import { ExternalSort, type SortedRecord } from './external-sort.ts';
import { type FileEncoding, FileSet, type WriteLimits } from './file-set.ts';

/** Offsets in a run must fit 31 bits. */
const MAX_SORT_BYTES = 1024 ** 3;

export function fileSetFor(
  { sortBy }: FileLayout,
  ...settings: [staging: Staging, limits: WriteLimits, signal: AbortSignal | undefined]
): FileSet {
  return sortBy ? new SortedFileSet(...settings) : new FileSet(...settings);
}

/**
 * The files of a table that has `sortBy`. Rows are encoded as they come, and wait in an external sort, by their output
 * and then by those columns. A `flush` passes them on in that order, so each output's files are sorted from first to last.
 */
export class SortedFileSet extends FileSet {
  readonly #sort: ExternalSort;
  readonly #key = new ByteBuffer();
  readonly #encoded = new ByteBuffer();
  /** The latest batch's encoding. It is absent while the sort is empty. */
  #encoding: FileEncoding | undefined;
  /** The most that the sort has asked for, and what the budget has granted. */
  #wantedBytes = 0;
  #sortBytes = 0;

  constructor(staging: Staging, limits: WriteLimits, signal: AbortSignal | undefined) {
    super(staging, limits, signal);
    this.#sort = new ExternalSort(signal);
  }

  override async add(
    encoding: FileEncoding,
    batch: Batch,
    outputs: Int32Array,
    tooLarge: (row: number) => void,
  ): Promise<void> {
    const [key, encoded] = [this.#key, this.#encoded];
    const columns = sortColumns(encoding.metadata, batch);
    const ends = new Uint32Array(batch.length);
    this.#encoding = encoding;
    encoded.length = 0;
    encoding.encoder.encodeRows(batch, encoded, ends);

    for (let row = 0, start = 0; row < batch.length; start = ends[row++]) {
      if (outputs[row] === NO_OUTPUT) continue;
      if (ends[row] - start > MAX_RECORD_BYTES) {
        tooLarge(row);
        continue;
      }
      key.length = 0;
      appendWord(key, outputs[row]);
      appendSortKey(key, columns, row);
      this.#sort.add(key, encoded, start, ends[row]);
    }
    await this.#spillIfFull();
  }

  override async flush(onOutput?: () => void): Promise<void> {
    await this.#passOnRows();
    await super.flush(onOutput);
  }

  /** The sort keeps its part of the budget until it is empty. */
  override async close(onOutput?: () => void): Promise<void> {
    await this.#passOnRows();
    await super.close(onOutput);
  }

  override async abort(): Promise<void> {
    await super.abort();
    await this.#sort.clear().catch(ignore);
  }

  async #spillIfFull(): Promise<void> {
    const { size } = this.#sort;
    this.#wantedBytes = Math.min(Math.max(this.#wantedBytes, size), MAX_SORT_BYTES);
    this.#sortBytes = this.reserveLookahead(this.#wantedBytes);
    if (size <= this.#sortBytes) return;
    this.hasOverflowed = true;
    await this.#sort.spill();
  }

  async #passOnRows(): Promise<void> {
    const encoding = this.#encoding;
    if (!encoding) return;
    this.#encoding = undefined;

    // Outputs that have had all of their rows are written early, so that the rows need not be spilled a second time.
    const complete: number[] = [];
    let current: number | undefined;
    for (const { output, ...rows } of inBatches(await this.#sort.sorted(this.#sortBytes))) {
      if (current !== undefined && output !== current) {
        complete.push(current);
        if (await this.finishIfLarge(complete)) complete.length = 0;
      }
      current = output;
      await this.addEncoded(encoding, rows, new Int32Array(rows.ends.length).fill(output));
    }
    await this.#sort.clear();
  }
}

/** A rewrite copies CSV fields as text, which must be parsed to sort as their values do. */
function sortColumns({ columns, sortBy = [] }: TableMetadata, batch: Batch): Column[] {
  return sortBy.map((name) => {
    const { type } = findColumn(columns, name, 'sortBy');
    const column = columnOf(batch, name);
    if (isText(type) || !isText(column.type)) return column;

    const parsed = new Column(type, batch.length);
    for (let row = 0; row < batch.length; row++) {
      const text = column.get(row) as string | null;
      parsed.set(row, text === null ? null : (fromText(type, text) ?? null));
    }
    return parsed;
  });
}

/** Groups the records' encoded rows into batches, each of which has one output. Each batch overwrites the last. */
function* inBatches(records: Iterable<SortedRecord>): Iterable<EncodedRows & { output: number }> {
  const rows = new ByteBuffer();
  let ends: number[] = [];
  let output = NO_OUTPUT;

  for (const { buffer, keyStart, keyEnd, end } of records) {
    const next = buffer.view.getInt32(keyStart);
    if (ends.length > 0 && (next !== output || rows.length >= BATCH_BYTES)) {
      yield { bytes: rows.contents(), ends: Uint32Array.from(ends), output };
      rows.length = 0;
      ends = [];
    }
    output = next;
    rows.appendSlice(buffer, keyEnd, end);
    ends.push(rows.length);
  }
  if (ends.length > 0) yield { bytes: rows.contents(), ends: Uint32Array.from(ends), output };
}

import type { Batch } from '../batch/batch.ts';
import { BATCH_BYTES } from '../batch/batch.ts';
import type { Problem } from '../batch/source.ts';
import { ignore } from '../core/async.ts';
import type { EncodedRows, Encoder } from '../formats/format.ts';
import { MAX_RECORD_BYTES } from '../schema/limits.ts';
import type { PartitionBuffer } from './partition-buffer.ts';

/** In place of an output's number, for a row that goes to none. */
export const NO_OUTPUT = -1;

/** In place of an output's number, for a row that deletes its key. It need not be a whole row. */
export const DELETION = -2;

export const TOO_LARGE: Problem = {
  code: 'LIMIT_EXCEEDED',
  reason: `the row takes more than ${MAX_RECORD_BYTES / 2 ** 20} MiB. Split it, or keep large values in files of their own.`,
};

/** How far the source may run ahead of another thread's encoding. */
const MAX_BATCHES_IN_FLIGHT = 4;

/** Encodes batches into a partition buffer, in their order, whichever thread does the work. */
export class EncodingQueue {
  readonly #buffer: PartitionBuffer;
  readonly #inFlight: { rows: Promise<EncodedRows>; outputs: Int32Array }[] = [];

  constructor(buffer: PartitionBuffer) {
    this.#buffer = buffer;
  }

  /** `outputs` names each row's queue, and must not change afterwards. A row past the size limit goes to `tooLarge` instead. */
  async add(
    encoder: Encoder,
    batch: Batch,
    outputs: Int32Array,
    tooLarge: (row: number) => void,
  ): Promise<void> {
    const rows = encoder.encodeOnWorker?.(batch);
    if (rows) {
      rows.catch(ignore);
      this.#inFlight.push({ rows, outputs });
      return this.receive(MAX_BATCHES_IN_FLIGHT);
    }

    await this.receive();
    const { incoming } = this.#buffer;
    const ends = new Uint32Array(batch.length);
    const start = incoming.length;
    encoder.encodeRows(batch, incoming, ends);

    for (let row = 0, from = start; row < ends.length; from = ends[row++]) {
      if (outputs[row] === NO_OUTPUT) continue;
      if (ends[row] - from > MAX_RECORD_BYTES) tooLarge(row);
      else this.#buffer.assign(outputs[row], from, ends[row]);
    }
  }

  async addEncoded(rows: EncodedRows, outputs: Int32Array): Promise<void> {
    await this.receive();
    this.#append(rows, outputs);
  }

  /** Awaits worker results until at most `maxInFlight` remain. */
  async receive(maxInFlight = 0): Promise<void> {
    for (const { rows, outputs } of this.#inFlight.splice(0, this.#inFlight.length - maxInFlight)) {
      this.#append(await rows, outputs);
    }
  }

  #append({ bytes, ends }: EncodedRows, outputs: Int32Array): void {
    const { incoming } = this.#buffer;
    const start = incoming.length;
    incoming.append(bytes);

    for (let row = 0, from = 0; row < ends.length; from = ends[row++]) {
      if (outputs[row] !== NO_OUTPUT) this.#buffer.assign(outputs[row], start + from, start + ends[row]);
    }
  }
}

/** Divides rows into slices of about a batch's size, so that a buffer can be emptied before it outgrows its budget. */
export function* slicesOf(
  { bytes, ends }: EncodedRows,
  outputs: Int32Array,
): Generator<EncodedRows & { readonly outputs: Int32Array }> {
  for (let first = 0, end = 0; first < ends.length; first = end) {
    const start = first === 0 ? 0 : ends[first - 1];
    end++;
    while (end < ends.length && ends[end] - start <= BATCH_BYTES) end++;

    const sliceEnds = ends.slice(first, end);
    for (let row = 0; row < sliceEnds.length; row++) sliceEnds[row] -= start;
    yield {
      bytes: bytes.subarray(start, ends[end - 1]),
      ends: sliceEnds,
      outputs: outputs.subarray(first, end),
    };
  }
}

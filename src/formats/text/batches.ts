import { BATCH_BYTES, type Batch } from '../../batch/batch.ts';
import { type Problem, rejectRow } from '../../batch/source.ts';
import type { DecodeRequest } from '../format.ts';
import { Input, type InputOptions, type Readings } from './input.ts';
import type { Records } from './records.ts';
import { type Reading, RowReader } from './row-reader.ts';
import type { Spelling } from './spelling.ts';

type Open = (input: Input) => Promise<Records>;

/** A file's rows. Their text points into the input's window, so a batch ends before each refill. */
export async function* readBatches(
  file: Readings,
  options: InputOptions,
  open: Open,
  reading: Reading,
): AsyncGenerator<Batch> {
  const input = new Input(file, options);
  try {
    const batcher = new Batcher(await open(input), reading);
    do {
      for (let batch = batcher.next(); batch; batch = batcher.next()) yield batch;
    } while (await input.refill());
  } finally {
    await input.close();
  }
}

/** The wanted columns of a dataset's file, whose types are settled. */
export function decodeFile(
  file: Readings,
  { columns, csv, mayDrop, reject, signal }: DecodeRequest,
  spelling: Spelling,
  open: Open,
): AsyncGenerator<Batch> {
  const plans = columns.map((field) => ({ field, spelling, basis: 'known' }) as const);
  const skips = (name: string): boolean => mayDrop?.some((field) => field.name === name) ?? true;
  const reading = { plans, schema: columns, request: { reject, closed: true }, skips };
  return readBatches(file, { ...csv, signal }, open, reading);
}

class Batcher {
  readonly #records: Records;
  readonly #reading: Reading;
  #rows: RowReader;
  /** The current record changed the plans, and has still to be read by the new ones. */
  #hasRecord = false;

  constructor(records: Records, reading: Reading) {
    this.#records = records;
    this.#reading = reading;
    this.#rows = new RowReader(records, reading);
  }

  /** The window's next batch. Rejected rows count towards it, as the consumer stores them between batches. */
  next(): Batch | undefined {
    const { input } = this.#records;
    const rows = this.#rows;
    if (!this.#hasRecord) input.freeScratch();

    let count = 0;
    while (count < rows.capacity && (this.#hasRecord || this.#records.next())) {
      count++;
      this.#readRecord();
      if (this.#hasRecord || input.heap.length - input.limit > BATCH_BYTES) break;
    }
    return count === 0 ? undefined : rows.takeBatch();
  }

  #readRecord(): void {
    const { problem } = this.#records;
    this.#hasRecord = false;
    const obstacle =
      problem === undefined ? this.#rows.read() : { code: 'INVALID_DATA' as const, reason: problem };
    if (obstacle === undefined) return;

    if ('field' in obstacle) {
      this.#rows = this.#rows.revised(obstacle);
      this.#hasRecord = true;
    } else {
      this.#reject(obstacle);
    }
  }

  #reject(problem: Problem): void {
    const records = this.#records;
    const position = { unit: 'line', number: records.line, url: records.input.url } as const;
    rejectRow(this.#reading.request, { ...problem, position, record: records.text() });
  }
}

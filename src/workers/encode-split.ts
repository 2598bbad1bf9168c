// A worker thread's task for one split of a source: it reads, checks, groups and encodes the rows.

import { isDeepStrictEqual } from 'node:util';
import { type Batch, constantColumns, reshape } from '../batch/batch.ts';
import { applyChecks } from '../batch/check-rows.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import type { Encoder } from '../formats/format.ts';
import { loadFormat } from '../formats/index.ts';
import { JsonRecords } from '../formats/json/records.ts';
import { Input } from '../formats/text/input.ts';
import { Batcher } from '../formats/text/row-reader.ts';
import { UserCsvRecords } from '../ingest/csv/user-records.ts';
import type { FilePlan, RecordsPlan, Split } from '../ingest/splits.ts';
import { fileOf, MAX_ENCODED_BYTES } from '../ingest/splits.ts';
import { InferredRowReader } from '../ingest/types/inferred-reader.ts';
import { packSplit } from './pack-split.ts';
import { type EncodedSplit, type SplitJob, SplitKeys } from './split-job.ts';

export interface SplitTask {
  readonly job: SplitJob;
  readonly plan: Split['plan'];
  /** Shared memory that starts with the split's `size` bytes. The task may use the rest. */
  readonly input: Uint8Array;
  readonly size: number;
  /** Shared memory for the encoded rows. If they outgrow it, they are copied back instead. */
  readonly output: Uint8Array;
}

/** Returns nothing if the main thread must read the split, which then also reports what is wrong with it. */
export async function encodeSplit(task: SplitTask, encoder: Encoder): Promise<EncodedSplit | undefined> {
  const packed = await packSplit(task.job, task.plan, chunksOf(task), ByteBuffer.over(task.output));
  return packed ?? encodeBatches(task, encoder);
}

function chunksOf({ plan, input, size }: SplitTask): Uint8Array[] {
  if (plan.kind === 'records') return [input.subarray(0, size)];
  let end = 0;
  return plan.ranges.map(({ length }) => {
    end += length;
    return input.subarray(end - length, end);
  });
}

/** Does the same without a kernel, for any split and any format. */
export async function encodeBatches(task: SplitTask, encoder: Encoder): Promise<EncodedSplit | undefined> {
  const { job, plan, input, size, output } = task;
  const splitKeys = new SplitKeys(job);
  const keys = new ByteBuffer();
  const ends = new ByteBuffer();
  const encoded = ByteBuffer.over(output);
  encoded.length = 0;

  function add(batch: Batch): void {
    const { length } = batch;
    const whole = applyChecks(batch, job.checks, { onMismatch: giveUp, onNull: giveUp });
    splitKeys.find(whole, appendWords(keys, length, Int32Array));

    const columns = whole.columns.slice(0, job.spec.schema.length);
    encoder.encodeRows({ columns, length }, encoded, appendWords(ends, length, Uint32Array));
    if (encoded.length > MAX_ENCODED_BYTES) giveUp();
  }

  const source = ByteBuffer.over(input);
  source.length = size;
  let lines = 0;
  try {
    if (plan.kind === 'records') lines = readRecords(plan, source, add);
    else await readFile(plan, chunksOf(task), add);
  } catch {
    return undefined;
  }

  const rows = keys.length / 4;
  return {
    lines,
    bytes: encoded.contents(),
    ends: new Uint32Array(ends.bytes.buffer, 0, rows),
    keys: new Int32Array(keys.bytes.buffer, 0, rows),
    ...splitKeys.distinct,
  };
}

/** Adds room for `count` 32-bit words, and returns a view of it. */
function appendWords<Words>(
  buffer: ByteBuffer,
  count: number,
  View: new (buffer: ArrayBufferLike, offset: number, length: number) => Words,
): Words {
  const start = buffer.skip(4 * count);
  return new View(buffer.bytes.buffer, start, count);
}

/** Any error makes `encodeBatches` return nothing, which leaves the split to the main thread. */
function giveUp(): never {
  throw new Error('The main thread must read this split.');
}

/** Returns the number of lines. It gives up if the records add a column or change an inferred type. */
function readRecords(
  { syntax, names, state }: RecordsPlan,
  text: ByteBuffer,
  onBatch: (batch: Batch) => void,
): number {
  const input = Input.over(text);
  const records =
    syntax === 'json' ? new JsonRecords(input, 'lines') : new UserCsvRecords(input, syntax, names);
  const reader = InferredRowReader.resume(records, state);
  const batcher = new Batcher(reader);

  for (let batch = batcher.next(); batch; batch = batcher.next()) {
    if (batcher.reader !== reader) giveUp();
    onBatch(batch);
  }

  const known = new Set(names);
  const hasNewKey = records.names.some((name) => !known.has(name));
  const hasLearned = !isDeepStrictEqual(reader.state.columns, state.columns);
  if (input.position < input.limit || hasNewKey || hasLearned) giveUp();
  return input.line - 1;
}

async function readFile(
  plan: FilePlan,
  chunks: readonly Uint8Array[],
  onBatch: (batch: Batch) => void,
): Promise<void> {
  const { format, request, partitions, values } = plan;
  const schema = [...request.columns, ...partitions];
  const constantsFor = constantColumns(partitions, values);
  for await (const batch of (await loadFormat(format)).decode(fileOf(plan, chunks), request)) {
    onBatch(reshape(batch, { schema, columns: [...batch.columns, ...constantsFor(batch.length)] }));
  }
}

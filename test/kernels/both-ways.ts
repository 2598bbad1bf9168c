import fc from 'fast-check';
import { expect } from 'vitest';
import { ByteBuffer } from '../../src/core/byte-buffer.ts';
import { parquetEncoder } from '../../src/formats/parquet/write/encoder.ts';
import { fromCopy } from '../../src/workers/column-copy.ts';
import { encodeBatches } from '../../src/workers/encode-split.ts';
import { packSplit } from '../../src/workers/pack-split.ts';
import { check } from './fuzzing.ts';

function plainly(split) {
  if (!split) return undefined;
  const { lines, bytes, ends, keys, keyCount, keyColumns } = split;
  const keyValues = keyColumns
    .map(fromCopy)
    .map((column) => Array.from({ length: keyCount }, (_, key) => column.get(key)));
  return { lines, bytes: Buffer.from(bytes).toString('hex'), ends: [...ends], keys: [...keys], keyValues };
}

/** What the kernels and JavaScript each make of a split. One that gives up has no result. */
export async function bothWays(job, plan, bytes) {
  const chunks = plan.kind === 'records' ? [bytes.subarray(0, 3), bytes.subarray(3)] : [bytes];
  const kernel = plainly(await packSplit(job, plan, chunks, new ByteBuffer()));
  const task = { job, plan, input: new Uint8Array(bytes), size: bytes.length, output: new Uint8Array(0) };
  return { kernel, javaScript: plainly(await encodeBatches(task, parquetEncoder(job.spec))) };
}

/** The kernels may give up. They must do so for some inputs and not for others, or the test would show nothing. */
export async function expectSameOrNothing(numRuns, readBothWays, ...inputs) {
  const outcomes = new Set();
  await check(
    numRuns,
    fc.asyncProperty(fc.tuple(...inputs), async (input) => {
      const { kernel, javaScript } = await readBothWays(...input);
      outcomes.add(Boolean(kernel));
      if (kernel) expect(kernel).toEqual(javaScript);
    }),
  );
  expect(outcomes.size).toBe(2);
}

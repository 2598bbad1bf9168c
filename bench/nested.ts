// The cases with nested or very wide rows.
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { duckdb } from '../test/support/duckdb.ts';
import { describeOutput } from './check.ts';
import { besideBench, measure, type Run } from './measure.ts';
import { DIMENSIONS, embeddings } from './shapes.mjs';
import { type Case, program } from './throughput.ts';

const EMBEDDINGS = 5000;
const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=256' };

function command(input: string, url: string, env?: Record<string, string>): Promise<Run> {
  return measure([besideBench('../dist/cli.js'), 'write', input, url], env);
}

/** Has DuckDB compute one number from each row, and compares the count of rows and the sum. */
function checking(expression: string, rows: number, sum: () => number): Case['check'] {
  return async (folder) => {
    const [found] = await duckdb(
      `SELECT count(*) AS n, sum(${expression})::BIGINT AS sum FROM '${folder}/*.parquet'`,
    );
    assert.deepEqual(found, { n: String(rows), sum: String(sum()) }, `${folder} does not hold the workload`);
    return describeOutput(folder, 'parquet');
  };
}

const checkEmbeddings = checking(
  'list_sum(list_transform(vector, lambda x: floor(x::DOUBLE * 65536)))',
  EMBEDDINGS,
  () => {
    let sum = 0;
    for (const { vector } of embeddings(EMBEDDINGS))
      for (const value of vector) sum += Math.floor(value * 65_536);
    return sum;
  },
);

const EMBEDDINGS_TITLE = `${EMBEDDINGS.toLocaleString('en-US')} arrays of ${DIMENSIONS.toLocaleString('en-US')} floats`;

export function copyingEmbeddings(scratch: string): Case {
  const input = join(scratch, 'embeddings');
  return {
    title: `Parquet copy, ${EMBEDDINGS_TITLE}`,
    prepare: () => program('lakesink', { action: 'typedEmbeddings', url: input, rows: EMBEDDINGS }),
    run: (engine, url) =>
      engine === 'lakesink' ? command(input, url) : program(engine, { action: 'copy', url, input }),
    check: checkEmbeddings,
  };
}

export function writingEmbeddings(isTyped: boolean): Case {
  const action = isTyped ? 'typedEmbeddings' : 'embeddings';
  return {
    title: `${EMBEDDINGS_TITLE}, from ${isTyped ? '`Float32Array`s' : 'arrays'}`,
    engines: ['lakesink'],
    run: (engine, url) => program(engine, { action, url, rows: EMBEDDINGS }),
    check: checkEmbeddings,
  };
}

export function convertingLongLine(scratch: string): Case {
  const input = join(scratch, 'long-line.jsonl');
  const count = 5_000_000;
  return {
    title: 'One JSON line of 5,000,000 numbers, in a 256 MB heap',
    engines: ['lakesink'],
    prepare: () => writeFile(input, `{"numbers":[${'1,2,'.repeat(count / 2).slice(0, -1)}]}\n`),
    run: (_, url) => command(input, url, SMALL_HEAP),
    check: checking('list_sum(numbers)', 1, () => 1.5 * count),
  };
}

export function writingWideRows(): Case {
  const rows = 2500;
  return {
    title: '2,500 rows of 2,000 columns, in a 256 MB heap',
    engines: ['lakesink'],
    run: (engine, url) => program(engine, { action: 'wideRows', url, rows }, SMALL_HEAP),
    check: checking('c1999 - 0.5', rows, () => (rows * (rows - 1)) / 2 + 1999 * rows),
  };
}

export function writingSparseRows(): Case {
  const rows = 300_000;
  return {
    title: '300,000 rows over 10,000 sparse columns',
    engines: ['lakesink'],
    run: (engine, url) => program(engine, { action: 'sparseRows', url, rows }),
    check: checking('id + coalesce(c9998, 0)', rows, () => (rows * (rows - 1)) / 2 + Math.floor(rows / 9999)),
  };
}

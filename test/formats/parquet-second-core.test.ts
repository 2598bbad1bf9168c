import { execFile } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { duckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/temp.ts';

const ROWS = 120_000;

// It runs on the built package, where the thread's file exists, and prints how many groups the thread encoded.
const program = (onAnswer) => `
  import { dataset } from 'lakesink';
  let answers = 0;
  process.on('worker', (worker) => worker.on('message', () => { answers++; ${onAnswer} }));

  function* rows() {
    for (let id = 0; id < ${ROWS}; id++) yield { id, k: id % 200, text: String(id).padStart(200, 'x'), tags: [id] };
  }
  for (const compression of ['snappy', 'zstd']) {
    await dataset(process.argv[1] + '/' + compression, { partitionBy: 'k', compression }).write(rows());
  }
  console.log(answers);`;

describe.runIf(availableParallelism() > 1)('a large job', () => {
  test.each([
    ['shares its row groups with a second thread', ''],
    ['loses none of them if that thread dies', 'worker.terminate();'],
  ])('%s', async (_, onAnswer) => {
    const url = tempFolder();
    const { stdout } = await promisify(execFile)(process.execPath, [
      '--input-type=module',
      '-e',
      program(onAnswer),
      url,
    ]);

    expect(Number(stdout)).toBeGreaterThan(0);
    const sql = `SELECT count(*)::INT AS n, count(DISTINCT id)::INT AS ids FROM '${url}/*/*/*.parquet'
                 WHERE k = id % 200 AND text = lpad(id::VARCHAR, 200, 'x') AND tags = [id]`;
    expect(await duckdb(sql)).toEqual([{ n: 2 * ROWS, ids: ROWS }]);
  });
});

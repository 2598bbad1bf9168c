import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { DuckDBInstance } from '@duckdb/node-api';
import { dataset, type JobTicket, type TaskResult } from 'lakesink';

const WORKER = fileURLToPath(new URL('workers-task.mjs', import.meta.url));

const SCHEMA = {
  id: 'long',
  ts: 'timestamp',
  day: 'string',
  country: 'string',
  user: 'string',
  kind: 'string',
  amount: 'double',
  mobile: 'boolean',
  url: 'string',
  note: 'string',
};

export interface WorkerFigures {
  readonly oneWorkerMs: number;
  readonly twoWorkersMs: number;
}

/**
 * Times one job of two tasks, to Parquet on local disk, from `beginJob` to the end of `commitJob`: first with one
 * process for both tasks, then with a process for each. Starting the processes and making the rows both count.
 */
export async function measureWorkers(rows = 2_000_000): Promise<WorkerFigures> {
  const rowsPerTask = Math.ceil(rows / 2);
  return {
    oneWorkerMs: await timeJob([[0, 1]], rowsPerTask),
    twoWorkersMs: await timeJob([[0], [1]], rowsPerTask),
  };
}

async function timeJob(tasksByWorker: readonly number[][], rowsPerTask: number): Promise<number> {
  const url = await mkdtemp(join(tmpdir(), 'lakesink-bench-'));
  try {
    const events = dataset(url, { schema: SCHEMA, partitionBy: ['day', 'country'] });

    const start = performance.now();
    const job = await events.beginJob({ tasks: 2 });
    const results = await Promise.all(
      tasksByWorker.map((indexes) => runWorker({ url, job, indexes, rowsPerTask })),
    );
    await events.commitJob(job, results.flat());
    const elapsed = performance.now() - start;

    await checkIds(url, 2 * rowsPerTask);
    return elapsed;
  } finally {
    await rm(url, { recursive: true, force: true });
  }
}

async function runWorker(order: {
  url: string;
  job: JobTicket;
  indexes: number[];
  rowsPerTask: number;
}): Promise<TaskResult[]> {
  const { stdout } = await promisify(execFile)(process.execPath, [WORKER, JSON.stringify(order)]);
  return JSON.parse(stdout);
}

async function checkIds(folder: string, rows: number): Promise<void> {
  const duckdb = await DuckDBInstance.create(':memory:');
  const connection = await duckdb.connect();
  const sql = 'SELECT count(*), count(DISTINCT id), max(id) + 1 FROM read_parquet($1)';
  const [counts] = (await connection.runAndReadAll(sql, [`${folder}/**/*.parquet`])).getRows();
  connection.closeSync();
  duckdb.closeSync();

  if (counts.some((count) => Number(count) !== rows)) {
    throw new Error(`A job of ${rows} rows left rows, distinct ids and a range of ${counts.join(', ')}.`);
  }
}

import assert from 'node:assert/strict';
import { fs } from 'lakesink';
import { duckdb } from '../test/support/duckdb.ts';
import { events } from './events.mjs';

export interface Workload {
  readonly rows: number;
  readonly days: number;
}

export interface Output {
  readonly files: number;
  readonly bytes: number;
}

const expectations = new Map<string, Record<string, string>>();

/** A sum over every column of the workload, which a lost, doubled, changed or misplaced row would alter. */
function expectedSums({ rows, days }: Workload): Record<string, string> {
  const sums = { n: 0, ids: 0, millis: 0, cents: 0, mobile: 0, bytes: 0, placed: 0 };
  for (const { id, ts, country, user, kind, amount, mobile, url, note } of events(rows, { days })) {
    sums.n++;
    sums.ids += id;
    sums.millis += ts.getTime() % 86_400_000;
    sums.cents += Math.round(amount * 100);
    sums.mobile += Number(mobile);
    sums.bytes += Buffer.byteLength(user + kind + url + (note ?? ''));
    sums.placed += (id % 1000) * country.charCodeAt(0);
  }
  return Object.fromEntries(Object.entries(sums).map(([name, sum]) => [name, String(sum)]));
}

/** Has DuckDB read a local output, and compares it with the workload. */
export async function checkOutput(folder: string, format: string, workload: Workload): Promise<Output> {
  const key = `${workload.rows}/${workload.days}`;
  if (!expectations.has(key)) expectations.set(key, expectedSums(workload));

  const [sums] = await duckdb(`
    SELECT count(*) AS n, sum(id) AS ids, sum(epoch_ms(ts) % 86400000) AS millis,
      sum(round(amount * 100)::BIGINT) AS cents, sum(mobile::INT) AS mobile,
      sum(strlen(concat("user", kind, url, note))) AS bytes, sum((id % 1000) * ascii(country)) AS placed
    FROM read_${format}('${folder}/**/*.${format}', hive_partitioning = true) WHERE ts::DATE = day::DATE`);
  assert.deepEqual(sums, expectations.get(key), `${folder} does not hold the workload`);

  return describeOutput(folder, format);
}

export async function describeOutput(folder: string, format: string): Promise<Output> {
  const files = (await fs.ls(folder, { recursive: true })).filter(({ name }) => name.endsWith(`.${format}`));
  return { files: files.length, bytes: files.reduce((sum, { size }) => sum + size, 0) };
}

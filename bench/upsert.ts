import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { duckdb } from '../test/support/duckdb.ts';
import { describeOutput } from './check.ts';
import { besideBench, measure } from './measure.ts';
import { type Case, program } from './throughput.ts';

export interface Changes {
  /** The rows of the table. */
  readonly rows: number;
  /** Every so many rows, one is changed. */
  readonly every: number;
  /** Changes only rows of this day, and promises so with `within`. */
  readonly day?: string;
  readonly maxMemory?: number;
}

const COUNTRIES = 8;
const DAYS = 30;

const scan = (folder: string): string => `read_parquet('${folder}/**/*.parquet', hive_partitioning = true)`;

/** A sum that a lost, doubled, changed or misplaced row would alter. */
async function fingerprint(query: string): Promise<unknown> {
  const row = 'hash(id, epoch_us(ts), day, country, "user", kind, amount, mobile, url, note)';
  return duckdb(`SELECT count(*) AS n, sum(${row}) AS sum FROM (${query})`);
}

/** Both engines read the changes from a Parquet file. DuckDB writes a new folder, since it cannot change one. */
export function upserting(title: string, { rows, every, day, maxMemory }: Changes, scratch: string): Case {
  const table = join(scratch, `table-${rows}`);
  const input = join(scratch, 'changes.parquet');
  const isChanged = `id % ${every} = 0${day ? ` AND day = '${day}'` : ''}`;
  let expected: unknown;

  return {
    title,
    async prepare() {
      if (!existsSync(table))
        await program('lakesink', { action: 'write', url: table, format: 'parquet', rows, days: DAYS });
      const changed = `SELECT * REPLACE (amount + 1 AS amount, day::VARCHAR AS day) FROM ${scan(table)}`;
      await duckdb(`COPY (${changed} WHERE ${isChanged} ORDER BY id) TO '${input}'`);
      expected = await fingerprint(
        `SELECT * REPLACE (amount + (${isChanged})::INT AS amount) FROM ${scan(table)}`,
      );
    },
    async run(engine, url) {
      if (engine === 'lakesink') {
        await cp(table, url, { recursive: true });
        execFileSync('sync');
      }
      const settings = { engine, url, table, input, day, maxMemory };
      return measure([besideBench('programs/upsert.mjs'), JSON.stringify(settings)]);
    },
    async check(folder, { stdout }) {
      assert.deepEqual(
        await fingerprint(`FROM ${scan(folder)}`),
        expected,
        `${folder} does not hold the changes`,
      );
      if (day && stdout) {
        const replaced: string[] = JSON.parse(stdout);
        assert.deepEqual(
          replaced.map((path) => path.split('/')[0]),
          Array(COUNTRIES).fill(`day=${day}`),
        );
      }
      return describeOutput(folder, 'parquet');
    },
  };
}

// Replication from a PostgreSQL on this machine, which shares its cores: a first copy beside psql, and a backlog of changes.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { startEmulator } from '../infra/emulators/index.ts';
import { actionsOf, commitsOf } from '../test/support/delta-judge.ts';
import { duckdb } from '../test/support/duckdb.ts';
import { besideBench, measure, median, type Run } from './measure.ts';

/** Each transaction inserts 40 rows, updates 50 that lie all over the table, and deletes 10. */
const TRANSACTIONS = 5000;
const CHANGES = 100 * TRANSACTIONS;

/** The columns of events.mjs. */
const rowsWithIds = (first: string, last: string): string => `
  SELECT id, at, at::date, (ARRAY['US', 'DE', 'CN', 'IN', 'BR', 'JP', 'FR', 'GB'])[1 + n % 8], 'user-' || n % 1000000,
    (ARRAY['view', 'click', 'cart', 'purchase', 'refund'])[1 + n % 5], n % 100000 / 100.0, n % 2 = 0,
    'https://shop.example/item/' || n % 50000 || '?ref=' || n % 97, (ARRAY['ok', 'gift wrap', '配送は午前中'])[1 + n % 4]
  FROM generate_series(${first}, ${last}) AS id, abs(hashint8(id)::bigint) AS n,
    to_timestamp(1735689600 + n % 2592000000 / 1000.0) AS at`;

const createTable = (rows: number): string => `
  CREATE TABLE events (id bigint PRIMARY KEY, ts timestamptz, day date, country text, "user" text, kind text,
    amount numeric(10,2), mobile boolean, url text, note text);
  INSERT INTO events ${rowsWithIds('1', String(rows))}`;

const makeChanges = (rows: number): string => `
  DO $$ BEGIN FOR t IN 0..${TRANSACTIONS - 1} LOOP
    INSERT INTO events ${rowsWithIds(`${rows} + 40 * t + 1`, `${rows} + 40 * t + 40`)};
    UPDATE events SET amount = amount + 1
      WHERE id = ANY (ARRAY(SELECT 2 * ((50::bigint * t + i) * 7919 % ${rows / 2}) + 1 FROM generate_series(1, 50) AS i));
    DELETE FROM events WHERE id = ANY (ARRAY(SELECT 2 * (10 * t + i) FROM generate_series(1, 10) AS i));
    COMMIT;
  END LOOP; END $$`;

const SUMS = `count(*)::text AS rows, sum(id)::text AS ids, sum(amount * (id % 1000))::text AS amounts,
  sum(length(url || "user" || kind || country || coalesce(note, '')))::text AS texts, sum(mobile::int)::text AS mobile`;

export async function measureReplication(rows: number, repeats: number, scratch: string): Promise<string> {
  const { env, stop } = await startEmulator('postgres');
  const client = new pg.Client({ connectionString: env.DATABASE_URL });
  const lake = join(scratch, 'replica');
  const lakesink = (...args: string[]): Promise<Run> =>
    measure([besideBench('../dist/cli.js'), 'replicate', '--name', 'bench', ...args], env);

  async function catchUp(): Promise<Run> {
    const run = await lakesink(lake, '--tables', 'events', '--once');
    assert.deepEqual(
      await duckdb(`SELECT ${SUMS} FROM ${liveFiles(join(lake, 'public/events'))}`),
      (await client.query(`SELECT ${SUMS} FROM events`)).rows,
    );
    return run;
  }

  try {
    await client.connect();
    await client.query(createTable(rows));
    await client.query('VACUUM ANALYZE events');

    const psqlSeconds: number[] = [];
    const copies: Run[] = [];
    for (let run = 0; run < repeats; run++) {
      psqlSeconds.push(await timePsqlCopy(env.DATABASE_URL, join(scratch, 'events.tsv')));
      await lakesink('--drop-slot');
      await rm(lake, { recursive: true, force: true });
      copies.push(await catchUp());
    }
    await client.query(makeChanges(rows));
    const changes = await catchUp();

    const [ours, theirs] = [median(copies.map(({ seconds }) => seconds)), median(psqlSeconds)];
    const megabytes = (runs: Run[]): number =>
      Math.round(Math.max(...runs.map(({ peakBytes }) => peakBytes)) / 1e6);
    const count = (value: number): string => Math.round(value).toLocaleString('en-US');
    return (
      `A first copy of ${count(rows)} rows from PostgreSQL: ${ours.toFixed(1)} s and ${megabytes(copies)} MB, ` +
      `${(theirs / ours).toFixed(2)} of the speed of psql's COPY to a file (${theirs.toFixed(1)} s). ` +
      `Then ${count(CHANGES)} changes: ${count(CHANGES / changes.seconds)} a second, in ${megabytes([changes])} MB`
    );
  } finally {
    await client.end();
    await stop();
  }
}

async function timePsqlCopy(url: string, file: string): Promise<number> {
  const start = performance.now();
  await promisify(execFile)('psql', ['-X', url, '-o', file, '-c', 'COPY events TO STDOUT']);
  const seconds = (performance.now() - start) / 1000;
  await rm(file);
  return seconds;
}

/** The files of a Delta table's newest version, as a DuckDB relation. */
function liveFiles(folder: string): string {
  const actions = commitsOf(folder).flat();
  const removed = new Set(actionsOf(actions, 'remove').map(({ path }) => path));
  const live = actionsOf(actions, 'add').filter(({ path }) => !removed.has(path));
  return `read_parquet([${live.map(({ path }) => `'${folder}/${path}'`)}])`;
}

import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { runScript, startScript } from '../integrations/support.ts';
import { duckdb } from '../support/duckdb.ts';
import { emulator, isMissing } from '../support/emulators.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';

async function ordersIn(timeZone) {
  const url = new URL((await emulator('postgres')).DATABASE_URL);
  const schema = `s${randomUUID().replaceAll('-', '')}`;
  url.searchParams.set('options', `-c search_path=${schema} -c TimeZone=${timeZone}`);

  const client = new pg.Client({ connectionString: url.href });
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`CREATE SCHEMA ${schema}; ${readFileSync('examples/postgres-orders.sql', 'utf8')}`);
  return { client, env: { DATABASE_URL: url.href, TZ: timeZone } };
}

// Apia is 13 hours ahead of UTC and had no 30 December 2011. St John's is 3.5 hours behind.
test.skipIf(isMissing('postgres')).each(['Pacific/Apia', 'America/St_Johns'])(
  'postgres-daily.mjs exports exact values, and backfills one day, with TZ=%s',
  async (timeZone) => {
    const { client, env } = await ordersIn(timeZone);
    const out = `${tempFolder()}/orders`;
    const columns = "concat_ws(' ', id, ordered_on, due_on, paid_at, total) AS line";
    const exported = async () =>
      (await duckdb(`SELECT ${columns} FROM '${out}/**/*.parquet' ORDER BY id`)).map(({ line }) => line);
    const otherDays = () => filesBelow(out).filter((path) => /^ordered_on=2025-03-0[13]/.test(path));

    await runScript(['examples/postgres-daily.mjs', out], env);
    const lines = [
      '1 2025-03-01 2025-03-31 2025-03-01 23:30:00.000001+00 19.90',
      '3 2025-03-02 2011-12-30 2025-03-01 15:15:00+00 0.10',
      '4 2025-03-02 2025-04-01 5.00',
      '9007199254740993 2025-03-01 123456789012345678.91',
      '9223372036854775807 2025-03-03 2025-04-02 2025-03-03 12:00:00+00 -0.01',
    ];
    expect(await exported()).toEqual(lines);
    const untouched = otherDays();
    expect(untouched).toHaveLength(2);

    await client.query('DELETE FROM orders WHERE id = 3; UPDATE orders SET total = 7.77');
    expect(await runScript(['examples/postgres-daily.mjs', out, '2025-03-02'], env)).toBe(
      'Rows: 1. Files written: 1. Files replaced: 1.\n',
    );
    expect(await exported()).toEqual(lines.toSpliced(1, 2, '4 2025-03-02 2025-04-01 7.77'));
    expect(otherDays()).toEqual(untouched);
  },
);

test('unit-test.mjs passes', async () => {
  expect(await runScript(['--test-reporter=tap', 'examples/unit-test.mjs'])).toMatch(/# pass 2\n# fail 0/);
});

test.skipIf(isMissing('redis'))('bullmq-backfill.mjs writes a week', async () => {
  const env = await emulator('redis');
  const out = `${tempFolder()}/readings`;
  startScript(['examples/bullmq-backfill.mjs', 'work', out], env);

  expect(await runScript(['examples/bullmq-backfill.mjs', 'start', out], env)).toBe(
    'Committed 10080 rows in 7 files.\n',
  );
  expect(await duckdb(`SELECT count(DISTINCT (day, minute))::int AS n FROM '${out}/**/*.parquet'`)).toEqual([
    { n: 10_080 },
  ]);
});

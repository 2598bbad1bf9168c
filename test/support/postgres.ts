import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { emulator } from './emulators.ts';

/** Runs `sql` in a new schema. Gives a client until the test ends, and the variables by which a program reaches it. */
export async function newSchema(sql, timeZone) {
  const url = new URL((await emulator('postgres')).DATABASE_URL);
  const schema = `s${randomUUID().replaceAll('-', '')}`;
  url.searchParams.set('options', `-c search_path=${schema} -c TimeZone=${timeZone}`);

  const client = new pg.Client({ connectionString: url.href });
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`CREATE SCHEMA ${schema}; ${sql}`);
  return { client, env: { DATABASE_URL: url.href, TZ: timeZone } };
}

import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { emulator } from './emulators.ts';

/** The URL of a database that no other test uses. */
export async function newDatabase() {
  const url = new URL((await emulator('postgres')).DATABASE_URL);
  const name = `d${randomUUID().replaceAll('-', '')}`;
  const client = new pg.Client({ connectionString: url.href });
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
  url.pathname = `/${name}`;
  return url.href;
}

/** Runs `sql` in a new schema. Gives a client until the test ends, and the variables by which a program reaches it. */
export async function newSchema(sql, timeZone, databaseUrl = undefined) {
  const url = new URL(databaseUrl ?? (await emulator('postgres')).DATABASE_URL);
  const schema = `s${randomUUID().replaceAll('-', '')}`;
  url.searchParams.set('options', `-c search_path=${schema} -c TimeZone=${timeZone}`);

  const client = new pg.Client({ connectionString: url.href });
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`CREATE SCHEMA ${schema}; ${sql}`);
  return { client, env: { DATABASE_URL: url.href, TZ: timeZone } };
}

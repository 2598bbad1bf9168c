import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { query } from '../../../src/connectors/postgres/index.ts';
import { dataset } from '../../../src/index.ts';
import { duckdb } from '../../support/duckdb.ts';
import { isMissing } from '../../support/emulators.ts';
import { newSchema } from '../../support/postgres.ts';
import { tempFolder } from '../../support/temp.ts';
import * as typed from './typed-values.ts';

const connect = (sql = '') => newSchema(sql, 'UTC');
const rowsIn = (folder, columns = '*') => duckdb(`SELECT ${columns} FROM '${folder}/*.parquet'`);

async function newPool() {
  const { client, env } = await connect();
  const pool = new pg.Pool({ connectionString: env.DATABASE_URL, max: 1 }).on('error', () => {});
  onTestFinished(() => pool.end());
  return { pool, admin: client };
}

/** A client in a transaction. Only a statement whose rows are streamed gets a timeout, so a slow machine fails no other. */
async function clientThatTimesOut() {
  const { client } = await connect();
  await client.query("BEGIN; SET LOCAL bytea_output = 'escape'");
  const submit = client.query.bind(client);
  client.query = (statement, ...rest) => {
    if (statement.handleDataRow) statement.query_timeout = 300;
    return submit(statement, ...rest);
  };
  onTestFinished(() => submit('ROLLBACK'));
  return client;
}

describe.skipIf(isMissing('postgres'))('query', () => {
  test.each(['SELECT 1', 'BEGIN'])(
    "gives exact values whatever the session's settings and parsers, and leaves those as they were, after %s",
    async (first) => {
      const { client } = await connect(`${typed.TYPE_DEFINITIONS}
        CREATE TABLE t (${typed.TYPED_COLUMNS});
        INSERT INTO t VALUES (${typed.TYPED_ROW}); INSERT INTO t DEFAULT VALUES`);
      for (const setting of Object.entries(typed.ODD_SETTINGS))
        await client.query('SELECT set_config($1, $2, false)', setting);
      for (const oid of [20, 114, 1184]) client.setTypeParser(oid, () => 'wrong');
      await client.query(first);

      const folder = tempFolder();
      const frame = query(client, 'SELECT * FROM t');
      expect(await frame.schema()).toEqual(typed.EXPECTED_TYPES);
      await dataset(folder).write(frame);

      expect(await rowsIn(folder, 'COLUMNS(*)::varchar')).toEqual([
        typed.EXPECTED_TEXTS,
        typed.EXPECTED_NULLS,
      ]);
      for (const [name, value] of Object.entries(typed.ODD_SETTINGS))
        expect((await client.query(`SHOW ${name}`)).rows).toEqual([{ [name]: value }]);
    },
  );

  test("binds values, and works out the query in the session's own zone", async () => {
    const { client } = await newSchema('', 'Asia/Tokyo');
    const sql = 'SELECT $1::timestamptz::date AS day, $2::text AS text, $3::int[] AS list';
    const frame = query(client, sql, [new Date('2025-03-01T20:00Z'), "'; --", [1, 2]]);
    expect(await frame.collect()).toEqual([{ day: '2025-03-02', text: "'; --", list: [1, 2] }]);
  });

  test.each(['Asia/Kolkata', 'America/St_Johns'])(
    'instants that are kept as text are in UTC, in a session in %s',
    async (zone) => {
      const { client } = await newSchema('CREATE DOMAIN stay AS tstzrange', zone);
      const times = [
        '2025-01-01 00:00:00.5',
        '2024-02-29 23:59:59',
        '1800-01-01',
        '0001-01-01',
        '0001-12-31 23:00 BC',
        '0401-03-01 BC',
        '294276-12-30',
        '-infinity',
      ];
      const from = `(SELECT at, tstzrange(at, NULL)::stay AS stay, ARRAY[tstzmultirange(tstzrange(at, at, '[]'))] AS stays
      FROM (SELECT unnest($1::timestamp[]) AT TIME ZONE 'UTC' AS at) AS times) AS t`;
      const data = dataset(tempFolder(), { schema: { at: 'string' } });
      await data.write(query(client, `SELECT * FROM ${from}`, [times]));

      await client.query("SET TimeZone = 'UTC'");
      const { rows } = await client.query(`SELECT at::text, stay::text, stays::text[] FROM ${from}`, [times]);
      expect(await data.read().collect()).toEqual(rows);
    },
  );

  test('a numeric with no precision takes a declared type, and an array its declared dimensions', async () => {
    const { client } = await connect();
    const data = dataset(tempFolder(), { schema: { n: 'decimal(5,2)', grid: 'array<array<int>>' } });
    await data.write(query(client, "SELECT 1.5 AS n, '{{1,2},{3,NULL}}'::int[] AS grid"));
    const grid = [
      [1, 2],
      [3, null],
    ];
    expect(await data.read().collect()).toEqual([{ n: '1.50', grid }]);
  });

  test.each([
    ['timestamptz', 'infinity'],
    ['date', '0044-03-15 BC'],
    ['date', '12345-01-01'],
    ['numeric(5,2)', 'NaN'],
    ['int[]', '{{1},{2}}'],
    ['int[]', '[0:1]={1,2}'],
  ])('the %s %s fails, and is kept by the schema that the error names', async (type, text) => {
    const { client } = await connect();
    const folder = tempFolder();
    const frame = query(client, `SELECT NULL::${type} AS v UNION ALL SELECT '${text}'::${type}`);
    await expect(dataset(folder).write(frame)).rejects.toMatchObject({
      code: 'SCHEMA_MISMATCH',
      message: expect.stringContaining("declare schema: { v: 'string' }"),
      details: { position: 2, column: 'v' },
    });

    await dataset(folder, { schema: { v: 'string' } }).write(frame);
    expect(await rowsIn(folder)).toEqual([{ v: null }, { v: text }]);
  });

  test('such a row can be a dead letter', async () => {
    const { client } = await connect();
    const [data, rejected] = [dataset(tempFolder()), dataset(tempFolder())];
    const frame = query(
      client,
      "SELECT * FROM (VALUES (1, 'infinity'::date), (2, '2025-03-01')) AS t (id, due)",
    );
    await data.write(frame, { deadLetter: { to: rejected } });
    expect(await data.read().collect()).toEqual([{ id: 2, due: '2025-03-01' }]);
    expect(await rejected.read().collect()).toMatchObject([{ record: '{"id":"1","due":"infinity"}' }]);
  });

  test('reads a result of many fetches, and a result with no rows', async () => {
    const { client } = await connect();
    const folder = tempFolder();
    const upTo = (last) =>
      query(client, "SELECT n, repeat('x', n % 99) AS text FROM generate_series(1, $1::int) n", [last]);
    await dataset(folder).write(upTo(0));
    expect(await dataset(folder).read().schema()).toEqual(await upTo(0).schema());

    await dataset(folder).write(upTo(60_000), { mode: 'append' });
    expect(
      await rowsIn(folder, 'count(DISTINCT n)::int AS n, bool_and(length(text) = n % 99) AS whole'),
    ).toEqual([{ n: 60_000, whole: true }]);
  });

  test('holds the server back while the reader waits, and frees the client when it stops', async () => {
    const { client } = await connect('CREATE SEQUENCE made');
    const endless = "SELECT generate_series(1, 1e12), nextval('made'), repeat('x', 1000) AS text";
    for await (const row of query(client, endless)) {
      expect(row.generate_series).toBe('1');
      break;
    }
    const { rows } = await client.query('SELECT last_value::int AS made FROM made');
    expect(rows[0].made).toBeLessThan(50_000);
  });

  test('borrows one connection of a pool at a time, and gives it back after an error', async () => {
    const { pool } = await newPool();
    const failing = query(pool, 'SELECT 1 / (30000 - n) AS n FROM generate_series(1, 40000) n');
    await expect(failing.count()).rejects.toMatchObject({ code: 'INVALID_DATA', cause: { code: '22012' } });
    await expect(query(pool, 'SELECT * FROM nowhere').count()).rejects.toMatchObject({ code: 'NOT_FOUND' });

    const both = query(pool, 'SELECT 1 AS n').union(query(pool, 'SELECT 2 AS n'));
    expect(await both.collect()).toEqual([{ n: 1 }, { n: 2 }]);
  });

  test('a query_timeout while the server waits leaves the client and its transaction usable', async () => {
    const { client: locker } = await connect();
    const lock = locker.processID;
    await locker.query('SELECT pg_advisory_lock($1)', [lock]);
    const client = await clientThatTimesOut();

    const rows = query(client, 'SELECT generate_series(1, 30000) FROM pg_advisory_xact_lock($1)', [lock]);
    await expect(rows.count()).rejects.toThrow('Query read timeout');
    await locker.query('SELECT pg_advisory_unlock($1)', [lock]);
    expect((await client.query('SHOW bytea_output')).rows).toEqual([{ bytea_output: 'escape' }]);
  });

  test('so does one while the reader waits', async () => {
    const client = await clientThatTimesOut();
    // The filter's statement is queued behind the query, so the reader waits until that has timed out.
    const rows = query(client, "SELECT generate_series(1, 30000), repeat('x', 1000)").filter(
      (row) => row.generate_series > 1 || client.query('SELECT 1'),
    );
    await expect(rows.count()).rejects.toThrow('Query read timeout');
    expect((await client.query('SHOW bytea_output')).rows).toEqual([{ bytea_output: 'escape' }]);
  });

  test('a lost connection fails the job, which commits nothing', async () => {
    const { pool, admin } = await newPool();
    const data = dataset(tempFolder());
    const rows = query(pool, 'SELECT generate_series(1, 2000000000) AS n, pg_backend_pid() AS pid').filter(
      ({ n, pid }) => n > 1 || admin.query('SELECT pg_terminate_backend($1)', [pid]),
    );
    await expect(data.write(rows)).rejects.toMatchObject({ code: 'STORAGE', retryable: true });
    expect(await data.version()).toBe(0);
  });

  test('refuses what is no client, without showing it, and a statement with no columns or with one name twice', async () => {
    const { client } = await connect();
    expect(() => query('postgres://u:secret@127.0.0.1/db', 'SELECT 1')).toThrow(
      /^query\(\) takes a Client[^@]*$/,
    );
    await expect(query(client, 'CREATE TABLE t ()').count()).rejects.toThrow('a statement that gives rows');
    await expect(query(client, 'SELECT 1 AS a, 2 AS a').count()).rejects.toThrow("'a'");
  });
});

import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import pg from 'pg';
import { expect, onTestFinished, vi } from 'vitest';
import { replicate } from '../../../src/connectors/postgres/index.ts';
import { listAll } from '../../../src/core/location.ts';
import { dataset } from '../../../src/index.ts';
import { actionsOf, commitsOf, judgeDelta } from '../../support/delta-judge.ts';
import { newSchema } from '../../support/postgres.ts';
import { tempFolder } from '../../support/temp.ts';

/** SQL for a text that PostgreSQL stores outside its row, since it is long and does not compress. */
export const largeText = (seed) =>
  `(SELECT string_agg(md5(${seed} || '/' || n), '') FROM generate_series(1, 300) AS n)`;

export const until = (condition) => vi.waitUntil(condition, { timeout: 100_000, interval: 20 });

/** Runs `setUp` in a new schema, and gives what a test needs to replicate these tables of it to a new folder. */
export async function newSource(setUp, tables = ['t'], timeZone = 'UTC', databaseUrl = undefined) {
  const { client, env } = await newSchema(setUp, timeZone, databaseUrl);
  const sql = async (text, values = undefined) => (await client.query(text, values)).rows;
  const [{ name }] = await sql('SELECT current_schema() AS name');
  const to = tempFolder();
  const commits = [];
  const warnings = [];
  const options = {
    connection: env.DATABASE_URL,
    name,
    tables,
    to,
    // When an idle table stores a position depends on the WAL of other tests.
    onCommit: (commit) => commit.kind !== 'position' && commits.push(commit),
    onWarning: (warning) => warnings.push(warning),
  };

  const slot = async () => (await sql('SELECT * FROM pg_replication_slots WHERE slot_name = $1', [name]))[0];
  onTestFinished(async () => {
    await until(async () => !(await slot())?.active);
    if (await slot()) await sql('SELECT pg_drop_replication_slot($1)', [name]);
  });

  const folderOf = (table = 't') => `${to}/${name}/${table}`;
  return {
    name,
    env,
    sql,
    options,
    commits,
    warnings,
    slot,
    folderOf,
    lake: (table = 't') => dataset(folderOf(table)),
    expectEqual: (table = 't') => expectEqual(client, table, folderOf(table)),

    published: async () =>
      (await sql('SELECT tablename FROM pg_publication_tables WHERE pubname = $1 ORDER BY 1', [name])).map(
        ({ tablename }) => tablename,
      ),

    /** Catches up, and gives the kinds of the commits that had rows. */
    async once(more = {}) {
      const before = commits.length;
      await replicate({ ...options, once: true, ...more });
      return commits.slice(before).map(({ kind }) => kind);
    },

    /** Replicates in the background until `stop`, or the end of the test. */
    follow(more = {}) {
      const aborter = new AbortController();
      const done = replicate({ ...options, commitEvery: { ms: 30 }, signal: aborter.signal, ...more });
      const settled = done.catch(() => {});
      onTestFinished(async () => {
        aborter.abort();
        await settled;
      });
      function stop() {
        aborter.abort();
        return done;
      }
      return { done, stop };
    },

    /** A further connection, for a transaction that overlaps others. */
    async connect() {
      const other = new pg.Client({ connectionString: env.DATABASE_URL });
      await other.connect();
      onTestFinished(() => other.end());
      return other;
    },
  };
}

/** Rows as sorted lines, so that readers which type their values differently agree. A null is left out. */
function linesOf(rows) {
  const lineOf = (row) =>
    Object.entries(row).flatMap(([name, value]) => (value === null ? [] : `${name}=${value}`));
  return rows.map((row) => lineOf(row).sort().join(' ')).sort();
}

/** Compares the columns and the rows. `read` is an independent reader of a Delta table on disk. */
export async function expectEqual(client, table, folder, read = judgeDelta) {
  const { rows, fields } = await client.query(`SELECT * FROM ${table}`);
  const schema = JSON.parse(actionsOf(commitsOf(folder).flat(), 'metaData').at(-1).schemaString);
  expect(schema.fields.map(({ name }) => name).sort(), table).toEqual(fields.map(({ name }) => name).sort());
  expect(linesOf(await read(folder)), table).toEqual(linesOf(rows));
}

/** A folder of any store as one on disk, where other engines can read it. */
export async function onDisk(folder) {
  const copy = tempFolder();
  for (const { path, isFolder } of await listAll(folder, { recursive: true })) {
    if (isFolder) continue;
    const target = join(copy, path.slice(folder.path.length));
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, await buffer(folder.storage.read(path)));
  }
  return copy;
}

import { cpSync, rmSync } from 'node:fs';
import { inspect } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { dropReplication, replicate } from '../../../src/connectors/postgres/index.ts';
import { dataset } from '../../../src/index.ts';
import { locate } from '../../../src/locate/locate.ts';
import { isMissing } from '../../support/emulators.ts';
import { interceptedStore } from '../../support/intercepted-store.ts';
import { newDatabase } from '../../support/postgres.ts';
import { tempFolder } from '../../support/temp.ts';
import { age } from '../../table/delta/upkeep/support.ts';
import { newSource, until } from './support.ts';

const TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');";

const NEEDS_RESYNC = { code: 'CONFLICT', retryable: false, details: { option: 'resync' } };

async function expectNothingCreated(db) {
  expect(await db.slot()).toBeUndefined();
  expect(await db.sql('SELECT FROM pg_publication WHERE pubname = $1', [db.name])).toEqual([]);
}

const storedPosition = async (db, table = 't') =>
  BigInt((await db.lake(table).offsets())[`postgres/${db.name}`]);

async function confirmedPosition(db) {
  const sql = "SELECT confirmed_flush_lsn - '0/0' AS position FROM pg_replication_slots WHERE slot_name = $1";
  return BigInt((await db.sql(sql, [db.name]))[0].position);
}

/** A `to` for the source's own folder, whose next commit after `hold()` waits just before it is stored. */
async function heldLake(db, options = {}) {
  const { storage, path } = await locate(db.folderOf(), {});
  const plain = interceptedStore(storage, (effect) => effect());
  const gate = { isWaiting: false, release: () => {}, opened: undefined };
  async function put(file, ...rest) {
    const { opened } = gate;
    if (opened && /_delta_log\/\d+\.json$/.test(file)) {
      Object.assign(gate, { opened: undefined, isWaiting: true });
      await opened;
    }
    return plain.put(file, ...rest);
  }
  function hold() {
    gate.opened = new Promise((resolve) => {
      gate.release = resolve;
    });
    onTestFinished(() => gate.release());
  }
  return { to: () => dataset(path, { ...options, storage: { ...plain, put } }), gate, hold };
}

describe.skipIf(isMissing('postgres'))('replicate does not harm the database', () => {
  const KEYED = 'CREATE TABLE t (id int PRIMARY KEY)';
  const PARTED = `${KEYED} PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t DEFAULT`;

  test.each([
    ['CREATE TABLE t (id int)', /t has no primary key, so a publication would block.*ADD PRIMARY KEY/],
    [
      'CREATE TABLE t (id int); ALTER TABLE t REPLICA IDENTITY FULL',
      /no primary key, so its rows cannot be told apart/,
    ],
    [`${KEYED.replace('KEY', 'KEY DEFERRABLE')}`, /is deferrable/],
    [
      `${KEYED}; ALTER TABLE t REPLICA IDENTITY NOTHING`,
      /NOTHING.*ALTER TABLE \w+\.t REPLICA IDENTITY DEFAULT/,
    ],
    [
      `${PARTED}; ALTER TABLE part REPLICA IDENTITY NOTHING`,
      /ALTER TABLE \w+\.part REPLICA IDENTITY DEFAULT/,
    ],
    [`${PARTED}; ALTER TABLE part SET UNLOGGED`, /part SET LOGGED/],
    ['CREATE TABLE t (n int, id int GENERATED ALWAYS AS (n) STORED PRIMARY KEY)', /generated column 'id'/],
    ['CREATE VIEW t AS SELECT 1 AS id', /no plain table.*query\(\)/],
    ['CREATE TABLE other ()', /no table t\./],
  ])('before it creates anything, it refuses %s', async (setUp, message) => {
    const db = await newSource(setUp);
    await expect(db.once()).rejects.toThrow(message);
    await expectNothingCreated(db);
  });

  test('it refuses tables and columns that cannot be meant', async () => {
    const db = await newSource(PARTED.replace('KEY)', 'KEY, v int)'));
    const refusal = (tables) => expect(db.once({ tables })).rejects;
    await refusal(['t', 'part']).toThrow(/both \w+\.t and \w+\.part hold the rows/);
    await refusal(['t', `${db.name}.t`]).toThrow('would be written to');
    await refusal([{ table: 't', columns: ['v'] }]).toThrow("must include 'id'");
    await refusal([{ table: 't', columns: ['id', 'w'] }]).toThrow("columns names 'w'");
    await refusal([`${db.name}.T2`]).toMatchObject({ code: 'NOT_FOUND' });
    await expect(db.once({ name: 'a-b' })).rejects.toMatchObject({ details: { option: 'name' } });
    await expect(db.once({ to: () => dataset(tempFolder(), { format: 'csv' }) })).rejects.toThrow(
      'writes Delta tables',
    );
    await expectNothingCreated(db);
  });

  test('it refuses a pattern in place of a name', async () => {
    const db = await newSource(TABLE);
    await expect(db.once({ tables: ['public.*'] })).rejects.toThrow(/'public.\*' is not.*List each table/);
  });

  test('it publishes and copies only the table itself, so an heir with no key can still be updated', async () => {
    const db = await newSource(
      `${TABLE} CREATE TABLE heir () INHERITS (t); INSERT INTO heir VALUES (9, 'heir')`,
    );
    await db.once();
    await db.sql("UPDATE t SET v = 'new'");
    await db.once();
    expect(await db.published()).toEqual(['t']);
    expect(await db.lake().read().count()).toBe(2);
  });

  test('a table that loses its key leaves the publication, so that it can be updated again', async () => {
    const db = await newSource(TABLE);
    await db.once();
    await db.sql('ALTER TABLE t DROP CONSTRAINT t_pkey');
    await expect(db.once()).rejects.toThrow(
      /no primary key.*is holding WAL.*dropReplication \(--drop-slot\)/,
    );
    await db.sql("UPDATE t SET v = 'new'; ALTER TABLE t ADD PRIMARY KEY (id)");
    await db.once();
    await db.expectEqual();
  });

  test('each missing privilege gives the SQL that mends it', async () => {
    const db = await newSource(`${TABLE} ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`);
    await db.sql(`CREATE ROLE ${db.name}_owner; ALTER TABLE t OWNER TO ${db.name}_owner`);
    await db.sql(`CREATE ROLE ${db.name} LOGIN PASSWORD 'reader-secret'`);
    const url = Object.assign(new URL(db.options.connection), {
      username: db.name,
      password: 'reader-secret',
    });

    const mends = [];
    for (;;) {
      const error = await db.once({ connection: url.href, tables: [`${db.name}.t`] }).catch((error) => error);
      if (Array.isArray(error)) break;
      expect(error.code, error.message).toBe('ACCESS_DENIED');
      await expectNothingCreated(db);
      const [, mend] = /Run: (.*?;( GRANT SELECT.*;)?)/.exec(error.message);
      mends.push(mend.replaceAll(db.name, 'r'));
      await db.sql(mend);
    }
    expect(mends).toEqual([
      'GRANT USAGE ON SCHEMA r TO "r"; GRANT SELECT ON r.t TO "r";',
      'GRANT r_owner TO "r";',
      'ALTER ROLE "r" BYPASSRLS;',
      'ALTER ROLE "r" REPLICATION;',
      'GRANT CREATE ON DATABASE "postgres" TO "r";',
    ]);
    await db.expectEqual();
  });

  test.each([
    ['publication', 'CREATE PUBLICATION $name'],
    ['replication slot', "SELECT pg_create_logical_replication_slot('$name', 'pgoutput')"],
  ])('it neither adopts nor drops a %s that it did not make', async (what, create) => {
    const db = await newSource(TABLE);
    const { connection, name } = db.options;
    await db.sql(create.replace('$name', name));
    const refusal = { code: 'ALREADY_EXISTS', message: expect.stringContaining(`has a ${what} '${name}'`) };
    await expect(db.once({ resync: true })).rejects.toMatchObject(refusal);
    await expect(dropReplication({ connection, name })).rejects.toMatchObject(refusal);
    await expect(db.sql(create.replace('$name', name))).rejects.toThrow('already exists');
  });

  test('a first run that fails, or is stopped, before any commit leaves nothing', async () => {
    const db = await newSource(
      "CREATE TABLE t (id int PRIMARY KEY, due date); INSERT INTO t VALUES (1, 'infinity')",
    );
    const error = await db.once().catch((error) => error);
    expect(error.message).toMatch(/infinity(?!.*holding WAL)/);
    await expectNothingCreated(db);

    await db.sql('UPDATE t SET due = NULL');
    const aborter = new AbortController();
    const onProgress = () => aborter.abort(new Error('stopped'));
    await expect(db.once({ signal: aborter.signal, onProgress })).rejects.toThrow('stopped');
    await expectNothingCreated(db);
  });

  test('a first run that is stopped while its slot waits for an open transaction leaves nothing', async () => {
    const db = await newSource(TABLE);
    const open = await db.connect();
    await open.query("BEGIN; UPDATE t SET v = 'open'");
    const { stop } = db.follow();
    await until(db.slot);
    await stop();
    await expectNothingCreated(db);
  });

  test('it warns of an unlimited max_slot_wal_keep_size, and dropReplication removes all, unless it is running', async () => {
    const db = await newSource(TABLE);
    const { connection, name } = db.options;
    const { stop } = db.follow();
    await until(() => db.commits.length > 0);
    expect(db.warnings).toEqual([expect.stringContaining('ALTER SYSTEM SET max_slot_wal_keep_size')]);
    await expect(dropReplication({ connection, name })).rejects.toThrow('is in use');

    await stop();
    await dropReplication({ connection, name });
    await expect(dropReplication({ connection, name })).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await expectNothingCreated(db);
  });

  test('an idle table stores a position, so that the slot moves on', async () => {
    const db = await newSource(`${TABLE} CREATE TABLE idle (id int PRIMARY KEY)`, ['t', 'idle']);
    await db.once();
    const copiedAt = await storedPosition(db, 'idle');
    db.follow();
    await db.sql("UPDATE t SET v = 'new'");
    await until(() => db.commits.at(-1).kind === 'changes');
    // The idle table holds the slot, unless other tests have already written the 64 MiB of WAL that make it move.
    expect((await confirmedPosition(db)) - copiedAt).toSatisfy((moved) => moved === 0n || moved >= 2n ** 26n);

    // Each switch moves the WAL on to its next file of 16 MiB.
    for (let files = 0; files < 5; files++) await db.sql('SELECT pg_switch_wal(), pg_current_xact_id()');
    await until(async () => (await confirmedPosition(db)) > copiedAt);
    const confirmed = await confirmedPosition(db);
    for (const table of ['t', 'idle'])
      expect(await storedPosition(db, table)).toBeGreaterThanOrEqual(confirmed);
  });
});

describe.skipIf(isMissing('postgres'))('replicate misses no change', () => {
  const dropSlot = 'SELECT pg_drop_replication_slot(current_schema())';

  test.each([
    ['is gone', [dropSlot]],
    ['is ahead', [dropSlot, "SELECT pg_create_logical_replication_slot(current_schema(), 'pgoutput')"]],
    ['is ahead', ['SELECT pg_replication_slot_advance(current_schema(), pg_current_wal_lsn())']],
  ])('if the slot %s, after %j, only resync goes on', async (reason, statements) => {
    const db = await newSource(TABLE);
    await db.once();
    for (const statement of ['DELETE FROM t WHERE id = 1', ...statements]) await db.sql(statement);
    for (const _ of [1, 2])
      await expect(db.once()).rejects.toMatchObject({
        ...NEEDS_RESYNC,
        message: expect.stringContaining(reason),
      });

    await replicate({ ...db.options, resync: true });
    await db.sql("UPDATE t SET v = 'new'");
    expect(await db.once()).toEqual(['changes']);
    await db.expectEqual();
  });

  test('a folder that was put back to an earlier state needs resync', async () => {
    const db = await newSource(TABLE);
    const backup = tempFolder();
    await db.once();
    cpSync(db.folderOf(), backup, { recursive: true });
    await db.sql('DELETE FROM t WHERE id = 1');
    await db.once();

    rmSync(db.folderOf(), { recursive: true });
    cpSync(backup, db.folderOf(), { recursive: true });
    await expect(db.once()).rejects.toMatchObject(NEEDS_RESYNC);
  });

  test('a table that was copied from another database needs resync', async () => {
    const db = await newSource(TABLE);
    await db.once();
    await dropReplication({ connection: db.options.connection, name: db.name });
    const other = await newSource(TABLE, ['t'], 'UTC', await newDatabase());

    const refusal = { ...NEEDS_RESYNC, message: expect.stringContaining('another database') };
    await expect(other.once({ name: db.name, to: () => db.lake() })).rejects.toMatchObject(refusal);
  });

  test("rows that it did not write need resync, whenever they came, and others' upkeep does not", async () => {
    const db = await newSource(TABLE);
    const lake = dataset(db.folderOf(), { format: 'delta' });
    const refusal = { ...NEEDS_RESYNC, message: expect.stringContaining('did not write') };
    await lake.write([{ id: 5, theirs: true }]);
    await expect(db.once()).rejects.toMatchObject(refusal);
    await expectNothingCreated(db);
    await db.once({ resync: true });

    await db.sql("INSERT INTO t VALUES (3, 'c')");
    await db.once();
    expect((await lake.compact()).status).toBe('committed');
    await lake.alter({ comment: 'Orders' });
    await db.once();
    await db.expectEqual();

    const { done } = db.follow();
    await until(async () => (await db.slot()).active);
    await lake.update({ id: 1 }, { v: 'theirs' });
    await db.sql('DELETE FROM t WHERE id = 3');
    await expect(done).rejects.toMatchObject(refusal);
  });

  test('an erasure of the log hides no such rows, and needs no resync by itself', async () => {
    const db = await newSource(TABLE);
    const erase = () => db.lake().maintain({ olderThan: 0, force: true });
    await db.once();
    for (const statement of ["INSERT INTO t VALUES (3, 'c'), (4, 'd')", 'DELETE FROM t WHERE id = 3']) {
      await db.sql(statement);
      await db.once();
      await erase();
      await erase();
    }
    expect(await db.once()).toEqual([]);

    await db.lake().delete({ id: 1 });
    await erase();
    await expect(db.once()).rejects.toMatchObject(NEEDS_RESYNC);
    await db.once({ resync: true });
    expect(
      await db
        .lake()
        .read({ where: { id: 1 } })
        .count(),
    ).toBe(1);
  });

  test('a folder that was copied with its checkpoint first needs no resync', async () => {
    const db = await newSource(TABLE);
    await db.once();
    await db.lake().alter({ comment: 'Orders' });
    await db.lake().maintain({ olderThan: 0, force: true });
    age(db.folderOf(), 1, ['_delta_log/00000000000000000001.checkpoint.parquet']);

    await db.sql('DELETE FROM t WHERE id = 1');
    expect(await db.once()).toEqual(['changes']);
    expect(await db.lake().read().collect()).toEqual([{ id: 2, v: 'b' }]);
  });

  test.each([
    ['a position', 'CREATE TABLE other (id int)'],
    ['changes in another partition', "INSERT INTO t VALUES (3, 'c')"],
    ['a copy', 'TRUNCATE t'],
  ])('so do rows that came while it committed %s', async (_, statement) => {
    const db = await newSource(TABLE);
    const { to, gate, hold } = await heldLake(db, { partitionBy: ['id'] });
    await db.once({ to });
    await db.sql(statement);
    hold();
    const refused = expect(db.once({ to })).rejects.toMatchObject(NEEDS_RESYNC);
    await until(() => gate.isWaiting);
    await db.lake().write([{ id: 9, v: 'theirs' }], { mode: 'append' });
    gate.release();
    await refused;

    await db.once({ to, resync: true });
    await db.expectEqual();
  });

  test.each(['walsender', 'client backend'])('it connects again after its %s has ended', async (kind) => {
    const db = await newSource(TABLE);
    db.follow({ connection: { connectionString: db.options.connection, application_name: db.name } });
    await until(() => db.commits.length > 0);
    const ours = 'application_name = $1 AND backend_type = $2';
    await db.sql(`SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE ${ours}`, [
      db.name,
      kind,
    ]);
    await db.sql('DELETE FROM t WHERE id = 1');

    await until(() => db.commits.at(-1).kind === 'changes');
    await db.expectEqual();
    expect(db.warnings).toContainEqual(expect.stringContaining('will try again. PostgreSQL: '));
  });

  test('a query_timeout in the URL ends neither a copy nor the stream', async () => {
    const db = await newSource(TABLE);
    const url = new URL(db.options.connection);
    url.searchParams.set('query_timeout', '1');
    expect(await db.once({ connection: url.href })).toEqual(['copy']);
    expect(db.warnings.join()).not.toContain('timeout');
  });

  test('a slow lake holds the stream back, and the server neither ends it nor hears of unstored changes', async () => {
    const db = await newSource(TABLE);
    const { to, gate, hold } = await heldLake(db);
    const url = new URL(db.options.connection);
    url.searchParams.set('options', `${url.searchParams.get('options')} -c wal_sender_timeout=6000`);
    await db.once();
    const stored = await storedPosition(db);

    hold();
    await db.sql('DELETE FROM t');
    db.follow({ to, connection: url.href });
    await until(() => gate.isWaiting);
    await db.sql("INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 1000)");

    // A status is due four times in each timeout, so this waits for the second.
    const sender = `SELECT FROM pg_stat_activity JOIN pg_stat_replication USING (pid) WHERE pid = $1
      AND wait_event = 'WalSenderWriteData' AND reply_time > $2::timestamptz + interval '1.6s' AND flush_lsn IS NULL`;
    const [{ active_pid: pid }, [{ now }]] = [await db.slot(), await db.sql('SELECT now()')];
    await until(async () => (await db.sql(sender, [pid, now])).length > 0);
    expect(await confirmedPosition(db)).toBe(stored);

    gate.release();
    await until(() => db.commits.at(-1).inserted === 15_000);
  });

  test('a second process waits for the first, and cannot be undone by it when that has lost the slot', async () => {
    const db = await newSource(TABLE);
    const { to, gate, hold } = await heldLake(db);
    await db.once();
    hold();
    await db.sql("UPDATE t SET v = 'older'");
    const firstWarnings = [];
    db.follow({ to, onWarning: (warning) => firstWarnings.push(warning) });
    await until(() => gate.isWaiting);

    db.follow({ tables: ['t'] });
    await until(() => db.warnings.some((warning) => warning.includes('Another process is replicating')));
    expect(db.commits).toHaveLength(1);

    await db.sql("UPDATE t SET v = 'newer'");
    await db.sql('SELECT pg_terminate_backend($1)', [(await db.slot()).active_pid]);
    await until(
      async () =>
        (await db
          .lake()
          .read({ where: { v: 'newer' } })
          .count()) === 2,
    );
    const version = await db.lake().version();
    gate.release();
    await until(() => firstWarnings.some((warning) => warning.includes('Another process is replicating')));
    expect(await db.lake().version()).toBe(version);
    await db.expectEqual();
  });

  test('no error shows a password', async () => {
    const db = await newSource(TABLE);
    const { host, hostname, port } = new URL(db.options.connection);
    for (const connection of [
      `postgres://postgres:hush-hush@${host}/postgres`,
      `postgres://postgres:hush/hush@${host}/postgres`,
      `postgres://postgres:hush#hush@${host}/postgres`,
      `postgres://postgres:hush-hush@${hostname}:port/postgres`,
      `host=${hostname} port=${port} password=hush-hush`,
      { host: hostname, port: Number(port), user: 'postgres', password: 'hush-hush' },
    ]) {
      const error = await db.once({ connection }).catch((error) => error);
      expect(['ACCESS_DENIED', 'INVALID_OPTION']).toContain(error.code);
      expect(inspect(error, { depth: null })).not.toContain('hush');
    }
  });
});

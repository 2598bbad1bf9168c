import { describe, expect, test } from 'vitest';
import { replicate } from '../../../src/connectors/postgres/index.ts';
import { dataset, month } from '../../../src/index.ts';
import { commitsOf, judgeDelta } from '../../support/delta-judge.ts';
import { duckdb } from '../../support/duckdb.ts';
import { isMissing } from '../../support/emulators.ts';
import { isFullRun } from '../../support/full-run.ts';
import { filesBelow } from '../../support/temp.ts';
import { largeText, newSource, until } from './support.ts';
import * as typed from './typed-values.ts';

const TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');";

const DOCUMENTS = `CREATE TABLE t (id int PRIMARY KEY, n int, body text);
  INSERT INTO t SELECT id, 0, ${largeText('id')} FROM generate_series(1, 20) AS id;`;

describe.skipIf(isMissing('postgres'))('replicate', () => {
  test('copies, then applies changes, and says what it did', async () => {
    const db = await newSource(`${TABLE} ANALYZE t`);
    const progress = [];
    const first = await replicate({ ...db.options, once: true, onProgress: (step) => progress.push(step) });
    const totals = { table: 't', url: db.folderOf(), copied: 2, inserted: 0, updated: 0, deleted: 0 };
    expect(first).toEqual({ tables: [totals] });
    expect(progress.at(-1)).toEqual({ table: `${db.name}.t`, rows: 2, estimatedRows: 2 });

    await db.sql(
      "INSERT INTO t VALUES (3, 'c'); UPDATE t SET v = NULL WHERE id = 1; DELETE FROM t WHERE id = 2",
    );
    const second = await replicate({ ...db.options, once: true });
    expect(second.tables).toEqual([{ ...totals, copied: 0, inserted: 1, updated: 1, deleted: 1 }]);
    await db.expectEqual();

    const { table, kind, lag } = db.commits.at(-1);
    expect({ table, kind }).toEqual({ table: `${db.name}.t`, kind: 'changes' });
    expect(lag.ms).toBeGreaterThan(0);
    expect(lag.bytes).toBeGreaterThanOrEqual(0);
  });

  test('a copy, a change and a new feature each have the userMetadata', async () => {
    const db = await newSource(TABLE);
    await db.once({ userMetadata: 'first' });
    await db.sql("ALTER TABLE t ADD at timestamp; UPDATE t SET at = '2024-03-01' WHERE id = 1");
    await db.once({ userMetadata: 'second' });

    const notes = (await db.lake().history()).map(({ mode, userMetadata }) => `${mode} ${userMetadata}`);
    expect(notes).toEqual(['upsert second', 'alter second', 'overwrite first']);
  });

  test("a copy and a change give the same exact value of each type, whatever the connection's settings", async () => {
    const db = await newSource(`${typed.TYPE_DEFINITIONS}
      CREATE TABLE t (id int PRIMARY KEY, ${typed.TYPED_COLUMNS});
      INSERT INTO t VALUES (1, ${typed.TYPED_ROW}); INSERT INTO t VALUES (2)`);
    const url = new URL(db.options.connection);
    const odd = Object.entries(typed.ODD_SETTINGS).map(
      ([name, value]) => `-c ${name}=${value.replace(' ', '')}`,
    );
    url.searchParams.set('options', [url.searchParams.get('options'), ...odd].join(' '));

    await db.once({ connection: url.href });
    await db.sql(`INSERT INTO t VALUES (3, ${typed.TYPED_ROW}); INSERT INTO t VALUES (4)`);
    expect(await db.once({ connection: url.href })).toEqual(['changes']);

    expect((await db.lake().read().schema()).slice(1)).toEqual(typed.EXPECTED_TYPES);
    const files = `'${db.folderOf()}/*.parquet'`;
    const rows = await duckdb(`SELECT COLUMNS(* EXCLUDE id)::varchar FROM ${files} ORDER BY id`);
    expect(rows).toEqual([
      typed.EXPECTED_TEXTS,
      typed.EXPECTED_NULLS,
      typed.EXPECTED_TEXTS,
      typed.EXPECTED_NULLS,
    ]);
  });

  test.each(['DEFAULT', 'FULL'])(
    'keeps a large value that an update leaves alone, also when the key changes, with REPLICA IDENTITY %s',
    async (identity) => {
      const db = await newSource(`${DOCUMENTS} ALTER TABLE t REPLICA IDENTITY ${identity}`);
      await db.once();
      await db.sql(`
        UPDATE t SET n = 1 WHERE id = 1;
        UPDATE t SET id = 102 WHERE id = 2; UPDATE t SET id = 202 WHERE id = 102; UPDATE t SET n = 2 WHERE id = 202;
        UPDATE t SET id = 0 WHERE id = 3; UPDATE t SET id = 3 WHERE id = 4; UPDATE t SET id = 4 WHERE id = 0;
        UPDATE t SET body = ${largeText("'new'")} WHERE id = 5; UPDATE t SET id = 105 WHERE id = 5;
        DELETE FROM t WHERE id = 6; INSERT INTO t VALUES (6, 0, ${largeText("'again'")}); UPDATE t SET id = 106 WHERE id = 6;
        DELETE FROM t WHERE id = 7; UPDATE t SET id = 7 WHERE id = 8;
        ALTER TABLE t ADD more text; UPDATE t SET more = body WHERE id = 9; UPDATE t SET id = 109 WHERE id = 9`);
      expect(await db.once()).toEqual(['changes']);
      await db.expectEqual();
    },
  );

  test('copies the table if the large values of moved rows do not fit in memory', async () => {
    const db = await newSource(DOCUMENTS);
    await db.once();
    await db.sql('UPDATE t SET id = id + 100');
    expect(await db.once({ maxMemory: 1024 * 1024 })).toEqual(['copy']);
    await db.expectEqual();
  });

  test('follows a key of several columns, one that is a large value or an array, and an index as the identity', async () => {
    const db = await newSource(
      `CREATE TABLE t (a text, b int[], c text, n int, PRIMARY KEY (a, b) INCLUDE (n));
      INSERT INTO t VALUES (left(${largeText(1)}, 2500), '{1}', ${largeText(2)}, 0), ('x', '{1,2}', ${largeText(3)}, 0);
      CREATE TABLE u (id int PRIMARY KEY, code text NOT NULL CONSTRAINT by_code UNIQUE);
      ALTER TABLE u REPLICA IDENTITY USING INDEX by_code; INSERT INTO u VALUES (1, 'a'), (2, 'b')`,
      ['t', 'u'],
    );
    await db.once();
    await db.sql(`UPDATE t SET n = 1; UPDATE t SET b = b || 3;
      UPDATE u SET id = 5 WHERE id = 1; DELETE FROM u WHERE id = 2`);
    expect(await db.once()).toEqual(['changes', 'changes']);

    await db.sql('ALTER TABLE t ALTER b TYPE text');
    for (const table of ['t', 'u']) await db.expectEqual(table);
  });

  test('TRUNCATE empties a table, in order', async () => {
    const db = await newSource(TABLE);
    await db.once();
    await db.sql("INSERT INTO t VALUES (3, 'before'); TRUNCATE t; INSERT INTO t VALUES (1, 'after')");
    await db.once();
    expect(await judgeDelta(db.folderOf())).toEqual([{ id: 1, v: 'after' }]);

    await db.sql('TRUNCATE t');
    await db.once();
    expect(await db.lake().read().count()).toBe(0);
  });

  test('each commit holds whole transactions, in the order in which they committed', async () => {
    const db = await newSource(
      'CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 4), 0',
    );
    const slow = await db.connect();
    await db.once();
    await slow.query('BEGIN; UPDATE t SET n = n + 5 WHERE id = 1');
    await db.sql('UPDATE t SET n = n + 1 WHERE id = 2; UPDATE t SET n = n - 1 WHERE id = 3');
    await db.sql('BEGIN; UPDATE t SET n = 99 WHERE id = 4; ROLLBACK');
    await db.once({ commitEvery: { rows: 1 } });
    await slow.query(
      'SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; UPDATE t SET n = n - 5 WHERE id = 2; COMMIT',
    );
    await db.sql('UPDATE t SET n = -n');
    await db.once({ commitEvery: { rows: 1 } });

    const states = [];
    for (const { version } of db.commits) {
      const rows = await db.lake().read({ asOf: version }).collect();
      states.push(
        rows
          .sort((a, b) => a.id - b.id)
          .map(({ n }) => n)
          .join(),
      );
    }
    expect(states).toEqual(['0,0,0,0', '0,1,-1,0', '5,-4,-1,0', '-5,4,1,0']);
  });

  test('a transaction far larger than maxMemory is one commit', async () => {
    const count = isFullRun ? 1_000_000 : 20_000;
    const db = await newSource(TABLE);
    await db.once();
    await db.sql(`INSERT INTO t SELECT n, repeat(n::text, 30) FROM generate_series(3, ${count}) AS n`);
    expect(await db.once({ maxMemory: 1024 * 1024, commitEvery: { bytes: 1000 } })).toEqual(['changes']);
    const whole = 'count(DISTINCT id)::int AS ids, count(*) FILTER (v = repeat(id::text, 30))::int AS texts';
    expect(await duckdb(`SELECT ${whole} FROM '${db.folderOf()}/*.parquet'`)).toEqual([
      { ids: count, texts: count - 2 },
    ]);
  });

  test('the first copies are of one moment, and what is written meanwhile comes once', async () => {
    const db = await newSource(`${TABLE} CREATE TABLE u (id int PRIMARY KEY)`, ['t', 'u']);
    const kinds = [];
    async function onCommit({ kind, rows }) {
      if (kinds.push(`${kind} ${rows}`) === 1)
        await db.sql("INSERT INTO t VALUES (3, 'c'); INSERT INTO u VALUES (1)");
    }
    await db.once({ onCommit });
    await db.once({ onCommit });
    expect(kinds).toEqual(['copy 2', 'copy 0', 'changes 1', 'changes 1']);
  });

  test('only the listed columns reach the lake, and generated ones are left out with a warning', async () => {
    const db = await newSource(
      `CREATE TABLE t (secret text, id int PRIMARY KEY, v text); INSERT INTO t VALUES ('hush', 1, 'a');
      CREATE TABLE u (twice int GENERATED ALWAYS AS (2 * id) STORED, id int PRIMARY KEY); INSERT INTO u (id) VALUES (1)`,
      [{ table: 't', columns: ['v', 'id'] }, 'u'],
    );
    await db.once();
    await db.sql(
      "INSERT INTO t VALUES ('hush', 2, 'b'); ALTER TABLE t ADD x int DEFAULT 1; INSERT INTO u (id) VALUES (2)",
    );
    expect(await db.once()).toEqual(['changes', 'changes']);

    expect(await duckdb(`FROM '${db.folderOf()}/*.parquet' ORDER BY id`)).toEqual([
      { id: 1, v: 'a' },
      { id: 2, v: 'b' },
    ]);
    expect(await duckdb(`FROM '${db.folderOf('u')}/*.parquet' ORDER BY id`)).toEqual([{ id: 1 }, { id: 2 }]);
    expect(db.warnings).toContainEqual(expect.stringMatching(/generated columns, so 'twice' of \w+\.u /));

    expect(await db.once({ tables: ['t', 'u'] })).toEqual(['copy']);
    await db.expectEqual();
  });

  test.each(['a copy', 'a change'])(
    'infinity in %s names its table, key and column, and the schema that keeps it',
    async (when) => {
      const db = await newSource('CREATE TABLE t (id int PRIMARY KEY, due date)');
      if (when === 'a change') await db.once();
      await db.sql("INSERT INTO t VALUES (7, 'infinity')");
      await expect(db.once()).rejects.toThrow(
        /In \w+\.t, the row { id: '7' } has 'infinity' in column 'due'.* schema: { due: 'string' }/,
      );

      await db.once({ tables: [{ table: 't', schema: { due: 'string' } }] });
      expect(await judgeDelta(db.folderOf())).toEqual([{ id: 7, due: 'infinity' }]);
    },
  );

  test("a function gives each table's dataset, with its own partitions, types and properties", async () => {
    const db = await newSource(`CREATE TABLE t (id int PRIMARY KEY, at timestamptz, total numeric, body text);
      INSERT INTO t SELECT n, '2025-03-01', 1.5, ${largeText('n')} FROM generate_series(1, 3) AS n`);
    const more = {
      to: ({ name }) =>
        dataset(db.folderOf(name), {
          partitionBy: month('at', { as: 'month' }),
          schema: { id: 'long', total: 'decimal(9,2)' },
        }),
      properties: { 'delta.enableDeletionVectors': 'true', 'delta.enableChangeDataFeed': 'true' },
    };
    await db.once(more);
    await db.sql("UPDATE t SET at = '2025-04-01', id = 11 WHERE id = 1; DELETE FROM t WHERE id = 2");
    expect(await db.once(more)).toEqual(['changes']);

    const rows = (await judgeDelta(db.folderOf())).map(({ id, total, month, body }) => [
      id,
      total,
      month,
      body.length,
    ]);
    expect(rows.sort()).toEqual([
      ['11', '1.50', '2025-04', 9600],
      ['3', '1.50', '2025-03', 9600],
    ]);
    expect(
      commitsOf(db.folderOf())
        .flat()
        .some(({ add }) => add?.deletionVector),
    ).toBe(true);
  });

  test("a table's name stays one folder", async () => {
    const table = '"../A=b ""c"".d"';
    const db = await newSource(
      `CREATE TABLE ${table} ("i d" int PRIMARY KEY); INSERT INTO ${table} VALUES (1)`,
      [table],
    );
    await db.once();
    await db.sql(`UPDATE ${table} SET "i d" = 2`);
    await db.once();

    const folder = '%2E%2E%2FA%3Db%20%22c%22%2Ed';
    expect(filesBelow(db.options.to).filter((path) => !path.startsWith(`${db.name}/${folder}/`))).toEqual([]);
    expect(await judgeDelta(db.folderOf(folder))).toEqual([{ 'i d': 2 }]);
  });

  test('with maintain it also deletes the files that have passed their retention', async () => {
    const db = await newSource(TABLE);
    const properties = { 'delta.deletedFileRetentionDuration': 'interval 0 seconds' };
    await db.once({ properties });
    const [{ path: first }] = db.commits[0].files;
    await db.sql("UPDATE t SET v = 'new'");
    await db.once();
    expect(filesBelow(db.folderOf())).toContain(first);

    await db.once({ maintain: true });
    expect(filesBelow(db.folderOf())).not.toContain(first);
    await db.expectEqual();
  });

  test.runIf(isFullRun)('runs until its signal, and compacts the files that it writes', async () => {
    const db = await newSource(TABLE);
    await db.once();
    for (let id = 3; id < 55; id++) await db.sql(`INSERT INTO t VALUES (${id})`);
    const { stop } = db.follow({ commitEvery: { rows: 1 } });
    await until(() => db.commits.length === 53);
    expect((await stop()).tables[0].inserted).toBe(52);

    expect((await db.lake().describe()).files).toBeLessThan(10);
    await db.expectEqual();
  });
});

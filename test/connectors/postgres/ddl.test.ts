import { describe, expect, test } from 'vitest';
import { judgeDelta } from '../../support/delta-judge.ts';
import { isMissing } from '../../support/emulators.ts';
import { newSource, until } from './support.ts';

const PLAIN = `CREATE TYPE mood AS ENUM ('sad', 'glad');
  CREATE TABLE t (id int PRIMARY KEY, a int, b int, m mood, s varchar(5));
  INSERT INTO t VALUES (1, 10, 100, 'sad', 'x'), (2, 20, 200, 'glad', 'y');`;

const PARTITIONED = `CREATE TABLE t (id int PRIMARY KEY, a int) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
  CREATE TABLE high (a int, id int PRIMARY KEY); ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
  INSERT INTO t VALUES (1, 10), (2, 20), (11, 110);`;

const range = (from) => `FOR VALUES FROM (${from}) TO (${from + 10})`;
const create = (name, from) => `CREATE TABLE ${name} PARTITION OF t ${range(from)}`;
const createAlone = (name) => `CREATE TABLE ${name} (LIKE t INCLUDING ALL)`;
const attach = (name, from) => `ALTER TABLE t ATTACH PARTITION ${name} ${range(from)}`;

/** Runs each step between two catch-ups. A step is its statements, and the kind of commit that must follow them. */
async function expectSteps(setUp, steps) {
  const db = await newSource(setUp);
  await db.once();
  for (const [statements, kind] of steps) {
    for (const statement of statements.split(';')) await db.sql(statement);
    expect(await db.once(), statements).toEqual(kind ? [kind] : []);
    await db.expectEqual();
  }
  return db;
}

describe.skipIf(isMissing('postgres'))('replicate and DDL', () => {
  test('DDL that leaves old rows as they are needs no copy', async () => {
    await expectSteps(PLAIN, [
      ['ALTER TABLE t ADD c int', undefined],
      [
        "UPDATE t SET a = 1 WHERE id = 1; ALTER TABLE t ADD d text; UPDATE t SET d = 'new' WHERE id = 2",
        'changes',
      ],
      ['ALTER TABLE t ADD e int; DELETE FROM t WHERE id = 2', 'changes'],
      [
        'ALTER TABLE t ALTER c SET DEFAULT 5, ALTER s TYPE varchar(9); CREATE INDEX ON t (a); INSERT INTO t VALUES (3)',
        'changes',
      ],
    ]);
  });

  test('DDL that sends nothing, and may change old rows, leads to a copy', async () => {
    await expectSteps(
      PLAIN,
      [
        'ALTER TABLE t ADD c int DEFAULT 7; ALTER TABLE t ALTER c DROP DEFAULT',
        'ALTER TABLE t ADD d serial',
        'ALTER TABLE t ALTER a TYPE int USING a * 2',
        "ALTER TABLE t ALTER b TYPE text USING b || 'x'",
        'ALTER TABLE t RENAME c TO renamed',
        'ALTER TABLE t DROP renamed',
        'ALTER TABLE t DROP d; ALTER TABLE t ADD d int',
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
        'ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (a); UPDATE t SET id = 1',
        'CREATE TABLE fresh (id int PRIMARY KEY, z int); INSERT INTO fresh VALUES (9, 9); ALTER TABLE t RENAME TO old; ALTER TABLE fresh RENAME TO t',
        'DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, z int)',
      ].map((statements) => [statements, 'copy']),
    );
  });

  test('DDL that is undone before the next check is found too', async () => {
    const swap = 'ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b';
    const rename = (from, to) => `ALTER TYPE mood RENAME VALUE '${from}' TO '${to}'`;
    await expectSteps(
      PLAIN,
      [
        `${swap}; UPDATE t SET a = 0; ${swap}`,
        'ALTER TABLE t ADD c int; UPDATE t SET c = 1; ALTER TABLE t DROP c; ALTER TABLE t ADD c int',
        `${rename('sad', 'blue')}; UPDATE t SET a = 3; ${rename('blue', 'sad')}`,
        'ALTER TABLE t ALTER a SET NOT NULL; UPDATE t SET a = id; CREATE UNIQUE INDEX by_a ON t (a); ' +
          'ALTER TABLE t REPLICA IDENTITY USING INDEX by_a; UPDATE t SET id = id + 5; ALTER TABLE t REPLICA IDENTITY DEFAULT',
      ].map((statements) => [statements, 'copy']),
    );
  });

  test('a partitioned table is one table, whose partitions may come and go', async () => {
    await expectSteps(PARTITIONED, [
      ['UPDATE t SET id = 12 WHERE id = 1; UPDATE high SET a = 0; DELETE FROM t WHERE id = 11', 'changes'],
      ['ALTER TABLE t ADD c int DEFAULT 1', 'copy'],
      [`ALTER TABLE t DETACH PARTITION high; UPDATE high SET a = 5; ${attach('high', 10)}`, 'copy'],
      ['ALTER TABLE t DETACH PARTITION high', 'copy'],
      [attach('high', 10), 'copy'],
      ['TRUNCATE low', 'copy'],
      ['DROP TABLE high', 'copy'],
    ]);
  });

  test('a new partition that brings no rows needs no copy', async () => {
    await expectSteps(PARTITIONED, [
      [`${create('a', 20)}; INSERT INTO t VALUES (21, 1); UPDATE t SET id = 22 WHERE id = 1`, 'changes'],
      [`BEGIN; ${createAlone('b')}; ${attach('b', 30)}; COMMIT`, undefined],
      ['INSERT INTO b VALUES (31, 1)', 'changes'],
      [
        `${create('c', 40)} PARTITION BY LIST (id); CREATE TABLE d PARTITION OF c DEFAULT; INSERT INTO t VALUES (41)`,
        'changes',
      ],
      ['DROP TABLE a', 'copy'],
    ]);
  });

  test('a new partition whose rows came or went unseen leads to a copy', async () => {
    await expectSteps(
      PARTITIONED,
      [
        `${create('a', 20)}; INSERT INTO t VALUES (21); DROP TABLE a`,
        `${create('a', 20)}; INSERT INTO t VALUES (21); TRUNCATE a`,
        `BEGIN; ${createAlone('b')}; INSERT INTO b VALUES (31); ${attach('b', 30)}; COMMIT`,
        `BEGIN; SAVEPOINT s; ${create('c', 40)}; INSERT INTO t VALUES (41); TRUNCATE c; COMMIT`,
        `${create('d', 50)}; INSERT INTO t VALUES (51); ALTER TABLE t DETACH PARTITION d; DELETE FROM d; VACUUM d; ${attach('d', 50)}`,
        `${createAlone('e')} PARTITION BY LIST (id); CREATE TABLE f PARTITION OF e DEFAULT; INSERT INTO e VALUES (61); ${attach('e', 60)}`,
      ].map((statements) => [statements, 'copy']),
    );
  });

  test('a running replication follows new partitions, also one that it saw written as a table of its own', async () => {
    const db = await newSource(PARTITIONED);
    db.follow();
    await until(() => db.commits.length === 1);
    for (const [statements, kind] of [
      [`${createAlone('a')}; INSERT INTO a VALUES (21); ${attach('a', 20)}`, 'copy'],
      ['INSERT INTO a VALUES (22)', 'changes'],
      [`${create('b', 30)}; INSERT INTO t VALUES (31)`, 'changes'],
    ]) {
      const before = db.commits.length;
      for (const statement of statements.split(';')) await db.sql(statement);
      await until(() => db.commits.length > before);
      expect(db.commits.at(-1).kind, statements).toBe(kind);
    }
    await db.expectEqual();
  });

  test('a new column gets the Delta feature that it needs', async () => {
    const db = await newSource('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)');
    await db.once();
    await db.sql(
      `ALTER TABLE t ADD "seen at" timestamp; UPDATE t SET "seen at" = '2025-03-01 12:00' WHERE id = 1`,
    );
    expect(await db.once()).toEqual(['changes']);

    const rows = (await judgeDelta(db.folderOf())).sort((a, b) => a.id - b.id);
    expect(rows).toEqual([
      { id: 1, 'seen at': '2025-03-01 12:00:00' },
      { id: 2, 'seen at': null },
    ]);
    expect(db.warnings.join()).toMatch(/timestampNtz.*columnMapping/);

    await db.sql('ALTER TABLE t DROP "seen at", ADD "a b" int DEFAULT 3');
    expect(await db.once()).toEqual(['copy']);
    await db.expectEqual();
  });

  test('a rewrite between the snapshot and the copy, which empties the table for that snapshot, is never committed', async () => {
    const db = await newSource(`CREATE TABLE first (id int PRIMARY KEY); ${PLAIN}`, ['first', 't']);
    const copies = [];
    async function onCommit({ rows }) {
      if (copies.push(rows) === 1) await db.sql('ALTER TABLE t ALTER a TYPE int USING a + 1');
    }
    await db.once({ onCommit });
    expect(copies).toEqual([0, 2]);
    await db.expectEqual();
  });

  test('a running replication finds DDL while no change comes, and follows the table that takes a name', async () => {
    const db = await newSource(PLAIN);
    db.follow();
    await until(() => db.commits.length === 1);
    await db.sql(`CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (9);
      ALTER TABLE t RENAME TO old; ALTER TABLE fresh RENAME TO t`);
    await until(() => db.commits.at(-1).rows === 1);
    await db.sql('INSERT INTO t VALUES (10); UPDATE old SET a = 0');
    await until(() => db.commits.at(-1).kind === 'changes');

    await db.expectEqual();
    expect(await db.published()).toEqual(['t']);
  });

  test('a table that leaves tables leaves the publication, and is copied when it returns', async () => {
    const db = await newSource(`${PLAIN} CREATE TABLE u (id int PRIMARY KEY)`);
    await db.once();
    expect(await db.once({ tables: ['t', 'u'] })).toEqual(['copy']);
    await db.once({ tables: ['u'] });
    expect(await db.published()).toEqual(['u']);
    expect(db.warnings.join('\n').match(/^\w+ is not among the tables/gm)).toEqual([
      't is not among the tables',
    ]);

    await db.sql('DELETE FROM t WHERE id = 1');
    await db.once({ tables: ['u'] });
    expect(await db.once({ tables: ['t', 'u'] })).toEqual(['copy']);
    await db.expectEqual();
  });

  test.each(["SET (publish = 'insert')", 'SET TABLE t WHERE (id > 1)'])(
    'after ALTER PUBLICATION … %s it mends the publication, and copies',
    async (change) => {
      const db = await newSource(PLAIN);
      await db.once();
      await db.sql(`ALTER PUBLICATION ${db.name} ${change}`);
      await db.sql('UPDATE t SET a = 0');
      expect(await db.once()).toEqual(['copy']);
      await db.sql('UPDATE t SET a = 1');
      expect(await db.once()).toEqual(['changes']);
      await db.expectEqual();
    },
  );
});

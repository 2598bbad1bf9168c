// A seeded workload on three tables, and the command replicating it while it is killed again and again.
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { expect } from 'vitest';
import { replicate } from '../../../src/connectors/postgres/index.ts';
import { dataset } from '../../../src/index.ts';
import { startScript } from '../../support/connectors.ts';
import { seeded } from '../../support/seeded.ts';
import { expectEqual, largeText, newSource, onDisk } from './support.ts';

const TABLES = ['orders', 'notes', 'events'];
const IDS = 300;

const COUNTED_LINE = /max_slot_wal_keep_size|^{/;

const COLUMNS = '(id int PRIMARY KEY, n bigint, total numeric(12,2), mood mood, body text)';
const rowsFor = (ids, seed) =>
  `SELECT id, ${seed}, id / 8.0, 'm0', CASE WHEN id % 5 = 0 THEN ${largeText(`id || '/${seed}'`)} ELSE 'v${seed}' END FROM ${ids} AS id`;
const insert = (table, ids, seed) => `INSERT INTO ${table} (id, n, total, mood, body) ${rowsFor(ids, seed)}`;

const SET_UP = `
  CREATE TYPE mood AS ENUM ('m0', 'm1');
  CREATE TABLE orders ${COLUMNS};
  CREATE TABLE notes ${COLUMNS}; ALTER TABLE notes REPLICA IDENTITY FULL;
  CREATE TABLE events ${COLUMNS} PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF events FOR VALUES FROM (MINVALUE) TO (${IDS / 2});
  CREATE TABLE high PARTITION OF events FOR VALUES FROM (${IDS / 2}) TO (MAXVALUE);
  ${TABLES.map((table) => insert(table, `generate_series(0, ${IDS - 1}, 2)`, 0)).join(';')}`;

const ATTACH_HIGH = `ALTER TABLE events ATTACH PARTITION high FOR VALUES FROM (${IDS / 2}) TO (MAXVALUE)`;

/** Each gives statements for a table. `name` is new each time. */
const DDL = [
  (table, name) => [
    `ALTER TABLE ${table} ADD ${name} int`,
    `UPDATE ${table} SET ${name} = id WHERE id % 7 = 0`,
  ],
  (table, name) => [`ALTER TABLE ${table} ADD ${name} int DEFAULT 7`],
  (table, name) => [`ALTER TABLE ${table} ADD ${name} int DEFAULT floor(random() * 9)`],
  (table) => [`ALTER TABLE ${table} ALTER n TYPE bigint USING n + 1`],
  (table) => [`ALTER TABLE ${table} ALTER total TYPE numeric(14,3)`],
  (table, name) => [`ALTER TABLE ${table} RENAME spare TO ${name}`, `ALTER TABLE ${table} ADD spare int`],
  (table) => [`ALTER TABLE ${table} DROP spare`, `ALTER TABLE ${table} ADD spare int`],
  (table) => [`TRUNCATE ${table}; ${insert(table, `generate_series(0, ${IDS - 1}, 3)`, 1)}`],
  (table) => [`VACUUM FULL ${table}`],
  (_, name) => [`ALTER TYPE mood RENAME VALUE 'm1' TO '${name}'`, "ALTER TYPE mood ADD VALUE 'm1'"],
  (_, name) => [
    `CREATE TABLE ${name} (LIKE orders INCLUDING ALL); INSERT INTO ${name} SELECT * FROM orders WHERE id % 9 > 0`,
    `ALTER TABLE orders RENAME TO old_${name}; ALTER TABLE ${name} RENAME TO orders`,
  ],
  () => ['ALTER TABLE events DETACH PARTITION high', 'UPDATE high SET n = -n', ATTACH_HIGH],
  () => ['DROP TABLE high; CREATE TABLE high (LIKE events INCLUDING ALL)', ATTACH_HIGH],
  () => ['TRUNCATE low'],
];

/** One statement on the rows whose ids have this parity, so that two transactions never wait for each other. */
function changeOf(random, parity) {
  const table = TABLES[random(TABLES.length)];
  const someId = () => 2 * random(IDS / 2) + parity;
  const [id, other, seed] = [someId(), someId(), random(1e6)];
  const near = `id BETWEEN ${id} AND ${id + 20} AND id % 2 = ${parity}`;
  const changes = [
    `${insert(table, `generate_series(${id}, ${id + 12}, 2)`, seed)} ON CONFLICT DO NOTHING`,
    `UPDATE ${table} SET n = n + ${seed}, spare = ${seed} WHERE ${near}`,
    `UPDATE ${table} SET total = NULL, mood = 'm1' WHERE ${near}`,
    `UPDATE ${table} SET body = ${largeText(seed)} WHERE id = ${id}`,
    `DELETE FROM ${table} WHERE id = ${other};
      UPDATE ${table} SET id = ${other} WHERE id = (SELECT min(id) FROM ${table} WHERE ${near} AND length(body) > 99)`,
    `DELETE FROM ${table} WHERE id IN (${id}, ${other})`,
  ];
  return changes[random(changes.length)];
}

/** Two transactions that overlap. Either may commit first, or be rolled back. */
async function overlap(random, clients) {
  for (const client of clients) await client.query('BEGIN');
  for (let step = random(6); step >= 0; step--) {
    const parity = random(2);
    await clients[parity].query(changeOf(random, parity));
  }
  for (const client of random(2) ? clients : clients.toReversed())
    await client.query(random(5) ? 'COMMIT' : 'ROLLBACK');
}

/**
 * In each round the command is killed twice beside the workload, and then the tables must catch up and be equal. A copy
 * would hide a wrong change, so only every other round has DDL. Those take `ddlPerRound` kinds of it in turn.
 */
export async function replicateWithKills(store, { seed, rounds, ddlPerRound, read = undefined }) {
  const random = seeded(seed);
  const folder = await store.fresh();
  const db = await newSource(
    `${SET_UP}; ${TABLES.map((table) => `ALTER TABLE ${table} ADD spare int`).join(';')}`,
    TABLES,
  );
  const clients = [await db.connect(), await db.connect()];
  const properties = seed % 2 === 0 ? { 'delta.enableDeletionVectors': 'true' } : undefined;
  const args = [
    'dist/cli.js',
    'replicate',
    folder.url,
    '--name',
    db.name,
    '--tables',
    TABLES.join(),
    '--json',
  ];
  if (properties) args.push('--properties', 'delta.enableDeletionVectors=true');
  let ddlCount = seed;

  async function changeSchema() {
    const statements = DDL[ddlCount++ % DDL.length](TABLES[random(TABLES.length)], `x${ddlCount}`);
    for (const statement of statements) await db.sql(statement);
  }

  /** Kills the command a moment after it has printed this many lines. The first comes when it has the slot, and each other is a commit. */
  async function runUntilKilled(lines, ddl) {
    const env = { ...folder.env, ...db.env };
    const child = startScript([...args, '--commit-every', '20ms'], env, ['ignore', 'pipe', 'pipe']);
    const exited = once(child, 'exit');
    const delay = random(60);
    const printed = [];
    function onLine(line) {
      const counts = printed.filter((earlier) => COUNTED_LINE.test(earlier)).length;
      printed.push(line);
      if (counts + 1 === lines && COUNTED_LINE.test(line))
        setTimeout(delay).then(() => child.kill('SIGKILL'));
    }
    for (const output of [child.stdout, child.stderr]) createInterface(output).on('line', onLine);

    for (let steps = 0; steps < ddl || (child.exitCode ?? child.signalCode) === null; steps++) {
      await overlap(random, clients);
      if (steps < ddl) await changeSchema();
      await setTimeout(10);
    }
    expect((await exited)[1], printed.join('\n')).toBe('SIGKILL');
    return printed;
  }

  const to = ({ schema, name }) => dataset(`${folder.url}/${schema}/${name}`, folder.options);
  for (let round = 0; round < rounds; round++) {
    const ddl = round % 2 === 0 ? ddlPerRound : 0;
    const printed = [
      ...(await runUntilKilled(round === 0 ? 1 : 1 + random(4), Math.floor(ddl / 2))),
      ...(await runUntilKilled(2 + random(3), Math.ceil(ddl / 2))),
    ];
    await overlap(random, clients);

    const onCommit = (commit) => printed.push(JSON.stringify(commit));
    await replicate({ ...db.options, to, properties, onCommit, once: true });
    if (ddl === 0) expect(printed.join('\n')).not.toContain('"kind":"copy"');
    const copy = await onDisk(folder);
    for (const table of TABLES) await expectEqual(clients[0], table, `${copy}/${db.name}/${table}`, read);
  }
}

export const KINDS_OF_DDL = DDL.length;

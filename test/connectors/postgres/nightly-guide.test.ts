// The three ways in which a load by `updated_at` usually loses changes, against each way that the guides show.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { judgeDelta } from '../../support/delta-judge.ts';
import { isMissing } from '../../support/emulators.ts';
import { isFullRun } from '../../support/full-run.ts';
import { blocksIn, newProject } from '../../support/guides.ts';
import { newDatabase } from '../../support/postgres.ts';
import { newSource } from './support.ts';

const { code: replicateCommand } = blocksIn('postgres.md').find(({ code }) => code.includes('--once'));

const WAYS = [
  ['node watermark.mjs', 'orders'],
  ...(isFullRun
    ? [
        ['node snapshot.mjs', 'orders'],
        [replicateCommand, 'public/orders'],
      ]
    : []),
];

/** A table whose sessions are all in Tokyo, and a function that runs one night and compares the totals. */
async function newNights(command, path, timeType) {
  const db = await newSource(
    `CREATE TABLE orders (id int PRIMARY KEY, total int, updated_at ${timeType} NOT NULL)`,
    [],
    'Asia/Tokyo',
    // The open transactions of other tests would hold the watermark back.
    await newDatabase(),
  );
  await db.sql("INSERT INTO orders SELECT generate_series(1, 3), 0, now() - interval '1 minute'");
  const cwd = newProject();
  const env = { ...process.env, ...db.env, TZ: 'UTC', npm_config_offline: 'true' };
  const ownNames = (text) => text.replace('--name lake', `--name ${db.name}`).replace('public', db.name);

  async function night() {
    await promisify(execFile)('sh', ['-ec', ownNames(command)], { cwd, env });
    const totals = (rows) => Object.fromEntries(rows.map(({ id, total }) => [id, total]));
    expect(totals(await judgeDelta(`${cwd}/lake/${ownNames(path)}`))).toEqual(
      totals(await db.sql('TABLE orders')),
    );
  }
  return { db, night };
}

const change = (id, total) => `UPDATE orders SET total = ${total}, updated_at = now() WHERE id = ${id}`;

describe.skipIf(isMissing('postgres')).each(WAYS)('%s', (command, path) => {
  test('a row dated next year hides no later change', async () => {
    const { db, night } = await newNights(command, path, 'timestamptz');
    await db.sql("UPDATE orders SET updated_at = now() + interval '1 year' WHERE id = 1");
    await night();
    await db.sql(`${change(1, 5)}; ${change(2, 6)}`);
    await night();
  });

  test('an updated_at with no zone, in Tokyo, hides none', async () => {
    const { db, night } = await newNights(command, path, 'timestamp');
    await night();
    await db.sql(change(1, 5));
    await night();
  });

  test('a transaction that began before a night, and commits after it, wins', async () => {
    const { db, night } = await newNights(command, path, 'timestamptz');
    const late = await db.connect();
    await night();
    await late.query('BEGIN; SELECT pg_sleep(1.1)');
    await db.sql(change(1, 5));
    await night();
    await late.query(`${change(1, 6)}; COMMIT`);
    await night();
  });
});

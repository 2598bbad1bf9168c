// What needs a server with settings of its own. Each takes seconds to start, so these run only in a full run.
import { describe, expect, onTestFinished, test } from 'vitest';
import { postgres } from '../../../infra/emulators/postgres.ts';
import { startProcess } from '../../../infra/emulators/process.ts';
import { isFullRun } from '../../support/full-run.ts';
import { newSource, until } from './support.ts';

const TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');";

async function sourceWith(setting) {
  const { env, stop } = await startProcess({
    ...postgres,
    async command(port, folder) {
      const command = await postgres.command(port, folder);
      return { ...command, args: [...command.args, '-c', setting] };
    },
  });
  onTestFinished(stop);
  return newSource(`SET synchronous_commit = local; ${TABLE}`, ['t'], 'UTC', env.DATABASE_URL);
}

describe.skipIf(!isFullRun || postgres.lacks())('replicate on a server', () => {
  test.each([
    ['wal_level=replica', 'ALTER SYSTEM SET wal_level = logical'],
    ['max_replication_slots=1', 'ALTER SYSTEM SET max_replication_slots = 10'],
    ['max_wal_senders=0', 'ALTER SYSTEM SET max_wal_senders = 10'],
  ])('with %s names the setting', async (setting, mend) => {
    const db = await sourceWith(setting);
    await expect(db.once()).rejects.toMatchObject({
      code: 'UNSUPPORTED',
      message: expect.stringContaining(mend),
    });
  });

  test('with no slot left for its copy names the setting, and leaves nothing', async () => {
    const db = await sourceWith('max_replication_slots=2');
    await db.sql("SELECT pg_create_physical_replication_slot('theirs')");
    await expect(db.once()).rejects.toThrow('Raise max_replication_slots');
    expect(await db.slot()).toBeUndefined();
  });

  test('that has removed the WAL of the slot needs resync, and gives no warning of an unlimited size', async () => {
    const db = await sourceWith('max_slot_wal_keep_size=1MB');
    await db.once();
    expect(db.warnings).toEqual([]);
    while ((await db.slot()).wal_status !== 'lost')
      await db.sql("UPDATE t SET v = v || 'x'; SELECT pg_switch_wal(); CHECKPOINT");

    await expect(db.once()).rejects.toThrow(/was invalidated.*resync/);
    await db.once({ resync: true });
    await db.expectEqual();
  });

  test('that takes any client for a synchronous standby does not count as one', async () => {
    const db = await sourceWith('synchronous_standby_names=*');
    db.follow();
    await until(() => db.commits.length > 0);
    await db.sql('DELETE FROM t');
    await until(() => db.commits.length > 1);
    const states = async () =>
      (await db.sql('SELECT sync_state FROM pg_stat_replication')).map(Object.values).join();
    await until(async () => (await states()) === 'async');
  });
});

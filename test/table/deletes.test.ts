import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { cli } from '../support/cli.ts';
import { onDisk } from '../support/protocols.ts';
import { expectFailure, idsOf } from '../support/rows.ts';
import { age, DAY, touch } from './delta/upkeep/support.ts';

const UPSERT = { mode: 'upsert', key: 'id', latestBy: 'rev', deleteWhen: { op: 'd' } };

const remove = (table, ...ids) =>
  table.write(
    ids.map((id) => ({ id, rev: 5, op: 'd' })),
    UPSERT,
  );

/** Sends a row of each key that is older than its delete, and gives the keys that the table then has. */
async function afterOlderRows(table, ...ids) {
  await table.write(
    ids.map((id) => ({ id, rev: 2 })),
    UPSERT,
  );
  return idsOf(table);
}

async function tableWithRow(kind) {
  const table = await kind.fresh();
  await table.write([{ id: 0, rev: 1 }], UPSERT);
  return table;
}

const folderOf = (table) => join(table.url, '_lakesink/deletes');
const filesOf = (table) => readdirSync(folderOf(table)).sort();

afterEach(() => vi.restoreAllMocks());

describe.each(onDisk)('$name', (kind) => {
  test('repair forgets only the deletes of that age, also in a merged segment', async () => {
    const table = await tableWithRow(kind);
    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() - 10 * DAY);
    await remove(table, 1, 2);
    clock.mockRestore();
    await remove(table, 3);
    await remove(table, 4);

    expect(await table.repair()).toMatchObject({ expiredDeletes: 0 });
    const { version } = await table.describe();
    expect(await table.repair({ forgetDeletesOlderThan: '30d' })).toMatchObject({ expiredDeletes: 0 });
    expect(await table.describe()).toMatchObject({ version });

    expect(await table.repair({ forgetDeletesOlderThan: '5d' })).toMatchObject({ expiredDeletes: 2 });
    expect(await afterOlderRows(table, 1, 2, 3, 4)).toEqual([0, 1, 2]);

    const { stderr } = await cli(['repair', table.url, '--forget-deletes-older-than', '0']);
    expect(stderr).toContain('Forgot 2 remembered deletes.');
    expect(await afterOlderRows(table, 3, 4)).toEqual([0, 1, 2, 3, 4]);
  });

  test.each([
    ['missing', (path) => rmSync(path)],
    ['damaged', (path) => writeFileSync(path, '{')],
  ])('%s files stop an upsert until the deletes are forgotten', async (_what, damage) => {
    const table = await tableWithRow(kind);
    await remove(table, 1);
    for (const name of filesOf(table)) damage(join(folderOf(table), name));

    await expectFailure(afterOlderRows(table, 1), 'CORRUPT');
    await table.repair({ forgetDeletesOlderThan: 0 });
    expect(await afterOlderRows(table, 1)).toEqual([0, 1]);
  });

  test('maintain deletes the old files that no version needs', async () => {
    const table = await tableWithRow(kind);
    for (let id = 1; id <= 6; id++) await remove(table, id);
    touch(folderOf(table), '_1-0');
    age(table.url, 40);
    touch(folderOf(table), '_2-0');

    await table.maintain();
    const manifests = filesOf(table).filter((name) => !name.includes('-'));
    expect(manifests).toHaveLength(1);
    expect(filesOf(table)).not.toContain('_1-0');
    expect(filesOf(table)).toContain('_2-0');
    expect(await afterOlderRows(table, 1, 2, 3, 4, 5, 6, 7)).toEqual([0, 7]);
  });
});

describe('a Delta table', () => {
  const delta = onDisk.find(({ name }) => name.startsWith('delta'));

  test('keeps the deletes of a version within its retention, however old their files are', async () => {
    const table = await tableWithRow(delta);
    const { version } = await remove(table, 1);
    age(table.url, 20);
    await table.repair({ forgetDeletesOlderThan: 0 });

    await table.vacuum();
    await table.restore(version);
    expect(await afterOlderRows(table, 1, 2)).toEqual([0, 2]);
  });

  test('refuses to restore a version whose deletes a vacuum has removed', async () => {
    const table = await tableWithRow(delta);
    const { version } = await remove(table, 1);
    await remove(table, 2);
    age(table.url, 20);

    expect((await table.vacuum()).files).toHaveLength(1);
    await expectFailure(table.restore(version), 'NOT_FOUND', '_lakesink/deletes');
    expect(await afterOlderRows(table, 1, 2)).toEqual([0]);
  });
});

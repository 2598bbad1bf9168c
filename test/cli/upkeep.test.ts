import { expect, test } from 'vitest';
import { cli } from '../support/cli.ts';
import { APPEND, localTable, withOffsets } from '../table/delta/upkeep/support.ts';

test('describe, maintain and history --limit', async () => {
  const { folder, table } = await localTable({ owner: 'shop\u001b[2J' });
  await table.write([{ id: 3, k: 'z' }], APPEND);
  await table.write([{ id: 4, k: 'z' }], withOffsets('s'));

  const { stdout } = await cli(['describe', folder]);
  expect(stdout).toMatch(/^format +delta\nversion +3\nrows +4\nfiles +4\nsmall files +2\n/);
  expect(stdout).toMatch(/property +owner=shop\\/);
  expect(stdout).toMatch(/offset +s=4\n/);

  const refused = await cli(['maintain', folder, '--older-than', '0']);
  expect([refused.status, refused.stderr]).toEqual([2, expect.stringContaining('--force')]);
  const forced = await cli(['maintain', folder, '--older-than', '0', '--force']);
  expect(forced.stderr).toMatch(/^Merged 2 files into 1\.\nDeleted 2 files, .+, and 4 log files\.\n$/);

  await table.write([{ id: 5, k: 'y' }], APPEND);
  const history = await cli(['history', folder, '--limit', '1', '--json']);
  expect(JSON.parse(history.stdout)).toMatchObject([{ mode: 'append' }]);
});

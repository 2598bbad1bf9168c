import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { cli } from '../support/cli.ts';
import { tempFolder } from '../support/temp.ts';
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

test('--sort-by, in write and alter', async () => {
  const [input, folder] = [join(tempFolder(), 'in.csv'), tempFolder()];
  writeFileSync(input, 'id,n\n10,1\n9,2\n');
  await cli(['write', input, folder, '--sort-by', 'id']);
  expect((await dataset(folder).read().collect()).map(({ id }) => id)).toEqual([9, 10]);

  await cli(['alter', folder, '--sort-by', 'n,id']);
  expect((await cli(['describe', folder])).stdout).toMatch(/sorted by +n, id\n/);
  expect(await cli(['alter', folder, '--sort-by', 'id', '--unset-sort-by'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Leave one out'),
  });
  await cli(['alter', folder, '--unset-sort-by']);
  expect(await dataset(folder).describe()).not.toHaveProperty('sortBy');
});

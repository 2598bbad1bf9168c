import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { cli } from '../support/cli.ts';
import { idsOf } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';
import { newTable } from '../table/delta/writing-support.ts';

test('write follows a table, and changes prints what it took', async () => {
  const [source, target] = [newTable(), dataset(tempFolder())];
  const copy = (...flags) =>
    cli([
      'write',
      source.url,
      target.url,
      '--mode',
      'upsert',
      '--key',
      'id',
      '--incremental',
      'orders',
      ...flags,
    ]);
  await source.write([{ id: 1 }, { id: 2 }]);
  await copy();
  expect((await copy()).stderr).toContain('has not changed');

  await source.delete({ id: 1 });
  expect(await copy()).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('see --incremental-deletes'),
  });
  expect(await copy('--incremental-deletes', 'apply')).toMatchObject({ status: 0 });
  expect(await idsOf(target)).toEqual([2]);

  const { stdout } = await cli(['changes', source.url, '--after', '0', '--json']);
  expect(JSON.parse(stdout)).toMatchObject({ id: 1, _change_type: 'delete', _commit_version: 1 });
});

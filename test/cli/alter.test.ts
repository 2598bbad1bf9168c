import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { cli } from '../support/cli.ts';
import { actionsOf, commitsOf } from '../support/delta-judge.ts';
import { tempFolder } from '../support/temp.ts';

test('write names the alter command, which changes the columns', async () => {
  const data = dataset(tempFolder());
  await data.write([{ qty: 1, price: 2, ssn: 'x' }]);
  const append = ['write', '-', data.url, '--mode', 'append', '--input-format', 'json'];
  expect((await cli(append, { input: '{"price":2.5}\n' })).stderr).toContain('alter --types price:double');

  const changes = [
    '--add',
    'unit:string',
    '--rename',
    'qty:n',
    '--drop',
    'ssn',
    '--types',
    'price:decimal(9,2)',
  ];
  expect((await cli(['alter', data.url, ...changes, '--dry-run'])).stderr).toContain('Would alter');
  expect(await cli(['alter', data.url, ...changes])).toMatchObject({ status: 0 });
  expect(await data.read().collect()).toEqual([{ n: 1, price: '2.00', unit: null }]);
});

test('write gives a new table its properties and comments, and alter changes them', async () => {
  const url = tempFolder();
  const stored = () => actionsOf(commitsOf(url).flat(), 'metaData').at(-1);
  const settings = ['--properties', 'owner=a=b,c', '--comment', 'Orders', '--column-comments', 'id=The key'];
  await cli(['write', '-', url, '--format', 'delta', ...settings], { input: 'id,v\n1,a\n' });
  expect(stored()).toMatchObject({ configuration: { owner: 'a=b,c' }, description: 'Orders' });
  expect(stored().schemaString).toContain('The key');

  const vectors = 'delta.enableDeletionVectors=true';
  const removals = ['--unset-properties', 'owner', '--no-comment', '--unset-column-comments', 'id'];
  expect((await cli(['alter', url, '--properties', vectors, ...removals])).stderr).toContain(
    'reader version 3',
  );
  expect(stored().configuration).toEqual({ 'delta.enableDeletionVectors': 'true' });
  expect(JSON.stringify(stored())).not.toMatch(/Orders|The key/);

  expect((await cli(['alter', url, '--properties', 'owner='])).stderr).toContain('not empty');
  expect((await cli(['alter', url, '--properties', `owner=a,${vectors}`])).stderr).toContain(
    'Repeat the flag',
  );
});

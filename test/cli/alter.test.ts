import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { cli } from '../support/cli.ts';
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

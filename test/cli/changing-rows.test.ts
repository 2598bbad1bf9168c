import { describe, expect, test } from 'vitest';
import { parseAssignment } from '../../src/cli/conditions.ts';
import { dataset } from '../../src/index.ts';
import { cli } from '../support/cli.ts';
import { onDisk } from '../support/protocols.ts';
import { rowsById } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

const STORED = [1, 2].map((id) => ({ id, rev: 1, note: 'kept' }));

async function filled() {
  const data = dataset(tempFolder());
  await data.write(STORED);
  return data;
}

describe('--set', () => {
  test.each([
    ['total=0', 'total', '0'],
    ['first name = Ann', 'first name', 'Ann'],
    ['note=a>=b', 'note', 'a>=b'],
    ["note='a, b=c'", 'note', 'a, b=c'],
  ])('reads %j', (given, name, text) => {
    expect(parseAssignment(given)).toEqual({ [name]: { text } });
  });

  test.each([
    ['note=', 'The value is empty'],
    ["note=''", 'The value is empty'],
    ['note= ', 'The value is empty'],
    ['note is null', '--set-null'],
    ['total>=1', 'Give a column and its value'],
    ['note=a,total=0', 'Repeat the flag'],
    ['id=2', 'one value'],
  ])('refuses %j', (given, message) => {
    expect(() => parseAssignment(given, parseAssignment('id=1'))).toThrow(message);
  });
});

test.each(onDisk)("update reads each value as its column's type, on $name", async (table) => {
  const schema = { total: 'double', paid: 'boolean', zip: 'string', at: 'timestamp', tags: 'array<long>' };
  const at = '2024-03-01T12:00:00.123456Z';
  const data = await table.fresh({ schema });
  await data.write(STORED);

  const values = ['total=0.10', 'paid=true', 'zip=007', `at=${at}`, 'tags=[1,2]'];
  const flags = [...values.flatMap((value) => ['--set', value]), '--set-null', 'note'];
  expect((await cli(['update', data.url, '--where', 'id=1', ...flags])).stderr).toContain('Updated 1 row in');
  expect(await rowsById(data, { where: { at } })).toMatchObject([
    { id: 1, total: 0.1, paid: true, zip: '007', tags: [1, 2], note: null },
  ]);
});

test('a wrong update, a dry run and an old version change nothing', async () => {
  const data = await filled();
  const [update, since] = [
    ['update', data.url, '--where', 'id=1'],
    ['--if-unchanged-since', '0'],
  ];
  const cases = [
    [['update', data.url, '--set', 'rev=2'], 2, '--where'],
    [update, 2, '--set total=0'],
    [[...update, '--set', 'rev=2', '--set-null', 'rev'], 2, "both name 'rev'"],
    [[...update, '--set', 'rev=x'], 1, "'x' does not fit column 'rev'"],
    [[...update, '--set', 'rev=2', '--dry-run'], 0, 'Would update 1 row'],
    [[...update, '--set', 'rev=2', ...since], 1, 'after version 0'],
    [['delete', data.url, '--where', 'id=1', ...since], 1, 'after version 0'],
  ];
  const results = await Promise.all(cases.map(([args]) => cli(args)));
  expect(results).toMatchObject(
    cases.map(([, status, text]) => ({ status, stderr: expect.stringContaining(text) })),
  );
  expect(await rowsById(data)).toEqual(STORED);
});

test('an update whose key was committed says so', async () => {
  const data = await filled();
  await data.update({ id: 2 }, { rev: 2 }, { idempotencyKey: 'k' });
  const { stderr } = await cli([
    'update',
    data.url,
    '--where',
    'id=1',
    '--set',
    'rev=2',
    '--idempotency-key',
    'k',
  ]);
  expect(stderr).toContain('has committed this key');
});

test('an upsert takes the options for missing and existing rows, and counts the unchanged keys', async () => {
  const data = await filled();
  async function upsert(input, ...flags) {
    return (await cli(['write', '-', data.url, '--mode', 'upsert', '--key', 'id', ...flags], { input }))
      .stderr;
  }

  const partial = 'id,rev\n1,2\n2,0\n';
  expect(await upsert(partial)).toContain('--missing-columns');
  expect(await upsert(partial, '--missing-columns', 'keep', '--latest-by', 'rev,id')).toContain(
    '0 inserted, 1 updated, 0 deleted, 1 unchanged',
  );
  expect(await upsert('id\n1\n3\n', '--existing-rows', 'skip')).toContain('1 inserted, 0 updated');
  expect(await upsert('id,rev,note\n1,2,kept\n', '--missing-rows', 'delete')).toContain(
    '2 deleted, 1 unchanged',
  );
  expect(await rowsById(data)).toEqual([{ id: 1, rev: 2, note: 'kept' }]);
});

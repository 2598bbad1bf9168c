// Schemas as other engines leave them, and as they expect to find them.
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { actionsOf, commitsOf } from '../support/delta-judge.ts';
import { expectFailure } from '../support/rows.ts';
import { APPEND, commitAsOther, field, newTable, tableWith } from './writing-support.ts';

const metaDataOf = ({ url }) =>
  commitsOf(url)
    .flatMap((commit) => actionsOf(commit, 'metaData'))
    .at(-1);

const inLowerCase = (schema) => schema.replace('"ID"', '"id"').replace('"X"', '"x"');

describe.each([
  ['in another letter case', {}, inLowerCase],
  [
    'otherwise, under mapping by id',
    { 'delta.columnMapping.mode': 'id' },
    (schema) => inLowerCase(schema).replaceAll('physicalName":"', '$&other-'),
  ],
])('files that name their columns %s', (_name, properties, respell) => {
  const isMapped = Object.keys(properties).length > 0;
  const rest = isMapped ? { 'needs mapping': 1 } : {};
  const row = (id, x = id) => ({ id, s: { x }, ...rest });

  test.each([
    ['a read', () => {}, [row(1), row(2), row(3)]],
    ['a compaction', (data) => data.compact(), [row(1), row(2), row(3)]],
    ['a delete', (data) => data.delete({ id: 1 }), [row(2), row(3)]],
    [
      'an upsert',
      (data) => data.write([row(1, 9)], { mode: 'upsert', key: 'id' }),
      [row(1, 9), row(2), row(3)],
    ],
    ['an alter', (data) => data.alter({ types: { id: 'string' } }), [row('1', 1), row('2', 2), row('3', 3)]],
  ])('keep their values in %s', async (_job, run, expected) => {
    const data = newTable();
    for (const ids of [[1, 2], [3]])
      await data.write(
        ids.map((ID) => ({ ID, s: { X: ID }, ...rest })),
        APPEND,
      );
    const old = metaDataOf(data);
    const configuration = { ...old.configuration, ...properties };
    commitAsOther(data.url, { metaData: { ...old, schemaString: respell(old.schemaString), configuration } });

    await run(data);
    expect((await data.read().collect()).sort((a, b) => a.id - b.id)).toEqual(expected);
  });
});

test.each([
  ['an alter', (data) => data.alter({ types: { id: 'long' } })],
  [
    'an overwrite',
    ({ url }) => dataset(url, { schema: { id: 'long' } }).write([{ id: 1 }], { mode: 'overwrite' }),
  ],
])('a column that %s gives another type is no longer a varchar to Spark', async (_name, change) => {
  const metadata = { comment: 'kept', __CHAR_VARCHAR_TYPE_STRING: 'varchar(3)' };
  const data = tableWith({ fields: ['id', 'code'].map((name) => field(name, 'string', { metadata })) });
  await data.write([{ id: '1', code: 'a' }], APPEND);
  await change(data);
  expect(JSON.parse(metaDataOf(data).schemaString).fields).toEqual([
    field('id', 'long', { metadata: { comment: 'kept' } }),
    field('code', 'string', { metadata }),
  ]);
});

test.each(['id', 'needs mapping'])(
  'an overwrite keeps a column that was added while it ran: %s',
  async (name) => {
    const data = newTable();
    await data.write([{ [name]: 1 }]);
    async function* rows() {
      await dataset(data.url).alter({ add: { unit: 'string' } });
      yield { [name]: 2 };
    }
    await data.write(rows(), { mode: 'overwrite' });
    expect(await data.read().collect()).toEqual([{ [name]: 2, unit: null }]);
  },
);

test('a table with a change feed refuses the names of its columns', async () => {
  const configuration = { 'delta.enableChangeDataFeed': 'true' };
  const data = tableWith({ features: ['changeDataFeed'], configuration });
  const write = data.write([{ id: 1, _change_type: 'insert' }], { ...APPEND, mergeSchema: true });
  await expectFailure(write, 'SCHEMA_MISMATCH', '_change_type');
  await expectFailure(data.alter({ add: { _commit_version: 'long' } }), 'SCHEMA_MISMATCH', 'changeDataFeed');
});

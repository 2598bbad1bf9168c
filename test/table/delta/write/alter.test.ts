// What `alter` owes to a Delta table's features.
import { expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { actionsOf, commitsOf, judgeDelta } from '../../../support/delta-judge.ts';
import { expectFailure, rowsById } from '../../../support/rows.ts';
import { APPEND, field, newTable, tableWith } from '../writing-support.ts';

const MAPPED = { properties: { 'delta.columnMapping.mode': 'name' } };

const fields = [
  field('id', 'long'),
  field('v', 'long', { metadata: { comment: 'kept' } }),
  field('w', 'long'),
];

async function tableOf(definition) {
  const data = tableWith({ fields, ...definition });
  await data.write([{ id: 1, v: 2, w: 3 }], APPEND);
  return data;
}

test('under column mapping a rename and a drop rewrite nothing, and old values never come back', async () => {
  const data = newTable({ partitionBy: 'k' });
  await data.write([{ id: 1, 'a b': 2, ssn: 'x', k: 'p' }]);
  const result = await data.alter({ rename: { id: 'n', k: 'key' }, drop: ['ssn'] });
  expect(result).toMatchObject({
    files: [],
    replaced: [],
    warnings: [expect.stringContaining('still in its files')],
  });
  expect(await judgeDelta(data.url)).toEqual([{ n: '1', 'a b': '2', key: 'p' }]);

  await data.alter({ add: { ssn: 'string' }, types: { 'a b': 'string' } });
  await dataset(data.url).write([{ n: 2, id: 9, key: 'q' }], { ...APPEND, mergeSchema: true });
  expect(await data.read({ where: { key: 'p' } }).collect()).toEqual([
    { n: 1, 'a b': '2', ssn: null, id: null, key: 'p' },
  ]);
});

test('a renamed column keeps its place and its comment, and restore undoes it', async () => {
  const data = await tableOf({});
  const { version } = await data.alter({ rename: { v: 'value' } });
  const [{ schemaString }] = actionsOf(commitsOf(data.url).at(-1), 'metaData');
  expect(JSON.parse(schemaString).fields).toEqual(fields.with(1, { ...fields[1], name: 'value' }));

  await data.restore(version - 1);
  expect(await rowsById(data)).toEqual([{ id: 1, v: 2, w: 3 }]);
});

test.each([
  ['appendOnly', 'delta.appendOnly'],
  ['changeDataFeed', 'delta.enableChangeDataFeed'],
])('%s allows a new column, and no rewrite', async (feature, property) => {
  const data = await tableOf({
    features: [feature, 'domainMetadata'],
    configuration: { [property]: 'true' },
  });
  const code = feature === 'appendOnly' ? 'INVALID_OPTION' : 'UNSUPPORTED';
  for (const changes of [{ rename: { v: 'x' } }, { drop: ['v'] }, { types: { v: 'string' } }])
    await expectFailure(
      data.alter(changes),
      code,
      feature,
      `alter({ properties: { '${property}': 'false' } })`,
    );

  await data.alter({ add: { u: 'date' } });
  expect(await rowsById(data)).toEqual([{ id: 1, v: 2, w: 3, u: null }]);
});

test('a table with a change feed is told of column mapping, under which a rename keeps the feed', async () => {
  const data = await tableOf({
    features: ['changeDataFeed'],
    configuration: { 'delta.enableChangeDataFeed': 'true' },
  });
  const advice = "alter({ properties: { 'delta.columnMapping.mode': 'name' } })";
  await expectFailure(data.alter({ rename: { v: 'x' } }), 'UNSUPPORTED', advice);

  await data.alter(MAPPED);
  await data.alter({ rename: { v: 'x' }, drop: ['w'] });
  await data.update({ id: 1 }, { x: 9 });
  expect(await data.changes({ after: 3 }).collect()).toMatchObject([
    { x: 2, _change_type: 'update_preimage' },
    { x: 9, _change_type: 'update_postimage' },
  ]);
});

test.each([
  [{ drop: ['v'] }, {}],
  [{ rename: { v: 'x' } }, { x: 2 }],
])('a column that comes with column mapping and %j does not get the old values', async (changes, kept) => {
  const data = await tableOf({});
  await data.alter({ ...MAPPED, ...changes, add: { V: 'long' } });
  expect(await rowsById(data)).toEqual([{ id: 1, w: 3, V: null, ...kept }]);
});

test('a column that files hold as _change_type keeps the change feed off, until it is replaced', async () => {
  const data = newTable();
  await data.write([{ id: 1, _change_type: 'a' }]);
  await data.alter({ ...MAPPED, rename: { _change_type: 'old' } });
  const feed = { properties: { 'delta.enableChangeDataFeed': 'true' } };
  await expectFailure(data.alter(feed), 'SCHEMA_MISMATCH', "column 'old' under the name '_change_type'");

  await data.alter({ add: { kind: 'string' } });
  await data.update({ id: 1 }, ({ old }) => ({ kind: old }));
  await data.alter({ drop: ['old'] });
  const { version } = await data.alter(feed);
  await data.update({ id: 1 }, { kind: 'b' });
  expect(await data.changes({ after: version }).collect()).toMatchObject([
    { kind: 'a', _change_type: 'update_preimage' },
    { kind: 'b', _change_type: 'update_postimage' },
  ]);
});

test('a column does not raise the protocol, and no property is left naming a missing column', async () => {
  const data = await tableOf({ configuration: { 'delta.dataSkippingStatsColumns': 'id, `W`' } });
  await expectFailure(data.alter({ add: { at: 'timestamp_ntz' } }), 'SCHEMA_MISMATCH', 'timestampNtz');
  await expectFailure(data.alter({ rename: { v: 'a b' } }), 'SCHEMA_MISMATCH', 'columnMapping');
  await expectFailure(data.alter({ drop: ['w'] }), 'INVALID_OPTION', 'dataSkippingStatsColumns');
  expect(await data.version()).toBe(1);
});

test('what a feature forbids is refused even if no file has the column', async () => {
  const data = tableWith({ fields, features: ['appendOnly'], configuration: { 'delta.appendOnly': 'true' } });
  await expectFailure(data.alter({ types: { v: 'string' } }), 'INVALID_OPTION', 'appendOnly');
});

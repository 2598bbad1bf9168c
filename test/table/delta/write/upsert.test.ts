// What an upsert and a delete owe to a Delta table's features, and to other engines.
import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { beforeCommits } from '../../../support/changing.ts';
import { actionsOf, commitsOf, judgeDelta } from '../../../support/delta-judge.ts';
import { expectFailure, idsOf } from '../../../support/rows.ts';
import { sharedIsMissing } from '../../../support/shared.ts';
import { filesBelow } from '../../../support/temp.ts';
import { copyOf } from '../reading-support.ts';
import { APPEND, commitAsOther, newTable, tableWith } from '../writing-support.ts';

const UPSERT = { mode: 'upsert', key: 'id' };
const ids = (...values) => values.map((id) => ({ id }));
const last = ({ url }, kind) => actionsOf(commitsOf(url).at(-1), kind);

async function twoFiles(definition) {
  const data = tableWith(definition);
  await data.write(ids(1, 2), APPEND);
  await data.write(ids(3, 4), APPEND);
  return data;
}

test('commits are MERGE and DELETE with metrics as text, and never a blind append', async () => {
  const data = newTable();
  await data.write(ids(1, 2, 3), UPSERT);
  expect(last(data, 'commitInfo')).toMatchObject([{ operation: 'MERGE', isBlindAppend: false }]);

  await data.write([...ids(1, 4), { id: 2, op: 'd' }], { ...UPSERT, deleteWhen: { op: 'd' } });
  expect(last(data, 'commitInfo')[0].operationMetrics).toMatchObject({
    numSourceRows: '3',
    numTargetRowsInserted: '1',
    numTargetRowsUpdated: '1',
    numTargetRowsDeleted: '1',
    numTargetRowsCopied: '1',
  });

  await data.delete({ id: 3 });
  expect(last(data, 'commitInfo')).toMatchObject([
    {
      operation: 'DELETE',
      readVersion: 1,
      isBlindAppend: false,
      operationMetrics: { numDeletedRows: '1', numCopiedRows: '2' },
    },
  ]);
  expect([...last(data, 'add'), ...last(data, 'remove')]).toMatchObject([
    { dataChange: true },
    { dataChange: true },
  ]);
});

test('appendOnly refuses every change of rows', async () => {
  const data = await twoFiles({ features: ['appendOnly'], configuration: { 'delta.appendOnly': 'true' } });
  const before = filesBelow(data.url);
  await expectFailure(data.write(ids(1), UPSERT), 'INVALID_OPTION', 'delta.appendOnly');
  await expectFailure(data.update({ id: 1 }, { id: 9 }), 'INVALID_OPTION', 'delta.appendOnly');
  await expectFailure(data.delete({ id: { gte: 3 } }), 'INVALID_OPTION', 'delta.appendOnly');
  expect(filesBelow(data.url)).toEqual(before);
});

test.skipIf(sharedIsMissing)('rows that a deletion vector removed stay removed', async () => {
  const data = dataset(copyOf('spark-dv-partitioned-checkpoint'));
  const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();
  const before = await data.read().collect();
  const [column] = Object.keys(before[0]);
  const values = before.filter((_, index) => index % 3 === 0).map((row) => row[column]);

  await data.delete({ [column]: values });
  expect(sorted(await data.read().collect())).toEqual(
    sorted(before.filter((row) => !values.includes(row[column]))),
  );
  expect(last(data, 'remove').some(({ deletionVector }) => deletionVector)).toBe(true);
});

test.each([
  ['a blind append', {}, true, [3, 3]],
  ['an append that is not marked blind', {}, undefined, [3]],
  ['a blind append to a Serializable table', { 'delta.isolationLevel': 'Serializable' }, true, [3]],
])('after %s by another engine', async (_, configuration, isBlindAppend, threes) => {
  const other = await twoFiles({ configuration });
  const [add] = last(other, 'add');
  await other.delete({ id: [3, 4] });

  const append = () => commitAsOther(other.url, { add }, { commitInfo: { isBlindAppend } });
  const { data } = beforeCommits(other, (file) => file === 1 && append());
  await data.write(ids(3), UPSERT);
  expect(await idsOf(other)).toEqual([1, 2, ...threes, 4]);
});

test("a file that the log's statistics rule out is not opened", async () => {
  const data = await twoFiles({});
  rmSync(`${data.url}/${last(data, 'add')[0].path}`);
  expect(await data.write(ids(1, 9), UPSERT)).toMatchObject({ inserted: 1, updated: 1 });
  expect((await data.delete({ id: 2 })).deleted).toBe(1);
});

test('under column mapping, copied and new rows keep their columns', async () => {
  const data = newTable({ partitionBy: 'the part' });
  const row = (id, value) => ({ id, 'the value': value, 'the part': 'a b' });
  await data.write([row(1, 'old'), row(2, 'old')]);
  await data.write([{ ...row(2, 'new'), 'one more': true }], { ...UPSERT, mergeSchema: true });
  expect((await judgeDelta(data.url)).sort((a, b) => a.id - b.id)).toEqual([
    { ...row('1', 'old'), 'one more': null },
    { ...row('2', 'new'), 'one more': true },
  ]);
});

test('a compaction commits nothing if an upsert has replaced one of its files', async () => {
  const other = await twoFiles({});
  const { data } = beforeCommits(other, () => other.write(ids(1), UPSERT));
  expect(await data.compact()).toMatchObject({ status: 'skipped' });
  expect(await idsOf(other)).toEqual([1, 2, 3, 4]);
});

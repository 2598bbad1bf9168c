import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { actionsOf, commitsOf } from '../../../support/delta-judge.ts';
import { expectFailure, idsOf } from '../../../support/rows.ts';
import { sharedIsMissing } from '../../../support/shared.ts';
import { changeEveryWay, linesOf, schemaOf } from '../changing-model.ts';
import { copyOf, logFile } from '../reading-support.ts';
import { APPEND, field, last, tableWith, VECTORS } from '../writing-support.ts';

const UPSERT = { mode: 'upsert', key: 'id' };

const ids = (...values) => values.map((id) => ({ id, v: id }));
const isPreserved = (data) => last(data, 'commitInfo')[0].tags['delta.rowTracking.preserved'];

const tracked = () =>
  tableWith({
    features: ['rowTracking', 'domainMetadata'],
    configuration: { 'delta.enableRowTracking': 'true' },
    fields: [field('id', 'long'), field('v', 'long')],
  });

/** The protocol's rules: a new file gets ids above all earlier ones, and any later action on it repeats them. */
function expectSoundIds({ url }) {
  const idsOfPath = new Map();
  let highWaterMark = -1;
  for (const [version, commit] of commitsOf(url).entries()) {
    for (const { path, baseRowId, stats } of actionsOf(commit, 'add')) {
      if (idsOfPath.has(path)) continue;
      idsOfPath.set(path, { baseRowId: highWaterMark + 1, defaultRowCommitVersion: version });
      highWaterMark = baseRowId + JSON.parse(stats).numRecords - 1;
    }
    for (const file of [...actionsOf(commit, 'add'), ...actionsOf(commit, 'remove')])
      expect(file).toMatchObject(idsOfPath.get(file.path));
  }
  const domain = actionsOf(commitsOf(url).flat(), 'domainMetadata').at(-1);
  expect(JSON.parse(domain.configuration).rowIdHighWaterMark).toBe(highWaterMark);
}

test('row ids follow the high-water mark as it is at the commit', async () => {
  const data = tracked();
  const writer = data.writer({ ...APPEND, maxRecordsPerFile: 2 });
  await writer.write(ids(1, 2, 3, 4));
  await data.write(ids(5, 6, 7), APPEND);
  await writer.commit();

  expect(last(data, 'add').map(({ baseRowId }) => baseRowId)).toEqual([3, 5]);
  expect(last(data, 'domainMetadata')).toEqual([
    { domain: 'delta.rowTracking', configuration: '{"rowIdHighWaterMark":6}', removed: false },
  ]);
  expectSoundIds(data);
});

test.each(['RowId', 'RowCommitVersion'])(
  'no column may take the name of the hidden %s column',
  async (kind) => {
    const data = tableWith({
      features: ['rowTracking', 'domainMetadata'],
      configuration: { [`delta.rowTracking.materialized${kind}ColumnName`]: '_hidden-1' },
    });
    const merging = data.write([{ id: 1, '_hidden-1': 5 }], { ...APPEND, mergeSchema: true });
    await expectFailure(merging, 'SCHEMA_MISMATCH', 'rowTracking', "'_hidden-1'");
    await expectFailure(data.alter({ add: { '_HIDDEN-1': 'long' } }), 'SCHEMA_MISMATCH', 'rowTracking');
    expect(await data.version()).toBe(0);
  },
);

describe.each([
  ['without vectors', false],
  ['with vectors', true],
])('%s', (_name, hasVectors) => {
  test.each([
    ['an overwrite', (data) => data.write(ids(9), { mode: 'overwrite' }), [9], true],
    ['an upsert of new keys', (data) => data.write(ids(9), UPSERT), [1, 2, 3, 4, 9], true],
    ['a delete of a whole file', (data) => data.delete({ id: [1, 2] }), [3, 4], true],
    ['a delete of part of a file', (data) => data.delete({ id: 1 }), [2, 3, 4], hasVectors],
    ['an upsert of a stored key', (data) => data.write([{ id: 1, v: 0 }], UPSERT), [1, 2, 3, 4], false],
    ['an update', (data) => data.update({ id: [1, 2] }, { v: 0 }), [1, 2, 3, 4], false],
    ['a compaction', (data) => data.compact(), [1, 2, 3, 4], false],
    ['an alter that rewrites', (data) => data.alter({ drop: ['v'] }), [1, 2, 3, 4], false],
    ['a restore of an append', (data) => data.restore(1), [1, 2], true],
    ['a restore of a compaction', (data) => data.compact().then(() => data.restore(1)), [1, 2], false],
  ])('%s says whether the rows kept their ids', async (_job, job, left, keepsIds) => {
    const data = tracked();
    await data.write(ids(1, 2), APPEND);
    await data.write(ids(3, 4), APPEND);
    if (hasVectors) await data.alter({ properties: VECTORS });
    await job(data);

    expect(isPreserved(data)).toBe(String(keepsIds));
    expect(await idsOf(data)).toEqual(left);
    expectSoundIds(data);
  });
});

test.skipIf(sharedIsMissing)("Databricks' clustered table takes every change of rows", async () => {
  // The table is from the preview of clustering. These are the names that the feature has had since.
  const folder = copyOf('dbr-liquid-row-tracking');
  const log = readFileSync(logFile(folder, 0), 'utf8')
    .replace('"liquid"', '"clustering"')
    .replace('"domain":"delta.liquid"', '"domain":"delta.clustering"')
    .replace(String.raw`{\"physicalName\":[\"id\"]}`, String.raw`[\"id\"]`);
  writeFileSync(logFile(folder, 0), log);

  const data = dataset(folder);
  const { rows } = await changeEveryWay(data);
  const schema = await schemaOf(folder);
  expect(linesOf(await data.read().collect(), schema)).toEqual(linesOf(rows, schema));
  expectSoundIds(data);
  for (const { stats } of actionsOf(commitsOf(folder).flat(), 'add'))
    expect(JSON.parse(stats).minValues).toHaveProperty('id');
});

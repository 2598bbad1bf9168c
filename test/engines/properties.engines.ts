// delta-rs judges the tables whose properties we set, and whose protocol we raise.
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { rowsById } from '../support/rows.ts';
import { APPEND, newTable } from '../table/delta/writing-support.ts';
import { useDeltaRs } from './delta/delta-rs.ts';

const deltaRs = useDeltaRs();

const VECTORS = { 'delta.enableDeletionVectors': 'true' };
const FEED = { 'delta.enableChangeDataFeed': 'true' };
const MAPPING = { 'delta.columnMapping.mode': 'name' };
const ZONELESS = { 'delta.feature.timestampNtz': 'supported' };

const row = (id) => ({ id, place: { city: `c${id}` }, k: `k${id % 2}` });
const theirRows = async ({ url }) => (await deltaRs.query(url)).sort((a, b) => a.id - b.id);

test.each([
  [[VECTORS]],
  [[FEED]],
  [[MAPPING]],
  [[ZONELESS]],
  [[FEED, MAPPING, VECTORS, ZONELESS]],
  [[VECTORS, MAPPING, FEED]],
])('a table is read after each of %j, and when it is created with them all', async (steps) => {
  const raised = newTable({ partitionBy: 'k', comment: 'Orders', columnComments: { id: 'Key' } });
  const rows = [row(0)];
  await raised.write(rows);
  for (const properties of steps) {
    await raised.alter({ properties: { ...properties, 'delta.checkpointInterval': 2 } });
    rows.push(row(rows.length));
    await raised.write(rows.slice(-1), APPEND);
    expect(await theirRows(raised)).toEqual(rows);
  }

  const created = newTable({ partitionBy: 'k', properties: Object.assign({}, ...steps) });
  await created.write(rows);
  expect(await theirRows(created)).toEqual(rows);
});

test('the columns that a raised protocol allows are read beside the old files', async () => {
  const data = newTable({ partitionBy: 'k' });
  await data.write([row(0)]);
  await data.alter({ properties: { ...MAPPING, ...ZONELESS } });
  await data.alter({ rename: { place: 'ship to', k: 'key' }, add: { at: 'timestamp_ntz' } });
  await dataset(data.url).write([{ id: 1, at: '2024-03-01 10:00:00', key: 'k1' }], APPEND);
  expect(await theirRows(data)).toEqual([
    { id: 0, 'ship to': { city: 'c0' }, key: 'k0', at: null },
    { id: 1, 'ship to': null, key: 'k1', at: '2024-03-01T10:00:00.000000' },
  ]);
});

test.each([FEED, VECTORS, ZONELESS])('delta-rs still appends after %j', async (properties) => {
  const data = newTable();
  await data.write([row(0)]);
  await data.alter({ properties: { ...properties, 'delta.logRetentionDuration': '60 days' } });
  await deltaRs.run('append', data.url, [row(1)]);
  expect(await rowsById(data)).toEqual([row(0), row(1)]);
});

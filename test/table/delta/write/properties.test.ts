// Properties and comments, on a new table and by `alter`.
import { existsSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { actionsOf, commitsOf, judgeDelta } from '../../../support/delta-judge.ts';
import { expectFailure, rowsById } from '../../../support/rows.ts';
import { tempFolder } from '../../../support/temp.ts';
import { APPEND, commitAsOther, field, newTable, tableWith } from '../writing-support.ts';

const VECTORS = { 'delta.enableDeletionVectors': 'true' };
const FEED = { 'delta.enableChangeDataFeed': 'true' };
const MAPPING = { 'delta.columnMapping.mode': 'name' };
const ZONELESS = { 'delta.feature.timestampNtz': 'supported' };
const STATS = 'delta.dataSkippingStatsColumns';

const newest = (data, kind) => actionsOf(commitsOf(data.url).flat(), kind).at(-1);
const propertiesOf = (data) => newest(data, 'metaData').configuration;
const fieldsOf = (data) => JSON.parse(newest(data, 'metaData').schemaString).fields;
const commentsOf = (data) => ({
  table: newest(data, 'metaData').description,
  ...Object.fromEntries(fieldsOf(data).map(({ name, metadata }) => [name, metadata.comment])),
});

const protocol = (minReaderVersion, minWriterVersion, readerFeatures?, writerFeatures?) => ({
  minReaderVersion,
  minWriterVersion,
  readerFeatures,
  writerFeatures,
});
const OF_WRITER_2 = ['appendOnly', 'invariants'];
const OF_WRITER_4 = [...OF_WRITER_2, 'checkConstraints', 'changeDataFeed', 'generatedColumns'];
const WITH_VECTORS = protocol(3, 7, ['deletionVectors'], [...OF_WRITER_2, 'deletionVectors']);

async function filled(options = {}, rows = [{ id: 1, v: 'a' }]) {
  const data = newTable(options);
  await data.write(rows);
  return dataset(data.url);
}

describe('a new table', () => {
  const settings = {
    properties: { ...VECTORS, owner: 'shop' },
    comment: 'Orders',
    columnComments: { v: 'Value' },
  };
  const rows = [{ id: 1, v: 'a' }];

  test.each([
    ['write', (data) => data.write(rows)],
    ['an upsert', (data) => data.write(rows, { mode: 'upsert', key: 'id' })],
    [
      'a job of many machines',
      async (data) => {
        const job = JSON.parse(JSON.stringify(await data.beginJob({ tasks: 1 })));
        const other = dataset(data.url);
        await other.commitJob(job, [await other.writeTask(job, 0, rows)]);
      },
    ],
    [
      'convertToDelta',
      async (data) => {
        await dataset(data.url).write(rows);
        await dataset(data.url, settings).convertToDelta();
      },
    ],
  ])('gets its properties and comments from %s', async (_, create) => {
    const data = newTable({ ...settings, schema: { id: 'long', v: 'string' } });
    await create(data);
    await data.write([{ id: 2, v: 'b' }], APPEND);
    expect(actionsOf(commitsOf(data.url)[1], 'metaData')).toEqual([]);

    await dataset(data.url).write([{ id: 3, v: 'c' }], { mode: 'overwrite' });
    expect(propertiesOf(data)).toEqual(settings.properties);
    expect(commentsOf(data)).toEqual({ table: 'Orders', v: 'Value' });
    expect(newest(data, 'protocol')).toEqual(WITH_VECTORS);
  });

  test.each([
    [{ owner: 'shop', 'delta.enableDeletionVectors': false }, protocol(1, 2)],
    [FEED, protocol(1, 4)],
    [MAPPING, protocol(2, 5)],
    [ZONELESS, protocol(3, 7, ['timestampNtz'], [...OF_WRITER_2, 'timestampNtz'])],
    [
      { ...FEED, ...VECTORS },
      protocol(3, 7, ['deletionVectors'], [...OF_WRITER_2, 'changeDataFeed', 'deletionVectors']),
    ],
  ])('with %j has the lowest protocol that will do', async (properties, expected) => {
    const data = await filled({ properties });
    expect(newest(data, 'protocol')).toEqual(expected);
    expect(propertiesOf(data)).not.toHaveProperty(Object.keys(ZONELESS));
    expect(await judgeDelta(data.url)).toEqual([{ id: '1', v: 'a' }]);
  });

  test('that a job with no rows made takes any first schema', async () => {
    const options = {
      properties: { ...VECTORS, ...MAPPING },
      columnComments: { at: 'Local' },
      partitionBy: 'k',
    };
    const data = newTable(options);
    await data.write([]);
    await data.alter({ properties: { owner: 'shop' } });
    const typed = dataset(data.url, { ...options, schema: { at: 'timestamp_ntz' } });
    await typed.write([{ 'a b': 1, at: '2024-01-01 10:00:00', k: 'x' }], APPEND);

    expect(newest(data, 'protocol').readerFeatures).toEqual([
      'columnMapping',
      'deletionVectors',
      'timestampNtz',
    ]);
    expect(propertiesOf(data)).toMatchObject({ ...options.properties, owner: 'shop' });
    expect(commentsOf(data)).toEqual({ at: 'Local' });
    expect(await judgeDelta(data.url)).toMatchObject([{ 'a b': '1', k: 'x' }]);
  });

  test('stores names and values as other engines parse them', async () => {
    const properties = {
      'DELTA.APPENDONLY': 'True',
      'delta.checkpointInterval': 10,
      'delta.logRetentionDuration': ' 60 Days',
      constructor: ' As Typed ',
    };
    const data = await filled({ properties });
    expect(propertiesOf(data)).toEqual({
      'delta.appendOnly': 'true',
      'delta.checkpointInterval': '10',
      'delta.logRetentionDuration': 'interval 60 days',
      constructor: ' As Typed ',
    });
    expect(await dataset(data.url, { properties }).write(rows, APPEND)).toMatchObject({ version: 1 });
  });
});

test.each([
  [{ properties: { 'delta.enableRowTracking': 'true' } }, 'not one that lakesink honours'],
  [{ properties: { 'delta.constraints.positive': 'id > 0' } }, 'not one that lakesink honours'],
  [{ properties: { 'delta.minReaderVersion': '3' } }, 'not one that lakesink honours'],
  [{ properties: { 'delta.enableDeletionVector': 'true' } }, 'delta.enableDeletionVectors'],
  [{ properties: { 'delta.appendOnly': 'yes' } }, "'true' or 'false'"],
  [{ properties: { 'delta.appendOnly': 'true', 'delta.appendonly': 'false' } }, 'twice'],
  [{ properties: { 'delta.checkpointInterval': '0' } }, '1 or more'],
  [{ properties: { 'delta.logRetentionDuration': 'interval 1 month' } }, 'interval 30 days'],
  [{ properties: { 'delta.columnMapping.mode': 'id' } }, "must be 'name'"],
  [{ properties: { 'delta.setTransactionRetentionDuration': '1 day' } }, 'forgets'],
  [{ properties: { 'delta.parquet.compression.codec': 'zstd' } }, 'compression'],
  [{ properties: { 'lakesink.alterations': '0' } }, 'keeps for itself'],
  [{ properties: { [STATS]: 'id, nope' } }, "cannot name 'nope'"],
  [{ properties: { [STATS]: 'id,ID' } }, 'once'],
  [{ properties: { [STATS]: 'a b' } }, 'backticks'],
  [{ properties: { owner: undefined } }, 'properties must be'],
  [{ comment: 'x'.repeat(100_001) }, '100000 characters'],
  [{ columnComments: { nope: 'x' } }, "no column 'nope'"],
])('wrong settings are refused on creation, by a conversion and by alter: %#', async (settings, words) => {
  const url = `${tempFolder()}/t`;
  const rows = [{ id: 1 }];
  const create = async () => dataset(url, { format: 'delta', ...settings }).write(rows);
  await expectFailure(create(), 'INVALID_OPTION', words);
  expect(existsSync(`${url}/_delta_log`)).toBe(false);

  await dataset(url).write(rows);
  const convert = async () => dataset(url, settings).convertToDelta();
  await expectFailure(convert(), 'INVALID_OPTION', words);
  await dataset(url).write(rows, APPEND);

  await dataset(url).convertToDelta();
  await expectFailure(dataset(url).alter(settings), 'INVALID_OPTION', words);
  expect(commitsOf(url)).toHaveLength(1);
});

test.each([{ properties: { owner: 'shop' } }, { comment: 'Orders' }, { columnComments: { id: 'Key' } }])(
  'a plain folder refuses %j',
  async (settings) => {
    const url = `${tempFolder()}/t`;
    const words = `${Object.keys(settings)} needs a Delta table`;
    await expectFailure(dataset(url, settings).write([{ id: 1 }]), 'INVALID_OPTION', words);
    await dataset(url).write([{ id: 1 }]);
    await expectFailure(dataset(url).alter(settings), 'INVALID_OPTION', words);
  },
);

describe('an existing table', () => {
  test('refuses a job whose property differs, and keeps its own comments', async () => {
    const { url } = await filled({ properties: { owner: 'shop' }, comment: 'Old' });
    for (const properties of [{ owner: 'bank' }, VECTORS, ZONELESS]) {
      const data = dataset(url, { properties, comment: 'New' });
      await expectFailure(
        data.write([{ id: 2 }], { mode: 'overwrite' }),
        'INVALID_OPTION',
        'alter({ properties',
      );
      await data.alter({ properties });
      await data.write([{ id: 2 }], APPEND);
      expect(commentsOf(data)).toEqual({ table: 'Old' });
    }
  });

  test('has properties and comments set and removed by alter, which commits only a change', async () => {
    const data = await filled({ properties: { owner: 'shop', tier: '1' }, columnComments: { id: 'Key' } });
    const changes = {
      properties: { owner: null, team: 'a' },
      comment: 'Orders',
      columnComments: { id: null },
    };
    expect(await data.alter(changes, { dryRun: true })).toMatchObject({ status: 'dry-run', version: 0 });
    expect(await data.alter(changes)).toMatchObject({ version: 1, files: [], warnings: [] });
    expect(await data.alter(changes)).toMatchObject({ status: 'skipped', version: 1 });
    expect(propertiesOf(data)).toEqual({ tier: '1', team: 'a' });
    expect(commentsOf(data)).toEqual({ table: 'Orders' });

    await data.alter({ comment: null });
    await data.alter({ rename: { v: 'w' }, add: { n: 'int' }, columnComments: { v: 'Renamed', n: 'Added' } });
    expect(commentsOf(data)).toEqual({ w: 'Renamed', n: 'Added' });
  });

  test('loses the properties that stood in the way of a job', async () => {
    const retention = 'delta.setTransactionRetentionDuration';
    const data = tableWith({
      features: ['changeDataFeed'],
      fields: [field('id', 'long'), field('v', 'long')],
      configuration: { [retention]: '1 day', [STATS]: 'id,v', 'delta.enableChangeDataCapture': 'true' },
    });
    await data.alter({ properties: { [retention]: null, 'delta.enableChangeDataFeed': null } });
    await data.write([{ id: 1, v: 2 }], { ...APPEND, idempotencyKey: 'once' });
    await data.alter({ rename: { v: 'w' }, properties: { [STATS]: 'w' } });
    expect(propertiesOf(data)).toEqual({ [STATS]: 'w', 'lakesink.alterations': '1' });
  });
});

describe('raising the protocol', () => {
  const mapped = ['columnMapping', 'deletionVectors'];
  const preview = ['typeWidening-preview', 'deletionVectors'];

  test.each([
    [protocol(1, 1), { 'delta.appendOnly': 'true' }, protocol(1, 2), 'not affected'],
    [protocol(1, 2), FEED, protocol(1, 4), 'not affected'],
    [protocol(1, 2), VECTORS, WITH_VECTORS, 'Synapse'],
    [protocol(1, 6), MAPPING, protocol(2, 6), 'pipelines'],
    [
      protocol(1, 4),
      ZONELESS,
      protocol(3, 7, ['timestampNtz'], [...OF_WRITER_4, 'timestampNtz']),
      'Direct Lake',
    ],
    [protocol(2, 5), VECTORS, protocol(3, 7, mapped, [...OF_WRITER_4, ...mapped]), 'Synapse'],
    [
      protocol(1, 5),
      VECTORS,
      protocol(3, 7, ['deletionVectors'], [...OF_WRITER_4, 'deletionVectors']),
      'Synapse',
    ],
    [protocol(1, 7, undefined, []), MAPPING, protocol(2, 7, undefined, ['columnMapping']), 'pipelines'],
    [protocol(2, 7, undefined, ['columnMapping']), VECTORS, protocol(3, 7, mapped, mapped), 'Synapse'],
    [protocol(3, 7, [preview[0]], [preview[0]]), VECTORS, protocol(3, 7, preview, preview), 'Synapse'],
  ])('from %j by %j keeps every feature, and warns', async (before, properties, after, words) => {
    const data = await filled();
    commitAsOther(data.url, { protocol: before });
    const warnings = [expect.stringContaining(words)];
    expect(await data.alter({ properties }, { dryRun: true })).toMatchObject({ warnings });
    expect(await data.alter({ properties })).toMatchObject({ warnings, replaced: [] });
    expect(newest(data, 'protocol')).toEqual(after);
    expect(await data.alter({ properties })).toMatchObject({ status: 'skipped', warnings: [] });
    expect(await rowsById(data)).toEqual([{ id: 1, v: 'a' }]);
  });

  test('needs a property in this call, and is not undone when the property goes', async () => {
    const data = tableWith({ configuration: VECTORS });
    await data.alter({ properties: { owner: 'shop' } });
    expect(newest(data, 'protocol').writerFeatures).toEqual([]);

    await data.alter({ properties: VECTORS });
    await data.alter({ properties: { 'delta.enableDeletionVectors': null } });
    expect(newest(data, 'protocol').writerFeatures).toEqual(['deletionVectors']);
    await expectFailure(
      data.alter({ properties: { 'delta.columnMapping.mode': null } }),
      'INVALID_OPTION',
      'removed',
    );
  });

  test.each([
    [{ at: 'timestamp_ntz' }, ZONELESS],
    [{ 'a b': 'long' }, MAPPING],
  ])('is what the refusal of %j names', async (add, properties) => {
    const data = await filled();
    const [[name, value]] = Object.entries(properties);
    await expectFailure(
      data.alter({ add }),
      'SCHEMA_MISMATCH',
      `alter({ properties: { '${name}': '${value}' } })`,
    );
    await data.alter({ add, properties });
    expect(await rowsById(data)).toEqual([{ id: 1, v: 'a', [Object.keys(add)[0]]: null }]);
  });

  test('to column mapping keeps the files, nested fields, odd names and comments', async () => {
    const struct = { type: 'struct', fields: [field('x', 'long')] };
    const data = tableWith({
      fields: [
        field('id', 'long', { metadata: { comment: 'Key' } }),
        field('a b', struct),
        field('v', 'long'),
      ],
    });
    await data.write([{ id: 1, 'a b': { x: 2 }, v: 3 }], APPEND);
    const { version, replaced } = await data.alter({
      properties: MAPPING,
      rename: { 'a b': 'c d' },
      drop: ['v'],
    });
    expect(replaced).toEqual([]);
    expect(commentsOf(data)).toEqual({ id: 'Key' });

    await data.write([{ id: 2, 'c d': { x: 4 }, v: 5 }], { ...APPEND, mergeSchema: true });
    expect(await rowsById(data)).toEqual([
      { id: 1, 'c d': { x: 2 }, v: null },
      { id: 2, 'c d': { x: 4 }, v: 5 },
    ]);
    await data.restore(version - 1);
    expect(await rowsById(data)).toEqual([{ id: 1, 'a b': { x: 2 }, v: 3 }]);
  });

  test('to column mapping goes with a conversion, and then lets a partition column be renamed', async () => {
    const data = await filled({ partitionBy: 'v' });
    const changes = { properties: MAPPING, types: { id: 'double' } };
    await expectFailure(data.alter({ ...changes, rename: { v: 'w' } }), 'INVALID_OPTION', 'has no types');
    await data.alter({ ...changes, rename: { id: 'n' } });
    await data.alter({ rename: { v: 'w' } });
    expect(await data.read({ where: { n: 1, w: 'a' } }).collect()).toEqual([{ n: 1, w: 'a' }]);
    expect(await judgeDelta(data.url)).toEqual([{ n: 1, w: 'a' }]);
  });

  test('to a change feed is refused beside a reserved name, or a change of the files', async () => {
    const rows = [{ id: 1, _Change_Type: 'x' }];
    await expectFailure(newTable({ properties: FEED }).write(rows), 'SCHEMA_MISMATCH', 'reserves');
    const data = await filled({}, rows);
    await expectFailure(data.alter({ properties: FEED }), 'SCHEMA_MISMATCH', 'reserves');

    await data.alter({ rename: { _Change_Type: 'kind' } });
    await expectFailure(data.alter({ properties: FEED, drop: ['kind'] }), 'INVALID_OPTION', 'second call');
    expect(newest(data, 'protocol')).toEqual(protocol(1, 2));
  });
});

describe('a job that runs meanwhile', () => {
  async function* around(step, row) {
    yield row;
    await step();
  }

  test.each([VECTORS, FEED, MAPPING, { owner: 'bank' }])(
    'keeps its rows and the new %j',
    async (properties) => {
      const other = await filled({ properties: { owner: 'shop' }, partitionBy: 'v' });
      const data = dataset(other.url, { properties: { owner: 'shop' } });
      const rows = around(() => other.alter({ properties, comment: 'New' }), { id: 2, v: 'b' });
      await data.write(rows, { mode: 'overwrite' });
      expect(propertiesOf(data)).toMatchObject(properties);
      expect(commentsOf(data)).toEqual({ table: 'New' });
      expect(await judgeDelta(data.url)).toEqual([{ id: '2', v: 'b' }]);
    },
  );

  test.each([
    [{ 'delta.appendOnly': 'true' }, { mode: 'overwrite' }, { id: 2 }, 'INVALID_OPTION'],
    [FEED, { ...APPEND, mergeSchema: true }, { id: 2, _commit_version: 1 }, 'SCHEMA_MISMATCH'],
    [MAPPING, { ...APPEND, mergeSchema: true }, { id: 2, added: 1 }, 'CONFLICT'],
  ])('fails if %j forbids it', async (properties, options, row, code) => {
    const data = await filled();
    const rows = around(() => dataset(data.url).alter({ properties }), row);
    await expect(data.write(rows, options)).rejects.toMatchObject({ code });
    expect(await rowsById(data)).toEqual([{ id: 1, v: 'a' }]);
  });

  test('fails if a restore takes back the mapping of its new column', async () => {
    const data = await filled();
    await data.alter({ properties: MAPPING });
    const rows = around(() => dataset(data.url).restore(0), { id: 2, added: 1 });
    await expectFailure(data.write(rows, { ...APPEND, mergeSchema: true }), 'CONFLICT', 'added');
  });

  test('fails if another creates the table without its properties', async () => {
    const data = newTable({ properties: VECTORS });
    const rows = around(() => dataset(data.url, { format: 'delta' }).write([{ id: 1 }]), { id: 2 });
    await expectFailure(data.write(rows, APPEND), 'INVALID_OPTION', 'alter({ properties');
    expect(newest(data, 'protocol')).toEqual(protocol(1, 2));
  });
});

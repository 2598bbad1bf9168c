import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { actionsOf, commitsOf } from '../../../support/delta-judge.ts';
import { duckdb } from '../../../support/duckdb.ts';
import { expectFailure, idsOf } from '../../../support/rows.ts';
import { sharedFile, sharedIsMissing } from '../../../support/shared.ts';
import { filesBelow, tempFolder } from '../../../support/temp.ts';
import { APPEND, commitAsOther, field, newTable, tableWith } from '../writing-support.ts';

const UNREAD = { [Symbol.iterator]: () => ({ next: () => expect.unreachable('The source was read') }) };

const ids = (...values) => values.map((id) => ({ id }));
const last = ({ url }, kind) => actionsOf(commitsOf(url).at(-1), kind);
const idWith = (metadata) => ({ fields: [field('id', 'long', { metadata })] });

describe('a feature that we cannot honour', () => {
  const USES = {
    checkConstraints: { configuration: { 'delta.constraints.positive': 'id > 0' } },
    invariants: {
      fields: [field('s', { type: 'struct', fields: idWith({ 'delta.invariants': '{}' }).fields })],
    },
    generatedColumns: idWith({ 'delta.generationExpression': '1' }),
    identityColumns: idWith({ 'delta.identity.start': 1 }),
    allowColumnDefaults: idWith({ CURRENT_DEFAULT: '1' }),
    collations: {
      fields: [field('id', 'string', { metadata: { __COLLATIONS: { id: 'spark.UTF8_LCASE' } } })],
    },
    materializePartitionColumns: {
      fields: [field('id', 'long'), field('k', 'long')],
      partitionColumns: ['k'],
    },
    icebergCompatV2: { configuration: { 'delta.enableIcebergCompatV2': 'true' } },
  };

  async function expectRefusal(data, name) {
    const before = filesBelow(data.url);
    const jobs = [
      () => data.write(UNREAD, APPEND),
      () => data.write(UNREAD, { mode: 'upsert', key: 'id' }),
      () => data.update({ id: 1 }, { id: 2 }),
      () => data.delete({ id: 1 }),
      () => data.compact(),
    ];
    for (const job of jobs) await expectFailure(job(), 'UNSUPPORTED', `'${name}'`);
    expect(filesBelow(data.url)).toEqual(before);
  }

  test.each(Object.keys(USES))('is refused by name before any row is read: %s', (feature) =>
    expectRefusal(tableWith({ features: [feature], ...USES[feature] }), feature),
  );

  test.each(['catalogManaged', 'coordinatedCommits-preview', 'fromTheFuture'])(
    'is refused as soon as it is listed: %s',
    (feature) => expectRefusal(tableWith({ features: [feature] }), feature),
  );

  test('is refused for a map with nested keys', async () => {
    const keyType = { type: 'struct', fields: [field('a', 'long')] };
    const type = { type: 'map', keyType, valueType: 'long', valueContainsNull: true };
    const data = tableWith({ fields: [field('id', 'long'), field('m', type)] });
    await expectFailure(data.write(UNREAD, APPEND), 'UNSUPPORTED', "column 'm'");
  });

  test('is no reason to refuse while it is unused, and fails a running job once it is used', async () => {
    const data = tableWith({ features: Object.keys(USES) });
    await data.write(ids(1), APPEND);
    const writer = data.writer(APPEND);
    await writer.write(ids(-1));
    const [metaData] = actionsOf(commitsOf(data.url)[0], 'metaData');
    commitAsOther(data.url, { metaData: { ...metaData, ...USES.checkConstraints } });

    await expectFailure(writer.commit(), 'UNSUPPORTED', 'checkConstraints');
    expect(await idsOf(data)).toEqual([1]);
  });
});

test('an append-only table takes appends and compactions, and no overwrite', async () => {
  const data = tableWith({ features: ['appendOnly'], configuration: { 'delta.appendOnly': 'true' } });
  await data.write(ids(1), APPEND);
  await data.write(ids(2), APPEND);
  expect(await data.compact()).toMatchObject({ status: 'committed' });
  await expectFailure(data.write(ids(3), { mode: 'overwrite' }), 'INVALID_OPTION', 'appendOnly');
});

test('NOT NULL makes a null a bad row', async () => {
  const data = tableWith({ fields: [field('id', 'long', { nullable: false }), field('n', 'long')] });
  await expectFailure(data.write([{ n: 1 }], APPEND), 'SCHEMA_MISMATCH', "'id'");
  await data.write(ids(1), APPEND);
  expect(await idsOf(data)).toEqual([1]);
});

test('an update to a value that a column forbids is refused even if no row matches', async () => {
  const metadata = { __CHAR_VARCHAR_TYPE_STRING: 'varchar(3)' };
  const data = tableWith({
    fields: [field('id', 'long', { nullable: false }), field('code', 'string', { metadata })],
  });
  await data.write(ids(1), APPEND);

  await expectFailure(data.update({ id: 9 }, { id: null }), 'SCHEMA_MISMATCH', 'In set', 'not null');
  await expectFailure(data.update({ id: 9 }, { code: 'abcd' }), 'SCHEMA_MISMATCH', 'In set', '3 characters');
  expect(await data.update({ id: 1 }, { code: 'abc' })).toMatchObject({ updated: 1 });
});

describe('a table whose txn actions expire', () => {
  const configuration = { 'delta.setTransactionRetentionDuration': 'interval 1 day' };
  const offsets = { stream: 's', of: ({ id }) => id };

  test.each([
    ['idempotencyKey', { ...APPEND, idempotencyKey: 'x' }],
    ['offsets', { ...APPEND, offsets }],
    ['offsets', { mode: 'upsert', key: 'id', offsets }],
  ])('refuses %s before any row is read', async (option, options) => {
    const data = tableWith({ configuration });
    await expectFailure(data.write(UNREAD, options), 'INVALID_OPTION', 'RetentionDuration', option);
    expect(await data.write(ids(1), APPEND)).toMatchObject({ version: 1 });
  });

  test('refuses newFilesOnly, and a sink with offsets', async () => {
    const data = tableWith({ configuration });
    const landing = tempFolder();
    writeFileSync(`${landing}/1.csv`, 'id\n1\n');
    const load = data.write(dataset(landing).read(), { ...APPEND, newFilesOnly: true });
    await expectFailure(load, 'INVALID_OPTION', 'RetentionDuration', 'newFilesOnly');
    await expectFailure(pipeline(ids(1), data.sink({ offsets })), 'INVALID_OPTION', 'offsets');
    expect(await data.version()).toBe(0);
  });

  test('fails a job with offsets that began before the property was set', async () => {
    const data = tableWith({});
    async function* rows() {
      yield* ids(1);
      const [metaData] = actionsOf(commitsOf(data.url)[0], 'metaData');
      commitAsOther(data.url, { metaData: { ...metaData, configuration } });
    }
    await expectFailure(data.write(rows(), { ...APPEND, offsets }), 'INVALID_OPTION', 'offsets');
    expect(await idsOf(data)).toEqual([]);
  });
});

describe.each([
  ['delta.compatibility.symlinkFormatManifest.enabled', 'true', 'false'],
  ['delta.universalFormat.enabledFormats', 'hudi', ''],
  ['delta.universalFormat.enabledFormats', 'iceberg,hudi', ' '],
])('with %s set to %s', (property, on, off) => {
  test('the rows can be read, and no job changes the files', async () => {
    const data = tableWith({ configuration: { [property]: off } });
    for (const id of [1, 2]) await data.write(ids(id), APPEND);
    const [metaData] = actionsOf(commitsOf(data.url)[0], 'metaData');
    commitAsOther(data.url, { metaData: { ...metaData, configuration: { [property]: on } } });

    const jobs = [
      () => data.write(UNREAD, APPEND),
      () => data.delete({ id: 1 }),
      () => data.compact(),
      () => data.restore(1),
    ];
    for (const job of jobs) await expectFailure(job(), 'UNSUPPORTED', property);
    expect(await idsOf(data)).toEqual([1, 2]);
  });
});

test('delta.enableChangeDataCapture turns the change feed on, unless the newer property turns it off', async () => {
  const features = ['changeDataFeed'];
  const configuration = { 'delta.enableChangeDataCapture': 'true' };
  const data = tableWith({ features, configuration });
  await data.write(ids(1, 2), APPEND);
  await data.delete({ id: 1 });
  expect(last(data, 'cdc')).toHaveLength(1);
  await expectFailure(data.alter({ add: { _change_type: 'string' } }), 'SCHEMA_MISMATCH', 'changeDataFeed');

  const off = tableWith({
    features,
    configuration: { ...configuration, 'delta.enableChangeDataFeed': 'false' },
  });
  await off.write(ids(1, 2), APPEND);
  await off.delete({ id: 1 });
  expect(last(off, 'cdc')).toEqual([]);
});

describe.each(['float', 'double'])('the bounds of a %s in the log', (type) => {
  test.each([
    [[0, 1], 0, 1],
    [[0, 0], 0, 0],
    [[0, -0, 1], -0, 1],
    [[-1, -0], -1, -0],
    [[-0, 0, -1], -1, 0],
  ])('are values of the file: %o', async (values, min, max) => {
    const data = newTable({ schema: { x: type } });
    const { files } = await data.write(values.map((x) => ({ x })));
    expect(JSON.parse(last(data, 'add')[0].stats)).toMatchObject({
      minValues: { x: min },
      maxValues: { x: max },
    });

    // Parquet's own rule is that a minimum of zero is -0, and a maximum of zero is +0.
    const [footer] = await duckdb(
      `SELECT stats_min_value AS min, stats_max_value AS max FROM parquet_metadata('${data.url}/${files[0].path}')`,
    );
    expect([Number(footer.min), Number(footer.max)]).toEqual([min || -0, max || 0]);
  });
});

test('in-commit timestamps rise, also after a writer whose clock was ahead', async () => {
  const ahead = Date.now() + 3_600_000;
  const data = tableWith({
    features: ['inCommitTimestamp'],
    configuration: { 'delta.enableInCommitTimestamps': 'true' },
    actions: [{ commitInfo: { inCommitTimestamp: ahead } }],
  });
  await data.write(ids(1), APPEND);
  await data.write(ids(2), APPEND);
  expect(commitsOf(data.url).map(([{ commitInfo }]) => commitInfo.inCommitTimestamp - ahead)).toEqual([
    0, 1, 2,
  ]);
});

test('a clustered table gets statistics for its clustering columns, and takes no partitions', async () => {
  const data = tableWith({
    features: ['clustering', 'domainMetadata'],
    configuration: { 'delta.dataSkippingNumIndexedCols': '1' },
    fields: ['id', 'a', 'b'].map((name) => field(name, 'long')),
    actions: [
      {
        domainMetadata: {
          domain: 'delta.clustering',
          configuration: '{"clusteringColumns":[["b"]]}',
          removed: false,
        },
      },
    ],
  });
  const rows = [{ id: 1, a: 2, b: 3 }];
  await data.write(rows, APPEND);
  expect(JSON.parse(last(data, 'add')[0].stats).minValues).toEqual({ id: 1, b: 3 });
  await expectFailure(
    dataset(data.url, { partitionBy: 'a' }).write(rows, { mode: 'overwrite' }),
    'INVALID_OPTION',
    'clustered',
  );
});

describe.skipIf(sharedIsMissing)("a copy of another engine's table", () => {
  const { tables } = sharedIsMissing
    ? { tables: [] }
    : JSON.parse(readFileSync(sharedFile('delta/tables/index.json'), 'utf8'));
  const REFUSED = {
    'dbr-v2-checkpoint-identity': 'identityColumns',
    'dbr-liquid-row-tracking': 'liquid',
    'spark-void-column': 'void',
  };
  const asText = (rows) =>
    rows
      .map((row) => JSON.stringify(row, (_, value) => (typeof value === 'bigint' ? `${value}` : value)))
      .sort();

  function copyOf(name) {
    const folder = tempFolder();
    cpSync(sharedFile(`delta/tables/${name}`), folder, { recursive: true });
    return dataset(folder);
  }

  test.each(Object.entries(REFUSED))('%s is refused for %s', async (name, feature) => {
    const data = copyOf(name);
    await expectFailure(data.write([], APPEND), 'UNSUPPORTED', `'${feature}'`);
    await expectFailure(data.compact(), 'UNSUPPORTED', `'${feature}'`);
  });

  const writable = tables
    .filter(({ name, rowCount }) => rowCount && !(name in REFUSED))
    .map(({ name }) => name);
  test.each(writable)('%s takes its own rows again, and a compaction', async (name) => {
    const data = copyOf(name);
    const rows = await data.read().collect();
    await data.write(data.read(), APPEND);
    expect([...last(data, 'metaData'), ...last(data, 'protocol')]).toEqual([]);
    expect(await data.compact()).toMatchObject({ status: 'committed' });
    expect(asText(await dataset(data.url).read().collect())).toEqual(asText([...rows, ...rows]));
  });
});

test('a distributed job cannot commit once the table may have forgotten that it did', async () => {
  const data = tableWith({
    configuration: { 'delta.setTransactionRetentionDuration': 'interval 1 microsecond' },
  });
  const job = await data.beginJob({ ...APPEND, tasks: 1 });
  const result = await data.writeTask(job, 0, ids(1));
  await expectFailure(data.commitJob(job, [result]), 'CONFLICT', 'RetentionDuration');
});

import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { concatenate } from '../../../../src/core/location.ts';
import { dataset, LakesinkError } from '../../../../src/index.ts';
import { locate } from '../../../../src/locate/locate.ts';
import { parseStats } from '../../../../src/table/delta/log/file-stats.ts';
import { DeltaLog } from '../../../../src/table/delta/log/log.ts';
import { replayFiles } from '../../../../src/table/delta/log/replay.ts';
import { writeCheckpoint } from '../../../../src/table/delta/write/write-checkpoint.ts';
import { duckdb } from '../../../support/duckdb.ts';
import { idsOf } from '../../../support/rows.ts';
import { eachAdapter } from '../../../support/stores.ts';
import { filesBelow } from '../../../support/temp.ts';
import { copyOf, logFile, newTable, protocol, remove } from '../reading-support.ts';
import * as upkeep from '../upkeep/support.ts';

const { APPEND, commitNext, DAY, keepOnlyCheckpoint, localTable, logNames, OVERWRITE, rows } = upkeep;

const every = (commits) => ({ 'delta.checkpointInterval': String(commits) });

const select = (folder, version, what, where) =>
  duckdb(
    `SELECT ${what} FROM '${logFile(folder, version, 'checkpoint.parquet')}' WHERE ${where} ORDER BY ALL`,
  );

describe.each(eachAdapter)('on $name', (store) => {
  test.skipIf(store.skip)('a checkpoint alone holds the rows, offsets and keys', async () => {
    const { url, options, storage, path } = await store.fresh();
    const log = (version, suffix = 'json') =>
      `${path}/_delta_log/${String(version).padStart(20, '0')}.${suffix}`;
    const table = dataset(url, { ...options, format: 'delta', partitionBy: 'k' });
    await table.write(rows(1, 2), upkeep.withOffsets('s'));

    const first = (await concatenate(storage.read(log(0)))).toString().trim().split('\n');
    const { metaData } = first.map((line) => JSON.parse(line)).find((action) => action.metaData);
    await storage.put(
      log(1),
      Buffer.from(JSON.stringify({ metaData: { ...metaData, configuration: every(2) } })),
    );
    const keyed = { ...APPEND, idempotencyKey: 'x' };
    expect(await table.write(rows(3), keyed)).toMatchObject({ version: 2, warnings: [] });

    await storage.remove([log(0), log(1), log(2)]);
    const fresh = dataset(url, options);
    expect(await idsOf(fresh)).toEqual([1, 2, 3]);
    expect(await fresh.offsets()).toEqual({ s: 2 });
    expect(await fresh.write(rows(3), keyed)).toMatchObject({ skipped: 'key' });
    expect(await fresh.repair({ olderThan: 0 })).toMatchObject({ sweptJobs: [] });
  });
});

test('by default every 100th commit has one, and _last_checkpoint counts its actions', async () => {
  const { folder, table } = await localTable();
  for (let version = 1; version < 99; version++) commitNext(folder, { commitInfo: {} });
  for (const id of [3, 4, 5]) await table.write(rows(id), APPEND);

  expect(logNames(folder).filter((name) => name.includes('.checkpoint'))).toEqual(['100.checkpoint.parquet']);
  expect(JSON.parse(readFileSync(`${folder}/_delta_log/_last_checkpoint`, 'utf8'))).toEqual({
    version: 100,
    size: 6,
  });
  expect(await select(folder, 100, 'count(*)::int AS size', 'true')).toEqual([{ size: 6 }]);
});

test('at protocol 1/2 the feature lists are null, and only unexpired tombstones stay', async () => {
  const { folder, table } = await localTable(every(3));
  const removedAgo = (path, days) => remove(path, { deletionTimestamp: Date.now() - days * DAY });
  commitNext(folder, removedAgo('old', 8), removedAgo('new%20one', 6), remove('undated'), {
    cdc: { path: 'c', partitionValues: {}, size: 1, dataChange: false },
  });
  await table.write(rows(3), APPEND);

  expect(await select(folder, 3, 'protocol.*', 'protocol IS NOT NULL')).toEqual([
    { minReaderVersion: 1, minWriterVersion: 2, readerFeatures: null, writerFeatures: null },
  ]);
  expect(await select(folder, 3, 'remove.path', 'remove IS NOT NULL')).toEqual([{ path: 'new%20one' }]);
  expect(await select(folder, 3, 'count(*)::int AS size', 'true')).toEqual([{ size: 6 }]);
});

test("at 3/7 it keeps the features, the live domains and others' txn actions, from one checkpoint to the next", async () => {
  const folder = newTable({ id: 'long' }, { configuration: every(3) });
  const lists = { readerFeatures: [], writerFeatures: ['domainMetadata'] };
  const domain = (name, removed) => ({ domainMetadata: { domain: name, configuration: '{"a":1}', removed } });
  commitNext(
    folder,
    { protocol: { minReaderVersion: 3, minWriterVersion: 7, ...lists } },
    domain('gone', false),
  );
  commitNext(folder, domain('kept', false), domain('gone', true), { txn: { appId: 'spark', version: 7 } });
  for (const id of [3, 4, 5, 6]) await dataset(folder).write([{ id }], APPEND);

  expect(await select(folder, 6, 'protocol.*', 'protocol IS NOT NULL')).toMatchObject([lists]);
  expect(await select(folder, 6, 'domainMetadata.*', 'domainMetadata IS NOT NULL')).toEqual([
    domain('kept', false).domainMetadata,
  ]);
  expect(await select(folder, 6, 'txn.appId, txn.version::int AS version', 'txn IS NOT NULL')).toEqual([
    { appId: 'spark', version: 7 },
  ]);
});

test.each([{ 'delta.checkpoint.writeStatsAsStruct': 'true' }, {}])(
  'without JSON statistics, it has exact typed ones and partition values: %j',
  async (properties) => {
    const configuration = { ...every(1), ...properties, 'delta.checkpoint.writeStatsAsJson': 'false' };
    const columns = { id: 'long', price: 'decimal(20,2)', n: 'integer' };
    const folder = newTable(columns, { configuration, partitionColumns: ['n'] });
    await dataset(folder).write([{ id: 2n ** 53n + 1n, price: '1234567890123.91', n: 6 }], APPEND);

    const what = `add.partitionValues_parsed.n, add.stats_parsed.numRecords::int AS rows,
    add.stats_parsed.maxValues.id::text AS id,
    add.stats_parsed.minValues.price::text AS price, add::text LIKE '%''stats'':%' AS hasJson`;
    expect(await select(folder, 1, what, 'add IS NOT NULL')).toEqual([
      { n: 6, rows: 1, id: '9007199254740993', price: '1234567890123.91', hasJson: false },
    ]);
  },
);

test.each([
  ['publish', (method, files) => method === 'publish' && files[0].target.includes('.checkpoint.'), []],
  [
    '_last_checkpoint',
    (method, path) => method === 'put' && path.endsWith('_last_checkpoint'),
    ['2.checkpoint.parquet'],
  ],
])('a failure at %s is only a warning, and the table opens', async (_step, fails, left) => {
  const { folder } = await localTable(every(2));
  const { storage, path } = await locate(folder, {});
  const failing = upkeep.intercepted(storage, (method, argument) => {
    if (fails(method, argument)) throw new LakesinkError('STORAGE', 'The disk is full.');
  });

  const result = await dataset(path, { storage: failing }).write(rows(3), OVERWRITE);
  expect(result).toMatchObject({
    status: 'committed',
    warnings: [expect.stringContaining('The disk is full.')],
  });
  expect(logNames(folder).filter((name) => name.includes('checkpoint'))).toEqual(left);
  expect(filesBelow(folder).filter((file) => file.startsWith('_lakesink/jobs'))).toEqual([]);
  expect(await idsOf(dataset(folder))).toEqual([3]);
});

test('a large one has several row groups', async () => {
  const folder = newTable({ id: 'long' }, { configuration: every(2) });
  const stats = JSON.stringify({ numRecords: 1, padding: 'x'.repeat(1000) });
  const adds = Array.from({ length: 9000 }, (_, n) => ({ add: { path: `${n}.parquet`, size: 9, stats } }));
  commitNext(folder, ...adds);
  await dataset(folder).write([{ id: 1 }], APPEND);

  keepOnlyCheckpoint(folder, 2);
  expect(await dataset(folder).read().count()).toBe(9001);
  const file = logFile(folder, 2, 'checkpoint.parquet');
  const [{ groups }] = await duckdb(
    `SELECT num_row_groups::int AS groups FROM parquet_file_metadata('${file}')`,
  );
  expect(groups).toBeGreaterThan(1);
});

// No public call checkpoints a table that we may not commit to, so these call the writer itself.
async function stateOf(folder) {
  const root = await locate(folder, {});
  const state = await new DeltaLog(root).latest();
  const files = [];
  for await (const { adds } of replayFiles(root, state)) files.push(...adds);
  const comparable = files
    .map(({ dataChange: _, ...add }) => ({ ...add, stats: comparableStats(add) }))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
  return {
    root,
    state,
    kept: [state.protocol, state.metaData.schemaString, state.txns, state.domains, comparable],
  };
}

function comparableStats(add) {
  const { numRecords, nullCount, minValues, tightBounds } = parseStats(add);
  return { numRecords, nullCount, tightBounds, bounded: Object.keys(minValues ?? {}).sort() };
}

test('an unknown writer feature bars it', async () => {
  const folder = newTable({ id: 'long' });
  commitNext(folder, { protocol: { ...protocol('x').protocol, readerFeatures: [] } });
  const { root, state } = await stateOf(folder);
  await expect(writeCheckpoint(root, state)).rejects.toThrow("'x'");
  expect(logNames(folder)).toEqual(['0.json', '1.json']);
});

test.each(upkeep.maintainable)('$name is the same from our checkpoint alone', async ({ name, rowsFile }) => {
  const folder = copyOf(name);
  const read = () => (rowsFile ? dataset(folder).read().collect() : dataset(folder).read().count());
  const before = await read();
  const { root, state, kept } = await stateOf(folder);

  await writeCheckpoint(root, state);
  const file = logFile(folder, state.version, 'checkpoint.parquet');
  expect(await duckdb(`SELECT DISTINCT created_by FROM parquet_file_metadata('${file}')`)).toEqual([
    { created_by: expect.stringContaining('lakesink') },
  ]);
  keepOnlyCheckpoint(folder, state.version);
  expect(await read()).toEqual(before);
  expect((await stateOf(folder)).kept).toEqual(kept);
});

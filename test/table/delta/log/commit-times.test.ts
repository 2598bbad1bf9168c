// A Date stands for the version that has that time in history.
import { utimesSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MemoryStorage } from '../../../../adapters/index.ts';
import { dataset } from '../../../../src/index.ts';
import { locate } from '../../../../src/locate/locate.ts';
import { expectFailure } from '../../../support/rows.ts';
import { eachAdapter } from '../../../support/stores.ts';
import { tempFolder } from '../../../support/temp.ts';
import { commit, field, logFile, metaData, protocol, watched } from '../reading-support.ts';

const HOUR = 3_600_000;
const START = Date.UTC(2020, 0, 1);
const FIELDS = [field('id', 'long')];

/** Each version adds one row by its statistics, so the count tells the version. */
function actionsOf(version, commitInfo, definition = version === 0 ? [protocol(), metaData(FIELDS)] : []) {
  return [
    ...definition,
    { add: { path: `${version}.parquet`, size: 9, stats: '{"numRecords":1}' } },
    { commitInfo },
  ];
}

async function tableOf(timestamps, { storage, path } = { storage: new MemoryStorage(), path: 't' }) {
  for (const [version, timestamp] of timestamps.entries()) {
    const lines = actionsOf(version, { timestamp }).map((action) => JSON.stringify(action));
    await storage.put(logFile(path, version), Buffer.from(lines.join('\n')));
  }
  return dataset(path, { storage });
}

const versionAt = async (table, millis) => (await table.read({ asOf: new Date(millis) }).count()) - 1;
const timesOf = async (table) => (await table.history()).map(({ time }) => time.getTime()).reverse();

async function expectOwnVersions(table) {
  for (const { time, version } of await table.history()) {
    expect(await versionAt(table, time)).toBe(version);
    if (version > 0) expect(await versionAt(table, time - 1)).toBe(version - 1);
  }
}

describe.each(eachAdapter)('on $name', (store) => {
  test.skipIf(store.skip)('each time in history gives its version to asOf and restore', async () => {
    const { url, options } = await store.fresh();
    const table = dataset(url, { ...options, format: 'delta' });
    for (const id of [0, 1, 2]) await table.write([{ id }], { mode: 'append' });
    await expectOwnVersions(table);

    const [, { time }] = await table.history();
    expect(await dataset(url, options).restore(time)).toMatchObject({ restoredVersion: 1 });
  });

  test.skipIf(store.skip)(
    'a commit in the same millisecond, or by a slow clock, follows the one before',
    async () => {
      const table = await tableOf(
        [0, 0, -HOUR, 50].map((offset) => START + offset),
        await store.fresh(),
      );
      expect(await timesOf(table)).toEqual([0, 1, 2, 50].map((offset) => START + offset));
      await expectOwnVersions(table);
      await expectFailure(versionAt(table, START - 1), 'NOT_FOUND', 'no version from');
    },
  );
});

test('our own commits in one millisecond have a time each', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const table = dataset('t', { format: 'delta', storage: new MemoryStorage() });
  for (const id of [0, 1, 2]) await table.write([{ id }], { mode: 'append' });
  await expectOwnVersions(table);
});

test.each([Date.now() + 24 * HOUR, 1e300, -5, 0.5, 'noon', null])(
  "the file's time stands in for the timestamp %j, which delays no later commit",
  async (timestamp) => {
    const folder = tempFolder();
    for (const [version, time] of [START, timestamp, START + 2000].entries()) {
      commit(folder, version, ...actionsOf(version, { timestamp: time }));
      utimesSync(logFile(folder, version), START / 1000 + version, START / 1000 + version);
    }
    expect(await timesOf(dataset(folder))).toEqual([START, START + 1000, START + 2000]);
    await expectOwnVersions(dataset(folder));
  },
);

test('a time keeps its version after the entry has left history', async () => {
  const timestamps = Array.from(
    { length: 230 },
    (_, version) => START + ((version * 7919) % 101) * 3 + version,
  );
  const place = { storage: new MemoryStorage(), path: 't' };
  const early = await (await tableOf(timestamps.slice(0, 150), place)).history();
  const table = await tableOf(timestamps, place);

  const entries = [...early, ...(await table.history())].filter(({ version }) => version % 17 === 0);
  for (const { time, version } of entries) expect(await versionAt(table, time)).toBe(version);
});

test('history opens no commit that is too old to affect it', async () => {
  const folder = tempFolder();
  for (let version = 0; version < 150; version++) {
    const time = new Date(START + version * HOUR);
    commit(folder, version, ...actionsOf(version, { timestamp: time.getTime() }));
    utimesSync(logFile(folder, version), time, time);
  }
  commit(folder, 150, metaData(FIELDS, { configuration: { 'delta.checkpointInterval': '151' } }));
  await dataset(folder).write([{ id: 1 }], { mode: 'append' });

  const disk = await locate(folder, {});
  async function oldestOpened(options) {
    const { storage, calls } = watched(disk.storage);
    await dataset(disk.path, { storage }).history(options);
    const opened = calls.filter(({ name, path }) => name === 'read' && path.endsWith('.json'));
    return Math.min(...opened.map(({ path }) => Number(path.slice(-25, -5))));
  }
  expect(await oldestOpened()).toBe(52);
  expect(await oldestOpened({ limit: 3 })).toBe(149);
  expect(await oldestOpened({ limit: 500 })).toBe(52);

  // A damaged commit that no read needs does not stop a search for a later time.
  writeFileSync(logFile(folder, 140), '{');
  expect(
    await dataset(folder)
      .read({ asOf: new Date(Date.now() + HOUR) })
      .count(),
  ).toBe(151);
});

test('in-commit timestamps count from the version that enables them', async () => {
  const folder = tempFolder();
  const configuration = {
    'delta.enableInCommitTimestamps': 'true',
    'delta.inCommitTimestampEnablementVersion': '1',
  };
  const stamping = [
    { protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures: ['inCommitTimestamp'] } },
    metaData(FIELDS, { configuration }),
  ];
  const ahead = Date.now() + 24 * HOUR;
  commit(folder, 0, ...actionsOf(0, { timestamp: START + 5 }));
  commit(folder, 1, ...actionsOf(1, { timestamp: 1, inCommitTimestamp: START }, stamping));
  commit(folder, 2, ...actionsOf(2, { timestamp: 1, inCommitTimestamp: ahead }));
  expect(await timesOf(dataset(folder))).toEqual([START + 5, START + 6, ahead]);
  await expectOwnVersions(dataset(folder));
});

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { listAll } from '../../../src/core/location.ts';
import { dataset } from '../../../src/index.ts';
import { idsOf } from '../../simulation/oracle.ts';
import { APPEND, OVERWRITE, rows } from '../../simulation/script.ts';
import { bundle } from '../../support/bundle.ts';
import { duckdb } from '../../support/duckdb.ts';
import { isFullRun } from '../../support/full-run.ts';
import { storeNamed } from '../../support/stores.ts';

// Dozens of processes start far sooner from a bundle.
const worker = await bundle(new URL('../../support/commit-worker.ts', import.meta.url), { splitting: true });
afterAll(worker.remove);

/** Starts the writers together, and gives each one's exit code or signal. */
async function runWriters({ url, options }, jobs) {
  const env = { ...process.env, AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' };
  const children = jobs.map((job) =>
    fork(worker.file, [JSON.stringify({ url, options, ...job })], { env, execArgv: [] }),
  );
  onTestFinished(() => {
    for (const child of children) child.kill();
  });

  const exits = Promise.all(children.map((child) => once(child, 'exit')));
  await Promise.race([exits, Promise.all(children.map((child) => once(child, 'message')))]);
  for (const child of children) child.send('go');
  return (await exits).map(([code, signal]) => signal ?? code);
}

async function namesIn(folder) {
  const entries = await listAll(folder, { recursive: true });
  return entries.filter(({ isFolder }) => !isFolder).map(({ path }) => path.split('/').at(-1));
}

describe.each(['local', 'minio', 'azurite'].map(storeNamed))('on $name', (store) => {
  // Stores differ in what a half-done publish leaves, which is the first case of each test.
  const casesOf = (cases) => (isFullRun || store.name === 'local' ? cases : cases.slice(0, 1));

  test.skipIf(store.skip).each(
    casesOf([
      ['with half of its files published', { method: 'publish', path: 'k=', done: 2 }, 'a/1 b/2'],
      ['with half of the old files deleted', { method: 'remove', path: 'k=', done: 1 }, 'a/3 b/4 c/5 d/6'],
    ]),
  )('an overwrite killed %s leaves one version', async (_, dieAt, version) => {
    const folder = await store.fresh();
    const lake = dataset(folder.url, { ...folder.options, format: 'json', partitionBy: 'k' });
    await lake.write(rows('a/1 b/2'));

    const job = {
      format: 'json',
      rows: rows('a/3 b/4 c/5 d/6'),
      write: OVERWRITE,
      takeoverAfter: 300,
      dieAt,
    };
    expect(await runWriters(folder, [job])).toEqual(['SIGKILL']);
    expect(await namesIn(folder)).not.toContain('_SUCCESS');
    expect(idsOf(await lake.read().collect())).toBe(version);

    await lake.write(rows('e/7'), APPEND);
    expect(idsOf(await lake.read().collect())).toBe(`${version} e/7`);
    const names = await namesIn(folder);
    expect(names).toContain('_SUCCESS');
    expect(names.filter((name) => /\.(json|tmp)$/.test(name))).toHaveLength(version.split(' ').length + 1);
  });

  test.skipIf(store.skip).each(
    casesOf([
      ['with half of its files published', { method: 'publish', path: 'k=', done: 2 }, 'a/1 b/2'],
      ['just before its commit', { method: 'put', path: '_delta_log' }, 'a/1 b/2'],
      ['just after its commit', { method: 'put', path: '_delta_log', done: 'all' }, 'a/3 b/4 c/5 d/6'],
    ]),
  )('an overwrite of a Delta table killed %s leaves one version', async (_, dieAt, version) => {
    const folder = await store.fresh();
    const lake = dataset(folder.url, { ...folder.options, format: 'delta', partitionBy: 'k' });
    await lake.write(rows('a/1 b/2'));

    const write = { ...OVERWRITE, idempotencyKey: 'x' };
    const job = { format: 'delta', rows: rows('a/3 b/4 c/5 d/6'), write, dieAt };
    expect(await runWriters(folder, [job])).toEqual(['SIGKILL']);
    expect(idsOf(await lake.read().collect())).toBe(version);

    await lake.write(job.rows, write);
    await lake.repair({ olderThan: 0 });
    expect(idsOf(await lake.read().collect())).toBe('a/3 b/4 c/5 d/6');
    expect(await lake.version()).toBe(1);
    expect((await namesIn(folder)).filter((name) => name.endsWith('.tmp'))).toEqual([]);
  });
});

const WRITERS = isFullRun ? 32 : 8;

const readJsonFolder = (url) =>
  duckdb(`SELECT id, k FROM read_json('${url}/**/*.json', hive_partitioning = true)`);

/** Appends remove no file, so the table is every file that its log adds. */
async function readDeltaTable(url) {
  const adds = await duckdb(
    `SELECT add.path AS path FROM read_json('${url}/_delta_log/*.json', union_by_name = true) WHERE add IS NOT NULL`,
  );
  const files = adds.map(({ path }) => `'${url}/${path}'`);
  return duckdb(`SELECT id, k FROM read_parquet([${files}], hive_partitioning = true)`);
}

test.each([
  ['json', readJsonFolder],
  ['delta', readDeltaTable],
])(`${WRITERS} processes append at once as %s, and every row is in once`, async (format, read) => {
  const folder = await storeNamed('local').fresh();
  const jobs = Array.from({ length: WRITERS }, (_, id) => ({
    format,
    rows: rows(`a/${id} p${id % 4}/${id}`),
    write: APPEND,
  }));
  expect(await runWriters(folder, jobs)).toEqual(jobs.map(() => 0));

  expect(idsOf(await read(folder.url))).toBe(idsOf(jobs.flatMap((job) => job.rows)));
  expect(await dataset(folder.url).history()).toHaveLength(WRITERS);
  expect((await namesIn(folder)).filter((name) => /_plan|\.tmp/.test(name))).toEqual([]);
});

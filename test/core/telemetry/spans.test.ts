import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { SpanStatusCode } from '@opentelemetry/api';
import { describe, expect, test, vi } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { tempFolder } from '../../support/temp.ts';
import { inSpan, startSdk } from './sdk.ts';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

const rows = (count, from = 0) =>
  Array.from({ length: count }, (_, index) => ({ id: from + index, part: `p${index % 2}` }));
const append = { mode: 'append' };
const WRITE = 'write begin stage flush commit';

describe.each([
  ['hive', 'parquet'],
  ['delta', 'delta'],
])('%s', (protocol, format) => {
  const fresh = (options) =>
    dataset(`memory://${randomUUID()}/data`, { format, partitionBy: 'part', ...options });

  test('each job has one span, with its phases as children', async () => {
    const sdk = startSdk();
    const table = fresh();
    const first = await table.write(rows(4));
    await table.write(rows(4), { mode: 'ignore' });
    await table.write(rows(4), { mode: 'overwrite' });
    await table.write(rows(4), { mode: 'overwritePartitions' });
    await table.write(rows(4, 2), { mode: 'upsert', key: 'id' });
    const writer = table.writer(append);
    await writer.write(rows(4, 10));
    await writer.commit();
    await table.delete({ id: 10 });
    await table.compact();
    await table.alter({ types: { id: 'string' } });
    await table.repair();

    expect(sdk.outline()).toEqual([
      WRITE,
      'write begin',
      WRITE,
      WRITE,
      'upsert begin stage plan search rewrite flush commit',
      WRITE,
      'delete begin plan search rewrite commit',
      'compact begin plan rewrite commit',
      'alter begin plan rewrite plan plan commit',
      'repair',
    ]);
    expect(sdk.named('write')[0].attributes).toEqual({
      'lakesink.operation': 'write',
      'lakesink.dataset.url': table.url,
      'lakesink.dataset.protocol': protocol,
      'lakesink.dataset.version': first.version,
      'lakesink.job.id': first.jobId,
      'lakesink.job.mode': 'error',
      'lakesink.status': 'committed',
      'lakesink.rows.written': 4,
      'lakesink.rows.rejected': 0,
      'lakesink.rows.duplicate': 0,
      'lakesink.files.written': 2,
      'lakesink.files.removed': 0,
      'lakesink.data.written': first.bytes,
    });
    expect(sdk.named('write')[1].attributes['lakesink.skip.reason']).toBe('exists');
    expect(sdk.named('upsert')[0].attributes).toMatchObject({
      'lakesink.rows.inserted': 2,
      'lakesink.rows.updated': 2,
    });
  });

  test('the calls of a distributed job share its id, and a repeated commit counts once', async () => {
    const sdk = startSdk();
    const table = fresh({ schema: { id: 'long', part: 'string' } });
    const job = await table.beginJob({ tasks: 1 });
    const results = [await table.writeTask(job, 0, rows(4))];
    await table.commitJob(job, results);
    await table.commitJob(job, results);
    await table.abortJob(job);

    expect(sdk.outline()).toEqual([
      'begin_job begin',
      'write_task begin stage flush',
      'commit_job begin commit',
      'commit_job begin commit',
      'abort_job begin',
    ]);
    for (const { attributes } of sdk.childrenOf(undefined))
      expect(attributes['lakesink.job.id']).toBe(job.id);
    expect(await sdk.total('rows.written')).toBe(4);
  });

  test('a load of new files is one job, with the read below it', async () => {
    const sdk = startSdk();
    const folder = tempFolder();
    writeFileSync(`${folder}/a.csv`, 'id,part\n1,a\n2,b\n');
    const table = fresh();
    const load = () =>
      table.write(dataset(folder, { files: '*.csv' }).read(), { ...append, newFilesOnly: true });
    await load();
    await load();

    expect(sdk.outline()).toEqual(['write plan begin stage flush commit', 'write plan begin']);
    expect(sdk.childrenOf(sdk.named('stage')[0])).toEqual(sdk.named('read'));
    expect([await sdk.total('rows.read'), await sdk.total('rows.written')]).toEqual([2, 2]);
  });

  test('jobs that run at once keep their own parents and phases', async () => {
    const sdk = startSdk();
    const table = fresh();
    const results = await Promise.all(
      [0, 1, 2, 3].map((caller) => inSpan(`caller ${caller}`, () => table.write(rows(2), append))),
    );

    for (const [caller, { jobId }] of results.entries()) {
      const [job, ...others] = sdk.childrenOf(sdk.spans().find(({ name }) => name === `caller ${caller}`));
      const phases = sdk.childrenOf(job).filter(({ name }) => !/begin|wait/.test(name));
      expect(others).toEqual([]);
      expect([job, ...phases].map(({ attributes }) => attributes['lakesink.job.id'])).toEqual(
        Array(4).fill(jobId),
      );
    }
  });

  test("a sink's jobs are children of the span that made it", async () => {
    const sdk = startSdk();
    const sink = await inSpan('maker', () => fresh().sink({ commitEvery: { rows: 2 } }));
    await inSpan('feeder', () => pipeline(Readable.from(rows(6)), sink));

    expect(sdk.outline()).toEqual(['maker write write write', 'feeder']);
    expect(await sdk.total('rows.written')).toBe(6);
  });
});

const memory = (options) => dataset(`memory://${randomUUID()}/data`, options);

test('convertToDelta, restore and vacuum have spans', async () => {
  const table = memory();
  await table.write(rows(2));
  const sdk = startSdk();
  await table.convertToDelta();
  await table.write(rows(2), append);
  await table.restore(0);
  await table.vacuum({ dryRun: true });

  expect(
    sdk.childrenOf(undefined).map(({ name, attributes }) => [name, attributes['lakesink.status']]),
  ).toEqual([
    ['lakesink.convert_to_delta', 'committed'],
    ['lakesink.write', 'committed'],
    ['lakesink.restore', 'committed'],
    ['lakesink.vacuum', 'dry-run'],
  ]);
});

test('a read ends however its consumer does', async () => {
  const table = memory({ partitionBy: 'part' });
  await table.write(rows(4));
  const sdk = startSdk();

  await table.read().collect();
  for await (const _row of table.read()) break;
  await table.read().schema();
  await expect(
    table
      .read()
      .map(() => Promise.reject(new Error('no')))
      .collect(),
  ).rejects.toThrow('no');
  await table.read().count();
  await expect(memory().read().collect()).rejects.toMatchObject({ code: 'NOT_FOUND' });

  expect(sdk.outline()).toEqual([...Array(4).fill('read plan'), 'count plan', 'read plan']);
  const reads = sdk.named('read');
  expect(reads.slice(0, 2).map(({ attributes }) => attributes['lakesink.rows.read'])).toEqual([4, 2]);
  expect(reads.at(-1).status).toEqual({ code: SpanStatusCode.ERROR });
  expect(reads.at(-1).attributes['error.type']).toBe('NOT_FOUND');
});

test('a job that is stuck shows as active, and by the phases that it has ended', async () => {
  const sdk = startSdk();
  const table = memory();
  const writer = table.writer();
  await writer.write(rows(2));

  expect(sdk.spans().map(({ name, attributes }) => [name, attributes['lakesink.dataset.url']])).toEqual([
    ['lakesink.begin', table.url],
  ]);
  expect(await sdk.total('operation.active')).toBe(1);

  await writer.abort();
  expect(sdk.named('write')[0].attributes['lakesink.status']).toBe('aborted');
  expect(sdk.named('write')[0].status.code).toBe(SpanStatusCode.UNSET);
  expect(await sdk.total('operation.active')).toBe(0);
});

test("a sink that is destroyed ends its job's span", async () => {
  const sdk = startSdk();
  const sink = memory().sink();
  await new Promise((taken) => sink.write(rows(2), taken));
  await new Promise((closed) => sink.destroy().on('close', closed));

  expect(sdk.named('write').map(({ attributes }) => attributes['lakesink.status'])).toEqual(['aborted']);
});

test('the spans of a dropped writer and a dropped iterator end when those are collected', async () => {
  const table = memory({ partitionBy: 'part' });
  await table.write(rows(4));
  const sdk = startSdk();
  const kept = table.writer(append);
  await kept.write(rows(2));
  await table.writer(append).write(rows(2));
  await table.read()[Symbol.asyncIterator]().next();

  await vi.waitFor(() => {
    collectGarbage();
    expect(sdk.openSpans()).toEqual(['lakesink.write', 'lakesink.stage']);
  }, 30_000);
  await kept.commit();
  const statuses = sdk.childrenOf(undefined).map(({ attributes }) => attributes['lakesink.status']);
  expect(statuses).toEqual(['dropped', 'dropped', 'committed']);
});

test.each(['parquet', 'delta'])('nothing exported holds a value or a secret: %s', async (format) => {
  const sdk = startSdk();
  const secret = 'SENTINEL';
  const url = `${tempFolder()}/data`;
  const table = dataset(url, { format, partitionBy: 'part', schema: { id: 'long', part: 'string' } });
  const good = [{ id: 1, part: secret }];
  const bad = [{ id: secret, part: secret }];
  const thrown = Object.assign(new Error(secret), { name: secret, code: secret });
  const fails = (call) => expect(call).rejects.toSatisfy((error) => `${error}`.includes(secret));

  const { files } = await table.write(good, { idempotencyKey: secret });
  await table.write(good, { ...append, offsets: { stream: secret, of: ({ id }) => id } });
  await table.write(bad, { ...append, deadLetter: { to: memory() } });
  await table.write(good, { replaceWhere: { part: secret } });
  await table.read({ where: { part: secret } }).collect();
  await Promise.allSettled([
    dataset(`${url}/part=${secret}`).read().count(),
    dataset(`${url}/${files[0].path}`).read().collect(),
  ]);
  await fails(table.write(bad, append));
  await fails(table.write(good, { mode: secret }));
  await fails(table.write(good, { ...append, signal: AbortSignal.abort(secret) }));
  await fails(
    table.write(
      table.read().map(() => Promise.reject(thrown)),
      append,
    ),
  );
  await fails(table.alter({ types: { part: secret } }));
  await table.delete({ part: secret });
  expect(() => dataset(`abfss://c@a.dfs.core.windows.net/data?sig=${secret}`)).toThrow('signature');

  const spans = sdk
    .spans()
    .map(({ name, attributes, events, status, links }) => [name, attributes, events, status, links]);
  const exported = JSON.stringify([spans, await sdk.allMetrics()]);
  for (const expected of [url, 'SCHEMA_MISMATCH', '_OTHER']) expect(exported).toContain(expected);
  expect(exported).not.toMatch(/SENTINEL|\.parquet/i);
});

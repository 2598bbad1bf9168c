import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createDataFrame, dataset, fs } from '../../../src/index.ts';
import { cli } from '../../support/cli.ts';
import { everywhere, onDisk } from '../../support/protocols.ts';
import { expectFailure, generate, idsOf } from '../../support/rows.ts';
import { filesBelow, tempFolder } from '../../support/temp.ts';

const APPEND = { mode: 'append' };
const SCHEMA = { id: 'long', k: 'string' };
const a = (id) => ({ id, k: 'a' });
const b = (id) => ({ id, k: 'b' });

async function filled(table) {
  const data = await table.fresh({ partitionBy: 'k', schema: SCHEMA });
  await data.write([a(1), b(2)]);
  return data;
}

const readA = (data) => data.read({ where: { k: 'a' } }).collect();

/** Ways to read partition a, let something happen meanwhile, and write the rows back. */
const REWRITES = {
  'a generator': (data, options, meanwhile) => {
    async function* source() {
      yield await readA(data);
      await meanwhile();
    }
    return data.write(source(), options);
  },
  'writer()': async (data, options, meanwhile) => {
    const writer = data.writer(options);
    const rows = await readA(data);
    await meanwhile();
    await writer.write(rows);
    return writer.commit();
  },
  ifUnchangedSince: async (data, options, meanwhile) => {
    const ifUnchangedSince = await data.version();
    const rows = await readA(data);
    await meanwhile();
    return data.write(rows, { ...options, ifUnchangedSince });
  },
  beginJob: async (data, options, meanwhile) => {
    const job = JSON.parse(JSON.stringify(await data.beginJob({ ...options, tasks: 1 })));
    const result = await data.writeTask(job, 0, await readA(data));
    await meanwhile();
    return data.commitJob(job, [result]);
  },
};

describe.each(everywhere)('$name', (table) => {
  const it = test.skipIf(table.skip);

  it.each(Object.keys(REWRITES))('a rewrite by %s minds its own partition and no other', async (name) => {
    const data = await filled(table);
    const options = { replaceWhere: { k: 'a' } };

    const clash = REWRITES[name](data, options, () => data.write([a(3)], APPEND));
    expect(await expectFailure(clash, 'CONFLICT', 'k=a')).toMatchObject({ retryable: true });
    expect(await idsOf(data)).toEqual([1, 2, 3]);

    const { replaced } = await REWRITES[name](data, options, async () => {
      await data.write([b(4)], APPEND);
      await data.compact();
    });
    expect(replaced).toHaveLength(1);
    expect(await idsOf(data)).toEqual([1, 2, 3, 4]);
  });

  it('results and history give the job and its version', async () => {
    const data = await table.fresh();
    const version = (await data.version()) + 1;

    const first = await data.write([a(1)], { idempotencyKey: 'x' });
    expect(first).toMatchObject({ version, durationMs: expect.any(Number) });
    expect(first).not.toHaveProperty('skipped');
    expect(first.files[0].path).toContain(first.jobId);
    expect(await data.history()).toMatchObject([{ job: first.jobId, version }]);

    const skip = (skipped) => ({ status: 'skipped', skipped, version });
    expect(await data.write([a(2)], { ...APPEND, idempotencyKey: 'x' })).toMatchObject(skip('key'));
    expect(await data.write([a(2)], { mode: 'ignore' })).toMatchObject(skip('exists'));
    expect(await data.compact()).toMatchObject(skip('nothing-to-do'));
    expect(await data.write([a(2)], { ...APPEND, dryRun: true })).toMatchObject({ version });
    expect(await data.version()).toBe(version);
  });

  it('offsets by a URL and by its mount land in call order', async () => {
    const { url, options, storeOptions } = await table.place();
    await fs.mount(url, '/mnt/events', storeOptions);
    onTestFinished(() => fs.unmount('/mnt/events'));

    const byOffset = { ...APPEND, offsets: { stream: 's', of: (row) => row.id } };
    await Promise.all([
      dataset(url, options).write([...generate(20_000, (index) => a(index + 1))], byOffset),
      dataset('/mnt/events', { format: options.format }).write([a(20_001)], byOffset),
    ]);
    expect(await dataset(url, options).read().count()).toBe(20_001);
  });

  it('of two appends that add userId and userid, one commits', async () => {
    const data = await filled(table);
    const [first, second] = [1, 2].map(() => data.writer({ ...APPEND, mergeSchema: true }));
    await first.write({ ...a(3), userId: 1 });
    await second.write({ ...a(4), userid: 1 });
    await first.commit();

    await expectFailure(second.commit(), 'SCHEMA_MISMATCH', "'userId' and 'userid'");
    await data.write([a(5)], APPEND);
    expect(await idsOf(data)).toEqual([1, 2, 3, 5]);
  });

  it('a key stays unused if every row is rejected, or the file has no bytes', async () => {
    const data = await filled(table);
    const keyed = { ...APPEND, idempotencyKey: 'monday' };
    const deadLetter = { to: dataset(`${tempFolder()}/rejected`) };
    const file = `${tempFolder()}/monday.csv`;

    writeFileSync(file, '');
    expect(await data.write(dataset(file).read(), keyed)).toMatchObject({ rows: 0 });
    expect(await data.write(createDataFrame(Buffer.alloc(0), { format: 'json' }), keyed)).toMatchObject({
      rows: 0,
    });
    writeFileSync(file, 'id,k\nx,a\n');
    expect(await data.write(dataset(file).read(), { ...keyed, deadLetter })).toMatchObject({ rejected: 1 });

    const job = await data.beginJob({ ...keyed, tasks: 1 });
    const result = await data.writeTask(job, 0, dataset(file).read(), { deadLetter });
    expect(await data.commitJob(job, [result])).toMatchObject({ status: 'committed', rejected: 1 });

    writeFileSync(file, 'id,k\n3,a\n');
    expect(await data.write(dataset(file).read(), keyed)).toMatchObject({ rows: 1 });
    expect(await data.write(dataset(file).read(), keyed)).toMatchObject({ skipped: 'key' });
  });
});

describe.each(onDisk)('$name', (table) => {
  describe.each([
    { mode: 'overwrite' },
    { mode: 'overwritePartitions' },
    { replaceWhere: { k: ['a', 'c'] } },
  ])('a job with %o', (options) => {
    test.each([
      ['an append', (data) => data.write([a(3)], APPEND), [1, 2, 3]],
      [
        'an append that is compacted',
        (data) => data.write([a(3)], APPEND).then(() => data.compact()),
        [1, 2, 3],
      ],
      ['a replacement', (data) => data.write([a(3)], { mode: 'overwritePartitions' }), [2, 3]],
      ['a removal', (data) => data.write([], { replaceWhere: { k: 'a' }, allowEmpty: true }), [2]],
      ['an overwrite of everything', (data) => data.write([b(3)], { mode: 'overwrite' }), [3]],
      [
        'a dataset made anew',
        (data) => fs.rm(data.url, { recurse: true }).then(() => data.write([a(3)])),
        [3],
      ],
    ])('never undoes %s', async (_, meanwhile, ids) => {
      const data = await filled(table);
      await expectFailure(
        REWRITES['writer()'](data, options, () => meanwhile(data)),
        'CONFLICT',
      );
      expect(await idsOf(data)).toEqual(ids);
    });
  });

  test('ifUnchangedSince takes the version of a table that does not exist yet', async () => {
    const data = await table.fresh();
    const options = { mode: 'overwrite', ifUnchangedSince: await data.version() };
    await data.write([a(1)], options);
    await expectFailure(data.write([a(2)], options), 'CONFLICT');
    expect(await idsOf(data)).toEqual([1]);
  });

  test('a partition is rewritten beside a sink that feeds another', async () => {
    const data = await filled(table);
    const sink = data.sink({ commitEvery: { rows: 1 } });
    const commit = (row) => new Promise((resolve) => sink.once('commit', resolve).write(row));

    await REWRITES['a generator'](data, { replaceWhere: { k: 'a' } }, async () => {
      for (const id of [3, 4, 5]) await commit(b(id));
    });
    sink.destroy();
    expect(await idsOf(data)).toEqual([1, 2, 3, 4, 5]);
  });

  test('a stale job of many machines is not kept for another commitJob', async () => {
    const data = await filled(table);
    const stale = REWRITES.beginJob(data, { mode: 'overwrite' }, () => data.write([a(3)], APPEND));
    await expectFailure(stale, 'CONFLICT');
    expect(filesBelow(data.url).filter((path) => path.endsWith('.tmp'))).toEqual([]);
  });

  test('ifUnchangedSince is refused where it would do nothing, and a version to come is a conflict', async () => {
    const data = await filled(table);
    await expectFailure(
      data.write([a(3)], { ...APPEND, ifUnchangedSince: 1 }),
      'INVALID_OPTION',
      'replaces or changes rows',
    );
    await expectFailure(
      data.write([a(3)], { mode: 'overwrite', ifUnchangedSince: (await data.version()) + 1 }),
      'CONFLICT',
    );
  });

  test('the command exits with 1 when every row is rejected, and takes versions and keys', async () => {
    const data = await filled(table);
    const write = (input, ...flags) => cli(['write', '-', data.url, ...flags], { input: `id,k\n${input}\n` });
    const first = String(await data.version());
    const keyed = ['--mode', 'append', '--idempotency-key', 'x', '--dead-letter', `${tempFolder()}/rejected`];

    expect(await write('x,a', ...keyed)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('Every row'),
    });
    expect(await write('x,a\n3,a', ...keyed)).toMatchObject({ status: 0 });
    expect(await write('4,a', '--replace-where', 'k=a', '--if-unchanged-since', first)).toMatchObject({
      status: 1,
    });
    expect(await idsOf(data)).toEqual([1, 2, 3]);

    const { stdout } = await cli(['repair', data.url, '--forget-keys-older-than', '0s', '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ expiredKeys: 1 });
  });

  test('offsets by a path and by a link to it land in call order', async () => {
    const folder = tempFolder();
    mkdirSync(`${folder}/real`);
    symlinkSync(`${folder}/real`, `${folder}/link`);

    const { options } = await table.place();
    const byOffset = { ...APPEND, offsets: { stream: 's', of: (row) => row.id } };
    await Promise.all([
      dataset(`${folder}/real/events`, options).write(
        [...generate(20_000, (index) => a(index + 1))],
        byOffset,
      ),
      dataset(`${folder}/link/events`, options).write([a(20_001)], byOffset),
    ]);
    expect(await dataset(`${folder}/real/events`).read().count()).toBe(20_001);
  });
});

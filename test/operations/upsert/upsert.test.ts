import { writeFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { eventHubTrigger } from '../../../src/connectors/event-hubs/trigger.ts';
import { createDataFrame, dataset, day } from '../../../src/index.ts';
import { beforeCommits, inEachFormat } from '../../support/changing.ts';
import { cli } from '../../support/cli.ts';
import { hubBatch } from '../../support/connectors.ts';
import { isFullRun } from '../../support/full-run.ts';
import { everywhere, onDisk } from '../../support/protocols.ts';
import { expectFailure, generate, idsOf, rowsById } from '../../support/rows.ts';
import { filesBelow, tempFolder } from '../../support/temp.ts';

const UPSERT = { mode: 'upsert', key: 'id' };
const CDC = { ...UPSERT, latestBy: 'at', deleteWhen: { op: 'd' } };
const row = (id, k = 'a', at = 1, v = 'old') => ({ id, at, v, k });
const counts = ({ inserted, updated, deleted }) => [inserted, updated, deleted];
const foldersOf = (files) => files.map(({ path }) => path.split('/')[0]).sort();

async function filled(table, settings = {}) {
  const data = await table.fresh({ partitionBy: 'k', ...settings });
  await data.write([row(1), row(2), row(3, 'b'), row(4, 'c')]);
  return data;
}

describe.each(everywhere)('on $name', (table) => {
  test.skipIf(table.skip)('an upsert inserts, updates and deletes', async () => {
    const data = await filled(table);
    const result = await data.write([row(1, 'a', 2, 'new'), { id: 3, at: 2, op: 'd' }, row(5)], CDC);
    expect(result).toMatchObject({ status: 'committed', rows: 3, inserted: 1, updated: 1, deleted: 1 });
    expect(foldersOf(result.replaced)).toEqual(table.hasFeatures ? ['k=b'] : ['k=a', 'k=b']);
    expect(foldersOf(result.files)).toEqual(['k=a']);
    expect(await rowsById(data)).toEqual([row(1, 'a', 2, 'new'), row(2), row(4, 'c'), row(5)]);
    expect((await data.history())[0]).toMatchObject({ mode: 'upsert', job: result.jobId });
  });
});

describe.each(inEachFormat)('in $name', (table) => {
  test('a key has one row afterwards, also if it moved or was there twice', async () => {
    const data = await filled(table);
    await data.write([row(1, 'b'), row(4, 'c')], { mode: 'append' });
    expect(counts(await data.write([row(1, 'z', 1, 'first'), row(1, 'a b', 1, 'last')], UPSERT))).toEqual([
      0, 1, 1,
    ]);
    await data.write([row(1, 'a b', 1, 'again')], UPSERT);
    expect(await rowsById(data)).toEqual([
      row(1, 'a b', 1, 'again'),
      row(2),
      row(3, 'b'),
      row(4, 'c'),
      row(4, 'c'),
    ]);
  });

  test('the greatest latestBy wins, the stored row included, and on a tie the last', async () => {
    const data = await filled(table);
    await data.write([row(4, 'c', 7, 'newest'), row(2, 'a', null)], { mode: 'append' });
    const changes = [
      ...[row(1, 'a', 5, 'wins'), row(1, 'a', 4), { id: 1, at: 3, op: 'd' }],
      ...[row(2, 'a', 1, 'tie'), row(2, 'a', 1, 'last')],
      ...[row(3, 'b', 0, 'stale'), { id: 4, at: 6, op: 'd' }],
      ...[{ id: 9, at: 2, op: 'd' }, row(9, 'a', 1)],
    ];
    const result = await data.write(changes, CDC);
    expect(counts(result)).toEqual([0, 2, 2]);
    expect(foldersOf(result.replaced)).not.toContain('k=b');
    expect(await rowsById(data)).toEqual([
      row(1, 'a', 5, 'wins'),
      row(2, 'a', 1, 'last'),
      row(3, 'b'),
      row(4, 'c', 7, 'newest'),
    ]);
  });

  test.runIf(isFullRun || table === inEachFormat[0])(
    'a source and keys far past the memory budget give the same result',
    async () => {
      const data = await table.fresh({ partitionBy: 'k' });
      const at = (id, v) => row(`key-${id}`, `p${id % 3}`, 1, v);
      await data.write(generate(20_000, (id) => at(id, 'old')));
      const changes = generate(30_000, (n) => at(10_000 + (n % 15_000), n < 15_000 ? 'first' : 'new'));
      expect(counts(await data.write(changes, { ...UPSERT, maxMemory: 500_000 }))).toEqual([5000, 10_000, 0]);

      const rows = await data.read().collect();
      expect(new Set(rows.map(({ id }) => id)).size).toBe(25_000);
      expect(rows.filter(({ id, v }) => v === (Number(id.slice(4)) < 10_000 ? 'old' : 'new'))).toHaveLength(
        rows.length,
      );
      expect(rows).toHaveLength(25_000);
    },
  );

  test('mergeSchema adds a column, also one that shows late', async () => {
    const data = await filled(table);
    const changes = generate(12_000, (n) => (n < 11_999 ? row(10 + n) : { ...row(1), extra: true }));
    await data.write(changes, { ...UPSERT, mergeSchema: true });
    expect(await rowsById(data, { where: { id: [1, 2, 10] }, columns: ['id', 'extra'] })).toEqual([
      { id: 1, extra: true },
      { id: 2, extra: null },
      { id: 10, extra: null },
    ]);
  });
});

describe.each(onDisk)('on $name', (table) => {
  test('an upsert makes a dataset, though deletions alone give it no columns', async () => {
    const data = await table.fresh({ partitionBy: 'k' });
    expect(counts(await data.write([{ id: 1, at: 1, op: 'd' }], CDC))).toEqual([0, 0, 0]);
    await data.write(
      [
        { ...row(1), op: 'c' },
        { id: 2, at: 1, op: 'd' },
      ],
      CDC,
    );
    expect(await rowsById(data)).toEqual([{ ...row(1), op: 'c' }]);
  });

  test('a deletion needs no column that is not null', async () => {
    const data = await filled(table, { schema: { v: 'string not null', k: 'string not null' } });
    await data.write(createDataFrame(Buffer.from('id,at,op\n1,9,d\n'), { format: 'csv' }), CDC);
    expect(await idsOf(data)).toEqual([2, 3, 4]);
  });

  test('a column of deleteWhen is stored if the dataset has it, and judges a stored winner too', async () => {
    const data = await table.fresh();
    await data.write([{ id: 1, at: 5, op: 'd' }]);
    await data.write(
      [
        { id: 1, at: 4, op: 'u' },
        { id: 2, at: 1, op: 'c' },
      ],
      CDC,
    );
    expect(await rowsById(data)).toEqual([{ id: 2, at: 1, op: 'c' }]);
  });

  test('deleteWhen takes any condition, on a column of any type', async () => {
    const data = await filled(table);
    await data.write(
      [
        { id: 1, goneAt: new Date() },
        { ...row(2), goneAt: null },
      ],
      { ...UPSERT, deleteWhen: { goneAt: { ne: null } } },
    );
    await data.write(
      [
        { id: 3, gone: true },
        { ...row(4), gone: false },
      ],
      { ...UPSERT, deleteWhen: { gone: true } },
    );
    expect(await rowsById(data)).toEqual([row(2), row(4)]);
  });

  test.each([
    ['long', -(2n ** 63n), -1, 2n ** 62n],
    ['double', -2.5, -0.5, Number.NaN],
    ['decimal(9,2)', '-10.00', '-9.99', '10.00'],
    ['string', '', '\uFFFF', '😀'],
    ['date', '1969-12-31', '1970-01-01', '2024-01-01'],
    ['timestamp', '1960-01-01T00:00:00Z', '2024-01-01T00:00:00.000001Z', '2024-01-01T00:00:00.000002Z'],
    ['binary', Buffer.of(1), Buffer.of(1, 0), Buffer.of(200)],
  ])('a %s can be the key and latestBy', async (type, low, middle, high) => {
    const data = await table.fresh({ schema: { id: type, at: type, v: 'string' } });
    await data.write([low, middle, high].map((value) => ({ id: value, at: value, v: 'old' })));
    const changes = [low, middle, high].map((id) => ({ id, at: middle, v: 'new' }));
    expect(counts(await data.write(changes, { ...UPSERT, latestBy: 'at' }))).toEqual([0, 2, 0]);
    expect((await data.read().collect()).map(({ v }) => v).sort()).toEqual(['new', 'new', 'old']);
  });

  test('a key of several columns keeps them apart, and nested values survive', async () => {
    const schema = { id: 'string', b: 'string', n: 'struct<xs:array<struct<s:string>>,m:map<string,long>>' };
    const data = await table.fresh({ schema });
    const n = { xs: [{ s: 'x' }, null, { s: null }], m: { a: 1, b: null } };
    await data.write([
      { id: 'a', b: 'bc', n },
      { id: 'ab', b: 'c', n },
    ]);
    const changes = [
      { id: 'ab', b: 'c', n: null },
      { id: 'b', b: '', n },
      { id: 'c', b: '', n: { xs: [], m: null } },
    ];
    await data.write(changes, { mode: 'upsert', key: ['id', 'b'] });
    expect(await rowsById(data)).toEqual([{ id: 'a', b: 'bc', n }, ...changes]);
  });

  test('partition columns in the key, and within, keep the search from other files', async () => {
    const data = await table.fresh({ partitionBy: day('at', { as: 'dt' }) });
    const on = (id, date, v) => ({ id, at: new Date(date), v });
    const { files } = await data.write([
      on(1, '2024-01-01', 'old'),
      on(1, '2024-01-02', 'old'),
      on(2, '2024-01-02', 'old'),
    ]);
    writeFileSync(`${data.url}/${files[0].path}`, Buffer.alloc(files[0].bytes));

    const within = { dt: { gte: '2024-01-02' } };
    await data.write([on(1, '2024-01-02', 'a')], { mode: 'upsert', key: ['id', 'dt'] });
    await data.write([on(1, '2024-01-03', 'b'), { id: 2, op: 'd' }], {
      ...UPSERT,
      within,
      deleteWhen: { op: 'd' },
    });
    expect(await rowsById(data, { where: within })).toEqual([
      { ...on(1, '2024-01-03', 'b'), dt: '2024-01-03' },
    ]);

    const deadLetter = { to: dataset(tempFolder()) };
    const outside = data.write([on(5, '2024-01-01', 'c')], { ...UPSERT, within, deadLetter });
    await expectFailure(outside, 'INVALID_DATA', 'row 1', "'dt'", 'outside within');
    await expectFailure(data.write([on(1, '2024-01-03', 'c')], UPSERT), 'CORRUPT', files[0].path);
  });

  test('the right rows go when statistics skip row groups', async () => {
    const data = await table.fresh();
    await data.write(
      generate(20_000, (id) => row(id)),
      { maxMemory: 400_000 },
    );
    await data.write(
      generate(1500, (n) => row(15_000 + n, 'a', 1, 'new')),
      UPSERT,
    );
    expect(await idsOf(data, { where: { v: 'new' } })).toEqual([...generate(1500, (n) => 15_000 + n)]);
    expect(await idsOf(data)).toEqual([...generate(20_000, (id) => id)]);
  });

  test.skipIf(table.hasFeatures)(
    'new rows share a file with the copied rows of their partition',
    async () => {
      const data = await table.fresh({ partitionBy: 'k' });
      const at = (id, v) => row(id, `p${id % 12}`, 1, v);
      await data.write(generate(6000, (id) => at(id, 'old')));
      const { files } = await data.write(
        generate(12, (id) => at(id, 'new')),
        { ...UPSERT, maxMemory: 800_000 },
      );
      expect(files.map(({ rows }) => rows)).toEqual(Array(12).fill(500));
      expect(await idsOf(data, { where: { v: 'new' } })).toEqual([...generate(12, (id) => id)]);
    },
  );

  test('newFilesOnly upserts each file once, and a changed one again with reload', async () => {
    const data = await filled(table);
    const inbox = tempFolder();
    const load = () =>
      data.write(dataset(inbox, { files: '*.csv' }).read(), {
        ...CDC,
        newFilesOnly: true,
        changedFiles: 'reload',
      });
    writeFileSync(`${inbox}/a.csv`, 'id,at,v,k,op\n1,2,new,a,u\n2,2,,,d\n');
    expect(counts(await load())).toEqual([0, 1, 1]);
    expect((await load()).skipped).toBe('nothing-to-do');
    writeFileSync(`${inbox}/a.csv`, 'id,at,v,k,op\n1,3,newer,a,u\n');
    await load();
    expect(await rowsById(data)).toEqual([row(1, 'a', 3, 'newer'), row(3, 'b'), row(4, 'c')]);
  });

  test('bad input changes nothing', async () => {
    const data = await filled(table);
    const before = filesBelow(data.url);
    const lacking = [{ id: 1, at: 2, k: 'a' }];
    const lines = (count) => Readable.from([Buffer.from(`${JSON.stringify(lacking[0])}\n`.repeat(count))]);
    const cases = [
      [[row(1), row(null)], UPSERT, 'INVALID_DATA', "row 2: column 'id' has no value"],
      [[row(1, 'a', null)], CDC, 'INVALID_DATA', 'latestBy needs one'],
      [[row(1, '')], { ...UPSERT, key: ['id', 'k'] }, 'INVALID_DATA', "'k' has no value"],
      [[row(1)], { ...UPSERT, key: 'ID' }, 'INVALID_OPTION', "key: there is no column 'ID'"],
      [[row(1)], { ...UPSERT, latestBy: 'x' }, 'INVALID_OPTION', "latestBy: there is no column 'x'"],
      [[row(1)], { ...UPSERT, within: { x: 1 } }, 'INVALID_OPTION', "within: there is no column 'x'"],
      [[row(1)], { mode: 'upsert' }, 'INVALID_OPTION', 'needs key'],
      [[row(1)], { mode: 'append', key: 'id' }, 'INVALID_OPTION', 'key is for upserts'],
      [[row(1)], { ...UPSERT, deleteWhen: {} }, 'INVALID_OPTION', 'deleteWhen must be'],
      [[{ ...row(1), opp: 'd' }], CDC, 'SCHEMA_MISMATCH', "'opp' is not in"],
      [lacking, UPSERT, 'SCHEMA_MISMATCH', "no column 'v'"],
      [createDataFrame(lacking).map((value) => value), CDC, 'SCHEMA_MISMATCH', "no column 'v'"],
      [createDataFrame(lines(50_000), { format: 'json' }), UPSERT, 'SCHEMA_MISMATCH', "no column 'v'"],
      [
        createDataFrame(Buffer.from('id,at,k\n1,2,a\n'), { format: 'csv' }),
        UPSERT,
        'SCHEMA_MISMATCH',
        "no column 'v'",
      ],
    ];
    for (const [source, options, code, text] of cases)
      await expectFailure(data.write(source, options), code, text);
    await expectFailure(data.beginJob({ ...UPSERT, tasks: 2 }), 'INVALID_OPTION', 'cannot upsert');
    expect(await data.write([row(1, 'z'), row(9)], { ...UPSERT, dryRun: true })).toMatchObject({
      status: 'dry-run',
      inserted: 1,
      updated: 1,
    });
    expect(filesBelow(data.url)).toEqual(before);
  });

  test('a dead letter leaves the stored row as it was', async () => {
    const data = await filled(table, { schema: { v: 'string not null' } });
    const to = dataset(tempFolder());
    const changes = [row(1, 'a', 2, null), row(2, 'a', 'x'), row(null), row(3, 'b', 2)];
    expect(await data.write(changes, { ...UPSERT, deadLetter: { to } })).toMatchObject({
      rows: 1,
      rejected: 3,
    });
    expect(await rowsById(data)).toEqual([row(1), row(2), row(3, 'b', 2), row(4, 'c')]);
    expect(await to.read().count()).toBe(3);
  });

  test('a sink with offsets applies each change once, across a restart', async () => {
    const data = await table.fresh({
      partitionBy: 'k',
      schema: { id: 'long', at: 'long', v: 'string', k: 'string' },
    });
    const log = [
      row(1, 'a', 0),
      row(2, 'a', 1),
      { id: 1, at: 2, op: 'd' },
      row(2, 'b', 3),
      row(3, 'a', 4),
      { id: 3, at: 5, op: 'd' },
    ];
    const options = {
      ...UPSERT,
      deleteWhen: { op: 'd' },
      offsets: { stream: 's', of: ({ at }) => at },
      commitEvery: { rows: 2 },
    };
    await pipeline(Readable.from(log.slice(0, 4)), data.sink(options));
    await pipeline(Readable.from(log.slice(0, 2)), data.sink(options));
    expect(await rowsById(data)).toEqual([row(2, 'b', 3)]);
    await pipeline(Readable.from(log), data.sink(options));
    expect(await rowsById(data)).toEqual([row(2, 'b', 3)]);
    expect(await data.offsets()).toEqual({ s: 5 });
  });

  test('the Event Hubs trigger upserts, once', async () => {
    const data = await filled(table);
    const to = dataset(tempFolder());
    const { handler } = eventHubTrigger(data, {
      connection: 'HUB',
      eventHubName: 'hub',
      deadLetter: { to },
      ...CDC,
    });
    await handler(...hubBatch(0, [row(7), row(null)]));
    await handler(...hubBatch(2, [{ id: 7, at: 2, op: 'd' }, row(1, 'b', 2)]));
    await handler(...hubBatch(0, [row(7), row(null)]));
    expect(await rowsById(data)).toEqual([row(1, 'b', 2), row(2), row(3, 'b'), row(4, 'c')]);
    expect(await to.read().count()).toBe(1);
  });

  test('the command upserts and deletes', async () => {
    const data = await filled(table);
    const flags = [
      '--mode',
      'upsert',
      '--key',
      'id',
      '--latest-by',
      'at',
      '--delete-when',
      'op=d',
      '--within',
      'k=a',
    ];
    const upsert = await cli(['write', '-', data.url, ...flags], {
      input: 'id,at,v,k,op\n1,2,new,a,u\n2,2,,,d\n',
    });
    expect(upsert.stderr).toContain('0 inserted, 1 updated, 1 deleted');
    expect((await cli(['delete', data.url])).status).toBe(2);
    expect((await cli(['delete', data.url, '--where', 'id>=3'])).stderr).toContain('Deleted 2 rows');
    expect(await rowsById(data)).toEqual([row(1, 'a', 2, 'new')]);
  });

  describe('beside another job', () => {
    /** Gives the rows afterwards, and how many files the upsert staged in all its attempts. */
    const filesPerAttempt = table.hasFeatures ? 2 : 1;

    async function race(changes, options, rival, times = 1) {
      const other = await filled(table);
      const { data, stagedFiles } = beforeCommits(other, (file) => file <= times && rival(other));
      const result = await data.write(Readable.from(changes), options);
      return { result, rows: await rowsById(other), staged: stagedFiles() / filesPerAttempt };
    }

    test('a plain append comes after it', async () => {
      const { rows, staged } = await race([row(1, 'a', 2)], UPSERT, (other) =>
        other.write([row(1, 'a', 3)], { mode: 'append' }),
      );
      expect(
        rows
          .filter(({ id }) => id === 1)
          .map(({ at }) => at)
          .sort(),
      ).toEqual([2, 3]);
      expect(staged).toBe(1);
    });

    test('two upserts of one new key leave it once', async () => {
      const { result, rows } = await race([row(9, 'x')], UPSERT, (other) =>
        other.write([row(9, 'y')], UPSERT),
      );
      expect([counts(result), rows.slice(4)]).toEqual([[0, 1, 0], [row(9, 'x')]]);
    });

    test('so do two that make the dataset', async () => {
      const other = await table.fresh({ partitionBy: 'k' });
      const { options } = await table.place();
      const { data } = beforeCommits(other, (file) => file === 1 && other.write([row(9, 'y')], UPSERT), {
        ...options,
        partitionBy: 'k',
      });
      await data.write([row(9, 'x')], UPSERT);
      expect(await rowsById(other)).toEqual([row(9, 'x')]);
    });

    test('a compaction is a conflict, and the new attempt keeps a column that was added', async () => {
      const { rows, staged } = await race([row(1, 'a', 2)], UPSERT, async (other) => {
        await other.write([{ ...row(8), extra: 'kept' }], { mode: 'append', mergeSchema: true });
        await other.compact();
      });
      expect(rows.map(({ id, at, extra }) => [id, at, extra])).toEqual([
        [1, 2, null],
        [2, 1, null],
        [3, 1, null],
        [4, 1, null],
        [8, 1, 'kept'],
      ]);
      expect(staged).toBe(2);
    });

    test('the new attempt does not erase a value in a column that was added', async () => {
      const filling = (other) =>
        other.write([{ ...row(1), extra: 'kept' }], { ...UPSERT, mergeSchema: true });
      await expect(race([row(1, 'a', 2)], UPSERT, filling)).rejects.toThrow("no column 'extra'");
    });

    test('a commit outside the search is no conflict', async () => {
      const { staged } = await race([row(1)], { ...UPSERT, within: { k: 'a' } }, (other) =>
        other.delete({ id: 3 }),
      );
      expect(staged).toBe(1);
    });

    test('the key and the offset are checked again', async () => {
      const once = { ...UPSERT, idempotencyKey: 'k' };
      const { result, rows } = await race([row(1, 'a', 2)], once, (other) =>
        other.write([row(1, 'a', 3)], once),
      );
      expect([result.skipped, counts(result), rows[0]]).toEqual(['key', [0, 0, 0], row(1, 'a', 3)]);

      const repeated = await table.fresh();
      await repeated.write([row(1, 'a', 2)], once);
      expect(counts(await repeated.write([row(1, 'a', 2)], once))).toEqual([0, 0, 0]);

      const ordered = { ...UPSERT, offsets: { stream: 's', of: ({ at }) => at } };
      const late = race([row(1, 'a', 2)], ordered, (other) => other.write([row(1, 'a', 3)], ordered));
      await expectFailure(late, 'CONFLICT', 'moved stream');
    });

    test.skipIf(table.hasFeatures)('it gives up after a bounded number of attempts', async () => {
      const endless = race(
        [row(1)],
        UPSERT,
        (other) => other.write([row(2)], UPSERT),
        Number.POSITIVE_INFINITY,
      );
      expect((await expectFailure(endless, 'CONFLICT', 'each of its attempts')).retryable).toBe(true);
    });
  });
});

import { finished } from 'node:stream/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { eventHubTrigger } from '../../src/connectors/event-hubs/trigger.ts';
import { dataset } from '../../src/index.ts';
import { hubBatch } from '../support/connectors.ts';
import { isFullRun } from '../support/full-run.ts';
import { onDisk } from '../support/protocols.ts';
import { generate, idsOf } from '../support/rows.ts';
import { seeded } from '../support/seeded.ts';
import { watchedStore } from '../support/watched-store.ts';
import { intercepted } from '../table/delta/upkeep/support.ts';
import { VECTORS } from '../table/delta/writing-support.ts';

const UPSERT = { mode: 'upsert', key: 'id', missingColumns: 'null' };
const ids = (count, first = 0) => [...generate(count, (index) => first + index)];

/** Commits each of the chunks, ends the sink, and gives its commits. */
async function feed(sink, chunks) {
  const commits = [];
  sink.on('commit', (result) => commits.push(result));
  for (const chunk of chunks) {
    sink.write(chunk);
    await sink.flush();
  }
  await finished(sink.end());
  return commits;
}

const fileCounts = async (table) => (await table.partitions()).map(({ files }) => files);

describe.each(['parquet', 'delta'])('in %s', (format) => {
  const fresh = (options = {}) =>
    dataset(`memory://sink-upkeep/${crypto.randomUUID()}`, { format, ...options });
  const oneByOne = (count, first = 0) => ids(count, first).map((id) => ({ id, k: 'hot' }));

  test.each([
    ['an upsert compacts a partition that it has filled, and no other', UPSERT, 3],
    ['an upsert with maintain: false compacts nothing', { ...UPSERT, maintain: false }, 52],
    ['an append compacts nothing', {}, 52],
  ])('%s', async (_case, options, files) => {
    const table = fresh({ partitionBy: 'k' });
    await table.write(
      ids(60, 1000).map((id) => ({ id, k: 'cold' })),
      { maxRecordsPerFile: 1 },
    );
    await table.write(oneByOne(40), { mode: 'append', maxRecordsPerFile: 1 });
    await feed(table.sink(options), oneByOne(12, 40));

    expect(await fileCounts(table)).toEqual([60, files]);
    expect(await idsOf(table)).toEqual([...ids(52), ...ids(60, 1000)]);
  });

  test('a partition that an upsert has left is compacted with the next one that it fills', async () => {
    const table = fresh({ partitionBy: 'k' });
    const earlier = (count, first) => ids(count, first).map((id) => ({ id, k: 'earlier' }));
    await table.write([...earlier(12, 100), ...oneByOne(48)], { maxRecordsPerFile: 1 });
    await feed(table.sink(UPSERT), [...earlier(1, 112), ...oneByOne(2, 48)]);

    expect([await fileCounts(table), await idsOf(table)]).toEqual([
      [1, 1],
      [...ids(50), ...ids(13, 100)],
    ]);
  });

  test('files that have maxRecordsPerFile rows are not merged again and again', async () => {
    const table = fresh();
    const chunks = [oneByOne(5000, 10_000), oneByOne(1000, 20_000)];
    const commits = await feed(table.sink({ ...UPSERT, maxRecordsPerFile: 100, maintain: true }), chunks);

    const { version, files } = await table.describe();
    expect([version, files]).toEqual([commits[0].version + 1, 60]);
  });

  test('the files of other writers count too', async () => {
    const table = fresh();
    const sink = table.sink(UPSERT);
    for (const row of oneByOne(26)) {
      await table.write([{ ...row, id: row.id + 100 }], { mode: 'append' });
      sink.write(row);
      await sink.flush();
    }
    await finished(sink.end());
    expect(await fileCounts(table)).toEqual([3]);
  });

  test('with maintain: true an append compacts, and runs maintain at first and about hourly', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    const table = fresh();
    await table.write(oneByOne(2), { maxRecordsPerFile: 1 });
    const sink = table.sink({ maintain: true });
    const commit = async (row) => {
      sink.write(row);
      await sink.flush();
    };

    await commit({ id: 2, k: 'hot' });
    while ((await fileCounts(table))[0] > 1) await new Promise(setImmediate);
    for (const row of oneByOne(52, 3)) await commit(row);
    expect(await fileCounts(table)).toEqual([4]);

    vi.setSystemTime(Date.now() + 70 * 60_000);
    await feed(sink, oneByOne(1, 55));
    expect([await fileCounts(table), await idsOf(table)]).toEqual([[1], ids(56)]);
  });

  test('a compaction that fails is a warning, and is tried again ten files later', async () => {
    const { memory } = watchedStore();
    let failures = 1;
    const storage = intercepted(memory, (method, files) => {
      if (method === 'publish' && files[0].temp.includes('_compact-') && failures-- > 0)
        throw new Error('unplugged');
    });
    const table = dataset('table', { storage, format });
    await table.write(oneByOne(49), { maxRecordsPerFile: 1 });
    const commits = await feed(table.sink(UPSERT), oneByOne(12, 49));

    expect(commits.flatMap(({ warnings }) => warnings)).toEqual([
      expect.stringMatching(/compact\(\).*unplugged/),
    ]);
    expect([await fileCounts(table), await idsOf(table)]).toEqual([[2], ids(61)]);
  });
});

test("a function's compaction that runs out of time is a warning, and the next leaves out the largest files", async () => {
  const deadlines = [];
  const timeout = vi.spyOn(AbortSignal, 'timeout').mockImplementation(() => {
    deadlines.push(new AbortController());
    return deadlines.at(-1).signal;
  });
  onTestFinished(() => timeout.mockRestore());
  let isSlow = true;
  const storage = intercepted(watchedStore().memory, (method, files) => {
    if (!isSlow || method !== 'publish' || !files[0].temp.includes('_compact-')) return;
    isSlow = false;
    deadlines.at(-1).abort(new Error('out of time'));
  });
  const table = dataset('table', { storage, format: 'delta', schema: { id: 'long', text: 'string' } });
  await table.write(generate(500, (id) => ({ id: 1000 + id, text: crypto.randomUUID() })));
  await table.write(
    ids(48).map((id) => ({ id })),
    { mode: 'append', maxRecordsPerFile: 1 },
  );

  const deadLetter = { to: dataset('dead', { storage }) };
  const { handler } = eventHubTrigger(table, {
    connection: 'HUB',
    eventHubName: 'hub',
    deadLetter,
    ...UPSERT,
  });
  const logs = [];
  for (const id of ids(11, 48)) {
    const [messages, context] = hubBatch(id, [{ id, text: 'x' }]);
    await handler(messages, context);
    logs.push(...context.logs);
  }

  expect(timeout).toHaveBeenCalledWith(30_000);
  expect(logs.filter((line) => line.includes('compact()'))).toEqual([expect.stringContaining('out of time')]);
  expect([await fileCounts(table), await table.read().count()]).toEqual([[2], 559]);
});

test('a sink also rewrites a large file from which its own deletion vectors have deleted much', async () => {
  const table = dataset('memory://sink-upkeep/vectors', { format: 'delta', properties: VECTORS });
  const large = await table.write(generate(400, (id) => ({ id, text: crypto.randomUUID() })));
  await table.write(
    ids(49, 400).map((id) => ({ id })),
    { mode: 'append', maxRecordsPerFile: 1 },
  );
  await feed(table.sink({ ...UPSERT, maxFileSize: large.bytes }), [ids(30).map((id) => ({ id, text: 'x' }))]);

  expect((await table.describe()).advice).toEqual([]);
  expect(await idsOf(table)).toEqual(ids(449));
});

const [hive, delta] = onDisk;

const TABLES = [
  ['a Delta table', delta, {}],
  ['a plain folder', hive, {}],
  ['a Delta table with deletion vectors', delta, { properties: VECTORS }],
];

describe.each(isFullRun ? TABLES : TABLES.slice(0, 1))('in %s', (_name, place, options) => {
  const [DAYS, COMMITS_A_DAY] = isFullRun ? [7, 96] : [2, 62];

  test('days of late and repeated events, with no other job, end with the right rows in few files', async () => {
    const table = await place.fresh({ ...options, partitionBy: 'day' });
    const random = seeded(27);
    const model = new Map();
    const sent = [];

    function* stream() {
      for (let tick = 0; tick < DAYS * COMMITS_A_DAY; tick++) {
        const today = Math.floor(tick / COMMITS_A_DAY);
        const events = [{ id: sent.length, rev: 1, day: today }];
        if (random(10) === 0) events.push({ id: -1 - tick, rev: 1, day: random(today + 1) });
        if (random(10) === 0 && tick > 0) {
          const earlier = sent[random(sent.length)];
          events.push({ ...earlier, rev: earlier.rev + random(2) });
        }
        for (const event of events)
          if (event.rev >= (model.get(event.id)?.rev ?? 0)) model.set(event.id, event);
        sent.push(...events);
        yield events;
      }
    }

    const files = new Map();
    for (const { files: added } of await feed(table.sink({ ...UPSERT, latestBy: 'rev' }), stream())) {
      for (const { path } of added) files.set(path.split('/')[0], (files.get(path.split('/')[0]) ?? 0) + 1);
    }

    expect(Math.min(...files.values())).toBeGreaterThanOrEqual(60);
    expect(Math.max(...(await fileCounts(table)))).toBeLessThan(60);
    const asText = (rows) => rows.map(({ id, rev, day }) => `${id} ${rev} ${day}`).sort();
    expect(asText(await place.judge(table.url))).toEqual(asText([...model.values()]));
  }, 600_000);
});

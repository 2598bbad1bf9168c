import { finished } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset } from '../../../src/index.ts';
import { filesBelow, tempFolder } from '../../support/temp.ts';

// Vitest fails a run in which a rejection goes unhandled.

const error = new Error('The callback failed');
const reject = () => Promise.reject(error);

describe('an async callback that rejects', () => {
  test('fails the job if it is onProgress', async () => {
    const url = tempFolder();
    await expect(dataset(url).write([{ id: 1 }], { onProgress: reject })).rejects.toBe(error);
    await expect(finished(dataset(url).sink({ onProgress: reject }).end({ id: 1 }))).rejects.toBe(error);
    expect(filesBelow(url)).toEqual([]);
  });

  test('leaves a commit alone that has begun', async () => {
    const data = dataset(tempFolder());
    const onProgress = async ({ phase }) => phase === 'committing' && reject();
    await data.write([{ id: 1 }], { onProgress });
    expect(await data.read().collect()).toEqual([{ id: 1 }]);
  });

  test('is refused as offsets.of', async () => {
    const data = dataset(tempFolder());
    const options = { mode: 'append', offsets: { stream: 's', of: reject } };
    await expect(data.write([{ id: 1 }], options)).rejects.toThrow('cannot be async');
    await expect(finished(data.sink(options).end([{ id: 1 }, { id: 2 }]))).rejects.toThrow('cannot be async');
  });

  test("destroys the sink if it listens to 'commit'", async () => {
    const sink = dataset(tempFolder()).sink({ commitEvery: { rows: 1 } });
    sink.on('commit', reject).write({ id: 1 });
    await expect(finished(sink)).rejects.toBe(error);
  });

  test.each(['map', 'filter'])('fails the frame if it is given to %s', async (step) => {
    await expect(
      createDataFrame([{ id: 1 }, { id: 2 }])
        [step](reject)
        .collect(),
    ).rejects.toBe(error);
  });
});

test('filter and map await a thenable that is no Promise', async () => {
  // biome-ignore lint/suspicious/noThenProperty: query builders give such objects
  const later = (value) => ({ then: (resolve) => resolve(value) });
  const frame = createDataFrame([{ id: 1 }, { id: 2 }]).filter(({ id }) => later(id === 2));
  expect(await frame.map(later).collect()).toEqual([{ id: 2 }]);
});

describe('an abort stops a source that never waits', () => {
  const LENGTH = 1_000_000;
  const offsets = { stream: 's', of: () => 0 };
  const none = (rows) => createDataFrame(rows).filter(() => false);
  const misfits = (rows) => createDataFrame(rows, { schema: { id: 'boolean' } });
  const same = (row) => row;

  test.each([
    ['among duplicates', same, { offsets }],
    ['among duplicates, while types are inferred', same, { offsets, mergeSchema: true }],
    ['among duplicates in a frame', (rows) => createDataFrame(rows), { offsets }],
    ['when every row is filtered out', none, {}],
    ['when every row is filtered out before a map', (rows) => none(rows).map(same), {}],
    ['when every row is rejected', (rows) => createDataFrame(rows).map(() => ({ id: 'x' })), {}],
    ['when every row is rejected before a map', (rows) => misfits(rows).map(same), {}],
  ])('%s', async (_, sourceOf, options) => {
    const data = dataset(tempFolder());
    await data.write([{ id: LENGTH }], { mode: 'append', offsets });

    const aborter = new AbortController();
    let id = 0;
    function* rows() {
      setImmediate(() => aborter.abort(error));
      while (id < LENGTH) yield { id: id++ };
    }
    const deadLetter = { to: dataset(tempFolder()) };
    const writing = data.write(sourceOf(rows()), {
      mode: 'append',
      signal: aborter.signal,
      deadLetter,
      ...options,
    });
    await expect(writing).rejects.toBe(error);
    expect(id).toBeLessThan(LENGTH / 10);
  });
});

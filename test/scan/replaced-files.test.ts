import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { MemoryStorage } from '../../adapters/memory/storage.ts';
import { dataset } from '../../src/index.ts';
import { expectFailure } from '../support/rows.ts';
import { eachAdapter, storeNamed } from '../support/stores.ts';
import { tempFolder } from '../support/temp.ts';
import { writtenFile } from '../support/text-files.ts';

/** Two rows of this text make a Parquet file that is too large to be fetched in one request. */
const LONG = 2_200_000;

async function parquetOf(letter) {
  const rows = [0, 1].map((id) => ({ text: `${id}${letter.repeat(LONG)}` }));
  return (await writtenFile(rows, { format: 'parquet', compression: 'none' })).bytes;
}

const CONTENTS = {
  csv: (letter) => Buffer.from(`id,${letter}\n1,2\n`),
  jsonl: (letter) => Buffer.from(`{"id":1,"${letter}":2}\n`),
  parquet: parquetOf,
};

/** The options for a store in which the file is replaced by another of its size, once its first read has ended. */
async function replacing(storage, path, extension) {
  const [before, after] = [await CONTENTS[extension]('a'), await CONTENTS[extension]('b')];
  expect(after.length).toBe(before.length);
  await storage.put(path, before);

  async function replace() {
    // A disk's clock ticks every few milliseconds.
    await setTimeout(10);
    await storage.put(path, after);
  }

  let replaced: Promise<void> | undefined;
  async function* read(...args) {
    await replaced;
    const chunks = [];
    for await (const chunk of storage.read(...args)) chunks.push(chunk);
    if (args[0] === path) replaced ??= replace();
    yield* chunks;
  }
  const get = (_, name) => (name === 'read' ? read : (storage[name]?.bind?.(storage) ?? storage[name]));
  return { storage: new Proxy(storage, { get }) };
}

describe('a file that is replaced by another of the same size between two reads', () => {
  test.for(eachAdapter)('fails a write on $name, which commits nothing', async (store, { skip }) => {
    skip(store.skip);
    const { storage, path } = await store.fresh();
    const source = dataset(path, await replacing(storage, `${path}/in.csv`, 'csv'));
    const target = dataset(tempFolder());

    await expect(target.write(source.read())).rejects.toMatchObject({
      code: 'DATASET_CHANGED',
      message: expect.stringContaining('in.csv was rewritten'),
      retryable: true,
    });
    expect(await target.read().collect()).toEqual([]);

    await target.write(source.read());
    expect(await target.read().collect()).toEqual([{ id: 1, b: 2 }]);
  });

  test.for([
    ['jsonl', '', {}],
    ['jsonl', '', { files: '*' }],
    ['parquet', '/in.parquet', {}],
  ])('fails a read of %s at "%s" with %j', async ([extension, below, options]) => {
    const { storage, path } = await storeNamed('memory').fresh();
    const inStore = await replacing(storage, `${path}/in.${extension}`, extension);
    const reading = dataset(path + below, { ...inStore, ...options }).read();
    await expectFailure(reading.collect(), 'DATASET_CHANGED', `in.${extension}`);
  });
});

test('an adapter that gives no ETags is read all the same', async () => {
  class Plain extends MemoryStorage {
    read(path, range) {
      return super.read(path, range);
    }
  }
  const storage = new Plain();
  await storage.put('in/a.csv', CONTENTS.csv('a'));
  expect(await dataset('in', { storage }).read().collect()).toEqual([{ id: 1, a: 2 }]);
});

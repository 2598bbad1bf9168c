import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { dataset, fs } from '../../src/index.ts';
import { generate, idsOf, rowsById } from '../support/rows.ts';
import { everyStore, quickStores, stores } from '../support/stores.ts';

describe.each(everyStore)('on $name', (store) => {
  const it = test.skipIf(store.skip);

  async function open(settings) {
    const { url, options } = await store.fresh();
    const names = async (more = {}) =>
      (await fs.ls(url, { ...options, ...more })).map(({ path }) => path.slice(url.length + 1));
    return { data: dataset(url, { ...options, ...settings }), names };
  }

  const formats = stores.includes(store) ? ['parquet', 'csv', 'json'] : ['parquet'];

  it.each(formats)('awkward partition values round-trip in %s', async (format) => {
    const values = ['9:30 é/50%', 'a?b#c', 'Acme Inc.', '../x', 'p=q', 'a+b c', 'NULL', '007', null];
    const rows = values.map((k, id) => ({ id, k }));
    const { data, names } = await open({ format, partitionBy: 'k' });
    await data.write(rows);

    expect(await rowsById(data)).toEqual(rows);
    expect(await idsOf(data, { where: { k: '9:30 é/50%' } })).toEqual([0]);
    expect(await names()).toEqual([
      'k=..%2Fx/',
      'k=007/',
      'k=9%3A30 é%2F50%25/',
      'k=Acme Inc%2E/',
      'k=NULL/',
      'k=__HIVE_DEFAULT_PARTITION__/',
      'k=a%3Fb%23c/',
      'k=a+b c/',
      'k=p%3Dq/',
      '_SUCCESS',
    ]);
  });

  // The conformance suite sends such a file to each server.
  test.skipIf(store.skip || !quickStores.includes(store))(
    'a file of several upload parts comes back whole',
    async () => {
      const blobs = Array.from({ length: 20 }, () => randomBytes(1024 * 1024));
      const { data } = await open({ compression: 'none' });
      const { files } = await data.write(
        generate(20, (id) => ({ id, blob: blobs[id] })),
        { maxMemory: 32 * 1024 * 1024 },
      );

      expect(files).toHaveLength(1);
      expect((await rowsById(data)).map(({ id, blob }) => blobs[id].equals(blob))).toEqual(
        blobs.map(() => true),
      );
    },
  );

  it('a source that fails after files were staged leaves everything as it was', async () => {
    const { data, names } = await open({ format: 'csv', partitionBy: 'k' });
    await data.write([{ id: 0, k: 0 }]);
    const before = await names({ recursive: true, all: true });

    const failure = new Error('the database went away');
    function* rows() {
      yield* generate(15_000, (id) => ({ id, k: id % 2 }));
      throw failure;
    }
    await expect(
      data.write(rows(), { mode: 'overwrite', maxMemory: 60_000, maxRecordsPerFile: 3000 }),
    ).rejects.toBe(failure);

    expect(await idsOf(data)).toEqual([0]);
    const isFile = (name) => !name.endsWith('/');
    expect((await names({ recursive: true, all: true })).filter(isFile)).toEqual(before.filter(isFile));
  });
});

// A table's types do not depend on whether a run with no rows came first.
import { writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset } from '../../../src/index.ts';
import { onDisk } from '../../support/protocols.ts';
import { tempFolder } from '../../support/temp.ts';

const HEADER = 'id,n,name\n';
const APPEND = { mode: 'append' };
const UPSERT = { mode: 'upsert', key: 'id' };

function saved(text, name = 'a.csv') {
  const path = `${tempFolder()}/${name}`;
  writeFileSync(path, text);
  return path;
}

const file = (text) => dataset(saved(text)).read();

const SOURCES = {
  'a file': file,
  bytes: (text) => createDataFrame(Buffer.from(text), { format: 'csv' }),
  'a folder': (text) => dataset(dirname(saved(text))).read(),
  "an engine's folder": (text) =>
    dataset(dirname(saved(text, 'part-0.csv')), { csv: { header: true } }).read(),
  'a pattern': (text) => dataset(dirname(saved(text)), { files: '*.csv' }).read({ fileColumn: 'file' }),
  select: (text) => file(text).select('id', 'name'),
  rename: (text) => file(text).rename({ n: 'm' }),
  map: (text) => file(text).map((row) => row),
  union: (text) => file(text).union(file(text)),
};

describe.each(onDisk)('on $name', (table) => {
  async function expectSameTable(sourceOf, settings, options) {
    const [direct, afterEmpty] = [await table.fresh(settings), await table.fresh(settings)];
    await afterEmpty.write(sourceOf(HEADER), options);
    for (const data of [direct, afterEmpty]) await data.write(sourceOf(`${HEADER}1,2,a\n`), options);

    expect(await afterEmpty.read().schema()).toEqual(await direct.read().schema());
    expect(await afterEmpty.read().collect()).toEqual(await direct.read().collect());
    expect((await afterEmpty.read().collect())[0].id).toBe(1);
  }

  test.each([{}, { partitionBy: 'k' }, { partitionBy: 'k', schema: { id: 'long', k: 'string' } }])(
    'a table with %j whose first upsert only deleted matches no condition',
    async (settings) => {
      const data = await table.fresh(settings);
      await data.write([{ id: 1, rev: 3, op: 'd' }], { ...UPSERT, latestBy: 'rev', deleteWhen: { op: 'd' } });

      const where = { id: 1, k: 'a' };
      expect(await data.read({ where, columns: ['id'] }).collect()).toEqual([]);
      expect(await data.read({ where }).count()).toBe(0);
      expect(await data.partitions({ k: 'a' })).toEqual([]);
      const results = [await data.delete(where), await data.update(where, { id: 2 }), await data.compact()];
      expect(results.map(({ skipped }) => skipped)).toEqual(Array(3).fill('nothing-to-do'));
    },
  );

  test.each(Object.keys(SOURCES))('a header alone fixes no type, in %s', (name) =>
    expectSameTable(SOURCES[name], {}, APPEND),
  );

  test.each([
    [{ schema: { n: 'int' } }, APPEND],
    [{ schema: { n: 'int' } }, UPSERT],
    [
      { schema: { n: 'int' }, partitionBy: 'id' },
      { ...APPEND, mergeSchema: true },
    ],
    [{ partitionBy: 'id' }, APPEND],
    [{}, UPSERT],
    [{}, { mode: 'overwrite' }],
  ])('nor with %j and %j', (settings, options) => expectSameTable(file, settings, options));

  test('declared types are stored, and so are those of an empty table', async () => {
    const declared = await table.fresh({ schema: { id: 'int', n: 'double', name: 'string' } });
    await declared.write(file(HEADER));
    const copy = await table.fresh();
    await copy.write(dataset(declared.url).read());

    const schema = await dataset(declared.url).read().schema();
    expect(schema.map(({ name }) => name)).toEqual(['id', 'n', 'name']);
    expect(await copy.read().schema()).toEqual(schema);
  });
});

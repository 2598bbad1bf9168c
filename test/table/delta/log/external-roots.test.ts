// Logs that name files outside their table, and paths that no file can have.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { locate } from '../../../../src/locate/locate.ts';
import { cli } from '../../../support/cli.ts';
import { expectFailure, idsOf } from '../../../support/rows.ts';
import { eachAdapter } from '../../../support/stores.ts';
import { addFile, commit, field, metaData, newTable, protocol } from '../reading-support.ts';
import { commitNext, dataFiles, liveAdds, OVERWRITE, oddPaths } from '../upkeep/support.ts';

/** A table with the row 1, and the folder `source` beside it, whose file with the row 2 the log names as `uri`. */
async function clone(uri) {
  const folder = newTable({ id: 'integer' });
  const beside = dirname(folder);
  const { add } = await addFile(beside, 'source/2.parquet', 'SELECT 2 AS id');
  commit(folder, 1, await addFile(folder, '1.parquet', 'SELECT 1 AS id'), {
    add: { ...add, path: uri.replace('BESIDE', beside) },
  });
  return { folder, beside };
}

/** A file with one deletion vector, which deletes the first row. */
function vectorFile() {
  const data = Buffer.from(
    'd1d33964 0100000000000000 00000000 3a300000 01000000 00000000 10000000 0000'.replaceAll(' ', ''),
    'hex',
  );
  const bytes = Buffer.concat([Buffer.from([1, 0, 0, 0, data.length]), data, Buffer.alloc(4)]);
  bytes.writeUInt32BE(crc32(data), bytes.length - 4);
  return { bytes, descriptor: { offset: 1, sizeInBytes: data.length, cardinality: 1 } };
}

test.each([
  'BESIDE/source/2.parquet',
  'file://BESIDE/source/2.parquet',
  'file:BESIDE/table/../source/2.parquet',
  'file:BESIDE/table/%2E%2E%2Fsource/2.parquet',
  '../source/2.parquet',
  'a/.././%2e%2e//source/2.parquet',
])('%s is read only below an external root', async (uri) => {
  const { folder, beside } = await clone(uri);
  for (const externalRoots of [undefined, `${beside}/sour`, [`${beside}/source/inner`, folder]]) {
    const table = dataset(folder, { externalRoots });
    for (const call of [() => idsOf(table), () => table.compact(), () => table.delete({ id: 2 })])
      await expectFailure(call(), 'UNSUPPORTED', 'outside the table', 'externalRoots');
  }
  expect(dataFiles(folder)).toEqual(['1.parquet']);

  const allowed = dataset(folder, { externalRoots: `${beside}/source/` });
  expect(await idsOf(allowed)).toEqual([1, 2]);
  await allowed.compact();
  await dataset(folder).vacuum({ olderThan: 0, force: true });
  expect([await idsOf(dataset(folder)), dataFiles(`${beside}/source`)]).toEqual([[1, 2], ['2.parquet']]);
});

test('a path does not leave an external root either', async () => {
  const { folder, beside } = await clone('file:BESIDE/open/%2E%2E/source/2.parquet');
  await expectFailure(idsOf(dataset(folder, { externalRoots: `${beside}/open` })), 'UNSUPPORTED');
});

test('a clone can be vacuumed and overwritten without the option, but not restored', async () => {
  const { folder, beside } = await clone('BESIDE/source/2.parquet');
  await dataset(folder).vacuum();
  await dataset(folder).write([{ id: 3 }], OVERWRITE);
  await expectFailure(dataset(folder).restore(1), 'UNSUPPORTED', 'externalRoots');
  expect(await dataset(folder, { externalRoots: beside }).restore(1)).toMatchObject({ addedFiles: 2 });
});

test.each([
  ['p', 'file:BESIDE/deletion_vector_00000000-0000-0000-0000-000000000000.bin'],
  ['u', `BESIDE${'0'.repeat(20)}`],
  ['u', `..${'0'.repeat(20)}`],
])('a deletion vector of type %s at %s needs an external root too', async (storageType, text) => {
  const folder = newTable({ id: 'integer' }, { features: ['deletionVectors'] });
  const beside = dirname(folder);
  const { bytes, descriptor } = vectorFile();
  writeFileSync(join(beside, 'deletion_vector_00000000-0000-0000-0000-000000000000.bin'), bytes);
  const deletionVector = { ...descriptor, storageType, pathOrInlineDv: text.replace('BESIDE', beside) };
  const more = { deletionVector, path: '%C3%A9.parquet' };
  commitNext(folder, await addFile(folder, 'é.parquet', 'SELECT unnest([1, 2]) AS id', more));

  await expectFailure(idsOf(dataset(folder)), 'UNSUPPORTED', 'externalRoots');
  // A move copies the data file alone, which keeps its vector.
  await dataset(folder).compact();
  expect([oddPaths(folder), liveAdds(folder)[0].deletionVector]).toEqual([[], deletionVector]);
  expect(await idsOf(dataset(folder, { externalRoots: beside }))).toEqual([2]);
});

describe.each(eachAdapter.filter(({ name }) => name !== 'local'))('with its source on $name', (store) => {
  test.skipIf(store.skip)('a clone in that store or in another is read only with the option', async () => {
    const { url, options } = await store.fresh();
    const { files } = await dataset(`${url}/source`, { ...options, format: 'delta' }).write([{ id: 2 }]);
    const add = { path: `${url}/source/${files[0].path}`, size: files[0].bytes, dataChange: true };
    const actions = [protocol(), metaData([field('id', 'long')]), { add }];
    const log = actions.map((action) => JSON.stringify(action)).join('\n');

    for (const cloneUrl of [`${url}/clone`, `memory://${crypto.randomUUID()}/clone`]) {
      const { storage, path } = await locate(cloneUrl, options);
      await storage.put(`${path}/_delta_log/${'0'.repeat(20)}.json`, Buffer.from(log));
      await expectFailure(idsOf(dataset(cloneUrl, options)), 'UNSUPPORTED', 'externalRoots');

      const table = dataset(cloneUrl, { ...options, externalRoots: [`${url}/source`] });
      await table.write([{ id: 3 }], { mode: 'append' });
      expect(await idsOf(table)).toEqual([2, 3]);
      await table.compact();
      expect(await idsOf(dataset(cloneUrl, options))).toEqual([2, 3]);
    }
  });
});

test('the command takes --external-roots, for a source and for a target', async () => {
  const { folder, beside } = await clone('BESIDE/source/2.parquet');
  const flags = ['--external-roots', `${beside}/source`, '--external-roots', `${beside}/other`];
  expect((await cli(['read', folder])).stderr).toContain('--external-roots');
  expect(await cli(['write', folder, `${beside}/copy`, ...flags])).toMatchObject({ status: 0 });
  expect(await cli(['compact', folder, ...flags])).toMatchObject({ status: 0 });
  expect([await idsOf(dataset(`${beside}/copy`)), await idsOf(dataset(folder))]).toEqual([
    [1, 2],
    [1, 2],
  ]);
});

test('the refusal shows no password or signature', async () => {
  const { folder } = await clone('s3://user:secret@bucket/2.parquet?sig=secret');
  await expect(idsOf(dataset(folder))).rejects.toThrow("a file in 's3://user@bucket', outside");
});

test.each([
  ['100,000 colons', `s3://${':'.repeat(100_000)}`, 'CORRUPT'],
  ['100,000 dot segments', 'a/../'.repeat(100_000), 'CORRUPT'],
  ['16,000 colons', `s3://${':'.repeat(16_000)}`, 'UNSUPPORTED'],
  ['a climb out of the store', `${'../'.repeat(100)}a.parquet`, 'CORRUPT'],
  ["Windows' separators", '..%5Csource%5C2.parquet', 'CORRUPT'],
  ['a NUL', 'a%00.parquet', 'CORRUPT'],
  ['a stray percent sign', '100%.parquet', 'CORRUPT'],
])('a path with %s is refused', async (_case, uri, code) => {
  const { folder } = await clone(uri);
  await expectFailure(idsOf(dataset(folder)), code, 'table');
});

// A read decodes a condition's columns first, and the others only where a row matches.

import { readFileSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { MemoryStorage } from '../../../adapters/memory/storage.ts';
import { dataset } from '../../../src/index.ts';
import { duckdb } from '../../support/duckdb.ts';
import { tempFolder } from '../../support/temp.ts';

const ROWS = 45_000;

/** `key` is a permutation of the ids, so that statistics rule nothing out. */
const keyOf = (id) => (id * 7919) % ROWS;

function rowOf(id) {
  const text = id % 5 === 0 ? null : `${id}`.repeat(id % 30);
  return { text, key: keyOf(id), id, kind: `kind-${id % 7}`, tags: Array(id % 3).fill(id), point: { x: id } };
}

async function ourFile() {
  const url = tempFolder();
  const { files } = await dataset(url).write(Array.from({ length: ROWS }, (_, id) => rowOf(id)));
  return `${url}/${files[0].path}`;
}

async function duckDbFile(options) {
  const path = `${tempFolder()}/rows.parquet`;
  await duckdb(`COPY (FROM '${await ourFile()}') TO '${path}' (${options})`);
  return path;
}

test.each([
  ['our file', ourFile],
  ["DuckDB's row groups", () => duckDbFile('ROW_GROUP_SIZE 10000, PARQUET_VERSION v2')],
])('the rows that match in %s have their own values in every column', async (_, write) => {
  const file = dataset(await write());
  const edges = fc.constantFrom(0, 2047, 2048, 10_239, 10_240, 19_999, 20_000, 40_000, ROWS - 1);
  const someIds = fc.uniqueArray(fc.oneof(edges, fc.nat(ROWS - 1)), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(someIds, async (ids) => {
    const where = { key: ids.map(keyOf), kind: { ne: 'kind-3' } };
    const expected = ids.filter((id) => id % 7 !== 3).sort((a, b) => a - b);
    expect(await file.read({ where }).collect()).toEqual(expected.map(rowOf));
  });
  await fc.assert(property, { seed: 1, numRuns: 12 });
});

test('a page without a match is not decoded', async () => {
  const path = await ourFile();
  const [{ start }] = await duckdb(
    `SELECT data_page_offset::INT AS start FROM parquet_metadata('${path}') WHERE path_in_schema = 'text'`,
  );
  writeFileSync(path, readFileSync(path).fill(0xff, start + 100, start + 200));

  const lookUp = (id) =>
    dataset(path)
      .read({ where: { key: keyOf(id) } })
      .collect();
  expect(await lookUp(44_001)).toEqual([rowOf(44_001)]);
  await expect(lookUp(1)).rejects.toThrow(/checksum/);
});

test('an error after pages that were left out names its row', async () => {
  const file = dataset(await ourFile(), { schema: { id: 'short' } });
  const read = file.read({ where: { key: keyOf(40_001) } }).collect();
  await expect(read).rejects.toThrow(/40001/);
});

test('the other columns of a large file are fetched only once a row matches', async () => {
  const storage = new MemoryStorage();
  const table = dataset('table', { storage, compression: 'none' });
  const rows = Array.from({ length: 3000 }, (_, id) => ({ id: 2 * id, text: `${id}`.padEnd(1000) }));
  const { bytes } = await table.write(rows);

  const read = vi.spyOn(storage, 'read');
  async function bytesToFind(id) {
    read.mockClear();
    expect(await table.read({ where: { id } }).collect()).toEqual(rows.filter((row) => row.id === id));
    const ranges = read.mock.calls.filter(([path]) => path.endsWith('.parquet')).map(([, range]) => range);
    return ranges.reduce((sum, { start, end }) => sum + end - start, 0);
  }
  expect(await bytesToFind(333)).toBeLessThan(bytes / 10);
  expect(await bytesToFind(334)).toBeGreaterThan(bytes / 2);
});

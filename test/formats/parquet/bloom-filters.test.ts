import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { duckdb } from '../../support/duckdb.ts';
import { tempFolder } from '../../support/temp.ts';

/** Overwrites a file's pages, so that a read fails unless it skips every row group. */
async function spoilPages(path) {
  const bytes = readFileSync(path);
  const chunks = await duckdb(
    `SELECT coalesce(dictionary_page_offset, data_page_offset)::INT AS start, total_compressed_size::INT AS size
     FROM parquet_metadata('${path}')`,
  );
  for (const { start, size } of chunks) bytes.fill(0xff, start, start + size);
  writeFileSync(path, bytes);
}

/** How many of these values a file whose pages are spoiled rules out. */
async function countRuledOut(path, values, options = {}) {
  const reads = values.map((key) => dataset(path, options).read({ where: { key } }).collect());
  return (await Promise.allSettled(reads)).filter(({ status }) => status === 'fulfilled').length;
}

/** The file has the keys of even numbers. Those of odd ones lie between them, where statistics cannot exclude them. */
async function writtenByDuckDb(expression) {
  const path = `${tempFolder()}/keys.parquet`;
  const numbers = 'SELECT range::INT AS id, (range % 20 * 2)::INT AS n FROM range(2000)';
  await duckdb(`COPY (SELECT id, ${expression} AS key FROM (${numbers})) TO '${path}'`);
  const keys = await duckdb(
    `SELECT (${expression})::VARCHAR AS key FROM (SELECT range::INT AS n FROM range(39))`,
  );
  const [present, absent] = [0, 1].map((odd) => keys.filter((_, n) => n % 2 === odd).map(({ key }) => key));
  return { path, present, absent };
}

describe("DuckDB's filters", () => {
  test.each([
    ['(n - 20)::TINYINT'],
    ['(n - 20)::SMALLINT'],
    ['n - 20'],
    ['n - 20', 'long'],
    ['n - 20', 'double'],
    ['(n + 200)::UTINYINT'],
    ['(n + 4000000000)::UINTEGER'],
    ['(n - 20) * 400000000000000001'],
    ['n::UBIGINT + 18000000000000000000::UBIGINT'],
    ['((n - 20) / 4)::FLOAT'],
    ['((n - 20) / 3)::DOUBLE'],
    ['((n - 20) / 4)::DECIMAL(4,2)'],
    ['((n - 20) / 4)::DECIMAL(18,2)', 'decimal(30,5)'],
    ["DATE '1969-12-10' + n"],
    ["TIMESTAMP '1969-12-31 23:59:50.000001' + to_seconds(n)"],
    ["(TIMESTAMP '1969-12-31 23:59:50.001' + to_seconds(n))::TIMESTAMP_MS"],
    ["repeat('é', n) || n"],
    ['md5(n::VARCHAR)::UUID'],
  ])('on %s, read as %s, keep each value that is there and exclude the others', async (expression, type) => {
    const { path, present, absent } = await writtenByDuckDb(expression);
    const options = type ? { schema: { key: type } } : {};
    const file = dataset(path, options);
    for (const key of present) expect(await file.read({ where: { key } }).count(), key).toBe(100);
    expect(await file.read({ where: { key: [...absent, present[3]] } }).count()).toBe(100);

    await spoilPages(path);
    expect(await countRuledOut(path, absent, options)).toBeGreaterThan(15);
  });

  test('hide neither the other zero, nor NaN, nor null', async () => {
    const { path } = await writtenByDuckDb("['-0.0', 'NaN', NULL, '1'][n // 10 + 1]::DOUBLE");
    for (const key of [0, Number.NaN, null, [null, 0.5]])
      expect(await dataset(path).read({ where: { key } }).count()).toBe(500);
  });

  test('are used when the footer does not give their length, as with older versions of parquet-java', async () => {
    const { path, present, absent } = await writtenByDuckDb("'key' || n");
    const { length } = await filterOf(path);
    const bytes = readFileSync(path);
    // The length is the last field of the chunk's metadata. This gives it an id that Parquet does not define.
    const field = bytes.lastIndexOf(Buffer.of(0x15, 2 * length, 0, 0));
    bytes[field] = 0xf5;
    writeFileSync(path, bytes);
    expect((await filterOf(path)).length).toBeNull();

    expect(
      await dataset(path)
        .read({ where: { key: present[7] } })
        .count(),
    ).toBe(100);
    await spoilPages(path);
    expect(await countRuledOut(path, absent)).toBeGreaterThan(15);
  });

  test.each([
    ['an unknown hash', 7, 0x2c],
    ['a size that is no whole block', 1, 0x3e],
    ['a damaged header', 0, 0xff],
  ])('with %s are ignored', async (_, at, byte) => {
    const { path, present } = await writtenByDuckDb("'key' || n");
    const { offset, length } = await filterOf(path);
    const bytes = readFileSync(path).fill(0, offset + length - 32, offset + length);
    bytes[offset + at] = byte;
    writeFileSync(path, bytes);
    expect(
      await dataset(path)
        .read({ where: { key: present[7] } })
        .count(),
    ).toBe(100);
  });
});

async function filterOf(path) {
  const [filter] = await duckdb(
    `SELECT bloom_filter_offset::INT AS offset, bloom_filter_length::INT AS length
     FROM parquet_metadata('${path}') WHERE path_in_schema = 'key'`,
  );
  return filter;
}

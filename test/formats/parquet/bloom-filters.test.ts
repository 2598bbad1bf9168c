import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { BloomFilter } from '../../../src/formats/parquet/bloom-filter.ts';
import { dataset } from '../../../src/index.ts';
import { duckdb } from '../../support/duckdb.ts';
import { idsOf } from '../../support/folders.ts';
import { isFullRun } from '../../support/full-run.ts';
import { onDisk } from '../../support/protocols.ts';
import { tempFolder } from '../../support/temp.ts';

const range = (count) => [...Array(count).keys()];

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
    ['a sound header and wiped bits', 0, 0x15],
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

async function filteredColumns(table, files) {
  const paths = files.map(({ path }) => `'${table}/${path}'`);
  const columns = await duckdb(
    `SELECT path_in_schema AS name FROM parquet_metadata([${paths}])
     GROUP BY name HAVING count(bloom_filter_offset) = count(*) ORDER BY name`,
  );
  return columns.map(({ name }) => name);
}

describe('the filters of an upsert', () => {
  test.each([
    ['string', 'VARCHAR', (n) => 'abcdefg'.repeat(20).slice(0, n)],
    ['byte', 'TINYINT', (n) => n - 40],
    ['short', 'SMALLINT', (n) => n - 40],
    ['int', 'INTEGER', (n) => n - 40],
    ['long', 'BIGINT', (n) => BigInt(n - 40) * 100_000_000_000_000_001n],
    ['decimal(4,1)', 'DECIMAL(4,1)', (n) => `${n - 40}.5`],
    ['decimal(9,1)', 'DECIMAL(9,1)', (n) => `${n - 40}.5`],
    ['decimal(18,1)', 'DECIMAL(18,1)', (n) => `${n - 40}.5`],
    ['decimal(38,1)', 'DECIMAL(38,1)', (n) => `${n - 40}.5`],
    ['date', 'DATE', (n) => `${1930 + n}-01-01`],
    ['timestamp', 'TIMESTAMPTZ', (n) => `${1930 + n}-01-01T00:00:00.000001Z`],
    ['timestamp_ntz', 'TIMESTAMP', (n) => `${1930 + n}-01-01T00:00:00.000001`],
    ['binary', 'BLOB', (n) => Buffer.from(`key${n}`)],
  ])('on a %s key give DuckDB and us the right rows', async (type, sqlType, keyOf) => {
    const url = tempFolder();
    const table = dataset(url, { schema: { id: 'int', key: type } });
    const tried = range(80).filter((id) => isFullRun || id % 3 === 0);
    const ids = tried.filter((id) => id % 4 !== 1);
    const { files } = await table.write(
      ids.map((id) => ({ id, key: keyOf(id) })),
      { mode: 'upsert', key: 'key' },
    );
    const path = `${url}/${files[0].path}`;
    expect(await filteredColumns(url, files)).toEqual(['key']);

    const lookups = tried.map((id) => `SELECT id FROM '${path}' WHERE key = '${keyOf(id)}'::${sqlType}`);
    expect(await duckdb(`${lookups.join(' UNION ALL ')} ORDER BY id`)).toEqual(ids.map((id) => ({ id })));
    for (const id of ids) expect(await idsOf(table.read({ where: { key: keyOf(id) } }))).toEqual([id]);

    await spoilPages(path);
    expect(
      await countRuledOut(
        path,
        range(20).map((n) => keyOf(4 * n + 1)),
      ),
    ).toBeGreaterThan(17);
  });

  test('let DuckDB skip row groups', async () => {
    const url = tempFolder();
    const rows = range(5000).map((id) => ({ id: 2 * id, key: `key-${2 * id}` }));
    const { files } = await dataset(url).write(rows, { mode: 'upsert', key: ['id', 'key'] });
    const path = `${url}/${files[0].path}`;
    async function countExcluded(column, values) {
      const probes = values.map((value) => `FROM parquet_bloom_probe('${path}', '${column}', ${value})`);
      const [{ n }] = await duckdb(
        `SELECT count(*)::INT AS n FROM (${probes.join(' UNION ALL ')}) WHERE bloom_filter_excludes`,
      );
      return n;
    }

    const present = range(50).map((n) => 200 * n);
    const absent = present.map((id) => id + 1);
    const keys = (ids) => ids.map((id) => `'key-${id}'`);
    expect([await countExcluded('id', present), await countExcluded('key', keys(present))]).toEqual([0, 0]);
    expect(await countExcluded('id', absent)).toBeGreaterThan(47);
    expect(await countExcluded('key', keys(absent))).toBeGreaterThan(47);

    await spoilPages(path);
    expect(await duckdb(`FROM '${path}' WHERE key = 'key-333'`)).toEqual([]);
    expect(await duckdb(`FROM '${path}' WHERE id = 333`)).toEqual([]);
    await expect(duckdb(`FROM '${path}' WHERE id = 334`)).rejects.toThrow();
  });
});

describe.each(onDisk)('$name', (protocol) => {
  async function upserted() {
    const { url, options } = await protocol.place();
    const table = dataset(url, options);
    const rows = range(500).map((id) => ({ id, key: `key-${2 * id}` }));
    const { files } = await table.write(rows, { mode: 'upsert', key: 'key' });
    return { url, table, path: `${url}/${files[0].path}` };
  }

  test('an upsert and a delete search no row group that a filter excludes', async () => {
    const { table, path } = await upserted();
    await spoilPages(path);
    const result = await table.write([{ id: 0, key: 'key-333' }], { mode: 'upsert', key: 'key' });
    expect(result).toMatchObject({ inserted: 1, updated: 0 });
    expect(await table.delete({ key: ['key-333', 'key-335'] })).toMatchObject({ deleted: 1 });
    await expect(table.delete({ key: 'key-334' })).rejects.toMatchObject({ code: 'CORRUPT' });
  });

  test('a damaged filter hides no row, so an upsert doubles no key', async () => {
    const { table, path } = await upserted();
    const { offset, length } = await filterOf(path);
    // It clears one of the bits of one key.
    const bytes = readFileSync(path);
    const bitsOfKey = new Uint8Array(1024);
    new BloomFilter(bitsOfKey).add(new DataView(new TextEncoder().encode('key-500').buffer), 0, 7);
    const at = bitsOfKey.findIndex((byte) => byte !== 0);
    bytes[offset + length - bitsOfKey.length + at] ^= bitsOfKey[at];
    writeFileSync(path, bytes);

    expect(await idsOf(table.read({ where: { key: 'key-500' } }))).toEqual([250]);
    const result = await table.write([{ id: 0, key: 'key-500' }], { mode: 'upsert', key: 'key' });
    expect(result).toMatchObject({ inserted: 0, updated: 1 });
  });

  test('a damaged bound in the footer is an error, and hides no row', async () => {
    const { table, path } = await upserted();
    const bytes = readFileSync(path);
    bytes.write('key-198', bytes.lastIndexOf('key-998'));
    writeFileSync(path, bytes);

    const upsert = table.write([{ id: 0, key: 'key-500' }], { mode: 'upsert', key: 'key' });
    await expect(upsert).rejects.toMatchObject({
      code: 'CORRUPT',
      message: expect.stringContaining('its footer fails its checksum'),
    });
  });

  test.skipIf(protocol.hasFeatures)('every rewrite keeps the filters', async () => {
    const { url, table } = await upserted();
    const filtersAfter = async (job) => filteredColumns(url, (await job).files);

    expect(await filtersAfter(table.delete({ id: 1 }))).toEqual(['key']);
    expect(await filtersAfter(table.update({ id: 2 }, { id: -2 }))).toEqual(['key']);
    expect(await filtersAfter(table.write([{ id: -1, key: 'new' }], { mode: 'append' }))).toEqual([]);
    expect(await filtersAfter(table.compact())).toEqual(['key']);
    expect(await idsOf(table.read({ where: { key: 'new' } }))).toEqual([-1]);

    expect(await filtersAfter(table.update({ id: { gte: -2 } }, (row) => ({ key: row.key })))).toEqual([
      'key',
    ]);

    const byId = table.write([{ id: 3, key: 'other' }], { mode: 'upsert', key: 'id' });
    expect(await filtersAfter(byId)).toEqual(['id', 'key']);
    const altered = table.alter({ rename: { key: 'name' }, types: { id: 'string' } });
    expect(await filtersAfter(altered)).toHaveLength(2);
    expect(await idsOf(table.read({ where: { name: 'other', id: '3' } }))).toEqual(['3']);
  });
});

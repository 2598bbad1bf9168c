import { copyFileSync, readFileSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { describe, expect, test } from 'vitest';
import { LocalStorage } from '../../../adapters/index.ts';
import { BATCH_BYTES } from '../../../src/batch/batch.ts';
import { withExcerpts } from '../../../src/formats/format.ts';
import { parquet } from '../../../src/formats/parquet/format.ts';
import { dataset } from '../../../src/index.ts';
import { duckdb } from '../../support/duckdb.ts';
import { sharedFile, sharedIsMissing } from '../../support/shared.ts';
import { tempFolder } from '../../support/temp.ts';
import { sampleRows, schema } from './samples.ts';

const fixture = (name) => fileURLToPath(new URL(`../../fixtures/parquet/${name}.parquet`, import.meta.url));
const read = (url, query = {}, options = {}) => dataset(url, options).read(query).collect();

async function fromDuckDb(query, options = '', file = `${tempFolder()}/duck.parquet`) {
  await duckdb(`COPY (${query}) TO '${file}' (FORMAT parquet ${options})`);
  return file;
}

/** A folder as another engine's job leaves it, with a file for each query. */
async function folderOf(...queries) {
  const folder = tempFolder();
  for (const [index, query] of queries.entries())
    await fromDuckDb(query, '', `${folder}/part-${index}.parquet`);
  return folder;
}

describe.skipIf(sharedIsMissing)('public test files', () => {
  const file = (name) => sharedFile(`data/parquet-testing/${name}.parquet`);

  test("Impala's, with INT96 and text that is not marked as such", async () => {
    const rows = await read(file('alltypes_plain'), {}, { schema: { string_col: 'string' } });
    const expected = await duckdb(
      `SELECT id, bool_col, bigint_col::INT AS bigint_col, float_col::DOUBLE AS float_col, double_col,
         decode(string_col) AS string_col, epoch_ms(timestamp_col) AS timestamp_col
       FROM '${file('alltypes_plain')}'`,
    );
    expect(rows).toMatchObject(
      expected.map((row) => ({ ...row, timestamp_col: new Date(+row.timestamp_col) })),
    );
    expect(rows[0].date_string_col).toEqual(new TextEncoder().encode('03/01/09'));
  });

  test.each(['int64_decimal', 'nested_lists.snappy'])('%s', async (name) => {
    expect(await read(file(name))).toEqual(await duckdb(`FROM '${file(name)}'`));
  });

  test("Spark's", async () => {
    const rows = await read(sharedFile('spark/written/parquet'), { columns: ['id', 'at', 'price'] });
    expect(rows).toContainEqual({ id: 9007199254740993n, at: new Date('2025-01-01'), price: '12345678.90' });
    expect(rows).toContainEqual({ id: 2, at: new Date(-1000), price: '-0.01' });
  });
});

describe("pyarrow's files", () => {
  test('types that we do not write are read as the nearest that holds them', async () => {
    const [first, second] = await read(fixture('types'));
    expect(first).toEqual({
      int8: -128,
      uint16: 65535,
      uint32: 4294967295,
      uint64: '18446744073709551615',
      half: -1.5,
      millis: new Date(-1),
      nanos: new Date(-1),
      time: '09:30:00.250',
      fixed: Uint8Array.of(255, 0),
      uuid: '80000000-0000-0000-0000-000000000001',
      wide: `-${'9'.repeat(48)}.25`,
      nothing: null,
      nothings: [],
      counts: { 7: 'a' },
    });
    expect(second).toMatchObject({ int8: null, half: 2 ** -24, nothings: [null], counts: null });
  });

  test('unsigned numbers are compared as such', async () => {
    const query = { columns: ['uint32'], where: { uint32: { gt: 2 ** 31 }, uint64: { gt: 2n ** 63n } } };
    expect(await read(fixture('types'), query)).toEqual([{ uint32: 4294967295 }]);
  });

  test.each(['pages-delta', 'pages-v2', 'pages-fallback', 'pages-brotli', 'pages-lz4'])(
    '%s',
    async (name) => {
      const rows = await read(fixture(name));
      expect(rows).toHaveLength(300);
      expect(rows.map((row) => ({ ...row, big: row.big && String(row.big) }))).toEqual(
        await duckdb(`FROM '${fixture(name)}'`),
      );
    },
  );

  test.each([
    ['fine-nanos', "column 'at'", 'finer than a microsecond'],
    ['fine-int96', "column 'at'", 'finer than a microsecond'],
    ['bad-text', "column 'text'", 'not valid UTF-8'],
    ['twin-keys', "column 'map'", "the key 'k' twice"],
  ])('%s cannot be held exactly, but its other columns can', async (name, column, reason) => {
    const error = await read(fixture(name)).catch((thrown) => thrown);
    expect(error.code).toBe('INVALID_DATA');
    expect(error.message).toContain(`${column} of ${fixture(name)}`);
    expect(error.message).toContain(reason);
    expect(await read(fixture(name), { columns: ['id'] })).toEqual([{ id: 1 }]);
  });
});

describe("DuckDB's files", () => {
  test.each(['V1', 'V2'])('every type, in version %s', async (version) => {
    const ours = `${tempFolder()}/ours`;
    await dataset(ours, { schema }).write(sampleRows(5000));
    for (const options of [
      'COMPRESSION zstd',
      'COMPRESSION gzip, DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE 2048',
    ]) {
      const file = await fromDuckDb(`FROM '${ours}/*.parquet'`, `, PARQUET_VERSION ${version}, ${options}`);
      expect(await read(file)).toEqual(sampleRows(5000));
    }
  });

  test('JSON, enums, UUIDs and times are text', async () => {
    const file = await fromDuckDb(
      `SELECT '{"a": 1}'::JSON AS json, 'b'::ENUM('a', 'b') AS enum, TIME '23:59:59.000001' AS time,
         'f0000000-0000-0000-0000-00000000000a'::UUID AS uuid, 255::UTINYINT AS tiny, MAP {[1]: 2} AS pairs`,
    );
    expect(await read(file)).toEqual([
      {
        json: '{"a": 1}',
        enum: 'b',
        time: '23:59:59.000001',
        uuid: 'f0000000-0000-0000-0000-00000000000a',
        tiny: 255,
        pairs: [{ key: [1], value: 2 }],
      },
    ]);
  });

  test.each([
    ["'infinity'::TIMESTAMP", 'outside the years'],
    ["'infinity'::DATE", 'outside the years'],
    ['INTERVAL 1 MONTH', 'intervals'],
  ])('%s is refused', async (value, reason) => {
    await expect(read(await fromDuckDb(`SELECT ${value} AS v`))).rejects.toThrow(reason);
  });

  test.each([
    ["DATE '1582-10-14'", "DATE '1582-10-15'", "'org.apache.spark.version': '2.4.8'"],
    ["TIMESTAMP '1899-12-31'", "TIMESTAMP '1900-01-01'", "'org.apache.spark.legacyDateTime': ''"],
  ])("%s is refused only where the footer names Spark's legacy calendar", async (early, later, pair) => {
    const readWith = async (value, pairs) =>
      read(await fromDuckDb(`SELECT ${value}`, `, KV_METADATA {${pairs}}`));
    await expect(readWith(early, pair)).rejects.toThrow('legacy calendar');
    expect(await readWith(later, pair)).toHaveLength(1);
    expect(await readWith(early, "'org.apache.spark.version': '3.5.0'")).toHaveLength(1);
  });

  test('one with no rows has its columns', async () => {
    const frame = dataset(await fromDuckDb('SELECT 1 AS id WHERE false')).read();
    expect(await frame.collect()).toEqual([]);
    expect((await frame.schema()).map(({ name }) => name)).toEqual(['id']);
  });

  test('a copy keeps microseconds', async () => {
    const copy = `${tempFolder()}/copy`;
    await dataset(copy).write(
      dataset(await fromDuckDb("SELECT TIMESTAMP '1969-12-31 23:59:59.999999' AS t")).read(),
    );
    expect(await duckdb(`SELECT epoch_us(t) AS t FROM '${copy}/*.parquet'`)).toEqual([{ t: '-1' }]);
  });
});

describe('files that differ', () => {
  test('are read by name, with all their columns, in types that lose nothing', async () => {
    const folder = await folderOf(
      "SELECT 1 AS n, 0.5::FLOAT AS x, 1.5 AS price, {a: [1]} AS s, 'old' AS gone",
      "SELECT 'new' AS added, {b: true, a: [2::BIGINT]} AS s, 100.25 AS price, 0.1::DOUBLE AS x, 2::BIGINT AS n",
    );
    expect(await read(folder, { bigint: true })).toEqual([
      { n: 1n, x: 0.5, price: '1.50', s: { a: [1n], b: null }, gone: 'old', added: null },
      { n: 2n, x: 0.1, price: '100.25', s: { a: [2n], b: true }, gone: null, added: 'new' },
    ]);
    expect(await read(folder, { where: { added: null }, columns: ['n'] })).toEqual([{ n: 1 }]);
    expect(await read(folder, { where: { price: '1.5' }, columns: ['n'] })).toEqual([{ n: 1 }]);
  });

  test('are refused, by name, where no type holds both', async () => {
    const folder = await folderOf('SELECT 1::BIGINT AS n', 'SELECT 2.5::DOUBLE AS n');
    await expect(read(folder)).rejects.toMatchObject({
      code: 'SCHEMA_MISMATCH',
      message: expect.stringMatching(/'n' is long in .*part-0.* but double in .*part-1/),
    });
  });

  test('the refusal names the first file that has the earlier type', async () => {
    const folder = await folderOf(
      'SELECT [1] AS n',
      'SELECT [2] AS n, 1 AS other',
      'SELECT 2.5::DOUBLE AS n',
    );
    await expect(read(folder)).rejects.toThrow(/'n' is array<int> in \S*part-0\S* but double in \S*part-2/);
  });

  test("a stray file that does not fit a dataset's schema is named", async () => {
    const folder = `${tempFolder()}/out`;
    await dataset(folder).write([{ n: 1 }]);
    copyFileSync(await fromDuckDb('SELECT 2.5::DOUBLE AS n'), `${folder}/part-stray.parquet`);
    await expect(read(folder)).rejects.toMatchObject({
      code: 'SCHEMA_MISMATCH',
      message: expect.stringMatching(/column 'n' of .*part-stray.*double.*long/),
    });
  });
});

describe('what is fetched', () => {
  /** Reads through a store that notes the size of each request for a data file. */
  async function fetched(path, use) {
    const storage = new LocalStorage();
    const sizes = [];
    const readRange = storage.read.bind(storage);
    storage.read = (file, range) => {
      if (file.endsWith('.parquet')) sizes.push(range ? range.end - range.start : statSync(`/${file}`).size);
      return readRange(file, range);
    };
    const result = await use(dataset(path.slice(1), { storage }));
    return {
      result,
      requests: sizes.length,
      bytes: sizes.reduce((a, b) => a + b, 0),
      largest: Math.max(...sizes),
    };
  }

  const KB = 1024;
  const tenGroups = () =>
    fromDuckDb(
      'SELECT range AS id, -range AS minus, md5(range::VARCHAR) AS hash FROM range(102400)',
      ', ROW_GROUP_SIZE 10240, COMPRESSION uncompressed',
    );

  test('only the wanted columns, neighbours in one request', async () => {
    const query = { columns: ['minus', 'id'] };
    const { result, requests, bytes } = await fetched(await tenGroups(), (data) =>
      data.read(query).collect(),
    );
    expect(result.at(-1)).toEqual({ minus: -102399, id: 102399 });
    expect(requests).toBeLessThanOrEqual(10 + 2);
    expect(bytes).toBeLessThan(102400 * 16 + 2 * 70 * KB);
  });

  test('only the row groups that may match', async () => {
    const file = await tenGroups();
    const query = { where: { id: { gte: 20479, lte: 20480 } } };
    const { result, requests, bytes } = await fetched(file, (data) => data.read(query).collect());
    expect(result.map(({ id }) => id)).toEqual([20479, 20480]);
    expect(requests).toBeLessThanOrEqual(1 + 2);
    expect(bytes).toBeLessThan(statSync(file).size / 4);
  });

  test('only the footer, to count', async () => {
    const { result, bytes } = await fetched(await tenGroups(), (data) => data.read().count());
    expect(result).toBe(102400);
    expect(bytes).toBeLessThanOrEqual(2 * 64 * KB);
  });

  test("a dataset's small file in one request", async () => {
    const folder = `${tempFolder()}/out`;
    await dataset(folder, { schema }).write(sampleRows(400));
    expect(await fetched(folder, (data) => data.read().collect())).toMatchObject({ requests: 1 });
  });

  test.each(['snappy', 'uncompressed'])('a long page in pieces, %s', async (compression) => {
    const file = await fromDuckDb(
      "SELECT sha256(i::VARCHAR) || sha256(i || 'x') AS text FROM range(300000) t(i)",
      `, ROW_GROUP_SIZE 300000, COMPRESSION ${compression}`,
    );
    const { result, largest } = await fetched(file, (data) =>
      data
        .read()
        .filter(({ text }) => text.length === 128)
        .count(),
    );
    expect(result).toBe(300_000);
    expect(largest).toBeLessThanOrEqual(16 * KB * KB);
  });

  test('a large row group in pieces', async () => {
    const file = await fromDuckDb(
      `SELECT range AS id, ${[...'abcd'].map((name) => `repeat(md5('${name}' || range), 32) AS ${name}`)} FROM range(8000)`,
      ', COMPRESSION uncompressed, DATA_PAGE_SIZE_LIMIT 300000',
    );
    const { result, bytes, largest } = await fetched(file, (data) => data.read().collect());
    expect([result.at(-1).d]).toEqual(
      (await duckdb("SELECT repeat(md5('d7999'), 32) AS d")).map(({ d }) => d),
    );
    expect(bytes).toBeLessThan(statSync(file).size + 3 * 64 * KB);
    expect(largest).toBeLessThan(4 * KB * KB);
  });
});

test.each([
  [{ text: 'x'.repeat(300) }, [3]],
  [{ text: { gt: 'x'.repeat(299) } }, [3]],
  [{ double: { gt: 1 } }, [1]],
  [{ double: 0 }, [3]],
  [{ huge: { lt: -1 } }, [1]],
  [{ flag: false }, [1]],
  [{ at: { lt: new Date(0) } }, [1]],
  [{ day: null }, [2, 3]],
])('statistics hide no row from %o', async (where, ids) => {
  const data = dataset(`${tempFolder()}/out`, { schema });
  await data.write(sampleRows(), { maxRecordsPerFile: 1 });
  expect(await data.read({ where, columns: ['id'] }).collect()).toEqual(ids.map((id) => ({ id })));
});

test('long values that repeat are converted a few at a time, also in a list', async () => {
  const file = await fromDuckDb(
    `SELECT doc, [doc, NULL, doc] AS docs
     FROM (SELECT if(i = 7, NULL, '"' || repeat((i % 2)::VARCHAR, 50000) || '"') AS doc FROM range(100) t(i))`,
    ', STRING_DICTIONARY_PAGE_SIZE_LIMIT 1000000',
  );
  const json = { kind: 'json' };
  const columns = [
    { name: 'doc', type: json },
    { name: 'docs', type: { kind: 'array', element: json } },
  ];
  const bytes = readFileSync(file);
  const input = withExcerpts({ url: file, size: bytes.length }, [{ start: 0, bytes }]);

  const rows = [];
  for await (const batch of parquet.decode(input, { csv: {}, schema: columns, columns })) {
    for (const { heap } of batch.columns) expect(heap.length).toBeLessThan(2 * BATCH_BYTES);
    for (let row = 0; row < batch.length; row++) rows.push(batch.columns.map((column) => column.get(row)));
  }
  const docs = Array.from({ length: 100 }, (_, i) => (i === 7 ? null : `"${String(i % 2).repeat(50_000)}"`));
  const expected = docs.map((doc) => [doc, [doc, null, doc]]);
  expect(isDeepStrictEqual(rows, expected)).toBe(true);
});

describe.each(['snappy', 'uncompressed'])("DuckDB's long pages, %s", (compression) => {
  const options = `, COMPRESSION ${compression}, ROW_GROUP_SIZE 2000000, DICTIONARY_SIZE_LIMIT 0`;

  test('of text, lists and sparse long values', async () => {
    const file = await fromDuckDb(
      `SELECT if(i % 7 = 0, NULL, repeat('é' || i, i % 90)) AS text, [repeat(i::VARCHAR, 50), NULL, ''] AS list,
         if(i % 10000 = 5, repeat(i || 'x', 600000), NULL) AS rare
       FROM range(50000) t(i)`,
      options,
    );
    const expected = (i) => ({
      text: i % 7 === 0 ? null : `é${i}`.repeat(i % 90),
      list: [String(i).repeat(50), null, ''],
      rare: i % 10_000 === 5 ? `${i}x`.repeat(600_000) : null,
    });
    const rows = await read(file);
    expect(rows.length).toBe(50_000);
    expect(rows.findIndex((row, i) => !isDeepStrictEqual(row, expected(i)))).toBe(-1);
  });

  test('of numbers', async () => {
    const file = await fromDuckDb('SELECT nullif(i, 9) * 1000003 AS n FROM range(1100000) t(i)', options);
    const rows = await read(file);
    expect(rows.length).toBe(1_100_000);
    expect(rows.findIndex(({ n }, i) => n !== (i === 9 ? null : i * 1_000_003))).toBe(-1);
  });
});

test("DuckDB's longest page, in zstd", async () => {
  const file = await fromDuckDb(
    "SELECT lpad(i::VARCHAR, 1000, 'x') AS text FROM range(110000) t(i)",
    ', COMPRESSION zstd, DICTIONARY_SIZE_LIMIT 0',
  );
  let count = 0;
  for await (const { text } of dataset(file).read()) if (text === String(count).padStart(1000, 'x')) count++;
  expect(count).toBe(110_000);
});

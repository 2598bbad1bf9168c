import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { expectFailure, generate, idsOf, rowsById } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

const fresh = (options = {}) => dataset(`memory://compact/${crypto.randomUUID()}`, options);

test('500 one-row appends become one file', async () => {
  const data = fresh();
  for (let id = 0; id < 500; id++) await data.write([{ id }], { mode: 'append' });
  const result = await data.compact();

  expect(result).toMatchObject({ status: 'committed', rows: 500, files: [{ rows: 500 }] });
  expect(result.replaced).toHaveLength(500);
  expect(await idsOf(data)).toEqual([...generate(500, (id) => id)]);
  expect((await data.history())[0]).toMatchObject({ mode: 'compact', outcome: 'committed' });
  expect(await data.compact()).toMatchObject({ status: 'skipped' });
});

test.each(['parquet', 'csv', 'json'])(
  'in %s it keeps to its partitions, buckets and memory',
  async (format) => {
    const data = dataset(tempFolder(), { format, partitionBy: 'k', bucketBy: { count: 3, columns: 'id' } });
    await data.write(
      generate(9000, (id) => ({ id, k: id % 3 })),
      { maxRecordsPerFile: 300 },
    );
    await data.write([{ id: 9000, k: 0, added: 'later' }], { mode: 'append', mergeSchema: true });
    const rows = await rowsById(data);
    const placement = () =>
      duckdb(`SELECT id, regexp_extract(filename, '_(\\d{5})\\.', 1) AS bucket
            FROM read_${format}('${data.url}/*/*.${format}', filename = true, union_by_name = true) ORDER BY id`);
    const before = await placement();

    await data.compact({ where: { k: [0, 1] }, maxMemory: 20_000 });
    expect((await data.partitions()).map(({ files }) => files)).toEqual([3, 3, 12]);
    expect(await rowsById(data)).toEqual(rows);
    expect(await placement()).toEqual(before);
  },
);

test('files that are large enough stay', async () => {
  const data = fresh({ format: 'csv' });
  const { files } = await data.write(generate(1000, (id) => ({ id })));
  for (const id of [1000, 1001]) await data.write([{ id }], { mode: 'append' });

  expect(await data.compact({ maxFileSize: files[0].bytes })).toMatchObject({ rows: 2 });
});

test.each([
  ['csv', 'id,secret\n7,kept\n'],
  ['json', '{"id":7,"secret":"kept"}\n'],
  ['parquet', undefined],
])("in %s it refuses to drop a column that another tool's file added", async (format, text) => {
  const data = dataset(tempFolder(), { format });
  await data.write([{ id: 1 }]);
  const file = join(data.url, `part-other.${format}`);
  if (text) writeFileSync(file, text);
  else await duckdb(`COPY (SELECT 7::BIGINT AS id, 'kept' AS secret) TO '${file}'`);

  await expectFailure(data.compact(), 'SCHEMA_MISMATCH', "'secret'");
});

test("it merges another tool's folder", async () => {
  const url = tempFolder();
  await duckdb(`COPY (SELECT 1 AS id) TO '${url}/a.parquet'`);
  copyFileSync(join(url, 'a.parquet'), join(url, 'b.parquet'));
  await dataset(url).compact();
  expect(
    await duckdb(
      `SELECT count(*)::INT AS n, count(DISTINCT filename)::INT AS files FROM read_parquet('${url}/*.parquet', filename = true)`,
    ),
  ).toEqual([{ n: 2, files: 1 }]);
});

test('a missing dataset is not found', async () => {
  await expectFailure(fresh().compact(), 'NOT_FOUND');
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { idsOf } from '../support/folders.ts';
import { tempFolder } from '../support/temp.ts';

const EDGES = [0n, 1n, 9n, 10n, 99n, 100n, 2n ** 31n, 2n ** 32n, 2n ** 52n, 2n ** 53n, 10n ** 15n, 2n ** 63n];

test.each([
  [9, 0],
  [18, 2],
  [18, 18],
  [38, 4],
])('lists and ranges of decimal(%i,%i) give the rows that DuckDB finds', async (precision, scale) => {
  const near = EDGES.flatMap((edge) => [edge - 1n, edge, edge + 1n]).flatMap((value) => [value, -value]);
  const texts = [...new Set(near)]
    .filter((value) => String(value).replace('-', '').length <= precision)
    .sort((a, b) => Number(a - b))
    .map((value) => `${value}e-${scale}`);
  const url = tempFolder();
  const type = `decimal(${precision},${scale})`;
  const prices = dataset(url, { format: 'delta', schema: { price: type } });
  await prices.write(
    texts.map((price, id) => ({ id, price })),
    { maxRecordsPerFile: 8 },
  );

  const judged = await duckdb(`SELECT price::VARCHAR AS price FROM '${url}/*.parquet' ORDER BY id`);
  const stored = judged.map(({ price }) => price.replace(/^(-?)\./, '$10.'));
  const rows = (await prices.read().collect()).sort((a, b) => a.id - b.id);
  expect(rows.map(({ price }) => price)).toEqual(stored);

  const ids = [...stored.keys()];
  const property = fc.asyncProperty(fc.shuffledSubarray(ids, { minLength: 1 }), async (chosen) => {
    const listed = await idsOf(prices.read({ where: { price: chosen.map((id) => stored[id]) } }));
    expect(listed).toEqual(ids.filter((id) => chosen.includes(id)));
    const above = await idsOf(prices.read({ where: { price: { gt: stored[chosen[0]] } } }));
    expect(above).toEqual(ids.slice(chosen[0] + 1));
  });
  await fc.assert(property, { seed: 1, numRuns: 10 });
});

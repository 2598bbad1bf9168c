import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { dataset } from '../../src/index.ts';
import { fresh, judged } from '../support/formats.ts';
import { tempFolder } from '../support/temp.ts';

const offsets = { stream: 'clicks', of: ({ id }) => id };
const rowsFrom = (first, length) =>
  Array.from({ length }, (_, at) => ({ id: first + at, text: 'x'.repeat(100) }));

async function sinkWithoutTempSpace() {
  const table = fresh('parquet');
  await table.write(rowsFrom(0, 1));
  vi.stubEnv('TMPDIR', `${tempFolder()}/missing`);
  onTestFinished(() => vi.unstubAllEnvs());

  const sink = table.sink({ offsets, maxMemory: 8 * 2 ** 20 });
  const results = [];
  sink.on('commit', (result) => results.push(result));
  const ids = async () => (await judged(table, 'parquet')).map(({ id }) => Number(id)).sort((a, b) => a - b);
  return { table, sink, results, ids };
}

test('a sink with no temp space outlasts a conflict', async () => {
  const { table, sink, results, ids } = await sinkWithoutTempSpace();
  await promisify(sink.write).call(sink, rowsFrom(1, 4000));
  await dataset(table.url).write(rowsFrom(1, 10), { mode: 'append', offsets });
  await promisify(sink.end).call(sink);

  expect(results).toMatchObject([
    { rows: 3990, duplicates: 10, warnings: [expect.stringMatching(/TMPDIR/)] },
  ]);
  expect(await ids()).toEqual([...Array(4001).keys()]);
});

test('a sink with no temp space ends each job before its copy of the rows outgrows its memory', async () => {
  const { sink, results, ids } = await sinkWithoutTempSpace();
  for (let first = 1; first < 12_000; first += 1000)
    await promisify(sink.write).call(sink, rowsFrom(first, 1000));
  await promisify(sink.end).call(sink);

  expect(Math.max(...results.map(({ rows }) => rows))).toBeLessThan(5000);
  expect(await ids()).toEqual([...Array(12_001).keys()]);
});

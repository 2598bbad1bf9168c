import { expect, onTestFinished, test, vi } from 'vitest';
import { dataset } from '../../src/index.ts';
import { tempFolder } from '../support/temp.ts';

test.each(['parquet', 'csv'])('a %s write with one output needs no temp folder', async (format) => {
  const [one, two] = [tempFolder(), tempFolder()];
  vi.stubEnv('TMPDIR', `${one}/missing`);
  onTestFinished(() => vi.unstubAllEnvs());

  const rows = Array.from({ length: 30_000 }, (_, id) => ({
    id,
    part: id % 2,
    text: `${id}`.padEnd(200, 'x'),
  }));
  const options = { maxMemory: 4 * 2 ** 20 };
  const table = dataset(one, { format });
  expect((await table.write(rows, options)).files).toHaveLength(1);
  await table.delete({ id: 7 }, options);
  expect(await table.read().collect()).toEqual(rows.toSpliced(7, 1));

  const split = dataset(two, { format, partitionBy: ['part'] });
  await expect(split.write(rows, options)).rejects.toThrow(/TMPDIR/);
});

test('the rows that wait for a sole output keep their order when a second output appears', async () => {
  const rows = Array.from({ length: 30_000 }, (_, id) => ({
    id,
    text: `${id}`.padEnd(id % 200, 'x'),
    part: id < 20_000 ? 0 : 1 + (id % 2),
  }));
  const table = dataset(tempFolder(), { partitionBy: ['part'] });
  expect((await table.write(rows, { maxMemory: 4 * 2 ** 20 })).files).toHaveLength(3);
  expect(await table.read().collect()).toEqual(rows.toSorted((a, b) => a.part - b.part));
});

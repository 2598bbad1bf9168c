import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { dataset, day } from '../../src/index.ts';
import { Router } from '../../src/writer/router.ts';
import { duckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/temp.ts';

const ROWS = 12_000;
const BAD_ID = 9000;
/** Only JavaScript reads so many digits. */
const PRECISE_ID = 6000;

const rows = Array.from({ length: ROWS }, (_, id) => ({
  id,
  at: new Date(Date.UTC(2025, 0, 1, id % 48)).toISOString(),
  amount: { [BAD_ID]: 'many', [PRECISE_ID]: 0.1 + 0.2 }[id] ?? id / 4,
  note: `two\nlines ${'filler'.repeat(30)}`,
}));

const csvLine = ({ id, at, amount, note }) => `${id},${at},${amount},"${note}"`;

test.each([
  ['csv', ['id,at,amount,note', ...rows.map(csvLine)], 2 + 2 * BAD_ID],
  ['jsonl', rows.map((row) => JSON.stringify(row)), 1 + BAD_ID],
])(
  'the kernel and JavaScript take turns in a %s file, and a bad row keeps its line',
  async (format, lines, badLine) => {
    const folder = tempFolder();
    const input = join(folder, `input.${format}`);
    writeFileSync(input, `${lines.join('\n')}\n`);
    // Only the rows of a split are routed by this method, and the file is too small for other threads.
    const routeSplit = vi.spyOn(Router.prototype, 'tryRoute');
    onTestFinished(() => routeSplit.mockRestore());

    await dataset(join(folder, 'out'), { partitionBy: day('at'), schema: { amount: 'double' } }).write(
      dataset(input).read(),
      { deadLetter: { to: dataset(join(folder, 'bad')) } },
    );

    expect(routeSplit).toHaveBeenCalled();
    const written = await duckdb(
      `SELECT id::INT AS id, at_day::VARCHAR AS day, amount, note FROM '${folder}/out/*/*.parquet' ORDER BY id`,
    );
    const good = rows.filter(({ id }) => id !== BAD_ID);
    expect(written).toEqual(good.map(({ at, ...row }) => ({ ...row, day: at.slice(0, 10) })));
    expect(await duckdb(`SELECT position::INT AS line FROM '${folder}/bad/**/*.parquet'`)).toEqual([
      { line: badLine },
    ]);
  },
);

test.each([
  ['a blank line', '\n', {}],
  ['a blank line and a title', '\nOthers,\n', {}],
  ['a blank line, in a file with no quoting', '\n', { quote: false }],
])('a second table is noticed if the file is cut into splits after %s', async (_, gap, csv) => {
  const folder = tempFolder();
  const input = join(folder, 'input.csv');
  const header = 'name,city\n';
  const row = `${'x'.repeat(56)},Berlin\n`;
  // The first table and the gap end just before the first mebibyte does, which is a boundary of every read.
  const first = `${header}${row.repeat(16_383)}${'x'.repeat(42 - gap.length)},Berlin\n${gap}`;
  expect(2 ** 20 - first.length).toBe(4);
  writeFileSync(input, `${first}${header}${row.repeat(16_384)}`);

  const source = dataset(input, { csv: { header: true, ...csv } }).read();
  const line = first.split('\n').length;
  await expect(dataset(join(folder, 'out')).write(source)).rejects.toThrow(
    new RegExp(`line ${line} .*second table`, 'is'),
  );
});

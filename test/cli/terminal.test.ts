import { symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { cli } from '../support/cli.ts';
import { duckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/temp.ts';

const CODES = "\x1b[2J'\\\u009b\u202e\r";
const OBEYED = /(?!\n)[\p{Cc}\u202e]/u;

const ROW = { [`a${CODES}`]: `v${CODES}`, deep: { [`b${CODES}`]: 1.5 }, k: `p${CODES}` };

async function written(options) {
  const data = dataset(tempFolder(), { partitionBy: 'k', ...options });
  await data.write([ROW]);
  return data;
}

describe('escape codes in names and values', () => {
  test.each([{ format: 'parquet' }, { format: 'json' }, { format: 'csv', csv: { delimiter: '\t' } }])(
    'are not in the statement for %j, which DuckDB runs',
    async (options) => {
      const { stdout } = await cli(['sql', (await written(options)).url]);
      expect(stdout).not.toMatch(OBEYED);
      expect(await duckdb(stdout)).toEqual([ROW]);
    },
  );

  test.each(['sql --engine spark', 'schema', 'partitions', 'ls -R', 'read --no-truncate'])(
    'are shown by %s',
    async (command) => {
      const { status, stdout, stderr } = await cli([...command.split(' '), (await written()).url]);
      expect(status).toBe(0);
      expect(stdout + stderr).not.toMatch(OBEYED);
    },
  );

  test('are escaped in JSON, which keeps its meaning', async () => {
    const data = await written();
    const { stdout } = await cli(['sql', data.url, '--json']);
    expect(stdout).not.toMatch(OBEYED);
    expect(JSON.parse(stdout).statement).toBe(await data.sql('duckdb'));
  });
});

test('the progress bar of write measures its inputs, and not the folders beside them', async () => {
  const folder = tempFolder();
  writeFileSync(`${folder}/a.csv`, 'id\n1\n');
  // A listing of everything below the folder would fail on this link.
  symlinkSync(folder, `${folder}/loop`);

  const env = { NODE_OPTIONS: '--import=data:text/javascript,process.stderr.isTTY=true' };
  const { status, stderr } = await cli(['write', `${folder}/*.csv`, tempFolder()], { env });
  expect(stderr).toMatch(/\d+% .*Wrote 1 row/s);
  expect(status).toBe(0);
});

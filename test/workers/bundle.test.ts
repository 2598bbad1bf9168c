import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { duckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/temp.ts';

const run = promisify(execFile);

test('a bundle uses threads when it is built as in the docs', { timeout: 60_000 }, async () => {
  const folder = tempFolder();
  const docs = readFileSync('docs/bundling.md', 'utf8');
  const commands = docs.match(/^esbuild (?:.*\\\n)*.*$/gm).join(' && ');
  const script = commands.replace('app.ts', 'test/workers/program.mjs').replaceAll('=dist/', `=${folder}/`);
  await run('sh', ['-c', script], { env: { PATH: `node_modules/.bin:${process.env.PATH}` } });

  const [input, url] = [join(folder, 'in.csv'), join(folder, 'out')];
  const lines = Array.from({ length: 20_000 }, (_, id) => `${id},${'text'.repeat(20)}\n`);
  writeFileSync(input, `id,text\n${lines.join('')}`);
  const settings = JSON.stringify({ cores: 2, jobs: [{ input, url }] });
  const { stdout } = await run(process.execPath, [join(folder, 'app.mjs'), settings]);

  expect(JSON.parse(stdout)[0].workerRows).toBeGreaterThan(0);
  expect(await duckdb(`SELECT count(DISTINCT id)::INT AS n FROM '${url}/*.parquet'`)).toEqual([
    { n: 20_000 },
  ]);
});

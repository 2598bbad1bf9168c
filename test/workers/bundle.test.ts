import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { duckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/temp.ts';

const run = promisify(execFile);

test('a bundle uses threads after the line in the docs', { timeout: 60_000 }, async () => {
  const folder = tempFolder();
  const line = readFileSync('docs/bundling.md', 'utf8').match(/^esbuild (lakesink\/worker .*)$/m)[1];
  const esbuild = (args) =>
    run('node_modules/.bin/esbuild', args.replace('=dist/', `=${folder}/`).split(' '));
  await esbuild(line);
  await esbuild(
    'test/workers/program.mjs --bundle --platform=node --format=esm --outfile=dist/app.mjs --external:@azure/* --external:@aws-sdk/*',
  );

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

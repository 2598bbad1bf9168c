import { execFile } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { storeNamed } from '../support/stores.ts';
import { tempFolder } from '../support/temp.ts';

const run = (args, env) =>
  promisify(execFile)(process.execPath, ['--import', 'tsx', 'infra/conformance.ts', ...args], {
    env: { ...process.env, ...env },
  });

const minio = storeNamed('minio');

test('the conformance command passes, and leaves the folder as it was', async () => {
  const folder = tempFolder();
  writeFileSync(`${folder}/mine.txt`, 'keep');
  const { stdout } = await run([folder]);

  expect(stdout).toMatch(/\d\d passed, 0 failed/);
  expect(readdirSync(folder)).toEqual(['mine.txt']);
});

test.skipIf(minio.skip)('the conformance command names a wrong bucket once', async () => {
  const { env } = await minio.fresh();
  await expect(run(['s3://laek/x'], env)).rejects.toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining("no bucket 'laek'"),
  });
});

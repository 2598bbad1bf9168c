// Follows the guides as a reader would. A `js` block is saved under the name in its first line, each `sh` block is
// run, and a `text` block that follows one is what it must print.
import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { expect, test } from 'vitest';
import { emulator, isMissing } from '../support/emulators.ts';
import { tempFolder } from '../support/temp.ts';

const GUIDES = readdirSync('docs/guides');

function blocksIn(guide) {
  const text = readFileSync(join('docs/guides', guide), 'utf8');
  return Array.from(text.matchAll(/^```(\w+)\n(.*?)^```/gms), ([, language, code]) => ({ language, code }));
}

/** A project with every guide's programs, since one guide may use another's, and with their packages installed. */
function newProject() {
  const folder = tempFolder();
  const modules = join(folder, 'node_modules');
  mkdirSync(join(modules, '.bin'), { recursive: true });
  symlinkSync(resolve('.'), join(modules, 'lakesink'));
  symlinkSync(resolve('dist/cli.js'), join(modules, '.bin/lakesink'));
  for (const name of ['@azure', '@opentelemetry', 'pg', 'pg-cursor'])
    symlinkSync(resolve('node_modules', name), join(modules, name));

  for (const { language, code } of GUIDES.flatMap(blocksIn))
    if (language === 'js') writeFileSync(join(folder, /^\/\/ (\S+)\n/.exec(code)[1]), code);
  return folder;
}

async function newDatabase() {
  const url = new URL((await emulator('postgres')).DATABASE_URL);
  const client = new pg.Client({ connectionString: url.href });
  await client.connect();
  await client.query('CREATE DATABASE guides').finally(() => client.end());
  url.pathname = '/guides';
  return { DATABASE_URL: url.href };
}

const runnable = GUIDES.filter((guide) => blocksIn(guide).some(({ language }) => language === 'sh'));

test.for(runnable)('%s prints what it says', async (guide, { skip }) => {
  const blocks = blocksIn(guide);
  const needsDatabase = blocks.some(({ code }) => code.includes('DATABASE_URL'));
  if (needsDatabase && isMissing('postgres')) skip();
  const env = { ...process.env, npm_config_offline: 'true', ...(needsDatabase && (await newDatabase())) };
  const cwd = newProject();

  for (const [index, { language, code }] of blocks.entries()) {
    if (language !== 'sh') continue;
    const script = code.replace(/^npm install .*\n/gm, '');
    const { stdout } = await promisify(execFile)('sh', ['-ec', script], { cwd, env });
    if (blocks[index + 1]?.language === 'text') expect(stdout).toBe(blocks[index + 1].code);
  }
});

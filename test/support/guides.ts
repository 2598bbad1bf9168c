import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { isMissing } from './emulators.ts';
import { newDatabase } from './postgres.ts';
import { tempFolder } from './temp.ts';

export const GUIDES = readdirSync('docs/guides');

export function blocksOf(markdown) {
  return Array.from(markdown.matchAll(/^```(\w+)\n(.*?)^```/gms), ([, language, code]) => ({
    language,
    code,
  }));
}

export const blocksIn = (guide) => blocksOf(readFileSync(join('docs/guides', guide), 'utf8'));

export const isRunnable = (blocks) => blocks.some(({ language }) => language === 'sh');

/**
 * A project with every guide's programs, since one guide may use another's, and with their packages installed. A `js`
 * block is saved under the name in its first line.
 */
export function newProject(blocks = GUIDES.flatMap(blocksIn)) {
  const folder = tempFolder();
  const modules = join(folder, 'node_modules');
  mkdirSync(join(modules, '.bin'), { recursive: true });
  symlinkSync(resolve('.'), join(modules, 'lakesink'));
  symlinkSync(resolve('dist/cli.js'), join(modules, '.bin/lakesink'));
  for (const name of ['@azure', '@opentelemetry', 'pg', 'pg-cursor'])
    symlinkSync(resolve('node_modules', name), join(modules, name));

  for (const { language, code } of blocks)
    if (language === 'js') writeFileSync(join(folder, /^\/\/ (\S+)\n/.exec(code)[1]), code);
  return folder;
}

/** Follows a guide as a reader would: each `sh` block is run, and a `text` block that follows one is what it must print. */
export async function followGuide(blocks, cwd, skip) {
  const needsDatabase = blocks.some(({ code }) => code.includes('DATABASE_URL'));
  if (needsDatabase && isMissing('postgres')) skip();
  const env = {
    ...process.env,
    npm_config_offline: 'true',
    ...(needsDatabase && { DATABASE_URL: await newDatabase() }),
  };

  for (const [index, { language, code }] of blocks.entries()) {
    if (language !== 'sh') continue;
    const script = code.replace(/^npm install .*\n/gm, '');
    const { stdout } = await promisify(execFile)('sh', ['-ec', script], { cwd, env });
    if (blocks[index + 1]?.language === 'text') expect(stdout).toBe(blocks[index + 1].code);
  }
}

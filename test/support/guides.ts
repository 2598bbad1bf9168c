import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { tempFolder } from './temp.ts';

export const GUIDES = readdirSync('docs/guides');

export function blocksIn(guide) {
  const text = readFileSync(join('docs/guides', guide), 'utf8');
  return Array.from(text.matchAll(/^```(\w+)\n(.*?)^```/gms), ([, language, code]) => ({ language, code }));
}

/** A project with every guide's programs, since one guide may use another's, and with their packages installed. */
export function newProject() {
  const folder = tempFolder();
  const modules = join(folder, 'node_modules');
  mkdirSync(join(modules, '.bin'), { recursive: true });
  symlinkSync(resolve('.'), join(modules, 'lakesink'));
  symlinkSync(resolve('dist/cli.js'), join(modules, '.bin/lakesink'));
  for (const name of ['@azure', '@opentelemetry', 'pg'])
    symlinkSync(resolve('node_modules', name), join(modules, name));

  for (const { language, code } of GUIDES.flatMap(blocksIn))
    if (language === 'js') writeFileSync(join(folder, /^\/\/ (\S+)\n/.exec(code)[1]), code);
  return folder;
}

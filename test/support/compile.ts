import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

export const SUCCESS = { stdout: '', stderr: '', status: 0 };

/** Type-checks `programs`, which are pairs of a file's name and its code, against the built package. */
export function compile(name, programs, options = {}) {
  // Inside the checkout, so that 'lakesink' and its peers resolve.
  const folder = join('.cache/type-tests', name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const [file, code] of programs) writeFileSync(join(folder, file), code);

  const compilerOptions = {
    strict: true,
    module: 'nodenext',
    target: 'esnext',
    types: ['node'],
    noEmit: true,
    skipLibCheck: true,
    ...options,
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions, include: ['*.ts'] }));
  return spawnSync('npx', ['tsc', '--project', folder], { encoding: 'utf8' });
}

/** The `ts` blocks of a Markdown page, as programs for `compile`. */
export function examplesIn(page, markdown) {
  return Array.from(markdown.matchAll(/^```ts\n(.*?)^```/gms), ([, code], index) => [
    `${basename(page, '.md')}-${index + 1}.ts`,
    code,
  ]);
}

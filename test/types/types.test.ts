// These compile programs against the built package, as its users do.

import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';

/** The commit of the release 0.1.0. A shallow clone lacks it. */
const RELEASE = 'e3f6c06';

const SUCCESS = { stdout: '', stderr: '', status: 0 };

const run = (...command) => spawnSync('npx', command, { encoding: 'utf8' });
const git = (...command) => execFileSync('git', command, { encoding: 'utf8' });

function compile(name, programs, options = {}) {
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
  return run('tsc', '--project', folder);
}

const program = (file) => [file, readFileSync(join('test/types', file), 'utf8')];

test('rows are read with the types that are derived for them', () => {
  expect(compile('rows', [program('read-rows.ts')])).toMatchObject(SUCCESS);
  expect(run('tsx', 'test/types/read-rows.ts')).toMatchObject(SUCCESS);
});

test('misspelt columns and wrong rows do not compile, and right ones do', () => {
  expect(compile('options', [program('options.ts')])).toMatchObject(SUCCESS);
});

test('no entry point needs the types of the DOM', () => {
  const imports = ['', '/storage', '/azure-functions', '/bullmq'].map((entry, index) => [
    `entry-${index}.ts`,
    `export * from 'lakesink${entry}';`,
  ]);
  const options = { target: 'es2022', lib: ['es2022'], skipLibCheck: false };
  expect(compile('no-dom', imports, options)).toMatchObject(SUCCESS);
});

test('every example in the docs of 0.1.0 still compiles', () => {
  const pages = git('ls-tree', '--name-only', RELEASE, 'README.md', 'CONTRIBUTING.md', 'docs/')
    .split('\n')
    .filter((path) => path.endsWith('.md'));
  const examples = pages.flatMap((page) =>
    Array.from(git('show', `${RELEASE}:${page}`).matchAll(/^```ts\n(.*?)^```/gms), ([, code], index) => [
      `${basename(page, '.md')}-${index + 1}.ts`,
      code,
    ]),
  );
  expect(examples.length).toBeGreaterThan(pages.length);
  expect(compile('released-docs', examples)).toMatchObject(SUCCESS);
});

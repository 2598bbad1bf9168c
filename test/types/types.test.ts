// These compile programs against the built package, as its users do.

import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compile, examplesIn, SUCCESS } from '../support/compile.ts';
import { releasedPaths, releasedText } from '../support/release.ts';

const program = (file) => [file, readFileSync(join('test/types', file), 'utf8')];

test('rows are read with the types that are derived for them', () => {
  expect(compile('rows', [program('read-rows.ts')])).toMatchObject(SUCCESS);
  expect(spawnSync('npx', ['tsx', 'test/types/read-rows.ts'], { encoding: 'utf8' })).toMatchObject(SUCCESS);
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
  const pages = releasedPaths('README.md', 'CONTRIBUTING.md', 'docs').filter((path) => path.endsWith('.md'));
  const examples = pages.flatMap((page) => examplesIn(page, releasedText(page)));
  expect(examples.length).toBeGreaterThan(pages.length);
  expect(compile('released-docs', examples)).toMatchObject(SUCCESS);
});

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
  expect(compile('options', [program('options.ts'), program('combinations.ts')])).toMatchObject(SUCCESS);
});

test('no entry point needs the types of the DOM', () => {
  const imports = ['', '/storage', '/azure-functions', '/bullmq', '/kafka'].map((entry, index) => [
    `entry-${index}.ts`,
    `export * from 'lakesink${entry}';`,
  ]);
  const options = { target: 'es2022', lib: ['es2022'], skipLibCheck: false };
  expect(compile('no-dom', imports, options)).toMatchObject(SUCCESS);
});

test('the message about a mistake names the column, or the options that cannot go together', () => {
  const [file, code] = program('error-messages.ts');
  const { stdout } = compile('error-messages', [[file, code]]);
  const messages = stdout.split(/^(?=\S)/m);
  const expected = code.split('\n').flatMap((line, index) => {
    const [, text] = /^\/\/ Error: (.*)/.exec(line) ?? [];
    return text ? [{ line: index + 2, message: expect.stringContaining(text) }] : [];
  });

  expect(messages.map((message) => ({ line: Number(/\((\d+),/.exec(message)?.[1]), message }))).toEqual(
    expected,
  );
  expect(stdout).not.toContain('#private');
});

test('every example in the docs of the last release still compiles', () => {
  const pages = releasedPaths('README.md', 'CONTRIBUTING.md', 'docs').filter((path) => path.endsWith('.md'));
  const examples = pages.flatMap((page) => examplesIn(page.replaceAll('/', '-'), releasedText(page)));
  expect(examples.length).toBeGreaterThan(10);
  expect(compile('released-docs', examples)).toMatchObject(SUCCESS);
});

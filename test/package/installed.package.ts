import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { sharedFile, sharedIsMissing } from '../support/shared.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';

const app = mkdtempSync(join(tmpdir(), 'lakesink-user-'));
const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const tarball = join(app, `lakesink-${version}.tgz`);
const tool = (name) => resolve('node_modules/.bin', name);

function run(program, args, cwd = app) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd, encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

function file(name, text) {
  writeFileSync(join(app, name), text);
  return name;
}

beforeAll(() => {
  run('npm', ['pack', '--pack-destination', app], '.');
  file('package.json', '{ "private": true, "type": "module" }');
  run('npm', ['install', '--prefer-offline', '--no-audit', tarball, '@types/node@20']);
});

afterAll(() => rmSync(app, { recursive: true, force: true }));

test('publint and arethetypeswrong find nothing', () => {
  expect(run(tool('publint'), ['run', '--strict', tarball])).toContain('All good');
  expect(run(tool('attw'), ['--profile', 'esm-only', tarball])).toContain('lakesink/storage');
});

test("the README's example prints the folders that the README shows", () => {
  const [, code, listing] = /```ts\n(.*?)```.*?```text\n(.*?)```/s.exec(readFileSync('README.md', 'utf8'));
  expect(run('node', [file('readme.mjs', code)])).toContain('Katie Ledecky');

  const written = filesBelow(join(app, 'out/athletes')).filter((path) => !path.startsWith('_lakesink'));
  expect(written.map((path) => `out/athletes/${path.replace(/[\da-f-]{36}(?=\.)/, '…')}\n`).join('')).toBe(
    listing,
  );
});

test('every entry point loads by require', () => {
  run('npm', ['install', '--prefer-offline', '--no-audit', 'bullmq@6']);
  const code = `const names = ['', '/storage', '/azure-functions', '/bullmq'].map((entry) => Object.keys(require('lakesink' + entry)));
    console.log(names.flat().join(' '));`;
  expect(run('node', [file('required.cjs', code)])).toMatch(/dataset.*MemoryStorage.*eventHubTrigger/);
});

test('npx finds the command', () => {
  expect(run('npx', ['--no', 'lakesink', '--', '--version']).trim()).toBe(version);
});

test.skipIf(sharedIsMissing)('the command writes and reads real input', () => {
  const lakesink = (...args) => run('node_modules/.bin/lakesink', args);
  const flags = ['--format', 'csv', '--partition-by', 'Origin State,year=year(Flight Date)', '--json'];
  expect(
    JSON.parse(lakesink('write', sharedFile('data/birdstrikes.csv'), 'strikes', ...flags)).files,
  ).toHaveLength(371);
  expect(lakesink('read', 'strikes', '--where', 'Origin State=Texas')).toMatch(/\n1,495 rows\n$/);
});

test.each([
  ['nodenext', 'nodenext'],
  ['esnext', 'bundler'],
])('the types work under module %s and resolution %s', (module, moduleResolution) => {
  copyFileSync('test/package/typed-use.ts', join(app, 'typed.ts'));
  const compilerOptions = {
    module,
    moduleResolution,
    strict: true,
    target: 'es2022',
    noEmit: true,
    types: ['node'],
  };
  file('tsconfig.json', JSON.stringify({ compilerOptions, files: ['typed.ts'] }));
  expect(run(tool('tsc'), [])).toBe('');
});

test.each(['cjs', 'esm'])('an esbuild bundle in %s runs with no node_modules, in every codec', (format) => {
  const code = `import { dataset } from 'lakesink';
    Promise.all(['snappy', 'zstd', 'gzip'].map(async (compression) => {
      const data = dataset(compression, { compression });
      // Enough to ask for the second thread, whose file is not in a bundle.
      await data.write(Array(20).fill({ compression, text: 'x'.repeat(1e6) }));
      return (await data.read().collect())[19].compression;
    })).then((found) => console.log(found.join()));`;
  const bundle = join(tempFolder(), format === 'cjs' ? 'app.cjs' : 'app.mjs');
  run(tool('esbuild'), [
    file('app.mjs', code),
    '--bundle',
    '--platform=node',
    `--format=${format}`,
    `--outfile=${bundle}`,
  ]);
  expect(run('node', [bundle], join(bundle, '..'))).toBe('snappy,zstd,gzip\n');
});

import { execFile, type SpawnSyncReturns, spawnSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { Command } from '../../infra/emulators/emulator.ts';
import { nodeOfVersion } from '../../infra/node-version.ts';
import { clouds } from '../support/proxied.ts';
import { sharedFile, sharedIsMissing } from '../support/shared.ts';
import { filesBelow } from '../support/temp.ts';

/** `LAKESINK_TEST_NODES=20.19,22` runs the one installed copy on each of these. By default, on the running Node. */
const nodeVersions = (process.env.LAKESINK_TEST_NODES || process.versions.node).split(',');
const usableClouds = clouds.filter(({ skip }) => !skip);

const root = mkdtempSync(join(tmpdir(), 'lakesink-user-'));
const newFolder = () => mkdtempSync(join(root, 'folder-'));
const app = newFolder();
const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const tarball = join(app, `lakesink-${version}.tgz`);
const tool = (name) => resolve('node_modules/.bin', name);

function run(program, args, cwd = app) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd, encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

const install = (...packages) =>
  run('npm', ['install', '--engine-strict', '--prefer-offline', '--no-audit', ...packages]);

function file(name, text) {
  writeFileSync(join(app, name), text);
  return join(app, name);
}

let withoutPg: SpawnSyncReturns<string>;

beforeAll(() => {
  run('npm', ['pack', '--pack-destination', app], '.');
  file('package.json', '{ "private": true, "type": "module" }');
  file('version.cjs', "if (require('node:worker_threads').isMainThread) console.log(process.version);");
  // A project that has BullMQ 5 must be able to install the package, though lakesink/bullmq needs 6.
  install(tarball, '@types/node@20', 'bullmq@5');
  withoutPg = spawnSync('npx', ['--no', 'lakesink', 'replicate', '--name', 'a', '--drop-slot'], {
    cwd: app,
    encoding: 'utf8',
  });
  install('bullmq@6', 'pg@8');
});

afterAll(() => rmSync(root, { recursive: true, force: true }));

test('publint and arethetypeswrong find nothing', () => {
  expect(run(tool('publint'), ['run', '--strict', tarball])).toContain('All good');
  expect(run(tool('attw'), ['--profile', 'esm-only', tarball])).toContain('lakesink/storage');
});

test('pg is optional, and the command that needs it says so', () => {
  expect(withoutPg).toMatchObject({ status: 1, stderr: expect.stringContaining('npm install pg') });
});

test('npx finds the command', () => {
  expect(run('npx', ['--no', 'lakesink', '--', '--version']).trim()).toBe(version);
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

// These run side by side, since a Node that is emulated is slow.
describe.concurrent.each(nodeVersions)('on Node %s', (wanted) => {
  let command: Command;
  beforeAll(async () => {
    command = await nodeOfVersion(wanted);
  });

  /** Every process prints its own version first, so no test can pass on another Node. */
  async function node(args, cwd = app) {
    const preload = ['--require', join(app, 'version.cjs')];
    const { stdout } = await promisify(execFile)(command.program, [...command.args, ...preload, ...args], {
      cwd,
    });
    const [first, ...lines] = stdout.split('\n');
    expect(`${first}.`.slice(0, wanted.length + 2)).toBe(`v${wanted}.`);
    return lines.join('\n');
  }

  test("the README's example upserts a row of a Delta table", async () => {
    const [, code] = /## Write your own rows\s+```ts\n(.*?)```/s.exec(readFileSync('README.md', 'utf8'));
    const folder = newFolder();
    const rows = (await node([file(`readme-${wanted}.mjs`, code)], folder)).match(/^\|.*/gm);
    expect(rows.map((row) => row.replaceAll(' ', ''))).toEqual(['|id|country|', '|3|AT|']);
    expect(filesBelow(join(folder, 'out/orders'))).toContain('_delta_log/00000000000000000001.json');
  });

  test('every entry point loads by require', async () => {
    const code = `const names = ['', '/storage', '/azure-functions', '/bullmq', '/kafka', '/postgres'].map((entry) => Object.keys(require('lakesink' + entry)));
    console.log(names.flat().join(' '));`;
    expect(await node([file(`required-${wanted}.cjs`, code)])).toMatch(
      /dataset.*MemoryStorage.*eventHubTrigger.*consume.*replicate/,
    );
  });

  test.skipIf(sharedIsMissing)('the command writes and reads real input', async () => {
    const folder = newFolder();
    const lakesink = (...args) => node([join(app, 'node_modules/.bin/lakesink'), ...args], folder);
    const flags = ['--format', 'csv', '--partition-by', 'Origin State,year=year(Flight Date)', '--json'];
    expect(
      JSON.parse(await lakesink('write', sharedFile('data/birdstrikes.csv'), 'strikes', ...flags)).files,
    ).toHaveLength(371);
    expect(await lakesink('read', 'strikes', '--where', 'Origin State=Texas')).toMatch(/\n1,495 rows\n$/);
  });

  // A fresh install has the newest SDKs that the ranges allow, which the lock file hides from the other tests.
  test.skipIf(usableClouds.length === 0)('the SDKs that npm chose write and read on each cloud', async () => {
    const folders = await Promise.all(usableClouds.map((store) => store.fresh()));
    const code = `import { dataset } from 'lakesink';
      for (const [url, options] of ${JSON.stringify(folders.map(({ url, options }) => [url, options]))}) {
        const data = dataset(url, { ...options, partitionBy: 'k' });
        await data.write([{ id: 1, k: 'a:b' }]);
        console.log(JSON.stringify(await data.read().collect()));
      }`;
    expect(await node([file(`clouds-${wanted}.mjs`, code)])).toBe(
      '[{"id":1,"k":"a:b"}]\n'.repeat(folders.length),
    );
  });

  test.each(['cjs', 'esm'])(
    'an esbuild bundle in %s runs with no node_modules, in every codec',
    async (format) => {
      const code = `import { dataset } from 'lakesink';
    Promise.all(['snappy', 'zstd', 'gzip'].map(async (compression) => {
      const data = dataset(compression, { compression });
      // Enough to ask for the second thread, whose file is not in a bundle.
      await data.write(Array(20).fill({ compression, text: 'x'.repeat(1e6) }));
      return (await data.read().collect())[19].compression;
    })).then((found) => console.log(found.join()));`;
      const bundle = join(newFolder(), format === 'cjs' ? 'app.cjs' : 'app.mjs');
      run(tool('esbuild'), [
        file('app.mjs', code),
        '--bundle',
        '--platform=node',
        `--format=${format}`,
        `--outfile=${bundle}`,
      ]);
      expect(await node([bundle], join(bundle, '..'))).toBe('snappy,zstd,gzip\n');
    },
  );
});

import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../support/temp.ts';

const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync('docs', { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

const read = (page) => readFileSync(page, 'utf8');
const examplesIn = (page) => Array.from(read(page).matchAll(/^```ts\n(.*?)^```/gms), ([, code]) => code);

function anchorsIn(page) {
  const headings = Array.from(read(page).matchAll(/^#+ (.*)/gm), ([, heading]) => heading);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test('every example compiles against the built package', () => {
  // Inside the checkout, so that 'lakesink' and its peers resolve.
  const folder = '.cache/doc-examples';
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const page of PAGES) {
    for (const [index, code] of examplesIn(page).entries()) {
      writeFileSync(join(folder, `${basename(page, '.md')}-${index + 1}.ts`), code);
    }
  }
  const compilerOptions = {
    strict: true,
    module: 'nodenext',
    target: 'esnext',
    types: ['node'],
    noEmit: true,
    skipLibCheck: true,
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions, include: ['*.ts'] }));

  expect(readdirSync(folder).length).toBeGreaterThan(10);
  expect(spawnSync('npx', ['tsc', '--project', folder], { encoding: 'utf8' })).toMatchObject({
    stdout: '',
    status: 0,
  });
});

const ALL_MARKDOWN = execFileSync('git', ['ls-files', '*.md'], { encoding: 'utf8' }).trim().split('\n');

test.each(ALL_MARKDOWN)('the links in %s lead somewhere', (page) => {
  const links = Array.from(read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g));
  const broken = links.filter(([, path, anchor]) => {
    const target = path === '' ? page : join(dirname(page), path);
    return !existsSync(target) || (anchor !== undefined && !anchorsIn(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('the README lists every page', () => {
  expect(PAGES.slice(1).filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});

test('npm start prints the folders and one partition', () => {
  const { stdout } = spawnSync(process.execPath, [resolve('examples/start.mjs')], {
    cwd: tempFolder(),
    encoding: 'utf8',
  });
  expect(stdout).toContain('  Year=2012/Country=United States/\n');
  expect(stdout).toMatch(/\|\s*Chen Ruolin\|\s*Diving\|.*China\|/);
});

import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { compile, examplesIn, SUCCESS } from '../support/compile.ts';
import { tempFolder } from '../support/temp.ts';

const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync('docs', { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

const read = (page) => readFileSync(page, 'utf8');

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
  const examples = PAGES.flatMap((page) => examplesIn(page, read(page)));
  const fences = PAGES.flatMap((page) => read(page).match(/```(?:ts|typescript)\b/g) ?? []);

  expect(examples.length).toBeGreaterThan(10);
  expect(new Map(examples).size).toBe(fences.length);
  expect(compile('docs', examples)).toMatchObject(SUCCESS);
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

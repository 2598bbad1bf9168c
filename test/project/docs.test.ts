import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { compile, examplesIn, SUCCESS } from '../support/compile.ts';
import { tempFolder } from '../support/temp.ts';

const MANUAL = readdirSync('docs', { recursive: true })
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

const PAGES = ['README.md', 'CONTRIBUTING.md', ...MANUAL];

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

const TRACKED = execFileSync('git', ['ls-files'], { encoding: 'utf8' }).trim().split('\n');

function linksIn(page) {
  const links = read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g);
  return Array.from(links, ([, path, anchor]) => ({
    target: path === '' ? page : join(dirname(page), path),
    anchor,
  }));
}

test.each(TRACKED.filter((path) => path.endsWith('.md')))('the links in %s lead somewhere', (page) => {
  const broken = linksIn(page).filter(
    ({ target, anchor }) =>
      !existsSync(target) || (anchor !== undefined && !anchorsIn(target).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

test('the pages in the package point to no file that it lacks', () => {
  const isWithin = (path, folder) => `${path}/`.startsWith(`${folder}/`);
  const packed = ['README.md', 'package.json', ...JSON.parse(read('package.json')).files];
  const isMissing = (path) =>
    TRACKED.some((file) => isWithin(file, path)) && !packed.some((entry) => isWithin(path, entry));

  const missing = ['README.md', 'CHANGELOG.md', ...MANUAL].flatMap((page) => {
    const linked = linksIn(page).map(({ target }) => target);
    const named = read(page).match(/(?<=`)[\w.-]+[/.][\w./-]*\w(?=\/?`)/g) ?? [];
    return [...linked, ...named].filter(isMissing).map((path) => `${page}: ${path}`);
  });
  expect(missing).toEqual([]);
});

test('the README lists every page', () => {
  expect(MANUAL.filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});

test('npm start prints the folders and one partition', () => {
  const { stdout } = spawnSync(process.execPath, [resolve('examples/start.mjs')], {
    cwd: tempFolder(),
    encoding: 'utf8',
  });
  expect(stdout).toContain('  Year=2012/Country=United States/\n');
  expect(stdout).toMatch(/\|\s*Chen Ruolin\|\s*Diving\|.*China\|/);
});

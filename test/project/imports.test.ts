import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';

/** Each may import only those before it. */
const LAYERS = [
  'core',
  'kernels',
  'adapters',
  'schema',
  'batch',
  'partition',
  'filter',
  'formats',
  'ingest',
  'workers',
  'locate',
  'files',
  'table',
  'writer',
  'scan',
  'operations',
  'streaming',
  'api',
  'connectors',
  'check',
  'cli',
  'index.ts',
];

const layerOf = (path) => (path.startsWith('adapters/') ? 'adapters' : path.split('/')[1]);

const IMPORT = /^(import|export) [^;']*'(\.[^']+)'|import\('(\.[^']+)'/gm;

/** The imports of these files. To import a file is also to import whatever it re-exports. */
function importsOf(sources) {
  const direct = Object.entries(sources).flatMap(([file, text]) =>
    Array.from(text.matchAll(IMPORT), ([, keyword, path, lazyPath]) => ({
      file,
      target: posix.join(posix.dirname(file), path ?? lazyPath),
      isReexport: keyword === 'export',
    })),
  );
  const reexports = direct.filter(({ isReexport }) => isReexport);
  const withReexports = (target) => [
    target,
    ...reexports.filter(({ file }) => file === target).flatMap((next) => withReexports(next.target)),
  ];
  return direct.flatMap(({ file, target: first }) =>
    withReexports(first).map((target) => ({ file, target, from: layerOf(file), to: layerOf(target) })),
  );
}

const files = ['src', 'adapters']
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((path) => `${folder}/${path}`))
  .filter((file) => file.endsWith('.ts'));

const imports = importsOf(Object.fromEntries(files.map((file) => [file, readFileSync(file, 'utf8')])));

/** The files that those in a folder import, directly or by way of others. */
function reachedFrom(folder) {
  const reached = new Set(files.filter((file) => file.startsWith(folder)));
  for (const next of reached) for (const { file, target } of imports) if (file === next) reached.add(target);
  return [...reached];
}

const offenders = (isWrong) => imports.filter(isWrong).map(({ file, target }) => `${file} imports ${target}`);

/** One cycle among these pairs, as the nodes on it, or nothing. */
function findCycle(edges) {
  const done = new Set();
  function visit(node, trail) {
    if (trail.includes(node)) return [...trail.slice(trail.indexOf(node)), node];
    if (done.has(node)) return undefined;
    done.add(node);
    for (const [from, to] of edges) {
      const cycle = from === node && visit(to, [...trail, node]);
      if (cycle) return cycle;
    }
    return undefined;
  }
  return edges.map(([from]) => visit(from, [])).find(Boolean);
}

test('a re-export hides no import', () => {
  const found = importsOf({
    'src/a/user.ts': "import {\n  x,\n} from '../b/front.ts';",
    'src/b/front.ts': "export * from './middle.ts';",
    'src/b/middle.ts': "export type { x } from '../c/hidden.ts';",
  });
  expect(found).toContainEqual({ file: 'src/a/user.ts', target: 'src/c/hidden.ts', from: 'a', to: 'c' });
});

test('imports go one way', () => {
  expect(new Set(imports.map(({ from }) => from))).toEqual(new Set(LAYERS));
  expect(offenders(({ from, to }) => LAYERS.indexOf(to) > LAYERS.indexOf(from))).toEqual([]);
});

test('no file imports itself by way of others, even for types', () => {
  expect(
    findCycle([
      ['a', 'b'],
      ['b', 'c'],
      ['c', 'b'],
    ]),
  ).toEqual(['b', 'c', 'b']);
  expect(findCycle(imports.map(({ file, target }) => [file, target]))).toBeUndefined();
});

test('no two sibling folders import each other, at any depth', () => {
  const betweenSiblings = imports.flatMap(({ file, target }) => {
    const [a, b] = [file, target].map((path) => posix.dirname(path).split('/'));
    const depth = a.findIndex((name, index) => name !== b[index]);
    // The adapters are one layer among those of src, which the first test holds.
    return depth > 0 && depth < b.length ? [[a, b].map((names) => names.slice(0, depth + 1).join('/'))] : [];
  });
  expect(betweenSiblings).toContainEqual(['src/formats/csv', 'src/formats/text']);
  expect(findCycle(betweenSiblings)).toBeUndefined();
});

test('only locate, and the check of a store, know the adapters', () => {
  const allowed = ['adapters', 'locate', 'check'];
  expect(offenders(({ from, to }) => to === 'adapters' && !allowed.includes(from))).toEqual([]);
});

test.each([
  ['hive', 'delta'],
  ['delta', 'hive'],
])('%s imports nothing of %s, even by way of other files', (protocol, other) => {
  const reached = reachedFrom(`src/table/${protocol}/`);
  expect(reached).toContain('src/table/commit/commit.ts');
  expect(reached.filter((file) => file.startsWith(`src/table/${other}/`))).toEqual([]);
});

test('only the choice of a protocol and the conversion know a protocol', () => {
  const isShared = (file) => !/^src\/table\/(hive\/|delta\/|convert\/|open\.ts)/.test(file);
  expect(
    offenders(({ file, target }) => isShared(file) && /^src\/table\/(hive|delta)\//.test(target)),
  ).toEqual([]);
});

test.each(LAYERS.slice(0, -1))('%s has an overview', (layer) => {
  expect(existsSync(layer === 'adapters' ? 'adapters/README.md' : `src/${layer}/README.md`)).toBe(true);
});

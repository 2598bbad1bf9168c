import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';

/** Each may import only those before it. */
const LAYERS = [
  'core',
  'adapters',
  'schema',
  'layout',
  'formats',
  'listing',
  'commit',
  'write',
  'read',
  'frame',
  'locate',
  'fs',
  'dataset',
  'integrations',
  'cli',
  'index.ts',
];

const layerOf = (path) => (path.startsWith('adapters/') ? 'adapters' : path.split('/')[1]);

const imports = ['src', 'adapters']
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((path) => `${folder}/${path}`))
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    Array.from(readFileSync(file, 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g), ([, path]) => {
      const target = posix.join(posix.dirname(file), path);
      return { file, target, from: layerOf(file), to: layerOf(target) };
    }),
  );

const offenders = (isWrong) => imports.filter(isWrong).map(({ file, target }) => `${file} imports ${target}`);

test('imports go one way', () => {
  expect(new Set(imports.map(({ from }) => from))).toEqual(new Set(LAYERS));
  expect(offenders(({ from, to }) => LAYERS.indexOf(to) > LAYERS.indexOf(from))).toEqual([]);
});

test('only locate knows the adapters', () => {
  expect(offenders(({ from, to }) => to === 'adapters' && from !== 'adapters' && from !== 'locate')).toEqual(
    [],
  );
});

test('the commit protocol knows no format', () => {
  expect(offenders(({ from, to }) => to === 'formats' && (from === 'commit' || from === 'listing'))).toEqual(
    [],
  );
});

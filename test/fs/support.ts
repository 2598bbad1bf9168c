import { fs } from '../../src/index.ts';

/** Puts files given as `{ 'a/b.txt': 'text' }` below a URL. */
export async function putAll(url, files, options = {}) {
  for (const [name, text] of Object.entries(files)) await fs.put(`${url}/${name}`, text, options);
}

/** Every file below a URL, hidden ones too, in the form that `putAll` takes. */
export async function contentsOf(url, options = {}) {
  const files = (await fs.ls(url, { ...options, recursive: true, all: true })).filter(({ isDir }) => !isDir);
  const pairs = files.map(async ({ path }) => [path.slice(url.length + 1), await fs.head(path, options)]);
  return Object.fromEntries(await Promise.all(pairs));
}

export const code = (code) => ({ name: 'LakesinkError', code });

/** The files of a small dataset. */
export const DATASET = {
  'k=a/part-0.csv': 'v\n1\n',
  'k=9%3A30 é%2F50%25/part-0.csv': 'v\n2\n',
  '_lakesink/journal/_00000000000000000001.state': '{}',
  _SUCCESS: '',
};

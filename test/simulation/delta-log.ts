// A reader of Delta's files that shares no code with the product.
import { deletedIndexes, vectorFileOf } from '../support/deletion-vectors.ts';
import { partitionOf, ROOT } from './store.ts';

export const commitPath = (version) => `${ROOT}/_delta_log/${String(version).padStart(20, '0')}.json`;

/** The version of a commit's file, or `NaN` for any other path. */
export const versionOf = (path) => Number(/_delta_log\/(\d{20})\.json$/.exec(path)?.[1]);

export const actionsOf = (text) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/** The `add` actions of the live files after a commit, from those before it. */
export function liveAfter(before, actions) {
  const live = new Map(before.map((add) => [add.path, add]));
  for (const { remove } of actions) if (remove) live.delete(remove.path);
  for (const { add } of actions) if (add) live.set(add.path, add);
  return [...live.values()];
}

/** The paths of an action's data file, and of the file of its deletion vector. */
export const pathsOfFile = ({ path, deletionVector }) =>
  [path, ...(deletionVector ? [vectorFileOf(deletionVector)] : [])].map((name) => `${ROOT}/${name}`);

/** The rows of an action's data file that its deletion vector leaves. */
export function rowsOfFile(store, file) {
  const [data, vector] = pathsOfFile(file);
  const deleted = vector
    ? deletedIndexes(file.deletionVector, Buffer.from(store.files.get(vector), 'latin1'))
    : [];
  return rowsIn(data, store.files.get(data)).filter((_, index) => !deleted.includes(index));
}

/** The strings in a Parquet file with no compression. Each follows its length, in four bytes. */
export const stringsIn = (text) =>
  Array.from(text.matchAll(/(?<=(.)\0\0\0)[\w.-]+/gs), ([rest, length]) =>
    rest.slice(0, length.charCodeAt(0)),
  );

/** The rows of a data file. Only ids have a dot before a number. */
export const rowsIn = (path, text) =>
  stringsIn(text)
    .filter((string) => /\w\.\d+$/.test(string))
    .map((id) => ({ id, k: partitionOf(path) }));

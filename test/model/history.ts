// What the model says of a range of a Delta table's versions. Here a row holds its values under `stored`, since that is
// how a reader of old files finds them.
import { FIXED_COLUMNS, valueIn } from './state.ts';

const NOTHING = { columns: [], rows: [] };

/** The commits after a version, each with the state `before` it. */
export function commitsAfter({ versions }, after, until = versions.length - 1) {
  return versions.slice(after + 1, until + 1).map((commit, index) => ({
    ...commit,
    version: after + 1 + index,
    before: versions[after + index]?.state ?? NOTHING,
  }));
}

export const storedAs = (state, stored) => state.columns.find((column) => column.stored === stored);

function asStored({ columns }, rows) {
  return rows.map((row) => Object.fromEntries(columns.map(({ key, stored }) => [stored, valueIn(row, key)])));
}

/**
 * The rows that a commit `removed` and `added`. Without change files, a row that is among both is no change, and rows
 * are the same if they agree in the `compared` columns.
 */
export function changesOf({ before, state, changeFiles }, compared) {
  if (changeFiles)
    return { removed: asStored(state, changeFiles.removed), added: asStored(state, changeFiles.added) };

  const isSame = (a, b) => compared.every(({ stored }) => (a[stored] ?? null) === (b[stored] ?? null));
  const removed = asStored(before, before.rows);
  const added = asStored(state, state.rows).filter((row) => {
    const twin = removed.findIndex((other) => isSame(row, other));
    if (twin >= 0) removed.splice(twin, 1);
    return twin < 0;
  });
  return { removed, added };
}

/** Whether no commit did more to a column than add it, or widen its type. */
export function isSteady(commits, { stored }) {
  return commits.every(({ before, state, isRestore }) => {
    const [old, now] = [storedAs(before, stored), storedAs(state, stored)];
    if (old) return now?.name === old.name && (now.type === old.type || isWidening(old.type, now.type));

    // A column that comes while another goes looks like a rename, and one that a restore brings back is not new.
    const losesColumn = before.columns.some((column) => !storedAs(state, column.stored));
    return !now || (!losesColumn && !isRestore);
  });
}

function isWidening(from, to) {
  const [struct, grownStruct] = FIXED_COLUMNS.box.types;
  return from === 'int' ? to === 'long' || to === 'double' : from === struct && to === grownStruct;
}

/** Whether a forced clean-up may have deleted what a reader of these commits needs. */
export function mayBeGone({ cleanedAt }, commits) {
  return commits.some(({ version, isErasable }) => version <= cleanedAt && isErasable);
}

// What an upsert makes of a state, worked out row by row.
import { matches, passes } from './conditions.ts';
import { lineOf, Refusal, valueIn, writable } from './state.ts';

const identityOf = (key, row) =>
  JSON.stringify(Object.fromEntries(key.map((column) => [column, valueIn(row, column)])));

/**
 * Changes `state`, and gives the counts and the rows that left and came. Options name columns by their keys. A row is a
 * deletion if it has `op`, or matches `deleteWhen`.
 */
export function upsert(state, source, options) {
  const { key, missingRows, within } = options;
  if (!source.every((row) => isWithin(row, within)))
    throw new Refusal('INVALID_DATA', 'a row is outside within');

  const before = state.rows;
  const sourceByKey = groupBy(source, (row) => identityOf(key, row));
  const storedByKey = groupBy(before, (row) => identityOf(key, row));
  const counts = { inserted: 0, updated: 0, unchanged: 0 };

  const isKept = (row) => !missingRows || !matches(row, within);
  const after = before.filter((row) => !sourceByKey.has(identityOf(key, row)) && isKept(row));

  for (const [identity, changes] of sourceByKey) {
    const stored = storedByKey.get(identity) ?? [];
    const rows = rowsOfKey(state, identity, stored, changes, options);
    after.push(...rows);

    if (rows.some((row) => !stored.includes(row))) counts[stored.length > 0 ? 'updated' : 'inserted']++;
    else if (rows.length === stored.length) counts.unchanged++;
  }

  state.rows = after;
  const removed = before.filter((row) => !after.includes(row));
  const added = after.filter((row) => !before.includes(row));
  return { counts: { ...counts, deleted: removed.length - counts.updated }, removed, added };
}

/** A deletion is judged only by the values that it has. */
export function isWithin(row, within = {}) {
  return Object.entries(within).every(
    ([key, test]) => passes(valueIn(row, key), test) || (row.op !== undefined && valueIn(row, key) === null),
  );
}

function rowsOfKey(state, identity, stored, changes, options) {
  const { latestBy, deleteWhen, existingRows, missingRows } = options;
  const rankOf = (row) => state.latestBy.reduce((rank, key) => rank * 1000 + Number(row[key]), 0);
  const isOlder = (row, rank) => latestBy && rankOf(row) < rank;
  const isDeletion = (row) => row.op !== undefined || (deleteWhen !== undefined && matches(row, deleteWhen));

  if (existingRows === 'skip')
    return stored.length > 0 ? stored : [filled(state, changes[0], undefined, options)];

  const newest = stored.reduce((best, row) => (isOlder(row, rankOf(best)) ? best : row), stored[0]);
  const remembered = latestBy ? state.deletes[identity] : undefined;
  let winner = newest;
  for (const change of changes) {
    if (isOlder(change, winner ? rankOf(winner) : remembered)) continue;
    const earlier = winner && (winner === newest || !isDeletion(winner)) ? winner : undefined;
    winner = isDeletion(change) ? change : filled(state, change, earlier, options);
  }

  if (!winner) return [];
  if (isDeletion(winner)) {
    if (latestBy) state.deletes[identity] = Math.max(rankOf(winner), remembered ?? 0);
    return [];
  }
  const isEqual = stored.length === 1 && lineOf(state.columns, winner) === lineOf(state.columns, newest);
  return [missingRows && isEqual ? newest : winner];
}

function filled(state, change, earlier, { missingColumns }) {
  const row = { ...change };
  for (const { key, name } of writable(state)) {
    if (change[key] !== undefined || !earlier || valueIn(earlier, key) === null) continue;
    if (!missingColumns) throw new Refusal('SCHEMA_MISMATCH', `a value of ${name} would be erased`);
    if (missingColumns === 'keep') row[key] = earlier[key];
  }
  return row;
}

export function groupBy(items, nameOfItem) {
  const groups = new Map();
  for (const item of items) groups.set(nameOfItem(item), [...(groups.get(nameOfItem(item)) ?? []), item]);
  return groups;
}

// Reads that choose rows, versions or changes. Each `check` gets the rows that were read.
import { expect } from 'vitest';
import { featuresOf, matches, passes, toWhere } from '../conditions.ts';
import { changesOf, commitsAfter, isSteady, mayBeGone } from '../history.ts';
import { lineOf, lineOfRead } from '../state.ts';
import { given } from './job.ts';
import { anyCondition, keysOf } from './rows.ts';

const REMOVALS = ['delete', 'update_preimage'];

function readStep(table, method, options, features, mayRefuse, check) {
  const run = () => table.open()[method](options).collect();
  return { call: [method, options], options: {}, features, mayRefuse, run, check, apply: () => ({}) };
}

export function read({ dice }, table) {
  const asOf = table.isDelta && !dice.oneIn(3) ? dice.below(table.versions.length) : undefined;
  const state = table.versions[asOf]?.state ?? table.state;
  const condition = asOf === undefined || dice.oneIn(2) ? anyCondition(dice, state, keysOf(state)) : {};

  const options = { asOf, where: toWhere(state, condition) };
  const mayRefuse = asOf < table.cleanedAt ? ['NOT_FOUND'] : [];
  const features = [asOf === undefined ? 'read where' : 'asOf', ...featuresOf(condition)];
  return readStep(table, 'read', options, features, mayRefuse, (rows) => {
    const wanted = state.rows.filter((row) => matches(row, condition));
    expect(rows.map((row) => lineOfRead(state.columns, row)).sort()).toEqual(
      wanted.map((row) => lineOf(state.columns, row)).sort(),
    );
  });
}

export function changes({ dice }, table) {
  if (!table.isDelta) return undefined;
  const newest = table.versions.length - 1;
  const after = Math.max(-1, newest - 1 - dice.below(8));
  const until = dice.oneIn(3) ? after + 1 + dice.below(newest - after) : newest;
  const commits = commitsAfter(table, after, until);

  const { state } = commits.at(-1);
  const steady = state.columns.filter((column) => isSteady(commits, column));
  const columns = dice.oneIn(2) ? steady : state.columns;
  const condition = dice.oneIn(3) ? anyCondition(dice, state, keysOf({ columns: steady })) : {};
  const options = {
    after,
    until,
    ...given({ columns: columns === steady && steady.map(({ name }) => name) }),
  };

  const mayRefuse = [
    ...(mayBeGone(table, commits) || until < table.cleanedAt ? ['NOT_FOUND'] : []),
    ...(columns.length > steady.length ? ['SCHEMA_MISMATCH'] : []),
  ];

  /** Each commit's changes must add up to the difference between its version and the one before. */
  function check(rows) {
    const order = rows.map((row) => row._commit_version * 2 + (REMOVALS.includes(row._change_type) ? 0 : 1));
    expect(order, 'the order of the changes').toEqual(order.toSorted((a, b) => a - b));

    const linesOf = (rows) =>
      rows
        .map((row) => Object.fromEntries(columns.map(({ key, stored }) => [key, row[stored] ?? null])))
        .filter((row) => Object.entries(condition).every(([key, test]) => passes(row[key], test)))
        .map((row) => columns.map(({ key, name }) => `${name}=${row[key]}`).join(' '));

    for (const commit of commits) {
      const { removed, added } = changesOf(commit, columns);
      const found = (isRemoval) =>
        rows
          .filter((row) => row._commit_version === commit.version)
          .filter((row) => REMOVALS.includes(row._change_type) === isRemoval)
          .map((row) => lineOfRead(columns, row));
      expect([...found(true), ...linesOf(added)].sort(), `the changes of version ${commit.version}`).toEqual(
        [...found(false), ...linesOf(removed)].sort(),
      );
    }
  }
  return readStep(
    table,
    'changes',
    { ...options, where: toWhere(state, condition) },
    ['changes'],
    mayRefuse,
    check,
  );
}

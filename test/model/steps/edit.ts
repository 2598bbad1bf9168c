// `update` and `delete`.
import { isFree, matches, toRow, toWhere } from '../state.ts';
import { jobOptions, onceFor } from './job.ts';
import { anyCondition, anyValue, keysOf } from './rows.ts';

export function update(world, table) {
  const { dice } = world;
  const { columns } = table.state;
  const key = dice.pick([
    'id',
    'rev',
    'shop',
    'at',
    'seq',
    'box',
    ...columns.filter(isFree).map(({ key }) => key),
  ]);
  const values = { [key]: anyValue(dice, key) };
  const set = toRow(columns, values);

  return editStep(world, table, 'update', [dice.oneIn(2) ? set : Object.assign(() => set, set)], (rows) =>
    rows.map((row) => ({ ...row, ...values })),
  );
}

export function deleteRows(world, table) {
  return editStep(world, table, 'delete', [], () => []);
}

function editStep(world, table, method, more, replace) {
  const { dice } = world;
  const condition = anyCondition(dice, [...keysOf(table.state), 'id']);
  const options = jobOptions(world, 'userMetadata', 'idempotencyKey', 'dryRun');
  if (dice.oneIn(6)) options.ifUnchangedSince = table.changedAt;

  function job(state) {
    const removed = state.rows.filter((row) => matches(row, condition));
    const added = replace(removed);
    state.rows = [...state.rows.filter((row) => !removed.includes(row)), ...added];

    const result = { updated: added.length, deleted: removed.length - added.length };
    return { result, usesKey: removed.length > 0, edit: { removed, added } };
  }

  return {
    call: [method, toWhere(table.state, condition), ...more, options],
    options,
    features: [method],
    apply: (state) => onceFor(options, state, () => job(state)),
  };
}

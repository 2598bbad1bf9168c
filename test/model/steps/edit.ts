// `update` and `delete`.
import { featuresOf, matches, toWhere } from '../conditions.ts';
import { isFree, toRow } from '../state.ts';
import { jobOptions, onceFor, versionSeen } from './job.ts';
import { anyCondition, anyValue, keysOf } from './rows.ts';

export function update(world, table) {
  const { dice } = world;
  if (dice.oneIn(5)) return increment(world, table);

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

/** An update that shows if it meets a row twice. */
function increment(world, table) {
  return editStep(world, table, 'update', [({ seq }) => ({ seq: seq + 1 })], (rows) =>
    rows.map((row) => ({ ...row, seq: String(Number(row.seq) + 1) })),
  );
}

export function deleteRows(world, table) {
  return editStep(world, table, 'delete', [], () => []);
}

function editStep(world, table, method, more, replace) {
  const { dice } = world;
  const condition = anyCondition(dice, table.state, [...keysOf(table.state), 'id']);
  const options = {
    ...jobOptions(world, 'userMetadata', 'idempotencyKey', 'dryRun'),
    ...versionSeen(world, table),
  };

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
    features: [method, ...featuresOf(condition)],
    mayRemoveRows: true,
    apply: (state) => onceFor(options, state, () => job(state)),
  };
}

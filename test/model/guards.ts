// The guards that keep a job from changing stored rows: `appendOnly`, and `ifUnchangedSince`.
import { isDeepStrictEqual } from 'node:util';
import { lineOf, Refusal, valueIn } from './state.ts';
import { groupBy } from './upsert.ts';

/** The job that creates a table is not yet bound by its properties. */
const isForbidden = ({ exists, traits }, step) => step.mayRemoveRows && exists && traits.appendOnly;

/** The codes with which a guard may refuse a step, also one that changes no row. */
export function guardCodes(table, step) {
  return [
    ...(isForbidden(table, step) ? ['INVALID_OPTION'] : []),
    ...(step.options.ifUnchangedSince < table.changedAt ? ['CONFLICT'] : []),
  ];
}

/** Throws if a guard must refuse a step that leads to the rows `after`. */
export function checkGuards(table, step, after) {
  const { state, rowsByVersion } = table;
  const { ifUnchangedSince } = step.options;
  if (!isForbidden(table, step) && ifUnchangedSince === undefined) return;

  const changed = changedPartitions(state, state.rows, after);
  if (changed.length === 0) return;
  if (isForbidden(table, step)) throw new Refusal('INVALID_OPTION', 'the table is append-only');

  const changedSince = changedPartitions(state, rowsByVersion.get(ifUnchangedSince), state.rows);
  if (changed.some((partition) => changedSince.includes(partition)))
    throw new Refusal('CONFLICT', `its rows have changed since version ${ifUnchangedSince}`);
}

function changedPartitions({ columns, partitionBy }, ...both) {
  const [old, now] = both.map((rows) =>
    groupBy(rows, (row) => partitionBy.map((key) => valueIn(row, key)).join()),
  );
  const linesOf = (rows = []) => rows.map((row) => lineOf(columns, row)).sort();
  return [...old.keys(), ...now.keys()].filter(
    (partition) => !isDeepStrictEqual(linesOf(old.get(partition)), linesOf(now.get(partition))),
  );
}

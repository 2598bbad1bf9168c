// Asks the model what a step must do.
import { isDeepStrictEqual } from 'node:util';
import { checkGuards, guardCodes } from './guards.ts';
import { lineOf, Refusal } from './state.ts';

/**
 * lakesink promises no order among stored rows, or among the changes of one commit. Nor does it say whether rows differ
 * by a column that came or went. So the model tries each reading of those.
 */
const READINGS = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => ({
  reversesStored: Boolean(bits & 1),
  reversesSource: Boolean(bits & 2),
  comparesAll: Boolean(bits & 4),
}));

/**
 * Gives the codes of the `refusals` that are allowed and, unless the step must fail, its `outcome`. Gives nothing if the
 * rows depend on the reading, since no result could then be called wrong.
 */
export function predict(table, step) {
  const allowed = [...(step.mayRefuse ?? []), ...guardCodes(table, step)];
  const refusals = new Map(allowed.map((code) => [code, 'it may']));
  const outcomes = [];

  for (const reading of READINGS) {
    const [state, traits] = structuredClone([table.state, table.traits]);
    if (reading.reversesStored) state.rows.reverse();
    try {
      const outcome = step.apply(state, traits, reading);
      checkGuards(table, step, state.rows);
      outcomes.push({ result: {}, ...outcome, state, traits });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusals.set(error.code, error.message);
    }
  }

  const [first] = outcomes;
  if (!first) return { refusals };
  // Such a job may leave a table with no columns, which the model cannot hold.
  if (step.infersTypes && first.state.rows.length === 0) return undefined;

  const agreeOn = (part) => outcomes.every((other) => isDeepStrictEqual(part(other), part(first)));
  const linesOf = (rows) => rows.map((row) => lineOf(first.state.columns, row)).sort();
  if (!agreeOn(({ state }) => [linesOf(state.rows), state.deletes])) return undefined;

  const result = Object.entries(first.result).filter(([name]) => agreeOn((other) => other.result[name]));
  const isEditKnown = agreeOn(({ edit }) => edit && linesOf(edit.added));
  return {
    refusals,
    outcome: { ...first, result: Object.fromEntries(result), edit: isEditKnown && first.edit },
  };
}

// The calls that look after a table.
import { toWhere } from '../conditions.ts';
import { Refusal } from '../state.ts';
import { jobOptions } from './job.ts';
import { anyCondition } from './rows.ts';

const ERASE = { olderThan: 0, force: true };

function upkeepStep(method, options, apply = () => ({})) {
  return {
    call: [method, options],
    options,
    features: [method],
    between: method,
    apply: (...args) => ({ isErasable: false, ...apply(...args) }),
  };
}

export function compact(world, { state }) {
  const options = jobOptions(world, 'userMetadata', 'dryRun');
  if (state.partitionBy.length > 0 && world.dice.oneIn(3))
    options.where = toWhere(state, anyCondition(world.dice, state, state.partitionBy));
  return upkeepStep('compact', options);
}

export const maintain = (world) => cleanUp(world, 'maintain');
export const vacuum = (world, table) => (table.isDelta ? cleanUp(world, 'vacuum') : undefined);

function cleanUp(world, method) {
  const erases = world.dice.oneIn(2);
  return upkeepStep(method, { ...jobOptions(world, 'dryRun'), ...(erases && ERASE) }, () => ({ erases }));
}

/** Keys and deletes are forgotten in a commit each, and the model has one state for a step. So a step forgets only one. */
export function repair({ dice }) {
  const options = dice.pick([{}, { forgetKeysOlderThan: 0 }, { forgetDeletesOlderThan: 0 }]);
  return upkeepStep('repair', options, (state) => {
    if ('forgetKeysOlderThan' in options) state.idempotencyKeys = [];
    if ('forgetDeletesOlderThan' in options) state.deletes = {};
    return { result: { settled: [] }, isErasable: 'forgetDeletesOlderThan' in options };
  });
}

export function restore(world, { isDelta, versions, cleanedAt }) {
  if (!isDelta) return undefined;
  const version = Math.max(0, versions.length - 1 - world.dice.below(6));
  const options = jobOptions(world, 'userMetadata', 'dryRun');

  function apply(state) {
    Object.assign(state, structuredClone(versions[version].state));
    return { result: { restoredVersion: version }, isRestore: true, isErasable: true };
  }
  return {
    ...upkeepStep('restore', options, apply),
    call: ['restore', version, options],
    closesSink: true,
    mayRemoveRows: true,
    mayRefuse: version < cleanedAt ? ['NOT_FOUND'] : [],
  };
}

export function convertToDelta(world, table) {
  if (table.isDelta) return undefined;
  return upkeepStep('convertToDelta', jobOptions(world, 'userMetadata', 'dryRun'), (state, traits) => {
    if (traits.buckets || traits.format !== 'parquet')
      throw new Refusal('INVALID_OPTION', 'Delta has only Parquet, and no buckets');
    traits.format = 'delta';
    return { result: { rows: state.rows.length }, isErasable: true };
  });
}

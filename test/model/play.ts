// Plays one seed: random steps on two tables, each of which is predicted, run and checked.
import { inspect } from 'node:util';
import { expect } from 'vitest';
import { compareTable, judgeNewestFeed, judgeTable, probeDeletes } from './compare.ts';
import { newDice } from './dice.ts';
import { predict } from './predict.ts';
import { valueIn } from './state.ts';
import { alter, endAppendOnly } from './steps/alter.ts';
import { copy, newCopy } from './steps/copy.ts';
import { deleteRows, update } from './steps/edit.ts';
import { changes, read } from './steps/read.ts';
import { compact, convertToDelta, maintain, repair, restore, vacuum } from './steps/upkeep.ts';
import { abandon, append, overwrite, replacePartitions, upsertRows } from './steps/write.ts';
import { Table } from './table.ts';

/**
 * Each draws a step for a table, or nothing if the table does not suit it. A step has:
 *
 * - `call`: a method's name and its arguments, for the log and, unless it has `run`, to be run;
 * - `apply(state, traits, reading)`: the model. It changes its arguments and gives an outcome, or throws a `Refusal`;
 * - `mayRefuse`: the codes that are right as well as the outcome is, as when a vacuum may have taken a file;
 * - `mayRemoveRows`, if an append-only table refuses it;
 * - `infersTypes`, if it sets a schema that it does not declare whole;
 * - `features` and `options`: what it uses, for `pairs.ts`;
 * - `check(rows)`, if it only reads.
 */
const WRITES = { append, upsertRows, overwrite, replacePartitions, abandon };
const OTHERS = { update, deleteRows, alter, endAppendOnly, read, changes };
const UPKEEP = { compact, maintain, vacuum, repair, restore, convertToDelta };
const STEPS = { ...WRITES, ...OTHERS, ...UPKEEP, copy };

const UPKEEP_WEIGHTS = {
  alter: 5,
  endAppendOnly: 5,
  compact: 1,
  maintain: 2,
  vacuum: 1,
  repair: 1,
  restore: 3,
  convertToDelta: 2,
};
const CHANGE_WEIGHTS = {
  append: 5,
  upsertRows: 9,
  overwrite: 1,
  replacePartitions: 2,
  update: 3,
  deleteRows: 2,
  abandon: 1,
};

const WEIGHTS = {
  first: { append: 3, upsertRows: 3, overwrite: 1, replacePartitions: 1 },
  source: { ...CHANGE_WEIGHTS, ...UPKEEP_WEIGHTS, read: 2, changes: 3 },
  target: {
    ...CHANGE_WEIGHTS,
    ...UPKEEP_WEIGHTS,
    read: 2,
    changes: 1,
    restore: 5,
    convertToDelta: 3,
    copy: 40,
  },
};

/** The formats of the source and the target, by seed. A plain source is copied once it has been converted. */
const FORMATS = [
  ['delta', 'parquet'],
  ['parquet', 'delta'],
  ['delta', 'delta'],
  ['delta', 'csv'],
  ['delta', 'parquet'],
  ['delta', 'delta'],
  ['delta', 'json'],
];

/** `pairs` is told which features meet. A failure has the steps so far in its message. */
export async function play(seed, length, folder, pairs) {
  const dice = newDice(seed);
  // DuckDB needs a disk. Memory is several times faster and, like an object store, has no empty folders.
  const root = seed % 4 === 1 ? folder : `memory://model-${crypto.randomUUID()}`;
  const [source, target] = ['source', 'target'].map(
    (label, at) => new Table(label, `${root}/${label}`, dice, FORMATS[seed % FORMATS.length][at]),
  );
  const world = { dice, folder, source, target, copy: newCopy(dice), stepNumber: 0 };
  const log = [];

  try {
    while (world.stepNumber < length) {
      const table = dice.pick([source, target]);
      const firstWeights = { ...WEIGHTS.first, copy: table === target ? 20 : 0 };
      const step = STEPS[dice.weighted(table.exists ? WEIGHTS[table.label] : firstWeights)](world, table);
      const prediction = step && predict(table, step);
      if (!prediction) continue;

      log.push(`${world.stepNumber++}. ${table.label}.${textOf(step.call)}`);
      const refusal = await take(table, step, prediction);
      log.push(`   ${refusal ? `refused: ${refusal.code}` : `version ${table.version}`}`);

      if (step.isCopy) world.copy.isStuck = refusal !== undefined;
      // To be refused is all that the mode 'error' does.
      if (!refusal || refusal.code === 'ALREADY_EXISTS') pairs.note(world, table, step);
    }
  } catch (error) {
    const replay = `LAKESINK_TEST_SEEDS=${seed} npx vitest run test/model`;
    error.message = `${error.message}\n\nSeed ${seed} failed at its last step. Replay it with ${replay}\n${log.join('\n')}\n`;
    throw error;
  } finally {
    await Promise.all([source.closeSink(), target.closeSink()]);
  }
}

function textOf([method, ...args]) {
  const show = (value) => inspect(value, { depth: 4, breakLength: Infinity, compact: true });
  return `${method}(${args
    .filter((value) => value !== undefined)
    .map(show)
    .join(', ')})`;
}

/** Runs a step, and checks all that follows from it. Gives the error if it was refused as predicted. */
async function take(table, step, { refusals, outcome }) {
  const [method, ...args] = step.call;
  if (step.closesSink || step.infersTypes) await table.closeSink();

  const [{ value: result, reason: error }] = await Promise.allSettled([
    step.run ? step.run() : table.open()[method](...args),
  ]);
  if (error) {
    if (error.name !== 'LakesinkError' || !refusals.has(error.code)) throw error;
    if (table.exists) await follow(table, step, undefined, {});
    return error;
  }

  if (!outcome) expect.unreachable(`It must fail with one of ${inspect(refusals)}.`);
  if (step.check) return step.check(result);

  // A job that is skipped has no counts, which is as good as 0.
  expect({ inserted: 0, updated: 0, deleted: 0, unchanged: 0, ...result }, 'the result').toMatchObject(
    outcome.result,
  );
  if (table.exists || result.status === 'committed')
    await follow(table, step, step.options.dryRun ? undefined : outcome, result);
}

/** Moves the model on by the outcome of a step, or with none leaves it, and compares the table with it. */
async function follow(table, step, outcome, result) {
  const before = { state: table.state, version: table.version, isDelta: table.isDelta };
  const data = table.open();
  const [version, schema] = [await data.version(), await data.read().schema()];
  if (outcome) table.adopt(withoutAbsentColumns(outcome, step.added, schema), result, version);
  else expect(version, 'the version').toBe(before.version);

  await compareTable(table, data, schema, outcome && Array.isArray(result.files) ? result.files : []);
  if (version === before.version && table.isDelta === before.isDelta) return;

  if (!table.traits.appendOnly) await probeDeletes(table, data, [before.state, table.state]);
  if (table.isOnDisk) await judgeTable(table);
  if (result.status !== 'committed') return;
  if (table.isOnDisk && table.traits.feed) await judgeNewestFeed(table, before.state);
  if (step.options.userMetadata) {
    const [newest] = await data.history({ limit: 1 });
    expect(newest.userMetadata, 'the note in the history').toBe(step.options.userMetadata);
  }
}

/** `mergeSchema` need not add a column in which no row has a value. */
function withoutAbsentColumns(outcome, added = [], schema) {
  const { state } = outcome;
  const absent = added.filter(
    ({ key, name }) =>
      !schema.some((column) => column.name === name) && state.rows.every((row) => valueIn(row, key) === null),
  );
  const columns = state.columns.filter(({ key }) => !absent.some((column) => column.key === key));
  return { ...outcome, state: { ...state, columns } };
}

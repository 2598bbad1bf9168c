// Writes in each mode.
import { featuresOf, matches, toWhere } from '../conditions.ts';
import {
  columnNamed,
  DAY,
  FREE_COLUMN,
  namesOf,
  Refusal,
  setPartitions,
  toRow,
  valueIn,
  withColumns,
  writable,
} from '../state.ts';
import { PARTITIONS, toPartitionBy } from '../table.ts';
import { isWithin, upsert } from '../upsert.ts';
import { writeStep } from './deliver.ts';
import { given, replaceAll } from './job.ts';
import { anyCondition, anyRow, anyShop, newRows } from './rows.ts';

export function append(world, table) {
  const { dice } = world;
  const mode = dice.weighted({ append: 8, error: 1, ignore: 1 });
  const added = mode === 'append' ? newColumns(world, table) : [];
  const rows = newRows(dice, withColumns(table.state, added));

  function change(state, rows) {
    if (mode === 'error' && state.rows.length > 0) throw new Refusal('ALREADY_EXISTS', 'it has rows');
    if (mode === 'ignore' && state.rows.length > 0) return { result: { skipped: 'exists' } };
    state.rows.push(...rows);
    return { result: { rows: rows.length }, usesKey: rows.length > 0 };
  }
  return writeStep(world, table, { rows, added, options: { mode }, features: [mode], change });
}

export function overwrite(world, table) {
  const { dice } = world;
  const { state } = table;
  const kept = state.rows.filter(() => dice.oneIn(2)).map((row) => whole(state, row));
  const rows = dice.oneIn(8) ? [] : [...kept, ...newRows(dice, state, kept)];
  const allowEmpty = rows.length === 0 && !dice.oneIn(3);
  const isRelaid = dice.oneIn(3) && !state.sortBy.includes('shop');
  const partitionBy = isRelaid ? dice.pick(PARTITIONS) : state.partitionBy;

  function change(state, rows) {
    const usesKey = rows.length + state.rows.length > 0;
    checkMayEmpty(rows, state.rows, allowEmpty);
    replaceAll(state, rows);
    setPartitions(state, partitionBy);
    return { result: { rows: rows.length }, usesKey };
  }

  const layout = isRelaid && { partitionBy: toPartitionBy(state, partitionBy) };
  const options = given({ mode: 'overwrite', allowEmpty });
  const features = ['overwrite', ...(isRelaid ? ['new partitions'] : [])];
  return writeStep(world, table, { rows, options, layout, features, change });
}

const MIDNIGHT = '2024-03-02T00:00:00.000Z';
const WHOLE_DAYS = [{ lt: MIDNIGHT }, { gte: MIDNIGHT }, { gte: '2024-03-01T00:00:00.000Z', lt: MIDNIGHT }];
const PART_OF_A_DAY = { lte: MIDNIGHT };

export function replacePartitions(world, table) {
  const { dice } = world;
  const { partitionBy } = table.state;
  if (partitionBy.length === 0) return undefined;

  const namesTimes = partitionBy.includes(DAY.key) && dice.oneIn(table.isDelta ? 10 : 3);
  const onPartitions = dice.oneIn(2) ? anyCondition(dice, table.state, partitionBy) : undefined;
  const condition = namesTimes ? { at: dice.pick([...WHOLE_DAYS, PART_OF_A_DAY]) } : onPartitions;
  const isInexact = namesTimes && (table.isDelta || condition.at === PART_OF_A_DAY);
  const added = newColumns(world, table);
  const rows = newRows(dice, withColumns(table.state, added)).filter(
    (row) => matches(row, condition) || dice.oneIn(12),
  );
  const allowEmpty = rows.length === 0 && !dice.oneIn(3);

  function change(state, rows) {
    if (isInexact) throw new Refusal('INVALID_OPTION', 'the range may cover part of a partition');
    if (!rows.every((row) => matches(row, condition)))
      throw new Refusal('INVALID_DATA', 'a row is outside replaceWhere');

    const sharesFolder = (old) =>
      rows.some((row) => partitionBy.every((key) => valueIn(row, key) === valueIn(old, key)));
    const replaced = state.rows.filter((row) => (condition ? matches(row, condition) : sharesFolder(row)));
    checkMayEmpty(rows, replaced, allowEmpty);
    state.rows = [...state.rows.filter((row) => !replaced.includes(row)), ...rows];
    return { result: { rows: rows.length }, usesKey: rows.length + replaced.length > 0 };
  }

  const what = condition
    ? { replaceWhere: toWhere(table.state, condition) }
    : { mode: 'overwritePartitions' };
  const options = given({ ...what, allowEmpty });
  const features = [what.mode ?? 'replaceWhere', ...featuresOf(condition)];
  const step = writeStep(world, table, { rows, added, options, features, change });
  // It may be refused even if its key has been used.
  if (isInexact) step.mayRefuse.push('INVALID_OPTION');
  return step;
}

export function upsertRows(world, table) {
  const { dice } = world;
  const { state } = table;
  const rules = table.sink?.rules && dice.oneIn(2) ? table.sink.rules : anyUpsertRules(dice, table);
  const added = newColumns(world, table);
  const grown = withColumns(state, added);

  const tested = Object.keys(rules.within ?? {}).map((key) => (key === DAY.key ? 'at' : key));
  const needed = [...rules.key, ...tested, 'rev', 'seq'];
  const optional = writable(grown)
    .map(({ key }) => key)
    .filter((key) => !needed.includes(key));

  function anyChange() {
    const isEcho = state.rows.length > 0 && dice.oneIn(4);
    const row = isEcho ? whole(grown, dice.pick(state.rows)) : anyRow(dice, grown);
    if (rules.key.includes('shop')) row.shop ??= anyShop(dice);

    const { id, rev, shop, seq } = row;
    if (rules.hasDeletions && dice.oneIn(3))
      return { id, rev, seq, op: 'd', ...((rules.key.includes('shop') || dice.oneIn(4)) && { shop }) };
    if (dice.oneIn(3)) delete row[dice.pick(optional)];
    return row;
  }

  /** A row outside `within` fails the job. What follows from a stored row outside it is not promised. */
  function suitsWithin(row) {
    const stored = state.rows.filter((old) => rules.key.every((key) => old[key] === row[key]));
    return (
      stored.every((old) => matches(old, rules.within)) && (isWithin(row, rules.within) || dice.oneIn(30))
    );
  }

  function change(state, rows) {
    if (rules.missingRows)
      checkMayEmpty(
        rows,
        state.rows.filter((row) => matches(row, rules.within)),
      );
    const { counts, removed, added } = upsert(state, rows, rules);
    return { result: { ...counts, rows: rows.length }, usesKey: rows.length > 0, edit: { removed, added } };
  }

  const { key, latestBy, hasDeletions, within, ...others } = rules;
  const options = given({
    mode: 'upsert',
    key: namesOf(state, key),
    latestBy: latestBy && namesOf(state, state.latestBy),
    deleteWhen: hasDeletions && { op: 'd' },
    within: within && toWhere(state, within),
    ...others,
  });
  const changes = dice.some(rules.missingRows || within ? 9 : 5, anyChange).filter(suitsWithin);
  if (changes.length === 0) return undefined;

  // Under `missingRows` the source stands for a table, which has each key once.
  const rows = rules.missingRows ? [...new Map(changes.map((row) => [row.id, row])).values()] : changes;
  const features = ['upsert', ...featuresOf(within)];
  return writeStep(world, table, { rows, added, options, rules, features, change });
}

function anyUpsertRules(dice, { exists, state }) {
  const kind = dice.weighted({ ordered: 6, plain: 2, inserting: 1, whole: 1 });
  const hasShopInKey = dice.oneIn(5);
  return given({
    key: hasShopInKey ? ['shop', 'id'] : ['id'],
    latestBy: kind === 'ordered',
    // A first job of only deletions would leave the table with no columns.
    hasDeletions: exists && kind !== 'inserting' && !dice.oneIn(4),
    existingRows: kind === 'inserting' && 'skip',
    missingRows: kind === 'whole' && 'delete',
    missingColumns: dice.pick(['keep', 'keep', 'null', undefined]),
    within: dice.oneIn(4) && anyCondition(dice, state, ['id', 'shop', 'at', ...state.partitionBy]),
  });
}

/** A job that has written its rows, and is then given up. */
export function abandon({ dice }, table) {
  const { columns } = table.state;
  const rows = newRows(dice, table.state).map((row) => toRow(columns, row));
  const way = dice.pick(['writer', 'beginJob']);
  const options = { mode: 'append', maxRecordsPerFile: 1 };

  async function run() {
    const data = table.open();
    if (way === 'writer') {
      const writer = data.writer(options);
      await writer.write(rows);
      await writer.abort();
    } else {
      const ticket = await data.beginJob({ ...options, tasks: 1 });
      await data.writeTask(ticket, 0, rows);
      await data.abortJob(ticket);
    }
    return {};
  }
  const apply = () => ({ isErasable: false });
  return { call: ['abandon', way, rows], options, features: ['abandon'], run, apply };
}

/** The columns that a job with `mergeSchema` brings. */
function newColumns({ dice, stepNumber }, { state }) {
  const name = dice.pick(FREE_COLUMN.names);
  if (!dice.oneIn(3) || columnNamed(state, name)) return [];
  return [{ key: `${name}${stepNumber}`, name, type: 'long' }];
}

/** A stored row with each of its nulls spelled out. */
function whole(state, row) {
  return Object.fromEntries(writable(state).map(({ key }) => [key, valueIn(row, key)]));
}

function checkMayEmpty(rows, replaced, allowEmpty) {
  if (rows.length === 0 && replaced.length > 0 && !allowEmpty)
    throw new Refusal('UNSAFE_OVERWRITE', 'it has no rows, and would delete some');
}

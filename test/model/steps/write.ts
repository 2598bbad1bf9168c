// Writes in each mode, delivered in each way.
import { writeFileSync } from 'node:fs';
import { dataset } from '../../../src/index.ts';
import {
  addColumn,
  columnNamed,
  FREE_COLUMN,
  matches,
  nameOf,
  Refusal,
  setPartitions,
  toRow,
  toSchema,
  toWhere,
  valueIn,
  writable,
} from '../state.ts';
import { PARTITIONS, toPartitionBy } from '../table.ts';
import { upsert } from '../upsert.ts';
import { given, jobOptions, onceFor, replaceAll } from './job.ts';
import { anyCondition, anyRow, anyShop, newRows } from './rows.ts';

const STREAMS = ['even', 'odd'];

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

  // A plain folder would infer its types again.
  const layout = isRelaid && { partitionBy: toPartitionBy(state, partitionBy) };
  const datasetOptions = { ...table.options, schema: toSchema(writable(state)), ...layout };
  const options = given({ mode: 'overwrite', allowEmpty });
  const features = ['overwrite', ...(isRelaid ? ['new partitions'] : [])];
  return writeStep(world, table, { rows, options, datasetOptions, features, change });
}

export function replacePartitions(world, table) {
  const { dice } = world;
  const { partitionBy } = table.state;
  if (partitionBy.length === 0) return undefined;

  const condition = dice.oneIn(2) ? anyCondition(dice, partitionBy) : undefined;
  const added = newColumns(world, table);
  const rows = newRows(dice, withColumns(table.state, added)).filter((row) => matches(row, condition));
  const allowEmpty = rows.length === 0 && !dice.oneIn(3);

  function change(state, rows) {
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
  return writeStep(world, table, { rows, added, options, features: [what.mode ?? 'replaceWhere'], change });
}

export function upsertRows(world, table) {
  const { dice } = world;
  const { state } = table;
  const rules = table.sink?.rules && dice.oneIn(2) ? table.sink.rules : anyUpsertRules(dice, table);
  const added = newColumns(world, table);
  const grown = withColumns(state, added);

  const needed = [...rules.key, 'rev', 'seq'];
  const optional = writable(grown)
    .map(({ key }) => key)
    .filter((key) => !needed.includes(key));

  function anyChange() {
    const isEcho = state.rows.length > 0 && dice.oneIn(4);
    const row = isEcho ? whole(grown, dice.pick(state.rows)) : anyRow(dice, grown);
    if (rules.key.includes('shop')) row.shop = rules.within?.shop[0] ?? row.shop ?? anyShop(dice);

    const { id, rev, shop, seq } = row;
    if (rules.hasDeletions && dice.oneIn(3))
      return { id, rev, seq, op: 'd', ...(rules.key.includes('shop') && { shop }) };
    if (dice.oneIn(3)) delete row[dice.pick(optional)];
    return row;
  }

  function change(state, rows) {
    const { counts, removed, added } = upsert(state, rows, rules);
    return { result: { ...counts, rows: rows.length }, usesKey: rows.length > 0, edit: { removed, added } };
  }

  const { key, latestBy, hasDeletions, within, ...others } = rules;
  const options = given({
    mode: 'upsert',
    key: key.map((column) => nameOf(state, column)),
    latestBy: latestBy && nameOf(state, 'rev'),
    deleteWhen: hasDeletions && { op: 'd' },
    within: within && toWhere(state, within),
    ...others,
  });
  const changes = dice.some(rules.missingRows ? 9 : 5, anyChange);
  // Under `missingRows` the source stands for a table, which has each key once.
  const rows = rules.missingRows ? [...new Map(changes.map((row) => [row.id, row])).values()] : changes;
  return writeStep(world, table, { rows, added, options, rules, features: ['upsert'], change });
}

function anyUpsertRules(dice, { exists }) {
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
    within: hasShopInKey && dice.oneIn(2) && { shop: [anyShop(dice)] },
  });
}

/** Adds the options that suit any mode, and chooses how the rows get there. `change` is the model of the mode. */
function writeStep(world, table, { rows, added = [], options, datasetOptions, rules, features, change }) {
  const { dice } = world;
  const { columns } = withColumns(table.state, added);
  const suitsSink = rows.length > 0 && (options.mode === 'append' || options.missingColumns);
  const isStreamable = ['append', 'upsert'].includes(options.mode) && !options.missingRows;
  const way = dice.weighted({
    write: 6,
    writer: 1,
    sink: isStreamable && suitsSink ? 3 : 0,
    newFilesOnly: options.mode === 'append' && rows.length > 0 && added.length === 0 ? 2 : 0,
    beginJob: options.mode !== 'upsert' && options.mode !== 'ignore' && added.length === 0 ? 1 : 0,
  });
  const isOneCall = way === 'write' || way === 'writer';

  const hasOffsets = isStreamable && (isOneCall || way === 'sink') && dice.oneIn(3);
  const hasBadRow = isOneCall && rows.length > 0 && !hasOffsets && !options.missingRows && dice.oneIn(6);
  const landed = way === 'newFilesOnly' ? landedFile(world, table, rows) : undefined;
  const sent = hasOffsets ? withOffsets(dice, table.state, rows) : (landed?.rows ?? rows);

  const all = given({
    ...options,
    ...(way !== 'sink' && jobOptions(world, 'userMetadata', 'idempotencyKey', 'maxRecordsPerFile')),
    ...(isOneCall && jobOptions(world, 'dryRun')),
    mergeSchema: added.length > 0,
    newFilesOnly: way === 'newFilesOnly',
    offsets: hasOffsets && { stream: (row) => STREAMS[(row.id ?? row.key) % 2], of: (row) => row.seq },
    deadLetter: hasBadRow && { to: dataset(`${table.url}-rejects`), maxRows: 1 },
  });
  const source = sent.map((row) => toRow(columns, row));
  if (hasBadRow) source.push({ ...source[0], [nameOf(table.state, 'rev')]: 'bad' });

  function job(state) {
    if (landed && state.loadedFiles.includes(landed.path)) return { result: { rows: 0 } };
    if (landed) state.loadedFiles.push(landed.path);

    for (const column of added) addColumn(state, column);
    const fresh = hasOffsets ? withoutDuplicates(state, sent) : sent;
    const outcome = change(state, structuredClone(fresh));
    const counts = { duplicates: sent.length - fresh.length, rejected: hasBadRow ? 1 : 0 };
    return outcome.result.skipped ? outcome : { ...outcome, result: { ...outcome.result, ...counts } };
  }

  return {
    call: [way, source, all, datasetOptions ?? table.options],
    options: all,
    features: [...features, way],
    added,
    // A sink refuses an offset that it has already taken with another row.
    closesSink: hasOffsets && withoutDuplicates(structuredClone(table.state), sent).length < sent.length,
    run: () => WAYS[way](table.open(datasetOptions), source, all, { table, rules, landed }),
    apply: (state) => onceFor(all, state, () => job(state)),
  };
}

const WAYS = {
  write: (data, rows, options) => data.write(rows, options),

  async writer(data, rows, options) {
    const writer = data.writer(options);
    try {
      for (const row of rows) await writer.write(row);
      return await writer.commit();
    } finally {
      await writer.abort();
    }
  },

  /** A sink lasts for as long as the steps give it the same options, so other jobs come between its own. */
  async sink(data, rows, options, { table, rules }) {
    const settings = JSON.stringify([options, table.options]);
    if (table.sink?.settings !== settings || table.sink.stream.destroyed) {
      await table.closeSink();
      table.sink = { stream: data.sink(options), settings, rules };
    }

    const { stream } = table.sink;
    const committed = new Promise((resolve) => stream.once('commit', resolve));
    stream.write(rows);
    await stream.flush();
    return committed;
  },

  newFilesOnly(data, _rows, options, { landed }) {
    return data.write(dataset(landed.path, { schema: landed.schema }).read(), options);
  },

  async beginJob(data, rows, options) {
    const parts = [rows.slice(0, 1), rows.slice(1)];
    const ticket = await data.beginJob({ ...options, tasks: parts.length });
    const results = await Promise.all(parts.map((part, task) => data.writeTask(ticket, task, part)));
    return data.commitJob(ticket, results);
  },
};

/** A new file of these rows, or an earlier one if it has the table's present columns. */
function landedFile({ dice, stepNumber, folder }, { state, landed }, rows) {
  const columns = JSON.stringify(state.columns);
  const earlier = landed.findLast((file) => file.columns === columns);
  if (earlier && dice.oneIn(2)) return earlier;

  const path = `${folder}/landed-${stepNumber}.jsonl`;
  writeFileSync(path, rows.map((row) => `${JSON.stringify(toRow(state.columns, row))}\n`).join(''));
  landed.push({ path, rows, columns, schema: toSchema(writable(state)) });
  return landed.at(-1);
}

/** Each stream goes on from its offset, or delivers its last row or two again. */
function withOffsets(dice, { offsets }, rows) {
  const next = STREAMS.map((stream) => Math.max(0, (offsets[stream] ?? -1) + 1 - dice.below(3)));
  return rows.map((row) => ({ ...row, seq: String(next[row.id % 2]++) }));
}

function withoutDuplicates({ offsets }, rows) {
  return rows.filter(({ id, seq }) => {
    const stream = STREAMS[id % 2];
    if (Number(seq) <= offsets[stream]) return false;
    offsets[stream] = Number(seq);
    return true;
  });
}

/** The columns that a job with `mergeSchema` brings. */
function newColumns({ dice, stepNumber }, { state }) {
  const name = dice.pick(FREE_COLUMN.names);
  if (!dice.oneIn(3) || columnNamed(state, name)) return [];
  return [{ key: `${name}${stepNumber}`, name, type: 'long' }];
}

const withColumns = (state, added) => ({ ...state, columns: [...state.columns, ...added] });

/** A stored row with each of its nulls spelled out. */
function whole(state, row) {
  return Object.fromEntries(writable(state).map(({ key }) => [key, valueIn(row, key)]));
}

function checkMayEmpty(rows, replaced, allowEmpty) {
  if (rows.length === 0 && replaced.length > 0 && !allowEmpty)
    throw new Refusal('UNSAFE_OVERWRITE', 'it has no rows, and would delete some');
}

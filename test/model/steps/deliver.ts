// What writes in all modes share: their other options, and the ways in which rows get to a table.
import { inferable, setTypes } from '../infer.ts';
import { addColumn, DAY, nameOf, toRow, toSchema, withColumns, writable } from '../state.ts';
import { deadLetterFor, refusalOf, validate, validated } from './bad-rows.ts';
import { given, jobOptions, onceFor, versionSeen } from './job.ts';
import { land, landedFile, loads, refusalOfFile } from './landed.ts';

const STREAMS = ['even', 'odd'];

/** Adds the options that suit any mode, and chooses how the rows get there. `change` is the model of the mode. */
export function writeStep(world, table, { rows, added = [], options, layout, rules, features, change }) {
  const { dice } = world;
  const { columns } = withColumns(table.state, added);
  const mayRemoveRows = !['append', 'error', 'ignore'].includes(options.mode);
  const isStreamable = ['append', 'upsert'].includes(options.mode) && !options.missingRows;
  const suitsSink = rows.length > 0 && (options.mode === 'append' || options.missingColumns);
  const way = dice.weighted({
    write: 6,
    writer: 1,
    sink: isStreamable && suitsSink ? 3 : 0,
    newFilesOnly: isStreamable && rows.length > 0 && added.length === 0 ? 2 : 0,
    beginJob: options.mode !== 'upsert' && options.mode !== 'ignore' && added.length === 0 ? 1 : 0,
  });
  const isOneCall = way === 'write' || way === 'writer';

  const hasOffsets = isStreamable && (isOneCall || way === 'sink') && dice.oneIn(3);
  const hasBadRow = isOneCall && rows.length > 0 && !hasOffsets && !options.missingRows && dice.oneIn(6);
  const validates = dice.oneIn(5);
  const hasDeadLetter = hasBadRow || (validates && !options.missingRows && !dice.oneIn(4));
  const landed = way === 'newFilesOnly' ? landedFile(world, table, rows, options) : undefined;
  const sent = hasOffsets ? withOffsets(dice, table.state, rows) : (landed?.rows ?? rows);

  const all = {
    ...given({
      ...options,
      ...(way !== 'sink' && jobOptions(world, 'userMetadata', 'idempotencyKey', 'maxRecordsPerFile')),
      ...(isOneCall && jobOptions(world, 'dryRun')),
      mergeSchema: added.length > 0,
      newFilesOnly: way === 'newFilesOnly',
      changedFiles: landed && dice.pick([undefined, 'skip', options.mode === 'upsert' && 'reload']),
      offsets: hasOffsets && { stream: (row) => STREAMS[(row.id ?? row.key) % 2], of: (row) => row.seq },
      validate: validates && validate,
      // Each task of a job has a limit of its own.
      deadLetter: hasDeadLetter && deadLetterFor(table, way === 'beginJob' ? 9 : dice.pick([1, 9])),
    }),
    ...(mayRemoveRows && way !== 'sink' && versionSeen(world, table)),
  };
  const source = sent.map((row) => toRow(columns, row));
  if (hasBadRow) source.push({ ...source[0], [nameOf(table.state, 'rev')]: 'bad' });

  const offsets = { ...table.state.offsets };
  const fresh = hasOffsets ? withoutDuplicates(offsets, sent) : sent;
  const valid = validated(fresh, all);
  const counts = {
    duplicates: sent.length - fresh.length,
    rejected: fresh.length - valid.length + Number(hasBadRow),
  };
  const refusal = refusalOf(counts.rejected, all);
  // Whether a file of only bad rows is tried again depends on more than the model knows.
  if (landed && valid.length === 0) return undefined;
  // A first file is refused if it lacks a column that the table is partitioned by.
  const isInFile = (key) => valid.some((row) => (key === DAY.key ? 'at' : key) in row);
  if (landed && !table.exists && !table.state.partitionBy.every(isInFile)) return undefined;

  const setsSchema = !table.exists || options.mode === 'overwrite';
  const mayInfer = setsSchema && way !== 'beginJob' && !hasBadRow && added.length === 0;
  const undeclared = mayInfer && dice.oneIn(2) ? inferable(writable(table.state), valid) : [];
  const schema = schemaWithout(table.state, undeclared);
  const datasetOptions = setsSchema ? { ...table.options, ...layout, schema } : undefined;
  // A file brings its own types, and an overwrite of a Delta table keeps the table's.
  const inferred = landed || (table.exists && table.isDelta) ? [] : undeclared;

  function job(state) {
    if (landed && !loads(state, landed, all)) return { result: { rows: 0 } };
    for (const column of added) addColumn(state, column);
    setTypes(state, inferred);
    Object.assign(state.offsets, offsets);

    const outcome = change(state, structuredClone(valid));
    if (outcome.result.skipped) return outcome;
    if (refusal) throw refusal;
    return { ...outcome, result: { ...outcome.result, ...counts } };
  }

  return {
    call: [way, source, all, datasetOptions],
    options: all,
    features: [...features, way],
    infersTypes: inferred.length > 0,
    added,
    mayRemoveRows,
    // A job with two faults may report either, and a changed file may fail a job whose key has been used.
    mayRefuse: [refusal, landed && refusalOfFile(table.state, landed, all)].flatMap(
      (found) => found?.code ?? [],
    ),
    // A sink refuses an offset that it has already taken with another row.
    closesSink: counts.duplicates > 0,
    run: () => WAYS[way](table.open(datasetOptions), source, all, { table, rules, landed }),
    apply: (state) => onceFor(all, state, () => job(state)),
  };
}

function schemaWithout(state, columns) {
  return toSchema(writable(state).filter(({ key }) => !columns.some((column) => column.key === key)));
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

  newFilesOnly(data, _rows, options, { table, landed }) {
    return data.write(land(landed, table.state), options);
  },

  async beginJob(data, rows, { validate, deadLetter, ...options }) {
    const parts = [rows.slice(0, 1), rows.slice(1)];
    const ticket = await data.beginJob({ ...options, tasks: parts.length });
    const results = await Promise.all(
      parts.map((part, task) => data.writeTask(ticket, task, part, { validate, deadLetter })),
    );
    return data.commitJob(ticket, results);
  },
};

/** Each stream goes on from its offset, or delivers its last row or two again. */
function withOffsets(dice, { offsets }, rows) {
  const next = STREAMS.map((stream) => Math.max(0, (offsets[stream] ?? -1) + 1 - dice.below(3)));
  return rows.map((row) => ({ ...row, seq: String(next[row.id % 2]++) }));
}

/** Moves `offsets` past the rows that it gives. */
function withoutDuplicates(offsets, rows) {
  return rows.filter(({ id, seq }) => {
    const stream = STREAMS[id % 2];
    if (Number(seq) <= offsets[stream]) return false;
    offsets[stream] = Number(seq);
    return true;
  });
}

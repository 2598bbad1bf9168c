// One run of the incremental copy from the source to the target.
import { featuresOf, matches, toWhere } from '../conditions.ts';
import { changesOf, commitsAfter, isSteady, mayBeGone, storedAs } from '../history.ts';
import { setTypes } from '../infer.ts';
import {
  addColumn,
  columnNamed,
  columnOf,
  DAY,
  fromRow,
  isFree,
  isStruct,
  nameOf,
  namesOf,
  Refusal,
  toSchema,
  toValue,
  valueIn,
  writable,
} from '../state.ts';
import { groupBy, upsert } from '../upsert.ts';
import { deadLetterFor, refusalOf, validate, validated } from './bad-rows.ts';
import { given, jobOptions, replaceAll } from './job.ts';

const NAME = 'copy';

const KINDS = [
  { mode: 'append' },
  { mode: 'append', deletes: 'skip' },
  { mode: 'upsert' },
  { mode: 'upsert', deletes: 'skip' },
  { mode: 'upsert', deletes: 'skip', existingRows: 'skip' },
  { mode: 'upsert', deletes: 'skip', latestBy: true, deleteWhen: { seq: { lte: 1 } } },
  { mode: 'upsert', deletes: 'apply' },
  { mode: 'upsert', deletes: 'apply' },
  { mode: 'upsert', deletes: 'apply', deleteWhen: { seq: ['0'] } },
];

/** What stays the same in most runs of one seed's copy. */
export function newCopy(dice) {
  return {
    kind: dice.pick(KINDS),
    condition: dice.pick([undefined, { shop: ['a', 'b c'] }, { rev: { lt: 4 } }]),
    namesColumns: dice.oneIn(2),
    /** Whether its last run was refused. */
    isStuck: false,
    /** The calls on either table since its last run. */
    between: new Set(),
  };
}

export function copy(world) {
  const { dice, source, target, copy, stepNumber } = world;
  if (!source.isDelta || !source.exists) return undefined;

  const usual = dice.oneIn(6) ? dice.pick(KINDS) : copy.kind;
  const kind = dice.oneIn(copy.isStuck ? 1 : 12) && !dice.oneIn(4) ? { mode: 'overwrite' } : usual;
  const after = kind.mode === 'overwrite' ? undefined : target.state.offsets[NAME];
  const commits = after === undefined ? [] : commitsAfter(source, after);

  // A column that a restore took away is still read, as null.
  const held = source.versions[after]?.state.columns ?? [];
  const taken = held.filter(({ stored }) => !storedAs(source.state, stored));
  const isShared = (column) =>
    column.key !== DAY.key && (!isFree(column) || columnNamed(target.state, column.name));
  const namesColumns = copy.namesColumns || kind.mode === 'overwrite' || !target.exists;
  const read = namesColumns ? source.state.columns.filter(isShared) : [...source.state.columns, ...taken];

  const isReplaced = (old) =>
    taken.includes(old) && source.state.columns.some(({ key, name }) => key === old.key || name === old.name);
  const pairs = read
    .filter((column) => column.key !== DAY.key && !isReplaced(column))
    .map((from) => {
      const to = isFree(from) ? columnNamed(target.state, from.name) : columnOf(target.state, from.key);
      return { from, to: to ?? { key: `${from.name}${stepNumber}`, name: from.name, type: from.type } };
    });
  const added = pairs.map(({ to }) => to).filter(({ key }) => !columnOf(target.state, key));
  // If a restore has undone a rename, `mergeSchema` may add the later name too, as a column of nulls.
  const isUnnamed = (old) => !source.state.columns.some(({ name }) => name === old.name);
  if (added.length > 0 && read.some((column) => isReplaced(column) && isUnnamed(column))) return undefined;

  // With no schema, a job that sets the types takes the source's. An overwrite of a Delta table keeps its own.
  const setsSchema = !target.exists || kind.mode === 'overwrite';
  const isUndeclared = setsSchema && pairs.length === writable(target.state).length && dice.oneIn(2);
  const takesTypes = isUndeclared && !(target.exists && target.isDelta);
  if (takesTypes) for (const pair of pairs) pair.to = { ...pair.to, type: pair.from.type };
  const schema = isUndeclared ? {} : toSchema(writable(target.state));
  const datasetOptions = setsSchema ? { ...target.options, schema } : undefined;

  const validates = dice.oneIn(6);
  const hasFilter = dice.oneIn(2);
  const query = given({
    columns: namesColumns && read.map(({ name }) => name),
    where: !hasFilter && copy.condition && toWhere(source.state, copy.condition),
  });
  const rules = { ...kind, key: ['id'], missingColumns: dice.pick(['keep', 'keep', 'null']) };
  const options = given({
    mode: kind.mode,
    incremental: given({ name: NAME, deletes: kind.deletes }),
    ...(kind.mode === 'upsert' && {
      key: nameOf(target.state, 'id'),
      latestBy: kind.latestBy && namesOf(target.state, target.state.latestBy),
      existingRows: kind.existingRows,
      deleteWhen: kind.deleteWhen && toWhere(target.state, kind.deleteWhen),
      missingColumns: rules.missingColumns,
    }),
    allowEmpty: kind.mode === 'overwrite',
    validate: validates && validate,
    deadLetter: validates && kind.deletes !== 'apply' && deadLetterFor(target, 1000),
    mergeSchema: added.length > 0,
    ...jobOptions(world, 'userMetadata', 'dryRun'),
  });
  const hasMap = pairs.some(needsConversion) || dice.oneIn(3);

  function run() {
    let frame = source.open().read(query);
    if (hasFilter) frame = frame.filter((row) => matches(fromRow(source.state.columns, row), copy.condition));
    if (read.some(({ key }) => key === DAY.key)) frame = frame.drop(DAY.name);
    frame = frame.rename(Object.fromEntries(pairs.map(({ from, to }) => [from.name, to.name])));
    if (hasMap) frame = frame.map((row) => converted(row, pairs));
    return target.open(datasetOptions).write(frame, options);
  }

  /** The source's changes as rows of the target, in their order. */
  function entriesFor({ reversesSource, comparesAll }) {
    const all = commits.flatMap(({ before, state }) => [...before.columns, ...state.columns]);
    const compared = comparesAll ? all : [...read, ...all.filter((column) => isSteady(commits, column))];
    const whole = { before: { columns: [], rows: [] }, state: source.state, isFirstRun: true };

    return (after === undefined ? [whole] : commits).flatMap((commit) => {
      const { removed, added } = changesOf(commit, compared);
      const entries = (rows, isRemoval) =>
        (reversesSource ? rows.toReversed() : rows)
          .map((row) => Object.fromEntries(pairs.map(({ from, to }) => [to.key, row[from.stored] ?? null])))
          .filter((row) => matches(row, copy.condition))
          .map((row) => ({ row, isRemoval, commit, isBesideAddition: added.length > 0 }));
      return [...entries(removed, true), ...entries(added, false)];
    });
  }

  function apply(state, _traits, reading) {
    checkColumnsKept(commits, held, namesColumns ? read : held);
    for (const column of added) addColumn(state, column);
    if (takesTypes)
      setTypes(
        state,
        pairs.map(({ to }) => to),
      );

    const entries = entriesFor(reading);
    const valid = entries.flatMap((entry) =>
      validated([entry.row], options).map((row) => ({ ...entry, row })),
    );
    const refusal = refusalOf(entries.length - valid.length, options);
    if (refusal) throw refusal;

    const outcome = MODES[kind.mode](state, valid, rules);

    /** A run that finds no change may leave its position where it is. */
    function settle({ status }) {
      state.copiedUntil = source.version;
      if (status === 'committed') state.offsets[NAME] = source.version;
    }
    return { ...outcome, settle };
  }

  const unseen = commits.filter(({ version }) => version > target.state.copiedUntil);
  // After a clean-up, the log no longer shows which of the erased commits' columns came after the last run.
  const erased = commits.filter(({ version }) => version <= source.cleanedAt);
  const mayBeHeld = [...held, ...erased.flatMap(({ state }) => state.columns)];
  const everRead = [
    ...read,
    ...mayBeHeld.filter(({ name }) => !namesColumns || query.columns.includes(name)),
  ];
  const mode = `copy by ${kind.mode}${kind.deletes ? ` with ${kind.deletes}` : ''}`;
  return {
    call: ['copy', query, options, { hasFilter, hasMap, after }, datasetOptions],
    options,
    features: [mode, ...featuresOf(copy.condition)],
    infersTypes: takesTypes,
    mayRemoveRows: kind.mode !== 'append',
    isCopy: true,
    continues: after !== undefined,
    added,
    mayRefuse: [
      ...(mayBeGone(source, unseen) ? ['NOT_FOUND'] : []),
      ...(everRead.every((column) => isSteady(commits, column)) ? [] : ['SCHEMA_MISMATCH']),
    ],
    run,
    apply,
  };
}

/** A column of text takes no number, and a struct no field that it lacks. */
const needsConversion = ({ from, to }) => from.type !== to.type && (to.type === 'string' || isStruct(to));

function converted(row, pairs) {
  const columns = pairs.filter(needsConversion).map(({ to }) => to);
  const held = fromRow(columns, row);
  const values = columns.map((column) => [
    column.name,
    toValue(column, held[column.key]?.toString() ?? null),
  ]);
  return { ...row, ...Object.fromEntries(values) };
}

/** The target's rows would keep values that the source's have lost. A restore that takes a column replaces those rows. */
function checkColumnsKept(commits, held, read) {
  for (const { stored, name } of held) {
    const has = (state) => storedAs(state, stored)?.name === name;
    const isRead = read.some((column) => column.stored === stored || column.name === name);
    if (!isRead || has(commits.at(-1)?.state ?? { columns: held })) continue;

    if (!commits.findLast(({ before }) => has(before)).isRestore)
      throw new Refusal('SCHEMA_MISMATCH', `${name} was dropped or renamed`);
  }
}

const additionsIn = (entries) => entries.filter(({ isRemoval }) => !isRemoval);
const rowsIn = (entries) => entries.map(({ row }) => row);

const MODES = {
  overwrite(state, entries) {
    replaceAll(state, rowsIn(entries));
    return { result: { rows: entries.length } };
  },

  append(state, entries, { deletes }) {
    const additions = additionsIn(entries);
    const removals = entries.filter(({ isRemoval }) => isRemoval);
    if (!deletes && removals.length > 0) throw new Refusal('INVALID_DATA', 'the source removed rows');

    if (removals.some(({ isBesideAddition }) => isBesideAddition))
      throw new Refusal('INVALID_DATA', 'the source changed rows');
    if (deletes && additions.some(({ commit }) => commit.isRestore))
      throw new Refusal('INVALID_DATA', 'the source restored rows');

    state.rows.push(...rowsIn(additions));
    return { result: { rows: additions.length } };
  },

  upsert(state, entries, rules) {
    const ends = [];
    for (const [id, ofKey] of groupBy(entries, ({ row }) => row.id)) {
      const stored = state.rows.filter((row) => valueIn(row, 'id') === id);
      if (rules.deletes === 'apply') checkIsUnique(id, ofKey, stored.length);
      if (!ofKey.at(-1).isRemoval || rules.deletes === 'skip') continue;
      if (!rules.deletes) throw new Refusal('INVALID_DATA', `the source removed key ${id}`);
      ends.push({ id, op: 'd' });
    }

    const { counts, removed, added } = upsert(state, [...rowsIn(additionsIn(entries)), ...ends], rules);
    const { inserted, updated, deleted } = counts;
    return { result: { inserted, updated, deleted }, edit: { removed, added } };
  },
};

/** A first run replaces whatever rows the target has. After that, a key must lose its row before it gets another. */
function checkIsUnique(id, entries, storedRows) {
  const [first] = entries;
  const hasTwoInSource = entries.some(
    (entry, at) => at > 0 && !entry.isRemoval && !entries[at - 1].isRemoval,
  );
  const hasTwoInTarget = !first.commit.isFirstRun && storedRows > (first.isRemoval ? 1 : 0);
  if (hasTwoInSource || hasTwoInTarget) throw new Refusal('INVALID_DATA', `key ${id} has two rows`);
}

// An alter of one kind, or of several at once.
import {
  addColumn,
  columnNamed,
  DAY,
  FIXED_COLUMNS,
  FREE_COLUMN,
  isFree,
  isStruct,
  Refusal,
  writable,
} from '../state.ts';
import { PROPERTIES } from '../table.ts';
import { jobOptions } from './job.ts';

const choicesFor = ({ key }) => FIXED_COLUMNS[key] ?? FREE_COLUMN;

/** Each gives a part of the call's changes, or nothing if the table does not suit it. */
const KINDS = {
  add({ dice }, { state }) {
    const name = dice.pick(FREE_COLUMN.names);
    return !columnNamed(state, name) && { [name]: dice.pick(FREE_COLUMN.types) };
  },

  drop({ dice }, { state }) {
    const column = dice.pick(state.columns.filter(isFree));
    return column && [column.name];
  },

  /** If another column has the new name, the two swap. */
  rename({ dice }, { state }) {
    const column = dice.pick(writable(state));
    const name = dice.pick(choicesFor(column).names.filter((name) => name !== column.name));
    return name && { [column.name]: name, ...(columnNamed(state, name) && { [name]: column.name }) };
  },

  types({ dice }, { state }) {
    const column = dice.pick(writable(state).filter((column) => choicesFor(column).types.length > 1));
    const { types } = choicesFor(column);
    // A struct only gains its second field.
    return {
      [column.name]: isStruct(column) ? types[1] : dice.pick(types.filter((type) => type !== column.type)),
    };
  },

  sortBy({ dice }, { state }) {
    const column = dice.pick(
      writable(state).filter((column) => !isStruct(column) && !state.partitionBy.includes(column.key)),
    );
    return dice.oneIn(4) ? [] : [column.name];
  },

  properties({ dice }, { isDelta, traits }) {
    const trait = dice.pick(Object.keys(PROPERTIES));
    const [property, value] = PROPERTIES[trait];
    return isDelta && { [property]: traits[trait] ? 'false' : value };
  },

  comment: ({ stepNumber }, { isDelta }) => isDelta && `step ${stepNumber}`,
};

export function alter(world, table) {
  const { dice } = world;
  const weights = { add: 3, drop: 2, rename: 3, types: 3, sortBy: 1, properties: 3, comment: 1 };
  const kinds = dice.some(2, () => dice.weighted(weights));
  const parts = kinds.map((kind) => [kind, KINDS[kind](world, table)]).filter(([, part]) => part);
  if (parts.length === 0) return undefined;

  return alterStep(world, Object.fromEntries(parts));
}

/** An append-only table refuses most steps, so it does not stay one for long. */
export function endAppendOnly(world, { traits }) {
  const [property] = PROPERTIES.appendOnly;
  return traits.appendOnly ? alterStep(world, { properties: { [property]: 'false' } }) : undefined;
}

function alterStep(world, changes) {
  const { stepNumber } = world;
  const options = jobOptions(world, 'userMetadata', 'dryRun');
  return {
    call: ['alter', changes, options],
    options,
    features: Object.keys(changes).map((kind) => `alter ${kind}`),
    between: 'alter',
    closesSink: Boolean(changes.rename ?? changes.drop ?? changes.types),
    apply: (state, traits) => applyAlter(state, traits, changes, stepNumber),
  };
}

function applyAlter(state, traits, changes, stepNumber) {
  const { add = {}, drop = [], rename = {}, types = {}, sortBy, properties = {} } = changes;
  const had = { ...traits };
  const settingOf = (trait) => properties[PROPERTIES[trait][0]];

  for (const trait of ['vectors', 'feed', 'appendOnly'])
    if (settingOf(trait)) traits[trait] = settingOf(trait) === 'true';
  if (settingOf('mapping')) state.isMapped = true;
  if (sortBy) state.sortBy = sortBy.map((name) => columnNamed(state, name).key);
  checkColumns(state, changes);

  const changesNames = drop.length + Object.keys(rename).length > 0;
  const rewrites = converts(state, types) || (changesNames && !state.isMapped);
  if (had.appendOnly && (rewrites || drop.length > 0))
    throw new Refusal('INVALID_OPTION', 'the table is append-only');
  if (rewrites && had.feed) throw new Refusal('UNSUPPORTED', 'a change feed cannot show a rewrite');

  const begun = ['feed', 'appendOnly'].find((trait) => traits[trait] && !had[trait]);
  if (begun && (rewrites || changesNames))
    throw new Refusal('INVALID_OPTION', `${begun} cannot begin with a change of columns`);

  state.columns = state.columns.filter(({ name }) => !drop.includes(name));
  for (const column of state.columns) {
    column.type = types[column.name] ?? column.type;
    column.name = rename[column.name] ?? column.name;
    if (!state.isMapped) column.stored = column.name;
  }
  for (const [name, type] of Object.entries(add))
    addColumn(state, { key: `${name}${stepNumber}`, name, type });
  return { isErasable: rewrites || changesNames };
}

const converts = (state, types) => Object.keys(types).some((name) => !isStruct(columnNamed(state, name)));

function checkColumns(state, { add = {}, drop = [], rename = {}, types = {} }) {
  function refuseIf(isWrong, reason) {
    if (isWrong) throw new Refusal('INVALID_OPTION', reason);
  }

  for (const name of drop) {
    refuseIf(name in rename || name in types, `${name} is dropped and changed`);
    refuseIf(state.sortBy.includes(columnNamed(state, name).key), `${name} is in sortBy`);
  }
  for (const [name, to] of Object.entries(rename)) {
    const { key } = columnNamed(state, name);
    const needsNoFile = state.isMapped && !converts(state, types);
    refuseIf(to in add, `${to} would be there twice`);
    refuseIf(key !== DAY.key && state.partitionBy.includes(key) && !needsNoFile, `${name} names folders`);
  }
}

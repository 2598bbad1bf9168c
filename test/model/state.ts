// What the model knows of one version of a table. It is plain data, and a restore brings back all of it.
//
// A column has a `key` that never changes, and a `name` and a `type` that an alter may change. A row holds each value as
// text under its column's key, and lacks those that are null. All numbers are whole, so any of the types can hold them.

/** Every table has these, under one of these names. `seq` holds a stream's offsets, and a `box` holds its value in `n`. */
export const FIXED_COLUMNS = {
  id: { names: ['id', 'key'], types: ['long', 'int', 'string'] },
  rev: { names: ['rev', 'lsn'], types: ['long', 'int', 'double'] },
  shop: { names: ['shop', 'store'], types: ['string'] },
  at: { names: ['at', 'since'], types: ['timestamp'] },
  seq: { names: ['seq'], types: ['long'] },
  box: { names: ['box', 'crate'], types: ['struct<n:long>', 'struct<n:long,m:string>'] },
};

/** The other columns come and go. There are few names, so that one often gets the name that another had. */
export const FREE_COLUMN = { names: ['qty', 'note', 'size', 'tag'], types: ['long', 'int', 'string'] };

/** The column of the time rule `day(at)`. Its values are not held. */
export const DAY = { key: 'day', name: 'day', type: 'date', stored: 'day' };

export const isStruct = ({ key }) => key === 'box';
export const isFree = ({ key }) => !(key in FIXED_COLUMNS) && key !== DAY.key;
export const columnOf = (state, key) => state.columns.find((column) => column.key === key);
export const columnNamed = (state, name) => state.columns.find((column) => column.name === name);
export const nameOf = (state, key) => columnOf(state, key).name;
export const namesOf = (state, keys) => keys.map((key) => nameOf(state, key));
export const writable = (state) => state.columns.filter(({ key }) => key !== DAY.key);
export const withColumns = (state, added) => ({ ...state, columns: [...state.columns, ...added] });

/** The model's answer for a call that must fail. */
export class Refusal extends Error {
  constructor(code, reason) {
    super(reason);
    this.code = code;
  }
}

export function newState() {
  const fixed = Object.entries(FIXED_COLUMNS).map(([key, { types }]) => ({ key, name: key, type: types[0] }));
  const columns = [...fixed, { key: 'qty', name: 'qty', type: 'int' }];
  return {
    columns: columns.map((column) => ({ ...column, stored: column.name })),
    partitionBy: [],
    sortBy: [],
    /** What every upsert into the table gives as `latestBy`, if it gives any. */
    latestBy: ['rev'],
    isMapped: false,
    rows: [],
    /** The rank of each remembered delete, by the JSON of its key's columns and values. */
    deletes: {},
    idempotencyKeys: [],
    offsets: {},
    /** The time of each file that was loaded, by its path. */
    loadedFiles: {},
    /** The source's version at the last run of the copy into this table. */
    copiedUntil: -1,
  };
}

/** `stored` is what files know a column by: its name or, under column mapping, an id that no other column has had. */
export function addColumn(state, { key, name, type }) {
  state.columns.push({ key, name, type, stored: state.isMapped ? key : name });
}

export function setPartitions(state, keys) {
  const day = columnOf(state, DAY.key);
  state.partitionBy = keys;
  state.columns = writable(state);
  if (keys.includes(DAY.key)) state.columns.push(day ?? { ...DAY });
}

export const valueIn = (row, key) => (key === DAY.key ? row.at?.slice(0, 10) : row[key]) ?? null;

export function toValue({ key, type }, text) {
  if (text === null || type === 'string' || type === 'date') return text;
  if (isStruct({ key })) return { n: Number(text) };
  return type === 'timestamp' ? new Date(text) : Number(text);
}

/** A row as a user writes it. It has only the columns that the model's row has, with null or a value. */
export function toRow(columns, row) {
  const present = columns.filter(({ key }) => row[key] !== undefined);
  const values = present.map((column) => [column.name, toValue(column, row[column.key])]);
  return { ...Object.fromEntries(values), ...(row.op && { op: row.op }) };
}

export const toSchema = (columns) => Object.fromEntries(columns.map(({ name, type }) => [name, type]));

/** A row of the model as one line, for comparing. */
export function lineOf(columns, row) {
  return columns.map(({ key, name }) => `${name}=${valueIn(row, key)}`).join(' ');
}

/** A row that lakesink or DuckDB has read, as the model holds it. */
export function fromRow(columns, row) {
  function textOf({ key, name, type }) {
    const value = row[name] ?? null;
    if (value === null || type === 'string') return value;
    if (isStruct({ key })) return String((typeof value === 'string' ? JSON.parse(value) : value).n);
    if (type === 'timestamp') return new Date(value).toISOString();
    return type === 'date' ? new Date(value).toISOString().slice(0, 10) : String(Number(value));
  }
  return Object.fromEntries(columns.map((column) => [column.key, textOf(column)]));
}

/** The same line as `lineOf`, for a row that was read. */
export function lineOfRead(columns, row) {
  const held = fromRow(columns, row);
  return columns.map(({ key, name }) => `${name}=${held[key]}`).join(' ');
}

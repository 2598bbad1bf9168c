// Changes the rows of any table in each way, beside a plain model of what it and its change feed must then hold.
import { locate } from '../../../src/locate/locate.ts';
import { DeltaLog } from '../../../src/table/delta/log/log.ts';
import { sharedTables, spelt } from './reading-support.ts';

export const REFUSED_TABLES = {
  'dbr-v2-checkpoint-identity': 'identityColumns',
  'dbr-liquid-row-tracking': 'liquid',
  'spark-void-column': 'void',
};

export const writableTables = sharedTables.filter(
  ({ name, rowsFile }) => rowsFile && !(name in REFUSED_TABLES),
);

export async function schemaOf(folder) {
  const { metaData } = await new DeltaLog(await locate(folder, {})).latest();
  return JSON.parse(metaData.schemaString);
}

/** Rows as sorted lines, which are equal whoever read them. */
export const linesOf = (rows, schema) =>
  rows.map((row) => `${row._change_type ?? ''} ${JSON.stringify(spelt(row, schema))}`).sort();

const as = (_change_type, rows) => rows.map((row) => ({ ...row, _change_type }));

/**
 * Runs an upsert, an update, a delete and a compaction, twice, so that the second round meets files of many rows.
 * Gives the `rows` that must be left, the `feed` of changes by version, and the column that served as the `key`.
 */
export async function changeEveryWay(table) {
  let rows = await table.read().collect();
  const valuesOf = (name) => [...new Set(rows.map((row) => row[name]))].filter((value) => value !== null);
  const [{ name: key, type }] = (await schemaOf(table.url)).fields
    .filter(({ type }) => ['integer', 'long', 'string'].includes(type))
    .sort((a, b) => valuesOf(b.name).length - valuesOf(a.name).length);

  // New values differ from those of an earlier call on the table.
  let count = 10 * (await table.version());
  const newValue = () => (type === 'string' ? `new ${count++}` : 30_000 + count++);
  const feed = new Map();

  /** Takes the rows that have the oldest value of the key out of the model. */
  function takeRows() {
    const [value] = valuesOf(key);
    const taken = rows.filter((row) => row[key] === value);
    rows = rows.filter((row) => row[key] !== value);
    return [value, taken];
  }

  for (let round = 0; round < 2; round++) {
    const other = rows.at(-1);
    const [upserted, [replaced, ...doubles]] = takeRows();
    const source = [upserted, newValue(), newValue()].map((value) => ({ ...other, [key]: value }));
    rows.push(...source);
    feed.set((await table.write(source, { mode: 'upsert', key })).version, [
      ...as('update_preimage', [replaced]),
      ...as('delete', doubles),
      ...as('update_postimage', source.slice(0, 1)),
      ...as('insert', source.slice(1)),
    ]);

    const [updated, before] = takeRows();
    const set = { [key]: newValue() };
    const after = before.map((row) => ({ ...row, ...set }));
    rows.push(...after);
    feed.set((await table.update({ [key]: updated }, set)).version, [
      ...as('update_preimage', before),
      ...as('update_postimage', after),
    ]);

    const [deleted, gone] = takeRows();
    feed.set((await table.delete({ [key]: deleted })).version, as('delete', gone));
    if (round === 0) await table.compact();
  }
  return { rows, feed, key };
}

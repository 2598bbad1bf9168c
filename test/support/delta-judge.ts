// A reader of Delta tables on local disk that shares no code with ours. It needs every commit from version 0.
import { readdirSync, readFileSync } from 'node:fs';
import { duckdb } from './duckdb.ts';

/** The actions of each commit that the log still holds, oldest first. */
export function commitsOf(folder) {
  return readdirSync(`${folder}/_delta_log`)
    .filter((name) => /^\d{20}\.json$/.test(name))
    .sort()
    .map((name) =>
      readFileSync(`${folder}/_delta_log/${name}`, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    );
}

/** The actions of one kind in a commit. */
export const actionsOf = (commit, kind) => commit.flatMap((action) => action[kind] ?? []);

const text = (value) => (value === null ? 'NULL' : `'${value.replaceAll("'", "''")}'`);
const identifier = (name) => `"${name.replaceAll('"', '""')}"`;

/** The rows of the newest version. A column that no file has yet is left out. */
export async function judgeDelta(folder) {
  const actions = commitsOf(folder).flat();
  const live = new Map();
  for (const { add, remove } of actions) {
    if (remove) live.delete(remove.path);
    if (add) live.set(add.path, add);
  }
  if (live.size === 0) return [];

  const { fields } = JSON.parse(actionsOf(actions, 'metaData').at(-1).schemaString);
  const physical = ({ name, metadata }) => metadata['delta.columnMapping.physicalName'] ?? name;
  const selects = [...live.values()].map(({ path, partitionValues }) => {
    const values = Object.entries(partitionValues).map(([name, value]) => {
      const { type } = fields.find((field) => physical(field) === name);
      return `CAST(${text(value)} AS ${type.replace('byte', 'tinyint').replace('_ntz', '')}) AS ${identifier(name)}`;
    });
    const file = text(`${folder}/${decodeURIComponent(path)}`);
    return `SELECT ${['*', ...values]} FROM read_parquet(${file}, hive_partitioning = false)`;
  });

  const rows = await duckdb(selects.join(' UNION ALL BY NAME '));
  const present = fields.filter((field) => physical(field) in rows[0]);
  return rows.map((row) => Object.fromEntries(present.map((field) => [field.name, row[physical(field)]])));
}

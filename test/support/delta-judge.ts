// A reader of Delta tables on local disk that shares no code with ours.
import { readdirSync, readFileSync } from 'node:fs';
import { deletedIndexes, vectorFileOf } from './deletion-vectors.ts';
import { duckdb } from './duckdb.ts';

const COMMIT = /^\d{20}\.json$/;
const CHECKPOINT = /^\d{20}\.checkpoint\.parquet$/;

const logFiles = (folder, pattern) =>
  readdirSync(`${folder}/_delta_log`)
    .filter((name) => pattern.test(name))
    .sort();

const versionOf = (name) => Number.parseInt(name, 10);

function readCommit(folder, name) {
  const lines = readFileSync(`${folder}/_delta_log/${name}`, 'utf8').trim().split('\n');
  return lines.map((line) => JSON.parse(line));
}

/** The actions of each commit that the log still holds, oldest first. */
export function commitsOf(folder) {
  return logFiles(folder, COMMIT).map((name) => readCommit(folder, name));
}

/** The actions up to a version, by commit. If version 0 has left the log, the oldest checkpoint stands for the first ones. */
async function logUpTo(folder, version = Number.POSITIVE_INFINITY) {
  const commits = logFiles(folder, COMMIT).filter((name) => versionOf(name) <= version);
  if (versionOf(commits[0]) === 0) return commits.map((name) => readCommit(folder, name));

  const [checkpoint] = logFiles(folder, CHECKPOINT);
  const rows = await duckdb(
    `SELECT to_json({ add: add, metaData: metaData }) AS action FROM ${text(`${folder}/_delta_log/${checkpoint}`)}`,
  );
  const later = commits.filter((name) => versionOf(name) > versionOf(checkpoint));
  return [rows.map(({ action }) => JSON.parse(action)), ...later.map((name) => readCommit(folder, name))];
}

/** The actions of one kind in a commit. */
export const actionsOf = (commit, kind) => commit.flatMap((action) => action[kind] ?? []);

const keyOf = ({ path, deletionVector: vector }) => `${path} ${vector?.pathOrInlineDv} ${vector?.offset}`;
const text = (value) => (value === null ? 'NULL' : `'${value.replaceAll("'", "''")}'`);
const identifier = (name) => `"${name.replaceAll('"', '""')}"`;

/** The rows of the newest version. A column that no file has yet is left out. */
export async function judgeDelta(folder) {
  const actions = (await logUpTo(folder)).flat();
  const live = new Map();
  for (const { add, remove } of actions) {
    if (remove) live.delete(keyOf(remove));
    if (add) live.set(keyOf(add), add);
  }
  return rowsOf(folder, actionsOf(actions, 'metaData').at(-1), [...live.values()]);
}

/** What the change feed holds for one version, by the protocol's rule, with `_change_type` in each row. */
export async function judgeFeed(folder, version) {
  const commits = await logUpTo(folder, version);
  const metaData = actionsOf(commits.flat(), 'metaData').at(-1);
  const changeFiles = actionsOf(commits.at(-1), 'cdc');
  if (changeFiles.length > 0) return rowsOf(folder, metaData, changeFiles, ['_change_type']);

  async function wholeFiles(kind, _change_type) {
    const files = actionsOf(commits.at(-1), kind).filter(({ dataChange }) => dataChange);
    return (await rowsOf(folder, metaData, files)).map((row) => ({ ...row, _change_type }));
  }
  return [...(await wholeFiles('remove', 'delete')), ...(await wholeFiles('add', 'insert'))];
}

async function rowsOf(folder, { schemaString }, files, more = []) {
  if (files.length === 0) return [];

  const fields = [...JSON.parse(schemaString).fields, ...more.map((name) => ({ name, metadata: {} }))];
  const physical = ({ name, metadata }) => metadata['delta.columnMapping.physicalName'] ?? name;
  const selects = files.map(({ path, partitionValues, deletionVector: vector }) => {
    const values = Object.entries(partitionValues).map(([name, value]) => {
      const { type } = fields.find((field) => physical(field) === name);
      return `CAST(${text(value)} AS ${type.replace('byte', 'tinyint').replace('_ntz', '')}) AS ${identifier(name)}`;
    });
    const file = text(`${folder}/${decodeURIComponent(path)}`);
    const select = `SELECT ${['*', ...values]} FROM read_parquet(${file}, hive_partitioning = false)`;
    if (!vector) return select;

    const deleted = deletedIndexes(vector, readFileSync(`${folder}/${vectorFileOf(vector)}`));
    return `${select} WHERE file_row_number NOT IN (SELECT unnest(string_split('${deleted}', ','))::BIGINT)`;
  });

  const rows = await duckdb(selects.join(' UNION ALL BY NAME '));
  const present = fields.filter((field) => physical(field) in rows[0]);
  return rows.map((row) => Object.fromEntries(present.map((field) => [field.name, row[physical(field)]])));
}

// Compares a table with its model, through lakesink and through DuckDB.
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import { judgeDelta, judgeFeed } from '../support/delta-judge.ts';
import { duckdb } from '../support/duckdb.ts';
import { columnOf, fromRow, lineOf, lineOfRead, namesOf, toRow, toSchema } from './state.ts';
import { groupBy, upsert } from './upsert.ts';

const linesOf = (columns, rows) => rows.map((row) => lineOf(columns, row)).sort();
const linesOfRead = (columns, rows) => rows.map((row) => lineOfRead(columns, row)).sort();

/** `written` are the files of the last job. */
export async function compareTable(table, data, schema, written) {
  const { columns, rows, offsets } = table.state;
  const read = await data.read({ fileColumn: 'file' }).collect();

  expect(toSchema(schema), 'the columns').toEqual(toSchema(columns));
  expect(linesOfRead(columns, read), 'the rows').toEqual(linesOf(columns, rows));
  expect(await data.read().count(), 'the count').toBe(rows.length);
  expect(await data.offsets(), 'the offsets').toEqual(offsets);

  for (const [file, ofFile] of groupBy(read, (row) => row.file)) {
    if (written.some(({ path }) => file.endsWith(path))) checkSorted(table.state, ofFile, file);
  }
}

/** Text is padded so that it sorts as its column's type does, after null. */
function checkSorted(state, rows, file) {
  const columns = state.sortBy.map((key) => columnOf(state, key));
  const sortable = ({ type }, text) =>
    type === 'string' ? (text ?? '').padEnd(9) : (text ?? '').padStart(24);
  const order = rows
    .map((row) => fromRow(columns, row))
    .map((row) => columns.map((column) => sortable(column, row[column.key])).join());
  expect(order, `the order of ${file}`).toEqual(order.toSorted());
}

/** Remembered deletes show only when an older row comes, so a dry run sends one for every key that `states` remember. */
export async function probeDeletes({ state }, data, states) {
  const remembered = states.flatMap(({ deletes }) => Object.keys(deletes));
  const keys = [...new Set(remembered)].map((identity) => JSON.parse(identity));

  for (const ofKind of groupBy(keys, (values) => Object.keys(values).join()).values()) {
    const rules = { key: Object.keys(ofKind[0]), latestBy: true, missingColumns: 'null' };
    const late = ofKind.map((values) => ({ ...values, rev: '1', seq: '0', at: '2024-03-01T00:00:00.000Z' }));
    const { inserted } = await data.write(
      late.map((row) => toRow(state.columns, { shop: null, ...row })),
      {
        ...rules,
        mode: 'upsert',
        key: namesOf(state, rules.key),
        latestBy: namesOf(state, state.latestBy),
        dryRun: true,
      },
    );
    expect(inserted, 'the late rows that no remembered delete stops').toBe(
      upsert(structuredClone(state), late, rules).counts.inserted,
    );
  }
}

const HIVE = 'hive_partitioning = true, hive_types_autocast = false, union_by_name = true';

const JUDGES = {
  delta: judgeDelta,
  parquet: (url) => duckdb(`FROM read_parquet('${url}/**/part-*.parquet', ${HIVE})`),
  csv: (url) => duckdb(`FROM read_csv('${url}/**/part-*.csv', header = true, all_varchar = true, ${HIVE})`),
  json: (url) => duckdb(`FROM read_json('${url}/**/part-*.json', ${HIVE})`),
};

export async function judgeTable({ url, traits, state: { columns, rows } }) {
  // DuckDB refuses a pattern that matches no file.
  if (rows.length === 0 && traits.format !== 'delta') return;
  const judged = await JUDGES[traits.format](url);
  expect(linesOfRead(columns, judged), "DuckDB's rows").toEqual(linesOf(columns, rows));
}

/** The newest commit's change feed, as another engine reads it, must lead from the state `before` to the present one. */
export async function judgeNewestFeed({ url, versions, state: { columns, rows } }, before) {
  // Other engines read no feed across a change of columns.
  if (!isDeepStrictEqual(before.columns, columns)) return;
  const feed = await judgeFeed(url, versions.length - 1);
  const ofTypes = (...types) => feed.filter((row) => types.includes(row._change_type));
  const [left, came] = [ofTypes('delete', 'update_preimage'), ofTypes('insert', 'update_postimage')];

  expect([...linesOf(columns, before.rows), ...linesOfRead(columns, came)].sort(), "DuckDB's feed").toEqual(
    [...linesOf(columns, rows), ...linesOfRead(columns, left)].sort(),
  );
}

// The same cases on DuckDB, with its default settings. Usage: node duckdb.mjs '<case as JSON>'
import { DuckDBInstance, DuckDBTimestampValue } from '@duckdb/node-api';
import { events } from '../events.mjs';

const { action, url, input, from, format, rows, days } = JSON.parse(process.argv[2]);
const connection = await (await DuckDBInstance.create(':memory:')).connect();
const copy = (source) =>
  connection.run(`COPY ${source} TO '${url}' (FORMAT ${format}, PARTITION_BY (day, country))`);

async function appendEvents() {
  await connection.run(`CREATE TABLE events (id BIGINT, ts TIMESTAMP, day VARCHAR, country VARCHAR, "user" VARCHAR,
    kind VARCHAR, amount DOUBLE, mobile BOOLEAN, url VARCHAR, note VARCHAR)`);
  const appender = await connection.createAppender('events');
  for (const event of events(rows, { days })) {
    appender.appendBigInt(BigInt(event.id));
    appender.appendTimestamp(new DuckDBTimestampValue(BigInt(event.ts.getTime() * 1000)));
    appender.appendVarchar(event.day);
    appender.appendVarchar(event.country);
    appender.appendVarchar(event.user);
    appender.appendVarchar(event.kind);
    appender.appendDouble(event.amount);
    appender.appendBoolean(event.mobile);
    appender.appendVarchar(event.url);
    if (event.note === null) appender.appendNull();
    else appender.appendVarchar(event.note);
    appender.endRow();
  }
  appender.closeSync();
}

if (action === 'write') {
  await appendEvents();
  await copy('events');
} else if (action === 'convert') {
  const readers = {
    csv: `read_csv('${input}')`,
    jsonl: `read_json('${input}')`,
    parquet: `read_parquet('${input}/**/*.parquet', hive_partitioning = true)`,
  };
  await copy(`(FROM ${readers[from]})`);
} else if (action === 'copy') {
  await connection.run(`COPY (FROM '${input}/*.parquet') TO '${url}' (FORMAT parquet, PER_THREAD_OUTPUT)`);
} else {
  const result = await connection.stream(
    `FROM read_parquet('${url}/**/*.parquet', hive_partitioning = true)`,
  );
  let sum = 0;
  for await (const page of result.yieldRowObjectJs()) for (const row of page) sum += Number(row.id);
  console.log(sum);
}

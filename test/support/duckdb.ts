import { DuckDBInstance } from '@duckdb/node-api';

/** Runs SQL in a fresh DuckDB, the tests' independent reader. Rows come as JSON values, so a BIGINT is text. */
export async function duckdb(sql) {
  const instance = await DuckDBInstance.create(':memory:', {
    autoinstall_known_extensions: 'false',
    threads: '1',
  });
  const connection = await instance.connect();
  try {
    await connection.run("SET TimeZone = 'UTC'");
    return (await connection.runAndReadAll(sql)).getRowObjectsJson();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

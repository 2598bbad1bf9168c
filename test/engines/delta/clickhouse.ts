import { execFileSync } from 'node:child_process';
import { dirname, resolve } from 'node:path';
import { afterAll } from 'vitest';
import { tempFolder } from '../../support/temp.ts';
import { startServer } from '../python.ts';

const HOME = resolve('.cache/clickhouse');

/** ClickHouse, which reads through delta-kernel-rs, in one process for the test file that calls this. */
export function useClickHouse() {
  let python: ReturnType<typeof startServer>;
  afterAll(() => python?.stop());

  return {
    name: 'ClickHouse',
    /** The table is `t` in the SQL, and lies in a `tempFolder`. Decimals have all their digits, and longs are text. */
    query(folder, sql = 'SELECT * FROM t') {
      python ??= start();
      return python.ask(`WITH t AS (SELECT * FROM deltaLakeLocal('${folder}')) ${sql} SETTINGS
        output_format_json_quote_64bit_integers = 1, output_format_json_quote_decimals = 1,
        output_format_decimal_trailing_zeros = 1`);
    },
  };
}

function start() {
  execFileSync('bash', [resolve('test/engines/delta/setup-clickhouse.sh'), HOME]);
  const env = { LIBCHDB: `${HOME}/libchdb.so`, TABLES: dirname(tempFolder()) };
  return startServer(`${HOME}/python`, new URL('clickhouse.py', import.meta.url), { env });
}

import { execFileSync } from 'node:child_process';
import { dirname, resolve } from 'node:path';

const HOME = resolve('.cache/clickhouse');

/** ClickHouse, which reads through delta-kernel-rs. It is installed on first use, and each call takes seconds to start. */
export function useClickHouse() {
  let isInstalled = false;

  return {
    name: 'ClickHouse',
    /** The table is `t` in the SQL. Decimals have all their digits, and longs are text. */
    async query(folder, sql = 'SELECT * FROM t') {
      if (!isInstalled) execFileSync('bash', [resolve('test/engines/delta/setup-clickhouse.sh'), HOME]);
      isInstalled = true;

      const statement = `WITH t AS (SELECT * FROM deltaLakeLocal('${folder}')) ${sql} SETTINGS
        output_format_json_quote_64bit_integers = 1, output_format_json_quote_decimals = 1,
        output_format_decimal_trailing_zeros = 1`;
      // It reads only below its working folder.
      const lines = execFileSync(`${HOME}/chdb`, [statement], { cwd: dirname(folder), encoding: 'utf8' });
      return lines.split('\n').flatMap((line) => (line ? JSON.parse(line) : []));
    },
  };
}

import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { printableStatement } from '../../src/cli/printable-statement.ts';
import { dataset } from '../../src/index.ts';
import { tempFolder } from '../support/temp.ts';
import { useEngines } from './engines.ts';

const engines = useEngines();

test.each(['parquet', 'csv'])(
  'Spark runs the printed statement for %s with escape codes in a name',
  async (format) => {
    const rows = [{ id: 1, "a\x1b[2J'\\\u009b": 'v' }];
    const data = dataset(`${tempFolder()}/codes`, { format });
    await data.write(rows);

    const statement = printableStatement('spark', await data.sql('spark'));
    expect(statement).not.toContain('\x1b');
    expect(await engines.spark(statement, `SELECT * FROM ${basename(data.url)}`)).toEqual(rows);
  },
);

import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/temp.ts';
import { useEngines } from './engines.ts';

const engines = useEngines();

test.each([false, true])(
  "an append to Spark's folder reads as its own rows do (legacy: %s)",
  async (legacy) => {
    const url = tempFolder();
    const time = "TIMESTAMP '1969-12-31 23:59:59.123456'";
    await engines.spark(
      `SET spark.sql.parquet.writeLegacyFormat = ${legacy}`,
      `INSERT OVERWRITE DIRECTORY '${url}' USING parquet SELECT ${time} AS t, map('k', array(${time})) AS deep,
       CAST(-1.5 AS DECIMAL(4,1)) AS small, CAST(-1.5 AS DECIMAL(12,2)) AS middle, CAST(-1.5 AS DECIMAL(25,3)) AS large`,
    );
    const inSpark = () => engines.spark(`SELECT * FROM parquet.\`${url}\``);
    const inDuckdb = () => duckdb(`SET TimeZone = 'America/New_York'; FROM '${url}/*.parquet'`);
    const [[spark], [duck]] = [await inSpark(), await inDuckdb()];

    await dataset(url).write(await dataset(url).read().collect(), { mode: 'append' });
    expect(await inSpark()).toEqual([spark, spark]);
    expect(await inDuckdb()).toEqual([duck, duck]);
  },
);

// Under `maxRecordsPerFile`, a file is full by its rows. Its size says little, since rows differ in width.

import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { tempFolder } from '../support/temp.ts';

test.each(['parquet', 'delta'])(
  'in %s, a sink merges files of few rows that outweigh a full one',
  async (format) => {
    const table = dataset(join(tempFolder(), 'notes'), {
      format,
      compression: 'none',
      schema: { id: 'long', k: 'int', text: 'string' },
      partitionBy: 'k',
    });
    const sink = table.sink({ mode: 'upsert', key: 'id', missingColumns: 'null', maxRecordsPerFile: 100 });
    const rows = (count, first, rest) =>
      Array.from({ length: count }, (_, at) => ({ id: first + at, ...rest }));
    async function commit(chunk) {
      sink.write(chunk);
      await sink.flush();
    }

    await table.write(rows(48, 0, { k: 1 }), { maxRecordsPerFile: 1 });
    await commit(rows(100, 100, { k: 0 }));
    for (const id of [200, 201]) await commit(rows(1, id, { k: 1, text: 'wide '.repeat(2000) }));
    await finished(sink.end());

    expect((await table.partitions()).map(({ files }) => files)).toEqual([1, 1]);
    expect(await table.read().count()).toBe(150);
  },
);

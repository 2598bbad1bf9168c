// The tables of other engines in ../shared take every kind of job. test/engines has other engines read the results.
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../../src/index.ts';
import { isFullRun } from '../../../support/full-run.ts';
import { expectFailure } from '../../../support/rows.ts';
import { sharedIsMissing } from '../../../support/shared.ts';
import { changeEveryWay, linesOf, REFUSED_TABLES, schemaOf, writableTables } from '../changing-model.ts';
import { copyOf, expectedRows } from '../reading-support.ts';
import { APPEND, FEED, last, VECTORS } from '../writing-support.ts';

const WAYS = [
  ['as it is', undefined],
  ...(isFullRun ? [['with vectors and a feed', { ...VECTORS, ...FEED }]] : []),
];

describe.skipIf(sharedIsMissing)("a copy of another engine's table", () => {
  test.each(Object.entries(REFUSED_TABLES))('%s is refused for %s', async (name, feature) => {
    const data = dataset(copyOf(name));
    await expectFailure(data.write([], APPEND), 'UNSUPPORTED', `'${feature}'`);
    await expectFailure(data.compact(), 'UNSUPPORTED', `'${feature}'`);
  });

  test.each(writableTables)(
    '$name takes its own rows again, and a compaction',
    async ({ name, rowsFile }) => {
      const data = dataset(copyOf(name));
      await data.write(data.read(), APPEND);
      expect([...last(data, 'metaData'), ...last(data, 'protocol')]).toEqual([]);
      expect(await data.compact()).toMatchObject({ status: 'committed' });

      const [rows, schema] = [expectedRows(rowsFile), await schemaOf(data.url)];
      expect(linesOf(await dataset(data.url).read().collect(), schema)).toEqual(
        linesOf([...rows, ...rows], schema),
      );
    },
  );

  describe.each(WAYS)('%s', (_way, properties) => {
    test.each(writableTables)(
      '$name takes an upsert, an update, a delete and a compaction',
      async ({ name }) => {
        const data = dataset(copyOf(name));
        if (properties) await data.alter({ properties });
        const { rows } = await changeEveryWay(data);

        const schema = await schemaOf(data.url);
        expect(linesOf(await dataset(data.url).read().collect(), schema)).toEqual(linesOf(rows, schema));
      },
    );
  });
});

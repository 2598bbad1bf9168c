import { checkRows, type Rows } from '../../batch/row-cursor.ts';
import { rowSource } from '../../batch/row-source.ts';
import type { BatchSource } from '../../batch/source.ts';
import { invalidOption } from '../../core/options.ts';
import { sizeOfValue } from '../../schema/values.ts';
import { type Plan, rescanned } from './plan.ts';
import { placeByIndex } from './repartition.ts';
import { checkNames, inOrder, nameValues } from './tuples.ts';

/** Objects, or with `names` tuples. */
export function rowsPlan(rows: unknown, names: readonly string[] | undefined, slices = 1): Plan {
  checkRows(rows);
  if (names) checkNames(names);
  const array = Array.isArray(rows) ? rows : undefined;
  if (slices > 1 && !array) {
    throw invalidOption(
      `parallelism slices an array, whose length is known. For other rows, use repartition(${slices}).`,
    );
  }

  function open(): BatchSource {
    const source = rowSource(rows as Rows, { toRow: names && ((item) => nameValues(names, item)) });
    return rescanned(source, async (request) => {
      const unordered = await source.scan(request);
      const scan = names ? inOrder(names, unordered) : unordered;
      if (!array || slices === 1) return scan;

      // Spark gives slice i the rows from i * length / slices up to the next slice's, rounded down.
      const { length } = names ? array : array.flat();
      return placeByIndex(scan, (index) => Math.floor(((index + 1) * slices - 1) / length));
    });
  }

  return {
    open,
    partitionCount: async () => slices,
    size: async () => array?.reduce((bytes, row) => bytes + sizeOfValue(row), 0) ?? 0,
  };
}

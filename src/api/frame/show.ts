import { checkOptions, type Rules, wholeNumber } from '../../core/options.ts';
import { type Plan, withScan } from './plan.ts';
import { cellsOf, formatTable } from './table.ts';

/** How much of a frame to print. */
export interface ShowOptions {
  /** How many rows. Default 20. */
  n?: number;
  /** `true` (default) cuts each value at 20 characters, a number at that many; `false` prints them whole. */
  truncate?: boolean | number;
}

const RULES: Rules<ShowOptions> = {
  n: wholeNumber(0),
  truncate: {
    expected: 'true, false or a length',
    accepts: (value) => typeof value === 'boolean' || wholeNumber(0).accepts(value),
  },
};

/** Reads one row more than it shows, to learn whether there are more. */
export async function showText(plan: Plan, options: ShowOptions): Promise<string> {
  checkOptions('show()', options, RULES);
  const { n = 20, truncate } = options;

  return withScan(plan, async (scan) => {
    let { schema } = scan;
    const cells: string[][] = [];
    for await (const batch of scan.batches) {
      schema = batch.schema;
      cells.push(...cellsOf(batch, n + 1 - cells.length));
      if (cells.length > n) break;
    }

    const table = formatTable(
      schema.map(({ name }) => name),
      cells.slice(0, n),
      { truncate },
    );
    return cells.length > n ? `${table}only showing top ${n} ${n === 1 ? 'row' : 'rows'}` : table;
  });
}

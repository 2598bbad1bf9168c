import { LakesinkError } from '../core/error.ts';
import { checkOptionNames } from '../core/option-names.ts';
import { quote } from '../core/quote.ts';
import { type Plan, withScan } from './plan.ts';
import { cellsOf, formatTable } from './table.ts';

/** How much of a frame to print. */
export interface ShowOptions {
  /** How many rows. Default 20. */
  n?: number;
  /** `true` (default) cuts each value at 20 characters, a number at that many; `false` prints them whole. */
  truncate?: boolean | number;
}

/** Reads one row more than it shows, to learn whether there are more. */
export async function showText(plan: Plan, options: ShowOptions): Promise<string> {
  checkOptionNames('show', options, ['n', 'truncate']);
  const { n = 20, truncate = true } = options;
  if (!isCount(n))
    throw new LakesinkError('INVALID_OPTION', `show: n must be a whole number, not ${quote(n)}.`);
  if (typeof truncate !== 'boolean' && !isCount(truncate)) {
    throw new LakesinkError(
      'INVALID_OPTION',
      `show: truncate must be true, false or a length, not ${quote(truncate)}.`,
    );
  }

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

function isCount(value: number): boolean {
  return Number.isInteger(value) && value >= 0;
}

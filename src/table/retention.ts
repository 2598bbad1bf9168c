import { invalidOption } from '../core/options.ts';
import { HOUR } from './commit/store.ts';
import type { MaintainRequest } from './upkeep.ts';

/** Throws if `olderThan` is less than the milliseconds for which the table keeps `what`, unless `force` is set. */
export function checkRetention(
  url: string,
  { olderThan, force }: MaintainRequest,
  what: string,
  retention: number,
): void {
  if (force || olderThan === undefined || olderThan >= retention) return;
  throw invalidOption(
    `olderThan is less than the ${retention / HOUR} hours for which ${url} keeps ${what}. Nothing was ` +
      'deleted. Leave it out, or set force: that deletes them for good, and can fail reads and jobs that are under way.',
    { option: 'olderThan', suggestions: [{ option: 'force' }] },
  );
}

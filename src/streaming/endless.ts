// What sinks and connectors have in common: endless input, which they write as a series of jobs.

import { invalidOption, isObject } from '../core/options.ts';
import { UPSERT_RULES, type WriteOptions } from '../operations/options.ts';
import { type WriteRequest, writeRequest } from '../operations/request.ts';
import { warn } from './warnings.ts';

const { missingRows: _, ...rules } = UPSERT_RULES;

export const ENDLESS_UPSERT_RULES = rules;

const REFUSALS = {
  missingRows: 'each of its jobs has only some of the keys, and would delete all the others',
  ifUnchangedSince: 'its own commits change the dataset',
};

/** `call` is the user's, such as `sink()`. */
export function refuseWholeTableOptions(call: string, options: unknown): void {
  for (const [option, reason] of Object.entries(REFUSALS)) {
    if (!isObject(options) || Reflect.get(options, option) === undefined) continue;
    throw invalidOption(`${call} takes no ${option}: ${reason}. Leave it out, or use write().`, { option });
  }
}

/** The request for each of the jobs. Nobody is there to run one again, so they try for as long as they meet conflicts. */
export function endlessRequest(call: string, url: string, options: WriteOptions): WriteRequest {
  const request = writeRequest(url, options);
  const { upsert } = request;
  if (upsert && !upsert.missingColumns && upsert.existingRows !== 'skip') {
    warn(
      'LAKESINK_MISSING_COLUMNS',
      `${call} upserts into ${url} with no missingColumns, so it stops at the first row that lacks a column with a ` +
        "stored value. Set missingColumns to 'keep' to leave such a value, or to 'null' to clear it.",
    );
  }
  return { ...request, job: { ...request.job, isEndless: true } };
}

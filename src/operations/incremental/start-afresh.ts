// What to tell the user of a copy that cannot get past a part of its source's history.

import { hasCode, LakesinkError } from '../../core/error.ts';
import type { WriteRequest } from '../request.ts';

/** An overwrite stores every row as it is, so it is wrong for an upsert that drops a key's older rows or its deletions. */
export function howToStartAfresh({ upsert }: WriteRequest): string {
  if (upsert && (upsert.removals !== 'apply' || upsert.deleteWhen)) {
    return (
      'To upsert every row afresh, give incremental a new name. The target then keeps the rows of keys that the source ' +
      'no longer has.'
    );
  }
  return (
    `To start afresh, run the job once with the mode 'overwrite'${upsert ? ', no key' : ''} and the same name in ` +
    'incremental. The target then has only the rows that the source has now.'
  );
}

/** Adds to the error for a bad row or a repeated key that correcting the source is not enough. */
export function explainIfInHistory(error: unknown, afresh: string): unknown {
  if (!hasCode(error, 'INVALID_DATA') && !hasCode(error, 'SCHEMA_MISMATCH')) return error;
  const { code, message, details, suggestions } = error;
  if (details.position === undefined && details.option !== 'key') return error;
  return new LakesinkError(
    code,
    `${message} This copy reads the source's history, which keeps the row even after you correct it. ${afresh}`,
    { ...details, suggestions, cause: error },
  );
}

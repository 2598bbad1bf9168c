// What to tell the user of a copy that cannot get past a part of its source's history.

import { hasCode, LakesinkError } from '../../core/error.ts';
import type { WriteRequest } from '../request.ts';

/** An overwrite stores every row as it is, so it is wrong for an upsert that drops a key's older rows or its deletions. */
function needsNewName({ upsert }: WriteRequest): boolean {
  return upsert !== undefined && (upsert.removals !== 'apply' || upsert.deleteWhen !== undefined);
}

function stepToStartAfresh(request: WriteRequest): string {
  return needsNewName(request)
    ? 'give incremental a new name'
    : `run the job once with the mode 'overwrite'${request.upsert ? ', no key' : ''} and the same name in incremental`;
}

export function howToStartAfresh(request: WriteRequest): string {
  const outcome = needsNewName(request)
    ? 'keeps the rows of keys that the source no longer has'
    : 'has only the rows that the source has now';
  return `To start afresh, ${stepToStartAfresh(request)}. The target then ${outcome}.`;
}

/** Adds to the error for a bad row or a repeated key that correcting the source is not enough. */
export function explainIfInHistory(error: unknown, request: WriteRequest): unknown {
  if (!hasCode(error, 'INVALID_DATA') && !hasCode(error, 'SCHEMA_MISMATCH')) return error;
  const { code, message, details, suggestions } = error;
  const isBadRow = details.position !== undefined;
  if (!isBadRow && details.option !== 'key') return error;

  const advice = isBadRow
    ? `If the row itself is wrong, the job fails even after you correct it, since this copy reads the source's history. ${howToStartAfresh(request)}`
    : `Or correct the source, and then ${stepToStartAfresh(request)}.`;
  return new LakesinkError(code, `${message} ${advice}`, { ...details, suggestions, cause: error });
}

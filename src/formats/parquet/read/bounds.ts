import type { ColumnBounds } from '../../../filter/condition.ts';
import type { Datum } from '../../../schema/datum.ts';
import type { DataType } from '../../../schema/types.ts';
import { decodeOne } from './blocks.ts';
import { Fault } from './fault.ts';
import type { Chunk } from './footer.ts';
import type { Scalar } from './scalar.ts';

export const ALL_NULL: ColumnBounds = { mayHaveNulls: true, mayHaveValues: false };

/**
 * What a flat column's statistics say, as values of `type`. The deprecated `min` and `max` are not used, since
 * their writers compared bytes and unsigned numbers as signed.
 */
export function boundsOf(chunk: Chunk, scalar: Scalar, type: DataType, hasTypeOrder: boolean): ColumnBounds {
  const { statistics, entryCount } = chunk;
  const nullCount = statistics?.optionalInteger(3);
  const counts = { mayHaveNulls: nullCount !== 0, mayHaveValues: nullCount !== entryCount };
  if (!hasTypeOrder || scalar.isUnordered || !statistics?.has(5) || !statistics.has(6)) return counts;

  const max = datumOf(statistics.binary(5), scalar, type);
  const min = datumOf(statistics.binary(6), scalar, type);
  return min === undefined || max === undefined ? counts : { ...counts, min, max };
}

/** A bound need not be a value that we can hold: it may be NaN, or text that was cut within a character. */
function datumOf(bytes: Uint8Array, scalar: Scalar, type: DataType): Datum | undefined {
  try {
    const datum = decodeOne(bytes, scalar, type).get(0);
    return Number.isNaN(datum) ? undefined : datum;
  } catch (error) {
    if (error instanceof Fault) return undefined;
    throw error;
  }
}

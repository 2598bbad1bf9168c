// Spark 2, and later versions in LEGACY mode, count early days in the Julian calendar and early times by Java's
// zone offsets. Taken at face value these would be off by up to days, so they are refused, as Spark 3 does.

import { Physical } from '../spec.ts';
import { LEAVE_OUT, unsupported } from './fault.ts';
import type { Scalar } from './scalar.ts';
import type { ThriftStruct } from './thrift-struct.ts';

/** 1582-10-15, in days. */
const FIRST_SURE_DAY = -141_427;

/** 1900-01-01, in microseconds. */
const FIRST_SURE_TIME = -2_208_988_800_000_000;

/** Gives a function that makes a file's dates and timestamps refuse what its footer's key-value pairs put in doubt. */
export function calendarGuard(pairs: Iterable<ThriftStruct>): (scalar: Scalar) => Scalar {
  let oldDates = false;
  let oldInt96 = false;
  for (const pair of pairs) {
    const key = pair.binary(1).toString();
    const version =
      key === 'org.apache.spark.version' ? Number.parseFloat(pair.binary(2).toString()) : Number.NaN;
    oldDates ||= version < 3 || key === 'org.apache.spark.legacyDateTime';
    oldInt96 ||= version < 3.1 || key === 'org.apache.spark.legacyINT96';
  }

  return (scalar) => {
    const isTime = scalar.type.kind === 'date' || scalar.type.kind === 'timestamp';
    const isOld = scalar.physical === Physical.INT96 ? oldInt96 : oldDates;
    return isTime && isOld ? refusingEarlyValues(scalar) : scalar;
  };
}

function refusingEarlyValues(scalar: Scalar): Scalar {
  const isDate = scalar.type.kind === 'date';
  return {
    ...scalar,
    decode(input, column, count) {
      scalar.decode(input, column, count);
      for (let row = 0; row < count; row++) {
        const isEarly = isDate ? column.numbers[row] < FIRST_SURE_DAY : column.integer(row) < FIRST_SURE_TIME;
        if (column.nulls[row] === 1 || !isEarly) continue;
        throw unsupported(
          `it holds ${isDate ? 'a date before 1582' : 'a time before 1900'} in Spark's legacy calendar`,
          `${LEAVE_OUT}, or have Spark write it again with the rebase modes set to CORRECTED`,
        );
      }
    },
  };
}

// Finds a type that holds the values of two others. `widenExactly` gives one that loses nothing. `WIDENINGS` has the
// rule for each place where two types meet, and the reason why it differs from that.

import { MAX_DECIMAL_PRECISION } from './limits.ts';
import { agreeOnFields, mergeTypes, withFieldsOf } from './merge.ts';
import type { DataType, DecimalType, ScalarType } from './types.ts';
import {
  ALWAYS_NULL,
  DOUBLE,
  INT,
  isFloating,
  isInteger,
  isNested,
  isNumeric,
  isTemporal,
  isText,
  isTimestamp,
  LONG,
  NANOS,
  NANOS_NTZ,
  STRING,
  sameType,
  TIMESTAMP,
} from './types.ts';

/** Maps each kind to the wider kinds that hold all its values. A time with no zone is taken as UTC. */
const WIDER_KINDS: Partial<Record<DataType['kind'], DataType['kind'][]>> = {
  byte: ['short', 'int', 'long', 'double'],
  short: ['int', 'long', 'double'],
  int: ['long', 'double'],
  float: ['double'],
  timestamp_ntz: ['timestamp'],
};

/** The digits of the largest integer of each kind. */
const INTEGER_DIGITS = { byte: 3, short: 5, int: 10, long: 19 };

/** The narrowest decimal that holds both. Its precision may be above the limit. */
function widerDecimal(a: DecimalType, b: DecimalType): DecimalType {
  const scale = Math.max(a.scale, b.scale);
  const precision = scale + Math.max(a.precision - a.scale, b.precision - b.scale);
  return { kind: 'decimal', precision, scale };
}

/** The narrowest scalar type that holds every value of both, if there is one. */
function widenExactly(a: DataType, b: DataType): DataType | undefined {
  if (a.kind === 'decimal' && b.kind === 'decimal') {
    const wider = widerDecimal(a, b);
    return wider.precision <= MAX_DECIMAL_PRECISION ? wider : undefined;
  }
  if (WIDER_KINDS[a.kind]?.includes(b.kind)) return b;
  if (WIDER_KINDS[b.kind]?.includes(a.kind)) return a;
  return a.kind === b.kind && !isNested(a) ? a : undefined;
}

/** Each rule gives the type of a column that has been `a` so far and now meets `b`, or `undefined` if there is none. */
export const WIDENINGS = {
  /** Parquet files of one folder. No value has been read yet, so the type must hold any, at any depth. */
  parquetFiles(a: DataType, b: DataType): DataType | undefined {
    return mergeTypes(a, b, { leaf: widenParquetLeaf, key: widenParquetLeaf });
  },

  /**
   * Two frames. As in Spark, a mix of integers and floats is a double, and a decimal stops at the most digits, so
   * each value is checked as it converts. Only a whole column of numbers widens.
   */
  union(a: DataType, b: DataType): DataType | undefined {
    if (agreeOnFields(a, b)) return withFieldsOf(a, b);
    if (a.kind === 'decimal' && b.kind === 'decimal') {
      const wider = widerDecimal(a, b);
      return { ...wider, precision: Math.min(wider.precision, MAX_DECIMAL_PRECISION) };
    }
    const areNumbers = [a, b].every((type) => isInteger(type) || isFloating(type));
    return areNumbers ? (widenExactly(a, b) ?? DOUBLE) : undefined;
  },

  /** JavaScript numbers. A narrow type is kept only if all values have it, as those of one kind of typed array do. */
  numbers(a: DataType, b: DataType): DataType {
    if (a === b) return a;
    if (isFloating(a) || isFloating(b)) return DOUBLE;
    return [a, b].find(({ kind }) => kind === 'decimal') ?? LONG;
  },

  /** The values of objects that may become a map. Whole numbers mix with fractions, and nothing else mixes. */
  mapValues(a: DataType, b: DataType): DataType | undefined {
    if (sameType(a, b)) return a;
    return [a, b].every(({ kind }) => kind === 'long' || kind === 'double') ? DOUBLE : undefined;
  },

  /** A cell of a text file, of type `b`, that the sample's type refused. Any cell is a string at least. */
  textCell(a: DataType, b: DataType): DataType {
    if (isNumeric(a) && isNumeric(b)) return b.kind === 'decimal' ? b : DOUBLE;
    if (!isTemporal(a) || !isTemporal(b)) return STRING;
    return a.kind === b.kind ? a : TIMESTAMP;
  },

  /** A type to suggest for a refused value of type `b`. It adds fields, allows fractions, and drops `not null`. */
  advice(a: DataType, b: DataType): DataType {
    return mergeTypes(a, b, {
      leaf: (own, other) =>
        (own.kind === 'long' || own.kind === 'float') && other.kind === 'double' ? other : own,
      field: ({ name }, _other, type) => ({ name, type }),
    }) as DataType;
  },
};

function widenParquetLeaf(a: DataType, b: DataType): DataType | undefined {
  if (b === ALWAYS_NULL) return a;
  if (a === ALWAYS_NULL) return b;
  if (isTimestamp(a) && isTimestamp(b) && ('hasNanos' in a || 'hasNanos' in b)) {
    return a.kind === 'timestamp' || b.kind === 'timestamp' ? NANOS : NANOS_NTZ;
  }
  return widenExactly(a, b);
}

/** Whether the decoder of a Parquet leaf of type `from` can fill a column of type `to`, with no conversion after it. */
export function decodesAs(from: ScalarType, to: ScalarType): boolean {
  // Old writers do not annotate text. Each value is checked as it is read.
  if (to.kind === 'string' && (from.kind === 'binary' || 'hasNanos' in from)) return true;
  if (isTimestamp(from) && isTimestamp(to)) return true;
  const wider = widenParquetLeaf(to, from);
  return wider !== undefined && sameType(wider, to);
}

/** Whether the declared type `to` holds all values of a Parquet leaf. If not, the consumer converts row by row. */
export function holdsAll(from: ScalarType, to: ScalarType): boolean {
  if (isTimestamp(to) && to.unixUnit) return from.kind === 'string' || isNumeric(from) || isTemporal(from);
  if (to.kind === 'date' && to.unixUnit)
    return from.kind === 'string' || isNumeric(from) || from.kind === 'date';
  if (isInteger(from) && to.kind === 'decimal') return to.precision - to.scale >= INTEGER_DIGITS[from.kind];
  if (from.kind === 'string') return isText(to);
  return decodesAs(from, to) || (from.kind === 'date' && to.kind === 'timestamp_ntz');
}

/** The types to suggest for a value of the same kind that `type` does not hold, in order of preference. */
export function widerThan(type: DataType): DataType[] {
  const decimals = (minScale: number): DataType[] =>
    [0, 4, 10, 18].map((more) => ({
      kind: 'decimal',
      precision: MAX_DECIMAL_PRECISION,
      scale: Math.min(minScale + more, MAX_DECIMAL_PRECISION),
    }));

  if (type.kind === 'byte' || type.kind === 'short') return [INT, ...widerThan(INT)];
  if (isInteger(type)) return [LONG, DOUBLE, ...decimals(0)];
  if (isFloating(type)) return [DOUBLE, ...decimals(10)];
  if (type.kind === 'decimal') return decimals(type.scale);
  return type.kind === 'date' || type.kind === 'timestamp_ntz' ? [TIMESTAMP] : [];
}

import { MAX_DECIMAL_PRECISION } from '../../../schema/limits.ts';
import {
  type DataType,
  type DecimalType,
  isNested,
  isTimestamp,
  type ScalarType,
  type Schema,
  sameType,
  typesByName,
} from '../../../schema/types.ts';

/** The type of a column of Parquet's null type. It is read as a string unless another file gives it a type. */
export const ALWAYS_NULL = { kind: 'string', isAlwaysNull: true } as const;

/**
 * The types of columns that count nanoseconds. Read as one of these, a value with digits below the microsecond fails.
 * A declared or stored type has no such mark, and drops the digits.
 */
export const NANOS = { kind: 'timestamp', hasNanos: true } as const;
export const NANOS_NTZ = { kind: 'timestamp_ntz', hasNanos: true } as const;

/** Maps each kind to the wider kinds that hold all its values. A time with no zone is taken as UTC. */
const PROMOTIONS: Partial<Record<DataType['kind'], DataType['kind'][]>> = {
  byte: ['short', 'int', 'long', 'double'],
  short: ['int', 'long', 'double'],
  int: ['long', 'double'],
  float: ['double'],
  timestamp_ntz: ['timestamp'],
};

/** Whether the decoder of a leaf of type `from` can fill a column of type `to`, with no conversion after it. */
export function decodesAs(from: ScalarType, to: ScalarType): boolean {
  if (from === ALWAYS_NULL) return true;
  // Old writers do not mark text as such. Each value is checked as it is read.
  if (to.kind === 'string' && (from.kind === 'binary' || 'hasNanos' in from)) return true;
  if (isTimestamp(from) && isTimestamp(to)) return true;
  const wider = widen(to, from);
  return wider !== undefined && sameType(wider, to);
}

/** Whether a column of type `from` can be read as `to`, given a rule for its scalars. No field may be left out. */
export function canRead(
  from: DataType,
  to: DataType,
  rule: (from: ScalarType, to: ScalarType) => boolean,
): boolean {
  if (from.kind === 'array' && to.kind === 'array') return canRead(from.element, to.element, rule);
  if (from.kind === 'map' && to.kind === 'map') {
    // Binary keys are described as strings, unless they are declared.
    const isBinary = from.key.kind === 'string' && to.key.kind === 'binary';
    return (isBinary || rule(from.key, to.key)) && canRead(from.value, to.value, rule);
  }
  if (from.kind === 'struct' && to.kind === 'struct') {
    const targets = typesByName(to.fields);
    return from.fields.every(
      ({ name, type }) => targets.has(name) && canRead(type, targets.get(name) as DataType, rule),
    );
  }
  return from === ALWAYS_NULL || (!isNested(from) && !isNested(to) && rule(from, to));
}

/** The narrowest type that holds the values of both, if there is one. */
export function widen(a: DataType, b: DataType): DataType | undefined {
  if (b === ALWAYS_NULL) return a;
  if (a === ALWAYS_NULL) return b;
  if (isTimestamp(a) && isTimestamp(b) && ('hasNanos' in a || 'hasNanos' in b)) {
    return a.kind === 'timestamp' || b.kind === 'timestamp' ? NANOS : NANOS_NTZ;
  }
  if (PROMOTIONS[b.kind]?.includes(a.kind)) return a;
  if (PROMOTIONS[a.kind]?.includes(b.kind)) return b;

  if (a.kind === 'decimal' && b.kind === 'decimal') return widenDecimal(a, b);
  if (a.kind === 'struct' && b.kind === 'struct') return widenStruct(a.fields, b.fields);
  if (a.kind === 'array' && b.kind === 'array') {
    const element = widen(a.element, b.element);
    return element && { kind: 'array', element };
  }
  if (a.kind === 'map' && b.kind === 'map') {
    const key = widen(a.key, b.key) as ScalarType | undefined;
    const value = widen(a.value, b.value);
    return key && value && { kind: 'map', key, value };
  }
  return a.kind === b.kind && !isNested(a) ? a : undefined;
}

function widenDecimal(a: DecimalType, b: DecimalType): DataType | undefined {
  const scale = Math.max(a.scale, b.scale);
  const precision = scale + Math.max(a.precision - a.scale, b.precision - b.scale);
  return precision <= MAX_DECIMAL_PRECISION ? { kind: 'decimal', precision, scale } : undefined;
}

function widenStruct(a: Schema, b: Schema): DataType | undefined {
  const types = new Map(a.map(({ name, type }) => [name, type]));
  for (const { name, type } of b) {
    const wider = widen(types.get(name) ?? ALWAYS_NULL, type);
    if (!wider) return undefined;
    types.set(name, wider);
  }
  return { kind: 'struct', fields: Array.from(types, ([name, type]) => ({ name, type })) };
}

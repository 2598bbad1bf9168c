import { MAX_DECIMAL_PRECISION } from '../../../schema/limits.ts';
import { Converted, Logical, Physical, TimeUnit } from '../spec.ts';
import type { ThriftStruct } from './thrift-struct.ts';

/** A logical type and its parameters, whichever way the file gave them. */
export interface Annotation {
  readonly logical?: number;
  readonly unit?: number;
  /** Whether a timestamp says that it is in UTC. DuckDB takes one with only a converted type to have no zone. */
  readonly isUtc?: boolean;
  readonly bits?: number;
  readonly isUnsigned?: boolean;
  readonly precision?: number;
  readonly scale?: number;
}

const CONVERTED = new Map<number | undefined, Annotation>([
  [Converted.UTF8, { logical: Logical.STRING }],
  [Converted.ENUM, { logical: Logical.ENUM }],
  [Converted.JSON, { logical: Logical.JSON }],
  [Converted.BSON, { logical: Logical.BSON }],
  [Converted.DATE, { logical: Logical.DATE }],
  [Converted.TIME_MILLIS, { logical: Logical.TIME, unit: TimeUnit.MILLIS }],
  [Converted.TIME_MICROS, { logical: Logical.TIME, unit: TimeUnit.MICROS }],
  [Converted.TIMESTAMP_MILLIS, { logical: Logical.TIMESTAMP, unit: TimeUnit.MILLIS }],
  [Converted.TIMESTAMP_MICROS, { logical: Logical.TIMESTAMP, unit: TimeUnit.MICROS }],
  [Converted.INT_8, { logical: Logical.INTEGER, bits: 8 }],
  [Converted.INT_16, { logical: Logical.INTEGER, bits: 16 }],
  [Converted.UINT_8, { logical: Logical.INTEGER, bits: 8, isUnsigned: true }],
  [Converted.UINT_16, { logical: Logical.INTEGER, bits: 16, isUnsigned: true }],
  [Converted.UINT_32, { logical: Logical.INTEGER, bits: 32, isUnsigned: true }],
  [Converted.UINT_64, { logical: Logical.INTEGER, bits: 64, isUnsigned: true }],
]);

export function annotationOf(element: ThriftStruct): Annotation {
  const converted = element.optionalInteger(6);
  const union = element.optionalStruct(10);
  if (!union) {
    if (converted !== Converted.DECIMAL) return CONVERTED.get(converted) ?? {};
    return { logical: Logical.DECIMAL, precision: element.size(8), scale: element.optionalInteger(7) };
  }

  const logical = union.variant;
  const details = union.struct(logical);
  switch (logical) {
    case Logical.DECIMAL:
      return { logical, scale: details.integer(1), precision: details.size(2) };
    case Logical.TIME:
    case Logical.TIMESTAMP:
      return { logical, isUtc: details.boolean(1), unit: details.struct(2).variant };
    case Logical.INTEGER:
      return { logical, bits: details.byte(1), isUnsigned: details.boolean(2) === false };
    default:
      return { logical };
  }
}

/**
 * Names a scalar type that we cannot write. Engines read all the encodings of a decimal alike, and a column of the
 * null type has no values to misread, so neither counts.
 */
export function foreignTypeOf(physical: number, annotation: Annotation): string | undefined {
  const { logical, unit, isUtc, bits = 0, isUnsigned, precision = 0 } = annotation;
  switch (logical) {
    case undefined:
      return physical === Physical.FIXED_LEN_BYTE_ARRAY ? 'binary of a fixed length' : undefined;
    case Logical.STRING:
    case Logical.DATE:
    case Logical.UNKNOWN:
      return undefined;
    case Logical.DECIMAL:
      return precision > MAX_DECIMAL_PRECISION ? `decimals of ${precision} digits` : undefined;
    case Logical.INTEGER:
      if (isUnsigned) return `unsigned ${bits}-bit integers`;
      return bits < 32 ? `${bits}-bit integers` : undefined;
    case Logical.TIMESTAMP:
      if (!isUtc) return 'timestamps with no time zone';
      if (unit === TimeUnit.MICROS) return undefined;
      return `timestamps in ${unit === TimeUnit.MILLIS ? 'milliseconds' : 'nanoseconds'}`;
    default:
      return logicalName(logical);
  }
}

export function logicalName(logical: number): string {
  return Object.entries(Logical).find(([, number]) => number === logical)?.[0] ?? `logical type ${logical}`;
}

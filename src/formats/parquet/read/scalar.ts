import { MAX_DECIMAL_PRECISION } from '../../../schema/limits.ts';
import * as types from '../../../schema/types.ts';
import { ALWAYS_NULL, NANOS, NANOS_NTZ } from '../../../schema/types.ts';
import { Converted, Logical, Physical, TimeUnit } from '../spec.ts';
import {
  bigEndianAt,
  decimalDecoder,
  type IntegerAt,
  int32At,
  int64At,
  uint64At,
  WIDEST_DECIMAL,
} from './decimals.ts';
import { damaged, unreadableValue } from './errors.ts';
import type { DecodePlain } from './plain.ts';
import {
  decodeDates,
  decodeFloats,
  decodeInt96,
  decodeInts,
  decodeMicros,
  decodeMillis,
  decodeSlots,
  eachValue,
  nanoseconds,
  slices,
  smallInts,
  timesOfDay,
} from './plain.ts';
import {
  type Encode,
  encodeBytes,
  encodeDecimals,
  encodeFloats,
  encodeIntegers,
  encodeUuid,
} from './stored-value.ts';
import type { ThriftStruct } from './thrift-struct.ts';

/** How to decode a leaf's values. */
interface Decoding {
  /** The type that holds its values exactly. */
  readonly type: types.ScalarType;
  /** Fills a column of `type`, or of one that `decodesAs` allows. */
  readonly decode: DecodePlain;
  /** Only for a type whose values can be looked up in a Bloom filter. */
  readonly encode?: Encode;
  /** Whether its statistics use another sort order than `type` does, and so cannot be used. */
  readonly isUnordered?: boolean;
}

export interface Scalar extends Decoding {
  readonly physical: number;
  /** The size of a value in bytes, or 0 if it varies. */
  readonly width: number;
  /** Names the stored type, if we would write `type` differently. */
  readonly foreignType?: string;
}

/** The size of a value in bytes, indexed by physical type. */
const WIDTHS = [1, 4, 8, 12, 4, 8, 0];

export function scalarOf(element: ThriftStruct): Scalar {
  const physical = element.integer(1);
  const isFixed = physical === Physical.FIXED_LEN_BYTE_ARRAY;
  const width = isFixed ? element.size(2) : WIDTHS[physical];
  if (width === undefined || (isFixed && width === 0)) throw damaged('a column is of no known type');

  const isInterval = element.optionalInteger(6) === Converted.INTERVAL;
  if (isInterval) return { ...unreadable('intervals'), physical, width, foreignType: 'INTERVAL' };

  const annotation = annotationOf(element);
  const foreignType = foreignTypeOf(physical, annotation);
  return { physical, width, foreignType, ...decodingOf(physical, width, annotation) };
}

function decodingOf(physical: number, width: number, annotation: Annotation): Decoding {
  if (annotation.logical === Logical.UNKNOWN)
    return { ...unreadable('values of no type'), type: ALWAYS_NULL };
  switch (physical) {
    case Physical.BOOLEAN:
      return { type: types.BOOLEAN, decode: decodeBooleanBytes };
    case Physical.INT32:
    case Physical.INT64:
      return integerDecoding(width, annotation);
    case Physical.INT96:
      return { type: NANOS, decode: decodeInt96, isUnordered: true };
    case Physical.FLOAT:
      return { type: types.FLOAT, decode: decodeFloats, encode: encodeFloats(width) };
    case Physical.DOUBLE:
      return { type: types.DOUBLE, decode: decodeSlots, encode: encodeFloats(width) };
    default:
      return bytesDecoding(width, annotation);
  }
}

function integerDecoding(width: number, annotation: Annotation): Decoding {
  const { logical, unit = 0, bits = 0 } = annotation;
  // Unsigned integers of 8 and 16 bits fit an int as they are.
  const isUnsigned = annotation.isUnsigned && bits >= 32;
  const isWide = width === 8;
  const hasUnit = unit >= TimeUnit.MILLIS && unit <= TimeUnit.NANOS;
  const encode = encodeIntegers(width);

  if (logical === Logical.DECIMAL) return decimals(annotation, width, isWide ? int64At : int32At);
  if (logical === Logical.DATE && !isWide) return { type: types.DATE, decode: decodeDates, encode };
  if (logical === Logical.TIME && hasUnit) return { type: types.STRING, decode: timesOfDay(unit, width) };
  if (logical === Logical.TIMESTAMP && hasUnit && isWide)
    return timestampDecoding(unit, annotation.isUtc !== false);

  // Any other logical type is one that we do not know, and is read as its physical type. Its sort order is unknown.
  if (logical !== undefined && logical !== Logical.INTEGER)
    return { ...integerDecoding(width, {}), isUnordered: true };

  if (!isWide && !annotation.isUnsigned && (bits === 8 || bits === 16)) {
    return { type: bits === 8 ? types.BYTE : types.SHORT, decode: smallInts(bits), encode };
  }
  if (isUnsigned && isWide) return decimals({ precision: 20 }, width, uint64At);
  if (isUnsigned) return { type: types.LONG, decode: decodeUnsignedInts, encode };
  return isWide
    ? { type: types.LONG, decode: decodeSlots, encode }
    : { type: types.INT, decode: decodeInts, encode };
}

function timestampDecoding(unit: number, isUtc: boolean): Decoding {
  if (unit === TimeUnit.NANOS) return { type: isUtc ? NANOS : NANOS_NTZ, decode: nanoseconds(isUtc) };
  const decode = unit === TimeUnit.MICROS ? decodeMicros : decodeMillis;
  const encode = encodeIntegers(8, unit === TimeUnit.MICROS ? 1n : 1000n);
  return { type: isUtc ? types.TIMESTAMP : types.TIMESTAMP_NTZ, decode, encode };
}

function bytesDecoding(width: number, annotation: Annotation): Decoding {
  const { logical } = annotation;
  if (logical === Logical.DECIMAL) return decimals(annotation, width, bigEndianAt);
  if (logical === Logical.UUID && width === 16)
    return { type: types.STRING, decode: decodeUuids, encode: encodeUuid };
  if (logical === Logical.FLOAT16 && width === 2) return { type: types.FLOAT, decode: decodeHalves };

  const isText = logical === Logical.STRING || logical === Logical.ENUM || logical === Logical.JSON;
  if (isText) return { type: types.STRING, decode: slices(width), encode: encodeBytes };
  return {
    type: types.BINARY,
    decode: slices(width),
    encode: encodeBytes,
    isUnordered: logical !== undefined,
  };
}

/** Fails only when a value is decoded, so that the file's other columns can still be read. */
function unreadable(what: string): Decoding {
  const decode = eachValue(1, () => {
    throw unreadableValue(`it holds ${what}`);
  });
  return { type: types.BINARY, decode, isUnordered: true };
}

/** A decimal with more digits than our decimal type holds is read as a string. */
function decimals({ precision = 0, scale = 0 }: Annotation, width: number, integerAt: IntegerAt): Decoding {
  if (precision < 1 || precision > WIDEST_DECIMAL.precision || scale < 0 || scale > precision) {
    return unreadable(`values of decimal(${precision},${scale})`);
  }

  const decode = decimalDecoder(precision, scale, width, integerAt);
  if (precision > MAX_DECIMAL_PRECISION) return { type: types.STRING, decode, isUnordered: true };
  const encode = encodeDecimals(scale, width, integerAt === bigEndianAt);
  return { type: { kind: 'decimal', precision, scale }, decode, encode };
}

/** Decodes the one-byte booleans of statistics. In a page, booleans are bit-packed. */
const decodeBooleanBytes = eachValue(1, (column, row, { bytes }, at) => column.setNumber(row, bytes[at] & 1));

const decodeUnsignedInts = eachValue(4, (column, row, { view }, at) => {
  column.setInteger(row, view.getUint32(at, true));
});

const decodeUuids = eachValue(16, (column, row, { bytes }, start, end) => {
  column.setText(row, bytes.toString('hex', start, end).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'));
});

const decodeHalves = eachValue(2, (column, row, { view }, at) => {
  const bits = view.getUint16(at, true);
  const exponent = (bits >> 10) & 0x1f;
  const fraction = (bits & 0x3ff) / 0x400;
  let size = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15);
  if (exponent === 0x1f) size = fraction === 0 ? Number.POSITIVE_INFINITY : Number.NaN;
  column.setNumber(row, bits >> 15 === 1 ? -size : size);
});

/** A logical type and its parameters, from either the LogicalType or the ConvertedType. */
interface Annotation {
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

function annotationOf(element: ThriftStruct): Annotation {
  const converted = element.optionalInteger(6);
  const union = element.optionalStruct(10);
  if (!union) {
    if (converted !== Converted.DECIMAL) return CONVERTED.get(converted) ?? {};
    return { logical: Logical.DECIMAL, precision: element.size(8), scale: element.optionalInteger(7) };
  }

  const logical = union.variant;
  // The id of a type that is newer than this code may be above those that `ThriftStruct` keeps.
  if (!union.has(logical)) return { logical };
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
function foreignTypeOf(physical: number, annotation: Annotation): string | undefined {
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
      return undefined;
    case Logical.TIMESTAMP:
      if (isUtc === undefined) return 'timestamps that do not say whether they are in UTC';
      if (unit === TimeUnit.MICROS) return undefined;
      return `timestamps in ${unit === TimeUnit.MILLIS ? 'milliseconds' : 'nanoseconds'}`;
    default:
      return logicalName(logical);
  }
}

export function logicalName(logical: number): string {
  return Object.entries(Logical).find(([, number]) => number === logical)?.[0] ?? 'an unknown logical type';
}

import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import { formatDecimal } from '../../../schema/datum.ts';
import { MAX_DECIMAL_PRECISION } from '../../../schema/limits.ts';
import * as types from '../../../schema/types.ts';
import { Converted, Logical, Physical, TimeUnit } from '../spec.ts';
import { type Annotation, annotationOf, foreignTypeOf } from './annotation.ts';
import { damaged, LEAVE_OUT, unsupported } from './fault.ts';
import { type DecodePlain, decodeInts, decodeSlots, eachValue, slices } from './plain.ts';
import type { ThriftStruct } from './thrift-struct.ts';
import { decodeDates, decodeInt96, timesOfDay, timestamps } from './times.ts';
import { ALWAYS_NULL } from './widen.ts';

/** What a leaf's bytes mean. */
interface Meaning {
  /** The type that holds its values exactly. */
  readonly type: types.DataType;
  /** Fills a column of `type`, or of one that it can be read as. */
  readonly decode: DecodePlain;
  /** Whether the order of its statistics is not that of `type`. */
  readonly isUnordered?: boolean;
}

export interface Scalar extends Meaning {
  readonly physical: number;
  /** The bytes of one value, or 0 if they vary. */
  readonly width: number;
  /** What it is stored as, if we write `type` as something else. */
  readonly foreignType?: string;
}

/** By physical type. */
const WIDTHS = [1, 4, 8, 12, 4, 8, 0];

/** Arrow's decimal256. */
const WIDEST_DECIMAL = { precision: 76, bytes: 32 };

export function scalarOf(element: ThriftStruct): Scalar {
  const physical = element.integer(1);
  const isFixed = physical === Physical.FIXED_LEN_BYTE_ARRAY;
  const width = isFixed ? element.size(2) : WIDTHS[physical];
  if (width === undefined || (isFixed && width === 0)) throw damaged('a column is of no known type');

  const isInterval = element.optionalInteger(6) === Converted.INTERVAL;
  if (isInterval) return { ...unreadable('intervals'), physical, width, foreignType: 'INTERVAL' };

  const annotation = annotationOf(element);
  const foreignType = foreignTypeOf(physical, annotation);
  return { ...meaningOf(physical, width, annotation), physical, width, foreignType };
}

function meaningOf(physical: number, width: number, annotation: Annotation): Meaning {
  if (annotation.logical === Logical.UNKNOWN)
    return { ...unreadable('values of no type'), type: ALWAYS_NULL };
  switch (physical) {
    case Physical.BOOLEAN:
      return { type: types.BOOLEAN, decode: decodeBooleanBytes };
    case Physical.INT32:
    case Physical.INT64:
      return integerMeaning(width, annotation);
    case Physical.INT96:
      return { type: types.TIMESTAMP, decode: decodeInt96, isUnordered: true };
    case Physical.FLOAT:
      return { type: types.FLOAT, decode: decodeFloats };
    case Physical.DOUBLE:
      return { type: types.DOUBLE, decode: decodeSlots };
    default:
      return bytesMeaning(width, annotation);
  }
}

function integerMeaning(width: number, annotation: Annotation): Meaning {
  const { logical, unit = 0, bits = 0 } = annotation;
  // Unsigned integers of 8 and 16 bits fit an int as they are.
  const isUnsigned = annotation.isUnsigned && bits >= 32;
  const isWide = width === 8;
  const hasUnit = unit >= TimeUnit.MILLIS && unit <= TimeUnit.NANOS;

  if (logical === Logical.DECIMAL) return decimals(annotation, width, isWide ? int64At : int32At);
  if (logical === Logical.DATE && !isWide) return { type: types.DATE, decode: decodeDates };
  if (logical === Logical.TIME && hasUnit) return { type: types.STRING, decode: timesOfDay(unit, width) };
  if (logical === Logical.TIMESTAMP && hasUnit && isWide)
    return { type: types.TIMESTAMP, decode: timestamps(unit) };
  if (logical !== undefined && logical !== Logical.INTEGER) return unreadable('integers of an unknown kind');

  if (isUnsigned && isWide) return decimals({ precision: 20 }, width, uint64At);
  if (isUnsigned) return { type: types.LONG, decode: decodeUnsignedInts };
  return isWide ? { type: types.LONG, decode: decodeSlots } : { type: types.INT, decode: decodeInts };
}

function bytesMeaning(width: number, annotation: Annotation): Meaning {
  const { logical } = annotation;
  if (logical === Logical.DECIMAL) return decimals(annotation, width, bigEndianAt);
  if (logical === Logical.UUID && width === 16) return { type: types.STRING, decode: decodeUuids };
  if (logical === Logical.FLOAT16 && width === 2) return { type: types.FLOAT, decode: decodeHalves };

  const isText = logical === Logical.STRING || logical === Logical.ENUM || logical === Logical.JSON;
  if (isText) return { type: types.STRING, decode: slices(width) };
  return { type: types.BINARY, decode: slices(width), isUnordered: logical !== undefined };
}

/** Fails at the first value, so that the file's other columns can still be read. */
function unreadable(what: string): Meaning {
  const decode = eachValue(1, () => {
    throw unsupported(`it holds ${what}`, LEAVE_OUT);
  });
  return { type: types.BINARY, decode, isUnordered: true };
}

type IntegerAt = (input: ByteBuffer, start: number, end: number) => bigint;

const int32At: IntegerAt = ({ view }, at) => BigInt(view.getInt32(at, true));
const int64At: IntegerAt = ({ view }, at) => view.getBigInt64(at, true);
const uint64At: IntegerAt = ({ view }, at) => view.getBigUint64(at, true);

const bigEndianAt: IntegerAt = ({ bytes }, start, end) => {
  if (end - start > WIDEST_DECIMAL.bytes) throw damaged(`a decimal takes ${end - start} bytes`);
  return BigInt.asIntN(8 * (end - start), BigInt(`0x0${bytes.toString('hex', start, end)}`));
};

/** One with more digits than our decimals hold is read as a string. */
function decimals({ precision = 0, scale = 0 }: Annotation, width: number, integerAt: IntegerAt): Meaning {
  if (precision < 1 || precision > WIDEST_DECIMAL.precision || scale < 0 || scale > precision) {
    return unreadable(`values of decimal(${precision},${scale})`);
  }

  const limit = 10n ** BigInt(precision);
  const decode = eachValue(width, (column, row, input, start, end) => {
    const unscaled = integerAt(input, start, end);
    if (unscaled >= limit || unscaled <= -limit) throw damaged(`a decimal has more than ${precision} digits`);
    const zeros = column.type.kind === 'decimal' ? column.type.scale - scale : 0;
    column.setText(
      row,
      formatDecimal(zeros === 0 ? unscaled : unscaled * 10n ** BigInt(zeros), scale + zeros),
    );
  });

  if (precision > MAX_DECIMAL_PRECISION) return { type: types.STRING, decode, isUnordered: true };
  return { type: { kind: 'decimal', precision, scale }, decode };
}

/** For statistics. In a page, booleans are bits. */
const decodeBooleanBytes = eachValue(1, (column, row, { bytes }, at) => column.setNumber(row, bytes[at] & 1));

const decodeFloats = eachValue(4, (column, row, { view }, at) =>
  column.setNumber(row, view.getFloat32(at, true)),
);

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

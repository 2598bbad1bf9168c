import { Physical } from '../spec.ts';
import type { LeafValues } from './leaf-values.ts';
import { sharedLength } from './shared-length.ts';
import type { StoredType } from './stored-type.ts';
import type { ThriftWriter } from './thrift-writer.ts';

/** A longer minimum or maximum is replaced by a short bound on it. */
const MAX_BOUND_BYTES = 128;

/** With this bit flipped, unsigned words sort as signed ones, which stay small integers to V8. */
const SIGN_BIT = 1 << 31;

/** A minimum and a maximum, as Parquet stores them. */
type Extremes = [min: Uint8Array, max: Uint8Array];

/** Writes the fields of a column chunk's Statistics. `values` need hold each distinct value only once. */
export function writeStatistics(
  thrift: ThriftWriter,
  type: StoredType,
  values: LeafValues,
  nulls: number,
): void {
  thrift.i64(3, nulls);
  const extremes = values.count === 0 ? undefined : extremesOf(type, values);
  if (!extremes) return;

  const [min, max] = extremes;
  const upper = upperBound(max);
  const lower = lowerBound(min);
  if (!upper) return;
  thrift.binary(5, upper).binary(6, lower);
  thrift.boolean(7, upper === max).boolean(8, lower === min); // whether each is exact
}

function extremesOf({ physical, width }: StoredType, values: LeafValues): Extremes | undefined {
  switch (physical) {
    case Physical.INT32:
    case Physical.INT64:
      return integerExtremes(values, width);
    case Physical.INT96:
      // The format gives it no order.
      return undefined;
    case Physical.FLOAT:
    case Physical.DOUBLE:
      return floatExtremes(values, width);
    case Physical.FIXED_LEN_BYTE_ARRAY:
      return decimalExtremes(values, width);
    default:
      return byteExtremes(values);
  }
}

/** Compares the signed high word, then the unsigned low one. In four bytes they are the same word. */
function integerExtremes(values: LeafValues, width: number): Extremes {
  const { starts, count } = values;
  const { view } = values.source;
  const highOffset = width - 4;
  let min = 0;
  let max = 0;
  let minHigh = view.getInt32(starts[0] + highOffset, true);
  let minLow = view.getInt32(starts[0], true) ^ SIGN_BIT;
  let maxHigh = minHigh;
  let maxLow = minLow;

  for (let index = 1; index < count; index++) {
    const high = view.getInt32(starts[index] + highOffset, true);
    const low = view.getInt32(starts[index], true) ^ SIGN_BIT;
    if (high < minHigh || (high === minHigh && low < minLow)) {
      min = index;
      minHigh = high;
      minLow = low;
    } else if (high > maxHigh || (high === maxHigh && low > maxLow)) {
      max = index;
      maxHigh = high;
      maxLow = low;
    }
  }
  return [values.bytesOf(min), values.bytesOf(max)];
}

/** Engines disagree on where NaN sorts, so with one among the values there are no bounds to mislead them. */
function floatExtremes({ source, starts, count }: LeafValues, width: number): Extremes | undefined {
  const { view } = source;
  let min = Number.POSITIVE_INFINITY;
  let max = Number.NEGATIVE_INFINITY;
  for (let index = 0; index < count; index++) {
    const value = width === 4 ? view.getFloat32(starts[index], true) : view.getFloat64(starts[index], true);
    if (Number.isNaN(value)) return undefined;
    if (value < min) min = value;
    if (value > max) max = value;
  }
  // The format asks that a bound of zero take in both zeros.
  return [floatBytes(min === 0 ? -0 : min, width), floatBytes(max === 0 ? 0 : max, width)];
}

function floatBytes(value: number, width: number): Uint8Array {
  const bytes = Buffer.allocUnsafe(width);
  if (width === 4) bytes.writeFloatLE(value);
  else bytes.writeDoubleLE(value);
  return bytes;
}

/** Big-endian and signed: the first byte decides by its sign, and the rest as bytes do. */
function decimalExtremes(values: LeafValues, width: number): Extremes {
  const { starts, count } = values;
  const { view } = values.source;

  function isLess(a: number, b: number): boolean {
    const offset = sharedLength(view, a, b, 0, width);
    return offset === 0 ? view.getInt8(a) < view.getInt8(b) : orderAt(view, a, width, b, width, offset) < 0;
  }

  let min = 0;
  let max = 0;
  for (let index = 1; index < count; index++) {
    if (isLess(starts[index], starts[min])) min = index;
    else if (isLess(starts[max], starts[index])) max = index;
  }
  return [values.bytesOf(min), values.bytesOf(max)];
}

/** URLs and keys have long prefixes in common, which are compared only once for each value. */
function byteExtremes(values: LeafValues): Extremes {
  const { starts, ends, count } = values;
  const { view } = values.source;
  let min = starts[0];
  let minLength = ends[0] - min;
  let max = min;
  let maxLength = minLength;
  let sharedByBoth = minLength;

  for (let index = 1; index < count; index++) {
    const start = starts[index];
    const length = ends[index] - start;
    const withMin = sharedLength(view, start, min, 0, Math.min(length, minLength));
    if (orderAt(view, start, length, min, minLength, withMin) < 0) {
      min = start;
      minLength = length;
      sharedByBoth = Math.min(sharedByBoth, withMin);
      continue;
    }

    const withMax = sharedLength(
      view,
      start,
      max,
      Math.min(withMin, sharedByBoth),
      Math.min(length, maxLength),
    );
    if (orderAt(view, start, length, max, maxLength, withMax) > 0) {
      max = start;
      maxLength = length;
      sharedByBoth = withMin;
    }
  }

  const { bytes } = values.source;
  return [bytes.subarray(min, min + minLength), bytes.subarray(max, max + maxLength)];
}

/** Compares two values that first differ at `offset`, where one of them may end. */
function orderAt(
  view: DataView,
  a: number,
  aLength: number,
  b: number,
  bLength: number,
  offset: number,
): number {
  if (offset === aLength || offset === bLength) return aLength - bLength;
  return view.getUint8(a + offset) - view.getUint8(b + offset);
}

function startsCharacter(byte: number): boolean {
  return (byte & 0xc0) !== 0x80;
}

/** A prefix, cut between UTF-8 characters. */
function lowerBound(min: Uint8Array): Uint8Array {
  if (min.length <= MAX_BOUND_BYTES) return min;
  let length = MAX_BOUND_BYTES;
  while (length > 0 && !startsCharacter(min[length])) length--;
  return min.subarray(0, length);
}

/** A prefix with its last byte raised, at a place where UTF-8 stays valid. */
function upperBound(max: Uint8Array): Uint8Array | undefined {
  if (max.length <= MAX_BOUND_BYTES) return max;
  for (let length = MAX_BOUND_BYTES; length > 0; length--) {
    const last = max[length - 1];
    if (!startsCharacter(max[length]) || last === 0x7f || last === 0xbf || last === 0xff) continue;
    return Buffer.concat([max.subarray(0, length - 1), Uint8Array.of(last + 1)]);
  }
  return undefined;
}

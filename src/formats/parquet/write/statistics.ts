import { Physical } from '../spec.ts';
import type { LeafValues } from './leaf-values.ts';
import type { StoredType } from './stored-type.ts';
import type { ThriftWriter } from './thrift-writer.ts';

/** A longer minimum or maximum is replaced by a short bound on it. */
const MAX_BOUND_BYTES = 128;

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
    case Physical.FLOAT:
    case Physical.DOUBLE:
      return floatExtremes(values, width);
    case Physical.FIXED_LEN_BYTE_ARRAY:
      return decimalExtremes(values);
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
  let minLow = view.getUint32(starts[0], true);
  let maxHigh = minHigh;
  let maxLow = minLow;

  for (let index = 1; index < count; index++) {
    const high = view.getInt32(starts[index] + highOffset, true);
    const low = view.getUint32(starts[index], true);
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
function decimalExtremes(values: LeafValues): Extremes {
  const { starts, ends, count } = values;
  const { view } = values.source;
  const compare = (a: number, b: number): number =>
    view.getInt8(starts[a]) - view.getInt8(starts[b]) ||
    compareBytes(view, starts[a], ends[a], starts[b], ends[b]);

  let min = 0;
  let max = 0;
  for (let index = 1; index < count; index++) {
    if (compare(index, min) < 0) min = index;
    else if (compare(index, max) > 0) max = index;
  }
  return [values.bytesOf(min), values.bytesOf(max)];
}

function byteExtremes(values: LeafValues): Extremes {
  const { starts, ends, count } = values;
  const { view } = values.source;
  let min = 0;
  let max = 0;
  for (let index = 1; index < count; index++) {
    const start = starts[index];
    const end = ends[index];
    if (compareBytes(view, start, end, starts[min], ends[min]) < 0) min = index;
    else if (compareBytes(view, start, end, starts[max], ends[max]) > 0) max = index;
  }
  return [values.bytesOf(min), values.bytesOf(max)];
}

function compareBytes(view: DataView, a: number, aEnd: number, b: number, bEnd: number): number {
  const length = Math.min(aEnd - a, bEnd - b);
  let offset = 0;
  for (; offset + 4 <= length; offset += 4) {
    const aWord = view.getUint32(a + offset);
    const bWord = view.getUint32(b + offset);
    if (aWord !== bWord) return aWord < bWord ? -1 : 1;
  }
  for (; offset < length; offset++) {
    const difference = view.getUint8(a + offset) - view.getUint8(b + offset);
    if (difference !== 0) return difference;
  }
  return aEnd - a - (bEnd - b);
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

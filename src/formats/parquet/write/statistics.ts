import { compareDatums, type Datum, formatDecimal } from '../../../schema/datum.ts';
import { toText } from '../../../schema/text.ts';
import type { ColumnStats, FooterEntry } from '../../format.ts';
import { Physical } from '../spec.ts';
import type { Leaf } from './file-schema.ts';
import { type LeafValues, ValueArray } from './leaf-values.ts';
import type { StoredType } from './stored-type.ts';
import type { ThriftWriter } from './thrift-writer.ts';

/** A longer minimum or maximum is replaced by a short bound on it. */
const MAX_BOUND_BYTES = 128;

/** A minimum and a maximum, as Parquet stores them. For floats, the values themselves follow. */
type MinMax = [min: Uint8Array, max: Uint8Array, floatMin?: number, floatMax?: number];

/**
 * For each chunk, `writeStatistics` records the null count, the start and end of the maximum and of the minimum, and
 * then the maximum and minimum of floats as numbers, since Parquet's form of those loses the sign of a zero.
 */
const NUMBERS_PER_CHUNK = 7;
const NO_BOUND = -1;

export interface ChunkStatistics {
  readonly nulls: number;
  /** Only for floats. */
  readonly nans?: number;
  readonly bounds?: {
    readonly min: Uint8Array;
    readonly max: Uint8Array;
    readonly isMinExact: boolean;
    readonly isMaxExact: boolean;
    readonly floatMin?: number;
    readonly floatMax?: number;
  };
}

/** The bounds are sought in `distinct`, which is the chunk's dictionary if it has one, and otherwise its values. */
export function chunkStatistics(
  type: StoredType,
  { entryCount, values }: LeafValues,
  distinct: ValueArray,
): ChunkStatistics {
  const nulls = entryCount - values.count;
  const minMax = distinct.count === 0 ? undefined : minMaxOf(type, distinct);
  const bounds = minMax && boundsOf(minMax);
  if (type.physical !== Physical.FLOAT && type.physical !== Physical.DOUBLE) return { nulls, bounds };

  // Floats have bounds only if none of them is NaN.
  return { nulls, bounds, nans: minMax ? 0 : countNaNs(values) };
}

/** The bounds are copies, since the next leaf may reuse the memory of the values. */
function boundsOf([min, max, floatMin, floatMax]: MinMax): ChunkStatistics['bounds'] {
  const lower = lowerBound(min);
  const upper = upperBound(max);
  if (!upper) return undefined;
  const exactness = { isMinExact: lower === min, isMaxExact: upper === max };
  return { min: Buffer.from(lower), max: Buffer.from(upper), ...exactness, floatMin, floatMax };
}

/** Writes the fields of a column chunk's Statistics, and appends their positions in `thrift.out` to `index`. */
export function writeStatistics(
  thrift: ThriftWriter,
  { nulls, nans, bounds }: ChunkStatistics,
  index: number[],
): void {
  thrift.i64(3, nulls);
  if (bounds) {
    const { min, max, floatMin = 0, floatMax = 0 } = bounds;
    const maxEnd = thrift.binary(5, max).out.length;
    const minEnd = thrift.binary(6, min).out.length;
    index.push(nulls, maxEnd - max.length, maxEnd, minEnd - min.length, minEnd, floatMax, floatMin);
    thrift.boolean(7, bounds.isMaxExact).boolean(8, bounds.isMinExact);
  } else {
    index.push(nulls, NO_BOUND, NO_BOUND, NO_BOUND, NO_BOUND, 0, 0);
  }
  if (nans !== undefined) thrift.i64(9, nans);
}

function minMaxOf(
  { physical }: StoredType,
  { kernels, items, count, width }: ValueArray,
): MinMax | undefined {
  const pair = ValueArray.allocate(kernels, 2, width);
  switch (physical) {
    case Physical.INT96:
      // Parquet defines no sort order for INT96.
      return undefined;
    case Physical.FLOAT:
    case Physical.DOUBLE:
      kernels.call.floatMinMax(items, count, width, pair.items);
      return floatMinMax(floatAt(pair, 0), floatAt(pair, 1), width);
    case Physical.INT32:
    case Physical.INT64:
      kernels.call.integerMinMax(items, count, width, pair.items);
      break;
    default: {
      // Our only values of this type are decimals.
      const isSigned = physical === Physical.FIXED_LEN_BYTE_ARRAY;
      kernels.call.bytesMinMax(items, count, width, isSigned ? 1 : 0, pair.items);
    }
  }
  return [pair.bytesOf(0), pair.bytesOf(1)];
}

/** Returns no bounds if any value is NaN, because engines disagree on where NaN sorts. */
function floatMinMax(min: number, max: number, width: number): MinMax | undefined {
  if (Number.isNaN(min)) return undefined;
  // Parquet requires a minimum of zero to be written as -0, and a maximum of zero as +0.
  return [floatBytes(min === 0 ? -0 : min, width), floatBytes(max === 0 ? 0 : max, width), min, max];
}

function countNaNs(values: ValueArray): number {
  let nans = 0;
  for (let index = 0; index < values.count; index++) if (Number.isNaN(floatAt(values, index))) nans++;
  return nans;
}

function floatAt(values: ValueArray, index: number): number {
  const { view } = values.kernels.memory;
  const start = values.startOf(index);
  return values.width === 4 ? view.getFloat32(start, true) : view.getFloat64(start, true);
}

function floatBytes(value: number, width: number): Uint8Array {
  const bytes = Buffer.allocUnsafe(width);
  if (width === 4) bytes.writeFloatLE(value);
  else bytes.writeDoubleLE(value);
  return bytes;
}

function startsCharacter(byte: number): boolean {
  return (byte & 0xc0) !== 0x80;
}

/** Truncates a long minimum at a UTF-8 character boundary. */
function lowerBound(min: Uint8Array): Uint8Array {
  if (min.length <= MAX_BOUND_BYTES) return min;
  let length = MAX_BOUND_BYTES;
  while (length > 0 && !startsCharacter(min[length])) length--;
  return min.subarray(0, length);
}

/** Truncates a long maximum and increments its last byte, at a place where the UTF-8 stays valid. */
function upperBound(max: Uint8Array): Uint8Array | undefined {
  if (max.length <= MAX_BOUND_BYTES) return max;
  for (let length = MAX_BOUND_BYTES; length > 0; length--) {
    const last = max[length - 1];
    if (!startsCharacter(max[length]) || last === 0x7f || last === 0xbf || last === 0xff) continue;
    return Buffer.concat([max.subarray(0, length - 1), Uint8Array.of(last + 1)]);
  }
  return undefined;
}

/**
 * Merges the statistics of a file's row groups. It reads the bounds from each group's footer entry, so it works
 * the same whichever thread encoded the group.
 */
export function fileStatistics(leaves: readonly Leaf[], groups: readonly FooterEntry[]): ColumnStats[] {
  const footers = groups.map(({ metadata }) =>
    Buffer.from(metadata.buffer, metadata.byteOffset, metadata.length),
  );
  const columns: ColumnStats[] = [];

  leaves.forEach((leaf, index) => {
    const { type, fieldPath: path } = leaf;
    if (leaf.maxRepetition > 0) return;
    let nulls = 0;
    let min: Datum = null;
    let max: Datum = null;
    let isBounded = type.kind !== 'binary';

    for (let group = 0; group < groups.length; group++) {
      const { rowCount, statistics } = groups[group];
      const at = index * NUMBERS_PER_CHUNK;
      nulls += statistics[at];
      if (statistics[at] === rowCount) continue;
      isBounded &&= statistics[at + 1] !== NO_BOUND;
      if (!isBounded) continue;

      if (type.kind === 'float' || type.kind === 'double') {
        // Unlike a comparison, these put -0 below 0.
        max = Math.max((max as number | null) ?? Number.NEGATIVE_INFINITY, statistics[at + 5]);
        min = Math.min((min as number | null) ?? Number.POSITIVE_INFINITY, statistics[at + 6]);
        continue;
      }
      const upper = decodeBound(leaf, footers[group], statistics[at + 1], statistics[at + 2]);
      const lower = decodeBound(leaf, footers[group], statistics[at + 3], statistics[at + 4]);
      if (max === null || compareDatums(type, upper, max) > 0) max = upper;
      if (min === null || compareDatums(type, lower, min) < 0) min = lower;
    }

    if (!isBounded || min === null || max === null) columns.push({ path, nulls });
    else columns.push({ path, nulls, min: toText(type, min), max: toText(type, max) });
  });
  return columns;
}

function decodeBound({ type, width }: Leaf, bytes: Buffer, start: number, end: number): Datum {
  if (type.kind === 'string' || type.kind === 'json') return bytes.toString('utf8', start, end);
  if (type.kind === 'boolean') return bytes[start] === 1;

  let integer: number | bigint;
  if (width === 4) integer = bytes.readInt32LE(start);
  else if (width === 8) integer = bytes.readBigInt64LE(start);
  else integer = (bytes.readBigInt64BE(start) << 64n) | bytes.readBigUInt64BE(start + 8);
  return type.kind === 'decimal' ? formatDecimal(BigInt(integer), type.scale) : integer;
}

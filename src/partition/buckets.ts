import type { Column } from '../batch/column.ts';
import { type Datum, type DatumMap, unscaledOf } from '../schema/datum.ts';
import type { DataType } from '../schema/types.ts';

/** Splits each folder's rows among `count` files by Spark's hash of `columns`. */
export interface BucketSpec {
  /** How many buckets. */
  readonly count: number;
  /** The columns to hash, in order. */
  readonly columns: readonly string[];
}

const SEED = 42;

/** Up to this precision Spark holds a decimal in a long. */
const LONG_DECIMAL_DIGITS = 18;

const bits = new DataView(new ArrayBuffer(8));

/** Sets `out[row]` to Spark's `pmod(hash(columns), count)`: the row's partition of a DataFrame, or its bucket. */
export function placeRows(columns: readonly Column[], length: number, count: number, out: Int32Array): void {
  out.fill(SEED, 0, length);
  for (const column of columns) {
    for (let row = 0; row < length; row++) {
      if (column.nulls[row] === 0) out[row] = hashSlot(column, row, out[row]);
    }
  }
  for (let row = 0; row < length; row++) out[row] = ((out[row] % count) + count) % count;
}

function hashSlot(column: Column, row: number, seed: number): number {
  const { type, words } = column;
  if (column.slotKind === 'number') return hashNumber(type, column.numbers[row], seed);
  if (column.slotKind === 'int64') return hashWords(words[2 * row], words[2 * row + 1], seed);
  if (type.kind !== 'string' && type.kind !== 'binary') return hashDatum(type, column.get(row), seed);
  return hashBytes(column.heap.bytes, seed, column.start(row), column.end(row));
}

function hashDatum(type: DataType, datum: Datum, seed: number): number {
  if (datum === null) return seed;
  switch (type.kind) {
    case 'string':
    case 'json':
    case 'binary':
      return hashBytes(Buffer.from(datum as string | Uint8Array), seed);
    case 'long':
    case 'timestamp':
    case 'timestamp_ntz':
      return hashLong(datum as bigint, seed);
    case 'decimal': {
      const unscaled = unscaledOf(datum as string);
      if (type.precision <= LONG_DECIMAL_DIGITS) return hashLong(unscaled, seed);
      return hashBytes(twosComplement(unscaled), seed);
    }
    case 'array':
      return (datum as Datum[]).reduce<number>((hash, item) => hashDatum(type.element, item, hash), seed);
    case 'struct':
      return type.fields.reduce(
        (hash, field, at) => hashDatum(field.type, (datum as Datum[])[at], hash),
        seed,
      );
    case 'map':
      return [...(datum as DatumMap)].reduce<number>(
        (hash, [key, item]) => hashDatum(type.value, item, hashDatum(type.key, key, hash)),
        seed,
      );
    default:
      return hashNumber(type, Number(datum), seed);
  }
}

function hashNumber({ kind }: DataType, value: number, seed: number): number {
  // Adding zero turns -0 into 0, and Java gives every NaN the same bits.
  if (kind === 'double') {
    if (Number.isNaN(value)) return hashWords(0, 0x7ff80000, seed);
    bits.setFloat64(0, value + 0);
    return hashWords(bits.getInt32(4), bits.getInt32(0), seed);
  }
  if (kind === 'float') {
    bits.setFloat32(0, value + 0);
    return finish(mix(seed, Number.isNaN(value) ? 0x7fc00000 : bits.getInt32(0)), 4);
  }
  return finish(mix(seed, value), 4);
}

function hashLong(value: bigint, seed: number): number {
  bits.setBigInt64(0, value);
  return hashWords(bits.getInt32(4), bits.getInt32(0), seed);
}

function hashWords(low: number, high: number, seed: number): number {
  return finish(mix(mix(seed, low), high), 8);
}

/** Unlike standard Murmur3, Spark mixes each of the last bytes as a signed word of its own. */
export function hashBytes(bytes: Uint8Array, seed: number, start = 0, end = bytes.length): number {
  let hash = seed;
  let at = start;
  for (; at + 4 <= end; at += 4) {
    hash = mix(hash, bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24));
  }
  for (; at < end; at++) hash = mix(hash, (bytes[at] << 24) >> 24);
  return finish(hash, end - start);
}

/** Java's `BigInteger.toByteArray`: big-endian, in the fewest bytes that keep the sign. */
function twosComplement(value: bigint): Uint8Array {
  let length = 1;
  while (BigInt.asIntN(8 * length, value) !== value) length++;
  const hex = BigInt.asUintN(8 * length, value).toString(16);
  return Buffer.from(hex.padStart(2 * length, '0'), 'hex');
}

function mix(hash: number, word: number): number {
  const scrambled = Math.imul(rotateLeft(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593);
  return (Math.imul(rotateLeft(hash ^ scrambled, 13), 5) + 0xe6546b64) | 0;
}

function finish(mixed: number, length: number): number {
  let hash = mixed ^ length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

function rotateLeft(word: number, count: number): number {
  return (word << count) | (word >>> (32 - count));
}

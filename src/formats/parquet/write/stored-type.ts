import type { Column } from '../../../batch/column.ts';
import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import { DAY_MICROS } from '../../../schema/time.ts';
import { type DataType, isNested, type ScalarType } from '../../../schema/types.ts';
import { JULIAN_DAY_OF_1970, Physical } from '../spec.ts';
import { ValueArray } from './leaf-values.ts';

/** The physical type in which Parquet stores one of our scalar types. */
export interface StoredType {
  readonly physical: (typeof Physical)[keyof typeof Physical];
  /** The size of a value in bytes, or 0 if it varies. A boolean takes one byte until its page is written. */
  readonly width: number;
}

const INT32: StoredType = { physical: Physical.INT32, width: 4 };
const INT64: StoredType = { physical: Physical.INT64, width: 8 };

export function storedTypeOf(type: ScalarType): StoredType {
  switch (type.kind) {
    case 'boolean':
      return { physical: Physical.BOOLEAN, width: 1 };
    case 'byte':
    case 'short':
    case 'int':
    case 'date':
      return INT32;
    case 'long':
    case 'timestamp':
    case 'timestamp_ntz':
      return INT64;
    case 'float':
      return { physical: Physical.FLOAT, width: 4 };
    case 'double':
      return { physical: Physical.DOUBLE, width: 8 };
    case 'string':
    case 'json':
    case 'binary':
      return { physical: Physical.BYTE_ARRAY, width: 0 };
    case 'decimal':
      if (type.precision <= 9) return INT32;
      return type.precision <= 18 ? INT64 : { physical: Physical.FIXED_LEN_BYTE_ARRAY, width: 16 };
  }
}

/** The size of each stored value in bytes, or 0 if it varies. */
export function widthOf(type: DataType): number {
  return isNested(type) ? 0 : storedTypeOf(type).width;
}

/** Writes a fixed-width value as Parquet stores it. */
export function storeValue(column: Column, row: number, width: number, out: DataView, at: number): void {
  const { kind } = column.type;
  if (kind === 'decimal') storeDecimal(column.heap, column.start(row), column.end(row), width, out, at);
  else if (kind === 'float') out.setFloat32(at, column.numbers[row], true);
  else if (width === 1) out.setUint8(at, column.numbers[row]);
  else if (width === 4) out.setInt32(at, column.numbers[row], true);
  else {
    out.setInt32(at, column.words[2 * row], true);
    out.setInt32(at + 4, column.words[2 * row + 1], true);
  }
}

/** Undoes `storeValue`, but not for a decimal. For a value of varying width, `input` must be the column's heap. */
export function loadValue(column: Column, row: number, length: number, input: DataView, at: number): void {
  if (column.slotKind === 'bytes') column.setSlice(row, at, at + length);
  else if (column.type.kind === 'float') column.setNumber(row, input.getFloat32(at, true));
  else if (length === 1) column.setNumber(row, input.getUint8(at));
  else if (length === 4) column.setNumber(row, input.getInt32(at, true));
  else {
    column.nulls[row] = 0;
    column.words[2 * row] = input.getInt32(at, true);
    column.words[2 * row + 1] = input.getInt32(at + 4, true);
  }
}

const MINUS = 0x2d;
const ZERO = 0x30;
const TWO_TO_32 = 2 ** 32;

/** Scratch space for a 128-bit integer, low word first. */
const words = new Uint32Array(4);

/** Writes a decimal's text as an unscaled integer of `width` bytes: big-endian if 16, and otherwise little-endian. */
function storeDecimal(
  text: ByteBuffer,
  start: number,
  end: number,
  width: number,
  out: DataView,
  at: number,
): void {
  const count = width / 4;
  const sign = text.bytes[start] === MINUS ? -1 : 1;
  for (let word = 0; word < count; word++) words[word] = 0;

  for (let index = start; index < end; index++) {
    const digit = text.bytes[index] - ZERO;
    if (digit < 0) continue;
    let carry = sign * digit;
    for (let word = 0; word < count; word++) {
      const sum = words[word] * 10 + carry;
      words[word] = sum;
      carry = Math.floor(sum / TWO_TO_32);
    }
  }

  for (let word = 0; word < count; word++) {
    if (width === 16) out.setUint32(at + 12 - 4 * word, words[word]);
    else out.setUint32(at + 4 * word, words[word], true);
  }
}

export const INT96: StoredType = { physical: Physical.INT96, width: 12 };

/** Converts microseconds since 1970 to INT96, Spark's default: nanoseconds within the day, then the Julian day. */
export function toInt96(times: ValueArray): ValueArray {
  const converted = ValueArray.allocate(times.kernels, times.count, INT96.width);
  const { view } = times.kernels.memory;

  for (let index = 0; index < times.count; index++) {
    const micros = view.getBigInt64(times.startOf(index), true);
    const withinDay = ((micros % DAY_MICROS) + DAY_MICROS) % DAY_MICROS;
    const day = Number((micros - withinDay) / DAY_MICROS);
    view.setBigInt64(converted.startOf(index), withinDay * 1000n, true);
    view.setInt32(converted.startOf(index) + 8, day + JULIAN_DAY_OF_1970, true);
  }
  return converted;
}

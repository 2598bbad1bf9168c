import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import type { ScalarType } from '../../../schema/types.ts';
import { Physical } from '../spec.ts';

/** The Parquet type that holds one of ours. */
export interface StoredType {
  readonly physical: (typeof Physical)[keyof typeof Physical];
  /** The bytes of one value, or 0 if they vary. A boolean has one until its page is written. */
  readonly width: number;
}

const INT32: StoredType = { physical: Physical.INT32, width: 4 };
const INT64: StoredType = { physical: Physical.INT64, width: 8 };

export function storedTypeOf(type: ScalarType): StoredType {
  switch (type.kind) {
    case 'boolean':
      return { physical: Physical.BOOLEAN, width: 1 };
    case 'int':
    case 'date':
      return INT32;
    case 'long':
    case 'timestamp':
      return INT64;
    case 'float':
      return { physical: Physical.FLOAT, width: 4 };
    case 'double':
      return { physical: Physical.DOUBLE, width: 8 };
    case 'string':
    case 'binary':
      return { physical: Physical.BYTE_ARRAY, width: 0 };
    case 'decimal':
      if (type.precision <= 9) return INT32;
      return type.precision <= 18 ? INT64 : { physical: Physical.FIXED_LEN_BYTE_ARRAY, width: 16 };
  }
}

const MINUS = 0x2d;
const ZERO = 0x30;
const TWO_TO_32 = 2 ** 32;

/** A 128-bit integer, low word first. */
const words = new Uint32Array(4);

/** Writes the digits of a decimal's text as one integer of `width` bytes. Only the widest is big-endian. */
export function storeDecimal(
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

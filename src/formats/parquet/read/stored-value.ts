// The inverses of the decoders, by which a value is looked up in a Bloom filter.

import { type Datum, parseUnscaled } from '../../../schema/datum.ts';
import { WIDEST_DECIMAL } from './decimals.ts';

/**
 * Gives the bytes that would decode to a datum, of the leaf's type or of one that `decodesAs` allows. It gives
 * `undefined` if several might. If none would, the result does not matter, since no row can match.
 */
export type Encode = (datum: NonNullable<Datum>) => Uint8Array | undefined;

/** `unit` is how many of the datum's units make one that is stored. */
export function encodeIntegers(width: number, unit = 1n): Encode {
  return (datum) => {
    if (typeof datum === 'bigint') return littleEndian(datum / unit, width);
    return Number.isInteger(datum) ? littleEndian(BigInt(datum as number), width) : undefined;
  };
}

/** Zero and NaN are not encoded, since each has several forms. */
export function encodeFloats(width: number): Encode {
  const Floats = width === 4 ? Float32Array : Float64Array;
  return (datum) => (datum ? new Uint8Array(Floats.of(datum as number).buffer) : undefined);
}

/** A decimal of varying length is not encoded, since its writer may have padded it to any length. */
export function encodeDecimals(scale: number, width: number, isBigEndian: boolean): Encode {
  return (datum) => {
    const unscaled = parseUnscaled(datum as string, WIDEST_DECIMAL.precision, scale);
    if (unscaled === undefined || width === 0 || width > WIDEST_DECIMAL.bytes) return undefined;
    const bytes = littleEndian(unscaled, width);
    return isBigEndian ? bytes.reverse() : bytes;
  };
}

export const encodeBytes: Encode = (datum) =>
  typeof datum === 'string' ? Buffer.from(datum) : (datum as Uint8Array);

export const encodeUuid: Encode = (datum) => Buffer.from((datum as string).replaceAll('-', ''), 'hex');

function littleEndian(value: bigint, width: number): Uint8Array {
  const bytes = Buffer.allocUnsafe(8 * Math.ceil(width / 8));
  for (let at = 0; at < width; at += 8) bytes.writeBigInt64LE(BigInt.asIntN(64, value >> BigInt(8 * at)), at);
  return bytes.subarray(0, width);
}

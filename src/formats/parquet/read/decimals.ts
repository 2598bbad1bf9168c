// Parquet stores a decimal as an unscaled integer, and a batch holds its text.

import type { Column } from '../../../batch/column.ts';
import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import { formatDecimal } from '../../../schema/datum.ts';
import { damaged } from './errors.ts';
import { type DecodePlain, eachValue } from './plain.ts';

/** The widest decimal that is read, which is Arrow's decimal256. */
export const WIDEST_DECIMAL = { precision: 76, bytes: 32 };

/** Gives a number for a safe integer, as most values are, since a bigint is several times as slow. */
export type IntegerAt = (input: ByteBuffer, start: number, end: number) => number | bigint;

export const int32At: IntegerAt = ({ view }, at) => view.getInt32(at, true);

export const int64At: IntegerAt = ({ view }, at) => {
  const value = view.getInt32(at + 4, true) * 2 ** 32 + view.getUint32(at, true);
  return Number.isSafeInteger(value) ? value : view.getBigInt64(at, true);
};

export const uint64At: IntegerAt = ({ view }, at) => view.getBigUint64(at, true);

export const bigEndianAt: IntegerAt = ({ bytes }, start, end) => {
  if (end - start > WIDEST_DECIMAL.bytes) throw damaged(`a decimal takes ${end - start} bytes`);
  let value = start < end && bytes[start] >= 0x80 ? -1 : 0;
  for (let at = start; at < end; at++) value = value * 256 + bytes[at];
  // Near the limit, a negative value may have been rounded before its last byte was added.
  if (Math.abs(value) < 2 ** 52) return value;
  return BigInt.asIntN(8 * (end - start), BigInt(`0x${bytes.toString('hex', start, end)}`));
};

/** The column may have a larger scale than the file. */
export function decimalDecoder(
  precision: number,
  scale: number,
  width: number,
  integerAt: IntegerAt,
): DecodePlain {
  const bigLimit = 10n ** BigInt(precision);
  const smallLimit = Number(bigLimit);
  return eachValue(width, (column, row, input, start, end) => {
    const unscaled = integerAt(input, start, end);
    const limit = typeof unscaled === 'number' ? smallLimit : bigLimit;
    if (unscaled >= limit || unscaled <= -limit) throw damaged(`a decimal has more than ${precision} digits`);

    const zeros = column.type.kind === 'decimal' ? column.type.scale - scale : 0;
    if (typeof unscaled === 'number' && zeros === 0) setDecimal(column, row, unscaled, scale);
    else column.setText(row, formatDecimal(BigInt(unscaled) * 10n ** BigInt(zeros), scale + zeros));
  });
}

const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;

/** Writes what `formatDecimal` gives, without making a string. */
function setDecimal(column: Column, row: number, unscaled: number, scale: number): void {
  let rest = Math.abs(unscaled);
  let digits = 1;
  for (let power = 10; power <= rest; power *= 10) digits++;
  digits = Math.max(digits, scale + 1);

  const { heap } = column;
  const start = heap.skip(Number(unscaled < 0) + digits + Number(scale > 0));
  const { bytes } = heap;
  if (unscaled < 0) bytes[start] = MINUS;
  for (let place = 0, at = heap.length; place < digits; place++) {
    if (place === scale && scale > 0) bytes[--at] = POINT;
    const tens = Math.floor(rest / 10);
    bytes[--at] = ZERO + (rest - 10 * tens);
    rest = tens;
  }
  column.setSlice(row, start, heap.length);
}

// Each function takes at least one item, and writes two to `out`: the minimum, and then the maximum.

import { commonPrefixLength, copy } from './bytes';
import { itemBytes, lengthOf, startOf } from './items';

/** For signed integers of 4 or 8 bytes. */
export function integerMinMax(items: usize, count: u32, width: u32, out: usize): void {
  if (width === 4) numberMinMax<i32>(items, count, out);
  else numberMinMax<i64>(items, count, out);
}

/** Both are NaN if any value is, and -0 is less than 0. */
export function floatMinMax(items: usize, count: u32, width: u32, out: usize): void {
  if (width === 4) numberMinMax<f32>(items, count, out);
  else numberMinMax<f64>(items, count, out);
}

function numberMinMax<T>(items: usize, count: u32, out: usize): void {
  assert(count > 0);
  let least = load<T>(items);
  let greatest = least;
  for (let index: u32 = 1; index < count; index++) {
    const value = load<T>(items + index * sizeof<T>());
    least = min<T>(least, value);
    greatest = max<T>(greatest, value);
  }
  store<T>(out, least);
  store<T>(out + sizeof<T>(), greatest);
}

/** Compares bytes as unsigned, except that the first is signed if the values are big-endian integers. */
export function bytesMinMax(items: usize, count: u32, width: u32, isSigned: bool, out: usize): void {
  assert(count > 0);
  const step = itemBytes(width);
  let least = items;
  let greatest = items;
  for (let item = items + step; item < items + count * step; item += step) {
    if (isLess(item, least, width, isSigned)) least = item;
    else if (isLess(greatest, item, width, isSigned)) greatest = item;
  }
  copy(out, least, step);
  copy(out + step, greatest, step);
}

function isLess(a: usize, b: usize, width: u32, isSigned: bool): bool {
  const aStart = startOf(a, width);
  const bStart = startOf(b, width);
  const shorter = usize(min(lengthOf(a, width), lengthOf(b, width)));
  const offset = commonPrefixLength(aStart, bStart, shorter);
  if (offset === shorter) return lengthOf(a, width) < lengthOf(b, width);
  if (isSigned && offset === 0) return load<i8>(aStart) < load<i8>(bStart);
  return load<u8>(aStart + offset) < load<u8>(bStart + offset);
}

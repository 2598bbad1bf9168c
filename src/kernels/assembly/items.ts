// A column's non-null values are an array of *items*. If the values have a fixed width, an item is the value itself.
// If their width varies, which is stated as a width of 0, it is a *slice*: the value's address and length, as two u32.

export const SLICE_BYTES: u32 = 8;

export function itemBytes(width: u32): u32 {
  return width === 0 ? SLICE_BYTES : width;
}

export function startOf(item: usize, width: u32): usize {
  return width === 0 ? usize(load<u32>(item)) : item;
}

export function lengthOf(item: usize, width: u32): u32 {
  return width === 0 ? load<u32>(item, 4) : width;
}

export function setSlice(item: usize, start: usize, length: u32): void {
  store<u32>(item, u32(start));
  store<u32>(item, length, 4);
}

/** Many slices may stand for one entry of a dictionary, so the total may pass 32 bits. */
export function totalLength(slices: usize, count: u32): f64 {
  let total: u64 = 0;
  for (let index: u32 = 0; index < count; index++) total += u64(lengthOf(slices + index * SLICE_BYTES, 0));
  return f64(total);
}

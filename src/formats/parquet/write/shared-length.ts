/** Where the bytes at `a` and `b` first differ, looking from the offset `from` up to `length`. */
export function sharedLength(view: DataView, a: number, b: number, from: number, length: number): number {
  let offset = from;
  for (; offset + 4 <= length; offset += 4) {
    const difference = view.getInt32(a + offset) ^ view.getInt32(b + offset);
    if (difference !== 0) return offset + (Math.clz32(difference) >> 3);
  }
  while (offset < length && view.getUint8(a + offset) === view.getUint8(b + offset)) offset++;
  return offset;
}

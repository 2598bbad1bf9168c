import type { ByteBuffer } from '../../../core/byte-buffer.ts';

// Up to this length a loop in JavaScript beats a call into the runtime.
const SHORT_COPY = 192;

/** Copies into room that is already reserved, anywhere in `to`. */
export function copyBytes(from: ByteBuffer, start: number, length: number, to: ByteBuffer, at: number): void {
  const input = from.view;
  const output = to.view;
  if (length < 4) {
    for (let index = 0; index < length; index++) output.setUint8(at + index, input.getUint8(start + index));
  } else if (length <= SHORT_COPY) {
    // The last word may overlap the one before.
    const last = length - 4;
    for (let index = 0; index < last; index += 4) {
      output.setInt32(at + index, input.getInt32(start + index, true), true);
    }
    output.setInt32(at + last, input.getInt32(start + last, true), true);
  } else {
    from.bytes.copy(to.bytes, at, start, start + length);
  }
}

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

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

import type { ByteBuffer } from '../../core/byte-buffer.ts';
import { bytesBelow, bytesEqual, fourOf, QUOTE, SPACE } from './ascii.ts';

const QUOTES = fourOf(QUOTE);
const SPACES = fourOf(SPACE);

/** Appends text as it is, unless it holds a quote, a control character or the byte `special`. */
export function copyPlain(
  out: ByteBuffer,
  source: ByteBuffer,
  start: number,
  end: number,
  special: number,
): boolean {
  const count = end - start;
  out.reserve(count);
  const shift = out.length - start;

  if (count < 4) {
    for (let at = start; at < end; at++) {
      const byte = source.bytes[at];
      if (byte < SPACE || byte === QUOTE || byte === special) return false;
      out.bytes[at + shift] = byte;
    }
  } else {
    const input = source.view;
    const output = out.view;
    const specials = fourOf(special);
    for (let next = start; next < end; next += 4) {
      // The last word overlaps the one before it.
      const at = Math.min(next, end - 4);
      const word = input.getInt32(at, true);
      if ((bytesBelow(word, SPACES) | bytesEqual(word, QUOTES) | bytesEqual(word, specials)) !== 0)
        return false;
      output.setInt32(at + shift, word, true);
    }
  }
  out.length += count;
  return true;
}

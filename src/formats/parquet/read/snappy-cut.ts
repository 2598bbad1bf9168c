import { ByteBuffer } from '../../../core/byte-buffer.ts';
import { appendVarint } from '../write/thrift-writer.ts';
import type { Cursor } from './cursor.ts';

/** The usual encoders compress each block of this size by itself. */
const BLOCK_BYTES = 64 * 1024;

/** By the low two bits of an element's tag. */
const LITERAL = 0;
const NEAR_COPY = 1;
const COPY = 2;

/** From this length on, a literal's length follows its tag, in one to four bytes. */
const LONG_LITERAL = 60;

/** A Snappy stream of its own, good until the next is asked for. */
export interface SnappyPiece {
  readonly stream: Uint8Array;
  /** Uncompressed. */
  readonly size: number;
}

/**
 * Cuts the rest of a stream, which unpacks to `size` bytes, between its blocks. It stops with `input` at the
 * first block that is not all there or does not stand alone.
 */
export function* cutSnappy(input: Cursor, size: number, pieceSize: number): Generator<SnappyPiece> {
  const stream = new ByteBuffer();
  for (let rest = size; ; ) {
    const start = input.at;
    let taken = 0;
    while (taken < Math.min(rest, pieceSize)) {
      const blockSize = Math.min(BLOCK_BYTES, rest - taken);
      if (!skipBlock(input, blockSize)) break;
      taken += blockSize;
    }
    if (taken === 0) return;

    stream.length = 0;
    appendVarint(stream, taken);
    stream.appendSlice(input.buffer, start, input.at);
    yield { stream: stream.contents(), size: taken };
    rest -= taken;
  }
}

/** Moves past elements that make exactly `size` bytes and copy from none before them, or else stays. */
function skipBlock(input: Cursor, size: number): boolean {
  const { bytes } = input.buffer;
  let { at } = input;
  let made = 0;

  while (made < size && at < input.end) {
    const kind = bytes[at] & 3;
    const code = bytes[at++] >> 2;
    if (kind === LITERAL) {
      const lengthBytes = Math.max(0, code - LONG_LITERAL + 1);
      if (at + lengthBytes > input.end) return false;
      const length = 1 + (lengthBytes === 0 ? code : bytes.readUIntLE(at, lengthBytes));
      made += length;
      at += lengthBytes + length;
    } else if (kind === NEAR_COPY && (((code >> 3) << 8) | bytes[at]) <= made) {
      made += 4 + (code & 7);
      at += 1;
    } else if (kind === COPY && (bytes[at] | (bytes[at + 1] << 8)) <= made) {
      made += 1 + code;
      at += 2;
    } else {
      return false;
    }
  }

  if (made !== size || at > input.end) return false;
  input.at = at;
  return true;
}

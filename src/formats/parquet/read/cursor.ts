import { ByteBuffer } from '../../../core/byte-buffer.ts';
import { MAX_VARINT_BYTES } from '../spec.ts';
import { damaged } from './errors.ts';

/** A read position in a buffer. Every length that the file claims is checked here, against `end`. */
export class Cursor {
  buffer: ByteBuffer;
  end: number;
  at: number;

  constructor(buffer: ByteBuffer, at = 0, end = buffer.length) {
    this.buffer = buffer;
    this.at = at;
    this.end = end;
  }

  static over(bytes: Uint8Array): Cursor {
    return new Cursor(ByteBuffer.over(bytes));
  }

  get remaining(): number {
    return this.end - this.at;
  }

  /** Advances by `count` bytes, and returns the offset at which they start. */
  take(count: number): number {
    const start = this.at;
    if (!(count >= 0 && count <= this.end - start))
      throw damaged('a part of it is shorter than its stated length');
    this.at = start + count;
    return start;
  }

  part(count: number): Cursor {
    return new Cursor(this.buffer, this.take(count), this.at);
  }

  bytes(count: number): Buffer {
    return this.buffer.bytes.subarray(this.take(count), this.at);
  }

  byte(): number {
    return this.buffer.bytes[this.take(1)];
  }

  int32(): number {
    return this.buffer.view.getInt32(this.take(4), true);
  }

  /** The result is exact up to 2^53, which is above every valid size or count. */
  varint(): number {
    let value = 0;
    for (let count = 0, scale = 1; count < MAX_VARINT_BYTES; count++, scale *= 0x80) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw damaged('a variable-length integer is too long');
  }

  zigzag(): number {
    const value = this.varint();
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  bigZigzag(): bigint {
    const start = this.at;
    this.varint();
    let value = 0n;
    for (let at = this.at - 1; at >= start; at--)
      value = (value << 7n) | BigInt(this.buffer.bytes[at] & 0x7f);
    return (value >> 1n) ^ -(value & 1n);
  }
}

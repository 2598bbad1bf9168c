// Up to these lengths a loop in JavaScript beats a call into the runtime.
const SHORT_COPY = 192;
const SHORT_TEXT = 24;

const LONG_COPY = 4096;

/** `set` copies shared memory a byte at a time. `fill` uses `memcpy` but costs more to call, so it gets long copies. */
function copyBytes(source: Uint8Array, target: Buffer, offset: number): void {
  if (source.length > LONG_COPY) target.fill(source, offset, offset + source.length);
  else target.set(source, offset);
}

/**
 * A growable byte array. A hot loop may call `reserve`, write to `bytes` or `view`, and then advance `length` itself.
 * Growing replaces `bytes` and `view`, but offsets stay valid.
 */
export class ByteBuffer {
  bytes: Buffer;
  view: DataView;
  length = 0;

  constructor(capacity = 256) {
    this.bytes = Buffer.allocUnsafeSlow(capacity);
    this.view = new DataView(this.bytes.buffer);
  }

  /** Wraps `bytes` without copying. The memory is shared until the buffer grows. */
  static over(bytes: Uint8Array): ByteBuffer {
    const buffer = new ByteBuffer(0);
    buffer.bytes = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    buffer.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    buffer.length = bytes.length;
    return buffer;
  }

  reserve(extra: number): void {
    if (this.length + extra > this.bytes.length) this.#grow(this.length + extra);
  }

  /** Appends `count` bytes for the caller to fill in, and returns their offset. */
  skip(count: number): number {
    this.reserve(count);
    this.length += count;
    return this.length - count;
  }

  #grow(needed: number): void {
    const bytes = Buffer.allocUnsafeSlow(Math.max(needed, this.bytes.length * 2));
    this.bytes.copy(bytes, 0, 0, this.length);
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
  }

  appendByte(byte: number): void {
    this.reserve(1);
    this.bytes[this.length++] = byte;
  }

  append(bytes: Uint8Array): void {
    this.reserve(bytes.length);
    copyBytes(bytes, this.bytes, this.length);
    this.length += bytes.length;
  }

  /** Copies to `offset` without changing `length`. The caller must have reserved the room. */
  write(offset: number, bytes: Uint8Array): void {
    copyBytes(bytes, this.bytes, offset);
  }

  appendSlice(source: ByteBuffer, start: number, end: number): void {
    this.reserve(end - start);
    this.writeSlice(this.length, source, start, end);
    this.length += end - start;
  }

  /** Like `write`, for a part of another buffer. */
  writeSlice(offset: number, source: ByteBuffer, start: number, end: number): void {
    const input = source.view;
    const output = this.view;
    const count = end - start;
    if (count > LONG_COPY) {
      copyBytes(source.bytes.subarray(start, end), this.bytes, offset);
    } else if (count > SHORT_COPY) {
      source.bytes.copy(this.bytes, offset, start, end);
    } else if (count < 4) {
      for (let index = 0; index < count; index++)
        output.setUint8(offset + index, input.getUint8(start + index));
    } else {
      // A double carries eight bytes unchanged, unless they spell a NaN. It is several times faster than a bigint.
      let index = 0;
      for (; index + 8 <= count; index += 8) {
        const eight = input.getFloat64(start + index, true);
        if (Number.isNaN(eight)) break;
        output.setFloat64(offset + index, eight, true);
      }
      // The rest goes four bytes at a time. The last four may overlap the four before them.
      const last = count - 4;
      for (; index < last; index += 4)
        output.setInt32(offset + index, input.getInt32(start + index, true), true);
      output.setInt32(offset + last, input.getInt32(start + last, true), true);
    }
  }

  /** Appends text as UTF-8. Returns `false` if it held a lone surrogate, which is written as U+FFFD. */
  appendText(text: string): boolean {
    this.reserve(text.length * 3);
    if (text.length <= SHORT_TEXT && this.#appendWithoutSurrogates(text)) return true;

    const size = this.bytes.write(text, this.length);
    this.length += size;
    return size === text.length || text.isWellFormed();
  }

  #appendWithoutSurrogates(text: string): boolean {
    const { bytes } = this;
    const count = text.length;
    let at = this.length;
    for (let index = 0; index < count; index++) {
      const code = text.charCodeAt(index);
      if (code < 0x80) {
        bytes[at++] = code;
      } else if (code < 0x800) {
        bytes[at++] = 0xc0 | (code >> 6);
        bytes[at++] = 0x80 | (code & 0x3f);
      } else if (code < 0xd800) {
        bytes[at++] = 0xe0 | (code >> 12);
        bytes[at++] = 0x80 | ((code >> 6) & 0x3f);
        bytes[at++] = 0x80 | (code & 0x3f);
      } else {
        return false;
      }
    }
    this.length = at;
    return true;
  }

  /** Whether the bytes at `offset` equal the contents of `other`. The caller must know that there are enough of them. */
  hasAt(offset: number, other: ByteBuffer): boolean {
    const { view, length } = other;
    if (length < 4) return this.compareSlice(offset, offset + length, other, 0, length) === 0;

    // The last four bytes may overlap the four before them.
    const last = length - 4;
    for (let index = 0; index < last; index += 4) {
      if (this.view.getInt32(offset + index, true) !== view.getInt32(index, true)) return false;
    }
    return this.view.getInt32(offset + last, true) === view.getInt32(last, true);
  }

  /** Orders this buffer's bytes from `start` to `end` against a range of `other`, as `Buffer.compare` would. */
  compareSlice(start: number, end: number, other: ByteBuffer, otherStart: number, otherEnd: number): number {
    const count = Math.min(end - start, otherEnd - otherStart);
    for (let index = 0; index < count; index++) {
      const order = this.bytes[start + index] - other.bytes[otherStart + index];
      if (order !== 0) return order;
    }
    return end - start - (otherEnd - otherStart);
  }

  /** A view of the bytes written so far, not a copy. */
  contents(): Buffer {
    return this.bytes.subarray(0, this.length);
  }
}

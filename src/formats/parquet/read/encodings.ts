import { ByteBuffer } from '../../../core/byte-buffer.ts';
import { Encoding, MAX_PAGE_BYTES, MAX_PAGE_VALUES, Physical } from '../spec.ts';
import { Cursor } from './cursor.ts';
import { damaged, tooLarge, unsupported } from './errors.ts';
import type { Scalar } from './scalar.ts';

/** Reads the RLE/bit-packing hybrid encoding incrementally, since one run may hold billions of values. */
export class HybridReader {
  readonly #input: Cursor;
  readonly #bits: number;
  #left = 0;
  /** The number that the run repeats, or `undefined` if the run is bit-packed. */
  #repeated?: number;
  /** The position in a bit-packed run, as a byte and a bit within it. */
  #byte = 0;
  #bit = 0;

  constructor(input: Cursor, bits: number) {
    if (bits > 32) throw damaged(`dictionary indices claim ${bits} bits`);
    this.#input = input;
    this.#bits = bits;
  }

  /** Returns a reader of PLAIN booleans, which are single bits with no run header. */
  static ofBits(input: Cursor): HybridReader {
    const reader = new HybridReader(input, 1);
    reader.#startPacked(input.remaining);
    return reader;
  }

  /** Reads `count` numbers into `out`, and throws if any is above `max`. */
  read(out: Uint8Array | Int32Array, count: number, max: number): void {
    for (let done = 0; done < count; ) {
      while (this.#left === 0) this.#startRun();
      const end = Math.min(count, done + this.#left);
      const largest = this.#repeated ?? this.#unpack(out, done, end);
      if (largest > max) throw damaged('a level or dictionary index is out of range');
      if (this.#repeated !== undefined) out.fill(largest, done, end);
      this.#left -= end - done;
      done = end;
    }
  }

  #startRun(): void {
    const header = this.#input.varint();
    const length = Math.floor(header / 2);
    if (header % 2 === 1 && this.#bits > 0) {
      // Some writers leave out the last group's padding.
      this.#startPacked(Math.min(length * this.#bits, this.#input.remaining));
      return;
    }

    this.#left = header % 2 === 1 ? 8 * length : length;
    this.#repeated = 0;
    for (let shift = 0; shift < this.#bits; shift += 8) this.#repeated += this.#input.byte() * 2 ** shift;
  }

  #startPacked(byteCount: number): void {
    this.#left = Math.floor((8 * byteCount) / this.#bits);
    this.#repeated = undefined;
    this.#byte = this.#input.take(byteCount);
    this.#bit = 0;
  }

  /** Unpacks numbers into `out`, and returns the largest. */
  #unpack(out: Uint8Array | Int32Array, from: number, to: number): number {
    const { bytes } = this.#input.buffer;
    const bits = this.#bits;
    const mask = -1 >>> (32 - bits);
    let byte = this.#byte;
    let bit = this.#bit;
    let largest = 0;

    for (let index = from; index < to; index++) {
      let held = bytes[byte] >> bit;
      for (let shift = 8 - bit, next = byte + 1; shift < bits; shift += 8) held |= bytes[next++] << shift;
      const number = (held & mask) >>> 0;
      out[index] = number;
      if (number > largest) largest = number;
      byte += (bit + bits) >> 3;
      bit = (bit + bits) & 7;
    }

    this.#byte = byte;
    this.#bit = bit;
    return largest;
  }
}

// A page in a delta or byte-stream-split encoding is converted to PLAIN, so that each type needs only one decoder.

export const SMALLER_PAGES = 'Write the file again with smaller pages or row groups';

/** `maxCount` is the page's count of values and nulls. */
export function toPlain(
  input: Cursor,
  encoding: number,
  { physical, width }: Scalar,
  maxCount: number,
): Cursor {
  const isInteger = physical === Physical.INT32 || physical === Physical.INT64;
  const isBytes = physical === Physical.BYTE_ARRAY || physical === Physical.FIXED_LEN_BYTE_ARRAY;

  if (encoding === Encoding.PLAIN || input.remaining === 0) return input;
  if (encoding === Encoding.BYTE_STREAM_SPLIT && width > 0) return joinStreams(input, width);
  if (encoding === Encoding.DELTA_BINARY_PACKED && isInteger) {
    const integers = width === 4 ? deltaInts(input, maxCount) : deltaLongs(input, maxCount);
    return Cursor.over(new Uint8Array(integers.buffer));
  }
  if (encoding === Encoding.DELTA_LENGTH_BYTE_ARRAY && isBytes) {
    const lengths = deltaInts(input, maxCount);
    return joinParts(input, new Int32Array(lengths.length), lengths, width);
  }
  if (encoding === Encoding.DELTA_BYTE_ARRAY && isBytes) {
    const prefixes = deltaInts(input, maxCount);
    return joinParts(input, prefixes, deltaInts(input, maxCount), width);
  }
  throw unsupported(
    `a page has encoding ${encoding}`,
    'Write the file again with PLAIN or dictionary encoding',
  );
}

function joinStreams(input: Cursor, width: number): Cursor {
  const streams = input.bytes(input.remaining);
  const count = streams.length / width;
  if (!Number.isInteger(count)) throw damaged('a page ends within a value');

  const plain = new Uint8Array(streams.length);
  for (let stream = 0, from = 0; stream < width; stream++) {
    for (let to = stream; to < plain.length; to += width) plain[to] = streams[from++];
  }
  return Cursor.over(plain);
}

/** Each value is a prefix of the one before, and then a suffix from the input. */
function joinParts(input: Cursor, prefixes: Int32Array, suffixes: Int32Array, width: number): Cursor {
  const size = joinedSize(prefixes, suffixes, width);
  if (size > MAX_PAGE_BYTES)
    throw tooLarge(`a page's values take ${size} bytes`, MAX_PAGE_BYTES, SMALLER_PAGES);

  const plain = new ByteBuffer(size);
  let previous = 0;
  for (let index = 0; index < suffixes.length; index++) {
    if (width === 0) plain.length = plain.bytes.writeInt32LE(prefixes[index] + suffixes[index], plain.length);
    const start = plain.length;
    plain.appendSlice(plain, previous, previous + prefixes[index]);
    plain.appendSlice(input.buffer, input.take(suffixes[index]), input.at);
    previous = start;
  }
  return new Cursor(plain);
}

function joinedSize(prefixes: Int32Array, suffixes: Int32Array, width: number): number {
  let size = 0;
  for (let index = 0, length = 0; index < suffixes.length; index++) {
    const follows = prefixes[index] >= 0 && prefixes[index] <= length && suffixes[index] >= 0;
    length = prefixes[index] + suffixes[index];
    if (!follows || (width > 0 && length !== width)) throw damaged('a value has an impossible length');
    size += width || 4 + length;
  }
  return size;
}

/** Decodes as 64 bits and keeps the low half, which is correct because the sums wrap around. */
function deltaInts(input: Cursor, maxCount: number): Int32Array {
  const words = new Int32Array(deltaLongs(input, maxCount).buffer);
  const ints = new Int32Array(words.length / 2);
  for (let index = 0; index < ints.length; index++) ints[index] = words[2 * index];
  return ints;
}

/** Decodes DELTA_BINARY_PACKED, where each block has a minimum delta and its miniblocks hold what is added to it. */
function deltaLongs(input: Cursor, maxCount: number): BigInt64Array {
  const blockSize = input.varint();
  const miniblocks = input.varint();
  const count = input.varint();
  const perMiniblock = blockSize / miniblocks;
  if (!(perMiniblock > 0 && perMiniblock % 8 === 0) || count > maxCount)
    throw damaged('a page has a bad header');
  if (count > MAX_PAGE_VALUES) throw tooLarge(`a page has ${count} values`, MAX_PAGE_VALUES, SMALLER_PAGES);

  const longs = new BigInt64Array(count);
  const words = new Int32Array(longs.buffer);
  longs[0] = input.bigZigzag();
  for (let done = 1; done < count; ) {
    const least = BigInt.asIntN(64, input.bigZigzag());
    const widths = input.bytes(miniblocks);
    for (let miniblock = 0; miniblock < miniblocks && done < count; miniblock++) {
      const end = Math.min(count, done + perMiniblock);
      unpackLongs(input.bytes((perMiniblock / 8) * widths[miniblock]), widths[miniblock], words, done, end);
      for (; done < end; done++) longs[done] = BigInt.asIntN(64, longs[done - 1] + least + longs[done]);
    }
  }
  return longs;
}

function unpackLongs(packed: Uint8Array, bits: number, words: Int32Array, from: number, to: number): void {
  if (bits > 64) throw damaged(`a difference claims ${bits} bits`);
  for (let index = from, start = 0; index < to; index++, start += bits) {
    words[2 * index] = bitsAt(packed, start, Math.min(bits, 32));
    words[2 * index + 1] = bitsAt(packed, start + 32, bits - 32);
  }
}

function bitsAt(packed: Uint8Array, start: number, bits: number): number {
  if (bits <= 0) return 0;
  let byte = start >>> 3;
  let held = packed[byte] >> (start & 7);
  for (let shift = 8 - (start & 7); shift < bits; shift += 8) held |= packed[++byte] << shift;
  return held & (-1 >>> (32 - bits));
}

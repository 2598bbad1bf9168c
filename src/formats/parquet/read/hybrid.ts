import type { Cursor } from './cursor.ts';
import { damaged } from './fault.ts';

/** Reads Parquet's mix of runs and bit packing a little at a time, since one run may stand for billions. */
export class HybridReader {
  readonly #input: Cursor;
  readonly #bits: number;
  #left = 0;
  /** The number that the run repeats, or `undefined` if the run is bit-packed. */
  #repeated?: number;
  /** Where a bit-packed run goes on: a byte, and a bit within it. */
  #byte = 0;
  #bit = 0;

  constructor(input: Cursor, bits: number) {
    if (bits > 32) throw damaged(`dictionary indices claim ${bits} bits`);
    this.#input = input;
    this.#bits = bits;
  }

  /** For single bits with no header. */
  static ofBits(input: Cursor): HybridReader {
    const reader = new HybridReader(input, 1);
    reader.#startPacked(input.remaining);
    return reader;
  }

  /** Fails at a number above `max`. */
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

  /** Gives the largest number. */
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

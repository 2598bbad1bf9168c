// Parquet's split block Bloom filter. A value's hash picks one block, and one bit in each of the block's eight words.

import type { ByteRange } from '../../core/storage.ts';
import { xxh64 } from './xxhash.ts';

export const BLOCK_BYTES = 32;

/** We neither write nor use a larger filter. Those of parquet-java take at most 1 MB by default. */
export const MAX_FILTER_BYTES = 4 * 1024 * 1024;

/** Where a filter and its header lie. Only ours have a checksum. */
export interface StoredFilter extends ByteRange {
  readonly checksum?: string;
}

const SALTS = Int32Array.of(
  0x47b6137b,
  0x44974d91,
  0x8824ad5b,
  0xa2b7289d,
  0x705495c7,
  0x2df1424b,
  0x9efc4947,
  0x5c6bfb31,
);

/** A value is given as a range of bytes: its PLAIN encoding, with no length prefix. */
export class BloomFilter {
  readonly #bits: DataView;
  readonly #blockCount: number;

  /** Shares the memory of `bitset`, which holds whole blocks. */
  constructor(bitset: Uint8Array) {
    this.#bits = new DataView(bitset.buffer, bitset.byteOffset, bitset.length);
    this.#blockCount = bitset.length / BLOCK_BYTES;
  }

  add(value: DataView, start: number, end: number): void {
    const bits = this.#bits;
    const hash = xxh64(value, start, end);
    for (let word = 0, at = this.#blockOf(hash[1]); word < SALTS.length; word++, at += 4)
      bits.setInt32(at, bits.getInt32(at, true) | bitOf(hash[0], word), true);
  }

  mayHave(value: DataView, start: number, end: number): boolean {
    const hash = xxh64(value, start, end);
    for (let word = 0, at = this.#blockOf(hash[1]); word < SALTS.length; word++, at += 4) {
      if ((this.#bits.getInt32(at, true) & bitOf(hash[0], word)) === 0) return false;
    }
    return true;
  }

  /** The block's offset. The product is exact for up to 2^21 blocks, which take 64 MB. */
  #blockOf(highWord: number): number {
    return Math.floor(((highWord >>> 0) * this.#blockCount) / 2 ** 32) * BLOCK_BYTES;
  }
}

function bitOf(lowWord: number, word: number): number {
  return 1 << (Math.imul(lowWord, SALTS[word]) >>> 27);
}

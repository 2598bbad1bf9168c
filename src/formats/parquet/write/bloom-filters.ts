import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import { BLOCK_BYTES, BloomFilter, MAX_FILTER_BYTES } from '../bloom-filter.ts';
import { Physical } from '../spec.ts';
import type { Leaf } from './file-schema.ts';
import type { ValueArray } from './leaf-values.ts';
import { ThriftWriter } from './thrift-writer.ts';

/** With this many, one absent value in 200 passes. Rounding the size up brings that as low as one in 10,000. */
const BITS_PER_VALUE = 12;

/**
 * A reader hashes the one form that it knows of a value, so it could miss a float's other zero or another NaN. Parquet
 * defines no filter for booleans, and readers use none for INT96.
 */
const FILTERED_TYPES: readonly number[] = [
  Physical.INT32,
  Physical.INT64,
  Physical.BYTE_ARRAY,
  Physical.FIXED_LEN_BYTE_ARRAY,
];

export function takesBloomFilter({ physical, path }: Leaf): boolean {
  return path.length === 1 && FILTERED_TYPES.includes(physical);
}

/** Appends a BloomFilterHeader and the filter of these values. Arrow reads only one whose size is a power of two. */
export function appendBloomFilter(out: ByteBuffer, values: ValueArray): void {
  const { count, kernels } = values;
  const wanted = 2 ** Math.ceil(Math.log2((count * BITS_PER_VALUE) / 8));
  const size = Math.max(BLOCK_BYTES, Math.min(wanted, MAX_FILTER_BYTES));

  const header = new ThriftWriter(out).begin().i32(1, size);
  // The algorithm, the hash and the compression are unions, each of which has one defined variant.
  for (const id of [2, 3, 4]) header.begin(id).begin(1).end().end();
  header.end();

  const start = out.skip(size);
  const filter = new BloomFilter(out.bytes.subarray(start, start + size).fill(0));
  for (let index = 0; index < count; index++) {
    const value = values.startOf(index);
    filter.add(kernels.memory.view, value, value + values.lengthOf(index));
  }
}

// What a column chunk's statistics and its Bloom filter say about its values.

import type { ByteRange } from '../../../core/storage.ts';
import type { ColumnBounds } from '../../../filter/condition.ts';
import type { Datum } from '../../../schema/datum.ts';
import type { DataType } from '../../../schema/types.ts';
import { BLOCK_BYTES, BloomFilter, MAX_FILTER_BYTES } from '../bloom-filter.ts';
import { decodeOne } from './blocks.ts';
import { Cursor } from './cursor.ts';
import { DecodeError } from './errors.ts';
import type { FileBytes } from './file-bytes.ts';
import type { Chunk } from './footer.ts';
import type { Scalar } from './scalar.ts';
import type { Encode } from './stored-value.ts';
import { ThriftStruct } from './thrift-struct.ts';

/**
 * What a flat column's statistics say, as values of `type`. The deprecated `min` and `max` are not used, since
 * their writers compared bytes and unsigned numbers as signed.
 */
export function boundsOf(chunk: Chunk, scalar: Scalar, type: DataType, hasTypeOrder: boolean): ColumnBounds {
  const { statistics, entryCount } = chunk;
  const nullCount = statistics?.optionalInteger(3);
  const counts = { mayHaveNulls: nullCount !== 0, mayHaveValues: nullCount !== entryCount };
  if (!hasTypeOrder || scalar.isUnordered || !statistics?.has(5) || !statistics.has(6)) return counts;

  const max = datumOf(statistics.binary(5), scalar, type);
  const min = datumOf(statistics.binary(6), scalar, type);
  return min === undefined || max === undefined ? counts : { ...counts, min, max };
}

/** Returns `undefined` for a bound that we cannot use, such as NaN or text truncated within a character. */
function datumOf(bytes: Uint8Array, scalar: Scalar, type: DataType): Datum | undefined {
  try {
    const datum = decodeOne(bytes, scalar, type).get(0);
    return Number.isNaN(datum) ? undefined : datum;
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}

/** The header's fields that name the algorithm, the hash and the compression. Each has one defined variant. */
const HEADER_UNIONS = [2, 3, 4];

/** Gives nothing for a filter of an unknown kind, or with a damaged header, since the rows can be read without it. */
export async function readBloomFilter(
  file: FileBytes,
  range: ByteRange,
  encode: Encode,
): Promise<ColumnBounds['mayHave']> {
  const bitset = bitsetAfter(await file.read(range), range.start);
  if (!bitset || bitset.end > file.size) return undefined;

  const filter = new BloomFilter(await file.read(bitset));
  return (datum) => {
    const bytes = encode(datum);
    return !bytes || filter.mayHave(new DataView(bytes.buffer, bytes.byteOffset), 0, bytes.length);
  };
}

/** Parses a BloomFilterHeader that starts at `offset` of its file. */
function bitsetAfter(bytes: Uint8Array, offset: number): ByteRange | undefined {
  try {
    const input = Cursor.over(bytes);
    const header = new ThriftStruct(input);
    const size = header.size(1);
    const isKnown = HEADER_UNIONS.every((id) => header.struct(id).variant === 1);
    if (!isKnown || size === 0 || size % BLOCK_BYTES !== 0 || size > MAX_FILTER_BYTES) return undefined;
    return { start: offset + input.at, end: offset + input.at + size };
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}

// What a column chunk's statistics and its Bloom filter say about its values.

import type { ByteRange } from '../../../core/storage.ts';
import type { ColumnBounds } from '../../../filter/condition.ts';
import type { Datum } from '../../../schema/datum.ts';
import type { DataType } from '../../../schema/types.ts';
import { BLOCK_BYTES, BloomFilter, MAX_FILTER_BYTES, type StoredFilter } from '../bloom-filter.ts';
import { checksumOf } from '../checksums.ts';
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

/**
 * Gives nothing for a filter that is damaged or of an unknown kind, since the rows can be read without it. One with no
 * checksum must at least hold its chunk's bounds, which it does not if it was wiped, or its writer hashes another form
 * of the values. A bound that its writer shortened fails that test too, which costs only time.
 */
export async function readBloomFilter(
  file: FileBytes,
  stored: StoredFilter,
  encode: Encode,
  { min, max }: ColumnBounds,
): Promise<ColumnBounds['mayHave']> {
  const { start, checksum } = stored;
  const bytes = await file.read(stored);
  if (checksum !== undefined && checksum !== checksumOf(bytes)) return undefined;
  const bitset = bitsetAfter(bytes, start);
  if (!bitset || bitset.end > file.size) return undefined;

  const filter = new BloomFilter(await file.read(bitset));
  function mayHave(datum: Datum | undefined): boolean {
    const value = datum === undefined || datum === null ? undefined : encode(datum);
    return !value || filter.mayHave(new DataView(value.buffer, value.byteOffset), 0, value.length);
  }
  return checksum !== undefined || (mayHave(min) && mayHave(max)) ? mayHave : undefined;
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

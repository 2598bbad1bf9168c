// A row group's entry in the footer, which is the same whether the row group was encoded or copied.

import type { ByteRange } from '../../../core/storage.ts';
import type { FooterEntry } from '../../format.ts';
import type { StoredFilter } from '../bloom-filter.ts';
import { FILTER_CHECKSUM } from '../checksums.ts';
import { Encoding, Thrift } from '../spec.ts';
import type { Leaf } from './file-schema.ts';
import { type ChunkStatistics, writeStatistics } from './statistics.ts';
import { ThriftWriter } from './thrift-writer.ts';

/** A column chunk. Its offsets count from the start of its row group. */
export interface ChunkEntry extends ByteRange {
  /** Where the data pages start, which is after `start` if there is a dictionary page. */
  readonly dataStart: number;
  readonly codec: number;
  readonly entryCount: number;
  readonly uncompressedSize: number;
  readonly statistics: ChunkStatistics;
  readonly bloomFilter?: StoredFilter;
}

export function shifted(filter: StoredFilter | undefined, by: number): StoredFilter | undefined {
  return filter && { ...filter, start: filter.start + by, end: filter.end + by };
}

/** Describes a row group that starts at `offset` in its file, and has a chunk for each leaf. */
export function footerEntry(
  leaves: readonly Leaf[],
  chunks: readonly ChunkEntry[],
  rowCount: number,
  offset: number,
): FooterEntry {
  const thrift = new ThriftWriter().begin().list(1, Thrift.STRUCT, chunks.length);
  const statistics: number[] = [];

  chunks.forEach((chunk, index) => {
    const { physical, path } = leaves[index];
    const { start, dataStart, end, bloomFilter } = chunk;
    const isIndexed = dataStart > start;

    // `file_offset` is deprecated, and must be 0 unless the chunk's metadata is also written outside the footer.
    thrift.begin().i64(2, 0).begin(3).i32(1, physical);
    thrift.list(2, Thrift.I32, 2);
    thrift.integerItem(isIndexed ? Encoding.PLAIN_DICTIONARY : Encoding.PLAIN).integerItem(Encoding.RLE);
    thrift.list(3, Thrift.BINARY, path.length);
    for (const name of path) thrift.binaryItem(name);
    thrift.i32(4, chunk.codec).i64(5, chunk.entryCount);
    thrift.i64(6, chunk.uncompressedSize).i64(7, end - start);
    if (bloomFilter?.checksum)
      thrift.list(8, Thrift.STRUCT, 1).keyValueItem(FILTER_CHECKSUM, Buffer.from(bloomFilter.checksum));
    thrift.i64(9, offset + dataStart);
    if (isIndexed) thrift.i64(11, offset + start);
    writeStatistics(thrift.begin(12), chunk.statistics, statistics);
    thrift.end();
    if (bloomFilter) thrift.i64(14, offset + bloomFilter.start).i32(15, bloomFilter.end - bloomFilter.start);
    thrift.end().end();
  });

  const uncompressedSize = chunks.reduce((sum, chunk) => sum + chunk.uncompressedSize, 0);
  thrift.i64(2, uncompressedSize).i64(3, rowCount);
  thrift.i64(5, offset).i64(6, chunks.at(-1)?.end ?? 0);
  return { rowCount, metadata: new Uint8Array(thrift.end().out.contents()), statistics };
}

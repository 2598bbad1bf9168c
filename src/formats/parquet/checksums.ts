// Parquet has checksums only for pages, although a damaged footer or Bloom filter can hide rows too. We store a CRC-32 of
// each as key-value metadata, which other readers ignore.

import { crc32 } from 'node:zlib';

/** In the file's metadata. It covers the footer up to that metadata: the schema, the row groups and their statistics. */
export const FOOTER_CHECKSUM = Buffer.from('lakesink.crc32');

/** In a column chunk's metadata, so that it stays with a row group that is copied. It covers the filter's header too. */
export const FILTER_CHECKSUM = Buffer.from('lakesink.bloomFilter.crc32');

export function checksumOf(bytes: Uint8Array): string {
  return crc32(bytes).toString(16).padStart(8, '0');
}

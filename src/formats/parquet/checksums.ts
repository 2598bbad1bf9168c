// Parquet has checksums only for pages, although a damaged footer or Bloom filter can hide rows too. We store a CRC-32 of
// each as key-value metadata, which other readers ignore.

import { crc32 } from 'node:zlib';

/** The key in the file's metadata. It covers the footer up to that metadata: the schema, the row groups and their statistics. */
export const FOOTER_CHECKSUM = Buffer.from('lakesink.crc32');

/** The key in a column chunk's metadata, where it stays with a row group that is copied. It covers the filter's header too. */
export const FILTER_CHECKSUM = Buffer.from('lakesink.bloomFilter.crc32');

/** The number of bytes and their CRC-32, such as `412:31c69b13`. */
export function checksumOf(bytes: Uint8Array): string {
  return `${bytes.length}:${crc32(bytes).toString(16).padStart(8, '0')}`;
}

/** Whether the checksum was made of this many bytes. Damage changes bytes where they lie, and keeps their number. */
export function hasLength(checksum: string, length: number): boolean {
  return checksum.startsWith(`${length}:`);
}

import { gzipSync } from 'node:zlib';
import type { Compression } from '../../options.ts';
import { loadZstd } from '../zstd.ts';

export type Compress = (page: Uint8Array) => Uint8Array;

/** Snappy and zstd are WebAssembly inside JavaScript, so they need no compiler and survive bundling. */
export async function loadCompressor(compression: Compression): Promise<Compress> {
  switch (compression) {
    case 'none':
      return (page) => page;
    case 'gzip':
      return (page) => gzipSync(page);
    case 'snappy':
      return (await import('hysnappy')).snappyCompressor();
    case 'zstd': {
      const zstd = await loadZstd();
      return (page) => zstd.compress(page);
    }
  }
}

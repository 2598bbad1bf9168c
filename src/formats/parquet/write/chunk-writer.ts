import { crc32, gzipSync } from 'node:zlib';
import { ByteBuffer } from '../../../core/byte-buffer.ts';
import { compressSnappy } from '../../../kernels/snappy.ts';
import type { Compression } from '../../options.ts';
import type { StoredFilter } from '../bloom-filter.ts';
import { checksumOf } from '../checksums.ts';
import { Encoding, PageType, Physical } from '../spec.ts';
import { loadZstd } from '../zstd.ts';
import { appendBloomFilter } from './bloom-filters.ts';
import { dictionaryOf } from './dictionary.ts';
import type { Leaf } from './file-schema.ts';
import { type ChunkEntry, shifted } from './footer-entry.ts';
import type { LeafValues, ValueArray } from './leaf-values.ts';
import { dataPageBody, dictionaryPageBody, pagesOf } from './pages.ts';
import { chunkStatistics } from './statistics.ts';
import { ThriftWriter } from './thrift-writer.ts';

/** Writes one row group at a time: its column chunks, and after them their Bloom filters. */
export class ChunkWriter {
  readonly #pages = new ByteBuffer(4096);
  readonly #filters = new ByteBuffer(0);
  /** Each `bloomFilter` is still a range of `#filters`. */
  #chunks: ChunkEntry[] = [];
  /** The size of the current chunk's pages if they were not compressed. */
  #uncompressedSize = 0;
  readonly #headers = new ThriftWriter(this.#pages);
  readonly #codec: number;
  readonly #compress: Compress;

  constructor(codec: number, compress: Compress) {
    this.#codec = codec;
    this.#compress = compress;
  }

  startGroup(): void {
    this.#pages.length = 0;
    this.#filters.length = 0;
    this.#chunks = [];
  }

  write(leaf: Leaf, chunk: LeafValues, hasBloomFilter: boolean): void {
    const { values } = chunk;
    const start = this.#pages.length;
    this.#uncompressedSize = 0;
    const dictionary = leaf.physical === Physical.BOOLEAN ? undefined : dictionaryOf(values);
    const encoding = dictionary ? Encoding.PLAIN_DICTIONARY : Encoding.PLAIN;
    const distinct = dictionary?.entries ?? values;
    if (dictionary)
      this.#writePage(PageType.DICTIONARY, distinct.count, encoding, dictionaryPageBody(distinct));

    const dataStart = this.#pages.length;
    for (const page of pagesOf(leaf, chunk, dictionary)) {
      values.kernels.scope(() =>
        this.#writePage(PageType.DATA, page.entryCount, encoding, dataPageBody(leaf, page)),
      );
    }

    this.#chunks.push({
      start,
      dataStart,
      end: this.#pages.length,
      codec: this.#codec,
      entryCount: chunk.entryCount,
      uncompressedSize: this.#uncompressedSize,
      statistics: chunkStatistics(leaf, chunk, distinct),
      bloomFilter: hasBloomFilter ? this.#writeFilter(distinct) : undefined,
    });
  }

  endGroup(): { bytes: Uint8Array; chunks: ChunkEntry[] } {
    const { length } = this.#pages;
    this.#pages.append(this.#filters.contents());
    return {
      bytes: new Uint8Array(this.#pages.contents()),
      chunks: this.#chunks.map((chunk) => ({ ...chunk, bloomFilter: shifted(chunk.bloomFilter, length) })),
    };
  }

  #writeFilter(values: ValueArray): StoredFilter {
    const start = this.#filters.length;
    appendBloomFilter(this.#filters, values);
    const end = this.#filters.length;
    return { start, end, checksum: checksumOf(this.#filters.bytes.subarray(start, end)) };
  }

  /** Appends a PageHeader and the compressed body to the pages. */
  #writePage(type: number, count: number, encoding: number, body: Uint8Array): void {
    const compressed = this.#compress(body);
    const start = this.#pages.length;

    const header = this.#headers.begin().i32(1, type).i32(2, body.length).i32(3, compressed.length);
    header.i32(4, crc32(compressed) | 0);
    if (type === PageType.DICTIONARY) header.begin(7).i32(1, count).i32(2, encoding);
    else header.begin(5).i32(1, count).i32(2, encoding).i32(3, Encoding.RLE).i32(4, Encoding.RLE);
    header.end().end();

    this.#uncompressedSize += this.#pages.length - start + body.length;
    this.#pages.append(compressed);
  }
}

export type Compress = (page: Uint8Array) => Uint8Array;

/** Snappy and zstd are WebAssembly inside JavaScript, so they need no compiler and survive bundling. */
export async function loadCompressor(compression: Compression): Promise<Compress> {
  switch (compression) {
    case 'none':
      return (page) => page;
    case 'gzip':
      return (page) => gzipSync(page);
    case 'snappy':
      return compressSnappy;
    case 'zstd': {
      const zstd = await loadZstd();
      return (page) => zstd.compress(page);
    }
  }
}

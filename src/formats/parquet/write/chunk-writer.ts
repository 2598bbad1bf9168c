import { crc32, gzipSync } from 'node:zlib';
import { ByteBuffer } from '../../../core/byte-buffer.ts';
import { compressSnappy } from '../../../kernels/snappy.ts';
import type { Compression } from '../../options.ts';
import { bitWidth, Encoding, PageType } from '../spec.ts';
import { loadZstd } from '../zstd.ts';
import { appendBloomFilter } from './bloom-filters.ts';
import { appendHybrid, appendPlain, Dictionary, plainSize } from './encodings.ts';
import type { Leaf } from './file-schema.ts';
import { type ChunkEntry, shifted } from './footer-entry.ts';
import type { LeafValues } from './leaf-values.ts';
import { chunkStatistics } from './statistics.ts';
import { ThriftWriter } from './thrift-writer.ts';

// A page ends after the row that takes it past either limit, as in parquet-java.
const PAGE_BYTES = 1024 * 1024;
const PAGE_ENTRIES = 20_000;

/** A page is ended in the middle of a list only once it is this many times over a limit. */
const LIST_OVERRUN_FACTOR = 16;

/** A position in a leaf, as an index into its entries and an index into its non-null values. */
interface Position {
  readonly entry: number;
  readonly value: number;
}

/** Writes one row group at a time: its column chunks, and after them their Bloom filters. */
export class ChunkWriter {
  readonly #pages = new ByteBuffer(4096);
  readonly #filters = new ByteBuffer(0);
  /** Each `bloomFilter` is still a range of `#filters`. */
  #chunks: ChunkEntry[] = [];
  /** The size of the current chunk's pages if they were not compressed. */
  #uncompressedSize = 0;
  readonly #headers = new ThriftWriter(this.#pages);
  readonly #body = new ByteBuffer(4096);
  readonly #dictionary = new Dictionary();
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

  write(leaf: Leaf, values: LeafValues, hasBloomFilter: boolean): void {
    const start = this.#pages.length;
    this.#uncompressedSize = 0;
    const isIndexed = this.#dictionary.build(leaf, values);
    const encoding = isIndexed ? Encoding.PLAIN_DICTIONARY : Encoding.PLAIN;
    if (isIndexed) this.#writeDictionaryPage(leaf);

    const dataStart = this.#pages.length;
    for (let from: Position = { entry: 0, value: 0 }; from.entry < values.entryCount; ) {
      const to = endOfPage(leaf, values, from, isIndexed);
      this.#writeDataPage(leaf, values, from, to, encoding);
      from = to;
    }

    const distinct = isIndexed ? this.#dictionary.entries : values;
    const filterStart = this.#filters.length;
    if (hasBloomFilter) appendBloomFilter(this.#filters, distinct);
    this.#chunks.push({
      start,
      dataStart,
      end: this.#pages.length,
      codec: this.#codec,
      entryCount: values.entryCount,
      uncompressedSize: this.#uncompressedSize,
      statistics: chunkStatistics(leaf, values, distinct),
      bloomFilter: hasBloomFilter ? { start: filterStart, end: this.#filters.length } : undefined,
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

  #writeDictionaryPage(leaf: Leaf): void {
    const { entries } = this.#dictionary;
    appendPlain(this.#body, leaf, entries, 0, entries.count);
    this.#endPage(PageType.DICTIONARY, entries.count, Encoding.PLAIN_DICTIONARY);
  }

  #writeDataPage(leaf: Leaf, values: LeafValues, from: Position, to: Position, encoding: number): void {
    const body = this.#body;
    if (leaf.maxRepetition > 0) appendLevels(body, values.repetitions, from, to, leaf.maxRepetition);
    if (leaf.maxDefinition > 0) appendLevels(body, values.definitions, from, to, leaf.maxDefinition);

    if (encoding === Encoding.PLAIN) {
      appendPlain(body, leaf, values, from.value, to.value);
    } else {
      const { indices, indexBits } = this.#dictionary;
      body.appendByte(indexBits);
      appendHybrid(body, indices, from.value, to.value, indexBits);
    }
    this.#endPage(PageType.DATA, to.entry - from.entry, encoding);
  }

  /** Appends a PageHeader and the compressed body to the pages, and clears the body. */
  #endPage(type: number, count: number, encoding: number): void {
    const body = this.#body;
    const compressed = this.#compress(body.contents());
    const start = this.#pages.length;

    const header = this.#headers.begin().i32(1, type).i32(2, body.length).i32(3, compressed.length);
    header.i32(4, crc32(compressed) | 0);
    if (type === PageType.DICTIONARY) header.begin(7).i32(1, count).i32(2, encoding);
    else header.begin(5).i32(1, count).i32(2, encoding).i32(3, Encoding.RLE).i32(4, Encoding.RLE);
    header.end().end();

    this.#uncompressedSize += this.#pages.length - start + body.length;
    this.#pages.append(compressed);
    body.length = 0;
  }
}

function endOfPage(leaf: Leaf, values: LeafValues, from: Position, isIndexed: boolean): Position {
  const { entryCount, definitions, repetitions, starts, ends } = values;
  const isSizeBound = !isIndexed && plainSize(leaf, values) > PAGE_BYTES;
  if (!isSizeBound && entryCount - from.entry <= PAGE_ENTRIES)
    return { entry: entryCount, value: values.count };

  // With no nulls, entries and values are the same. A page of fixed-width values reaches the entry limit first.
  if (values.count === entryCount && (leaf.width > 0 || !isSizeBound)) {
    const last = Math.min(entryCount, from.entry + LIST_OVERRUN_FACTOR * PAGE_ENTRIES);
    let end = Math.min(last, from.entry + PAGE_ENTRIES);
    while (leaf.maxRepetition > 0 && end < last && repetitions[end] > 0) end++;
    return { entry: end, value: end };
  }

  let { entry, value } = from;
  let size = 0;
  for (; entry < entryCount; entry++) {
    const allowance = leaf.maxRepetition > 0 && repetitions[entry] > 0 ? LIST_OVERRUN_FACTOR : 1;
    if (size >= allowance * PAGE_BYTES || entry - from.entry >= allowance * PAGE_ENTRIES) break;
    if (definitions[entry] < leaf.maxDefinition) continue;
    if (isSizeBound) size += leaf.width || 4 + ends[value] - starts[value];
    value++;
  }
  return { entry, value };
}

/** In a version 1 page, levels are prefixed with their length in bytes. */
function appendLevels(body: ByteBuffer, levels: Uint8Array, from: Position, to: Position, max: number): void {
  const sizeAt = body.skip(4);
  appendHybrid(body, levels, from.entry, to.entry, bitWidth(max));
  body.view.setInt32(sizeAt, body.length - sizeAt - 4, true);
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

import { crc32 } from 'node:zlib';
import type { ByteRange } from '../../../core/storage.ts';
import { Encoding, MAX_PAGE_BYTES, MAX_PAGE_HEADER_BYTES, PageType, Physical } from '../spec.ts';
import { Cursor } from './cursor.ts';
import { type Decompress, loadDecompressor } from './decompress.ts';
import { SMALLER_PAGES } from './encodings.ts';
import { damaged, tooLarge, unsupported } from './errors.ts';
import type { FileBytes } from './file-bytes.ts';
import type { Chunk } from './footer.ts';
import { canReadInPieces, LongPage } from './long-page.ts';
import type { Leaf } from './shape.ts';
import { ThriftStruct } from './thrift-struct.ts';

const LONG_PAGE_BYTES = 8 * 1024 * 1024;

/** A decompressed dictionary page, or data page of version 1 or 2. */
export interface Page {
  readonly isDictionary: boolean;
  /** The number of entries, nulls included. */
  readonly count: number;
  readonly encoding: number;
  readonly repetitions?: Cursor;
  readonly definitions?: Cursor;
  readonly values: Cursor;
}

/** Reads a column chunk page by page, fetching at least `window` bytes at a time, with the next window on its way. */
export class PageReader {
  readonly #file: FileBytes;
  readonly #leaf: Leaf;
  readonly #chunk: Chunk;
  readonly #window: number;
  #decompress?: Decompress;
  /** The bytes that are fetched but not yet read. They end at offset `#fetchedTo` of the file. */
  #ahead: Buffer = Buffer.alloc(0);
  #fetchedTo: number;
  /** The window that starts at `#fetchedTo`. */
  #next?: Promise<Buffer>;

  constructor(file: FileBytes, leaf: Leaf, chunk: Chunk, window: number) {
    this.#file = file;
    this.#leaf = leaf;
    this.#chunk = chunk;
    this.#window = window;
    this.#fetchedTo = chunk.start;
  }

  /** Returns the next page. A data page that has at most `unwanted` entries is skipped, and their number is returned. */
  async next(unwanted: number): Promise<Page | number> {
    this.#decompress ??= await loadDecompressor(this.#chunk.codec);
    for (;;) {
      const header = await this.#nextHeader();
      checkPageSize(Math.max(header.size(2), header.size(3)));
      const count = unwanted > 0 ? entriesIn(header) : undefined;
      if (count !== undefined && count <= unwanted) {
        this.#skip(header.size(3));
        return count;
      }
      if (this.#isLong(header)) return this.#openLong(header, this.#decompress);

      const body = await this.#nextBody(header);
      const page = parsePage(header, body, this.#leaf, this.#decompress);
      if (page) return page;
    }
  }

  /** A header does not say how long it is, so one that fails to parse is tried again with more bytes. */
  async #nextHeader(): Promise<ThriftStruct> {
    if (this.#ahead.length === 0) await this.#fetch(1);
    for (;;) {
      try {
        const input = Cursor.over(this.#ahead);
        const header = new ThriftStruct(input);
        this.#ahead = this.#ahead.subarray(input.at);
        return header;
      } catch (error) {
        if (this.#fetchedTo === this.#chunk.end || this.#ahead.length >= MAX_PAGE_HEADER_BYTES) throw error;
        await this.#fetch(Math.min(this.#ahead.length, this.#chunk.end - this.#fetchedTo));
      }
    }
  }

  /** Whether to read the page in pieces. One with a checksum is read whole, so that no value is returned unchecked. */
  #isLong(header: ThriftStruct): boolean {
    if (header.size(2) <= LONG_PAGE_BYTES || header.integer(1) !== PageType.DATA || header.has(4))
      return false;
    const isPlain = header.struct(5).integer(2) === Encoding.PLAIN;
    return isPlain && this.#leaf.scalar.physical !== Physical.BOOLEAN && canReadInPieces(this.#chunk.codec);
  }

  async #openLong(header: ThriftStruct, decompress: Decompress): Promise<Page> {
    const stored = {
      ...this.#skip(header.size(3)),
      size: header.size(2),
      codec: this.#chunk.codec,
      decompress,
    };
    const input = new LongPage(this.#file, stored, this.#window);
    const { maxRepetition, maxDefinition, scalar } = this.#leaf;
    // Repetition and definition levels each have a length prefix, so they load as strings do.
    await input.load(Math.sign(maxRepetition) + Math.sign(maxDefinition), 0);
    const page = parseVersion1(header.struct(5), input, this.#leaf);
    await input.load(1, scalar.width);
    return page;
  }

  /** Moves past these bytes without fetching any more of them, and returns where they lie. */
  #skip(length: number): ByteRange {
    const start = this.#fetchedTo - this.#ahead.length;
    const end = start + length;
    if (end > this.#chunk.end) throw damaged('a column ends early');
    this.#ahead = length < this.#ahead.length ? this.#ahead.subarray(length) : Buffer.alloc(0);
    if (end > this.#fetchedTo) {
      this.#fetchedTo = end;
      this.#next = undefined;
    }
    return { start, end };
  }

  async #nextBody(header: ThriftStruct): Promise<Buffer> {
    const length = header.size(3);
    if (length > this.#ahead.length) await this.#fetch(length - this.#ahead.length);

    const body = this.#ahead.subarray(0, length);
    // Even an empty view would keep a large page's compressed bytes alive.
    this.#ahead = length === this.#ahead.length ? Buffer.alloc(0) : this.#ahead.subarray(length);
    checkChecksum(header, body);
    return body;
  }

  async #fetch(atLeast: number): Promise<void> {
    const end = this.#fetchedTo + atLeast;
    if (end > this.#chunk.end) throw damaged('a column ends early');
    if (this.#next) this.#append(await this.#next);
    if (this.#fetchedTo < end) this.#append(await this.#file.read(this.#nextRange(end - this.#fetchedTo)));
    this.#next = this.#fetchedTo < this.#chunk.end ? this.#file.readAhead(this.#nextRange(0)) : undefined;
  }

  #nextRange(atLeast: number): ByteRange {
    const start = this.#fetchedTo;
    return { start, end: Math.min(this.#chunk.end, start + Math.max(atLeast, this.#window)) };
  }

  #append(bytes: Buffer): void {
    this.#fetchedTo += bytes.length;
    this.#ahead = this.#ahead.length === 0 ? bytes : Buffer.concat([this.#ahead, bytes]);
  }
}

export function checkChecksum(header: ThriftStruct, body: Uint8Array): void {
  if (header.has(4) && header.integer(4) >>> 0 !== crc32(body)) throw damaged('a page fails its checksum');
}

/** Returns `undefined` for any but a data page. */
function entriesIn(header: ThriftStruct): number | undefined {
  const type = header.integer(1);
  if (type === PageType.DATA) return header.struct(5).size(1);
  return type === PageType.DATA_V2 ? header.struct(8).size(1) : undefined;
}

function checkPageSize(size: number): void {
  if (size > MAX_PAGE_BYTES) throw tooLarge(`a page claims ${size} bytes`, MAX_PAGE_BYTES, SMALLER_PAGES);
}

/** Returns `undefined` for a kind of page that holds no values, such as an index page. */
function parsePage(header: ThriftStruct, body: Buffer, leaf: Leaf, decompress: Decompress): Page | undefined {
  const size = header.size(2);
  switch (header.integer(1)) {
    case PageType.DICTIONARY: {
      const values = Cursor.over(decompress(body, size));
      return { isDictionary: true, count: header.struct(7).size(1), encoding: Encoding.PLAIN, values };
    }
    case PageType.DATA:
      return parseVersion1(header.struct(5), Cursor.over(decompress(body, size)), leaf);
    case PageType.DATA_V2:
      return parseVersion2(header.struct(8), Cursor.over(body), size, decompress);
    default:
      return undefined;
  }
}

function parseVersion1(header: ThriftStruct, input: Cursor, leaf: Leaf): Page {
  function levels(max: number, encodingId: number): Cursor | undefined {
    if (max === 0) return undefined;
    if (header.integer(encodingId) === Encoding.RLE) return input.part(input.int32());
    throw unsupported(
      'its levels are in the retired BIT_PACKED encoding',
      'Write it again with a newer tool',
    );
  }

  const repetitions = levels(leaf.maxRepetition, 4);
  const definitions = levels(leaf.maxDefinition, 3);
  const count = header.size(1);
  return { isDictionary: false, count, encoding: header.integer(2), repetitions, definitions, values: input };
}

/** In a version 2 page the levels are never compressed, and the values only if the header says so. */
function parseVersion2(header: ThriftStruct, input: Cursor, size: number, decompress: Decompress): Page {
  const repetitions = input.part(header.size(6));
  const definitions = input.part(header.size(5));
  const valuesSize = size - input.at;
  const isCompressed = header.boolean(7) !== false && input.remaining > 0;
  const values = isCompressed ? Cursor.over(decompress(input.bytes(input.remaining), valuesSize)) : input;
  const count = header.size(1);
  return { isDictionary: false, count, encoding: header.integer(4), repetitions, definitions, values };
}

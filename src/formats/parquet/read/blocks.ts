import { Column } from '../../../batch/column.ts';
import { ByteBuffer } from '../../../core/byte-buffer.ts';
import { BOOLEAN, type DataType } from '../../../schema/types.ts';
import { bitWidth, Encoding, MAX_PAGE_VALUES, Physical } from '../spec.ts';
import { Cursor } from './cursor.ts';
import { HybridReader, SMALLER_PAGES, toPlain } from './encodings.ts';
import { damaged, tooLarge } from './errors.ts';
import { HELD_ENTRY_BYTES, type HeldBytes, type Hold } from './held-bytes.ts';
import { LongPage, PIECE_BYTES } from './long-page.ts';
import type { Page, PageReader } from './pages.ts';
import type { Scalar } from './scalar.ts';
import type { Leaf } from './shape.ts';

/** Consecutive entries of one leaf. Its memory is never reused, so it may be kept. */
export interface Block {
  /** Has a row for each entry. */
  readonly column: Column;
  readonly definitions: Uint8Array;
  readonly repetitions: Uint8Array;
  /** How many entries were left out since the last block. */
  readonly skipped?: number;
}

/** Sets each row that is not null, of which there are `valueCount`. */
type ReadValues = (column: Column, valueCount: number) => void;

const NO_BYTES = new ByteBuffer(0);
const NO_LEVELS = new Uint8Array(0);

/** Booleans are read as indices into this. */
const BOOLEANS = new Column(BOOLEAN, 2);
BOOLEANS.setNumber(1, 1);

/**
 * Yields a chunk's entries as `type`. Blocks end at each multiple of `capacity`, so that columns stay aligned. Pages that
 * end before the entry that `firstWanted` gives are left out, and not decompressed.
 */
export async function* readBlocks(
  pages: PageReader,
  held: HeldBytes,
  leaf: Leaf,
  type: DataType,
  entryCount: number,
  capacity: number,
  firstWanted: () => number,
): AsyncGenerator<Block, undefined> {
  const [holdDictionary, holdPage, holdPlain] = [held.holder(), held.holder(), held.holder()];
  let dictionary: Column | undefined;
  let skipped = 0;
  for (let done = 0; done < entryCount; ) {
    const page = await pages.next(firstWanted() - done);
    if (typeof page === 'number') {
      done += page;
      skipped += page;
      continue;
    }
    if (page.isDictionary) {
      dictionary = decodeDictionary(page, leaf.scalar, type);
      holdDictionary(page.count * HELD_ENTRY_BYTES + dictionary.heap.length);
      continue;
    }
    holdPage(page.values.buffer.length);

    const end = done + page.count;
    if (end > entryCount) throw damaged('a column has more values than it claims');
    const nextBlock = blockReader(page, leaf, type, valueReader(page, leaf.scalar, holdPlain, dictionary));
    const maxLength = entriesAtOnce(page);
    while (done < end) {
      const length = Math.min(end - done, maxLength, capacity - (done % capacity));
      done += length;
      yield { ...(await nextBlock(length)), skipped };
      skipped = 0;
    }
  }
}

/** A block's values are all in memory at once, so a block of a long page is sized to about one piece. */
function entriesAtOnce({ count, values }: Page): number {
  return values instanceof LongPage ? Math.ceil((count * PIECE_BYTES) / values.size) : count;
}

function blockReader(
  page: Page,
  leaf: Leaf,
  type: DataType,
  readValues: ReadValues,
): (length: number) => Promise<Block> {
  const { maxDefinition, maxRepetition } = leaf;
  const nextDefinitions = levelReader(page.definitions, maxDefinition);
  const nextRepetitions = levelReader(page.repetitions, maxRepetition);

  return async (length) => {
    const column = new Column(type, length, page.values.buffer);
    const definitions = nextDefinitions(length);
    const valueCount = setNulls(column.nulls, definitions, maxDefinition);
    if (page.values instanceof LongPage) await page.values.load(valueCount, leaf.scalar.width);
    if (valueCount > 0) readValues(column, valueCount);
    return { column, definitions, repetitions: maxRepetition === 0 ? NO_LEVELS : nextRepetitions(length) };
  };
}

function levelReader(input: Cursor | undefined, max: number): (length: number) => Uint8Array {
  const reader = input && max > 0 ? new HybridReader(input, bitWidth(max)) : undefined;
  return (length) => {
    const levels = new Uint8Array(length);
    reader?.read(levels, length, max);
    return levels;
  };
}

/** Clears the null flag of each defined entry, and returns how many there are. */
function setNulls(nulls: Uint8Array, definitions: Uint8Array, maxDefinition: number): number {
  if (!hasLevelBelow(definitions, maxDefinition)) return nulls.fill(0).length;

  let valueCount = 0;
  for (let row = 0; row < nulls.length; row++) {
    if (definitions[row] < maxDefinition) continue;
    nulls[row] = 0;
    valueCount++;
  }
  return valueCount;
}

/** A Buffer searches with `memchr`, which is many times as fast as a loop. */
function hasLevelBelow(levels: Uint8Array, max: number): boolean {
  const bytes = Buffer.from(levels.buffer, levels.byteOffset, levels.length);
  for (let level = 0; level < max; level++) if (bytes.includes(level)) return true;
  return false;
}

function valueReader(
  { encoding, values, count }: Page,
  scalar: Scalar,
  holdPlain: Hold,
  dictionary?: Column,
): ReadValues {
  if (values.remaining === 0) return lacksValues;

  if (encoding === Encoding.PLAIN_DICTIONARY || encoding === Encoding.RLE_DICTIONARY) {
    return dictionary ? indexedReader(new HybridReader(values, values.byte()), dictionary) : lacksValues;
  }
  if (scalar.physical === Physical.BOOLEAN) {
    if (encoding === Encoding.PLAIN) return indexedReader(HybridReader.ofBits(values), BOOLEANS);
    if (encoding === Encoding.RLE)
      return indexedReader(new HybridReader(values.part(values.int32()), 1), BOOLEANS);
  }

  const plain = toPlain(values, encoding, scalar, count);
  holdPlain(plain === values ? 0 : plain.buffer.length);
  return (column) => decodePlain(plain, scalar, column);
}

/** The reader for a page without values. If the page is all null, it is never called. */
function lacksValues(): never {
  throw damaged('a page lacks its values');
}

function decodePlain(input: Cursor, scalar: Scalar, column: Column): void {
  if (column.slotKind === 'bytes') column.heap = new ByteBuffer(0);
  scalar.decode(input, column, column.nulls.length);
}

function decodeDictionary({ count, values }: Page, scalar: Scalar, type: DataType): Column {
  if (count * (scalar.width || 4) > values.remaining) throw damaged('a dictionary is shorter than it claims');
  if (count > MAX_PAGE_VALUES)
    throw tooLarge(`a dictionary has ${count} values`, MAX_PAGE_VALUES, SMALLER_PAGES);

  const dictionary = new Column(type, count, NO_BYTES);
  dictionary.nulls.fill(0);
  decodePlain(values, scalar, dictionary);
  return dictionary;
}

let indices = new Int32Array(0);

function indexedReader(reader: HybridReader, dictionary: Column): ReadValues {
  return (column, valueCount) => {
    if (indices.length < valueCount) indices = new Int32Array(valueCount);
    reader.read(indices, valueCount, dictionary.nulls.length - 1);
    column.heap = dictionary.heap;
    gather(dictionary.words, indices, column);
  };
}

function gather(entries: Int32Array, places: Int32Array, { nulls, words }: Column): void {
  for (let row = 0, next = 0; row < nulls.length; row++) {
    if (nulls[row] === 1) continue;
    const place = places[next++];
    words[2 * row] = entries[2 * place];
    words[2 * row + 1] = entries[2 * place + 1];
  }
}

/** Decodes a single value with no length prefix, as statistics store it. */
export function decodeOne(bytes: Uint8Array, scalar: Scalar, type: DataType): Column {
  if (scalar.width > 0 && bytes.length !== scalar.width) throw damaged('a value has the wrong length');
  const plain = new ByteBuffer(4 + bytes.length);
  if (scalar.width === 0) plain.length = plain.bytes.writeInt32LE(bytes.length);
  plain.append(bytes);

  const column = new Column(type, 1, NO_BYTES);
  column.nulls[0] = 0;
  decodePlain(new Cursor(plain), scalar, column);
  return column;
}

// An entry stands for one row in the join on the key. It is plain bytes, so that entries can be spilled and compared
// with no object or string for a row: five 32-bit words, then the key, then a tail. The tail holds the values of
// `latestBy`, or under `missingRows` those of the whole row.

import type { Column } from '../../batch/column.ts';
import { appendOrdered, appendWord } from '../../batch/ordered-bytes.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';

const HASH = 0;
const KEY_END = 4;
const SIZE = 8;
const PLACE = 12;
const ROW = 16;
export const HEADER_BYTES = 20;

/** The flags of an entry, which share a word with its place. */
export const DELETES = 1;
/** A source row that lacks a column, whose value the row before it may have. */
export const IS_PARTIAL = 2;
/** A partial row that lacks a `not null` column, and so needs a row before it. */
export const LACKS_REQUIRED = 4;
/** A stored row outside `within`, which `missingRows` leaves alone. */
export const IS_OUTSIDE = 8;
/** A row that the source of an incremental copy has removed, or added, since the last run. */
export const IS_REMOVAL = 16;
export const IS_ADDITION = 32;
const FLAG_BITS = 6;

/** In a whole row, each cell's size is one of these, or else that of its value. */
const NULL_CELL = -1;
const MISSING_CELL = -2;

export function hashAt({ view }: ByteBuffer, at: number): number {
  return view.getInt32(at + HASH, true);
}

export function sizeAt({ view }: ByteBuffer, at: number): number {
  return view.getInt32(at + SIZE, true);
}

/** The number of the row's spilled batch, or of its file. */
export function placeAt({ view }: ByteBuffer, at: number): number {
  return view.getInt32(at + PLACE, true) >>> FLAG_BITS;
}

export function hasFlag({ view }: ByteBuffer, at: number, flag: number): boolean {
  return (view.getInt32(at + PLACE, true) & flag) !== 0;
}

export function rowAt({ view }: ByteBuffer, at: number): number {
  return view.getUint32(at + ROW, true);
}

export function keyEndAt({ view }: ByteBuffer, at: number): number {
  return at + view.getInt32(at + KEY_END, true);
}

export function hasSameKey(a: ByteBuffer, atA: number, b: ByteBuffer, atB: number): boolean {
  return (
    hashAt(a, atA) === hashAt(b, atB) &&
    a.compareSlice(atA + HEADER_BYTES, keyEndAt(a, atA), b, atB + HEADER_BYTES, keyEndAt(b, atB)) === 0
  );
}

/** Orders two entries by `latestBy`. */
export function compareLatest(a: ByteBuffer, atA: number, b: ByteBuffer, atB: number): number {
  return a.compareSlice(keyEndAt(a, atA), atA + sizeAt(a, atA), b, keyEndAt(b, atB), atB + sizeAt(b, atB));
}

/** Whether a stored row has every value that a source's row gives. Both entries hold whole rows. */
export function hasValuesOf(
  stored: ByteBuffer,
  atStored: number,
  source: ByteBuffer,
  atSource: number,
): boolean {
  const end = atSource + sizeAt(source, atSource);
  let inStored = keyEndAt(stored, atStored);
  for (let inSource = keyEndAt(source, atSource); inSource < end; ) {
    const size = source.view.getInt32(inSource);
    const sourceEnd = inSource + 4 + Math.max(0, size);
    const storedEnd = inStored + 4 + Math.max(0, stored.view.getInt32(inStored));
    if (size !== MISSING_CELL && source.compareSlice(inSource, sourceEnd, stored, inStored, storedEnd) !== 0)
      return false;
    inSource = sourceEnd;
    inStored = storedEnd;
  }
  return true;
}

/** Makes one entry at a time, in `entry`. */
export class EntryBuilder {
  readonly entry = new ByteBuffer();

  /** Begins an entry, and gives its key's hash. A key that holds a null is left empty, so it equals none of a source's. */
  setKey(key: readonly Column[], row: number): number {
    const { entry } = this;
    entry.length = HEADER_BYTES;
    for (let index = 0; index < key.length; index++) {
      const column = key[index];
      if (column.nulls[row] === 1) {
        entry.length = HEADER_BYTES;
        break;
      }
      if (column.slotKind === 'bytes') appendWord(entry, column.end(row) - column.start(row));
      appendOrdered(entry, column, row);
    }

    const hash = hashOf(entry, HEADER_BYTES, entry.length);
    entry.view.setInt32(HASH, hash, true);
    entry.view.setInt32(KEY_END, entry.length, true);
    return hash;
  }

  /** Begins an entry with the key of another. */
  copyKey(other: ByteBuffer, at: number): void {
    this.entry.length = 0;
    this.entry.appendSlice(other, at, keyEndAt(other, at));
  }

  /** The tail of an entry that holds a whole row. With `keepsMissing`, a missing cell stands for any value. */
  setValues(columns: readonly Column[], row: number, keepsMissing: boolean): void {
    for (let index = 0; index < columns.length; index++) {
      const column = columns[index];
      if (keepsMissing && column.missing?.[row] === 1) appendWord(this.entry, MISSING_CELL);
      else appendCell(this.entry, column, row);
    }
  }

  finish(place: number, row: number, flags: number): ByteBuffer {
    const { entry } = this;
    entry.view.setInt32(SIZE, entry.length, true);
    entry.view.setInt32(PLACE, (place << FLAG_BITS) | flags, true);
    entry.view.setUint32(ROW, row, true);
    return entry;
  }
}

/** Appends a value of any type after its size, as bytes that are equal only for the same value. */
function appendCell(out: ByteBuffer, column: Column, row: number): void {
  if (column.nulls[row] === 1) {
    appendWord(out, NULL_CELL);
    return;
  }

  const start = out.skip(4);
  if (column.slotKind === 'bytes') {
    out.appendSlice(column.heap, column.start(row), column.end(row));
  } else if (column.children.length === 0) {
    appendWord(out, column.words[2 * row]);
    appendWord(out, column.words[2 * row + 1]);
  } else {
    for (let item = column.childStart(row); item < column.childEnd(row); item++) {
      for (const child of column.children) appendCell(out, child, item);
    }
  }
  out.view.setInt32(start, out.length - start - 4);
}

function hashOf({ view }: ByteBuffer, start: number, end: number): number {
  let hash = 0;
  let at = start;
  for (; at + 4 <= end; at += 4) hash = mix(hash ^ view.getInt32(at));
  for (; at < end; at++) hash = mix(hash ^ view.getUint8(at));
  return hash;
}

/** Each bit of the result depends on every bit of `word`. It is the last step of MurmurHash3. */
export function mix(word: number): number {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

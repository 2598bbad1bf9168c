import {
  afterLineEnd,
  BACKSLASH,
  byteAt,
  CLOSE_BRACE,
  COLON,
  COMMA,
  CR,
  findStop,
  LF,
  OPEN_BRACE,
  QUOTE,
  SLASH,
  SPACE,
  TAB,
  ZERO,
} from './ascii';
import { areEqual } from './bytes';
import { lengthOf, SLICE_BYTES, startOf } from './items';
import { Cell, Kind, RowWriter } from './row-writer';

/** `null` as a little-endian word. */
const NULL: u32 = 0x6c6c756e;

/** Keys are sought in their usual order. A record gets this many tries for each, so that time stays linear. */
const TRIES_PER_KEY: u32 = 16;

/**
 * Gives each line's flat object to `writer`, and returns false at the first line that is unusual. `names` has a slice
 * for each cell: its key, with the quotes. The text must end with a line feed, and is overwritten.
 */
export function readJsonLines(writer: RowWriter, start: usize, end: usize, names: usize): bool {
  assert(end > start && byteAt(end - 1) === LF && writer.cellCount > 0);
  for (let at = start; at < end; ) {
    if (byteAt(at) !== OPEN_BRACE) return false;
    at = readMembers(writer, at + 1, end, names);
    if (at === 0) return false;
    at = afterLineEnd(at);
    if (at === 0 || !writer.add()) return false;
  }
  return true;
}

// The functions below return the place after what they have read, or 0 to give up.

function readMembers(writer: RowWriter, at: usize, end: usize, names: usize): usize {
  const cellCount = writer.cellCount;
  for (let index: u32 = 0; index < cellCount; index++) writer.cell(index).kind = Kind.Missing;

  at = skipSpaces(at);
  for (let tries: u32 = 0, index: u32 = 0; tries < TRIES_PER_KEY * cellCount; tries++) {
    const cell = writer.cell(index);
    const name = names + index * SLICE_BYTES;
    const length = usize(lengthOf(name, 0));
    if (++index === cellCount) index = 0;
    if (length > end - at || !areEqual(at, startOf(name, 0), length)) continue;

    at = skipSpaces(at + length);
    if (byteAt(at) !== COLON || cell.kind !== Kind.Missing) return 0;
    at = skipSpaces(at + 1);
    at = byteAt(at) === QUOTE ? readString(cell, at + 1) : readLiteral(cell, at);
    if (at === 0) return 0;

    at = skipSpaces(at);
    if (byteAt(at) === CLOSE_BRACE) return at + 1;
    if (byteAt(at) !== COMMA) return 0;
    at = skipSpaces(at + 1);
  }
  return 0;
}

function skipSpaces(at: usize): usize {
  while (byteAt(at) === SPACE) at++;
  return at;
}

/** Text that is no literal, such as the start of an array, fails when it is converted to its column's type. */
function readLiteral(cell: Cell, start: usize): usize {
  const end = findStop(start, COMMA, CLOSE_BRACE);
  cell.set(end - start === 4 && load<u32>(start) === NULL ? Kind.Null : Kind.JsonLiteral, start, end);
  return end;
}

/** An escape is longer than the bytes that it stands for, so a string is unescaped where it lies. */
function readString(cell: Cell, start: usize): usize {
  let at = findStop(start, QUOTE, BACKSLASH);
  let to = at;
  while (byteAt(at) !== QUOTE) {
    if (byteAt(at) < SPACE) return 0;
    if (byteAt(at) !== BACKSLASH) {
      store<u8>(to++, byteAt(at++));
      continue;
    }

    const code = escapedCodePoint(at);
    if (code === INVALID) return 0;
    at += byteAt(at + 1) !== LETTER_U ? 2 : code > 0xffff ? 12 : 6;
    to = writeUtf8(to, code);
  }
  cell.set(Kind.JsonString, start, to);
  return at + 1;
}

const INVALID = u32.MAX_VALUE;
const LETTER_U: u32 = 0x75;
const HIGH_SURROGATE: u32 = 0xd800;
const LOW_SURROGATE: u32 = 0xdc00;
const SURROGATE_MASK: u32 = 0xfffffc00;

/** What the escape at this backslash stands for. Half of a surrogate pair is invalid. */
function escapedCodePoint(at: usize): u32 {
  const letter = byteAt(at + 1);
  if (letter !== LETTER_U) return unescapedLetter(letter);

  const first = readHex(at + 2);
  if ((first & SURROGATE_MASK) === LOW_SURROGATE) return INVALID;
  if ((first & SURROGATE_MASK) !== HIGH_SURROGATE) return first;

  if (byteAt(at + 6) !== BACKSLASH || byteAt(at + 7) !== LETTER_U) return INVALID;
  const second = readHex(at + 8);
  if ((second & SURROGATE_MASK) !== LOW_SURROGATE) return INVALID;
  return 0x10000 + ((first - HIGH_SURROGATE) << 10) + (second - LOW_SURROGATE);
}

function unescapedLetter(letter: u32): u32 {
  switch (letter) {
    case QUOTE:
    case BACKSLASH:
    case SLASH:
      return letter;
    case 0x62: // b
      return 0x08;
    case 0x66: // f
      return 0x0c;
    case 0x6e: // n
      return LF;
    case 0x72: // r
      return CR;
    case 0x74: // t
      return TAB;
    default:
      return INVALID;
  }
}

/** Four hexadecimal digits. */
function readHex(start: usize): u32 {
  let value: u32 = 0;
  for (let at = start; at < start + 4; at++) {
    const digit = byteAt(at) - ZERO;
    // The place in the alphabet, in either case.
    const letter = (byteAt(at) | 0x20) - 0x61;
    if (digit > 9 && letter > 5) return INVALID;
    value = 16 * value + (digit <= 9 ? digit : 10 + letter);
  }
  return value;
}

function writeUtf8(out: usize, code: u32): usize {
  if (code < 0x80) {
    store<u8>(out, code);
    return out + 1;
  }
  // The first byte starts with a 1 for each byte, and each of the others carries six bits.
  let following: u32 = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  store<u8>(out++, (0xff80 >> following) | (code >> (6 * following)));
  while (following > 0) store<u8>(out++, 0x80 | ((code >> (6 * --following)) & 0x3f));
  return out;
}

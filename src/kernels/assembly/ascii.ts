export const TAB: u32 = 0x09;
export const LF: u32 = 0x0a;
export const CR: u32 = 0x0d;
export const SPACE: u32 = 0x20;
export const QUOTE: u32 = 0x22;
export const PLUS: u32 = 0x2b;
export const COMMA: u32 = 0x2c;
export const MINUS: u32 = 0x2d;
export const POINT: u32 = 0x2e;
export const SLASH: u32 = 0x2f;
export const ZERO: u32 = 0x30;
export const COLON: u32 = 0x3a;
export const LETTER_T: u32 = 0x54;
export const LETTER_Z: u32 = 0x5a;
export const BACKSLASH: u32 = 0x5c;
export const OPEN_BRACE: u32 = 0x7b;
export const CLOSE_BRACE: u32 = 0x7d;

const LOW_BITS: u64 = 0x0101010101010101;
const HIGH_BITS: u64 = 0x8080808080808080;

export function byteAt(at: usize): u32 {
  return u32(load<u8>(at));
}

/** The first byte that is `a`, `b` or a control character. The line feed that ends the text ends the search. */
export function findStop(at: usize, a: u32, b: u32): usize {
  let matches: u64 = 0;
  for (; matches === 0; at += 8) {
    const word = load<u64>(at);
    matches =
      bytesBelow(word ^ (LOW_BITS * a), 1) | bytesBelow(word ^ (LOW_BITS * b), 1) | bytesBelow(word, SPACE);
  }
  return at - 8 + usize(ctz(matches) >> 3);
}

/** Sets the high bit of the first byte that is below `limit`. It may also set those of later bytes. */
function bytesBelow(word: u64, limit: u32): u64 {
  return (word - LOW_BITS * limit) & ~word & HIGH_BITS;
}

/** The start of the next line, or 0 unless LF or CR LF stands here. */
export function afterLineEnd(at: usize): usize {
  const lineFeed = at + usize(byteAt(at) === CR);
  return byteAt(lineFeed) === LF ? lineFeed + 1 : 0;
}

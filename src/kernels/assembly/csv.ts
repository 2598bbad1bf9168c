import { afterLineEnd, byteAt, CR, findStop, LF, QUOTE, SPACE } from './ascii';
import { Cell, Kind, RowWriter } from './row-writer';

/**
 * Gives each record to `writer`, and returns false at the first that is unusual. `escaper` is the byte that comes before
 * a quote inside a field. The text must end with a line feed, and is overwritten.
 */
export function readCsv(writer: RowWriter, start: usize, end: usize, delimiter: u32, escaper: u32): bool {
  assert(end > start && byteAt(end - 1) === LF && writer.cellCount > 0);
  const lastCell = writer.cellCount - 1;

  for (let at = start; at < end; ) {
    // A row of nothing but spaces is left to JavaScript, which may skip it.
    let hasText = false;
    for (let index: u32 = 0; ; index++, at++) {
      const cell = writer.cell(index);
      const first = byteAt(at);
      hasText = hasText || (first > SPACE && first !== delimiter);

      if (first === QUOTE) {
        at = readQuoted(writer, cell, at + 1, end, escaper);
        if (at === 0) return false;
      } else {
        const fieldEnd = findStop(at, delimiter, QUOTE);
        cell.set(fieldEnd === at ? Kind.Null : Kind.Field, at, fieldEnd);
        at = fieldEnd;
      }
      if (index === lastCell) break;
      if (byteAt(at) !== delimiter) return false;
    }

    at = afterLineEnd(at);
    if (at === 0 || !hasText || !writer.add()) return false;
  }
  return true;
}

/** Returns the place after the closing quote, or 0. Escapes are removed by moving the later bytes back. */
function readQuoted(writer: RowWriter, cell: Cell, start: usize, end: usize, escaper: u32): usize {
  let at = findStop(start, QUOTE, escaper);
  for (let to = at; at < end; at++, to++) {
    const byte = byteAt(at);
    const next = byteAt(at + 1);
    if (byte === escaper && (next === QUOTE || next === escaper)) {
      at++;
    } else if (byte === QUOTE) {
      cell.set(Kind.Field, start, to);
      return at + 1;
    } else if (byte === LF || (byte === CR && next !== LF)) {
      writer.lineCount++;
    }
    store<u8>(to, byteAt(at));
  }
  return 0;
}

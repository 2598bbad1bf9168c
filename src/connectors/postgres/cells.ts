import type { ByteBuffer } from '../../core/byte-buffer.ts';

/** The start of a cell whose value is null. */
export const NULL = -1;
/** The start of a cell whose large (TOASTed) value an update left alone, so that the server did not send it. */
export const UNCHANGED = -2;

const [TAG_NULL, TAG_TEXT, TAG_UNCHANGED, TAB, NEWLINE, BACKSLASH, LETTER_N] = Buffer.from('ntu\t\n\\N');

/** The control characters that COPY escapes, by their letters. After a backslash, any other byte stands for itself. */
const ESCAPES = new Map(
  Object.entries({ b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }).map(([letter, character]) => [
    letter.charCodeAt(0),
    character.charCodeAt(0),
  ]),
);

/** Where each value of one row lies in a buffer, as PostgreSQL's text. */
export class Cells {
  readonly starts: number[] = [];
  readonly ends: number[] = [];
  count = 0;

  /** Reads a tuple in the layout of logical replication, and gives the offset after it. */
  readTuple({ bytes, view }: ByteBuffer, start: number): number {
    const { starts, ends } = this;
    this.count = view.getUint16(start);
    let at = start + 2;
    for (let index = 0; index < this.count; index++) {
      const tag = bytes[at++];
      if (tag === TAG_TEXT) {
        starts[index] = at + 4;
        at += 4 + view.getUint32(at);
      } else {
        starts[index] = tag === TAG_UNCHANGED ? UNCHANGED : NULL;
      }
      ends[index] = at;
    }
    return at;
  }

  /** Reads a line of COPY's text format, which ends with a newline. Escapes are replaced in the buffer. */
  readLine({ bytes, view }: ByteBuffer, start: number, end: number): void {
    const { starts, ends } = this;
    let count = 0;
    for (let at = start; at < end; at++) {
      starts[count] = at;
      while (at + 4 <= end && !mayEndCell(view.getInt32(at, true))) at += 4;

      let byte = bytes[at];
      while (byte !== TAB && byte !== NEWLINE && byte !== BACKSLASH) byte = bytes[++at];
      ends[count] = at;
      if (byte === BACKSLASH) at = this.#unescape(bytes, count, at);
      count++;
    }
    this.count = count;
  }

  /** Reads the rest of a cell from its first backslash, and gives the offset of the tab or newline after it. */
  #unescape(bytes: Buffer, index: number, backslash: number): number {
    if (bytes[backslash + 1] === LETTER_N) this.starts[index] = NULL;
    let end = backslash;
    let at = backslash;
    for (let byte = bytes[at]; byte !== TAB && byte !== NEWLINE; byte = bytes[++at]) {
      if (byte === BACKSLASH) byte = ESCAPES.get(bytes[++at]) ?? bytes[at];
      bytes[end++] = byte;
    }
    this.ends[index] = end;
    return at;
  }

  text({ bytes }: ByteBuffer, index: number): string | null {
    const start = this.starts[index];
    return index >= this.count || start < 0 ? null : bytes.toString('utf8', start, this.ends[index]);
  }
}

/**
 * Whether any of four bytes is a backslash or is below 11, as a tab and a newline are. Subtracting from each byte sets
 * the high bit of one that was smaller.
 */
function mayEndCell(four: number): boolean {
  const withoutBackslashes = four ^ 0x5c5c5c5c;
  const small = (four - 0x0b0b0b0b) & ~four;
  const zero = (withoutBackslashes - 0x01010101) & ~withoutBackslashes;
  return ((small | zero) & 0x80808080) !== 0;
}

/** Writes the values of a row in the layout that `readTuple` reads. */
export function appendTuple(output: ByteBuffer, values: readonly (string | null)[]): void {
  const countAt = output.skip(2);
  output.view.setUint16(countAt, values.length);
  for (const value of values) {
    output.appendByte(value === null ? TAG_NULL : TAG_TEXT);
    if (value === null) continue;
    const sizeAt = output.skip(4);
    output.appendText(value);
    output.view.setUint32(sizeAt, output.length - sizeAt - 4);
  }
}

import { isAscii } from 'node:buffer';
import { normalizeEncoding } from '@exodus/bytes/encoding.js';

/** Text in such an encoding is hardly ever valid UTF-8 too, unless it is all ASCII. */
export function isSingleByte(label: string): boolean {
  return /^(?:windows-|iso-8859-|koi8-|ibm866|macintosh|x-mac-)/.test(normalizeEncoding(label) ?? '');
}

/** Tells whether some bytes, which come in pieces, are valid UTF-8 and not all ASCII. */
export class Utf8Check {
  readonly #decoder = new TextDecoder('utf-8', { fatal: true });
  #isValid = true;
  #isAscii = true;

  /** Returns false once the bytes are invalid. */
  add(piece: Uint8Array): boolean {
    this.#isAscii &&= isAscii(piece);
    return this.#isAscii || this.#decodes(piece);
  }

  end(): boolean {
    return !this.#isAscii && this.#decodes();
  }

  #decodes(piece?: Uint8Array): boolean {
    try {
      if (this.#isValid) this.#decoder.decode(piece, { stream: piece !== undefined });
    } catch {
      this.#isValid = false;
    }
    return this.#isValid;
  }
}

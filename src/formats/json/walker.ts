import type { Problem } from '../../batch/source.ts';
import { type LakesinkError, quote, quoteAll } from '../../core/error.ts';
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  CR,
  LF,
  OPEN_BRACE,
  OPEN_BRACKET,
  SPACE,
  TAB,
} from '../text/ascii.ts';
import { type Input, NEED_MORE } from '../text/input.ts';
import { JsonParser, Unexpected } from '../text/json-parser.ts';
import { invalidData } from '../text/records.ts';

const END = -2;
const LETTER_N = 0x6e;
const KEYS_IN_MESSAGE = 10;

/** Moves the input past spaces and blank lines, and gives the next byte. It is negative if the window has none. */
export function skipSpaces(input: Input): number {
  const { bytes } = input.heap;
  while (input.position < input.limit) {
    const byte = bytes[input.position];
    if (byte === SPACE || byte === TAB) {
      input.position++;
    } else if (byte === LF || byte === CR) {
      const next = input.afterLineEnd(input.position);
      if (next === NEED_MORE) return NEED_MORE;
      input.position = next;
      input.line++;
    } else {
      return byte;
    }
  }
  return input.ended ? END : NEED_MORE;
}

/** Describes a syntax error at this place in the window. */
export function syntaxProblem(input: Input, at: number, expected: string): Problem {
  const end = input.endOfLine(at);
  const found =
    at === end ? 'it ends' : `it has ${quote(input.heap.bytes.toString('utf8', at, Math.min(end, at + 24)))}`;
  return invalidData(`this is not valid JSON: ${found} where ${expected} must come. Correct or remove it.`);
}

/** An array or object that has been opened and not yet closed. */
interface Container {
  readonly close: typeof CLOSE_BRACE | typeof CLOSE_BRACKET;
  /** The path from here to the rows. It is empty for the array of rows, and undefined if they are not inside. */
  readonly path: string | undefined;
  /** An object's first keys, for a message. */
  readonly keys: string[];
  hasPath: boolean;
}

/**
 * Finds the items of the array at a dotted path, in each document of a file. With the empty path, each document is
 * that array. It reads one token at a time, so what surrounds the rows may have any size.
 */
export class DocumentWalker {
  readonly #input: Input;
  readonly #path: string;
  readonly #parser: JsonParser;
  readonly #open: Container[] = [];
  #needs: 'value' | 'key' | 'colon' | 'comma' = 'value';
  /** The path to the rows from the value of the last key. */
  #memberPath: string | undefined;

  constructor(input: Input, path: string) {
    this.#input = input;
    this.#path = path;
    this.#parser = new JsonParser(input, true);
  }

  /** Moves the input to the next row. False if the window holds no more. */
  skipToRow(): boolean {
    for (;;) {
      const byte = skipSpaces(this.#input);
      const inside = this.#open.at(-1);
      if (byte === END && inside) throw this.#cutShort(inside);
      if (byte < 0) return false;
      if (inside?.path === '' && this.#needs === 'value' && byte !== CLOSE_BRACKET) return true;
      if (!this.#readToken(byte, inside)) return false;
    }
  }

  /** Says that the caller has read the row. */
  endRow(): void {
    this.#needs = 'comma';
  }

  /** Returns false if the window ends inside the token. */
  #readToken(byte: number, inside: Container | undefined): boolean {
    const input = this.#input;
    const parser = this.#parser;
    parser.moveTo(input.position, input.limit);

    try {
      if (inside === undefined) return this.#readDocument(byte);
      const isAfterKey = inside.close === CLOSE_BRACE && (this.#needs === 'colon' || this.#needs === 'value');
      if (byte === inside.close && !isAfterKey) return this.#close(inside);
      if (this.#needs === 'key') return this.#readKey(inside);
      if (this.#needs === 'value') return this.#readValue(byte, isAfterKey ? this.#memberPath : inside.path);
      return this.#readSeparator(byte, inside);
    } catch (error) {
      if (!(error instanceof Unexpected)) throw error;
      if (parser.at === input.limit && !input.ended) return false;
      throw input.error(syntaxProblem(input, parser.at, error.message));
    }
  }

  #readDocument(byte: number): boolean {
    if (this.#path !== '' || byte === OPEN_BRACKET) return this.#readValue(byte, this.#path);
    throw this.#input.error(invalidData('text follows the array. Remove it, or put it in an array too.'));
  }

  #readSeparator(byte: number, { close }: Container): boolean {
    if (this.#needs === 'colon') {
      if (byte !== COLON) throw new Unexpected('a colon');
      this.#needs = 'value';
    } else if (byte === COMMA) {
      this.#needs = close === CLOSE_BRACE ? 'key' : 'value';
    } else if (close === CLOSE_BRACE) {
      throw new Unexpected('a comma or }');
    } else {
      throw this.#input.error(
        invalidData('this is not valid JSON. Put a comma between the items of the array.'),
      );
    }
    this.#input.position++;
    return true;
  }

  /** A key may have dots of its own, as `@odata.value` has. */
  #readKey(object: Container): boolean {
    const key = this.#parser.readString();
    const { path, keys } = object;
    const isOnPath = path !== undefined && `${path}.`.startsWith(`${key}.`);
    if (path !== undefined && keys.length < KEYS_IN_MESSAGE) keys.push(key);

    object.hasPath ||= isOnPath;
    this.#memberPath = isOnPath ? path.slice(key.length + 1) : undefined;
    this.#needs = 'colon';
    this.#input.position = this.#parser.at;
    return true;
  }

  #readValue(byte: number, path: string | undefined): boolean {
    const input = this.#input;
    if (byte === OPEN_BRACKET || (byte === OPEN_BRACE && path !== '')) {
      this.#parser.checkDepth(this.#open.length);
      this.#open.push({
        close: byte === OPEN_BRACE ? CLOSE_BRACE : CLOSE_BRACKET,
        path,
        keys: [],
        hasPath: false,
      });
      this.#needs = byte === OPEN_BRACE ? 'key' : 'value';
      input.position++;
      return true;
    }

    if (byte === OPEN_BRACE) throw this.#wrongPath('is an object, and not an array');
    this.#parser.skipValue(1);
    if (this.#parser.at === input.limit && !input.ended) return false;
    // Services write null for a list with no items.
    if (path !== undefined && byte !== LETTER_N) throw this.#wrongPath('leads to no array');
    this.#needs = 'comma';
    input.position = this.#parser.at;
    return true;
  }

  #close({ close, path, keys, hasPath }: Container): boolean {
    if (close === CLOSE_BRACE && path !== undefined && !hasPath) {
      throw this.#wrongPath(`is not in the object that ends here, which has ${quoteAll(keys) || 'no keys'}`);
    }
    this.#open.pop();
    this.#needs = 'comma';
    this.#input.position++;
    return true;
  }

  #wrongPath(what: string): LakesinkError {
    const reason = `${quote(this.#path)} ${what}. Set json.rows to the path of the array that holds the rows.`;
    return this.#input.error(invalidData(reason, { option: 'json.rows' }));
  }

  #cutShort({ close }: Container): LakesinkError {
    const what = close === CLOSE_BRACE ? 'the object has no closing }' : 'the array has no closing ]';
    return this.#input.error(invalidData(`${what}. See if the file was cut short.`));
  }
}

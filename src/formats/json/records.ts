import type { Problem } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import { checkColumnCount } from '../../schema/column-names.ts';
import { CLOSE_BRACE, CLOSE_BRACKET, COMMA, CR, LF, OPEN_BRACE, SPACE, TAB } from '../text/ascii.ts';
import { type Input, NEED_MORE } from '../text/input.ts';
import { JsonParser, Unexpected } from '../text/json-parser.ts';
import { Cell, Cells, invalidData, NOT_UTF8, type Records } from '../text/records.ts';

/** One object a line, the objects of one array, or indented objects one after another, as `jq` prints them. */
type Form = 'lines' | 'array' | 'indented';

const END = -2;
const NOT_AN_OBJECT = 'a row must be a JSON object, such as {"id": 1}.';

/** The rows of a JSON file in any of its forms. */
export async function openJson(input: Input): Promise<Records> {
  while (skipSpaces(input) === NEED_MORE) await input.refill();
  if (input.limit - input.position < 8) await input.refill(8);

  const start = input.text(input.position, Math.min(input.position + 8, input.limit));
  if (!start.startsWith('[')) return new JsonRecords(input, /^\{ *[\r\n]/.test(start) ? 'indented' : 'lines');
  input.position++;
  return new JsonRecords(input, 'array');
}

/** Moves the input past spaces and blank lines, and gives the next byte. */
function skipSpaces(input: Input): number {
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

class JsonRecords implements Records {
  readonly input: Input;
  readonly names: readonly string[];
  readonly hasAllNames = false;
  readonly cells = new Cells();
  line = 0;
  problem: Problem | undefined;

  readonly #form: Form;
  readonly #parser: JsonParser;
  readonly #keys: Keys;
  #start = 0;
  #end = 0;
  #arrayNeeds: 'item' | 'comma' | 'nothing' = 'item';

  constructor(input: Input, form: Form) {
    this.input = input;
    this.#form = form;
    this.#parser = new JsonParser(input, form !== 'lines');
    this.#keys = new Keys(input, this.cells, this.#parser);
    this.names = this.#keys.names;
  }

  text(): string {
    return this.input.text(this.#start, this.#end);
  }

  next(): boolean {
    const { input } = this;
    if ((this.#form === 'array' ? this.#skipToItem() : skipSpaces(input)) < 0) return false;

    const end = this.#readRecord();
    if (end === NEED_MORE) {
      this.#keys.forgetRecord();
      return false;
    }

    this.#start = input.position;
    this.#end = end;
    this.line = input.line;
    if (!input.isUtf8(this.#start, end)) this.problem = NOT_UTF8;
    if (this.problem !== undefined) this.#keys.forgetRecord();

    if (this.#form !== 'lines') input.line += input.countLineEnds(this.#start, end);
    input.position = end;
    this.#arrayNeeds = 'comma';
    return true;
  }

  #skipToItem(): number {
    const { input } = this;
    for (; ; input.position++) {
      const byte = skipSpaces(input);
      const needs = this.#arrayNeeds;
      if (byte === NEED_MORE || (byte === END && needs === 'nothing')) return byte;
      if (byte === END)
        throw input.error(invalidData('the array has no closing ]. See if the file was cut short.'));
      if (needs === 'nothing')
        throw input.error(invalidData(`text follows the array. Remove it; ${NOT_AN_OBJECT}`));

      if (byte === CLOSE_BRACKET) this.#arrayNeeds = 'nothing';
      else if (needs === 'item') return byte;
      else if (byte === COMMA) this.#arrayNeeds = 'item';
      else
        throw input.error(invalidData('this is not valid JSON. Put a comma between the items of the array.'));
    }
  }

  /** Reads one record and returns its end, or `NEED_MORE`. */
  #readRecord(): number {
    const parser = this.#parser;
    parser.moveTo(this.input.position, this.input.limit);
    this.#keys.startRecord();

    try {
      if (parser.accept(OPEN_BRACE)) this.#readMembers();
      else this.#readOtherValue();
      if (this.#form === 'lines' && parser.peek() !== LF && parser.peek() !== CR)
        throw new Unexpected("the line's end");
    } catch (error) {
      if (error instanceof Unexpected) return this.#recover(error.message);
      throw error;
    }

    this.problem = parser.flaw === undefined ? undefined : invalidData(parser.flaw);
    return parser.at === this.input.limit && !this.input.ended ? NEED_MORE : parser.at;
  }

  #readMembers(): void {
    const parser = this.#parser;
    for (let more = !parser.accept(CLOSE_BRACE); more; more = parser.hasMore(CLOSE_BRACE)) {
      const index = this.#keys.read();
      parser.expectColon();
      parser.readCell(this.cells, index);
    }
  }

  #readOtherValue(): void {
    this.#parser.skipValue(1);
    this.#parser.flaw = NOT_AN_OBJECT;
  }

  /** Returns the end of a malformed record. Only in JSON Lines is that known, so the other forms fail the file. */
  #recover(expected: string): number {
    const { input } = this;
    const { at } = this.#parser;
    const end = input.endOfLine(at);
    const isCutOff = (this.#form === 'lines' ? end : at) === input.limit;
    if (isCutOff && !input.ended) return NEED_MORE;

    const found =
      at === end
        ? 'it ends'
        : `it has ${quote(input.heap.bytes.toString('utf8', at, Math.min(end, at + 24)))}`;
    this.problem = invalidData(
      `this is not valid JSON: ${found} where ${expected} must come. Correct or remove it.`,
    );
    if (this.#form === 'lines') return end;
    throw input.error(this.problem, input.line + input.countLineEnds(input.position, at));
  }
}

interface Key {
  readonly index: number;
  /** As the file spells it, with its quotes. */
  readonly bytes: Buffer;
  /** The key that came next in the last record, which is tried first. */
  nextKey?: Key;
  /** The number of the last record that had this key, to detect a repeated key. */
  record: number;
}

/** Gives each top-level key a cell. Keys that come in their usual order are matched as bytes. */
export class Keys {
  readonly names: string[] = [];

  readonly #input: Input;
  readonly #cells: Cells;
  readonly #parser: JsonParser;
  readonly #byName = new Map<string, Key>();
  readonly #opening: Pick<Key, 'nextKey'> = {};
  #previous = this.#opening;
  #record = 0;
  #countBefore = 0;

  constructor(input: Input, cells: Cells, parser: JsonParser) {
    this.#input = input;
    this.#cells = cells;
    this.#parser = parser;
  }

  startRecord(): void {
    this.#record++;
    this.#previous = this.#opening;
    this.#countBefore = this.names.length;
    this.#cells.kinds.fill(Cell.Null);
  }

  /** Removes the keys that this record added, since a malformed or incomplete record must add no column. */
  forgetRecord(): void {
    if (this.names.length === this.#countBefore) return;
    for (const name of this.names.splice(this.#countBefore)) this.#byName.delete(name);
    for (const key of [this.#opening, ...this.#byName.values()]) key.nextKey = undefined;
  }

  /** Reads a key, and gives the index of its cell. */
  read(): number {
    const parser = this.#parser;
    let key = this.#previous.nextKey;
    if (!key || !parser.acceptBytes(key.bytes)) key = this.#readByName();

    if (key.record === this.#record) parser.noteRepeatedKey(this.names[key.index]);
    key.record = this.#record;
    this.#previous.nextKey = key;
    this.#previous = key;
    return key.index;
  }

  #readByName(): Key {
    this.#parser.peek();
    const start = this.#parser.at;
    const name = this.#parser.readString();
    const known = this.#byName.get(name);
    if (known) return known;

    const bytes = Buffer.from(this.#input.heap.bytes.subarray(start, this.#parser.at));
    const key = { index: this.names.length, bytes, nextKey: undefined, record: 0 };
    checkColumnCount(this.names.push(name), this.#input.url);
    this.#cells.reserve(this.names.length);
    this.#byName.set(name, key);
    return key;
  }
}

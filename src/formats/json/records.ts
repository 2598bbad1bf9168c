import { ByteBuffer } from '../../core/byte-buffer.ts';
import { hasCode } from '../../core/error.ts';
import { checkColumnCount } from '../../schema/column-names.ts';
import type { JsonOptions } from '../options.ts';
import { byteSet, CLOSE_BRACE, CLOSE_BRACKET, CR, LF, OPEN_BRACE, SPACE, TAB } from '../text/ascii.ts';
import { type Input, NEED_MORE } from '../text/input.ts';
import { JsonParser, Unexpected } from '../text/json-parser.ts';
import { Cell, type Cells, invalidData, NOT_UTF8, RecordCursor, type Records } from '../text/records.ts';
import type { Advice } from '../text/value-format.ts';
import { DocumentWalker, skipSpaces, syntaxProblem } from './walker.ts';

/** Objects that each start a line or follow another, the items of an array, or indented objects as `jq` prints them. */
type Form = 'lines' | 'array' | 'indented';

const NOT_AN_OBJECT = 'a row must be a JSON object, such as {"id": 1}.';

const TOO_LONG: Advice = {
  reason:
    "If the rows are in an array inside it, name that array, as in json: { rows: 'Records' }. " +
    'Otherwise split the record.',
  suggestions: [{ option: 'json.rows' }],
};

/** The bytes with which the later lines of an indented record start. */
const CONTINUES_RECORD = byteSet([SPACE, TAB, CLOSE_BRACE, CLOSE_BRACKET]);

/** The rows of a JSON file in any of its forms. */
export async function openJson(input: Input, { rows }: JsonOptions = {}): Promise<JsonRecords> {
  input.tooLongAdvice = TOO_LONG;
  if (rows !== undefined) return new JsonRecords(input, 'array', rows);

  while (skipSpaces(input) === NEED_MORE) await input.refill();
  if (input.limit - input.position < 8) await input.refill(8);
  const start = input.text(input.position, Math.min(input.position + 8, input.limit));
  if (start.startsWith('[')) return new JsonRecords(input, 'array');
  return new JsonRecords(input, /^\{ *[\r\n]/.test(start) ? 'indented' : 'lines');
}

export class JsonRecords extends RecordCursor implements Records {
  readonly names: readonly string[];
  readonly hasAllNames = false;
  readonly form: Form;

  readonly #walker: DocumentWalker | undefined;
  readonly #parser: JsonParser;
  readonly #keys: Keys;

  constructor(input: Input, form: Form, path = '') {
    super(input);
    this.form = form;
    this.#walker = form === 'array' ? new DocumentWalker(input, path) : undefined;
    this.#parser = new JsonParser(input, form !== 'lines');
    this.#keys = new Keys(input, this.cells, this.#parser);
    this.names = this.#keys.names;
  }

  lacks(index: number): boolean {
    return this.#keys.lacks(index);
  }

  next(): boolean {
    const { input } = this;
    if (this.#walker ? !this.#walker.skipToRow() : skipSpaces(input) < 0) return false;

    this.#parser.spansLines = this.form !== 'lines';
    const expected = this.#parse();
    const end = expected === undefined ? this.#endOfRecord() : this.#recover(expected);
    if (end === NEED_MORE) {
      this.#keys.forgetRecord();
      return false;
    }

    this.start = input.position;
    this.end = end;
    this.line = input.line;
    if (!input.isUtf8(this.start, end)) this.problem = NOT_UTF8;
    if (this.problem !== undefined) this.#keys.forgetRecord();

    if (this.#parser.spansLines) input.line += input.countLineEnds(this.start, end);
    input.position = end;
    this.#walker?.endRow();
    return true;
  }

  /** Parses one record into the cells. After a syntax error, it returns what was expected at the parser's position. */
  #parse(): string | undefined {
    const parser = this.#parser;
    parser.moveTo(this.input.position, this.input.limit);
    this.#keys.startRecord();

    try {
      if (parser.accept(OPEN_BRACE)) this.#readMembers();
      else this.#readOtherValue();
    } catch (error) {
      if (error instanceof Unexpected) return error.message;
      throw error;
    }

    if (parser.spansLines) return undefined;
    const next = parser.peek();
    const mayFollow = next === LF || next === CR || (next === OPEN_BRACE && parser.flaw !== NOT_AN_OBJECT);
    return mayFollow ? undefined : "the line's end or another object";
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

  /** The end of the record that was parsed, or `NEED_MORE`. */
  #endOfRecord(): number {
    const { at, flaw } = this.#parser;
    this.problem = flaw === undefined ? undefined : invalidData(flaw);
    return at === this.input.limit && !this.input.ended ? NEED_MORE : at;
  }

  /** Returns the end of a record that did not parse. Only lines show that, so the other forms fail the file. */
  #recover(expected: string): number {
    const { input } = this;
    const { at } = this.#parser;
    if (at === input.limit && !input.ended) return NEED_MORE;

    const problem = syntaxProblem(input, at, expected);
    if (this.form !== 'lines')
      throw input.error(problem, input.line + input.countLineEnds(input.position, at));

    const end = input.endOfLine(at);
    if (end === input.limit && !input.ended) return NEED_MORE;
    this.problem = problem;
    return at === end ? this.#readAcrossLines(end) : end;
  }

  /**
   * Parses a record again whose first line ends too soon. If the lines below do not complete it, it is malformed, and
   * takes in those of them that are indented, so that an object inside it is not read as a row.
   */
  #readAcrossLines(endOfFirstLine: number): number {
    const { input } = this;
    const parser = this.#parser;
    this.#keys.forgetRecord();
    parser.spansLines = true;
    try {
      const expected = this.#parse();
      if (expected === undefined) return this.#endOfRecord();

      const end = endOfIndentedLines(input, endOfFirstLine);
      if (end === NEED_MORE || (parser.at === input.limit && !input.ended)) return NEED_MORE;
      if (parser.at < end) this.problem = syntaxProblem(input, parser.at, expected);
      return end;
    } catch (error) {
      // Many lines in a row that were each cut short after a key look like one deep value.
      const end = endOfIndentedLines(input, endOfFirstLine);
      if (end > endOfFirstLine || !hasCode(error, 'LIMIT_EXCEEDED')) throw error;
      return end;
    }
  }
}

/** Where the run of indented lines below a line's end stops, or `NEED_MORE`. */
function endOfIndentedLines(input: Input, endOfLine: number): number {
  const { bytes } = input.heap;
  for (let end = endOfLine; ; ) {
    const next = input.afterLineEnd(end);
    if (next === NEED_MORE || (next === input.limit && !input.ended)) return NEED_MORE;
    if (CONTINUES_RECORD[bytes[next]] === 0) return end;
    end = input.endOfLine(next);
  }
}

interface Key {
  readonly index: number;
  /** As the file spells it, with its quotes. */
  readonly bytes: ByteBuffer;
  /** The key that came next in the last record, which is tried first. */
  nextKey?: Key;
}

/** Gives each top-level key a cell. Keys that come in their usual order are matched as bytes. */
class Keys {
  readonly names: string[] = [];

  readonly #input: Input;
  readonly #cells: Cells;
  readonly #parser: JsonParser;
  readonly #byName = new Map<string, Key>();
  /** For each cell, the number of the last record that had its key. */
  readonly #lastRecords: number[] = [];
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
    // For so few cells, a loop is faster than `fill`, which calls into the runtime.
    const { kinds } = this.#cells;
    for (let index = 0; index < kinds.length; index++) kinds[index] = Cell.Null;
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

    if (!this.lacks(key.index)) parser.noteRepeatedKey(this.names[key.index]);
    this.#lastRecords[key.index] = this.#record;
    this.#previous.nextKey = key;
    this.#previous = key;
    return key.index;
  }

  /** Whether the record has not had this cell's key. */
  lacks(index: number): boolean {
    return this.#lastRecords[index] !== this.#record;
  }

  #readByName(): Key {
    this.#parser.peek();
    const start = this.#parser.at;
    const name = this.#parser.readString();
    const known = this.#byName.get(name);
    if (known) return known;

    const bytes = ByteBuffer.over(Buffer.from(this.#input.heap.bytes.subarray(start, this.#parser.at)));
    const key = { index: this.names.length, bytes, nextKey: undefined };
    this.#lastRecords[key.index] = 0;
    checkColumnCount(this.names.push(name), this.#input.url);
    this.#cells.reserve(this.names.length);
    this.#byName.set(name, key);
    return key;
  }
}

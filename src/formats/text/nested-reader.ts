import type { Column } from '../../batch/column.ts';
import { hasRequiredFields } from '../../batch/set-value.ts';
import type { Datum } from '../../schema/datum.ts';
import { takesString } from '../../schema/stored.ts';
import { indexOfField, isNested, isTemporal, type Schema } from '../../schema/types.ts';
import { CLOSE_BRACE, CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET } from './ascii.ts';
import { unwrap } from './extended-json.ts';
import type { Input } from './input.ts';
import { JsonParser, Unexpected } from './json-parser.ts';
import { readCommon } from './read-value.ts';
import { Cell, Cells } from './records.ts';
import { isJsonString, parseValue, type ValueOptions } from './value-format.ts';
import { jsonKeysOf } from './write-json.ts';

/** Parses the JSON of an array, map or struct straight into a column's children, whose heap is the input's. */
export class NestedReader {
  readonly #input: Input;
  readonly #options: ValueOptions;
  readonly #parser: JsonParser;
  readonly #leaf = new Cells();
  #isStrict = false;

  /** The CSV options for numbers and dates do not apply inside JSON. */
  constructor(input: Input, { quotesJson, delimiter }: ValueOptions) {
    this.#input = input;
    this.#options = { quotesJson: quotesJson || delimiter !== undefined };
    this.#parser = new JsonParser(input, true);
    this.#leaf.reserve(1);
  }

  /**
   * Returns false if the text is not JSON of the column's type. A strict read takes only values from which that type
   * could have been inferred, so not `"1"` for a number, nor a null under a key that the struct lacks.
   */
  read(column: Column, row: number, start: number, end: number, isStrict: boolean): boolean {
    const parser = this.#parser;
    this.#isStrict = isStrict;
    parser.moveTo(start, end);
    if (parser.isAtEnd()) {
      column.nulls[row] = 1;
      return true;
    }

    const { itemCount } = column;
    try {
      if (this.#readValue(column, row) && parser.isAtEnd() && parser.flaw === undefined) return true;
    } catch (error) {
      if (!(error instanceof Unexpected)) throw error;
    }
    column.itemCount = itemCount;
    return false;
  }

  #readValue(column: Column, row: number): boolean {
    const parser = this.#parser;
    const { type } = column;
    if (type.kind === 'array' && parser.accept(OPEN_BRACKET)) return this.#readArray(column, row);
    if (type.kind === 'struct' && parser.accept(OPEN_BRACE))
      return this.#readStruct(column, type.fields, row);
    if (type.kind === 'map' && parser.accept(OPEN_BRACE)) return this.#readMap(column, row);
    return this.#readLeaf(column, row);
  }

  #readArray(column: Column, row: number): boolean {
    const parser = this.#parser;
    const first = column.itemCount;
    for (let more = !parser.accept(CLOSE_BRACKET); more; more = parser.hasMore(CLOSE_BRACKET)) {
      if (!this.#readValue(column.children[0], column.addItems(1))) return false;
    }
    column.setSlice(row, first, column.itemCount);
    return true;
  }

  #readMap(column: Column, row: number): boolean {
    const parser = this.#parser;
    const [keys, values] = column.children;
    const first = column.itemCount;
    const seen = new Set<Datum>();
    for (let more = !parser.accept(CLOSE_BRACE); more; more = parser.hasMore(CLOSE_BRACE)) {
      const name = parser.readString();
      const key = takesString(keys.type, name) ? parseValue(keys.type, name) : undefined;
      if (key === undefined || key === null || seen.has(key)) return false;
      seen.add(key);
      parser.expectColon();

      const entry = column.addItems(1);
      keys.set(entry, key);
      if (!this.#readValue(values, entry)) return false;
    }
    column.setSlice(row, first, column.itemCount);
    return true;
  }

  #readStruct(column: Column, fields: Schema, row: number): boolean {
    const parser = this.#parser;
    const { children } = column;
    const keys = jsonKeysOf(fields);
    column.startStruct(row);

    let index = -1;
    for (let more = !parser.accept(CLOSE_BRACE); more; more = parser.hasMore(CLOSE_BRACE)) {
      index++;
      if (index === keys.length || !parser.acceptBytes(keys[index])) {
        index = indexOfField(fields, parser.readString());
        parser.expectColon();
      }

      if (index < 0) {
        if (this.#isStrict || this.#nextLeaf() !== Cell.Null) return false;
      } else if (children[index].nulls[row] === 0 || !this.#readValue(children[index], row)) {
        // A field that already has a value was given twice.
        return false;
      }
    }
    return hasRequiredFields(column, fields, row);
  }

  /** Reads a value into `#leaf`, and returns its kind of cell. */
  #nextLeaf(): number {
    this.#parser.readCell(this.#leaf, 0);
    return this.#leaf.kinds[0];
  }

  #readLeaf(column: Column, row: number): boolean {
    const { type } = column;
    const kind = this.#nextLeaf();
    const start = this.#leaf.starts[0];
    const end = this.#leaf.ends[0];
    const { bytes } = this.#input.heap;

    if (kind === Cell.Null) {
      column.nulls[row] = 1;
      return true;
    }
    if (isNested(type)) return false;
    if (type.kind === 'string' && kind !== Cell.Nested) {
      column.setSlice(row, start, end);
      return true;
    }
    if ((kind !== Cell.String || isTemporal(type)) && readCommon(column, row, bytes, start, end)) return true;
    if (this.#isStrict) return false;

    const json = bytes.toString('utf8', start, end);
    if (kind === Cell.String && !takesString(type, json)) return false;
    const text = kind === Cell.Nested && type.kind !== 'json' ? unwrap(json) : json;
    const datum = isJsonString(type, kind, this.#options) ? JSON.stringify(text) : parseValue(type, text);
    if (datum !== undefined) column.set(row, datum);
    return datum !== undefined;
  }
}

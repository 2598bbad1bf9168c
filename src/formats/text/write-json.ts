import type { Column } from '../../batch/column.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import { toJson, toText } from '../../schema/text.ts';
import { isTemporal, type Schema } from '../../schema/types.ts';
import {
  BACKSLASH,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  JSON_ESCAPED,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  SPACE,
} from './ascii.ts';
import { copyPlain, writeCommon } from './write-value.ts';

const CONTROL_ESCAPES = Array.from({ length: SPACE }, (_, code) =>
  JSON.stringify(String.fromCharCode(code)).slice(1, -1),
);

const keysByFields = new WeakMap<Schema, ByteBuffer[]>();

/** Each field's name in quotes, followed by a colon. */
export function jsonKeysOf(fields: Schema): readonly ByteBuffer[] {
  let keys = keysByFields.get(fields);
  if (!keys) {
    keys = fields.map(({ name }) => ByteBuffer.over(Buffer.from(`${JSON.stringify(name)}:`)));
    keysByFields.set(fields, keys);
  }
  return keys;
}

type WriteValue = (out: ByteBuffer, column: Column, row: number) => void;

/** Appends values as JSON. Writers differ in how they write a value of the type `json`. */
export class JsonWriter {
  /** For a dataset's files. They have such a value as a string, since other engines read its column as text. */
  static readonly quoted = new JsonWriter(writeString);
  /** For any other JSON, which has the value itself. */
  static readonly inline = new JsonWriter(writeInline);

  readonly #writeJsonValue: WriteValue;

  private constructor(writeJsonValue: WriteValue) {
    this.#writeJsonValue = writeJsonValue;
  }

  /** Appends one row of these columns as an object. */
  writeObject(out: ByteBuffer, keys: readonly ByteBuffer[], columns: readonly Column[], row: number): void {
    out.appendByte(OPEN_BRACE);
    for (let index = 0; index < columns.length; index++) {
      if (index > 0) out.appendByte(COMMA);
      out.appendSlice(keys[index], 0, keys[index].length);
      this.writeValue(out, columns[index], row);
    }
    out.appendByte(CLOSE_BRACE);
  }

  /** Appends what `toJson` gives for a value, and makes no object on the way for a common one. */
  writeValue(out: ByteBuffer, column: Column, row: number): void {
    const { type } = column;
    if (column.nulls[row] === 1) {
      out.appendText('null');
    } else if (type.kind === 'string') {
      writeString(out, column, row);
    } else if (type.kind === 'json') {
      this.#writeJsonValue(out, column, row);
    } else if (type.kind === 'decimal') {
      out.appendSlice(column.heap, column.start(row), column.end(row));
    } else if (type.kind === 'array') {
      this.#writeArray(out, column, row);
    } else if (type.kind === 'map') {
      this.#writeMap(out, column, row);
    } else if (type.kind === 'struct') {
      this.writeObject(out, jsonKeysOf(type.fields), column.children, row);
    } else if (!writeScalar(out, column, row)) {
      out.appendText(toJson(type, column.get(row)));
    }
  }

  #writeArray(out: ByteBuffer, column: Column, row: number): void {
    const [items] = column.children;
    const start = column.start(row);
    const end = column.end(row);
    out.appendByte(OPEN_BRACKET);
    for (let item = start; item < end; item++) {
      if (item > start) out.appendByte(COMMA);
      this.writeValue(out, items, item);
    }
    out.appendByte(CLOSE_BRACKET);
  }

  #writeMap(out: ByteBuffer, column: Column, row: number): void {
    const [keys, values] = column.children;
    const start = column.start(row);
    const end = column.end(row);
    out.appendByte(OPEN_BRACE);
    for (let entry = start; entry < end; entry++) {
      if (entry > start) out.appendByte(COMMA);
      if (keys.type.kind === 'string') this.writeValue(out, keys, entry);
      else out.appendText(JSON.stringify(toText(keys.type, keys.get(entry) ?? '')));
      out.appendByte(COLON);
      this.writeValue(out, values, entry);
    }
    out.appendByte(CLOSE_BRACE);
  }
}

function writeInline(out: ByteBuffer, column: Column, row: number): void {
  // In JSON text a line end can only be white space, and here it would split the row.
  out.appendText((column.get(row) as string).replace(/[\r\n]/g, ' '));
}

function writeScalar(out: ByteBuffer, column: Column, row: number): boolean {
  if (!isTemporal(column.type)) return writeCommon(out, column, row);

  out.appendByte(QUOTE);
  const isWritten = writeCommon(out, column, row);
  if (isWritten) out.appendByte(QUOTE);
  else out.length--;
  return isWritten;
}

function writeString(out: ByteBuffer, column: Column, row: number): void {
  const { heap } = column;
  const start = column.start(row);
  const end = column.end(row);
  out.appendByte(QUOTE);
  if (!copyPlain(out, heap, start, end, BACKSLASH)) {
    for (let from = start; from < end; from++) writeEscaped(out, heap.bytes[from]);
  }
  out.appendByte(QUOTE);
}

function writeEscaped(out: ByteBuffer, byte: number): void {
  if (byte < SPACE) {
    out.appendText(CONTROL_ESCAPES[byte]);
    return;
  }
  if (JSON_ESCAPED[byte] === 1) out.appendByte(BACKSLASH);
  out.appendByte(byte);
}

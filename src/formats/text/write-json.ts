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

/**
 * How the value of a `json` column is written. A dataset's files have it quoted, since other engines read the column as
 * text. Any other JSON has it inline, as the value itself.
 */
export type JsonColumns = 'quoted' | 'inline';

/** Appends one row of these columns as an object. */
export function writeObject(
  out: ByteBuffer,
  keys: readonly ByteBuffer[],
  columns: readonly Column[],
  row: number,
  json: JsonColumns,
): void {
  out.appendByte(OPEN_BRACE);
  for (let index = 0; index < columns.length; index++) {
    if (index > 0) out.appendByte(COMMA);
    out.appendSlice(keys[index], 0, keys[index].length);
    writeJson(out, columns[index], row, json);
  }
  out.appendByte(CLOSE_BRACE);
}

/** Appends what `toJson` gives for a value, and makes no object on the way for a common one. */
export function writeJson(out: ByteBuffer, column: Column, row: number, json: JsonColumns): void {
  const { type } = column;
  if (column.nulls[row] === 1) {
    out.appendText('null');
  } else if (type.kind === 'json' && json === 'inline') {
    // In JSON text a line end can only be white space, and here it would split the row.
    out.appendText((column.get(row) as string).replace(/[\r\n]/g, ' '));
  } else if (type.kind === 'string' || type.kind === 'json') {
    writeString(out, column.heap, column.start(row), column.end(row));
  } else if (type.kind === 'decimal') {
    out.appendSlice(column.heap, column.start(row), column.end(row));
  } else if (type.kind === 'array') {
    writeArray(out, column, row, json);
  } else if (type.kind === 'map') {
    writeMap(out, column, row, json);
  } else if (type.kind === 'struct') {
    writeObject(out, jsonKeysOf(type.fields), column.children, row, json);
  } else if (!writeScalar(out, column, row)) {
    out.appendText(toJson(type, column.get(row)));
  }
}

function writeArray(out: ByteBuffer, column: Column, row: number, json: JsonColumns): void {
  const [items] = column.children;
  const start = column.start(row);
  const end = column.end(row);
  out.appendByte(OPEN_BRACKET);
  for (let item = start; item < end; item++) {
    if (item > start) out.appendByte(COMMA);
    writeJson(out, items, item, json);
  }
  out.appendByte(CLOSE_BRACKET);
}

function writeMap(out: ByteBuffer, column: Column, row: number, json: JsonColumns): void {
  const [keys, values] = column.children;
  const start = column.start(row);
  const end = column.end(row);
  out.appendByte(OPEN_BRACE);
  for (let entry = start; entry < end; entry++) {
    if (entry > start) out.appendByte(COMMA);
    if (keys.type.kind === 'string') writeJson(out, keys, entry, json);
    else out.appendText(JSON.stringify(toText(keys.type, keys.get(entry) ?? '')));
    out.appendByte(COLON);
    writeJson(out, values, entry, json);
  }
  out.appendByte(CLOSE_BRACE);
}

function writeScalar(out: ByteBuffer, column: Column, row: number): boolean {
  if (!isTemporal(column.type)) return writeCommon(out, column, row);

  out.appendByte(QUOTE);
  const isWritten = writeCommon(out, column, row);
  if (isWritten) out.appendByte(QUOTE);
  else out.length--;
  return isWritten;
}

function writeString(out: ByteBuffer, source: ByteBuffer, start: number, end: number): void {
  out.appendByte(QUOTE);
  if (!copyPlain(out, source, start, end, BACKSLASH)) {
    for (let from = start; from < end; from++) writeEscaped(out, source.bytes[from]);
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

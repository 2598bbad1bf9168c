import type { Column } from '../../batch/column.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import { toJson } from '../../schema/text.ts';
import type { Schema } from '../../schema/types.ts';
import type { Encoder, FileEncoder, Values } from '../format.ts';
import type { Compression, FileFormat } from '../options.ts';
import { BACKSLASH, CLOSE_BRACE, JSON_ESCAPED, LF, OPEN_BRACE, QUOTE, SPACE } from '../text/ascii.ts';
import { copyPlain, startTextFile, writeCommon } from '../text/write-value.ts';

const CONTROL_ESCAPES = Array.from({ length: SPACE }, (_, code) =>
  JSON.stringify(String.fromCharCode(code)).slice(1, -1),
);

/** Writes JSON Lines. Nulls are written too, so that an engine that samples a few lines sees every column. */
export class JsonEncoder implements Encoder {
  readonly #compression: Compression;
  /** The bytes before each column's value: a comma if needed, the key and a colon. */
  readonly #keys: ByteBuffer[];

  constructor(schema: Schema, { compression }: FileFormat) {
    this.#compression = compression;
    this.#keys = schema.map(({ name }, index) =>
      ByteBuffer.over(Buffer.from(`${index > 0 ? ',' : ''}${JSON.stringify(name)}:`)),
    );
  }

  startFile(): FileEncoder {
    return startTextFile(this.#compression);
  }

  encodeRows({ columns, length }: Values, out: ByteBuffer, ends: Uint32Array): void {
    for (let row = 0; row < length; row++) {
      out.appendByte(OPEN_BRACE);
      for (let index = 0; index < columns.length; index++) {
        const key = this.#keys[index];
        out.appendSlice(key, 0, key.length);
        writeValue(out, columns[index], row);
      }
      out.appendByte(CLOSE_BRACE);
      out.appendByte(LF);
      ends[row] = out.length;
    }
  }
}

function writeValue(out: ByteBuffer, column: Column, row: number): void {
  const { type } = column;
  if (column.nulls[row] === 1) {
    out.appendText('null');
  } else if (type.kind === 'string') {
    writeString(out, column.heap, column.start(row), column.end(row));
  } else if (column.slotKind === 'bytes' && type.kind !== 'binary') {
    out.appendSlice(column.heap, column.start(row), column.end(row));
  } else if (!writeScalar(out, column, row)) {
    out.appendText(toJson(type, column.get(row)));
  }
}

function writeScalar(out: ByteBuffer, column: Column, row: number): boolean {
  const { kind } = column.type;
  if (kind !== 'date' && kind !== 'timestamp') return writeCommon(out, column, row);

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

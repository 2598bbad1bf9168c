import type { Column } from '../../batch/column.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import { toText } from '../../schema/text.ts';
import type { Schema } from '../../schema/types.ts';
import type { Encoder, FileEncoder, Values } from '../format.ts';
import type { Compression, FileFormat } from '../options.ts';
import { BACKSLASH, hasBytesAt, LF, QUOTE, SPACE } from '../text/ascii.ts';
import { startTextFile } from '../text/write-file.ts';
import { JsonWriter } from '../text/write-json.ts';
import { copyPlain, writeCommon } from '../text/write-value.ts';
import { isFormula } from './records.ts';

const BOM = Buffer.from('\ufeff');

export class CsvEncoder implements Encoder {
  readonly #compression: Compression;
  readonly #delimiter: number;
  readonly #null: Buffer;
  readonly #escape: number;
  readonly #escapesFormulas: boolean;
  /**
   * Whether numbers, dates and booleans never need quotes. They do if they could hold the delimiter or equal
   * `nullValue`.
   */
  readonly #writesValuesBare: boolean;
  readonly #scratch = new ByteBuffer();
  readonly #header = new ByteBuffer();

  constructor(schema: Schema, { compression, csv }: FileFormat) {
    const { delimiter = ',', nullValue = '' } = csv;
    this.#compression = compression;
    this.#delimiter = delimiter.charCodeAt(0);
    this.#null = Buffer.from(nullValue);
    this.#escape = csv.dialect === 'spark' ? BACKSLASH : QUOTE;
    this.#escapesFormulas = csv.escapeFormulas ?? false;
    this.#writesValuesBare = !'.:-'.includes(delimiter) && !/^(?:-?\d|true$|false$)/.test(nullValue);
    if (csv.header !== false) this.#writeHeader(schema);
  }

  startFile(): FileEncoder {
    return startTextFile(this.#compression, this.#header.contents());
  }

  encodeRows({ columns, length }: Values, out: ByteBuffer, ends: Uint32Array): void {
    for (let row = 0; row < length; row++) {
      for (let index = 0; index < columns.length; index++) {
        if (index > 0) out.appendByte(this.#delimiter);
        this.#writeCell(out, columns[index], row);
      }
      out.appendByte(LF);
      ends[row] = out.length;
    }
  }

  #writeHeader(schema: Schema): void {
    schema.forEach(({ name }, index) => {
      if (index > 0) this.#header.appendByte(this.#delimiter);
      this.#writeString(this.#header, name, true);
    });
    this.#header.appendByte(LF);
  }

  #writeCell(out: ByteBuffer, column: Column, row: number): void {
    const { type } = column;
    if (column.nulls[row] === 1) {
      if (this.#null.length > 0) out.append(this.#null);
    } else if (column.slotKind === 'bytes' && type.kind !== 'binary') {
      this.#writeText(out, column.heap, column.start(row), column.end(row), type.kind === 'string');
    } else if (column.children.length > 0) {
      this.#writeNested(out, column, row);
    } else if (!(this.#writesValuesBare && writeCommon(out, column, row))) {
      this.#writeString(out, toText(type, column.get(row) ?? ''), type.kind === 'binary');
    }
  }

  #writeNested(out: ByteBuffer, column: Column, row: number): void {
    const scratch = this.#scratch;
    scratch.length = 0;
    JsonWriter.quoted.writeValue(scratch, column, row);
    this.#writeText(out, scratch, 0, scratch.length, false);
  }

  #writeString(out: ByteBuffer, text: string, mayBeFormula: boolean): void {
    const scratch = this.#scratch;
    scratch.length = 0;
    scratch.appendText(text);
    this.#writeText(out, scratch, 0, scratch.length, mayBeFormula);
  }

  #writeText(out: ByteBuffer, source: ByteBuffer, start: number, end: number, mayBeFormula: boolean): void {
    const { bytes } = source;
    if (this.#escapesFormulas && mayBeFormula && isFormula(bytes, start, end)) {
      this.#writeString(out, `'${bytes.toString('utf8', start, end)}`, false);
    } else if (
      this.#couldBeMisread(bytes, start, end) ||
      !copyPlain(out, source, start, end, this.#delimiter)
    ) {
      this.#writeQuoted(out, bytes, start, end);
    }
  }

  /** Whether a reader might take the bare text for null, trim it, or drop its start as a byte order mark. */
  #couldBeMisread(bytes: Buffer, start: number, end: number): boolean {
    return (
      start === end ||
      bytes[start] === SPACE ||
      bytes[end - 1] === SPACE ||
      (bytes[start] === BOM[0] && hasBytesAt(bytes, start, BOM)) ||
      (end - start === this.#null.length && hasBytesAt(bytes, start, this.#null))
    );
  }

  #writeQuoted(out: ByteBuffer, source: Buffer, start: number, end: number): void {
    out.reserve(2 * (end - start) + 2);
    const { bytes } = out;
    const escapeByte = this.#escape;
    let to = out.length;

    bytes[to++] = QUOTE;
    for (let from = start; from < end; from++) {
      const byte = source[from];
      if (byte === QUOTE || byte === escapeByte) bytes[to++] = escapeByte;
      bytes[to++] = byte;
    }
    bytes[to++] = QUOTE;
    out.length = to;
  }
}

import { ByteBuffer } from '../../core/byte-buffer.ts';
import { LakesinkError } from '../../core/error.ts';
import type { Compression, CsvOptions, FileFormat } from '../../layout/definition.ts';
import type { Batch } from '../../schema/batch.ts';
import type { Column } from '../../schema/column.ts';
import { toText } from '../../schema/to-text.ts';
import type { Schema } from '../../schema/types.ts';
import type { Encoder, FileEncoder } from '../format.ts';
import { APOSTROPHE, BACKSLASH, byteSet, CR, hasBytesAt, LF, QUOTE, SPACE, TAB } from '../text/ascii.ts';
import { startTextFile } from '../text/file-encoder.ts';
import { copyUnless, writeCommon } from '../text/write-value.ts';
import { isFormula } from './formula.ts';

const BOM = Buffer.from('\ufeff');
const PADDING = byteSet([SPACE, TAB]);
const READING_OPTIONS = ['encoding', 'decimalSeparator', 'dateFormat', 'skipRows'] as const;

export class CsvEncoder implements Encoder {
  readonly #compression: Compression;
  readonly #delimiter: Buffer;
  readonly #null: Buffer;
  readonly #escape: number;
  readonly #escapesFormulas: boolean;
  /** Text that holds one of these may need quotes. */
  readonly #special: Uint8Array;
  /** False where a number, date or boolean could hold the delimiter or spell null. */
  readonly #writesValuesBare: boolean;
  readonly #scratch = new ByteBuffer();
  readonly #header = new ByteBuffer();

  constructor(schema: Schema, { compression, csv }: FileFormat) {
    checkWritable(csv);
    const { delimiter = ',', nullValue = '' } = csv;
    this.#compression = compression;
    this.#delimiter = Buffer.from(delimiter);
    this.#null = Buffer.from(nullValue);
    this.#escape = csv.dialect === 'spark' ? BACKSLASH : QUOTE;
    this.#escapesFormulas = csv.escapeFormulas ?? false;
    this.#special = byteSet([QUOTE, LF, CR, this.#delimiter[0]]);
    this.#writesValuesBare = !/[\w.:-]/.test(delimiter) && !/^(?:-?\d|true$|false$)/.test(nullValue);
    if (csv.header !== false) this.#writeHeader(schema);
  }

  startFile(): FileEncoder {
    return startTextFile(this.#compression, this.#header.contents());
  }

  encodeRows({ columns, length }: Batch, out: ByteBuffer, ends: Uint32Array): void {
    for (let row = 0; row < length; row++) {
      for (let index = 0; index < columns.length; index++) {
        if (index > 0) this.#writeDelimiter(out);
        this.#writeCell(out, columns[index], row);
      }
      out.appendByte(LF);
      ends[row] = out.length;
    }
  }

  #writeHeader(schema: Schema): void {
    schema.forEach(({ name }, index) => {
      if (index > 0) this.#writeDelimiter(this.#header);
      this.#writeString(this.#header, name, true);
    });
    this.#header.appendByte(LF);
  }

  #writeDelimiter(out: ByteBuffer): void {
    if (this.#delimiter.length === 1) out.appendByte(this.#delimiter[0]);
    else out.append(this.#delimiter);
  }

  #writeCell(out: ByteBuffer, column: Column, row: number): void {
    const { type } = column;
    if (column.nulls[row] === 1) {
      if (this.#null.length > 0) out.append(this.#null);
    } else if (column.layout === 'bytes' && type.kind !== 'binary') {
      this.#writeText(out, column.heap.bytes, column.start(row), column.end(row), type.kind === 'string');
    } else if (!(this.#writesValuesBare && writeCommon(out, column, row))) {
      this.#writeString(out, toText(type, column.get(row) ?? ''), type.kind === 'binary');
    }
  }

  #writeString(out: ByteBuffer, text: string, mayBeFormula: boolean): void {
    const scratch = this.#scratch;
    scratch.length = 0;
    scratch.appendText(text);
    this.#writeText(out, scratch.bytes, 0, scratch.length, mayBeFormula);
  }

  #writeText(out: ByteBuffer, bytes: Buffer, start: number, end: number, mayBeFormula: boolean): void {
    if (this.#escapesFormulas && mayBeFormula && isFormula(bytes, start, end)) {
      const escaped = Buffer.concat([Uint8Array.of(APOSTROPHE), bytes.subarray(start, end)]);
      this.#writeText(out, escaped, 0, escaped.length, false);
    } else if (
      this.#couldBeMisread(bytes, start, end) ||
      !copyUnless(out, bytes, start, end, this.#special)
    ) {
      this.#writeQuoted(out, bytes, start, end);
    }
  }

  /** Whether a reader might take the bare text for null, trim it, or drop its start as a byte order mark. */
  #couldBeMisread(bytes: Buffer, start: number, end: number): boolean {
    return (
      start === end ||
      PADDING[bytes[start]] === 1 ||
      PADDING[bytes[end - 1]] === 1 ||
      hasBytesAt(bytes, start, BOM) ||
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

/** A file that we wrote would be misread under these options. */
function checkWritable(csv: CsvOptions): void {
  const option = READING_OPTIONS.find((name) => csv[name] !== undefined);
  if (option === undefined) return;
  throw new LakesinkError(
    'INVALID_OPTION',
    `csv.${option} describes a file to read. CSV is written as UTF-8, with plain numbers and ISO dates, ` +
      'so give the option to the dataset that is read, and leave it out here.',
  );
}

import type { Schema } from '../../schema/types.ts';
import type { Encoder, Format } from '../format.ts';
import type { FileFormat } from '../options.ts';
import { LF } from '../text/ascii.ts';
import { decodeText } from '../text/row-reader.ts';
import { startTextFile } from '../text/write-file.ts';
import { JsonWriter, jsonKeysOf } from '../text/write-json.ts';
import { openJson } from './records.ts';

export const json: Format = {
  encoder: (schema, format) => jsonEncoder(schema, format, JsonWriter.quoted),
  decode: (file, request) => decodeText(file, request, { quotesJson: true }, openJson),
};

/** Writes JSON Lines. Nulls are written too, so that an engine that samples a few lines sees every column. */
export function jsonEncoder(schema: Schema, { compression }: FileFormat, writer: JsonWriter): Encoder {
  const keys = jsonKeysOf(schema);
  return {
    startFile: () => startTextFile(compression),

    encodeRows({ columns, length }, out, ends) {
      for (let row = 0; row < length; row++) {
        writer.writeObject(out, keys, columns, row);
        out.appendByte(LF);
        ends[row] = out.length;
      }
    },
  };
}

import type { Format } from '../format.ts';
import { decodeText } from '../text/row-reader.ts';
import { JsonEncoder } from './encoder.ts';
import { openJson } from './records.ts';

export const json: Format = {
  encoder: (schema, format) => new JsonEncoder(schema, format),
  decode: (file, request) => decodeText(file, request, { quotesJson: true }, openJson),
};

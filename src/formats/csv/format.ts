import { quoteAll } from '../../core/error.ts';
import type { DecodeRequest, Format } from '../format.ts';
import type { Input } from '../text/input.ts';
import type { Records } from '../text/records.ts';
import { decodeText } from '../text/row-reader.ts';
import { valueOptions } from '../text/value-format.ts';
import { CsvEncoder } from './encoder.ts';
import { CsvRecords, columnNames, csvLayout } from './records.ts';

export const csv: Format = {
  encoder: (schema, format) => new CsvEncoder(schema, format),
  decode: (file, request) =>
    decodeText(file, request, valueOptions(request.csv), (input) => open(input, request)),
};

async function open(input: Input, request: DecodeRequest): Promise<Records> {
  const layout = csvLayout(request.csv);
  const records = new CsvRecords(input, layout);
  const fields = await records.readFirstLine();
  const expected = request.schema.map((field) => field.name);
  records.names = layout.header ? columnNames(fields) : expected.slice(0, fields.length);

  // An older file may lack columns, and some engines add the partition columns. A file that both lacks and adds
  // columns is not of this dataset.
  const unknown = new Set(records.names);
  const missing = expected.filter((name) => !unknown.delete(name));
  if (unknown.size > 0 && missing.length > 0) {
    const reason =
      `the header has ${quoteAll([...unknown])} where the dataset has ${quoteAll(missing)}. ` +
      'Correct the header, or move the file out of the dataset.';
    throw input.error({ code: 'SCHEMA_MISMATCH', reason, column: missing[0] }, records.line);
  }
  return records;
}

import { quoteAll } from '../../core/error.ts';
import type { DecodeRequest, Format } from '../format.ts';
import { decodeFile } from '../text/batches.ts';
import type { Input } from '../text/input.ts';
import type { Records } from '../text/records.ts';
import { spellingOf } from '../text/spelling.ts';
import { describeCsv, layoutOf } from './describe.ts';
import { CsvEncoder } from './encoder.ts';
import { columnNames } from './header.ts';
import { CsvRecords } from './records.ts';

export const csv: Format = {
  encoder: (schema, format) => new CsvEncoder(schema, format),
  describe: describeCsv,
  decode: (file, request) =>
    decodeFile(file, request, spellingOf(request.csv, false), (input) => open(input, request)),
};

async function open(input: Input, request: DecodeRequest): Promise<Records> {
  const layout = layoutOf(request.csv);
  const records = new CsvRecords(input, layout);
  const fields = await records.readFirstLine();
  const expected = request.schema.map((field) => field.name);
  records.names = layout.header ? columnNames(fields) : expected.slice(0, fields.length);

  // An older file lacks columns, and some engines repeat the partition columns. Both at once is a stray file.
  const unknown = new Set(records.names);
  const missing = expected.filter((name) => !unknown.delete(name));
  if (unknown.size > 0 && missing.length > 0) {
    throw input.error(
      'SCHEMA_MISMATCH',
      `the header has ${quoteAll([...unknown])} where the dataset has ${quoteAll(missing)}. ` +
        'Correct the header, or move the file out of the dataset.',
      records.line,
    );
  }
  return records;
}

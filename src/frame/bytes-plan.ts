import { LakesinkError } from '../core/error.ts';
import { quote } from '../core/quote.ts';
import type { CsvOptions, FormatName } from '../layout/definition.ts';
import { fileInMemory } from '../read/open-file.ts';
import { scanLoneFile } from '../read/single-file.ts';
import { checkRows, RowCursor } from '../schema/row-cursor.ts';
import type { BatchSource } from '../schema/source.ts';
import type { Plan } from './plan.ts';

/** Stands for a URL in messages. */
const PLACE = 'the input';

export function bytesPlan(input: unknown, name: FormatName | undefined, csv: CsvOptions = {}): Plan {
  if (name !== 'csv' && name !== 'json' && name !== 'parquet') {
    throw invalid(`bytes need a format, 'csv', 'json' or 'parquet', not ${quote(name)}`);
  }

  const partitionCount = async (): Promise<number> => 1;
  if (input instanceof Uint8Array) {
    const file = fileInMemory(PLACE, input);
    const source: BatchSource = {
      scan: (request) => scanLoneFile(file, name, csv, {}, request),
      close: async () => {},
    };
    return { open: () => source, partitionCount, size: async () => file.size };
  }

  if (!isStream(input))
    throw invalid('format goes with a Uint8Array or a stream of them. For text, pass Buffer.from(text)');
  if (name === 'parquet')
    throw invalid(
      'Parquet is read from its end, which a stream cannot give. Pass all its bytes, or read its URL',
    );
  checkRows(input);
  return { open: () => streamSource(input, name, csv), partitionCount, size: async () => 0 };
}

function streamSource(chunks: AsyncIterable<Uint8Array>, name: 'csv' | 'json', csv: CsvOptions): BatchSource {
  let source: BatchSource | undefined;
  return {
    async scan(request) {
      const { textSource } = await import('../formats/text/source.ts');
      source ??= textSource({ url: PLACE, chunks }, { name, csv });
      return source.scan(request);
    },
    close: () => source?.close() ?? RowCursor.discard(chunks),
  };
}

function isStream(input: unknown): input is AsyncIterable<Uint8Array> {
  return typeof input === 'object' && input !== null && Symbol.asyncIterator in input;
}

function invalid(reason: string): LakesinkError {
  return new LakesinkError('INVALID_OPTION', `createDataFrame: ${reason}.`);
}

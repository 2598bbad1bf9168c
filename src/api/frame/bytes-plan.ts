import { Readable } from 'node:stream';
import { checkRows, RowCursor } from '../../batch/row-cursor.ts';
import type { BatchSource } from '../../batch/source.ts';
import { invalidOption } from '../../core/options.ts';
import type { CsvOptions, FormatName } from '../../formats/options.ts';
import { openSavedText } from '../../ingest/index.ts';
import { fileInMemory } from '../../scan/open-file.ts';
import { scanLoneFile } from '../../scan/single-file.ts';
import type { Plan } from './plan.ts';

/** Stands for a URL in messages. */
const PLACE = 'the input';

/** A second pass over a stream would look like an empty source. */
const parsed = new WeakSet<object>();

export function bytesPlan(input: unknown, name: FormatName, csv: CsvOptions): Plan {
  const partitionCount = async (): Promise<number> => 1;
  if (input instanceof Uint8Array) {
    const file = fileInMemory(PLACE, input);
    const source: BatchSource = {
      scan: (request) => scanLoneFile(file, name, csv, {}, request),
      close: async () => {},
    };
    return { open: () => source, partitionCount, size: async () => file.size };
  }

  if (!isStream(input)) {
    throw invalidOption(
      'createDataFrame() parses a Uint8Array or a stream of them. For text, pass Buffer.from(text).',
    );
  }
  if (name === 'parquet') {
    throw invalidOption(
      'Parquet is read from its end, so not from a stream. Pass all its bytes, or read its URL.',
    );
  }
  checkRows(input);
  return { open: () => streamSource(input, name, csv), partitionCount, size: async () => 0 };
}

function streamSource(chunks: AsyncIterable<Uint8Array>, name: 'csv' | 'json', csv: CsvOptions): BatchSource {
  let source: BatchSource | undefined;
  return {
    async scan(request) {
      if (parsed.has(chunks) || (chunks instanceof Readable && chunks.readableEnded)) {
        throw invalidOption(
          'The source is a stream that was used before, and gives its bytes only once. Make a new one.',
        );
      }
      parsed.add(chunks);
      source = await openSavedText({ url: PLACE, chunks }, { name, csv });
      return source.scan(request);
    },
    close: async () => (parsed.has(chunks) ? source?.close() : RowCursor.discard(chunks)),
  };
}

function isStream(input: unknown): input is AsyncIterable<Uint8Array> {
  return typeof input === 'object' && input !== null && Symbol.asyncIterator in input;
}

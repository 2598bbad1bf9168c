import type { Format } from '../format.ts';
import { parquetEncoder } from './write/encoder.ts';

/** The reader loads on first use, so that a program which only writes starts quickly. */
export const parquet: Format = {
  encoder: (schema, format) => parquetEncoder({ schema, format }),

  async describe(files, _csv, request) {
    const { commonSchema } = await import('./read/describe.ts');
    return { schema: await commonSchema(files, request), csv: {} };
  },

  async prefetcher(request) {
    const { parquetPrefetcher } = await import('./read/prefetch.ts');
    return parquetPrefetcher(request);
  },

  async sections(file) {
    return (await import('./read/sections.ts')).sectionsOf(file);
  },

  async layoutOf(file, request) {
    return (await import('./copy.ts')).layoutOf(file, request);
  },

  async *decode(file, request) {
    const { decodeFile } = await import('./read/decode.ts');
    yield* decodeFile(file, request);
  },
};

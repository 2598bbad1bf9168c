import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { FileEncoder } from '../format.ts';
import type { Compression } from '../options.ts';

const compress = promisify(gzip);
const NOTHING = new Uint8Array();

/** Each write becomes a gzip member of its own, so that an open file holds no compressor in memory. */
export function startTextFile(compression: Compression, header: Uint8Array = NOTHING): FileEncoder {
  let isEmpty = true;

  async function write(lines: Uint8Array): Promise<Uint8Array[]> {
    const parts = isEmpty ? [header, lines] : [lines];
    isEmpty = false;
    const bytes = Buffer.concat(parts);
    return [compression === 'gzip' ? await compress(bytes) : bytes];
  }

  return { write, end: async () => (isEmpty ? write(NOTHING) : []) };
}

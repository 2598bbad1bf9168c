import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import { snappyUncompress, snappyUncompressor } from 'hysnappy';
import { CODECS } from '../spec.ts';
import { loadZstd } from '../zstd.ts';
import { Cursor } from './cursor.ts';
import { damaged, unsupported } from './fault.ts';

/** Gives exactly `size` bytes, and never makes room for many more. */
export type Decompress = (bytes: Uint8Array, size: number) => Uint8Array;

/** WebAssembly's memory never shrinks, so a larger page gets an instance that is then thrown away. */
const SHARED_INSTANCE_BYTES = 8 * 1024 * 1024;

/** Snappy's best: three bytes that repeat 64. */
const MAX_SNAPPY_RATIO = 22;

export async function loadDecompressor(codec: number): Promise<Decompress> {
  const decompress = await loadCodec(CODECS[codec] ?? `codec ${codec}`);
  return (bytes, size) => {
    let page: Uint8Array;
    try {
      page = decompress(bytes, size);
    } catch {
      throw damaged(`a page is not valid ${CODECS[codec]}`);
    }
    if (page.length !== size) throw damaged('a page is not of the size that it claims');
    return page;
  };
}

/** Where a codec takes a limit, it has room for one byte too many, by which a page that is too long shows. */
async function loadCodec(name: string): Promise<Decompress> {
  switch (name) {
    case 'none':
      return (bytes) => bytes;
    case 'snappy':
      return unsnappy;
    case 'gzip':
      return (bytes, size) => gunzipSync(bytes, { maxOutputLength: size + 1 });
    case 'brotli':
      return (bytes, size) => brotliDecompressSync(bytes, { maxOutputLength: size + 1 });
    case 'zstd': {
      const zstd = await loadZstd();
      // Only the streaming call takes a limit, and reads Spark's frames, which do not state their size.
      return (bytes, size) => {
        zstd.reset();
        return zstd.decompressChunk(bytes, size + 1);
      };
    }
    case 'lz4':
      return (await import('./lz4.ts')).unpackFramesOrBlock;
    case 'lz4_raw':
      return (await import('./lz4.ts')).unpackBlock;
    default:
      throw unsupported(`it is compressed with ${name}`, 'Write it again with Snappy, gzip or zstd');
  }
}

let sharedSnappy: Decompress | undefined;

function unsnappy(bytes: Uint8Array, size: number): Uint8Array {
  if (Cursor.over(bytes).varint() !== size || size > MAX_SNAPPY_RATIO * bytes.length) throw new RangeError();
  if (size > SHARED_INSTANCE_BYTES) return snappyUncompress(bytes, size);

  // An instance that failed may have stopped halfway, and is not used again.
  const instance = sharedSnappy ?? snappyUncompressor();
  sharedSnappy = undefined;
  const page = instance(bytes, size);
  sharedSnappy = instance;
  return page;
}

import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import { decompressBlock } from 'lz4js';
import { decompressSnappy } from '../../../kernels/snappy.ts';
import { CODECS } from '../spec.ts';
import { loadZstd } from '../zstd.ts';
import { damaged, unsupported } from './errors.ts';

/** Returns exactly `size` bytes or throws, and never allocates much more than that. */
export type Decompress = (bytes: Uint8Array, size: number) => Uint8Array;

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

/** A codec that takes an output limit is allowed one extra byte, so that a page that is too long is detected. */
async function loadCodec(name: string): Promise<Decompress> {
  switch (name) {
    case 'none':
      return (bytes) => bytes;
    case 'snappy':
      return decompressSnappy;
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
      return decompressLz4;
    case 'lz4_raw':
      return decompressLz4Block;
    default:
      throw unsupported(`it is compressed with ${name}`, 'Write it again with Snappy, gzip or zstd');
  }
}

/** LZ4's highest compression ratio: each extra length byte copies 255 bytes. */
const MAX_LZ4_RATIO = 255;

const LENGTH_BYTES = 4;

/** Decompresses one raw LZ4 block, as pyarrow and DuckDB write it. */
function decompressLz4Block(bytes: Uint8Array, size: number): Uint8Array {
  const page = allocateLz4Page(bytes, size);
  if (decompressBlock(bytes, page, 0, bytes.length, 0) !== size) throw new RangeError();
  return page;
}

/** Spark writes LZ4 in Hadoop's frames, but old versions of Arrow wrote a raw block under the same codec number. */
function decompressLz4(bytes: Uint8Array, size: number): Uint8Array {
  try {
    return decompressLz4Frames(bytes, size);
  } catch {
    return decompressLz4Block(bytes, size);
  }
}

/** A frame starts with its uncompressed length, and each block in it with its compressed length. */
function decompressLz4Frames(bytes: Uint8Array, size: number): Uint8Array {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const page = allocateLz4Page(bytes, size);
  let at = 0;
  let filled = 0;

  function nextLength(): number {
    at += LENGTH_BYTES;
    return view.getUint32(at - LENGTH_BYTES);
  }

  while (filled < size) {
    const frameEnd = filled + nextLength();
    while (filled < frameEnd) {
      const length = nextLength();
      if (length > bytes.length - at) throw new RangeError();
      filled = decompressBlock(bytes, page, at, length, filled);
      at += length;
    }
  }
  if (filled !== size || at !== bytes.length) throw new RangeError();
  return page;
}

function allocateLz4Page(bytes: Uint8Array, size: number): Uint8Array {
  if (size > MAX_LZ4_RATIO * bytes.length) throw new RangeError();
  return new Uint8Array(size);
}

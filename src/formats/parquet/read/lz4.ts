import { decompressBlock } from 'lz4js';

/** LZ4's best: each further byte of a length repeats 255. */
const MAX_RATIO = 255;

const LENGTH_BYTES = 4;

/** One bare block, as pyarrow and DuckDB write it. */
export function unpackBlock(bytes: Uint8Array, size: number): Uint8Array {
  const page = roomFor(bytes, size);
  if (decompressBlock(bytes, page, 0, bytes.length, 0) !== size) throw new RangeError();
  return page;
}

/** Spark frames its blocks as Hadoop does. Old versions of Arrow gave the same name to a bare block. */
export function unpackFramesOrBlock(bytes: Uint8Array, size: number): Uint8Array {
  try {
    return unpackFrames(bytes, size);
  } catch {
    return unpackBlock(bytes, size);
  }
}

/** A frame states its unpacked length, and each block in it its own packed length. */
function unpackFrames(bytes: Uint8Array, size: number): Uint8Array {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const page = roomFor(bytes, size);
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

function roomFor(bytes: Uint8Array, size: number): Uint8Array {
  if (size > MAX_RATIO * bytes.length) throw new RangeError();
  return new Uint8Array(size);
}

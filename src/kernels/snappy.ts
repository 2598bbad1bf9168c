import { withKernels } from './kernels.ts';

/** Snappy's highest compression ratio: a three-byte element copies 64 bytes. */
const MAX_RATIO = 22;

/** The result lasts until the kernels are next used. */
export function compressSnappy(bytes: Uint8Array): Uint8Array {
  return withKernels((kernels) => {
    const start = kernels.place(bytes);
    const worstSize = 32 + bytes.length + Math.ceil(bytes.length / 6);
    const out = kernels.allocate(worstSize);
    return kernels.bytes(out, kernels.call.snappyCompress(start, start + bytes.length, out, out + worstSize));
  });
}

/** Throws unless the bytes are valid Snappy that gives exactly `size` bytes. */
export function decompressSnappy(bytes: Uint8Array, size: number): Uint8Array {
  if (size > MAX_RATIO * bytes.length) throw new RangeError('Snappy cannot make so few bytes so many.');

  return withKernels((kernels) => {
    const start = kernels.place(bytes);
    const out = kernels.allocate(size);
    if (!kernels.call.snappyDecompress(start, start + bytes.length, out, out + size))
      throw new RangeError('The bytes are not valid Snappy.');
    return kernels.copyOf(out, out + size);
  });
}

// What JavaScript may call. `Exports` in ../kernels.ts declares the same.

export { snappyCompress, snappyDecompress } from './snappy';

/** The memory below this address holds the kernels' own tables. */
export const firstFreeAddress: usize = __heap_base;

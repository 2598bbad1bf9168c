// What JavaScript may call. `Exports` in ../exports.ts declares the same.

export { readCsv } from './csv';
export { readFlags, readIndexed, readPlain } from './decodings';
export { buildDictionary, countSampledDuplicates } from './distinct';
export { writeIndices, writeLevels, writePlain } from './encodings';
export { totalLength } from './items';
export { readJsonLines } from './json-lines';
export { bytesMinMax, floatMinMax, integerMinMax } from './min-max';
export { findRows, packRows, unpackColumn } from './packed-rows';
export { snappyCompress, snappyDecompress } from './snappy';

/** The memory below this address holds the kernels' own tables. */
export const firstFreeAddress: usize = __heap_base;

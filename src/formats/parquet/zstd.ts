import type { Zstd } from '@hpcc-js/wasm-zstd';

interface Heap {
  heapView(range: unknown): Uint8Array;
  heapToUint8Array(range: unknown): Uint8Array;
}

/**
 * The build copies the package into dist/, so this instance is ours alone and its version is fixed at release.
 * The package copies each result through an array of numbers, which is slow and aborts the process at 100 MB,
 * so our copy has that routine replaced.
 */
export async function loadZstd(): Promise<Zstd> {
  const zstd = await (await import('@hpcc-js/wasm-zstd')).Zstd.load();
  const heap = (zstd as unknown as { _mainModule: Heap })._mainModule;
  heap.heapToUint8Array = (range) => heap.heapView(range).slice();
  return zstd;
}

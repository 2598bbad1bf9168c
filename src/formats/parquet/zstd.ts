import type { Zstd } from '@hpcc-js/wasm-zstd';

/** A private part of the package, whose version is pinned for that reason. */
interface Heap {
  heapView(range: unknown): Uint8Array;
  heapToUint8Array(range: unknown): Uint8Array;
}

export async function loadZstd(): Promise<Zstd> {
  const zstd = await (await import('@hpcc-js/wasm-zstd')).Zstd.load();

  // The package copies each result by way of an array of numbers. That is slow, and at 100 MB aborts the process.
  const heap = (zstd as unknown as { _mainModule: Heap })._mainModule;
  heap.heapToUint8Array = (range) => heap.heapView(range).slice();
  return zstd;
}

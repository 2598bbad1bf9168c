import { ByteBuffer } from '../core/byte-buffer.ts';
import { BASE64 } from './binary.js';
import type { Address, Exports } from './exports.ts';

/** The part of the global that we use. TypeScript declares it only with the DOM's types. */
declare const WebAssembly: {
  Module: new (binary: Uint8Array) => object;
  Memory: new (limits: { initial: number }) => { buffer: ArrayBuffer };
  Instance: new (module: object, imports: object) => { exports: Exports };
};

const PAGE_BYTES = 64 * 1024;

/** This holds a Parquet page of the usual 1 MiB in both its forms. The system backs only the part that is used. */
const MIN_MEMORY_BYTES = 4 * 1024 * 1024;

/** Addresses stay below this, so that they are the same as signed and as unsigned numbers. */
const MAX_MEMORY_BYTES = 2 ** 31;

/** Kernels work on whole words, and may read or write this far past the end of a buffer. */
const SPARE_BYTES = 32;

let compiled: object | undefined;

function instantiate(size: number): { call: Exports; memory: ByteBuffer } {
  compiled ??= new WebAssembly.Module(Buffer.from(BASE64, 'base64'));
  const memory = new WebAssembly.Memory({ initial: size / PAGE_BYTES });
  const { exports } = new WebAssembly.Instance(compiled, { env: { memory } });
  return { call: exports, memory: ByteBuffer.over(new Uint8Array(memory.buffer)) };
}

/** The kernels, and their memory, which is allocated as a stack. Allocating may replace both, but addresses stay valid. */
export class Kernels {
  #instance = instantiate(MIN_MEMORY_BYTES);
  #top = this.call.firstFreeAddress.value;

  get call(): Exports {
    return this.#instance.call;
  }

  get memory(): ByteBuffer {
    return this.#instance.memory;
  }

  /** Runs `work`, which must not wait, and frees what it has allocated. */
  scope<Result>(work: (kernels: Kernels) => Result): Result {
    const top = this.#top;
    try {
      return work(this);
    } finally {
      this.#top = top;
    }
  }

  /** The bytes are not cleared. */
  allocate(size: number): Address {
    const start = 8 * Math.ceil(this.#top / 8);
    const top = start + size + SPARE_BYTES;
    if (top > this.memory.length) this.#moveToLargerMemory(top);
    this.#top = top;
    return start;
  }

  /** Copies the bytes to the kernels' memory, unless they are there already. */
  place(bytes: Uint8Array): Address {
    if (bytes.buffer === this.memory.bytes.buffer) return bytes.byteOffset;
    const start = this.allocate(bytes.length);
    this.memory.write(start, bytes);
    return start;
  }

  /** Lays out a table of 32-bit words, such as addresses. */
  placeWords(words: readonly number[]): Address {
    const start = this.allocate(4 * words.length);
    this.words(start, words.length).set(words);
    return start;
  }

  /** A view, not a copy. */
  bytes(start: Address, end: Address): Buffer {
    return this.memory.bytes.subarray(start, end);
  }

  /** A view, not a copy. */
  words(start: Address, count: number): Int32Array {
    return new Int32Array(this.memory.bytes.buffer, start, count);
  }

  copyOf(start: Address, end: Address): Buffer {
    const copy = Buffer.allocUnsafeSlow(end - start);
    this.memory.bytes.copy(copy, 0, start, end);
    return copy;
  }

  /**
   * Growing a memory would detach its buffer, and once any buffer is detached, V8 recompiles all of that thread's code on
   * typed arrays with extra checks.
   */
  #moveToLargerMemory(needed: number): void {
    if (needed > MAX_MEMORY_BYTES) throw new RangeError(`The kernels cannot have ${needed} bytes of memory.`);
    const used = this.bytes(0, this.#top);
    this.#instance = instantiate(Math.min(2 * PAGE_BYTES * Math.ceil(needed / PAGE_BYTES), MAX_MEMORY_BYTES));
    this.memory.write(0, used);
  }
}

/** WebAssembly's memory never shrinks, so the garbage collector is left to free it between uses. */
let shared: WeakRef<Kernels> | undefined;

/** Lends this thread's kernels to `work`, which must not wait. A view of their memory lasts until they are next used. */
export function withKernels<Result>(work: (kernels: Kernels) => Result): Result {
  let kernels = shared?.deref();
  if (!kernels) {
    kernels = new Kernels();
    shared = new WeakRef(kernels);
  }
  return kernels.scope(work);
}

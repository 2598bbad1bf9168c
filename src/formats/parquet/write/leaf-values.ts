import type { Address } from '../../../kernels/exports.ts';
import type { Kernels } from '../../../kernels/kernels.ts';

/** The size of an item that stands for a value of varying width: the value's address and its length. */
const SLICE_BYTES = 8;

export function itemBytes(width: number): number {
  return width || SLICE_BYTES;
}

/** Non-null values in the kernels' memory, as an array of the items that `kernels/assembly/items.ts` describes. */
export class ValueArray {
  readonly kernels: Kernels;
  readonly items: Address;
  readonly count: number;
  /** The size of each value in bytes, or 0 if it varies. */
  readonly width: number;
  #plainSize: number | undefined;

  constructor(kernels: Kernels, items: Address, count: number, width: number) {
    this.kernels = kernels;
    this.items = items;
    this.count = count;
    this.width = width;
  }

  /** Room for values that the caller then writes. */
  static allocate(kernels: Kernels, count: number, width: number): ValueArray {
    return new ValueArray(kernels, kernels.allocate(count * itemBytes(width)), count, width);
  }

  /** The size in PLAIN encoding, where a value of varying width has a prefix of four bytes. A boolean counts as a byte. */
  get plainSize(): number {
    const { kernels, items, count, width } = this;
    this.#plainSize ??= width > 0 ? count * width : 4 * count + kernels.call.totalLength(items, count);
    return this.#plainSize;
  }

  /** The result shares these values' memory. */
  range(from: number, to: number): ValueArray {
    return new ValueArray(this.kernels, this.items + from * itemBytes(this.width), to - from, this.width);
  }

  startOf(index: number): Address {
    const item = this.items + index * itemBytes(this.width);
    return this.width > 0 ? item : this.kernels.memory.view.getInt32(item, true);
  }

  lengthOf(index: number): number {
    return this.width || this.kernels.memory.view.getInt32(this.items + index * SLICE_BYTES + 4, true);
  }

  bytesOf(index: number): Uint8Array {
    const start = this.startOf(index);
    return this.kernels.bytes(start, start + this.lengthOf(index));
  }
}

/** What one leaf column holds in a row group: an entry for each value or null, with a byte for each of its levels. */
export interface LeafValues {
  readonly entryCount: number;
  /** Definition levels: how many optional or repeated fields on each entry's path are present. */
  readonly definitions: Address;
  /** Repetition levels, for a leaf in a list: the depth of the list that each entry continues, or 0 if it starts a row. */
  readonly repetitions?: Address;
  readonly values: ValueArray;
}

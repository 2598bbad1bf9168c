import type { Address } from '../../../kernels/exports.ts';
import { bitWidth } from '../spec.ts';
import { ValueArray } from './leaf-values.ts';

const MAX_DICTIONARY_BYTES = 1024 * 1024;

/** No entry takes less than four bytes. */
const MAX_ENTRIES = MAX_DICTIONARY_BYTES / 4;

/** A dictionary and its indices may take at most this share of the PLAIN size, since PLAIN compresses better. */
const MAX_SHARE_OF_PLAIN = 0.7;

export interface Dictionary {
  /** The distinct values, in order of first use. */
  readonly entries: ValueArray;
  /** Each value's index in `entries`, in four bytes. */
  readonly indices: Address;
  readonly indexBits: number;
}

/** Returns nothing unless a dictionary saves enough space. */
export function dictionaryOf(values: ValueArray): Dictionary | undefined {
  if (!hasManyDuplicates(values)) return undefined;

  const budget = MAX_SHARE_OF_PLAIN * values.plainSize;
  const found = distinctValues(values, MAX_ENTRIES, Math.min(budget, MAX_DICTIONARY_BYTES));
  return found && found.entries.plainSize + (values.count * found.indexBits) / 8 <= budget
    ? found
    : undefined;
}

/** Returns nothing if the entries would pass either limit, or if their hashes collide too often. */
export function distinctValues(
  values: ValueArray,
  maxEntries: number,
  maxPlainSize: number,
): Dictionary | undefined {
  const { kernels, items, count, width } = values;
  const room = ValueArray.allocate(kernels, Math.min(count, maxEntries), width);
  const indices = kernels.allocate(4 * count);
  const entryCount = withHashTable(values, room.count, (slots, slotBits) =>
    kernels.call.buildDictionary(
      items,
      count,
      width,
      slots,
      slotBits,
      room.items,
      room.count,
      maxPlainSize,
      indices,
    ),
  );
  if (entryCount < 0) return undefined;
  return { entries: room.range(0, entryCount), indices, indexBits: bitWidth(Math.max(1, entryCount - 1)) };
}

/**
 * Avoids hashing a whole column of unique values. If each of n values has a duplicate, a random sample of
 * 4√n holds about 8 pairs, however they are ordered.
 */
function hasManyDuplicates(values: ValueArray): boolean {
  const { kernels, items, count, width } = values;
  const samples = Math.ceil(4 * Math.sqrt(count));
  if (samples >= count) return count > 1;

  const pairs = withHashTable(values, samples, (slots, slotBits) =>
    kernels.call.countSampledDuplicates(items, count, width, slots, slotBits, samples),
  );
  return pairs >= 4;
}

/** Lends a table that this many keys fill to at most a half. */
function withHashTable(
  { kernels }: ValueArray,
  keys: number,
  work: (slots: Address, slotBits: number) => number,
): number {
  const slotBits = bitWidth(keys - 1) + 1;
  return kernels.scope(() => work(kernels.allocate(4 << slotBits), slotBits));
}

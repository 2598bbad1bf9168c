// Finds equal values among a column's items. The caller provides `slots`, an open-addressed hash table of 2^`slotBits`
// i32, each of which is empty or has the index of the first item with some value.

import { areEqual, copy, hash } from './bytes';
import { itemBytes, lengthOf, startOf } from './items';

const EMPTY: i32 = -1;
const GAVE_UP: i32 = -1;

/** After this many collisions the search gives up, so that crafted values cannot slow the job. */
const MAX_PROBES = 200;

/** Returns the index of the first item that was looked up with this one's value, or `GAVE_UP`. */
function firstEqual(items: usize, index: u32, width: u32, slots: usize, slotBits: u32): i32 {
  const item = items + index * itemBytes(width);
  const start = startOf(item, width);
  const length = lengthOf(item, width);
  const mask = (u32(1) << slotBits) - 1;

  let slot = hash(start, length) >> (32 - slotBits);
  for (let probe = 0; probe < MAX_PROBES; probe++, slot = (slot + 1) & mask) {
    const first = load<i32>(slots + 4 * slot);
    if (first === EMPTY) {
      store<i32>(slots + 4 * slot, index);
      return index;
    }
    const other = items + u32(first) * itemBytes(width);
    if (lengthOf(other, width) === length && areEqual(startOf(other, width), start, length)) return first;
  }
  return GAVE_UP;
}

function clear(slots: usize, slotBits: u32): void {
  assert(slotBits > 0 && slotBits < 28);
  memory.fill(slots, u8(EMPTY), 4 << slotBits);
}

/** Draws items in a fixed pseudo-random order, and counts those that equal another one that was drawn. */
export function countSampledDuplicates(
  items: usize,
  count: u32,
  width: u32,
  slots: usize,
  slotBits: u32,
  samples: u32,
): u32 {
  clear(slots, slotBits);
  let random: u32 = 1;
  let duplicates: u32 = 0;
  for (let sample: u32 = 0; sample < samples; sample++) {
    random = random * 1664525 + 1013904223;
    const index = u32((u64(random) * u64(count)) >> 32);
    if (firstEqual(items, index, width, slots, slotBits) !== i32(index)) duplicates++;
  }
  return duplicates;
}

/**
 * Writes the distinct items to `entries` in order of first use, and each item's place among them to `indices`, as a u32.
 * Returns the number of entries. It gives up if there are more than `maxEntries`, or their values take over `maxBytes`.
 */
export function buildDictionary(
  items: usize,
  count: u32,
  width: u32,
  slots: usize,
  slotBits: u32,
  entries: usize,
  maxEntries: u32,
  maxBytes: u32,
  indices: usize,
): i32 {
  clear(slots, slotBits);
  const step = itemBytes(width);
  let entryCount: u32 = 0;
  let plainBytes: u32 = 0;

  for (let index: u32 = 0; index < count; index++) {
    const first = firstEqual(items, index, width, slots, slotBits);
    if (first === GAVE_UP) return GAVE_UP;
    if (u32(first) !== index) {
      store<u32>(indices + 4 * index, load<u32>(indices + 4 * first));
      continue;
    }

    const item = items + index * step;
    // In PLAIN encoding, a value of varying width has a prefix of four bytes.
    plainBytes += width === 0 ? 4 + lengthOf(item, width) : width;
    if (entryCount === maxEntries || plainBytes > maxBytes) return GAVE_UP;
    copy(entries + entryCount * step, item, step);
    store<u32>(indices + 4 * index, entryCount++);
  }
  return entryCount;
}

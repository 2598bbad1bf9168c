// Cuts a leaf's entries into pages, and encodes the body of each in the kernels' memory.

import type { Address } from '../../../kernels/exports.ts';
import { bitWidth } from '../spec.ts';
import type { Dictionary } from './dictionary.ts';
import type { Leaf } from './file-schema.ts';
import type { LeafValues, ValueArray } from './leaf-values.ts';

// A page ends after the row that takes it past either limit, as in parquet-java.
const PAGE_BYTES = 1024 * 1024;
const PAGE_ENTRIES = 20_000;

/** A page is ended in the middle of a list only once it is this many times over a limit. */
const LIST_OVERRUN_FACTOR = 16;

/** What a data page holds. If the chunk has a dictionary, `indices` are those of the page's values. */
export interface Page extends LeafValues {
  readonly dictionary: Dictionary | undefined;
}

/** A position in a leaf, as an index into its entries and an index into its non-null values. */
interface Position {
  readonly entry: number;
  readonly value: number;
}

export function* pagesOf(leaf: Leaf, chunk: LeafValues, dictionary: Dictionary | undefined): Generator<Page> {
  const { entryCount, definitions, repetitions, values } = chunk;
  const isSizeBound = !dictionary && values.plainSize > PAGE_BYTES;

  for (let from: Position = { entry: 0, value: 0 }; from.entry < entryCount; ) {
    const to = endOfPage(leaf, chunk, from, isSizeBound);
    yield {
      entryCount: to.entry - from.entry,
      definitions: definitions + from.entry,
      repetitions: repetitions === undefined ? undefined : repetitions + from.entry,
      values: values.range(from.value, to.value),
      dictionary: dictionary && { ...dictionary, indices: dictionary.indices + 4 * from.value },
    };
    from = to;
  }
}

function endOfPage(leaf: Leaf, chunk: LeafValues, from: Position, isSizeBound: boolean): Position {
  const { entryCount, definitions, repetitions, values } = chunk;
  if (!isSizeBound && entryCount - from.entry <= PAGE_ENTRIES)
    return { entry: entryCount, value: values.count };

  const { bytes } = values.kernels.memory;
  const continuesList = (entry: number): boolean =>
    repetitions !== undefined && bytes[repetitions + entry] > 0;

  // With no nulls, entries and values are the same. A page of fixed-width values reaches the entry limit first.
  if (values.count === entryCount && (leaf.width > 0 || !isSizeBound)) {
    const last = Math.min(entryCount, from.entry + LIST_OVERRUN_FACTOR * PAGE_ENTRIES);
    let end = Math.min(last, from.entry + PAGE_ENTRIES);
    while (end < last && continuesList(end)) end++;
    return { entry: end, value: end };
  }

  let { entry, value } = from;
  let size = 0;
  for (; entry < entryCount; entry++) {
    const allowance = continuesList(entry) ? LIST_OVERRUN_FACTOR : 1;
    if (size >= allowance * PAGE_BYTES || entry - from.entry >= allowance * PAGE_ENTRIES) break;
    if (bytes[definitions + entry] < leaf.maxDefinition) continue;
    if (isSizeBound) size += leaf.width || 4 + values.lengthOf(value);
    value++;
  }
  return { entry, value };
}

export function dictionaryPageBody({ kernels, items, count, width, plainSize }: ValueArray): Uint8Array {
  const start = kernels.allocate(plainSize);
  return kernels.bytes(start, kernels.call.writePlain(items, count, width, start, start + plainSize));
}

/** A page of version 1: the repetition levels, the definition levels, and then the values or their indices. */
export function dataPageBody({ maxRepetition, maxDefinition }: Leaf, page: Page): Uint8Array {
  const { entryCount, definitions, repetitions, values, dictionary } = page;
  const { kernels, items, count, width } = values;
  const room =
    2 * maxHybridSize(entryCount, 8) +
    (dictionary ? maxHybridSize(count, dictionary.indexBits) : values.plainSize);
  const start = kernels.allocate(room);
  const limit = start + room;
  const { call, memory } = kernels;
  let at = start;

  /** Levels are prefixed with their length in bytes. */
  function appendLevels(levels: Address, max: number): void {
    const end = call.writeLevels(levels, entryCount, bitWidth(max), at + 4, limit);
    memory.view.setInt32(at, end - at - 4, true);
    at = end;
  }

  if (repetitions !== undefined) appendLevels(repetitions, maxRepetition);
  if (maxDefinition > 0) appendLevels(definitions, maxDefinition);
  if (!dictionary) return kernels.bytes(start, call.writePlain(items, count, width, at, limit));

  memory.bytes[at++] = dictionary.indexBits;
  return kernels.bytes(start, call.writeIndices(dictionary.indices, count, dictionary.indexBits, at, limit));
}

/** At worst, each eight numbers have a header of one byte. The result leaves room for a prefix of four bytes. */
function maxHybridSize(count: number, bits: number): number {
  return 4 + Math.ceil(count / 8) * (bits + 1);
}

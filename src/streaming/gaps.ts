// The offsets that streams have skipped lately. A row that comes with one of them is no duplicate: it was never written.
// They are kept for the whole process, because two `Dataset` objects, or two URLs, may name the same table.

import { type Identity, storeKeyOf } from '../locate/stores.ts';

/** The offsets that lie between two others. With no `from`, all that are below `to`. */
export interface Gap {
  readonly from: bigint | undefined;
  readonly to: bigint;
}

/** A stream may have a gap after every row, so only the latest are kept. A row that is out of order falls into one of those. */
const MAX_GAPS_OF_STREAM = 100;

/** For all the streams of a job, and for all those that the process remembers. */
const MAX_GAPS = 50_000;

/** How many gaps each stream of a job keeps. */
export function gapsPerStream(streams: number): number {
  return Math.min(MAX_GAPS_OF_STREAM, Math.floor(MAX_GAPS / streams));
}

/** The gaps of each stream, oldest first. The streams that were written longest ago are forgotten first. */
class RecentGaps {
  readonly #byStream = new Map<string, readonly Gap[]>();
  #count = 0;

  get(key: string): readonly Gap[] {
    return this.#byStream.get(key) ?? [];
  }

  set(key: string, gaps: readonly Gap[]): void {
    this.#forget(key);
    if (gaps.length > 0) this.#byStream.set(key, gaps);
    this.#count += gaps.length;

    for (const oldest of this.#byStream.keys()) {
      if (this.#count <= MAX_GAPS) break;
      this.#forget(oldest);
    }
  }

  #forget(key: string): void {
    this.#count -= this.get(key).length;
    this.#byStream.delete(key);
  }
}

const byStore = new WeakMap<object, RecentGaps>();

export function recallGaps(table: Identity, stream: string): readonly Gap[] {
  return byStore.get(storeKeyOf(table))?.get(JSON.stringify([table.name, stream])) ?? [];
}

export function rememberGaps(table: Identity, stream: string, gaps: readonly Gap[]): void {
  const recent = byStore.get(storeKeyOf(table)) ?? new RecentGaps();
  byStore.set(storeKeyOf(table), recent);
  recent.set(JSON.stringify([table.name, stream]), gaps);
}

/** The gap that holds this offset, if one does. */
export function gapAround(gaps: readonly Gap[], offset: bigint): Gap | undefined {
  for (const gap of gaps) {
    if (offset < gap.to) return gap.from === undefined || offset > gap.from ? gap : undefined;
  }
  return undefined;
}

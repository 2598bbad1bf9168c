import { createHash } from 'node:crypto';

/** Some rows of one file, by their indexes in it, from 0. Only the count is in memory until `load` is called. */
export interface RowSet {
  readonly count: number;
  /** Each call gives a new bitset. */
  load(): Promise<Bitset>;
}

/** Value `n` is in the set if bit `n % 8` of byte `n >>> 3` is set. */
export type Bitset = Uint8Array;

export const EMPTY_ROW_SET: RowSet = { count: 0, load: async () => new Uint8Array() };

export function hasBit(bits: Bitset, value: number): boolean {
  return value < bits.length * 8 && (bits[value >>> 3] & (1 << (value & 7))) !== 0;
}

/** Whether any of `count` consecutive values is in the set. */
export function hasBitAmong(bits: Bitset, first: number, count: number): boolean {
  const end = Math.min(first + count, bits.length * 8);
  for (let value = first; value < end; value++) if (hasBit(bits, value)) return true;
  return false;
}

export function setBit(bits: Bitset, value: number): void {
  bits[value >>> 3] |= 1 << (value & 7);
}

/** Whether every value of `part` is in `whole`. */
export function isSubset(part: Bitset, whole: Bitset): boolean {
  return part.every((byte, at) => (byte & ~(whole[at] ?? 0)) === 0);
}

export function haveCommonValue(first: Bitset, second: Bitset): boolean {
  return first.some((byte, at) => (byte & (second[at] ?? 0)) !== 0);
}

/** The two sets must have no row in common. */
export function unionOf(first: RowSet, second: RowSet): RowSet {
  return {
    count: first.count + second.count,
    async load() {
      const [shorter, longer] = [await first.load(), await second.load()].sort((a, b) => a.length - b.length);
      for (let at = 0; at < shorter.length; at++) longer[at] |= shorter[at];
      return longer;
    },
  };
}

/** Equal for two lists of sets only if the sets hold the same rows. */
export async function digestOf(sets: Iterable<RowSet>): Promise<string> {
  const hash = createHash('sha256');
  for (const rows of sets) {
    const bits = rows.count > 0 ? await rows.load() : new Uint8Array();
    const length = bits.findLastIndex((byte) => byte !== 0) + 1;
    hash.update(`${length} `).update(bits.subarray(0, length));
  }
  return hash.digest('base64');
}

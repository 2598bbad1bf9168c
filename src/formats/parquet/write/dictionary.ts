import { bitWidth, Physical } from '../spec.ts';
import { plainSize } from './encodings.ts';
import { LeafValues } from './leaf-values.ts';
import { sharedLength } from './shared-length.ts';
import type { StoredType } from './stored-type.ts';

const MAX_DICTIONARY_BYTES = 1024 * 1024;

/** A dictionary and its indices must be this much smaller than the values, which compress better. */
const MAX_SHARE_OF_PLAIN = 0.7;

/** Values made to collide get no dictionary, and so cannot slow the job. */
const MAX_PROBES = 200;

const EMPTY = -1;

/** A column chunk's distinct values. One serves chunk after chunk. */
export class Dictionary {
  /** In order of first use. */
  readonly entries = new LeafValues();
  /** Each value's place in `entries`. */
  indices = new Int32Array(0);
  /** An open-addressed hash table of places in `entries`. */
  #slots = new Int32Array(0);
  #shift = 0;

  get indexBits(): number {
    return bitWidth(Math.max(1, this.entries.count - 1));
  }

  /** Whether a dictionary pays for these values. If so, it now holds them. */
  build(type: StoredType, values: LeafValues): boolean {
    if (type.physical === Physical.BOOLEAN || !this.#oftenRepeat(values)) return false;

    const { count, starts, ends } = values;
    const { entries } = this;
    const budget = MAX_SHARE_OF_PLAIN * plainSize(type, values);
    const maxBytes = Math.min(budget, MAX_DICTIONARY_BYTES);
    this.#clear(values, Math.min(count, MAX_DICTIONARY_BYTES / 4 + 1));
    if (this.indices.length < count) this.indices = new Int32Array(starts.length);

    const { indices } = this;
    for (let index = 0, known = 0; index < count; index++) {
      const place = this.#placeOf(starts[index], ends[index]);
      if (place === EMPTY) return false;
      if (place === known) {
        if (plainSize(type, entries) > maxBytes) return false;
        known++;
      }
      indices[index] = place;
    }
    return plainSize(type, entries) + (count * this.indexBits) / 8 <= budget;
  }

  /**
   * Spares hashing a whole column of unique values. If each of n values has a twin, a random sample of
   * 4√n holds about 8 pairs, however they are ordered.
   */
  #oftenRepeat(values: LeafValues): boolean {
    const { count, starts, ends } = values;
    const { entries } = this;
    const samples = Math.ceil(4 * Math.sqrt(count));
    if (samples >= count) return count > 1;
    this.#clear(values, samples);

    let random = 1;
    let pairs = 0;
    for (let sample = 0; sample < samples && pairs < 4; sample++) {
      random = (Math.imul(random, 1_664_525) + 1_013_904_223) | 0;
      const index = Math.floor(((random >>> 0) / 2 ** 32) * count);
      const place = this.#placeOf(starts[index], ends[index]);
      // A value that is drawn twice is no pair, unless it is empty and so has no place of its own.
      if (entries.starts[place] !== starts[index] || starts[index] === ends[index]) pairs++;
    }
    return pairs >= 4;
  }

  #clear(values: LeafValues, maxEntries: number): void {
    const bits = bitWidth(maxEntries) + 1;
    if (this.#slots.length < 1 << bits) this.#slots = new Int32Array(1 << bits);
    this.#slots.fill(EMPTY, 0, 1 << bits);
    this.#shift = 32 - bits;

    this.entries.reserve(maxEntries);
    this.entries.source = values.source;
    this.entries.count = 0;
    this.entries.byteLength = 0;
  }

  /** Adds the value if it is new. Gives `EMPTY` if it takes too long to find. */
  #placeOf(start: number, end: number): number {
    const { entries } = this;
    const { view } = entries.source;
    const slots = this.#slots;
    const mask = -1 >>> this.#shift;
    const length = end - start;

    let slot = hash(view, start, end) >>> this.#shift;
    for (let probe = 0; probe < MAX_PROBES; probe++, slot = (slot + 1) & mask) {
      const place = slots[slot];
      if (place === EMPTY) {
        entries.starts[entries.count] = start;
        entries.ends[entries.count] = end;
        entries.byteLength += length;
        slots[slot] = entries.count;
        return entries.count++;
      }
      const other = entries.starts[place];
      if (entries.ends[place] - other !== length) continue;
      if (sharedLength(view, start, other, 0, length) === length) return place;
    }
    return EMPTY;
  }
}

const GOLDEN_RATIO = 0x9e3779b1 | 0;

/** The high bits are the well-mixed ones. */
function hash(view: DataView, start: number, end: number): number {
  let state = end - start;
  if (end - start < 4) {
    for (let at = start; at < end; at++) state = (state << 8) | view.getUint8(at);
    return Math.imul(state, GOLDEN_RATIO);
  }

  // The last word may overlap the one before.
  for (let at = start; at < end - 4; at += 4) {
    state = Math.imul(state ^ view.getInt32(at, true), GOLDEN_RATIO);
    state ^= state >>> 15;
  }
  return Math.imul(state ^ view.getInt32(end - 4, true), GOLDEN_RATIO);
}

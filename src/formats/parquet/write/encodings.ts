import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import { bitWidth, Physical } from '../spec.ts';
import { commonPrefixLength, LeafValues } from './leaf-values.ts';
import type { StoredType } from './stored-type.ts';
import { appendVarint } from './thrift-writer.ts';

/** Numbers are bit-packed in groups of this many, and a shorter run is not worth a header. */
const GROUP = 8;

/** The size of the values in PLAIN encoding, where a variable-length value has a four-byte length prefix. */
export function plainSize({ width }: StoredType, { count, byteLength }: LeafValues): number {
  return width === 0 ? byteLength + 4 * count : byteLength;
}

export function appendPlain(
  out: ByteBuffer,
  type: StoredType,
  values: LeafValues,
  from: number,
  to: number,
): void {
  if (type.width === 0) appendByteArrays(out, values, from, to);
  else if (type.width === 1) appendBooleans(out, values, from, to);
  else appendWords(out, type.width, values, from, to);
}

function appendByteArrays(
  out: ByteBuffer,
  { source, starts, ends }: LeafValues,
  from: number,
  to: number,
): void {
  for (let index = from; index < to; index++) {
    const start = starts[index];
    const length = ends[index] - start;
    out.reserve(4 + length);
    const at = out.length;
    out.view.setInt32(at, length, true);
    out.writeSlice(at + 4, source, start, start + length);
    out.length = at + 4 + length;
  }
}

function appendBooleans(out: ByteBuffer, { source, starts }: LeafValues, from: number, to: number): void {
  const input = source.view;
  for (let first = from; first < to; first += 8) {
    const count = Math.min(8, to - first);
    let byte = 0;
    for (let bit = 0; bit < count; bit++) byte |= input.getUint8(starts[first + bit]) << bit;
    out.appendByte(byte);
  }
}

function appendWords(out: ByteBuffer, width: number, values: LeafValues, from: number, to: number): void {
  out.reserve((to - from) * width);
  const { starts } = values;
  const input = values.source.view;
  const output = out.view;
  let at = out.length;
  for (let index = from; index < to; index++, at += width) {
    const start = starts[index];
    for (let offset = 0; offset < width; offset += 4) {
      output.setInt32(at + offset, input.getInt32(start + offset, true), true);
    }
  }
  out.length = at;
}

/** Writes the RLE/bit-packing hybrid encoding, for levels and dictionary indices of 1 to 24 bits. */
export function appendHybrid(
  out: ByteBuffer,
  numbers: Uint8Array | Int32Array,
  from: number,
  to: number,
  bits: number,
): void {
  let pending = from;
  let index = from;
  while (index < to) {
    const number = numbers[index];
    let runEnd = index + 1;
    while (runEnd < to && numbers[runEnd] === number) runEnd++;
    if (runEnd - index < GROUP) {
      index += GROUP;
      continue;
    }

    appendPacked(out, numbers, pending, index, bits);
    appendVarint(out, 2 * (runEnd - index));
    for (let shift = 0; shift < bits; shift += 8) out.appendByte(number >> shift);
    pending = runEnd;
    index = runEnd;
  }
  appendPacked(out, numbers, pending, to, bits);
}

/** Pads the last group with zeros. */
function appendPacked(
  out: ByteBuffer,
  numbers: Uint8Array | Int32Array,
  from: number,
  to: number,
  bits: number,
): void {
  if (from === to) return;
  const groups = Math.ceil((to - from) / GROUP);
  appendVarint(out, 2 * groups + 1);
  out.reserve(groups * bits);

  const { bytes } = out;
  const end = out.length + groups * bits;
  let at = out.length;
  let held = 0;
  let heldBits = 0;
  for (let index = from; index < to; index++) {
    held |= numbers[index] << heldBits;
    for (heldBits += bits; heldBits >= 8; heldBits -= 8, held >>= 8) bytes[at++] = held;
  }
  for (; at < end; held = 0) bytes[at++] = held;
  out.length = end;
}

const MAX_DICTIONARY_BYTES = 1024 * 1024;

/** A dictionary and its indices may take at most this share of the PLAIN size, since PLAIN compresses better. */
const MAX_SHARE_OF_PLAIN = 0.7;

/** After this many hash collisions the chunk gets no dictionary, so crafted values cannot slow the job. */
const MAX_PROBES = 200;

const EMPTY = -1;

/** The distinct values of a column chunk. One instance is reused for every chunk. */
export class Dictionary {
  /** The distinct values, in order of first use. */
  readonly entries = new LeafValues();
  /** Each value's index in `entries`. */
  indices = new Int32Array(0);
  /** An open-addressed hash table of indices into `entries`. */
  #slots = new Int32Array(0);
  #shift = 0;

  get indexBits(): number {
    return bitWidth(Math.max(1, this.entries.count - 1));
  }

  /** Builds the dictionary, and returns whether it saves enough space to be used. */
  build(type: StoredType, values: LeafValues): boolean {
    if (type.physical === Physical.BOOLEAN || !this.#hasManyDuplicates(values)) return false;

    const { count, starts, ends } = values;
    const { entries } = this;
    const budget = MAX_SHARE_OF_PLAIN * plainSize(type, values);
    const maxBytes = Math.min(budget, MAX_DICTIONARY_BYTES);
    this.#clear(values, Math.min(count, MAX_DICTIONARY_BYTES / 4 + 1));
    if (this.indices.length < count) this.indices = new Int32Array(starts.length);

    const { indices } = this;
    for (let index = 0, known = 0; index < count; index++) {
      const place = this.#indexOf(starts[index], ends[index]);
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
   * Avoids hashing a whole column of unique values. If each of n values has a duplicate, a random sample of
   * 4√n holds about 8 pairs, however they are ordered.
   */
  #hasManyDuplicates(values: LeafValues): boolean {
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
      const place = this.#indexOf(starts[index], ends[index]);
      // The same value sampled twice is no duplicate. Empty values can share a start offset, so they always count.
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

  /** Returns the value's index, adding it if it is new, or `EMPTY` after `MAX_PROBES` collisions. */
  #indexOf(start: number, end: number): number {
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
      if (commonPrefixLength(view, start, other, 0, length) === length) return place;
    }
    return EMPTY;
  }
}

const GOLDEN_RATIO = 0x9e3779b1 | 0;

/** A multiplicative hash. Callers use its high bits, which are the best mixed. */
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

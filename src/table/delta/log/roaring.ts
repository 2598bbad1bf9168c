// The portable form of a 64-bit Roaring bitmap: https://github.com/RoaringBitmap/RoaringFormatSpec

import { type Bitset, hasBit, setBit } from '../../../files/row-set.ts';

const COOKIE_WITHOUT_RUNS = 12346;
const COOKIE_WITH_RUNS = 12347;

/** A bitmap with runs has no table of offsets if it has fewer containers than this. */
const OFFSETS_FROM = 4;

/** A container holds the values that share their upper 16 bits. With more than this many it is a bitset. */
const MAX_ARRAY_VALUES = 4096;
const CONTAINER_VALUES = 65_536;
const BITSET_BYTES = CONTAINER_VALUES / 8;

/** Throws a plain `Error` if the bytes are no bitmap, or hold a value of `limit` or more, which is at most 2^32. */
export function readRoaring(bytes: Buffer, limit: number): Bitset {
  const buckets = bytes.readBigUInt64LE(0);
  if (buckets === 0n) return new Uint8Array();
  if (buckets > 1n || bytes.readUInt32LE(8) !== 0) throw pastTheEnd();

  const bits = readBucket(bytes.subarray(12), limit);
  for (let value = limit; value < bits.length * 8; value++) if (hasBit(bits, value)) throw pastTheEnd();
  return bits;
}

export function countOf(bits: Bitset): number {
  let count = 0;
  for (let byte of bits) for (; byte !== 0; byte &= byte - 1) count++;
  return count;
}

function pastTheEnd(): Error {
  return new Error('it deletes a row past the end of its file');
}

function readBucket(bytes: Buffer, limit: number): Bitset {
  let at = 0;

  function take(length: number): Buffer {
    at += length;
    if (at > bytes.length) throw new Error('it ends early');
    return bytes.subarray(at - length, at);
  }

  const cookie = take(4).readUInt32LE();
  const hasRuns = (cookie & 0xffff) === COOKIE_WITH_RUNS;
  if (!hasRuns && cookie !== COOKIE_WITHOUT_RUNS) throw new Error('it holds no Roaring bitmap');

  const count = hasRuns ? (cookie >>> 16) + 1 : take(4).readUInt32LE();
  const isRun = take(hasRuns ? Math.ceil(count / 8) : 0);
  const headers = take(4 * count);
  if (!hasRuns || count >= OFFSETS_FROM) take(4 * count);

  const keys = Array.from({ length: count }, (_, index) => headers.readUInt16LE(4 * index));
  if (keys.some((key, index) => index > 0 && key <= keys[index - 1]))
    throw new Error('its containers are out of order');
  const highest = keys.at(-1) ?? -1;
  if (highest * CONTAINER_VALUES >= limit) throw pastTheEnd();
  const bits = new Uint8Array((highest + 1) * BITSET_BYTES);

  for (const [index, key] of keys.entries()) {
    const container = bits.subarray(key * BITSET_BYTES, (key + 1) * BITSET_BYTES);
    const size = headers.readUInt16LE(4 * index + 2) + 1;
    if (hasBit(isRun, index)) setRuns(container, take(4 * take(2).readUInt16LE()));
    else if (size > MAX_ARRAY_VALUES) container.set(take(BITSET_BYTES));
    else setValues(container, take(2 * size));
  }
  return bits;
}

function setValues(container: Bitset, values: Buffer): void {
  for (let at = 0; at < values.length; at += 2) setBit(container, values.readUInt16LE(at));
}

/** Each run is its first value, and the number of values that follow it. */
function setRuns(container: Bitset, runs: Buffer): void {
  let next = 0;
  for (let at = 0; at < runs.length; at += 4) {
    const first = runs.readUInt16LE(at);
    if (first < next) throw new Error('its runs overlap');
    const last = first + runs.readUInt16LE(at + 2);
    for (next = first; next <= last; next++) setBit(container, next);
  }
}

/** One container, in the smallest of its three forms. */
interface Container {
  readonly key: number;
  readonly size: number;
  readonly isRun: boolean;
  readonly bytes: Uint8Array;
}

/** The set must not be empty. */
export function writeRoaring(bits: Bitset): Buffer {
  const containers: Container[] = [];
  for (let key = 0; key * BITSET_BYTES < bits.length; key++) {
    const part = bits.subarray(key * BITSET_BYTES, (key + 1) * BITSET_BYTES);
    const size = countOf(part);
    if (size > 0) containers.push({ key, size, ...encodeContainer(part, size) });
  }

  // The count of buckets, and the upper 32 bits of the values in the only one.
  const buckets = Buffer.alloc(12);
  buckets.writeBigUInt64LE(1n);
  return Buffer.concat([buckets, bucketHeader(containers), ...containers.map(({ bytes }) => bytes)]);
}

function bucketHeader(containers: readonly Container[]): Buffer {
  const count = containers.length;
  const hasRuns = containers.some(({ isRun }) => isRun);
  const hasOffsets = !hasRuns || count >= OFFSETS_FROM;
  const keysAt = hasRuns ? 4 + Math.ceil(count / 8) : 8;
  const offsetsAt = keysAt + 4 * count;
  const header = Buffer.alloc(offsetsAt + (hasOffsets ? 4 * count : 0));

  if (hasRuns) {
    header.writeUInt16LE(COOKIE_WITH_RUNS, 0);
    header.writeUInt16LE(count - 1, 2);
  } else {
    header.writeUInt32LE(COOKIE_WITHOUT_RUNS, 0);
    header.writeUInt32LE(count, 4);
  }

  let offset = header.length;
  for (const [index, { key, size, isRun, bytes }] of containers.entries()) {
    if (isRun) setBit(header.subarray(4), index);
    header.writeUInt16LE(key, keysAt + 4 * index);
    header.writeUInt16LE(size - 1, keysAt + 4 * index + 2);
    if (hasOffsets) header.writeUInt32LE(offset, offsetsAt + 4 * index);
    offset += bytes.length;
  }
  return header;
}

function encodeContainer(bits: Bitset, size: number): Pick<Container, 'isRun' | 'bytes'> {
  const values: number[] = [];
  const runs: number[] = [];
  for (let value = 0; value < bits.length * 8; value++) {
    if (!hasBit(bits, value)) continue;
    if (values.at(-1) === value - 1) runs[runs.length - 1]++;
    else runs.push(value, 0);
    values.push(value);
  }

  if (1 + runs.length < Math.min(size, MAX_ARRAY_VALUES))
    return { isRun: true, bytes: uint16s([runs.length / 2, ...runs]) };
  const bytes = size > MAX_ARRAY_VALUES ? Buffer.concat([bits], BITSET_BYTES) : uint16s(values);
  return { isRun: false, bytes };
}

function uint16s(values: readonly number[]): Buffer {
  const bytes = Buffer.alloc(2 * values.length);
  for (const [index, value] of values.entries()) bytes.writeUInt16LE(value, 2 * index);
  return bytes;
}

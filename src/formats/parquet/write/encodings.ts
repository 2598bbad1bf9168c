import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import type { LeafValues } from './leaf-values.ts';
import type { StoredType } from './stored-type.ts';
import { appendVarint } from './thrift-writer.ts';

/** Numbers are bit-packed in groups of this many, and a shorter run is not worth a header. */
const GROUP = 8;

/** The size of all the values in PLAIN encoding, where those that vary in length have it before them. */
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

/** Parquet's mix of runs and bit packing, for levels and dictionary indices of 1 to 24 bits. */
export function appendHybrid(
  out: ByteBuffer,
  numbers: Int32Array,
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
function appendPacked(out: ByteBuffer, numbers: Int32Array, from: number, to: number, bits: number): void {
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

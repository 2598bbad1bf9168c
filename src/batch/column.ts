import { ByteBuffer } from '../core/byte-buffer.ts';
import type { Datum } from '../schema/datum.ts';
import { fromText, toJson } from '../schema/text.ts';
import { type DataType, isNested } from '../schema/types.ts';

/**
 * What a value's eight-byte slot holds:
 * - `number`: a boolean (0 or 1), int, float, double or date, in `numbers`;
 * - `int64`: a long or timestamp, in `longs`, whose low and high halves are two `words`;
 * - `bytes`: two `words`, its start and end in `heap`. A string is valid UTF-8, a decimal is its text,
 *   and a nested value is the JSON from `toJson`.
 */
export type SlotKind = 'number' | 'int64' | 'bytes';

const TWO_TO_32 = 2 ** 32;

export function slotKindOf({ kind }: DataType): SlotKind {
  switch (kind) {
    case 'boolean':
    case 'byte':
    case 'short':
    case 'int':
    case 'float':
    case 'double':
    case 'date':
      return 'number';
    case 'long':
    case 'timestamp':
    case 'timestamp_ntz':
      return 'int64';
    default:
      return 'bytes';
  }
}

/** One column's values for a batch of rows, in typed arrays. Every value starts as null. */
export class Column {
  readonly type: DataType;
  readonly slotKind: SlotKind;
  /** 1 where the value is null. The slot of a null has arbitrary contents. */
  readonly nulls: Uint8Array;
  readonly numbers: Float64Array;
  readonly longs: BigInt64Array;
  readonly words: Int32Array;
  /** The bytes of variable-length values. Columns may share a heap, and a decoder may use its input as one. */
  heap: ByteBuffer;

  constructor(type: DataType, capacity: number, heap = new ByteBuffer()) {
    this.type = type;
    this.slotKind = slotKindOf(type);
    this.nulls = new Uint8Array(capacity).fill(1);
    this.numbers = new Float64Array(capacity);
    this.longs = new BigInt64Array(this.numbers.buffer);
    this.words = new Int32Array(this.numbers.buffer);
    this.heap = heap;
  }

  setNumber(row: number, value: number): void {
    this.nulls[row] = 0;
    this.numbers[row] = value;
  }

  /** Sets an `int64` from a safe integer, without making a bigint. */
  setInteger(row: number, value: number): void {
    this.nulls[row] = 0;
    this.words[2 * row] = value;
    this.words[2 * row + 1] = Math.floor(value / TWO_TO_32);
  }

  /** An `int64` as a number, which is exact if it is a safe integer. */
  integer(row: number): number {
    return this.words[2 * row + 1] * TWO_TO_32 + (this.words[2 * row] >>> 0);
  }

  setSlice(row: number, start: number, end: number): void {
    this.nulls[row] = 0;
    this.words[2 * row] = start;
    this.words[2 * row + 1] = end;
  }

  start(row: number): number {
    return this.words[2 * row];
  }

  end(row: number): number {
    return this.words[2 * row + 1];
  }

  /** Returns false for text with a lone surrogate, which UTF-8 cannot encode. */
  setText(row: number, text: string): boolean {
    const start = this.heap.length;
    const isExact = this.heap.appendText(text);
    this.setSlice(row, start, this.heap.length);
    return isExact;
  }

  text(row: number): string {
    return this.heap.bytes.toString('utf8', this.start(row), this.end(row));
  }

  set(row: number, datum: Datum): void {
    if (datum === null) {
      this.nulls[row] = 1;
    } else if (this.slotKind === 'number') {
      this.setNumber(row, Number(datum));
    } else if (this.slotKind === 'int64') {
      this.nulls[row] = 0;
      this.longs[row] = datum as bigint;
    } else if (this.type.kind === 'binary') {
      const start = this.heap.length;
      this.heap.append(datum as Uint8Array);
      this.setSlice(row, start, this.heap.length);
    } else {
      this.setText(row, isNested(this.type) ? toJson(this.type, datum) : (datum as string));
    }
  }

  /** A binary value is returned as a view of the heap, not as a copy. */
  get(row: number): Datum {
    if (this.nulls[row] === 1) return null;
    if (this.type.kind === 'boolean') return this.numbers[row] === 1;
    if (this.slotKind === 'number') return this.numbers[row];
    if (this.slotKind === 'int64') return this.longs[row];
    if (this.type.kind === 'binary') return this.heap.bytes.subarray(this.start(row), this.end(row));
    return isNested(this.type) ? (fromText(this.type, this.text(row)) as Datum) : this.text(row);
  }
}

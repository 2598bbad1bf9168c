import { ByteBuffer } from '../core/byte-buffer.ts';
import { LakesinkError } from '../core/error.ts';
import type { Datum } from '../schema/datum.ts';
import { MAX_RECORD_BYTES } from '../schema/limits.ts';
import { type DataType, isNested, isText, isTimestamp } from '../schema/types.ts';

/**
 * What a value's eight-byte slot holds:
 * - `number`: a boolean (0 or 1), int, float, double or date, in `numbers`;
 * - `int64`: a long or timestamp, in `longs`, whose low and high halves are two `words`;
 * - `bytes`: two `words`, its start and end in `heap`. A string is valid UTF-8, and a decimal is its text;
 * - `list`: two `words`, the start and end of an array's items or a map's entries in `children`;
 * - `struct`: nothing. Its fields are at the same row in `children`.
 */
type SlotKind = 'number' | 'int64' | 'bytes' | 'list' | 'struct';

export const SLOT_BYTES = 8;

/**
 * The most slots that the items of a list column may take. A short input can need many, as `[{},{}]` does for a wide
 * struct, so the limit on a row's bytes does not bound them.
 */
const MAX_ITEM_SLOTS = MAX_RECORD_BYTES;

const TWO_TO_32 = 2 ** 32;

export function slotKindOf(type: DataType): SlotKind {
  if (isNested(type)) return type.kind === 'struct' ? 'struct' : 'list';
  if (type.kind === 'long' || isTimestamp(type)) return 'int64';
  return isText(type) || type.kind === 'binary' || type.kind === 'decimal' ? 'bytes' : 'number';
}

/** The slots that a value of this type takes in every row: its own, and those of a struct's fields. */
export function slotsOf(type: DataType): number {
  return type.kind === 'struct' ? type.fields.reduce((sum, field) => sum + slotsOf(field.type), 1) : 1;
}

export function childTypesOf(type: DataType): DataType[] {
  switch (type.kind) {
    case 'array':
      return [type.element];
    case 'map':
      return [type.key, type.value];
    case 'struct':
      return type.fields.map((field) => field.type);
    default:
      return [];
  }
}

/**
 * One column's values for a batch of rows, in typed arrays. Every value starts as null.
 *
 * Nested values are laid out as in Arrow's list views: lists need not be adjacent or in order, and `children` may hold
 * items that no row refers to. Growing a column replaces its typed arrays, so do not keep those of a child across
 * `addItems` or `set`.
 */
export class Column {
  readonly type: DataType;
  readonly slotKind: SlotKind;
  /** 1 where the value is null. The slot of a null has arbitrary contents, and so have the fields of a null struct. */
  nulls: Uint8Array;
  /** 1 where the value is null because its row did not give it. Left out if no cell is missing, and in a child. */
  missing: Uint8Array | undefined;
  numbers: Float64Array;
  longs: BigInt64Array;
  words: Int32Array;
  /** The bytes of variable-length values. Columns may share a heap, and a decoder may use its input as one. */
  heap: ByteBuffer;
  /** An array's items, a map's keys and values, or a struct's fields. By default they share this column's heap. */
  readonly children: readonly Column[];
  /** How many rows of a list's children `addItems` has handed out. */
  itemCount = 0;

  constructor(type: DataType, capacity: number, heap = new ByteBuffer(), children?: readonly Column[]) {
    this.type = type;
    this.slotKind = slotKindOf(type);
    this.nulls = new Uint8Array(capacity).fill(1);
    this.numbers = new Float64Array(capacity);
    this.longs = new BigInt64Array(this.numbers.buffer);
    this.words = new Int32Array(this.numbers.buffer);
    this.heap = heap;
    const childCapacity = this.slotKind === 'struct' ? capacity : 0;
    this.children = children ?? childTypesOf(type).map((child) => new Column(child, childCapacity, heap));
  }

  /** A column in which every cell is missing. */
  static ofMissing(type: DataType, length: number): Column {
    const column = new Column(type, length);
    column.missing = column.nulls.slice();
    return column;
  }

  /** The same values, in the same memory, with no missing cell. */
  withNoneMissing(): Column {
    if (!this.missing) return this;
    return Object.assign(new Column(this.type, 0, this.heap, this.children), this, { missing: undefined });
  }

  /** Whether one of the first `length` rows is not null. */
  hasValue(length: number): boolean {
    return this.nulls.subarray(0, length).includes(0);
  }

  /** Whether one of the first `length` rows gave this column, if only as null. */
  hasPresentCell(length: number): boolean {
    return this.missing ? this.missing.subarray(0, length).includes(0) : length > 0;
  }

  /** Makes room for at least `capacity` rows, and keeps the values. */
  reserve(capacity: number): void {
    const { nulls, missing, words } = this;
    if (capacity <= nulls.length) return;

    const grown = Math.max(capacity, 2 * nulls.length);
    this.nulls = new Uint8Array(grown).fill(1, nulls.length);
    this.numbers = new Float64Array(grown);
    this.longs = new BigInt64Array(this.numbers.buffer);
    this.words = new Int32Array(this.numbers.buffer);
    this.nulls.set(nulls);
    this.words.set(words);
    if (missing) {
      this.missing = new Uint8Array(grown);
      this.missing.set(missing);
    }
    if (this.slotKind === 'struct') for (const child of this.children) child.reserve(grown);
  }

  /** Adds `count` rows to a list's children and returns the first. The caller must set each, if only to null. */
  addItems(count: number): number {
    const first = this.itemCount;
    this.itemCount += count;
    if (this.itemCount > this.children[0].nulls.length) this.#growItems();
    return first;
  }

  #growItems(): void {
    const slotsPerItem = this.children.reduce((sum, { type }) => sum + slotsOf(type), 0);
    if (this.itemCount * slotsPerItem > MAX_ITEM_SLOTS) {
      throw new LakesinkError(
        'LIMIT_EXCEEDED',
        `The arrays or maps in one row hold over ${MAX_ITEM_SLOTS} values, counting each field of each struct. ` +
          'Split the row, or declare a struct whose fields are mostly missing as a map.',
      );
    }
    for (const child of this.children) child.reserve(this.itemCount);
  }

  /** Lets the next rows reuse the memory of all list items, at any depth. */
  clearItems(): void {
    this.itemCount = 0;
    for (const child of this.children) child.clearItems();
  }

  /** The bytes of the slots that `addItems` has handed out, at any depth. Heaps are not counted. */
  itemBytes(rowCount = 0): number {
    let size = rowCount * SLOT_BYTES;
    const childRows = this.slotKind === 'struct' ? rowCount : this.itemCount;
    for (const child of this.children) size += child.itemBytes(childRows);
    return size;
  }

  /** The bytes that the rows from `start` to `end` take outside their own slots: in heaps, and in children. */
  byteSize(start: number, end: number): number {
    const { slotKind, nulls, words, children } = this;
    if (slotKind === 'number' || slotKind === 'int64') return 0;

    let size = 0;
    for (let row = start; row < end; row++) {
      if (nulls[row] === 1) continue;
      const from = slotKind === 'struct' ? row : words[2 * row];
      const to = slotKind === 'struct' ? row + 1 : words[2 * row + 1];
      if (slotKind === 'bytes') size += to - from;
      for (const child of children) size += (to - from) * SLOT_BYTES + child.byteSize(from, to);
    }
    return size;
  }

  /** A column of exactly these rows, which shares this one's heap and list items. */
  slice(start: number, end: number): Column {
    const children =
      this.slotKind === 'struct' ? this.children.map((child) => child.slice(start, end)) : this.children;
    const slice = new Column(this.type, end - start, this.heap, children);
    slice.nulls.set(this.nulls.subarray(start, end));
    slice.words.set(this.words.subarray(2 * start, 2 * end));
    slice.missing = this.missing?.slice(start, end);
    slice.itemCount = this.itemCount;
    return slice;
  }

  /** Like `slice`, for the rows at these indexes. */
  take(rows: readonly number[]): Column {
    const { nulls, missing, words } = this;
    const children =
      this.slotKind === 'struct' ? this.children.map((child) => child.take(rows)) : this.children;
    const taken = new Column(this.type, rows.length, this.heap, children);
    for (let to = 0; to < rows.length; to++) {
      const from = rows[to];
      taken.nulls[to] = nulls[from];
      if (missing?.[from] === 1) taken.setMissing(to);
      taken.words[2 * to] = words[2 * from];
      taken.words[2 * to + 1] = words[2 * from + 1];
    }
    taken.itemCount = this.itemCount;
    return taken;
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

  setMissing(row: number): void {
    this.nulls[row] = 1;
    this.missing ??= new Uint8Array(this.nulls.length);
    this.missing[row] = 1;
  }

  /** Clears a cell's `missing` flag, because its row gave a value or a null. The other setters leave that flag alone. */
  setPresent(row: number): void {
    if (this.missing) this.missing[row] = 0;
  }

  /** Sets a struct whose fields are all null. */
  startStruct(row: number): void {
    this.nulls[row] = 0;
    for (const child of this.children) child.nulls[row] = 1;
  }

  start(row: number): number {
    return this.words[2 * row];
  }

  end(row: number): number {
    return this.words[2 * row + 1];
  }

  /** The first row of a list's items, or of a struct's fields, in `children`. */
  childStart(row: number): number {
    return this.slotKind === 'struct' ? row : this.start(row);
  }

  childEnd(row: number): number {
    return this.slotKind === 'struct' ? row + 1 : this.end(row);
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
    } else if (this.slotKind === 'bytes') {
      this.setText(row, datum as string);
    } else {
      this.#setNested(row, datum as Datum[] | Map<Datum, Datum>);
    }
  }

  #setNested(row: number, datum: Datum[] | Map<Datum, Datum>): void {
    const { children } = this;
    if (this.slotKind === 'struct') {
      this.nulls[row] = 0;
      for (const [index, child] of children.entries()) child.set(row, (datum as Datum[])[index]);
      return;
    }

    let item = this.addItems(datum instanceof Map ? datum.size : datum.length);
    this.setSlice(row, item, this.itemCount);
    if (datum instanceof Map) {
      for (const [key, value] of datum) {
        children[0].set(item, key);
        children[1].set(item++, value);
      }
    } else {
      for (const value of datum) children[0].set(item++, value);
    }
  }

  /** A binary value is returned as a view of the heap, not as a copy. */
  get(row: number): Datum {
    if (this.nulls[row] === 1) return null;
    if (this.type.kind === 'boolean') return this.numbers[row] === 1;
    if (this.slotKind === 'number') return this.numbers[row];
    if (this.slotKind === 'int64') return this.longs[row];
    if (this.type.kind === 'binary') return this.heap.bytes.subarray(this.start(row), this.end(row));
    return this.slotKind === 'bytes' ? this.text(row) : this.#getNested(row);
  }

  #getNested(row: number): Datum {
    if (this.slotKind === 'struct') return this.children.map((child) => child.get(row));

    const start = this.start(row);
    const length = this.end(row) - start;
    const [items, values] = this.children.map((child) =>
      Array.from({ length }, (_, index) => child.get(start + index)),
    );
    return values ? (new Map(items.map((key, index) => [key, values[index]])) as Datum) : items;
  }
}

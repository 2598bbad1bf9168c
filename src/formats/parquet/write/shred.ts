import { ByteBuffer } from '../../../core/byte-buffer.ts';
import { LakesinkError, quote } from '../../../core/error.ts';
import type { Kernels } from '../../../kernels/kernels.ts';
import { type DataType, type Field, isNested, type NestedType } from '../../../schema/types.ts';
import { itemBytes, type LeafValues, ValueArray } from './leaf-values.ts';
import { Tag } from './packed-nested.ts';
import { widthOf } from './stored-type.ts';

/** A leaf's entries while they are collected. Its buffers have the form that `LeafValues` describes. */
class ShreddedLeaf {
  readonly items = new ByteBuffer(0);
  readonly #definitions = new ByteBuffer(0);
  readonly #repetitions: ByteBuffer | undefined;
  readonly #width: number;

  constructor(width: number, isInList: boolean) {
    this.#width = width;
    this.#repetitions = isInList ? new ByteBuffer(0) : undefined;
  }

  addEntry(definition: number, repetition: number): void {
    this.#definitions.appendByte(definition);
    this.#repetitions?.appendByte(repetition);
  }

  /** Adds the entries of a list at `depth`, all of whose `count` items have a value. */
  addList(count: number, definition: number, repetition: number, depth: number): void {
    this.addEntry(definition, repetition);
    appendRun(this.#definitions, definition, count - 1);
    appendRun(this.#repetitions as ByteBuffer, depth, count - 1);
  }

  placeIn(kernels: Kernels): LeafValues {
    const count = this.items.length / itemBytes(this.#width);
    return {
      entryCount: this.#definitions.length,
      definitions: kernels.place(this.#definitions.contents()),
      repetitions: this.#repetitions && kernels.place(this.#repetitions.contents()),
      values: new ValueArray(kernels, kernels.place(this.items.contents()), count, this.#width),
    };
  }
}

function appendRun(out: ByteBuffer, byte: number, count: number): void {
  const start = out.skip(count);
  out.bytes.fill(byte, start, start + count);
}

/** Adds the next packed value to the leaves below it. `definition` is the definition level of its parent. */
type Shredder = (definition: number, repetition: number) => void;

/** Like `Shredder`, for a non-null value whose tag has been read. `definition` is the value's own level. */
type ShredPresent = (tag: number, definition: number, repetition: number) => void;

/** Splits a nested column's packed cells among its leaves, which come depth first. */
export function shred(column: Field, cells: LeafValues): ShreddedLeaf[] {
  const input = cells.values.kernels.memory;
  const allLeaves: ShreddedLeaf[] = [];
  let at = 0;

  /** `depth` counts the lists and maps around the type. */
  function shredderOf(type: DataType, notNull: boolean | undefined, depth: number): Shredder {
    const first = allLeaves.length;
    const addPresent = presentShredderOf(type, depth);
    const leaves = allLeaves.slice(first);
    const { bytes } = input;

    return (definition, repetition) => {
      const tag = bytes[at++];
      if (tag !== Tag.NULL) addPresent(tag, notNull ? definition : definition + 1, repetition);
      else if (notNull) throw nullInRequired(column.name);
      else for (const leaf of leaves) leaf.addEntry(definition, repetition);
    };
  }

  function presentShredderOf(type: DataType, depth: number): ShredPresent {
    if (!isNested(type)) return scalarShredder(widthOf(type), depth);
    if (type.kind !== 'struct') return listShredder(type, depth + 1);

    const fields = type.fields.map((field) => shredderOf(field.type, field.notNull, depth));
    return (_, definition, repetition) => {
      for (const add of fields) add(definition, repetition);
    };
  }

  /** An item is one definition level above its list, and an empty list has one entry in each leaf. */
  function listShredder(type: Exclude<NestedType, { kind: 'struct' }>, depth: number): ShredPresent {
    const first = allLeaves.length;
    const shredders =
      type.kind === 'array'
        ? [shredderOf(type.element, false, depth)]
        : [shredderOf(type.key, true, depth), shredderOf(type.value, false, depth)];
    const leaves = allLeaves.slice(first);
    const width = type.kind === 'array' ? widthOf(type.element) : 0;

    return (tag, definition, repetition) => {
      const count = readLength();
      if (tag === Tag.DENSE) {
        const [leaf] = leaves;
        leaf.addList(count, definition + 2, repetition, depth);
        leaf.items.appendSlice(input, at, at + count * width);
        at += count * width;
        return;
      }
      if (count === 0) for (const leaf of leaves) leaf.addEntry(definition, repetition);
      for (let item = 0; item < count; item++) {
        for (const add of shredders) add(definition + 1, item === 0 ? repetition : depth);
      }
    };
  }

  /** A value of varying width stays in the input. One of fixed width is copied, to restore its trailing zeros. */
  function scalarShredder(width: number, depth: number): ShredPresent {
    const leaf = new ShreddedLeaf(width, depth > 0);
    const { items } = leaf;
    allLeaves.push(leaf);

    return (tag, definition, repetition) => {
      const length = tag === Tag.LONG ? readLength() : tag - 1;
      const start = at;
      at += length;
      leaf.addEntry(definition, repetition);
      if (width === 0) {
        const slice = items.skip(itemBytes(width));
        items.view.setInt32(slice, start, true);
        items.view.setInt32(slice + 4, length, true);
        return;
      }
      items.appendSlice(input, start, start + length);
      for (let zeros = width - length; zeros > 0; zeros--) items.appendByte(0);
    };
  }

  function readLength(): number {
    at += 4;
    return input.view.getInt32(at - 4, true);
  }

  const add = shredderOf(column.type, column.notNull, 0);
  // Growing step by step would copy a long array's values many times.
  if (allLeaves.length === 1) allLeaves[0].items.reserve(cells.values.plainSize);

  for (let row = 0, index = 0; row < cells.entryCount; row++) {
    if (input.bytes[cells.definitions + row] === 0) {
      for (const leaf of allLeaves) leaf.addEntry(0, 0);
    } else {
      at = cells.values.startOf(index++);
      add(0, 0);
    }
  }
  return allLeaves;
}

/** A last guard, as rows are checked before they are encoded: a null in a required field would corrupt the file. */
export function nullInRequired(column: string): LakesinkError {
  return new LakesinkError(
    'SCHEMA_MISMATCH',
    `Column ${quote(column)} has a null where its type says not null. Correct the value.`,
    { column },
  );
}

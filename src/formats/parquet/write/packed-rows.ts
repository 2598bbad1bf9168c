// Packed rows are the form in which rows are buffered for a row group: plain bytes that can be sorted and spilled.
//
// A row is its length in four bytes, then a cell for each column. A cell starts with a byte that is NULL,
// LONG if four bytes of length follow, or else the length plus one. Then comes the value as Parquet stores it,
// or a nested value as `packed-nested.ts` describes. Both directions go a column at a time, with a cursor in each row.

import { Column } from '../../../batch/column.ts';
import { ByteBuffer } from '../../../core/byte-buffer.ts';
import type { Address } from '../../../kernels/exports.ts';
import type { Kernels } from '../../../kernels/kernels.ts';
import { isNested, type Schema } from '../../../schema/types.ts';
import type { Values } from '../../format.ts';
import { type LeafValues, ValueArray } from './leaf-values.ts';
import { packNested, Tag } from './packed-nested.ts';
import { loadValue, storeValue, widthOf } from './stored-type.ts';

const ROW_HEADER = 4;
const { NULL, LONG } = Tag;

export class RowPacker {
  #cursors = new Int32Array(0);
  readonly #nested = new ByteBuffer(0);

  pack({ columns: given, length: count }: Values, out: ByteBuffer, ends: Uint32Array): void {
    this.#nested.length = 0;
    const columns = given.map((column) =>
      isNested(column.type) ? packNested(column, count, this.#nested) : column,
    );
    if (this.#cursors.length < count) this.#cursors = new Int32Array(count);
    const cursors = this.#cursors.fill(ROW_HEADER, 0, count);

    for (const column of columns) addCellSizes(column, count, cursors);
    placeRows(cursors, count, out, ends);
    for (const column of columns) packColumn(column, count, cursors, out);
  }
}

function addCellSizes({ type, nulls, words }: Column, count: number, sizes: Int32Array): void {
  const width = widthOf(type);
  for (let row = 0; row < count; row++) {
    let length = 0;
    if (nulls[row] === 0) length = width > 0 ? width : words[2 * row + 1] - words[2 * row];
    sizes[row] += length + (length + 1 < LONG ? 1 : 5);
  }
}

/** Reserves room for each row, and replaces its size in `cursors` with the offset of its first cell. */
function placeRows(cursors: Int32Array, count: number, out: ByteBuffer, ends: Uint32Array): void {
  for (let row = 0; row < count; row++) {
    const size = cursors[row];
    out.reserve(size);
    out.view.setInt32(out.length, size, true);
    cursors[row] = out.length + ROW_HEADER;
    out.length += size;
    ends[row] = out.length;
  }
}

function packColumn(column: Column, count: number, cursors: Int32Array, out: ByteBuffer): void {
  const width = widthOf(column.type);
  if (width === 0) packSlices(column, count, cursors, out);
  else if (width === 8 && column.type.kind !== 'decimal') packSlots(column, count, cursors, out.view);
  else packConverted(column, count, cursors, out.view);
}

function packSlices(
  { nulls, words, heap }: Column,
  count: number,
  cursors: Int32Array,
  out: ByteBuffer,
): void {
  const { view } = out;
  for (let row = 0; row < count; row++) {
    let at = cursors[row];
    if (nulls[row] === 1) {
      view.setUint8(at, NULL);
      cursors[row] = at + 1;
      continue;
    }

    const start = words[2 * row];
    const length = words[2 * row + 1] - start;
    view.setUint8(at++, Math.min(length + 1, LONG));
    if (length + 1 >= LONG) {
      view.setInt32(at, length, true);
      at += 4;
    }
    out.writeSlice(at, heap, start, start + length);
    cursors[row] = at + length;
  }
}

/** Longs, timestamps and doubles have the same eight bytes in a batch as in Parquet. */
function packSlots({ nulls, words }: Column, count: number, cursors: Int32Array, view: DataView): void {
  for (let row = 0; row < count; row++) {
    const at = cursors[row];
    if (nulls[row] === 1) {
      view.setUint8(at, NULL);
      cursors[row] = at + 1;
      continue;
    }

    view.setUint8(at, 9);
    view.setInt32(at + 1, words[2 * row], true);
    view.setInt32(at + 5, words[2 * row + 1], true);
    cursors[row] = at + 9;
  }
}

function packConverted(column: Column, count: number, cursors: Int32Array, view: DataView): void {
  const { nulls } = column;
  const width = widthOf(column.type);
  for (let row = 0; row < count; row++) {
    const at = cursors[row] + 1;
    if (nulls[row] === 1) {
      view.setUint8(at - 1, NULL);
      cursors[row] = at;
      continue;
    }

    view.setUint8(at - 1, width + 1);
    storeValue(column, row, width, view, at);
    cursors[row] = at + width;
  }
}

/** Packed rows in the kernels' memory. `ends` has the address of each row's end, in four bytes. */
export interface KernelRows {
  readonly start: Address;
  readonly ends: Address;
  readonly count: number;
}

/** Undoes `RowUnpacker`. `cells` are the rows without their headers. Returns nothing if they take over `maxBytes`. */
export function packColumns(
  kernels: Kernels,
  columns: readonly LeafValues[],
  count: number,
  maxBytes: number,
): (KernelRows & { readonly cells: ValueArray }) | undefined {
  // A cell takes at most one byte more than its value does in PLAIN encoding.
  const size = Math.min(
    maxBytes,
    columns.reduce((sum, { values }) => sum + count + values.plainSize, ROW_HEADER * count),
  );
  const table = columns.flatMap(({ definitions, values }) => [definitions, values.items, values.width]);
  const sources = kernels.placeWords(table);
  const ends = kernels.allocate(4 * count);
  const cells = ValueArray.allocate(kernels, count, 0);
  const start = kernels.allocate(size);
  const fits = kernels.call.packRows(
    sources,
    sources + 4 * table.length,
    count,
    ends,
    cells.items,
    start,
    start + size,
  );
  return fits ? { start, ends, count, cells } : undefined;
}

/**
 * Reads runs of packed cells, one for each field, back into a batch's columns. Their text stays in the kernels' memory.
 * A decimal or a nested cell must be null.
 */
export function unpackCells(fields: Schema, runs: ValueArray): Column[] {
  const { memory } = runs.kernels;
  const { view } = memory;
  const columns = fields.map(({ type }) => new Column(type, runs.count, memory));

  for (let row = 0; row < runs.count; row++) {
    let at = runs.startOf(row);
    for (const column of columns) {
      const tag = view.getUint8(at++);
      if (tag === NULL) continue;
      const length = tag === LONG ? view.getInt32(at, true) : tag - 1;
      if (tag === LONG) at += 4;
      loadValue(column, row, length, view, at);
      at += length;
    }
  }
  return columns;
}

/** Splits packed rows into columns, in the kernels' memory. */
export class RowUnpacker {
  readonly #kernels: Kernels;
  readonly #count: number;
  readonly #end: Address;
  readonly #cursors: Address;

  constructor(kernels: Kernels, rows: Uint8Array, count: number) {
    const start = kernels.place(rows);
    this.#kernels = kernels;
    this.#count = count;
    this.#end = start + rows.length;
    this.#cursors = kernels.allocate(4 * count);
    kernels.call.findRows(start, this.#end, count, this.#cursors);
  }

  /** `width` is that of the column's stored values. */
  nextColumn(width: number): LeafValues {
    const kernels = this.#kernels;
    const entryCount = this.#count;
    const definitions = kernels.allocate(entryCount);
    const room = ValueArray.allocate(kernels, entryCount, width);
    const count = kernels.call.unpackColumn(
      this.#cursors,
      entryCount,
      this.#end,
      width,
      definitions,
      room.items,
    );
    return { entryCount, definitions, values: room.range(0, count) };
  }
}
